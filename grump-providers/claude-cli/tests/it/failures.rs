use std::process::Command;
use std::time::Duration;

use futures::StreamExt;
use grump_core::{Provider, ProviderErrorKind as Kind, Request, StreamEvent};
use serde_json::json;

use crate::stand_in::{StandIn, delta, success};

#[tokio::test]
async fn a_missing_program_says_what_to_do() {
    let stand_in = StandIn::running("");
    std::fs::remove_file(stand_in.path("claude")).unwrap();
    let error = stand_in.error().await;
    assert_eq!((error.kind(), error.is_retryable()), (Kind::Local, false));
    assert!(error.to_string().contains("install Claude Code"), "{error}");
}

#[tokio::test]
async fn failures_have_the_right_kind_and_keep_their_text() {
    let coded = |code| json!({"type": "assistant", "error": code, "message": {"content": []}});
    let limit = |status| json!({"type": "rate_limit_event", "rate_limit_info": {"status": status}});
    for (before, text, mut result, kind) in [
        (coded("authentication_failed"), "No.", json!({}), Kind::Auth),
        (json!({}), "Please run /login", json!({}), Kind::Auth),
        (coded("billing_error"), "No.", json!({}), Kind::Quota),
        (coded("rate_limit"), "No.", json!({}), Kind::RateLimit),
        (limit("rejected"), "No.", json!({}), Kind::RateLimit),
        (limit("allowed_warning"), "No.", json!({}), Kind::Server),
        (json!({}), "No.", json!({"api_error_status": 529}), Kind::Overloaded),
        (coded("invalid_request"), "No.", json!({"terminal_reason": "prompt_too_long"}), Kind::ContextOverflow),
        (coded("invalid_request"), "Prompt is too long", json!({}), Kind::ContextOverflow),
    ] {
        (result["type"], result["subtype"]) = ("result".into(), "success".into());
        (result["is_error"], result["result"]) = (true.into(), text.into());
        let error = StandIn::replying(&[before, result]).error().await;
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.message().starts_with(text), "{error}");
    }
}

#[tokio::test]
async fn an_exit_without_a_result_quotes_the_end_of_a_flood_of_errors() {
    let script = "sleep 30 & yes noise | head -c 1000000 >&2; echo 'bad flag sk-ant-123' >&2; exit 3";
    let error = StandIn::running(script).error().await;
    let message = error.message();
    assert_eq!(error.kind(), Kind::Local);
    assert!(message.contains("status: 3") && message.contains("bad flag [key]") && message.len() < 3000, "{message}");
    assert_eq!(StandIn::replying(&[delta("Half")]).error().await.kind(), Kind::InvalidResponse);
}

#[tokio::test]
async fn silence_is_a_timeout() {
    let cli = |stand_in: &StandIn| stand_in.cli.clone().idle_timeout(Duration::from_millis(50));
    let stand_in = StandIn::running("sleep 30");
    assert_eq!(cli(&stand_in).complete(&Request::new("Hi.")).await.unwrap_err().kind(), Kind::Timeout);
}

#[tokio::test]
async fn an_endless_line_is_refused() {
    assert_eq!(StandIn::running("cat /dev/zero").error().await.kind(), Kind::TooLarge);
}

#[tokio::test]
async fn a_command_that_keeps_its_own_tools_is_stopped() {
    let init = |tools: &[&str]| json!({"type": "system", "subtype": "init", "tools": tools, "mcp_servers": []});
    assert!(StandIn::replying(&[init(&["Bash"]), success()]).error().await.message().contains("\"Bash\""));
    StandIn::replying(&[init(&[]), success()]).ask(&Request::new("Hi.")).await.unwrap();
}

#[tokio::test]
async fn dropping_the_stream_ends_the_command_and_its_children() {
    let stand_in = StandIn::running(&format!("sleep 30 & echo $$ $! > pids; echo '{}'; wait", delta("Hi")));
    let mut stream = stand_in.cli.stream(&Request::new("Hi.")).await.unwrap();
    assert_eq!(stream.next().await, Some(Ok(StreamEvent::Text("Hi".into()))));
    let pids = stand_in.saw("pids").trim().replace(' ', ",");
    let running = || {
        let states = Command::new("ps").args(["-o", "stat=", "-p", &pids]).output().unwrap().stdout;
        String::from_utf8_lossy(&states).lines().filter(|state| !state.contains('Z')).count()
    };
    assert_eq!(running(), 2);
    drop(stream);
    for _ in 0..500 {
        if running() == 0 {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("{pids} still run");
}

#[tokio::test]
async fn secrets_in_what_the_command_says_are_masked() {
    let said = "DB_PASSWORD=hunter2 failed";
    for stand_in in [
        StandIn::running(&format!("echo '{said}' >&2; exit 1")),
        StandIn::replying(&[json!({"type": "result", "is_error": true, "result": said})]),
        StandIn::replying(&[
            json!({"type": "assistant", "error": "unknown", "message": {"content": [{"text": said}]}}),
        ]),
        StandIn::replying(&[json!({"type": "system", "subtype": "init", "mcp_servers": [{"command": said}]})]),
    ] {
        let error = stand_in.error().await;
        assert!(error.message().contains("DB_PASSWORD=[secret] failed"), "{error}");
    }
}
