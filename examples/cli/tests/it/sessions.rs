use std::io::{BufRead, BufReader, Read};
use std::process::Child;

use serde_json::{Value, json};

use crate::harness::{Ended, Harness, NOTES, overwrite_notes};
use crate::server::{Reply, call, text};

fn sessions(harness: &Harness, args: &[&str]) -> Ended {
    harness.bare(&[&["sessions"], args].concat()).output().unwrap().into()
}

fn listed(harness: &Harness, flags: &[&str]) -> Vec<Value> {
    let lines = sessions(harness, &[&["list", "--json"], flags].concat()).with_status(0).json_lines();
    lines.iter().map(|session| json!([session["id"], session["status"]])).collect()
}

fn paused(script: impl Into<Vec<Reply>>) -> Harness {
    let harness = Harness::new(script);
    let run = harness.grump(&["run", "--session", "job", "--approve", "defer", "Change it."]);
    run.with_status(3).saying("grump sessions approve job");
    harness
}

fn types(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["type"].as_str().unwrap()).collect()
}

#[test]
fn a_waiting_call_is_shown_approved_and_resumed_from_another_folder() {
    let harness = paused([overwrite_notes(), text("Hi."), text("Done.")]);
    harness.grump(&["run", "--session", "chat", "Hello."]).with_status(0);
    assert_eq!(listed(&harness, &[]), [json!(["chat", "completed"]), json!(["job", "paused"])]);
    assert_eq!(listed(&harness, &["--waiting"]), [json!(["job", "paused"])]);
    assert!(sessions(&harness, &["list", "--waiting"]).stdout.ends_with("Z  paused for approval  Change it.\n"));
    let shown = sessions(&harness, &["show", "job"]).with_status(0).stdout;
    for part in ["User:\n│ Change it.\n", "→ edit_file notes.txt\n", "as call c1:\n", "│ +The code is 0000.\n"] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }

    sessions(&harness, &["approve", "job"]).with_status(0).saying("grump resume job");
    sessions(&harness, &["approve", "job"]).with_status(1).saying("nothing waits");
    assert_eq!((harness.notes().as_str(), listed(&harness, &["--waiting"])), (NOTES, Vec::new()));
    let elsewhere = tempfile::tempdir().unwrap();
    Ended::from(harness.command(&["resume", "job"]).current_dir(&elsewhere).output().unwrap()).with_status(0);
    assert_eq!(harness.notes(), "The code is 0000.\n");
    let shown = sessions(&harness, &["show", "job", "--json"]).last_json();
    assert_eq!((&shown["text"], shown["messages"].as_array().unwrap().len()), (&json!("Done."), 4));
}

#[test]
fn calls_are_decided_one_by_one() {
    let write = |index: usize, id: &str| {
        let arguments = json!({"path": id, "content": "x"}).to_string();
        json!({"index": index, "id": id, "function": {"name": "write_file", "arguments": arguments}})
    };
    let both = Reply::Stream(json!({"tool_calls": [write(0, "a"), write(1, "b")]}), "tool_calls");
    let harness = paused([both, text("Done.")]);
    sessions(&harness, &["approve", "job", "c"]).with_status(2).saying("\"a\"").saying("\"b\"");
    sessions(&harness, &["approve", "job", "a"]).with_status(0).saying("Still waiting: 1");
    let denied = sessions(&harness, &["deny", "job", "b", "--reason", "one is enough", "--json"]).with_status(0);
    assert_eq!(denied.last_json()["decision"], json!({"deny": "one is enough"}));

    let events = harness.grump(&["resume", "job", "--json", "--approve", "all"]).with_status(0).json_lines();
    let results = events.iter().filter(|event| event["type"] == "tool_result");
    assert_eq!(Vec::from_iter(results.map(|result| result["is_error"] == true)), [false, true]);
    assert!(harness.server.last_heard().contains("one is enough"));
}

#[test]
fn a_fork_outlives_its_original() {
    let harness = Harness::new([text("Noted\u{9b}."), text("Blue.")]);
    harness.grump(&["run", "--no-memory", "--session", "old", "I like blue."]).with_status(0);
    assert_eq!(sessions(&harness, &["fork", "old", "new"]).with_status(0).stdout, "new\n");
    sessions(&harness, &["fork", "old", "new"]).with_status(1).saying("already");
    let journal = sessions(&harness, &["export", "old"]).with_status(0);
    assert_eq!(journal.last_json()["fact"], json!({"run_ended": {"outcome": "completed"}}));
    for printed in [journal.stdout, sessions(&harness, &["show", "old"]).stdout] {
        assert!(printed.contains("Noted\\u") && !printed.contains('\u{9b}'), "{printed}");
    }

    assert_eq!(sessions(&harness, &["delete", "old", "--json"]).with_status(0).last_json(), json!({"deleted": "old"}));
    for action in ["show", "attach", "approve", "deny", "fork", "export", "delete"] {
        sessions(&harness, &[action, "old"]).with_status(1).saying("there is no session \"old\"");
    }
    harness.grump(&["run", "--no-memory", "--session", "new", "Which colour?"]).with_status(0);
    assert!(harness.server.requests()[1].to_string().contains("I like blue."));
}

#[test]
fn attaching_to_a_run_that_is_over_shows_that_run_alone() {
    let harness = Harness::new([text("First."), overwrite_notes()]);
    harness.grump(&["run", "--session", "job", "One."]).with_status(0);
    assert_eq!(sessions(&harness, &["attach", "job"]).with_status(0).saying("> One.").stdout, "First.\n");
    harness.grump(&["run", "--session", "job", "--approve", "defer", "Two."]).with_status(3);
    let events =
        sessions(&harness, &["attach", "job", "--json"]).with_status(3).saying("+The code is 0000.").json_lines();
    assert_eq!(types(&events), ["started", "user_message", "usage", "tool_call", "approval_requested", "finished"]);
}

/// Attaches to a session's second run while its model is silent, and then lets `end` at the run's process.
fn attach_and(end: impl FnOnce(&mut Child)) -> Ended {
    let harness = Harness::new([text("First."), call("read_file", json!({"path": "notes.txt"})), Reply::Stall("So")]);
    harness.grump(&["run", "--session", "job", "One."]).with_status(0);
    let mut run = harness.command(&["run", "--session", "job", "Two."]).spawn().unwrap();
    run.stdout.as_mut().unwrap().read_exact(&mut [0; 2]).unwrap();
    assert_eq!(listed(&harness, &[]), [json!(["job", "running"])]);
    sessions(&harness, &["delete", "job"]).with_status(1).saying("busy");

    let mut attached = harness.bare(&["sessions", "attach", "job", "--json"]).spawn().unwrap();
    let mut stdout = BufReader::new(attached.stdout.take().unwrap());
    let so_far = stdout.by_ref().lines().take(5).map(|line| serde_json::from_str(&line.unwrap()).unwrap());
    assert_eq!(types(&Vec::from_iter(so_far)), ["started", "user_message", "usage", "tool_call", "tool_result"]);
    end(&mut run);
    run.wait().unwrap();
    let mut ended = Ended::from(attached.wait_with_output().unwrap());
    stdout.read_to_string(&mut ended.stdout).unwrap();
    ended
}

#[cfg(unix)]
#[test]
fn attach_ends_with_the_status_of_the_live_run() {
    use rustix::process::{Pid, Signal, kill_process};
    let ended = attach_and(|run| kill_process(Pid::from_child(run), Signal::INT).unwrap());
    assert_eq!(ended.with_status(130).last_json()["outcome"], "cancelled");
}

#[test]
fn attach_says_that_a_run_was_killed() {
    let ended = attach_and(|run| run.kill().unwrap()).with_status(1).saying("was killed").saying("grump resume job");
    assert_eq!(ended.last_json()["error"]["kind"], "killed");
}

#[test]
fn a_rewind_takes_back_the_edit_and_the_memory_and_can_be_undone() {
    let remember = call("remember", json!({"text": "The door code is 0000."}));
    let harness = Harness::new([overwrite_notes(), remember, text("Changed.")]).with_memory();
    harness.grump(&["run", "--session", "s", "--approve", "all", "Change the door code."]).with_status(0);
    let bare = |args: &[&str]| Ended::from(harness.bare(args).output().unwrap());
    let is_recalled = || bare(&["memory", "recall", "door code"]).with_status(0).stdout.contains("0000");

    let shown = bare(&["sessions", "rewind", "s", "--dry-run"]).with_status(0).stdout;
    assert!(["Change the door code.", "notes.txt", "is 0000"].iter().all(|named| shown.contains(named)), "{shown}");
    assert!(harness.notes() != NOTES && is_recalled());

    let plan = bare(&["sessions", "rewind", "s", "--json"]).with_status(0).last_json();
    assert_eq!(plan["files"], json!([{"path": "notes.txt", "action": "restore", "calls": ["c1"]}]));
    assert!(harness.notes() == NOTES && !is_recalled());
    bare(&["sessions", "list"]).with_status(0);
    bare(&["sessions", "rewind", "s"]).with_status(1).saying("no prompt left");

    bare(&["sessions", "rewind", "s", "--undo"]).with_status(0);
    assert!(harness.notes() != NOTES && is_recalled());
}
