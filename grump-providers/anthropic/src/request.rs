//! Writes a request.

use grump_core::{ModelInfo, ProviderError, ReasoningControl, Request, ToolChoice};
use grump_http::{CacheMarker, claude, schema, shaping};
use serde_json::{Value, json};

use crate::{Anthropic, server_tools, turns};

/// The most that an enforced schema may hold. Every `Option` field is one.
const MAX_UNIONS: usize = 16;

pub(crate) fn body(request: &Request, provider: &Anthropic) -> Result<Vec<u8>, ProviderError> {
    let Anthropic { model, transport, is_on_vertex } = provider;
    shaping::check(request, model)?;
    let max_tokens = claude::max_tokens(request, model, &model.id);
    let mut settings = json!({"max_tokens": max_tokens, "stream": transport.is_streaming()});
    if *is_on_vertex {
        settings["anthropic_version"] = "vertex-2023-10-16".into();
    } else {
        settings["model"] = model.id.as_str().into();
    }

    let mut system: Vec<_> = request.system_blocks().map(|text| json!({"type": "text", "text": text})).collect();
    if let Some(wanted) = &schema::of_output(request) {
        match schema::strict(wanted).filter(|schema| !is_on_vertex && unions(schema) <= MAX_UNIONS) {
            Some(schema) => settings["output_config"]["format"] = json!({"type": "json_schema", "schema": schema}),
            None => system.push(json!({"type": "text", "text": shaping::schema_instruction(wanted)})),
        }
    }
    let mut tools: Vec<_> = request.tools.iter().map(|tool| schema::declaration(tool, "input_schema")).collect();
    let marker = transport.cache_marker(request);
    if let Some(marker) = marker {
        mark_prefix(&mut tools, &mut system, marker);
    }
    // The server refuses citations together with a schema.
    let cites = request.output_schema.is_none();
    for tool in &request.provider_tools {
        tools.push(server_tools::declaration(tool, cites).ok_or_else(|| shaping::no_such_tool(tool, model))?);
    }
    if !request.stop_sequences.is_empty() {
        settings["stop_sequences"] = json!(request.stop_sequences);
    }
    if !tools.is_empty() {
        settings["tools"] = tools.into();
        settings["tool_choice"] = tool_choice(&request.tool_choice);
    }
    if !system.is_empty() {
        settings["system"] = system.into();
    }
    claude::set_thinking(&mut settings, request, model, max_tokens);
    if transport.is_streaming() && transport.is_vendors_own() {
        ask_for_progress(&mut settings, request, model);
    }

    let history = request.messages_for(model);
    transport.body(settings, "messages", &turns::of(&history, model, marker, cites))
}

/// Has the server send what it would otherwise write in silence, so that a long reply is seen to make progress.
/// Servers that stand in for Anthropic's may refuse these fields.
fn ask_for_progress(settings: &mut Value, request: &Request, model: &ModelInfo) {
    // Arguments then come unchecked. The loop answers broken ones with an error, and they go back as `{}`.
    for tool in settings.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten().take(request.tools.len())
    {
        tool["eager_input_streaming"] = true.into();
    }
    if request.effort.is_none() && model.reasons_by_default && model.reasoning == Some(ReasoningControl::Level) {
        settings["thinking"] = claude::shown_thinking();
    }
}

pub(crate) fn is_thinking(block: &Value) -> bool {
    matches!(block["type"].as_str(), Some("thinking" | "redacted_thinking"))
}

fn unions(schema: &Value) -> usize {
    let fields = schema["properties"].as_object().into_iter().flat_map(|fields| fields.values());
    let inner = fields.chain(schema["anyOf"].as_array().into_iter().flatten()).chain(schema.get("items"));
    usize::from(schema["type"].is_array() || schema["anyOf"].is_array()) + inner.map(unions).sum::<usize>()
}

/// Two of the four markers: after the text that all sessions share, and after this session's memories.
fn mark_prefix(tools: &mut [Value], system: &mut [Value], marker: CacheMarker) {
    let last_two = system.len().saturating_sub(2);
    let ends =
        if system.is_empty() { tools.iter_mut().rev().take(1) } else { system[last_two..].iter_mut().rev().take(2) };
    for end in ends {
        end["cache_control"] = json!(marker);
    }
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::None => json!({"type": "none"}),
        ToolChoice::Required => json!({"type": "any"}),
        ToolChoice::Named(name) => json!({"type": "tool", "name": name}),
        _ => Value::Null,
    }
}
