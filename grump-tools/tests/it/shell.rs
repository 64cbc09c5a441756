mod background;
mod output;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use futures::StreamExt;
use grump_core::{Agent, AllowAll, Effect, Event, Preview, ScriptedProvider, Tool, ToolContext};
use grump_tools::{Shell, ShellError, Workspace};
use serde_json::{Value, json};

use crate::support::{Project, RUNTIME, assert_refused};

/// Three sleepers: in the background, in a group of their own, and deaf to a polite request to end.
const SLEEPERS: &str = "sleep 60 & a=$!; set -m; sleep 60 & b=$!; set +m; (trap '' TERM; exec sleep 60) & \
    echo started; echo $$ $a $b $! > ids.new; mv ids.new ids";

fn shell(project: &Project) -> Shell {
    Shell::new(&project.workspace).timeout(Duration::from_secs(20))
}

pub fn call(shell: &Shell, args: Value) -> Result<String, String> {
    let result = RUNTIME.block_on(shell.call(args, &ToolContext::default()));
    result.map(|output| output.text).map_err(|error| error.to_string())
}

fn text(command: &str) -> String {
    let output = RUNTIME.block_on(shell(&Project::new()).run(command)).unwrap();
    assert!(!output.timed_out, "{command}");
    output.text
}

async fn until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(20), "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

async fn sleepers_start(project: &Project) {
    until("the sleepers start", || project.path("ids").exists()).await;
}

fn assert_sleepers_end(project: &Project) {
    let ids = project.get("ids");
    assert_eq!(ids.split_whitespace().count(), 4);
    let has_ended = |id: &str| fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z"));
    RUNTIME.block_on(until("the sleepers end", || ids.split_whitespace().all(has_ended)));
}

/// Runs one test again in a process of its own, where it finds the workspace in `HOSTED_IN`.
pub fn host(test: &str, project: &Project) -> Command {
    let mut host = Command::new(env::current_exe().unwrap());
    host.args([test, "--exact", "--include-ignored"]).env("HOSTED_IN", project.workspace.root()).stdin(Stdio::piped());
    host
}

pub fn hosted_shell() -> Option<Shell> {
    env::var_os("HOSTED_IN").map(|folder| Shell::new(&Workspace::open(folder).unwrap()))
}

#[test]
fn a_command_runs_in_the_workspace_with_both_streams_in_order() {
    let project = Project::with("a.txt", "one\n");
    let output = RUNTIME.block_on(shell(&project).run("cat a.txt; echo two >&2; echo 3; echo 4 >/dev/stderr")).unwrap();
    assert_eq!((output.success(), output.text.as_str()), (true, "one\ntwo\n3\n4\n"));
    assert_eq!(text("cat <<'END'\n$0 \"$1\" `é`\nEND"), "$0 \"$1\" `é`\n");
    assert!(text("--version").contains("not found"));
}

#[test]
fn a_failure_is_an_error_that_holds_the_output() {
    let project = Project::new();
    let run = |command| call(&shell(&project), json!({"command": command}));
    assert_refused(run("printf oops; exit 3"), "oops\n[Exit code 3.]");
    assert_refused(run("echo last; kill -9 $$"), "last\n[Ended by signal: 9");
    assert_refused(run("if then"), "syntax error");
    assert!(run("true").unwrap().starts_with("[Exit code 0, with no output.]"));
}

#[test]
fn the_approver_sees_the_command_and_bad_ones_never_reach_it() {
    let project = Project::new();
    let shell = shell(&project);
    let prepare = |args| RUNTIME.block_on(shell.prepare(&args, &ToolContext::default())).map_err(|e| e.to_string());
    assert_eq!(prepare(json!({"command": "touch a", "timeout_secs": "5"})), Ok(Preview::Command("touch a".into())));
    assert!(!project.path("a").exists());
    assert_eq!(shell.effect(&json!({"command": "ls"})), Effect::Mutating);
    assert_refused(prepare(json!({})), "command");
    assert_refused(prepare(json!({"command": " \n"})), "empty");
    assert_refused(prepare(json!({"command": "echo \0"})), "NUL");
    assert_refused(prepare(json!({"command": "a".repeat(100_001)})), "longer than");
    assert_refused(prepare(json!({"command": "ls", "timeout_secs": -1})), "timeout_secs");
    assert!(matches!(RUNTIME.block_on(shell.run("")), Err(ShellError::Empty)));
}

#[test]
fn a_destructive_command_is_refused_unless_that_is_lifted() {
    let project = Project::new();
    let (args, cx) = (json!({"command": "rm -rf /"}), ToolContext::default());
    assert!(RUNTIME.block_on(shell(&project).prepare(&args, &cx)).unwrap_err().is_refusal());
    assert!(RUNTIME.block_on(shell(&project).allow_destructive(true).prepare(&args, &cx)).is_ok());
}

#[test]
fn background_jobs_end_when_the_command_does() {
    let project = Project::new();
    assert!(call(&shell(&project), json!({"command": SLEEPERS})).unwrap().starts_with("started\n"));
    assert_sleepers_end(&project);
}

#[test]
fn a_process_that_leaves_the_session_cannot_hold_the_call() {
    for holder in ["while [ -e left ]; do sleep 0.1; done", "yes"] {
        let command = format!("echo ok; setsid sh -c ': > left; {holder}' & until [ -e left ]; do sleep 0.01; done");
        assert!(text(&command).starts_with("ok\n"));
    }
}

#[test]
fn a_timeout_ends_everything_and_gives_the_output_so_far() {
    let project = Project::new();
    let shell = shell(&project).max_timeout(Duration::from_secs(1));
    let args = json!({"command": format!("{SLEEPERS}; sleep 60 | cat"), "timeout_secs": u64::MAX});
    assert_refused(call(&shell, args), "started\n[Timed out after 1s");
    assert_sleepers_end(&project);
}

#[test]
fn a_command_that_closes_its_output_still_times_out() {
    let project = Project::new();
    let shell = shell(&project).timeout(Duration::from_millis(100));
    let output = RUNTIME.block_on(shell.run("exec >&- 2>&-; sleep 60")).unwrap();
    assert_eq!((output.timed_out, output.exit_code), (true, None));
}

#[test]
fn a_cancel_ends_everything_and_gives_the_output_so_far_in_one_poll() {
    let project = Project::new();
    let (shell, cx) = (shell(&project), ToolContext::default());
    let result = RUNTIME.block_on(async {
        let mut call = shell.call(json!({"command": format!("{SLEEPERS}; wait")}), &cx);
        tokio::select! {
            result = &mut call => panic!("{result:?}"),
            () = sleepers_start(&project) => {}
        }
        assert!(tokio::time::timeout(Duration::from_millis(50), &mut call).await.is_err());
        cx.cancel_token().cancel();
        futures::FutureExt::now_or_never(call).unwrap()
    });
    assert_refused(result.map_err(|error| error.to_string()), "started\n[Cancelled");
    assert_sleepers_end(&project);
}

#[test]
fn dropping_the_call_ends_everything() {
    let project = Project::new();
    let (shell, command) = (shell(&project), format!("{SLEEPERS}; wait"));
    RUNTIME.block_on(async {
        tokio::select! {
            result = shell.run(&command) => panic!("{result:?}"),
            () = sleepers_start(&project) => {}
        }
    });
    assert_sleepers_end(&project);
}

#[test]
fn dropping_the_runtime_ends_everything() {
    let (project, runtime) = (Project::new(), tokio::runtime::Runtime::new().unwrap());
    let shell = shell(&project);
    runtime.spawn(async move { shell.run(&format!("{SLEEPERS}; wait")).await });
    runtime.block_on(sleepers_start(&project));
    drop(runtime);
    assert_sleepers_end(&project);
}

#[test]
fn a_command_does_not_outlive_a_killed_host() {
    if let Some(shell) = hosted_shell() {
        // The pause lets the host get past starting the command.
        RUNTIME.block_on(shell.run(&format!("sleep 0.3; {SLEEPERS}; wait"))).unwrap();
        return;
    }
    let project = Project::new();
    let mut host = host("shell::a_command_does_not_outlive_a_killed_host", &project);
    let mut host = host.stdout(Stdio::null()).spawn().unwrap();
    RUNTIME.block_on(sleepers_start(&project));
    host.kill().unwrap();
    host.wait().unwrap();
    assert_sleepers_end(&project);
}

#[test]
fn nothing_waits_for_a_person() {
    if let Some(shell) = hosted_shell() {
        let shell = shell.timeout(Duration::from_secs(20)).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let git = "git -c user.name=a -c user.email=a@example.com -c core.editor='sleep 60' -c credential.helper=";
        for (command, expected) in [
            ("cat; read line; echo $?".to_owned(), "1\n"),
            ("read line < /dev/tty".to_owned(), "/dev/tty"),
            ("[ $(cut -d ' ' -f 6 /proc/$$/stat) = $$ ] && echo leader".to_owned(), "leader"),
            ("$EDITOR a; $VISUAL a; echo paged | $PAGER | $GIT_PAGER".to_owned(), "paged"),
            (format!("git init -q; {git} commit --allow-empty"), "empty commit message"),
            (format!("echo url=https://example.com | {git} credential fill"), "prompts disabled"),
        ] {
            let output = RUNTIME.block_on(shell.clone().env("LC_ALL", "C").run(&command)).unwrap();
            assert!(!output.timed_out && output.text.contains(expected), "{command}: {output:?}");
        }
        return;
    }
    let project = Project::new();
    let waiting = ["EDITOR", "VISUAL", "GIT_EDITOR", "PAGER", "GIT_PAGER"].map(|name| (name, "sleep 60"));
    let mut host =
        host("shell::nothing_waits_for_a_person", &project).envs(waiting).stdout(Stdio::piped()).spawn().unwrap();
    let _open_input = host.stdin.take();
    let output = host.wait_with_output().unwrap();
    assert!(output.status.success() && project.path(".git").exists(), "{output:?}");
}

#[test]
fn secrets_do_not_reach_a_command() {
    if let Some(shell) = hosted_shell() {
        let shell = shell.env("GIVEN_TOKEN", "on-purpose");
        assert!(!format!("{shell:?}").contains("on-purpose"));
        assert!(RUNTIME.block_on(shell.run("env > seen; git config --list")).unwrap().success());
        if shell.sandbox_status().confines_writes() {
            RUNTIME.block_on(shell.run("cat /proc/$PPID/environ >> seen")).unwrap();
        }
        return;
    }
    let names = "ANTHROPIC_API_KEY openai_api_key HF_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD DB_PASS \
        GRUMP_STORE npm_config__authToken OPENAI_APIKEY API_KEY_2 GITHUB_PAT SENTRY_DSN";
    let values = [
        ("DATABASE_URL", "postgres://me:dummy-value@db/app"),
        ("MIRRORS", "https://example.com/a https://dummy-value@example.com/b"),
        ("DATABASE", "host=db password=dummy-value"),
        ("GIT_CONFIG_VALUE_0", "Authorization: Bearer dummy-value"),
    ];
    let kept = [("KEYBOARD", "us"), ("TOKENIZERS_PARALLELISM", "1"), ("REMOTE", "ssh://git@example.com:22/a@b")];
    let project = Project::new();
    let mut host = host("shell::secrets_do_not_reach_a_command", &project);
    host.envs(names.split_whitespace().map(|name| (name, "dummy-value"))).envs(values).envs(kept);
    let output = host.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", "http.extraHeader").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let seen = project.get("seen");
    assert_eq!(seen.split(['\n', '\0']).find(|line| line.contains("dummy-value")), None);
    for (name, value) in kept.into_iter().chain([("GIVEN_TOKEN", "on-purpose")]) {
        assert!(seen.contains(&format!("{name}={value}\n")), "{name}");
    }
}

#[test]
fn long_output_keeps_its_head_and_tail_and_counts_the_rest() {
    let output = text("printf head; head -c 5000000 /dev/zero | tr '\\0' x >&2; printf tail");
    let filler = "x".repeat(14_996);
    assert_eq!(output, format!("head{filler}[... 4970008 bytes left out ...]{filler}tail"));
}

#[test]
fn output_is_cut_between_characters_and_bad_bytes_are_replaced() {
    for padding in ["", "a", "ab", "abc"] {
        let output = text(&format!("printf '{padding}'; yes 🦀 | head -n 9000 | tr -d '\\n'; printf '{padding}'"));
        assert!(output.contains("left out") && !output.contains('\u{FFFD}'));
    }
    assert_eq!(text("printf 'a\\377b \\303'; sleep 0.05; printf '\\251'"), "a\u{FFFD}b é");
}

#[test]
fn endless_output_makes_a_bounded_result_and_few_small_events() {
    let project = Project::new();
    let args = json!({"command": "yes é & yes é >&2", "timeout_secs": 1});
    let model = ScriptedProvider::new().call("run_command", args.clone()).text("Done.");
    let agent = Agent::builder(model).tool(shell(&project)).approver(AllowAll).build().unwrap();
    let progress = agent.run("Go.").stream().filter_map(async |event| match event {
        Event::ToolProgress { text, .. } => Some(text),
        _ => None,
    });
    let progress: Vec<String> = RUNTIME.block_on(progress.collect());
    assert!((1..30).contains(&progress.len()), "{}", progress.len());
    assert!(progress.iter().all(|text| text.len() <= 2000 && text.contains('é')));
    let result = call(&shell(&project).timeout(Duration::from_millis(300)), json!({"command": args["command"]}));
    assert!(result.as_ref().unwrap_err().len() < 31_000);
    assert_refused(result, "Timed out");
}

#[tokio::test]
async fn a_result_tells_programs_how_the_command_ended() {
    let project = Project::new();
    for (args, data) in [
        (json!({"command": "echo fine"}), json!({"exit_code": 0})),
        (json!({"command": "exit 3"}), json!({"exit_code": 3})),
        (json!({"command": "kill -9 $$"}), json!({"signal": 9})),
        (json!({"command": "sleep 60", "timeout_secs": 1}), json!({"timed_out": true})),
    ] {
        let model = ScriptedProvider::new().call("run_command", args).text("Done.");
        let agent = Agent::builder(model).tool(shell(&project)).approver(AllowAll).build().unwrap();
        let report = agent.run("Run it.").await.unwrap();
        let result = report.messages.iter().flat_map(|message| message.tool_results()).next().unwrap();
        assert_eq!(result.data.as_deref(), Some(&data));
    }
}

#[test]
fn the_model_is_told_the_names_of_withheld_variables() {
    if let Some(shell) = hosted_shell() {
        let failing = json!({"command": "printf 'DATABASE_%s is not set' URL; exit 1"});
        let told = call(&shell, failing.clone()).unwrap_err();
        for told in [told, shell.describe()] {
            assert!(told.contains("withheld") && told.contains("DATABASE_URL") && !told.contains("dummy"), "{told}");
        }
        assert!(!call(&shell, json!({"command": "exit 1"})).unwrap_err().contains("withheld"));
        let shell = shell.env("DATABASE_URL", "given").env_remove("HOSTED_IN");
        assert!(!shell.describe().contains("DATABASE_URL") && !call(&shell, failing).unwrap_err().contains("withheld"));
        call(&shell, json!({"command": "echo $DATABASE_URL$HOSTED_IN > seen"})).unwrap();
        return;
    }
    let project = Project::new();
    let mut host = host("shell::the_model_is_told_the_names_of_withheld_variables", &project);
    let output = host.env("DATABASE_URL", "postgres://app:dummy@localhost/app").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(project.get("seen"), "given\n");
}
