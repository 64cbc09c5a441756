use grump_bedrock::{Bedrock, Endpoint};
use grump_core::{
    Attachment, Effort, Image, Message, ModelInfo, ProviderTool, ReasoningControl, Request, Role, ToolCall, ToolChoice,
    ToolResult, ToolSpec,
};
use serde_json::{Value, json};

const CLAUDE: &str = "eu.anthropic.claude-sonnet-4-6";
const NOVA: &str = "us.amazon.nova-2-lite-v1:0";
const LLAMA: &str = "us.meta.llama4-maverick-17b-instruct-v1:0";
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

fn bedrock(id: &str, endpoint: Endpoint) -> Bedrock {
    Bedrock::new(ModelInfo::new("bedrock", id), "us-east-1", endpoint).unwrap()
}

fn body_of(bedrock: &Bedrock, request: &Request) -> Value {
    serde_json::from_slice(&bedrock.request_body(request).unwrap()).unwrap()
}

fn uncached(id: &str, request: &Request) -> Value {
    body_of(&bedrock(id, Endpoint::new().prompt_caching(false)), request)
}

/// A round with one failed call, and then `next` from the user.
fn round(change: impl FnOnce(&mut ToolResult), next: impl IntoIterator<Item = Message>) -> Request {
    let call = ToolCall::new("c1", "look", "{}");
    let mut result = ToolResult::error(&call, "Too dark.");
    change(&mut result);
    let history = [Message::user("Look."), Message::new(Role::Assistant, [call]), Message::new(Role::User, [result])];
    Request::from_messages(history.into_iter().chain(next)).with_tools([ToolSpec::new("look", "", json!({}))])
}

/// Each turn as the kinds of its blocks.
fn outline(body: &Value) -> Vec<String> {
    let kinds = |turn: &Value| {
        let blocks = turn["content"].as_array().unwrap().iter();
        blocks.map(|block| block.as_object().unwrap().keys().next().unwrap().as_str()).collect::<Vec<_>>().join(" ")
    };
    body["messages"].as_array().unwrap().iter().map(kinds).collect()
}

fn pdf(name: &str) -> Attachment {
    Attachment::from_bytes(name, b"%PDF-1.4\n%%EOF").unwrap()
}

#[test]
fn claude_gets_an_output_limit_and_other_models_their_sampling() {
    let mut request = Request::new("hi").with_system("Be brief.");
    request.temperature = Some(1.5);
    let expected = |config| json!({"inferenceConfig": config, "system": [{"text": "Be brief."}], "messages": [{"role": "user", "content": [{"text": "hi"}]}]});
    assert_eq!(uncached(CLAUDE, &request), expected(json!({"maxTokens": 32_000})));
    assert_eq!(uncached(NOVA, &request), expected(json!({"temperature": 1.0})));
}

#[test]
fn each_maker_gets_its_own_field_for_effort() {
    let mut request = Request::new("hi");
    request.effort = Some(Effort::Medium);
    for (id, fields) in [
        (
            CLAUDE,
            json!({"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "medium"}}),
        ),
        (NOVA, json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "medium"}})),
        ("openai.gpt-oss-120b-1:0", json!({"reasoning_effort": "medium"})),
        ("qwen.qwen3-32b-v1:0", json!({"reasoning_config": "high"})),
        (LLAMA, Value::Null),
    ] {
        assert_eq!(uncached(id, &request)["additionalModelRequestFields"], fields, "{id}");
    }
    let mut older = ModelInfo::new("bedrock", "us.anthropic.claude-haiku-4-5-20251001-v1:0");
    older.reasoning = Some(ReasoningControl::Budget);
    let body = body_of(&Bedrock::new(older, "us-east-1", Endpoint::new()).unwrap(), &request);
    assert_eq!(body["additionalModelRequestFields"], json!({"thinking": {"type": "enabled", "budget_tokens": 8192}}));
}

#[test]
fn cache_points_stand_only_where_the_model_takes_them() {
    let request = round(|_| {}, []).with_system("Be brief.");
    for (id, turns, system_blocks) in [
        (CLAUDE, ["text cachePoint", "toolUse", "toolResult cachePoint"], 2),
        (NOVA, ["text cachePoint", "toolUse", "toolResult"], 2),
        ("anthropic.claude-3-haiku-20240307-v1:0", ["text", "toolUse", "toolResult"], 1),
        (LLAMA, ["text", "toolUse", "toolResult"], 1),
    ] {
        let body = body_of(&bedrock(id, Endpoint::new()), &request);
        assert_eq!(
            (outline(&body), body["system"].as_array().unwrap().len()),
            (turns.map(String::from).into(), system_blocks)
        );
    }
    let profile =
        bedrock("arn:aws:bedrock:us-east-1:1:application-inference-profile/x", Endpoint::new().one_hour_cache(true));
    let body = body_of(&profile.based_on("claude-sonnet-4-6"), &request);
    assert_eq!(body["system"][1], json!({"cachePoint": {"type": "default", "ttl": "1h"}}));
}

#[test]
fn a_result_has_beside_it_only_what_the_model_takes() {
    let request = round(|result| result.images.push(Image::from_bytes(GIF).unwrap()), [Message::user("And?")]);
    let claude = uncached(CLAUDE, &request);
    assert_eq!(outline(&claude), ["text", "toolUse", "toolResult text"]);
    let result = &claude["messages"][2]["content"][0]["toolResult"];
    assert_eq!((&result["status"], &result["content"][1]["image"]["format"]), (&json!("error"), &json!("gif")));
    let llama = uncached(LLAMA, &request);
    assert_eq!(outline(&llama), ["text", "toolUse", "toolResult", "text", "image text"]);
    let result = json!({"toolUseId": "c1", "content": [{"text": "Error: Too dark."}]});
    assert_eq!(llama["messages"][2]["content"][0]["toolResult"], result);
}

#[test]
fn documents_have_legal_names_of_their_own_and_text_beside_them() {
    let request = round(|_| {}, [Message::new(Role::User, [pdf("Q3  résumé.pdf"), pdf("Q3_r_sum.pdf")])]);
    let body = body_of(&bedrock(CLAUDE, Endpoint::new()), &request);
    assert_eq!(outline(&body)[2..], ["toolResult", "text", "text document text cachePoint document"]);
    let names = [1, 4].map(|at| body["messages"][4]["content"][at]["document"]["name"].clone());
    assert_eq!(names, ["Q3-r-sum-pdf", "Q3-r-sum-pdf (2)"]);
}

#[test]
fn with_no_tools_to_offer_calls_are_retold() {
    let mut forbidden = round(|_| {}, []);
    forbidden.tool_choice = ToolChoice::None;
    assert_eq!(uncached(CLAUDE, &forbidden)["additionalModelRequestFields"], json!({"tool_choice": {"type": "none"}}));
    for body in [uncached(NOVA, &forbidden), uncached(CLAUDE, &round(|_| {}, []).with_tools([]))] {
        assert_eq!((outline(&body), &body["toolConfig"]), (vec!["text".to_owned(); 3], &Value::Null));
        assert!(body["messages"][2].to_string().contains("Too dark."));
    }
}

#[test]
fn a_history_starts_with_the_user_and_has_only_legal_names() {
    let call = ToolCall::new("c1", "files.read<|end|>", "not json");
    let request = Request::from_messages([Message::new(Role::Assistant, [call])]);
    let body = uncached(LLAMA, &request.with_tools([ToolSpec::new("look", " ", json!({}))]));
    assert_eq!(outline(&body), ["text", "toolUse", "toolResult"]);
    assert_eq!(
        body["messages"][1]["content"][0]["toolUse"],
        json!({"toolUseId": "c1", "name": "files_read__end__", "input": {}})
    );
    assert!(body["toolConfig"]["tools"][0]["toolSpec"].get("description").is_none());
}

#[test]
fn only_nova_runs_tools_itself() {
    let mut request = Request::new("hi");
    request.provider_tools = vec![ProviderTool::CodeExecution];
    assert_eq!(
        uncached(NOVA, &request)["toolConfig"]["tools"],
        json!([{"systemTool": {"name": "nova_code_interpreter"}}])
    );
    assert!(bedrock(CLAUDE, Endpoint::new()).request_body(&request).unwrap_err().message().contains("cannot run"));
}
