//! The test binary starts itself on a pseudo-terminal, and plays the person.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use grump_core::{ApprovalRequest, Approver, Effect, Preview};
use grump_tools::terminal::{AlwaysRule, KeptRules, TerminalApprover};
use grump_tools::{Project, Workspace};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

#[tokio::test]
#[ignore = "the other tests start it"]
async fn child() {
    let mut approver = TerminalApprover::new();
    if let Some(file) = std::env::var_os("KEPT") {
        approver = approver.keeping(KeptRules::at(file));
    }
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

fn talk(steps: &str, replies: &[(&str, &str)]) -> Vec<String> {
    talk_to(&mut start(steps), replies)
}

fn talk_keeping(file: &Path, steps: &str, replies: &[(&str, &str)]) -> Vec<String> {
    talk_to(start(steps).env("KEPT", file), replies)
}

/// Types a stray yes at once, then each reply when the screen shows its cue.
fn talk_to(command: &mut Command, replies: &[(&str, &str)]) -> Vec<String> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let open = || File::options().read(true).write(true).open(&name).unwrap();
    let (stdin, stderr, mut master) = (open(), open(), File::from(master));
    master.write_all(b"y\n").unwrap();
    let mut child = command.stdin(stdin).stderr(stderr).spawn().unwrap();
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

#[test]
fn always_offers_the_words_that_say_what_a_command_does() {
    let offers = [
        ("cargo test -p core parser", "`cargo test`"),
        ("npm run build -- --watch", "`npm run build`"),
        ("python -m pytest tests/a.py -k 'one or two'", "`python -m pytest`"),
        (".venv/bin/python3.12 -m mypy src", "`.venv/bin/python3.12 -m mypy`"),
        ("uv run pytest -x 2>&1 | tail -5", "`uv run pytest`, `tail`"),
        ("cd web && npx tsc --noEmit && make lint", "`cd`, `npx tsc`, `make lint`"),
        ("python manage.py test shop", "`python manage.py test`"),
        ("node scripts/check.js --all", "`node scripts/check.js`"),
        ("python -m pip install left-pad", "exactly `python -m pip install left-pad`"),
        ("npx some-package", "exactly `npx some-package`"),
        ("git push origin main", "exactly `git push origin main`"),
        ("python --version", "exactly `python --version`"),
    ];
    let cues = offers.map(|(_, rules)| format!("always allow {rules}.\nAllow run_command? [y/a/N] "));
    let replies: Vec<_> = cues.iter().map(|cue| (cue.as_str(), "y\n")).collect();
    assert_eq!(talk(&offers.map(|(command, _)| command).join("¦"), &replies), ["Allow"; 12]);
}

#[test]
fn always_is_never_offered_for_a_bare_interpreter_or_shell() {
    let commands = ["python3.12", "python -u", "uv run python", "bash", "node -e 'go()'", "cat a | ruby", "npx tsx"];
    let cues = commands.map(|command| format!("│ {command}\nAllow run_command? [y/N] "));
    let replies: Vec<_> = cues.iter().map(|cue| (cue.as_str(), "y\n")).collect();
    assert_eq!(talk(&commands.join("¦"), &replies), ["Allow"; 7]);
}

#[tokio::test]
async fn only_a_kept_rule_outlives_the_process_and_it_covers_nothing_protected() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rules/project.txt");
    let keep = ("p to also keep that for this project.\nAllow run_command? [y/a/N] ", "p\n");
    let replies = [keep, ("N] ", "p\n"), ("N] ", "a\n")];
    assert_eq!(talk_keeping(&file, "cat a && rm a¦edit¦ls", &replies), ["Allow"; 3]);

    let no = r#"Deny("the user said no")"#;
    let steps = "cat b¦rm a¦edit¦ls¦rm a b¦cat .env¦secret edit";
    assert_eq!(talk_keeping(&file, steps, &[("N] ", "\n"); 4]), ["Allow", "Allow", "Allow", no, no, no, no]);

    let kept = KeptRules::at(&file);
    kept.forget(&[AlwaysRule::Command("cat".into())]).await.unwrap();
    assert_eq!(kept.list().await.unwrap(), [AlwaysRule::Exactly("rm a".into()), AlwaysRule::Tool("edit_file".into())]);
    assert_eq!(talk_keeping(&file, "cat b", &[("N] ", "\n")]), [no]);
}

#[tokio::test]
async fn a_file_of_rules_is_read_as_people_save_it() {
    let folder = tempfile::tempdir().unwrap();
    let kept = KeptRules::at(folder.path().join("rules.txt"));
    let text = "\u{feff}Version 1\r\n\r\n# mine\r\n  Command\tcargo  test # quick\r\nTOOL edit_file";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let rules = [AlwaysRule::Command("cargo test".into()), AlwaysRule::Tool("edit_file".into())];
    for bytes in [text.as_bytes(), &utf16] {
        std::fs::write(kept.path(), bytes).unwrap();
        assert_eq!(kept.list().await.unwrap(), rules);
        kept.forget(&rules[..1]).await.unwrap();
        assert_eq!(std::fs::read_to_string(kept.path()).unwrap(), "Version 1\r\n\r\n# mine\r\nTOOL edit_file");
    }
}

#[tokio::test]
async fn a_file_that_is_not_understood_allows_nothing_and_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let kept = KeptRules::at(folder.path().join("rules.txt"));
    for (line, problem) in [("version 2", "upgrade"), ("cargo test", "starts with"), ("command rm *", "plain words")] {
        let text = format!("command ls\n{line}\n");
        std::fs::write(kept.path(), &text).unwrap();
        let error = kept.forget(&[AlwaysRule::Command("ls".into())]).await.unwrap_err().to_string();
        assert!(error.contains("line 2") && error.contains(problem), "{error}");
        let replies = [("No kept rule holds", ""), ("N] ", "p\n"), ("N] ", "y\n")];
        assert_eq!(talk_keeping(kept.path(), "ls", &replies), ["Allow"]);
        assert_eq!(std::fs::read_to_string(kept.path()).unwrap(), text);
    }
}

#[tokio::test]
async fn projects_with_the_same_folder_name_have_their_own_rules() {
    let folder = tempfile::tempdir().unwrap();
    let mut files = Vec::new();
    for place in ["one/app", "two/app", "one/app"].map(|place| folder.path().join(place)) {
        std::fs::create_dir_all(&place).unwrap();
        let project = Project::of(&Workspace::open(place).unwrap()).await;
        files.push(KeptRules::of_project(&project, folder.path()).await.path().to_owned());
    }
    assert!(files[0] != files[1] && files[0] == files[2], "{files:?}");
}
