use serde_json::{Value, json};

use crate::harness::{Ended, Harness, KEY, NOTES, overwrite_notes};
use crate::server::{Reply, call, text};

fn command(command: &str) -> Reply {
    call("run_command", json!({"command": command}))
}

fn run(harness: &Harness, flags: &[&str]) -> Vec<Value> {
    let mut command = harness.command(&[&["run", "Go.", "--json"], flags].concat());
    Ended::from(command.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap()).with_status(0).json_lines()
}

fn field<'a>(events: &'a [Value], kind: &str, name: &str) -> Vec<&'a str> {
    events.iter().filter(|event| event["type"] == kind).map(|event| event[name].as_str().unwrap()).collect()
}

#[test]
fn an_allowed_command_runs_alone_and_without_the_key() {
    let harness =
        Harness::new([command("cat notes.txt"), command("cat notes.txt; rm notes.txt"), command("env"), text("Done.")]);
    let events = run(&harness, &["--allow", "cat", "--allow", "env"]);
    let results = field(&events, "tool_result", "text");
    assert!(results[0].contains("4711") && results[1].contains("Denied"), "{results:?}");
    assert!(results[2].contains("PATH=") && !results[2].contains(KEY), "{results:?}");
    assert_eq!((field(&events, "call_refused", "by"), harness.notes().as_str()), (vec!["approver"], NOTES));
}

#[test]
fn allowing_all_still_leaves_some_things_refused() {
    let outside = call("write_file", json!({"path": "../escaped.txt", "content": ""}));
    let harness = Harness::new([command("git reset --hard"), command("rm notes.txt"), outside, text("Done.")]);
    let events = run(&harness, &["--approve", "all", "--deny", "rm"]);
    assert_eq!(
        (field(&events, "call_refused", "by"), harness.notes().as_str()),
        (vec!["tool", "approver", "tool"], NOTES)
    );
}

#[test]
fn a_session_goes_from_plan_to_build() {
    let harness = Harness::new([overwrite_notes(), text("1. Edit it."), overwrite_notes(), text("Done.")]);
    let events = run(&harness, &["--approve", "all", "--mode", "plan", "--session", "s"]);
    assert_eq!((field(&events, "call_refused", "by"), harness.notes().as_str()), (vec!["mode"], NOTES));

    harness.grump(&["resume", "s", "--mode", "build", "--approve", "all"]).with_status(0);
    assert_eq!(harness.notes(), "The code is 0000.\n");
    let requests = harness.server.requests();
    assert!(requests[0]["tools"] == requests[2]["tools"] && requests[2].to_string().contains("1. Edit it."));
}

fn needs_sandbox() {
    let shell = grump::tools::Shell::new(&grump::tools::Workspace::open(".").unwrap());
    let status = shell.older_kernels(true).guarded(true).sandbox_status();
    assert!(status.is_guarded(), "this test cannot run here: {status}");
}

#[test]
fn env_passes_a_variable_on_and_takes_no_value() {
    let harness = Harness::new([command("echo \"<$APP_TOKEN><$OTHER_TOKEN>\""), text("Done.")]);
    let mut run = harness.command(&["run", "Go.", "--json", "--approve", "all", "--env", "APP_TOKEN"]);
    let ended = Ended::from(run.env("APP_TOKEN", "a").env("OTHER_TOKEN", "b").output().unwrap()).with_status(0);
    assert!(field(&ended.json_lines(), "tool_result", "text")[0].starts_with("<a><>"));

    let output = harness.command(&["run", "Go.", "--env", "APP_TOKEN=dummy-value"]).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains("--env takes") && !error.contains("dummy-value"), "{error}");
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn auto_runs_what_is_confined_and_asks_about_the_network_and_secrets() {
    needs_sandbox();
    let online = call("run_command", json!({"command": "true", "network": true}));
    let secret = call("write_file", json!({"path": ".env", "content": ""}));
    let harness = Harness::new([overwrite_notes(), command("echo more >> notes.txt"), online, secret, text("Done.")]);
    let events = run(&harness, &["--approve", "auto"]);
    assert_eq!(field(&events, "call_refused", "by"), ["approver", "approver"]);
    assert_eq!(harness.notes(), "The code is 0000.\nmore\n");
}

#[test]
fn auto_runs_no_command_unasked_without_the_sandbox() {
    let harness = Harness::new([command("rm notes.txt"), text("Done.")]);
    let events = run(&harness, &["--approve", "auto", "--no-sandbox"]);
    assert_eq!((field(&events, "call_refused", "by"), harness.notes().as_str()), (vec!["approver"], NOTES));
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn plan_mode_runs_commands_read_only_if_the_user_allows_it() {
    needs_sandbox();
    let look = || command("cat notes.txt; rm -f notes.txt");
    let harness = Harness::new([look(), text("A plan."), look(), text("A plan.")]);
    assert_eq!(field(&run(&harness, &["--mode", "plan", "--approve", "auto"]), "call_refused", "by"), ["mode"]);
    let events = run(&harness, &["--mode", "plan", "--plan-commands"]);
    assert!(field(&events, "tool_result", "text")[0].contains("4711"));
    assert_eq!(harness.notes(), NOTES);
}
