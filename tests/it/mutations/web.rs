//! The bodies that web clients send.

use axum::http::StatusCode;
use grump::memory::InMemorySessions;
use grump::serve::{Caller, Web};
use grump::{Decision, Response, ScriptedProvider};
use proptest::prelude::*;
use serde_json::json;

use super::{json_value, survives};
use crate::support::echoing;

#[test]
fn request_bodies() {
    let file =
        json!({"type": "file", "mediaType": "text/plain", "filename": "a.txt", "url": "data:text/plain;base64,aGk="});
    let answer = json!({"type": "tool-echo", "toolCallId": "a", "state": "approval-responded", "approval": {"id": "a", "approved": true}});
    let use_chat = json!({"id": "c", "trigger": "submit-message", "messages": [
        {"id": "1", "role": "assistant", "parts": [answer]},
        {"id": "2", "role": "user", "parts": [{"type": "text", "text": "Hi."}, file]},
    ]});
    let ag_ui = json!({"threadId": "c", "runId": "r", "tools": [{"name": "pick", "parameters": {"type": "object"}}], "messages": [
        {"id": "1", "role": "tool", "toolCallId": "a", "content": "Done."},
        {"id": "2", "role": "user", "content": [{"type": "text", "text": "Hi."}]},
    ]});
    let bodies = prop_oneof![(Just("/api/chat"), json_value(use_chat)), (Just("/ag-ui"), json_value(ag_ui))];
    survives(bodies, async |(path, body)| {
        let model = ScriptedProvider::new().always(|_| Ok(Response::from_text("Hello.")));
        let agent = echoing(model).approver(Decision::Defer).sessions(InMemorySessions::new()).build().unwrap();
        let identify = async |_| Ok::<_, StatusCode>(Caller::user("u").approves(|_| true));
        let web = Web::builder(agent, identify).start().unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}{path}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, web.router()).into_future());

        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client.post(url).header("content-type", "application/json").body(body.to_string());
        let response = request.send().await.unwrap();
        let status = response.status();
        response.bytes().await.unwrap();
        assert!(!status.is_server_error(), "{status}");
        status.is_success()
    });
}
