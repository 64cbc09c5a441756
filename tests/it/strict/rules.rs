//! The rules that several protocols share. Where servers differ, the strictest one's rule holds.

use std::collections::HashSet;

use serde_json::Value;

use super::{Block, Said, Seen, clouds, read};
use crate::support::{Protocol, Turn};

/// What Gemini takes in place of a signature, bare and in Base64.
pub const STAND_INS: [&str; 2] = ["skip_thought_signature_validator", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="];
const NOT_FOR_GEMINI: [&str; 6] =
    ["$schema", "const", "examples", "discriminator", "exclusiveMinimum", "exclusiveMaximum"];

pub fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

/// The request, or why a server that has given the turns `issued` refuses it.
pub fn judge(protocol: Protocol, body: &Value, issued: &[Turn]) -> Result<Seen, String> {
    let seen = match protocol {
        Protocol::Anthropic => read::anthropic(body),
        Protocol::Chat => read::chat(body),
        Protocol::Gemini => read::gemini(body),
        Protocol::Bedrock => clouds::converse(body),
        _ => read::responses(body),
    }?;
    require(seen.messages.last().is_some_and(|last| !last.by_model), "the last turn must be the user's")?;
    let is_blank =
        |block: &Block| matches!(block, Block::Text(text) | Block::Result { text, .. } if text.trim().is_empty());
    require(!seen.blocks().any(is_blank), "empty text")?;
    ids(protocol, &seen, issued)?;
    pairs(protocol, &seen)?;
    seen.messages.iter().try_for_each(|message| signatures(protocol, message, issued))?;
    tools(protocol, &seen)?;
    Ok(seen)
}

fn is_plain(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

fn ids(protocol: Protocol, seen: &Seen, issued: &[Turn]) -> Result<(), String> {
    let mut used = Vec::new();
    for block in seen.blocks() {
        let Block::Call { id, .. } = block else { continue };
        let is_valid = match protocol {
            Protocol::Anthropic => is_plain(id, usize::MAX),
            Protocol::Chat => (1..=40).contains(&id.len()),
            Protocol::Gemini => true,
            Protocol::Bedrock => is_plain(&id.replace(['.', ':'], "_"), 64),
            _ => (1..=64).contains(&id.len()),
        };
        require(is_valid, &format!("bad id {id:?}"))?;
        // Gemini wants its ids echoed, so one may come back as often as it was given.
        let given = issued.iter().flat_map(|turn| &turn.calls).filter(|call| call.id.as_ref() == Some(id)).count();
        let allowed = if protocol == Protocol::Gemini { given.max(1) } else { 1 };
        used.push(id);
        require(
            id.is_empty() || used.iter().filter(|other| **other == id).count() <= allowed,
            &format!("duplicate id {id:?}"),
        )?;
    }
    Ok(())
}

fn pairs(protocol: Protocol, seen: &Seen) -> Result<(), String> {
    let mut open: Vec<(&String, &String)> = Vec::new();
    let mut follows_user = false;
    for message in &seen.messages {
        require(!message.by_model || open.is_empty(), "a call has no result")?;
        for block in &message.blocks {
            match block {
                Block::Call { id, name, .. } => {
                    require(message.by_model, "a call from the user")?;
                    require(follows_user || protocol != Protocol::Gemini, "a call must follow a user turn")?;
                    open.push((id, name));
                }
                Block::Result { id, name, .. } => {
                    let call =
                        open.iter().position(|call| call.0 == id && (protocol != Protocol::Gemini || call.1 == name));
                    open.remove(call.filter(|_| !message.by_model).ok_or("a result has no call")?);
                }
                // The others carry images inside results.
                Block::Image(_) if protocol != Protocol::Chat => {}
                _ => require(message.by_model || open.is_empty(), "a call has no result before other content")?,
            }
        }
        require(message.by_model || open.is_empty(), "a call has no result")?;
        follows_user = !message.by_model;
    }
    Ok(())
}

fn signatures(protocol: Protocol, message: &Said, issued: &[Turn]) -> Result<(), String> {
    let mut so_far = Vec::new();
    for block in &message.blocks {
        match block {
            Block::Thought { signature, .. } if protocol == Protocol::Gemini && STAND_INS.contains(&&**signature) => {}
            Block::Thought { text, signature } => {
                let turn = issued.iter().find(|turn| turn.signature.as_ref() == Some(signature));
                let turn = turn.ok_or("Invalid `signature` in `thinking` block, which this server did not give")?;
                require(protocol == Protocol::Gemini || turn.thought.as_ref() == Some(text), "altered reasoning")?;
                so_far.push(signature);
            }
            Block::Call { id, .. } if !id.is_empty() => {
                let turns = issued.iter().filter(|turn| turn.calls.iter().any(|call| call.id.as_ref() == Some(id)));
                let wanted: Vec<_> = turns.filter_map(|turn| turn.signature.as_ref()).collect();
                require(wanted.is_empty() || wanted.iter().any(|one| so_far.contains(one)), "a lost signature")?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn tools(protocol: Protocol, seen: &Seen) -> Result<(), String> {
    let mut names = HashSet::new();
    for tool in &seen.tools {
        require(is_plain(&tool.name, 64) && names.insert(tool.name.as_str()), "bad tool name")?;
        let has_alternatives = ["anyOf", "oneOf", "allOf"].iter().any(|keyword| tool.schema.get(keyword).is_some());
        require(tool.schema["type"] == "object" && !has_alternatives, "the root of a schema must be a plain object")?;
        schema(protocol, &tool.schema, &tool.schema, tool.is_strict)?;
    }
    if let Some(wanted) = &seen.output_schema {
        schema(protocol, wanted, wanted, protocol == Protocol::Anthropic)?;
    }
    let can_be_met = match seen.choice.as_str() {
        "auto" => true,
        "none" | "required" => !names.is_empty(),
        name => names.contains(name),
    };
    require(can_be_met, "the tool choice cannot be met")
}

fn schema(protocol: Protocol, root: &Value, node: &Value, is_strict: bool) -> Result<(), String> {
    let has_type =
        |kind: &str| node["type"] == kind || node["type"].as_array().is_some_and(|all| all.contains(&kind.into()));
    require(!has_type("array") || node.get("items").is_some(), "an array without items")?;
    if let Some(reference) = node["$ref"].as_str() {
        require(reference.strip_prefix('#').and_then(|path| root.pointer(path)).is_some(), "a dangling reference")?;
    }
    let is_unknown = protocol == Protocol::Gemini && NOT_FOR_GEMINI.iter().any(|keyword| node.get(keyword).is_some());
    require(!is_unknown, "an unknown keyword")?;
    require(!is_strict || !has_type("object") || node["additionalProperties"] == false, "a strict schema is open")?;
    if let Some(value) = node["enum"].get(0).filter(|_| is_strict && protocol == Protocol::Anthropic) {
        require(!node["type"].is_array(), &format!("Enum value {value} does not match declared type"))?;
    }

    let named = ["properties", "$defs"].into_iter().filter_map(|keyword| node[keyword].as_object());
    let listed = ["anyOf", "oneOf", "allOf", "prefixItems"].into_iter().filter_map(|keyword| node[keyword].as_array());
    let single = ["items", "additionalProperties"].into_iter().filter_map(|keyword| node.get(keyword));
    let mut children = named.flat_map(|fields| fields.values()).chain(listed.flatten()).chain(single);
    children.try_for_each(|child| schema(protocol, root, child, is_strict))
}
