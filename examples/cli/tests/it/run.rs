use serde_json::json;

use crate::harness::{Ended, Harness, KEY, NOTES, overwrite_notes};
use crate::server::{Reply, call, failure, text};

fn read_notes() -> Reply {
    call("read_file", json!({"path": "notes.txt"}))
}

#[test]
fn a_tool_result_reaches_the_model_and_its_answer_the_user() {
    let harness = Harness::new([read_notes(), text("It is 4711.")]).with_memory();
    let ended = harness.grump(&["run", "What is the code?"]).with_status(0);
    assert_eq!(ended.saying("→ read_file notes.txt").saying("22 tokens in, 14 out").stdout, "It is 4711.\n");
    assert!(harness.server.last_heard().contains("The code is 4711."));
}

#[test]
fn a_denied_write_changes_nothing() {
    for policy in ["none", "ask"] {
        let harness = Harness::new([overwrite_notes(), text("I may not.")]);
        harness.grump(&["run", "--approve", policy, "Change it."]).with_status(0).saying("Denied");
        assert_eq!(harness.notes(), NOTES);
        assert!(harness.server.last_heard().contains("Denied"));
    }
}

#[test]
fn a_deferred_write_happens_when_it_is_resumed_and_allowed() {
    let harness = Harness::new([overwrite_notes(), text("Done.")]);
    let paused = harness.grump(&["run", "--approve", "defer", "--json", "Change it."]).with_status(3);
    let finished = paused.saying("+The code is 0000.").last_json();
    assert_eq!((&finished["outcome"], harness.notes().as_str()), (&json!("paused"), NOTES));

    let resume = ["resume", finished["session"].as_str().unwrap(), "--approve", "all"];
    assert_eq!(harness.grump(&resume).with_status(0).stdout, "Done.\n");
    assert_eq!(harness.notes(), "The code is 0000.\n");
    assert_eq!(harness.grump(&resume).with_status(0).stdout, "Done.\n", "a finished session repeats its answer");
}

#[test]
fn json_is_an_event_a_line_and_ends_with_finished() {
    let harness = Harness::new([read_notes(), text("4711")]);
    let ended = harness.grump(&["run", "--json", "--session", "mine", "Read it."]).with_status(0);
    let types: Vec<_> = ended.json_lines().iter().map(|event| event["type"].clone()).collect();
    assert_eq!(types, ["started", "usage", "tool_call", "tool_result", "text", "usage", "finished"]);
    let last = ended.last_json();
    assert_eq!([&last["outcome"], &last["session"], &last["text"]], ["completed", "mine", "4711"]);
}

#[test]
fn a_limit_or_a_failure_is_status_1() {
    let harness = Harness::new([read_notes(), failure(400, "no")]);
    let limited = harness.grump(&["run", "--json", "--max-steps", "1", "Go."]).with_status(1);
    assert_eq!(limited.last_json()["outcome"], "step_limit");
    assert_eq!(harness.grump(&["run", "--json", "Go."]).with_status(1).last_json()["outcome"], "failed");
    harness.grump(&["resume", "unknown"]).with_status(1).saying("there is no session");
}

#[test]
fn wrong_usage_is_status_2() {
    let harness = Harness::new([]);
    harness.grump(&["run", "--tools", "read_file,rm", "Go."]).with_status(2).saying("\"rm\"").saying("edit_file");
    harness.grump(&["run", "--tools", "recall", "--no-memory", "Go."]).with_status(2).saying("needs a memory");
    harness.grump(&["run", "--idle-timeout", "0", "Go."]).with_status(2).saying("above zero");
    harness.grump(&["run", "--session", " ", "Go."]).with_status(2).saying("blank");
    harness.grump(&["run"]).with_status(2).saying("the prompt is empty");
    Ended::from(harness.bare(&["ask", "--model", "nobody/x", "hi"]).output().unwrap()).with_status(2);
}

#[test]
fn a_missing_key_names_its_variable() {
    let harness = Harness::new([]);
    let keyless = |args| Ended::from(harness.bare(args).output().unwrap()).with_status(1).saying("ANTHROPIC_API_KEY");
    assert_eq!(keyless(&["ask", "--json", "hi"]).last_json()["error"]["kind"], "auth");
    assert_eq!(keyless(&["run", "--json", "hi"]).last_json()["outcome"], "failed");
}

#[test]
fn allow_tool_lifts_approval_and_refuses_a_name_that_no_tool_has() {
    let harness = Harness::new([overwrite_notes(), text("Done.")]);
    for command in [&["run", "Go."][..], &["daemon", "run", "--once"]] {
        let ended = harness.grump(&[command, &["--allow-tool", "edit"]].concat());
        ended.with_status(2).saying("no tool \"edit\"").saying("edit_file");
    }
    assert!(harness.server.requests().is_empty());

    harness.grump(&["run", "--allow-tool", "edit_file", "Go."]).with_status(0);
    assert_ne!(harness.notes(), NOTES);
}

#[test]
fn tools_names_what_is_offered() {
    let cases: [(&str, &[&str]); 3] = [
        ("read_file", &["read_file"]),
        ("recall, edit_file", &["edit_file", "remember", "recall", "forget"]),
        ("", &[]),
    ];
    for (flag, expected) in cases {
        let harness = Harness::new([text("Hi.")]).with_memory();
        harness.grump(&["run", "--tools", flag, "Go."]).with_status(0);
        let tools = harness.server.requests()[0]["tools"].as_array().cloned().unwrap_or_default();
        assert_eq!(tools.iter().map(|tool| tool["function"]["name"].clone()).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn memory_follows_the_workspace_however_it_is_spelled() {
    let harness = Harness::new([text("The launch is on Friday."), text("A."), text("B."), text("C.")]).with_memory();
    let elsewhere = tempfile::tempdir().unwrap();
    harness.grump(&["run", "Plan the rocket launch."]).with_status(0);
    for flags in [&["--no-memory"][..], &["--workspace", elsewhere.path().to_str().unwrap()], &["--workspace", "./."]] {
        harness.grump(&[&["run", "When is the rocket launch?"], flags].concat()).with_status(0);
    }
    let knows: Vec<_> = harness.server.requests().iter().map(|body| body.to_string().contains("Friday")).collect();
    assert_eq!(knows, [false, false, false, true]);
}

#[test]
fn the_key_is_in_no_output_or_file_even_if_the_server_echoes_it() {
    for args in [&["ask", "hi"][..], &["ask", "--json", "hi"], &["run", "hi"], &["run", "--json", "hi"]] {
        let harness = Harness::new([failure(401, &format!("bad key {KEY}"))]);
        let ended = harness.grump(args).with_status(1).saying("bad key");
        assert!(!format!("{ended:?}").contains(KEY), "{ended:?}");
        let files = std::fs::read_dir(&harness.home).unwrap().map(|entry| entry.unwrap().path());
        for file in files.filter(|path| path.is_file()) {
            assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(KEY));
        }
    }
}

#[test]
fn text_from_the_model_cannot_drive_the_terminal() {
    let active = ['\x1b', '\x07', '\r', '\x08', '\x7f', '\u{9b}', '\u{202e}', '\u{2066}'];
    let hostile = format!("a{}z", String::from_iter(active));
    let write = call("write_file", json!({"path": "new.txt", "content": hostile}));
    let harness = Harness::new([call(&hostile, json!({"path": hostile})), write, text(&hostile), text(&hostile)]);
    let deferred = harness.grump(&["run", "--approve", "defer", "Go."]).with_status(3).saying(r"+a\u{1b}");
    let plain = harness.grump(&["ask", "hi"]).with_status(0);
    let json = harness.grump(&["ask", "--json", "hi"]).with_status(0);
    assert_eq!(json.last_json()["text"], hostile);
    for ended in [deferred, plain, json] {
        assert!(!ended.stdout.contains(active) && !ended.stderr.contains(active), "{ended:?}");
    }
}

#[test]
fn the_advice_for_a_paused_run_can_be_pasted() {
    for session in ["my fix", "it's $HOME; #1", "-x"] {
        let harness = Harness::new([overwrite_notes(), text("Done.")]);
        let paused = harness.grump(&["run", &format!("--session={session}"), "--approve", "defer", "Go."]);
        for start in ["grump sessions approve", "grump resume"] {
            let advice = paused.stderr.lines().find_map(|line| line.find(start).map(|at| &line[at..])).unwrap();
            let words = shlex::split(advice).unwrap();
            let arguments: Vec<_> = words[1..].iter().map(String::as_str).collect();
            Ended::from(harness.bare(&arguments).output().unwrap()).with_status(0);
        }
        assert_ne!(harness.notes(), NOTES);
    }
}
