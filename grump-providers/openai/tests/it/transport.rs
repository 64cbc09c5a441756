//! What the shared transport makes of odd replies and addresses.

use std::time::Duration;

use grump_core::{ModelInfo, Provider, ProviderErrorKind, Request};
use grump_openai::{Endpoint, OpenAiChat};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;

use crate::chat_replies::read;
use crate::server::{always, dripping, serve_at};

#[tokio::test]
async fn a_failure_on_a_line_that_is_not_data_ends_the_stream() {
    for (line, kind) in [
        (r#"error: {"code": 429, "message": "no more"}"#, ProviderErrorKind::RateLimit),
        ("error: no more", ProviderErrorKind::Server),
        (r#"{"error": {"code": "insufficient_quota", "message": "no more"}}"#, ProviderErrorKind::Quota),
    ] {
        let start = r#"data: {"choices": [{"delta": {"content": "Hal"}}]}"#;
        let error = read(format!("{start}\r\n\r\n{line}\r\n\r\ndata: [DONE]\r\n\r\n")).await.unwrap_err();
        assert_eq!((error.kind(), error.message()), (kind, "no more"));
    }
}

#[tokio::test]
async fn a_reply_with_no_answer_is_quoted_without_the_key() {
    for body in ["Hello, sk-secret", r#"{"greeting": "Hello, sk-secret"}"#, "data: {\"a\": \"Hello, sk-secret\"}\n\n"] {
        let endpoint = always(200, body).await.0.api_key("sk-secret");
        let chat = OpenAiChat::new(ModelInfo::new("lab", "any"), endpoint).unwrap();
        let error = chat.complete(&Request::new("hi")).await.unwrap_err();
        assert!(error.message().contains("base URL") && error.message().contains("Hello, [key]"), "{error}");
    }
}

#[tokio::test]
async fn a_pasted_call_url_is_used_as_it_is_and_a_404_names_the_path() {
    for (given, sent) in [
        ("/api", "/api/v1/chat/completions"),
        ("/api/chat/completions", "/api/chat/completions"),
        ("/v2/chat/completions/", "/v2/chat/completions"),
    ] {
        let (endpoint, seen) = serve_at(given, 404, |_| "Not Found".to_owned()).await;
        let chat = OpenAiChat::new(ModelInfo::new("lab", "any"), endpoint).unwrap();
        let error = chat.complete(&Request::new("hi")).await.unwrap_err();
        assert_eq!(seen.lock().unwrap()[0].0, sent);
        assert_eq!(error.message(), format!("Not Found (the path was {sent})"));
    }
}

#[tokio::test]
async fn an_exact_base_url_gets_no_version_until_a_base_url_replaces_it() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/api", listener.local_addr().unwrap());
    let exact = Endpoint::new().exact_base_url(&url);
    for (endpoint, path) in [(exact.clone(), "/api/models"), (exact.base_url(&url), "/api/v1/models")] {
        let chat = OpenAiChat::new(ModelInfo::new("lab", "any"), endpoint).unwrap();
        let line = async { BufReader::new(listener.accept().await.unwrap().0).lines().next_line().await.unwrap() };
        assert_eq!(tokio::join!(chat.list_models(), line).1.unwrap(), format!("GET {path} HTTP/1.1"));
    }
}

#[tokio::test]
async fn a_body_that_drips_for_ever_is_given_up() {
    let chat = async |status| {
        let endpoint = dripping(status).await.idle_timeout(Duration::from_secs(1));
        OpenAiChat::new(ModelInfo::new("lab", "any"), endpoint).unwrap()
    };
    let (reply, list, failure, request) = (chat(200).await, chat(200).await, chat(503).await, Request::new("hi"));
    let (reply, list, failure) = tokio::join!(reply.complete(&request), list.list_models(), failure.complete(&request));
    for error in [reply.unwrap_err(), list.unwrap_err()] {
        assert_eq!((error.kind(), error.message()), (ProviderErrorKind::Timeout, "the reply was not whole after 1 s"));
    }
    assert_eq!(failure.unwrap_err().kind(), ProviderErrorKind::Server);
}
