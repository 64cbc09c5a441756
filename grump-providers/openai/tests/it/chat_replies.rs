//! Reading Chat Completions replies.

use grump_core::{ModelInfo, Provider, ProviderError, ProviderErrorKind, Request, Response, StopReason};
use grump_openai::OpenAiChat;
use serde_json::{Value, json};

use crate::server::always;

pub async fn read(reply: impl ToString) -> Result<Response, ProviderError> {
    OpenAiChat::new(ModelInfo::new("lab", "any"), always(200, reply).await.0)?.complete(&Request::new("hi")).await
}

fn stream(chunks: impl IntoIterator<Item = Value>) -> String {
    chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n")).collect::<String>() + "data: [DONE]\n\n"
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn describe(response: &Response) -> Vec<String> {
    response.message.tool_calls().map(|call| format!("{}:{}:{}", call.id, call.name, call.arguments)).collect()
}

/// The calls made of fragments under one index, each given as an id, a name and arguments.
async fn calls(fragments: &[(&str, &str, &str)]) -> Vec<String> {
    let chunks = fragments.iter().map(|(id, name, arguments)| {
        delta(json!({"tool_calls": [{"index": 0, "id": id, "function": {"name": name, "arguments": arguments}}]}))
    });
    describe(&read(stream(chunks)).await.unwrap())
}

#[tokio::test]
async fn a_finished_call_that_comes_again_runs_once() {
    let (whole, pieces) = ([("a", "f", r#"{"x":1}"#)], [("a", "f", ""), ("", "", r#"{"x""#), ("", "", ":1}")]);
    for (first, second) in [(&whole[..], &whole[..]), (&pieces, &whole), (&pieces, &pieces), (&pieces, &pieces[..1])] {
        assert_eq!(calls(&[first, second].concat()).await, [r#"a:f:{"x":1}"#]);
    }
    assert_eq!(calls(&[("a", "f", "{}"), ("b", "f", "{}"), ("a", "f", "{}")]).await, ["a:f:{}", "b:f:{}"]);
    assert_eq!(calls(&[("", "f", "{}"), ("", "f", "{}")]).await, [":f:{}", ":f:{}"]);
    assert_eq!(calls(&[("", "f", "{}"), ("", "f", ""), ("", "", "{ }")]).await, [":f:{}", ":f:{ }"]);
}

#[tokio::test]
async fn a_call_with_no_arguments_stays_apart_from_the_next() {
    assert_eq!(calls(&[("", "list", ""), ("", "read", "{}")]).await, [":list:", ":read:{}"]);
    assert_eq!(calls(&[("a", "list", ""), ("a", "read", "{}")]).await, ["a:list:", "a:read:{}"]);
    assert_eq!(calls(&[("a", "list", ""), ("b", "", ""), ("", "read", "{}")]).await, ["a:list:", "b:read:{}"]);
}

#[tokio::test]
async fn a_name_in_pieces_or_a_new_id_on_every_fragment_is_still_one_call() {
    assert_eq!(calls(&[("a", "read_", ""), ("", "file", "{}")]).await, ["a:read_file:{}"]);
    assert_eq!(calls(&[("a", "read", ""), ("b", "", "{"), ("c", "", "}")]).await, ["a:read:{}"]);
}

#[tokio::test]
async fn only_the_outermost_brace_ends_the_arguments_wherever_they_are_split() {
    let arguments = r#"{"a":"}{\"}{\\","b":[{},{"c":{}}]} "#;
    for at in 1..arguments.len() {
        let (start, rest) = arguments.split_at(at);
        let read = calls(&[("", "f", start), ("", "f", rest), ("", "f", "{}")]).await;
        assert_eq!(read, [format!(":f:{arguments}"), ":f:{}".to_owned()], "split at {at}");
    }
}

#[tokio::test]
async fn a_chunk_that_holds_only_a_complaint_is_a_failure() {
    let text = delta(json!({"content": "Hal"}));
    for chunk in [json!({"message": "upstream died", "code": 500}), json!({"choices": [], "detail": "upstream died"})] {
        let error = read(stream([text.clone(), chunk])).await.unwrap_err();
        assert_eq!((error.kind(), error.message()), (ProviderErrorKind::Server, "upstream died"));
    }
    let harmless = [text, json!({"message": ""}), json!({"message": "ok", "usage": {"prompt_tokens": 1}})];
    assert_eq!(read(stream(harmless)).await.unwrap().message.text(), "Hal");
}

#[tokio::test]
async fn a_malformed_or_missing_call_is_a_failure_that_is_retried() {
    for choice in [
        json!({"finish_reason": "MALFORMED_FUNCTION_CALL"}),
        json!({"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}),
        json!({"finish_reason": "stop", "native_finish_reason": "UNEXPECTED_TOOL_CALL"}),
        json!({"finish_reason": "tool_calls", "message": {"content": "\n", "tool_calls": []}}),
    ] {
        let chunk = json!({"choices": [choice]});
        for reply in [chunk.to_string(), stream([chunk])] {
            let error = read(&reply).await.unwrap_err();
            assert_eq!((error.kind(), error.is_retryable()), (ProviderErrorKind::InvalidResponse, true), "{reply}");
        }
    }
    let worded = json!({"choices": [{"finish_reason": "tool_calls", "message": {"content": "Done."}}]});
    assert_eq!(read(worded).await.unwrap().stop, StopReason::End);
}

#[tokio::test]
async fn the_older_function_call_field_is_read_unless_there_are_tool_calls() {
    let pieces = [json!({"name": "f", "arguments": "{"}), json!({"arguments": "}"})];
    let response = read(stream(pieces.map(|piece| delta(json!({"function_call": piece}))))).await.unwrap();
    assert_eq!((describe(&response), response.stop), (vec![":f:{}".to_owned()], StopReason::ToolCalls));

    let function = json!({"name": "f", "arguments": "{}"});
    let both = delta(json!({"function_call": function, "tool_calls": [{"id": "a", "function": function}]}));
    assert_eq!(describe(&read(stream([both])).await.unwrap()), ["a:f:{}"]);
}

async fn read_within(bytes: usize, reply: impl ToString) -> Result<Response, ProviderError> {
    let endpoint = always(200, reply).await.0.max_reply_bytes(bytes);
    OpenAiChat::new(ModelInfo::new("lab", "any"), endpoint)?.complete(&Request::new("hi")).await
}

#[tokio::test]
async fn all_that_is_kept_of_reasoning_details_counts_toward_the_limit() {
    let long = "x".repeat(1000);
    let shapes: [&dyn Fn(usize) -> Value; 3] = [
        &|n| json!({"index": n, "nested": [{"deep": long}]}),
        &|n| json!({format!("nested{n}"): [long]}),
        &|n| json!({format!("{long}{n}"): 1}),
    ];
    for shape in shapes {
        let reply = stream((0..50).map(|n| delta(json!({"reasoning_details": [shape(n)]}))));
        assert_eq!(read_within(20_000, reply).await.unwrap_err().kind(), ProviderErrorKind::TooLarge);
    }
    let repeated = delta(json!({"reasoning_details": [{"text": "a", "nested": [long]}]}));
    read_within(20_000, stream(vec![repeated; 50])).await.unwrap();
}

#[tokio::test]
async fn fragments_are_refused_at_the_limit_within_one_event_or_document() {
    let mut fragments = vec![json!({"index": 0, "id": "x".repeat(1000), "function": {"name": "f", "arguments": "{}"}})];
    for function in [json!({"name": "f"}), json!({"arguments": "{}"})].iter().cycle().take(200) {
        fragments.push(json!({"index": 0, "function": function}));
    }
    // The second choice would give another error, if it were reached.
    let event = json!({"choices": [{"delta": {"tool_calls": fragments}}, {"finish_reason": "error"}]});
    let whole = json!({"choices": [{"message": {"tool_calls": vec![json!({}); 1000]}}]});
    for reply in [stream([event.clone()]), event.to_string(), whole.to_string()] {
        assert_eq!(read_within(20_000, reply).await.unwrap_err().kind(), ProviderErrorKind::TooLarge);
    }
}

#[tokio::test]
async fn an_event_with_too_many_choices_or_fragments_is_refused() {
    let many = vec![json!({}); 65_537];
    for chunk in [json!({"choices": many}), delta(json!({"tool_calls": many}))] {
        let error = read(stream([chunk])).await.unwrap_err();
        assert!(error.message().contains("over 65536 entries"), "{error}");
    }
}
