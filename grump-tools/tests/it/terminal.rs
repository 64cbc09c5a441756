//! The test binary starts itself on a pseudo-terminal, and plays the person.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use grump_core::{ApprovalRequest, Approver, Effect, Preview};
use grump_tools::terminal::TerminalApprover;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

#[tokio::test]
#[ignore = "the other tests start it"]
async fn child() {
    let approver = TerminalApprover::new();
    for step in std::env::var("STEPS").unwrap_or_default().split_terminator('¦') {
        let mut request = ApprovalRequest::new("run_command", json!({}), Preview::Command(step.into()));
        if step.ends_with("edit") {
            request = ApprovalRequest::new("edit_file", json!({}), Preview::Diff("@@\n+new\n".into()));
            request.effect = if step == "edit" { Effect::Mutating } else { Effect::ProtectedWrite };
        }
        let outcome = match step {
            "question" => {
                let question = serde_json::from_value(json!({"question": "Which?", "choices": ["red", "blue"]}));
                format!("{:?}", approver.ask(&question.unwrap()).await)
            }
            "cancel" => {
                format!("{:?}", tokio::time::timeout(Duration::from_millis(50), approver.review(&request)).await.ok())
            }
            _ => format!("{:?}", approver.review(&request).await),
        };
        writeln!(std::io::stdout(), "\n=> {outcome}").unwrap();
    }
}

fn start(steps: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "terminal::child"]).env("STEPS", steps).env("NO_COLOR", "1");
    command.stdout(Stdio::piped());
    command
}

fn outcomes(stdout: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(stdout).lines().filter_map(|line| line.strip_prefix("=> ")).map(str::to_owned).collect()
}

/// Types a stray yes at once, then each reply when the screen shows its cue.
fn talk(steps: &str, replies: &[(&str, &str)]) -> Vec<String> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let open = || File::options().read(true).write(true).open(&name).unwrap();
    let (stdin, stderr, mut master) = (open(), open(), File::from(master));
    master.write_all(b"y\n").unwrap();
    let mut child = start(steps).stdin(stdin).stderr(stderr).spawn().unwrap();
    for (cue, reply) in replies {
        let mut screen = Vec::new();
        while !screen.ends_with(cue.replace('\n', "\r\n").as_bytes()) {
            let mut fds = [rustix::event::PollFd::new(&master, rustix::event::PollFlags::IN)];
            let ready = rustix::event::poll(&mut fds, Some(&Duration::from_secs(20).try_into().unwrap())).unwrap();
            let mut byte = [0];
            if ready == 0 || master.read_exact(&mut byte).is_err() {
                child.kill().unwrap();
                child.wait().unwrap();
                panic!("no {cue:?} in {:?}", String::from_utf8_lossy(&screen));
            }
            screen.extend(byte);
        }
        master.write_all(reply.as_bytes()).unwrap();
    }
    outcomes(&child.wait_with_output().unwrap().stdout)
}

#[test]
fn only_an_answer_typed_after_the_escaped_preview_counts() {
    let replies = [
        ("│ ls \\u{1b}[2J\nAllow run_command? [y/N] ", "\n"),
        ("N] ", "yes but no\n"),
        ("N] ", "n too slow\n"),
        ("N] ", "Y\n"),
        ("N] ", "\x04"),
        ("2. blue\nYour answer: ", "2\n"),
    ];
    let expected = [
        r#"Deny("the user said no")"#,
        r#"Deny("the user said no: too slow")"#,
        "Allow",
        r#"Deny("the user gave no answer")"#,
        r#"Some("blue")"#,
    ];
    assert_eq!(talk("ls \x1b[2J¦ls¦ls¦ls¦question", &replies), expected);
}

#[test]
fn always_keeps_one_narrow_rule_for_each_real_command() {
    let steps =
        "git status && grep 'a|b' f; rm a¦grep x g | git status¦rm a b¦python¦grep a f > g¦edit¦edit¦secret edit";
    let replies = [
        ("always allow `git status`, `grep`, exactly `rm a`.\nAllow run_command? [y/a/N] ", "a\n"),
        ("exactly `rm a b`.\nAllow run_command? [y/a/N] ", "y\n"),
        ("python\nAllow run_command? [y/N] ", "a\n"),
        ("[y/N] ", "y\n"),
        ("> g\nAllow run_command? [y/N] ", "y\n"),
        ("every edit_file call.\nAllow edit_file? [y/a/N] ", "a\n"),
        ("+new\nAllow edit_file? [y/N] ", "y\n"),
    ];
    assert_eq!(talk(steps, &replies), ["Allow"; 8]);
}

#[test]
fn a_cancelled_prompt_takes_no_line_and_lets_the_program_end() {
    let replies = [("`ls`.\nAllow run_command? [y/a/N] ", "y\n")];
    assert_eq!(talk("cancel¦ls¦cancel", &replies), ["None", "Allow", "None"]);
}

#[test]
fn no_terminal_is_a_refusal() {
    let output = start("ls¦question").stdin(Stdio::null()).output().unwrap();
    assert_eq!(outcomes(&output.stdout), [r#"Deny("the user could not be asked: there is no terminal")"#, "None"]);
}
