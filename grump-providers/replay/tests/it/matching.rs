use serde_json::json;
use tempfile::tempdir;

use crate::*;

fn after_call(call: ToolCall, output: &str) -> Request {
    let result = Message::new(Role::User, [ToolResult::success(&call, output.to_owned())]);
    Request::from_messages([Message::user("Go"), Message::new(Role::Assistant, [call]), result])
}

#[tokio::test]
async fn call_ids_key_order_and_reasoning_are_ignored() {
    let folder = tempdir().unwrap();
    record(&recorder(&folder), &after_call(ToolCall::new("a", "add", r#"{"x":1,"y":2}"#), "3"), "Three").await;
    let call = ToolCall::new("b", "add", r#"{ "y": 2, "x": 1 }"#);
    let result = Message::new(Role::User, [ToolResult::success(&call, "3".to_owned())]);
    let thought = Part::from(Content::Reasoning("Hm".into())).with_opaque(&claude(), json!("signature"));
    let request = Request::from_messages(["Go".into(), Message::new(Role::Assistant, [thought, call.into()]), result]);
    assert_eq!(play(&replayer(&folder), &request).await.unwrap(), "Three");
    let other = after_call(ToolCall::new("a", "add", r#"{"x":2,"y":1}"#), "3");
    assert!(play(&replayer(&folder), &other).await.unwrap_err().message().contains("arguments.x"));
}

#[tokio::test]
async fn a_reply_is_played_with_the_new_workspace() {
    let (folder, old, new) = (tempdir().unwrap(), tempdir().unwrap(), tempdir().unwrap());
    let (old, new) = (old.path().join("ws"), new.path().join("a \"b\""));
    let ask = |at: &Path| Request::new(format!("Read {}/a", at.display()));
    let arguments = |at: &Path| json!({"path": format!("{}/a", at.display()), "other": format!("{}2", old.display())});
    recorder(&folder)
        .workspace(&old)
        .wrap(scripted().call("read", arguments(&old)))
        .complete(&ask(&old))
        .await
        .unwrap();
    let reply = replayer(&folder).workspace(&new).player(claude()).complete(&ask(&new)).await.unwrap();
    assert_eq!(reply.message.tool_calls().next().unwrap().parsed_arguments().unwrap(), arguments(&new));
}

#[cfg(unix)]
#[tokio::test]
async fn a_linked_workspace_is_known_by_its_real_path_too() {
    let (folder, real, links) = (tempdir().unwrap(), tempdir().unwrap(), tempdir().unwrap());
    let link = links.path().join("link");
    std::os::unix::fs::symlink(&real, &link).unwrap();
    let request = Request::new(real.path().canonicalize().unwrap().to_str().unwrap());
    record(&recorder(&folder).workspace(&link), &request, "ok").await;
    let elsewhere = links.path().join("elsewhere");
    assert_eq!(
        play(&replayer(&folder).workspace(&elsewhere), &Request::new(elsewhere.to_str().unwrap())).await.unwrap(),
        "ok"
    );
}

#[tokio::test]
async fn dates_are_ignored_in_a_memory_block_but_not_in_the_users_words() {
    let folder = tempdir().unwrap();
    let ask = |stored: &str, written: &str| {
        let block = format!("## Relevant Memory (recalled within budget)\n<memories>\n[{stored}]\nTea\n</memories>");
        Request::new(Message::user(format!("[{written}]\n")).with(block))
    };
    record(&recorder(&folder), &ask("2025-01-01", "2025-01-01"), "ok").await;
    assert_eq!(play(&replayer(&folder), &ask("2026-02-02", "2025-01-01")).await.unwrap(), "ok");
    play(&replayer(&folder), &ask("2025-01-01", "2026-02-02")).await.unwrap_err();
}

#[tokio::test]
async fn a_memory_is_forgotten_by_the_id_that_it_has_in_this_run() {
    let folder = tempdir().unwrap();
    let recalled = |id: &str, date: &str| {
        after_call(ToolCall::new("a", "recall", "{}"), &format!("<memories>\n[id {id}, {date}]\nTea\n</memories>"))
    };
    let model = scripted().call("forget", json!({"id": "7"}));
    recorder(&folder).wrap(model).complete(&recalled("7", "2025-01-01")).await.unwrap();
    let reply = replayer(&folder).player(claude()).complete(&recalled("m-0123456789", "2026-02-02")).await.unwrap();
    assert_eq!(reply.message.tool_calls().next().unwrap().arguments, r#"{"id":"m-0123456789"}"#);

    let remembered = |id: &str| after_call(ToolCall::new("a", "remember", "{}"), &format!("Remembered as {id}."));
    record(&recorder(&folder), &remembered("abc"), "ok").await;
    assert_eq!(play(&replayer(&folder), &remembered("xyz")).await.unwrap(), "ok");
}

#[tokio::test]
async fn a_users_rule_applies_to_both_sides() {
    let folder = tempdir().unwrap();
    let rule = |text: &str| text.replace(char::is_numeric, "N");
    record(&recorder(&folder).normalize(rule), &Request::new("client 1.2"), "ok").await;
    assert_eq!(play(&replayer(&folder).normalize(rule), &Request::new("client 3.4")).await.unwrap(), "ok");
}

#[tokio::test]
async fn a_miss_shows_the_nearest_unused_recording_and_calls_no_model() {
    let folder = tempdir().unwrap();
    for prompt in ["Paint the door red", "Paint the wall red", "Sing"] {
        record(&recorder(&folder), &Request::new(prompt), "ok").await;
    }
    let (cassette, model) = (replayer(&folder), scripted().text("live"));
    play(&cassette, &Request::new("Paint the door red")).await.unwrap();
    let error = cassette.wrap(model.clone()).complete(&Request::new("Paint the door blue")).await.unwrap_err();
    let difference =
        "messages[0].parts[0].text:\n  recorded:  \"Paint the wall red\"\n  requested: \"Paint the door blue\"";
    assert!(error.message().ends_with(difference), "{error}");
    assert_eq!((error.kind(), error.is_retryable(), model.requests().len()), (ProviderErrorKind::Local, false, 0));
}

#[tokio::test]
async fn settings_borrow_but_content_misses() {
    let (folder, request) = (tempdir().unwrap(), Request::new("Hi"));
    record(&recorder(&folder), &request, "ok").await;
    let (mut short, mut warm) = (request.clone(), request.clone());
    (short.max_output_tokens, warm.temperature) = (Some(9), Some(0.7));
    assert_eq!(replayer(&folder).player(claude()).complete(&short).await.unwrap().source, Source::Borrowed);
    for changed in
        [warm, request.clone().with_system("Be brief"), request.with_tools([ToolSpec::new("a", "", json!({}))])]
    {
        play(&replayer(&folder), &changed).await.unwrap_err();
    }
}

#[tokio::test]
async fn a_commit_is_named_by_the_id_that_it_has_in_this_run() {
    let folder = tempdir().unwrap();
    let committed = |id: &str| after_call(ToolCall::new("a", "git_commit", "{}"), &format!("Committed {id}: a.txt."));
    record(&recorder(&folder), &committed("0123456789ab"), "See 0123456789ab, or 0123456.").await;
    assert_eq!(play(&replayer(&folder), &committed("fedcba987654")).await.unwrap(), "See fedcba987654, or fedcba9.");
}

#[tokio::test]
async fn a_log_matches_by_its_subjects_and_names_no_author() {
    let folder = tempdir().unwrap();
    let log = |line: &str| after_call(ToolCall::new("a", "git_log", "{}"), line);
    record(&recorder(&folder), &log("0123456 2025-01-01 The Recorder: fix: a\n"), "It is 0123456.").await;
    assert!(!saved(&folder).contains("Recorder"));
    assert_eq!(play(&replayer(&folder), &log("abcdef0 2026-02-02 CI: fix: a\n")).await.unwrap(), "It is abcdef0.");
    play(&replayer(&folder), &log("abcdef0 2026-02-02 CI: feat: a\n")).await.unwrap_err();
}

#[tokio::test]
async fn each_of_thousands_of_ids_keeps_its_own_placeholder() {
    let commits: fn(&str) -> String = |id| format!("{id} 2025-01-01 Someone: fix\n");
    for (tool, line) in [("git_log", commits), ("recall", |id| format!("[id {id}, undated]\n"))] {
        let folder = tempdir().unwrap();
        let id = |run: u32, n: u32| format!("{run}{n:06x}f");
        let ask =
            |run| after_call(ToolCall::new("a", tool, "{}"), &(0..2000).map(|n| line(&id(run, n))).collect::<String>());
        let say = |run, last| format!("<{}> é -I{} a\\n{}, {last}x x{last}", id(run, 0), id(run, 7), id(run, 1999));
        record(&recorder(&folder), &ask(1), &say(1, id(1, 5))).await;
        assert_eq!(play(&replayer(&folder), &ask(2)).await.unwrap(), say(2, id(1, 5)));
    }
}

#[tokio::test]
async fn a_miss_is_explained_when_a_long_key_has_many_values_below_it() {
    let folder = tempdir().unwrap();
    let ask = |values: usize| {
        let arguments = json!({"x".repeat(100_000): vec![0; values]});
        after_call(ToolCall::new("a", "add", arguments.to_string()), "3")
    };
    record(&recorder(&folder), &ask(20_001), "ok").await;
    let error = play(&replayer(&folder), &ask(20_000)).await.unwrap_err();
    assert!(error.message().ends_with("x[20000]:\n  recorded:  \"0\"\n  requested: nothing"));
}
