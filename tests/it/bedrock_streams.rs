//! Bedrock's replies: the binary stream, the errors inside it, and the blocks that only it has.

use grump::{Message, ProviderErrorKind, Request, StopReason, StreamEvent};
use serde_json::{Value, json};

use crate::support::converse::{frame, frames, headers, wire};
use crate::support::{Protocol, Reply, Server, Turn, events, read};

const BEDROCK: Protocol = Protocol::Bedrock;

fn delta(index: u8, delta: Value) -> Value {
    json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}})
}

fn ended(events: impl IntoIterator<Item = Value>, reason: &str) -> Reply {
    Reply::ok(frames(events.into_iter().chain([json!({"messageStop": {"stopReason": reason}})])))
}

#[tokio::test]
async fn a_stream_may_be_split_anywhere_and_is_never_taken_for_whole_when_cut() {
    let turn =
        Turn { signature: Some("c2ln".into()), ..Turn::text("5 €").thinking("Hm.").call("echo", r#"{"text":"a"}"#) };
    let reply = BEDROCK.reply(&turn, true);
    let (body, whole) = (reply.body(), read(BEDROCK, BEDROCK.reply(&turn, false)).await.unwrap());
    assert_eq!(read(BEDROCK, reply.split_at(0..body.len())).await.unwrap(), whole);
    let stop_ends = body.len() - frames(wire(&turn).closing.pop()).len();
    for length in (0..body.len()).step_by(7).filter(|length| *length != stop_ends) {
        assert!(read(BEDROCK, Reply::ok(&body[..length])).await.unwrap_err().is_retryable(), "{length}");
    }
}

#[tokio::test]
async fn any_damaged_byte_fails_the_reply() {
    let body = BEDROCK.reply(&Turn::text("Hi."), true).body();
    for position in (0..body.len()).step_by(5) {
        let mut damaged = body.clone();
        damaged[position] ^= 1;
        assert!(read(BEDROCK, Reply::ok(damaged)).await.is_err(), "{position}");
    }
}

#[tokio::test]
async fn an_error_inside_a_stream_has_its_kind_and_follows_the_text_before_it() {
    use ProviderErrorKind::*;
    for (name, message, kind, is_retried) in [
        ("throttlingException", "Too many tokens, please wait before trying again.", RateLimit, true),
        ("serviceUnavailableException", "Bedrock is unable to process your request.", Server, true),
        ("modelStreamErrorException", "The model failed.", Server, true),
        ("validationException", "Input is too long for requested model.", ContextOverflow, false),
        ("validationException", "Output blocked.", InvalidRequest, false),
    ] {
        let payload = json!({"message": message}).to_string();
        let exception =
            frame(&headers(&[(":exception-type", name), (":message-type", "exception")]), payload.as_bytes());
        let error =
            frame(&headers(&[(":error-code", name), (":error-message", message), (":message-type", "error")]), b"");
        for failure in [exception, error] {
            let body = [frames([delta(0, json!({"text": "So"}))]), failure].concat();
            let server = crate::support::Server::replying([Reply::ok(body).header("x-amzn-requestid", "r1")]).await;
            let events = events(&*BEDROCK.builder(&server).max_retries(0).build().unwrap()).await;
            let [Ok(StreamEvent::Text(_)), Err(error)] = &events[..] else { panic!("{events:?}") };
            assert_eq!((error.kind(), error.is_retryable(), error.message()), (kind, is_retried, message));
            assert_eq!(error.request_id(), Some("r1"));
        }
    }
}

#[tokio::test]
async fn a_frame_over_the_limit_is_refused_by_its_length_alone() {
    let body = frames([delta(0, json!({"text": "x".repeat(2000)}))]);
    let server = Server::replying([Reply::ok(&body[..12]).ending(crate::support::Ending::Stall)]).await;
    let provider = BEDROCK.builder(&server).endpoint(|endpoint| endpoint.max_event_bytes(1000)).build().unwrap();
    assert_eq!(provider.complete(&Request::new("hi")).await.unwrap_err().kind(), ProviderErrorKind::TooLarge);
}

#[tokio::test]
async fn stop_reasons_have_their_meanings() {
    let text = || [delta(0, json!({"text": "No."}))];
    let blocked = read(BEDROCK, ended(text(), "guardrail_intervened")).await.unwrap();
    assert_eq!((blocked.stop, blocked.stop_detail.as_deref()), (StopReason::Refusal, Some("guardrail_intervened")));
    assert!(read(BEDROCK, ended(text(), "malformed_tool_use")).await.unwrap_err().is_retryable());
    let full = read(BEDROCK, ended(text(), "model_context_window_exceeded")).await.unwrap_err();
    assert_eq!(full.kind(), ProviderErrorKind::ContextOverflow);
}

#[tokio::test]
async fn citations_are_read_streamed_and_whole() {
    let cited = json!({"title": "terms", "sourceContent": [{"text": "30 days"}], "location": {"documentPage": {"start": 2, "end": 3}}});
    let streamed = ended([delta(0, json!({"citation": cited})), delta(0, json!({"text": "A month."}))], "end_turn");
    let content = json!([{"citationsContent": {"content": [{"text": "A month."}], "citations": [cited]}}]);
    let whole = json!({"output": {"message": {"content": content}}, "stopReason": "end_turn"});
    for reply in [streamed, Reply::ok(whole.to_string())] {
        let message = read(BEDROCK, reply).await.unwrap().message;
        let [citation] = &message.citations()[..] else { panic!("{message:?}") };
        assert_eq!(&message.text()[citation.span.clone()], "A month.");
        assert_eq!((citation.cited_text.as_deref(), citation.pages.clone()), (Some("30 days"), Some(2..=2)));
    }
}

#[tokio::test]
async fn redacted_reasoning_goes_back_and_bedrocks_own_calls_are_not_ours_to_run() {
    let start = |index, start| json!({"contentBlockStart": {"contentBlockIndex": index, "start": start}});
    let reply = [
        delta(0, json!({"reasoningContent": {"redactedContent": "c2VjcmV0"}})),
        start(1, json!({"toolUse": {"toolUseId": "t", "name": "nova_code_interpreter", "type": "server_tool_use"}})),
        delta(1, json!({"toolUse": {"input": r#"{"snippet":"6*7"}"#}})),
        start(2, json!({"toolResult": {"toolUseId": "t", "status": "success"}})),
        delta(2, json!({"toolResult": [{"json": {"stdOut": "42"}}]})),
        delta(3, json!({"text": "It is 42."})),
    ];
    let server = Server::replying([ended(reply, "end_turn"), BEDROCK.reply(&Turn::text("Yes."), true)]).await;
    let provider = BEDROCK.builder(&server).build().unwrap();
    let first = provider.complete(&Request::new("6*7?")).await.unwrap();
    assert_eq!(first.stop, StopReason::End);
    assert_eq!(Vec::from_iter(first.message.provider_calls().map(|call| &*call.tool)), ["code_execution"]);
    provider
        .complete(&Request::from_messages([Message::user("6*7?"), first.message, Message::user("Sure?")]))
        .await
        .unwrap();
    let sent = &server.received()[1].body["messages"][1]["content"];
    assert_eq!(sent[0], json!({"reasoningContent": {"redactedContent": "c2VjcmV0"}}));
    assert!(sent[2]["text"].as_str().unwrap().contains("42"), "{sent}");
}
