use std::sync::OnceLock;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

#[path = "mcp_oauth.rs"]
mod oauth;
#[path = "mcp_stateless.rs"]
mod stateless;

/// From a request's head and body to a raw answer, or to nothing for the usual one.
type Rule = dyn Fn(&StandIn, &str, &Value) -> Option<String> + Send + Sync;

/// A server on loopback with the one tool `t`.
#[derive(Default)]
struct StandIn {
    url: String,
    /// The head and the body of each request.
    requests: Mutex<Vec<(String, Value)>>,
    /// Raw answers for the next POSTs, last first.
    faults: Mutex<Vec<String>>,
    rule: OnceLock<Box<Rule>>,
}

impl StandIn {
    async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stand_in =
            Arc::new(Self { url: format!("http://{}/mcp", listener.local_addr().unwrap()), ..Self::default() });
        let shared = stand_in.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (mut stream, mut head) = (BufReader::new(stream), String::new());
                while stream.read_line(&mut head).await.unwrap_or(0) > 2 {}
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or(0)];
                let _ = stream.read_exact(&mut body).await;
                let body = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
                let answer = shared.answer(head, body);
                let _ = stream.write_all(answer.as_bytes()).await;
            }
        });
        stand_in
    }

    async fn with(rule: impl Fn(&Self, &str, &Value) -> Option<String> + Send + Sync + 'static) -> Arc<Self> {
        let stand_in = Self::start().await;
        stand_in.rule.get_or_init(|| Box::new(rule));
        stand_in
    }

    fn answer(&self, head: String, body: Value) -> String {
        self.requests.lock().unwrap().push((head.clone(), body.clone()));
        if let Some(answer) = self.rule.get().and_then(|rule| rule(self, &head, &body)) {
            return answer;
        }
        let Some(method) = body["method"].as_str() else { return response("405 No", "") };
        if let Some(fault) = self.faults.lock().unwrap().pop() {
            return fault;
        }
        let result = match method {
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "web", "version": "1"}})
            }
            "tools/list" => json!({"tools": [{"name": "t", "inputSchema": {}}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": "ok"}]}),
            _ => return response("202 Accepted", ""),
        };
        let head = format!("200 OK\r\ncontent-type: application/json\r\nmcp-session-id: s{}", self.count("initialize"));
        response(&head, &json!({"jsonrpc": "2.0", "id": body["id"], "result": result}).to_string())
    }

    fn fail_with(&self, answer: String) {
        self.faults.lock().unwrap().push(answer);
    }

    fn count(&self, method: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|(_, body)| body["method"] == method).count()
    }

    fn saw(&self, text: &str) -> bool {
        self.requests.lock().unwrap().iter().any(|(head, _)| head.contains(text))
    }

    async fn tool(&self) -> Arc<dyn Tool> {
        McpServer::parse(&self.url).unwrap().timeout(Duration::from_secs(10)).connect().await.unwrap().remove(0)
    }
}

fn response(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

fn json_response(status: &str, body: Value) -> String {
    response(&format!("{status}\r\ncontent-type: application/json"), &body.to_string())
}

fn error_for(id: &Value, code: i32) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "Not so"}})
}

#[tokio::test]
async fn a_session_that_is_lost_with_a_400_is_opened_again() {
    let refusals: [fn(&Value) -> String; 3] = [
        |_| response("400 Bad", "No valid session"),
        |_| json_response("400 Bad", error_for(&Value::Null, -32000)),
        |id| json_response("400 Bad", error_for(id, -32000)),
    ];
    for refusal in refusals {
        let stand_in = StandIn::with(move |stand_in, head, body| {
            let is_lost = stand_in.count("tools/call") > 0 && head.contains("mcp-session-id: s1");
            is_lost.then(|| refusal(&body["id"]))
        });
        let stand_in = stand_in.await;
        assert_eq!(call(&stand_in.tool().await, json!({})).await.unwrap().text, "ok");
        assert_eq!((stand_in.count("initialize"), stand_in.count("tools/call")), (2, 2));
    }
}

#[tokio::test]
async fn a_400_about_the_call_is_not_a_lost_session() {
    let refuse = |body: &Value| json_response("400 Bad", error_for(&body["id"], -32602));
    let stand_in = StandIn::with(move |_, _, body| (body["method"] == "tools/call").then(|| refuse(body))).await;
    assert_has(&call(&stand_in.tool().await, json!({})).await.unwrap_err(), "Not so");
    assert_eq!((stand_in.count("initialize"), stand_in.count("tools/call")), (1, 1));
}

#[tokio::test]
async fn a_session_is_opened_again_once_for_a_call() {
    let stand_in = StandIn::with(|_, _, body| (body["method"] == "tools/call").then(|| response("400 Bad", ""))).await;
    assert_has(&call(&stand_in.tool().await, json!({})).await.unwrap_err(), "lost its new session too");
    assert_eq!(stand_in.count("tools/call"), 2);
}

#[tokio::test]
async fn an_oversized_answer_fails_its_call() {
    for (kind, cause) in [("application/json", "over 16 MiB"), ("text/event-stream", "ended before the answer")] {
        let stand_in = StandIn::with(move |_, _, body| {
            let text = "x".repeat(17 << 20);
            let answer = format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{"content":"{text}"}}}}"#, body["id"]);
            let answer = if kind == "application/json" { answer } else { format!("data: {answer}\n\n") };
            (body["method"] == "tools/call").then(|| response(&format!("200 OK\r\ncontent-type: {kind}"), &answer))
        });
        assert_has(&call(&stand_in.await.tool().await, json!({})).await.unwrap_err(), cause);
    }
}

#[tokio::test]
async fn an_expired_session_is_initialised_again_and_closed_at_the_end() {
    let stand_in = StandIn::start().await;
    let tool = stand_in.tool().await;
    stand_in.fail_with(response("404 Not Found", ""));
    assert_eq!(call(&tool, json!({})).await.unwrap().text, "ok");
    assert_eq!((stand_in.count("initialize"), stand_in.count("tools/call")), (2, 2));
    assert!(stand_in.saw("mcp-session-id: s2"));
    drop(tool);
    eventually("the session's end", || stand_in.saw("DELETE /mcp")).await;
}

#[tokio::test]
async fn a_call_that_may_have_run_is_not_sent_again() {
    let no_id = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Out of luck"}}"#;
    for (fault, cause) in [
        (String::new(), "the request failed"),
        (response("500 Oops", ""), "500"),
        (response("429 Slow\r\nretry-after: 0", ""), "429"),
        (response("307 Moved\r\nlocation: /mcp", ""), "redirects are not followed"),
        (response("200 OK\r\ncontent-type: text/html", "<p>"), "text/html"),
        (response("200 OK\r\ncontent-type: text/event-stream", ": working\n\n"), "ended before the answer"),
        (response("500 Oops\r\ncontent-type: application/json", no_id), "Out of luck"),
    ] {
        let stand_in = StandIn::start().await;
        let tool = stand_in.tool().await;
        stand_in.fail_with(fault);
        assert_has(&call(&tool, json!({})).await.unwrap_err(), cause);
        assert_eq!(call(&tool, json!({})).await.unwrap().text, "ok");
        assert_eq!(stand_in.count("tools/call"), 2);
    }
}

#[tokio::test]
async fn credentials_reach_the_server_and_no_error_or_other_server() {
    let (stand_in, elsewhere) = (StandIn::start().await, StandIn::start().await);
    let url = format!("{}?key=hush-query", stand_in.url);
    let server = McpServer::http(&url).bearer_token("hush-token\n").header("X-Key", "hush-header");
    let with_password = McpServer::http(url.replace("//", "//me:hush-password@"));
    for (fault, cause) in [
        (String::new(), "the request failed"),
        (response("401 No\r\nwww-authenticate: Bearer", ""), "401"),
        (response(&format!("307 Moved\r\nlocation: {}", elsewhere.url), ""), "redirects"),
        (response("404 Not Found", "no /mcp?key=hush-query"), "404"),
    ] {
        for server in [&server, &with_password] {
            stand_in.fail_with(fault.clone());
            let error = server.clone().connect().await.unwrap_err();
            assert_has(&error.to_string(), cause);
            assert!(!format!("{error:?}").contains("hush"), "{error:?}");
        }
    }
    stand_in.fail_with(response("403 No", "hush-token, hush-header, hush-query"));
    assert_has(&refusal(server.clone()).await, "[hidden], [hidden], [hidden]");
    assert!(stand_in.saw("Bearer hush-token\r\n") && stand_in.saw("x-key: hush-header") && !elsewhere.saw("HTTP"));
    let error = refusal(server.header("a", "hush\r\nb: c")).await;
    assert!(error.contains("line break") && !error.contains("hush"), "{error}");
}
