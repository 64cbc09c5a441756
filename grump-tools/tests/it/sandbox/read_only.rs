use std::fs;
use std::net::TcpListener;

use grump_core::{Agent, Mode, ScriptedProvider};
use grump_tools::{Policy, Shell};
use serde_json::json;

use super::git::as_user;
use super::needs;
use crate::support::{Project, RUNTIME, assert_refused};

fn run_in(mode: Mode, shell: &Shell, command: &str) -> Result<String, String> {
    let model = ScriptedProvider::new().call("run_command", json!({"command": command})).text("Done.");
    let policy = Policy::new().allow_read_only_commands().deny_command("uname").unwrap();
    let agent = Agent::builder(model).tool(shell.clone().env("LC_ALL", "C")).approver(policy).build().unwrap();
    let report = RUNTIME.block_on(agent.run("Look.").mode(mode).into_future()).unwrap();
    let result = report.messages.iter().flat_map(|message| message.tool_results()).next().unwrap();
    if result.is_error { Err(result.text.clone()) } else { Ok(result.text.clone()) }
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn a_plan_can_look_with_commands_and_change_nothing() {
    let project = Project::with("a.txt", "one\n");
    project.put(".env", "dummy-value");
    let shell = Shell::new(&project.workspace).read_only_commands(true);
    needs(shell.clone().guarded(true).sandbox_status().is_guarded(), &shell);
    as_user(&project, "git init -q && git add a.txt && git commit -qm first");
    let plan = |command: &str| run_in(Mode::Plan, &shell, command);
    let look = "git status -s >/dev/null && git log --format=%s && sort a.txt > $TMPDIR/a && cat $TMPDIR/a";
    assert_eq!(plan(look).unwrap(), "first\none\n");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let before = fs::metadata(project.path("a.txt")).unwrap();
    for command in ["echo x > a.txt", "rm a.txt", "touch b", "touch a.txt", "chmod 700 a.txt", "git tag x", &connect] {
        assert_refused(plan(command), "Nothing may change now");
    }
    let after = fs::metadata(project.path("a.txt")).unwrap();
    assert_eq!((after.permissions(), after.modified().unwrap()), (before.permissions(), before.modified().unwrap()));
    assert_refused(plan("uname"), "a rule forbids");
    assert!(!plan("cat .env").unwrap_err().contains("dummy-value"));
    assert_refused(run_in(Mode::Build, &shell, "cat a.txt"), "needs approval");
}

#[test]
fn a_plan_runs_no_command_by_default_or_without_the_sandbox() {
    let project = Project::new();
    for shell in
        [Shell::new(&project.workspace), Shell::new(&project.workspace).read_only_commands(true).sandbox(false)]
    {
        assert_refused(run_in(Mode::Plan, &shell, "touch ran"), "mode");
        assert!(!project.path("ran").exists());
    }
}
