//! `grump daemon`, with each step in a process of its own.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Ended, Harness, NOTES, overwrite_notes};
use crate::server::{Reply, Server, call, failure, text};

fn daemon(harness: &Harness, args: &[&str]) -> Ended {
    harness.bare(&[&["daemon"], args].concat()).output().unwrap().into()
}

fn git(harness: &Harness, args: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(harness.bare(&[]).get_current_dir().unwrap()).env_clear();
    let output = git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn repository(script: impl Into<Vec<Reply>>) -> Harness {
    let harness = Harness::new(script);
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "Start"]] {
        git(&harness, args);
    }
    harness
}

fn run(harness: &Harness, flags: &[&str]) -> Ended {
    harness.grump(&[&["daemon", "run", "--once", "--json"], flags].concat())
}

#[test]
fn a_daemon_goal_waits_shows_its_diff_and_lands_on_its_branch_once_approved() {
    let harness = repository([text("1. Edit."), overwrite_notes(), text("Changed the code.")]).with_memory();
    let id = daemon(&harness, &["add", "Change the code", "--check", "grep 0000 notes.txt"]).with_status(0).stdout;
    run(&harness, &[]).with_status(3);
    run(&harness, &[]).with_status(3);
    assert!(daemon(&harness, &["list"]).stdout.contains("│ +The code is 0000."));
    daemon(&harness, &["approve", &id[..6]]).with_status(0);
    daemon(&harness, &["approve"]).with_status(1).saying("no goal waits");

    let done = run(&harness, &[]).with_status(0).last_json();
    assert_eq!((&done["id"], &done["state"]), (&json!(id.trim()), &json!("done")));
    let branch = done["report"]["branch"].as_str().unwrap();
    assert_eq!(git(&harness, &["show", &format!("{branch}:notes.txt")]), "The code is 0000.\n");
    assert_eq!(git(&harness, &["log", "-1", "--format=%an", branch]), "grump\n");
    assert_eq!(harness.notes(), NOTES);
    let memories = Ended::from(harness.bare(&["memory", "list", "--json"]).output().unwrap());
    assert_eq!(memories.json_lines().len(), 1);
}

#[test]
fn allow_tool_takes_just_the_tools_that_a_goal_is_offered() {
    let harness = repository([text("1. Nothing."), text("Done.")]);
    // No goal works in the data folder, so this is never read.
    std::fs::write(harness.home.path().join("AGENTS.md"), b"\xff").unwrap();
    daemon(&harness, &["add", "Anything"]).with_status(0);
    let refused = run(&harness, &["--allow-tool", "git_commit"]).with_status(2);
    run(&harness, &["--allow-tool", "edit_file"]).with_status(0);

    let tools = harness.server.requests()[0]["tools"].as_array().cloned().unwrap();
    let offered: Vec<_> = tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect();
    assert!(refused.stderr.contains(&format!("takes {}, remember", offered.join(", "))), "{}", refused.stderr);
}

#[test]
fn a_killed_daemon_leaves_its_goal_to_the_next_and_no_command_runs_twice() {
    let append = call("run_command", json!({"command": "echo once >> log"}));
    let harness = repository([text("1. Log."), append, Reply::Stall("Hm"), text("Logged.")]);
    daemon(&harness, &["add", "Log"]).with_status(0);
    let mut first = harness.command(&["daemon", "run", "--approve", "all"]).spawn().unwrap();
    let has_stalled = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        harness.server.requests().len() == 3
    });
    let (second, listed) = (run(&harness, &[]), daemon(&harness, &["list", "--json"]));
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(has_stalled);
    assert_eq!(second.with_status(0).stdout, "");
    assert_eq!(listed.last_json()["state"], "running");

    assert_eq!(daemon(&harness, &["list", "--json"]).last_json()["state"], "queued");
    let done = run(&harness, &[]).with_status(0).last_json();
    assert_eq!(done["report"]["changes"], json!([{"path": "log", "added": 1, "removed": 0}]));
}

#[test]
fn the_daemon_names_a_missing_repository_a_failure_and_an_unclear_approval() {
    daemon(&Harness::new([]), &["add", "Anything"]).with_status(1).saying("git init");

    let harness = repository([text("1."), overwrite_notes(), text("1."), overwrite_notes(), failure(401, "bad key")]);
    for goal in ["One", "Two", "Three"] {
        daemon(&harness, &["add", goal]).with_status(0);
    }
    assert_eq!(run(&harness, &["-j", "1"]).with_status(1).last_json()["state"], "retrying");
    daemon(&harness, &["deny"]).with_status(2).saying("several goals wait");
}

#[test]
fn no_other_command_takes_a_daemon_goals_session_or_its_fork_into_the_users_folder() {
    let harness = repository([text("1. Edit."), overwrite_notes(), text("Done.")]);
    let session = format!("goal-{}", daemon(&harness, &["add", "Change the code"]).stdout.trim());
    run(&harness, &[]).with_status(3);
    for args in [&["sessions", "approve", &session][..], &["sessions", "fork", &session, "copy"]] {
        Ended::from(harness.bare(args).output().unwrap()).with_status(0);
    }
    for id in [session.as_str(), "copy"] {
        harness.grump(&["resume", id, "--workspace", "."]).with_status(2).saying("grump daemon run");
        assert!(harness.grump(&["run", "--session", id, "Go on."]).stderr.contains("scope"));
    }
    assert_eq!((harness.notes().as_str(), harness.server.requests().len()), (NOTES, 2));
    assert_eq!(run(&harness, &[]).with_status(0).last_json()["report"]["changes"][0]["path"], "notes.txt");
}

#[test]
fn the_daemon_summarises_with_the_light_model_and_takes_no_workspace() {
    let whole =
        |text: &str| Reply::Whole(200, json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}));
    let harness = repository([whole(&"word ".repeat(12_000)), whole("Done."), whole("Still done.")]);
    let light = Server::start((0..10).map(|_| whole("Short.")).collect());
    let role = |name: &str, url: &str| format!("{name} = {{ model = 'openai-chat/{name}', base_url = '{url}' }}\n");
    let profile = harness.home.path().join("two.toml");
    std::fs::write(&profile, role("main", &harness.server.url) + &role("light", &light.url)).unwrap();
    daemon(&harness, &["add", "Talk"]).with_status(0);
    let flags = ["run", "--once", "--no-stream", "--context-window", "12000", "--profile", profile.to_str().unwrap()];
    daemon(&harness, &flags).with_status(0);
    assert!(!light.requests().is_empty());
    run(&harness, &["--workspace", "."]).with_status(2).saying("--workspace");
}

#[test]
fn a_goal_is_set_up_reports_both_checks_and_its_kept_worktree_can_be_cleaned() {
    let harness = repository([text("1. Edit."), overwrite_notes(), text("Done."), text("1."), text("Done.")]);
    let flags = ["--setup", "echo 0000 > wanted", "--check", "grep -f wanted notes.txt"];
    daemon(&harness, &[&["add", "Change the code"], &flags[..]].concat()).with_status(0);
    assert_eq!(run(&harness, &["--approve", "all"]).with_status(0).last_json()["report"]["verdict"], "fixed");
    daemon(&harness, &["add", "Nothing", "--check", "no-such-program"]).with_status(0);
    run(&harness, &["--max-repairs", "0"]).with_status(1);
    let listed = daemon(&harness, &["list"]).stdout;
    assert!(listed.contains("check failed before, passes now") && listed.contains("check never could run"), "{listed}");

    assert_eq!(git(&harness, &["worktree", "list"]).lines().count(), 2);
    assert!(daemon(&harness, &["clean"]).with_status(0).stdout.contains("removed"));
    assert_eq!(git(&harness, &["worktree", "list"]).lines().count(), 1);
    daemon(&harness, &["clean"]).with_status(0).saying("no worktree");
}

#[test]
fn an_active_environment_that_leads_to_the_users_code_is_kept_from_the_check() {
    for is_installed in [false, true] {
        let harness = repository([text("1. Edit."), overwrite_notes(), text("Done.")]);
        let (checkout, outside) =
            (harness.bare(&[]).get_current_dir().unwrap().to_owned(), harness.home.path().join("venv"));
        std::fs::create_dir_all(outside.join("lib/python3/site-packages")).unwrap();
        std::fs::create_dir(outside.join("bin")).unwrap();
        std::os::unix::fs::symlink("/bin/sh", outside.join("bin/tester")).unwrap();
        std::fs::write(outside.join("pyvenv.cfg"), "").unwrap();
        let source = if is_installed { checkout.to_str().unwrap() } else { "/elsewhere" };
        std::fs::write(outside.join("lib/python3/site-packages/shop.pth"), source).unwrap();

        let check = r#"echo "[$VIRTUAL_ENV]"; tester -c 'grep 4711 "$PYTHONPATH/notes.txt"'"#;
        daemon(&harness, &["add", "Break it", "--check", check]).with_status(0);
        let mut run = harness.command(&["daemon", "run", "--once", "--json", "--approve", "all", "--max-repairs", "0"]);
        run.env("PATH", format!("{}/bin:{}", outside.display(), std::env::var("PATH").unwrap()));
        run.env("VIRTUAL_ENV", &outside).env("PYTHONPATH", &checkout);
        let report = Ended::from(run.output().unwrap()).with_status(1).last_json()["report"].take();
        assert_eq!(report["verdict"], if is_installed { "never_ran" } else { "broken" });
        assert_eq!(report["check"]["output"].as_str().unwrap().starts_with("[]"), is_installed);
    }
}
