use super::*;

/// Its tool asks, and logs the reply.
fn asking(stand_in: &StandIn, params: &Value) -> McpServer {
    let request = json!({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": params});
    stand_in
        .server(&format!(r#"printf '%s\n' '{request}'; read -r answer; printf %s "$answer" >answer; say ok"#))
        .name("s")
}

fn form(properties: Value, required: &[&str]) -> Value {
    json!({"message": "Book\u{1b} it?", "requestedSchema": {"type": "object", "properties": properties, "required": required}})
}

async fn reply_to(params: &Value, answers: &[&str]) -> (Value, Vec<Question>) {
    let stand_in = StandIn::new();
    let (server, asked) = with_user(asking(&stand_in, params), answers);
    call(&tools_of(server).await[0], json!({})).await.unwrap();
    let reply: Value = serde_json::from_str(&stand_in.read("answer")).unwrap();
    (reply["result"].clone(), asked.lock().unwrap().clone())
}

#[tokio::test]
async fn each_kind_of_field_is_asked_for_and_checked() {
    let titled = json!([{"const": "w", "title": "Window"}, {"const": "a", "title": "Aisle"}]);
    for (field, answers, expected) in [
        (json!({"type": "string", "minLength": 2}), vec!["é", " Åse "], json!("Åse")),
        (json!({"type": "integer", "maximum": 9}), vec!["1.5", "10", "9"], json!(9)),
        (json!({"type": "number"}), vec!["NaN", "1.5"], json!(1.5)),
        (json!({"type": "boolean"}), vec!["maybe", "N"], json!(false)),
        (json!({"type": "boolean", "default": true}), vec![""], json!(true)),
        (json!({"type": "string", "enum": ["2", "1"]}), vec!["3", "1"], json!("1")),
        (json!({"type": "string", "oneOf": titled}), vec!["aisle"], json!("a")),
        (json!({"type": "array", "items": {"anyOf": titled}}), vec!["2, Window"], json!(["a", "w"])),
    ] {
        let params = form(json!({"z": field, "optional": {"type": "string"}}), &["z"]);
        let (reply, asked) = reply_to(&params, &[&["yes"], &answers[..]].concat()).await;
        assert_eq!(reply, json!({"action": "accept", "content": {"z": expected}}));
        assert_eq!(asked[0].question, "The MCP server `s` asks: Book it?\nIt wants: z, optional. Go on?");
        assert_eq!(asked.len(), answers.len() + 2);
    }
}

#[tokio::test]
async fn only_a_yes_accepts() {
    let form = form(json!({"name": {"type": "string"}}), &["name"]);
    let page =
        json!({"mode": "url", "message": "Pay.", "url": "https://bank.invalid@shop.invalid/", "elicitationId": "1"});
    let file = json!({"mode": "url", "message": "Look.", "url": "file:///a", "elicitationId": "1"});
    for (params, answers, action) in [
        (&form, vec!["no"], "decline"),
        (&form, vec![], "cancel"),
        (&form, vec!["yes"], "cancel"),
        (&page, vec!["yes"], "accept"),
        (&page, vec!["no"], "decline"),
        (&file, vec!["yes"], "cancel"),
    ] {
        assert_eq!(reply_to(params, &answers).await.0, json!({"action": action}));
    }
    assert_has(&reply_to(&page, &[]).await.1[0].question, "on shop.invalid if");
}

#[tokio::test]
async fn a_server_hears_of_a_user_only_if_there_is_one() {
    let stand_in = StandIn::new();
    call(&tools_of(asking(&stand_in, &form(json!({}), &[]))).await[0], json!({})).await.unwrap();
    assert!(!stand_in.read("log").contains("elicitation"));
    assert_has(&stand_in.read("answer"), "error");
}

#[tokio::test]
async fn a_question_outlasts_the_timeout_but_not_its_call() {
    let stand_in = StandIn::new();
    let open = Arc::new(());
    let held = Arc::downgrade(&open);
    let server = asking(&stand_in, &form(json!({}), &[])).ask_user(move |_| {
        let held = held.upgrade();
        async move {
            let _held = held;
            std::future::pending().await
        }
    });
    let tools = tools_of(server).await;
    let wait = async {
        eventually("a question", || Arc::strong_count(&open) == 2).await;
        tokio::time::pause();
        tokio::time::sleep(Duration::from_secs(600)).await;
        tokio::time::resume();
    };
    tokio::select! {
        result = call(&tools[0], json!({})) => panic!("{result:?}"),
        () = wait => {}
    }
    eventually("its end", || Arc::strong_count(&open) == 1).await;
}
