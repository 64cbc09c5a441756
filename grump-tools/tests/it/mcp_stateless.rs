//! The revision of 2026-07-28, over HTTP.

use super::*;

/// It refuses `initialize`. `other` gives the result of every method but `server/discover`.
async fn stateless(other: impl Fn(&StandIn, &Value) -> Value + Send + Sync + 'static) -> Arc<StandIn> {
    StandIn::with(move |stand_in, _, body| {
        let mut result = match body["method"].as_str()? {
            "initialize" => return Some(json_response("400 Bad", error_for(&body["id"], -32022))),
            "server/discover" => json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
            _ => other(stand_in, body),
        };
        for (key, value) in [("resultType", json!("complete")), ("cacheScope", json!("private")), ("ttlMs", json!(0))] {
            result.as_object_mut().unwrap().entry(key).or_insert(value);
        }
        Some(json_response("200 OK", json!({"jsonrpc": "2.0", "id": body["id"], "result": result})))
    })
    .await
}

fn list(name: &str) -> Value {
    json!({"tools": [{"name": name, "inputSchema": {"type": "object"}}]})
}

/// Its tool asks this, and then gives back the parameters that it got.
async fn asking(request: Value) -> Arc<StandIn> {
    stateless(move |_, body| match (body["method"].as_str(), body["params"].get("inputResponses")) {
        (Some("tools/list"), _) => list("t"),
        (_, None) => json!({"resultType": "input_required", "requestState": "s1", "inputRequests": {"q": request}}),
        _ => json!({"content": [{"type": "text", "text": body["params"].to_string()}]}),
    })
    .await
}

fn form() -> Value {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    json!({"method": "elicitation/create", "params": {"mode": "form", "message": "Where?", "requestedSchema": schema}})
}

#[tokio::test]
async fn either_way_of_connecting_reaches_either_revision() {
    let new =
        stateless(|_, body| if body["method"] == "tools/list" { list("t") } else { json!({"content": []}) }).await;
    let is_probe = |body: &Value| body["method"] == "server/discover";
    let old = StandIn::with(move |_, _, body| is_probe(body).then(|| response("400 Bad", "No session"))).await;
    for stand_in in [&new, &old] {
        let server = McpServer::http(&stand_in.url);
        for tools in [server.clone().connect().await.unwrap(), tools_of(server).await] {
            call(&tools[0], json!({})).await.unwrap();
        }
    }
    assert!(new.saw("mcp-method: tools/call") && new.saw("mcp-name: t") && new.saw("mcp-protocol-version: 2026-07-28"));
    assert_eq!((new.count("initialize"), old.count("server/discover")), (1, 1));
}

#[tokio::test]
async fn a_list_is_read_again_only_once_its_time_is_up() {
    for (lasts, expected) in [(0, "s__t2"), (3_600_000, "s__t1")] {
        let stand_in = stateless(move |stand_in, _| {
            let mut list = list(&format!("t{}", stand_in.count("tools/list")));
            list["ttlMs"] = lasts.into();
            list
        });
        assert_eq!(names(&tools_of(McpServer::http(&stand_in.await.url).name("s")).await), [expected]);
    }
}

#[tokio::test]
async fn a_call_goes_again_with_the_answers_and_the_servers_state() {
    let stand_in = asking(form()).await;
    let (server, _) = with_user(McpServer::http(&stand_in.url), &["yes", "Oslo"]);
    let sent = call(&tools_of(server).await[0], json!({"a": 1})).await.unwrap().text;
    let sent: Value = serde_json::from_str(&sent).unwrap();
    assert_eq!(sent["inputResponses"], json!({"q": {"action": "accept", "content": {"city": "Oslo"}}}));
    assert_eq!((&sent["requestState"], &sent["arguments"]), (&json!("s1"), &json!({"a": 1})));
    assert!(sent["_meta"]["io.modelcontextprotocol/clientCapabilities"]["elicitation"].is_object());
}

#[tokio::test]
async fn what_cannot_be_answered_fails_the_call() {
    for (request, cause) in [(form(), "cannot be asked"), (json!({"method": "roots/list"}), "roots/list")] {
        let tools = tools_of(McpServer::http(&asking(request).await.url)).await;
        assert_has(&call(&tools[0], json!({})).await.unwrap_err(), cause);
    }
    let endless = json!({"resultType": "input_required", "inputRequests": {"q": form()}});
    let stand_in = stateless(move |_, body| if body["method"] == "tools/list" { list("t") } else { endless.clone() });
    let (server, _) = with_user(McpServer::http(&stand_in.await.url), &[]);
    assert_has(&call(&tools_of(server).await[0], json!({})).await.unwrap_err(), "after 20 rounds");
}
