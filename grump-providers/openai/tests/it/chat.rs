use std::sync::Arc;

use grump_core::{
    Content, Effort, Image, Message, ModelInfo, Part, Request, Role, ToolCall, ToolChoice, ToolOutput, ToolResult,
    ToolSpec,
};
use grump_openai::{Endpoint, OpenAiChat, Quirks};
use serde_json::{Value, json};

pub const GIF: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

fn body(provider: &str, request: &Request) -> Value {
    let endpoint = Endpoint::new().base_url("http://localhost");
    let chat = OpenAiChat::new(ModelInfo::new(provider, "claude-ish"), endpoint).unwrap();
    serde_json::from_slice(&chat.request_body(request).unwrap()).unwrap()
}

/// A round of two calls: the first gives a picture, and the second had broken arguments.
pub fn tool_round(reasoning: Option<Part>) -> Request {
    let (good, broken) = (ToolCall::new("a", "look", r#"{"at":1}"#), ToolCall::new("b", "look", "{oops"));
    let output = ToolOutput::from("seen").with_image(Image::from_bytes(GIF).unwrap());
    let results = Message::new(Role::User, [ToolResult::success(&good, output), ToolResult::error(&broken, "bad")]);
    let reply = Message::new(Role::Assistant, reasoning.into_iter().chain([good.into(), broken.into()]));
    let tools = ["look", "touch"].map(|name| ToolSpec::new(name, "Does so.", json!({"type": "object"})));
    Request::from_messages([Message::user("go"), reply, results]).with_tools(tools)
}

#[test]
fn a_plain_request_uses_only_what_every_server_takes() {
    let request =
        Request::from_messages([Message::user("hi"), Message::user("there")]).with_system("One.").with_system("Two.");
    let expected = json!({
        "model": "claude-ish", "stream": true, "stream_options": {"include_usage": true},
        "messages": [{"role": "system", "content": "One.\n\nTwo."}, {"role": "user", "content": "hi\n\nthere"}],
    });
    assert_eq!(body("any", &request), expected);
}

#[test]
fn results_follow_their_calls_and_pictures_follow_the_results() {
    let body = body("any", &tool_round(None));
    let call =
        |id, arguments| json!({"id": id, "type": "function", "function": {"name": "look", "arguments": arguments}});
    let url = format!("data:image/gif;base64,{}", Image::from_bytes(GIF).unwrap().base64());
    let expected = json!([
        {"role": "user", "content": "go"},
        {"role": "assistant", "content": null, "tool_calls": [call("a", r#"{"at":1}"#), call("b", "{}")]},
        {"role": "tool", "tool_call_id": "a", "content": "seen"},
        {"role": "tool", "tool_call_id": "b", "content": "Error: bad"},
        {"role": "user", "content": [
            {"type": "text", "text": "From the result of the call a:"}, {"type": "image_url", "image_url": {"url": url}},
        ]},
    ]);
    assert_eq!(body["messages"], expected);
    let function =
        json!({"name": "look", "description": "Does so.", "parameters": {"type": "object", "properties": {}}});
    assert_eq!(body["tools"][0], json!({"type": "function", "function": function}));
}

#[test]
fn reasoning_goes_back_to_its_issuer_alone() {
    let own = json!({"field": "reasoning_content"});
    let part = Part::from(Content::Reasoning("hm".into())).with_opaque(&ModelInfo::new("any", "claude-ish"), own);
    let request = tool_round(Some(part));
    assert_eq!(body("any", &request)["messages"][1]["reasoning_content"], "hm");
    assert_eq!(body("openai", &request)["messages"][1].get("reasoning_content"), None);
    assert_eq!(body("deepseek", &request)["messages"][1]["reasoning_content"], "");
}

#[test]
fn each_preset_gets_its_own_fields() {
    let mut request = tool_round(None);
    (request.max_output_tokens, request.effort) = (Some(9), Some(Effort::Low));
    request.tool_choice = ToolChoice::Named("touch".into());
    let [openai, openrouter, ollama, deepseek, mistral] =
        ["openai", "openrouter", "ollama", "deepseek", "mistral"].map(|preset| body(preset, &request));

    assert_eq!((&openai["max_completion_tokens"], &openai["reasoning_effort"]), (&json!(9), &json!("low")));
    assert_eq!(openai["tool_choice"], json!({"type": "function", "function": {"name": "touch"}}));
    assert_eq!(openrouter["reasoning"], json!({"effort": "low"}));
    assert_eq!(openrouter.to_string().matches("cache_control").count(), 2);
    assert_eq!((&ollama["max_tokens"], &ollama["tool_choice"]), (&json!(9), &json!("required")));
    assert_eq!(ollama["tools"].as_array().unwrap().len(), 1);
    assert!(!deepseek.to_string().contains("image_url"));
    let id = mistral["messages"][1]["tool_calls"][0]["id"].as_str().unwrap();
    assert_eq!((id.len(), &mistral["messages"][2]["tool_call_id"]), (9, &json!(id)));
    assert_eq!((&mistral["messages"][4]["role"], mistral.get("stream_options")), (&json!("assistant"), None));
    assert_eq!(Quirks::preset_names().count(), 15);
}

#[test]
fn an_output_schema_is_also_shown_to_servers_that_do_not_show_it() {
    let mut request = Request::new("hi");
    request.output_schema = Some(Arc::new(json!({"type": "object", "properties": {"n": {"type": "integer"}}})));
    let [openai, any, deepseek] = ["openai", "any", "deepseek"].map(|preset| body(preset, &request));
    assert_eq!(
        (&openai["response_format"]["json_schema"]["strict"], &openai["messages"][0]["role"]),
        (&json!(true), &json!("user"))
    );
    assert_eq!(any["response_format"], openai["response_format"]);
    assert!(any["messages"][0]["content"].as_str().unwrap().contains("JSON Schema"));
    assert_eq!(deepseek["response_format"], json!({"type": "json_object"}));
}

#[test]
fn ollama_gets_the_nearest_effort_that_it_takes() {
    let mut request = Request::new("hi");
    for (effort, sent) in [
        (Effort::None, "none"),
        (Effort::Minimal, "low"),
        (Effort::Medium, "medium"),
        (Effort::XHigh, "high"),
        (Effort::Max, "high"),
    ] {
        request.effort = Some(effort);
        assert_eq!(body("ollama", &request)["reasoning_effort"], sent);
    }
    let mut listed = ModelInfo::new("ollama", "newer");
    listed.efforts = vec![Effort::High, Effort::Max];
    let sent = OpenAiChat::new(listed, Endpoint::new()).unwrap().request_body(&request).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&sent).unwrap()["reasoning_effort"], "max");
}

#[test]
fn openais_regional_servers_get_what_its_main_one_gets() {
    let mut request = Request::new("hi").with_system("Be brief.");
    request.max_output_tokens = Some(99);
    let bodies = |host: &str| {
        let model = ModelInfo::new("openai-chat", "gpt");
        let endpoint = Endpoint::new().base_url(format!("https://{host}"));
        let chat = OpenAiChat::new(model.clone(), endpoint.clone()).unwrap().request_body(&request).unwrap();
        (chat, crate::responses::body(model, endpoint, &request))
    };
    let own = bodies("api.openai.com");
    for region in ["us", "eu", "ae", "au", "in", "jp"] {
        assert_eq!(bodies(&format!("{region}.api.openai.com")), own, "{region}");
    }
    let other = bodies("eu.api.openai.com.gw.test");
    assert!(other.0 != own.0 && other.1 != own.1);
}
