//! What the clouds ask beyond the protocols that they carry, and Bedrock's own protocol.

use serde_json::Value;

use super::read::{call, list, only_fields, result, string, text_of};
use super::rules::require;
use super::{Block, Declared, Seen};
use crate::support::{Protocol, Received};

/// Checks the path and the key, and gives the body as the vendor's own server would get it.
pub fn unwrap(protocol: Protocol, is_streamed: bool, request: &Received) -> Result<Value, String> {
    let by_mode = |whole: &'static str, streamed: &'static str| if is_streamed { streamed } else { whole };
    let (path, (header, key)) = match protocol {
        Protocol::Bedrock => (
            format!("/model/us.anthropic.claude-test-v1%3A0/{}", by_mode("converse", "converse-stream")),
            ("authorization", "Bearer test-key"),
        ),
        Protocol::VertexClaude => (
            format!(
                "/v1/projects/test/locations/eu-west-1/publishers/anthropic/models/claude-test@20260101:{}",
                by_mode("rawPredict", "streamRawPredict")
            ),
            ("authorization", "Bearer test-key"),
        ),
        Protocol::VertexGemini => (
            format!(
                "/v1/publishers/google/models/gemini-3-test:{}",
                by_mode("generateContent", "streamGenerateContent?alt=sse")
            ),
            ("x-goog-api-key", "test-key"),
        ),
        Protocol::Azure => ("/openai/v1/responses".into(), ("api-key", "test-key")),
        Protocol::AzureChat => ("/openai/v1/chat/completions".into(), ("api-key", "test-key")),
        _ => return Ok(request.body.clone()),
    };
    require(request.target == path, &format!("nothing is at {}", request.target))?;
    require(request.headers.get(header).is_some_and(|sent| sent == key), "no key")?;
    let mut body = request.body.clone();
    if protocol == Protocol::VertexClaude {
        require(
            body["model"].is_null() && body["output_config"]["format"].is_null(),
            "Extra inputs are not permitted",
        )?;
        let version = body.as_object_mut().unwrap().remove("anthropic_version");
        require(version.is_some_and(|version| version == "vertex-2023-10-16"), "anthropic_version is required")?;
    }
    if protocol == Protocol::VertexGemini {
        let mut parts = list(&body["contents"]).iter().flat_map(|turn| list(&turn["parts"]));
        let has_no_id = |part: &Value| part["functionCall"]["id"].is_null() && part["functionResponse"]["id"].is_null();
        require(parts.all(has_no_id), r#"Unknown name "id""#)?;
    }
    Ok(body)
}

pub fn converse(body: &Value) -> Result<Seen, String> {
    only_fields(body, "messages system inferenceConfig toolConfig additionalModelRequestFields")?;
    let mut seen = Seen { system: text_of(&body["system"]), ..Seen::default() };
    let tools = list(&body["toolConfig"]["tools"]);
    for spec in tools.iter().filter_map(|tool| tool.get("toolSpec")) {
        only_fields(spec, "name description inputSchema")?;
        require(spec["description"] != "", "an empty description")?;
        seen.tools.push(Declared {
            name: string(&spec["name"]),
            schema: spec["inputSchema"]["json"].clone(),
            is_strict: false,
        });
    }
    seen.choice = match &body["toolConfig"]["toolChoice"] {
        Value::Null => body["additionalModelRequestFields"]["tool_choice"]["type"].as_str().unwrap_or("auto").into(),
        choice if choice["any"].is_object() => "required".into(),
        choice => string(choice.pointer("/tool/name").ok_or("unknown tool choice")?),
    };
    extend_prefix(&mut seen, tools)?;
    extend_prefix(&mut seen, list(&body["system"]))?;
    for (position, message) in list(&body["messages"]).iter().enumerate() {
        require(message["role"] == ["user", "assistant"][position % 2], "roles must alternate, from the user's")?;
        let content = list(&message["content"]);
        let uses_tools = content.iter().any(|block| block.get("toolUse").or(block.get("toolResult")).is_some());
        require(!uses_tools || !tools.is_empty(), "toolConfig must be defined when using toolUse and toolResult")?;
        require(
            content.last().is_some_and(|last| last["reasoningContent"].is_null()),
            "a turn is empty or ends in thinking",
        )?;
        extend_prefix(&mut seen, content)?;
        let blocks: Result<Vec<_>, _> = content.iter().map(blocks).collect();
        seen.say(position % 2 == 1, blocks?.concat());
    }
    require(seen.markers.len() <= 4, "more than four cache points")?;
    Ok(seen)
}

fn blocks(block: &Value) -> Result<Vec<Block>, String> {
    let (kind, inner) = block.as_object().and_then(|fields| fields.iter().next()).ok_or("an empty block")?;
    let image = |image: &Value| Block::Image(string(&image["source"]["bytes"]));
    Ok(match kind.as_str() {
        "cachePoint" => vec![],
        "text" => vec![Block::Text(string(inner))],
        "image" => vec![image(inner)],
        "reasoningContent" => {
            let thought = &inner["reasoningText"];
            vec![Block::Thought { text: string(&thought["text"]), signature: string(&thought["signature"]) }]
        }
        "toolUse" => vec![call(&inner["toolUseId"], &inner["name"], &inner["input"])?],
        "toolResult" => {
            let images = list(&inner["content"]).iter().filter_map(|part| part.get("image")).map(image);
            [result(&inner["toolUseId"], &inner["content"])].into_iter().chain(images).collect()
        }
        _ => return Err(format!("unknown block {block}")),
    })
}

fn extend_prefix(seen: &mut Seen, pieces: &[Value]) -> Result<(), String> {
    for (position, piece) in pieces.iter().enumerate() {
        if piece["cachePoint"].is_null() {
            seen.prefix.push(piece.clone());
        } else {
            require(position > 0, "nothing stands before a cache point")?;
            seen.markers.push(seen.prefix.len());
        }
    }
    Ok(())
}
