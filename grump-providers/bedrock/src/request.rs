//! Writes a request's settings.

use grump_core::{Effort, ProviderError, ProviderTool, Request, ToolChoice, ToolSpec};
use grump_http::{claude, schema, shaping};
use serde_json::{Value, json};

use crate::Bedrock;
use crate::family::{Family, anthropics_id};
use crate::turns::{self, CachePoint, Shape};

/// The tools that Bedrock runs for Nova, under grump's names and its own.
const NOVAS_TOOLS: [(&str, &str); 2] = [("web_search", "nova_grounding"), ("code_execution", "nova_code_interpreter")];

pub(crate) fn body(request: &Request, bedrock: &Bedrock) -> Result<Vec<u8>, ProviderError> {
    let Bedrock { model, family, transport, .. } = bedrock;
    shaping::check(request, model)?;
    let mut settings = json!({});
    let mut extra = Value::Null;
    set_inference(&mut settings, &mut extra, request, bedrock);

    let is_cached = family.has_cache() && transport.cache_marker(request).is_some();
    let cache_point = is_cached.then(|| CachePoint::new(transport.caches_for_an_hour() && family.is_claude()));
    let mut system: Vec<_> = request.system_blocks().map(|text| json!({"text": text})).collect();
    if let Some(wanted) = &schema::of_output(request) {
        system.push(json!({"text": shaping::schema_instruction(wanted)}));
    }
    let mut tools = tools(request, bedrock)?;
    let has_tools = !tools.is_empty();
    if let Some(point) = cache_point {
        mark_prefix(&mut tools, &mut system, point, *family);
    }
    if !system.is_empty() {
        settings["system"] = system.into();
    }
    if has_tools {
        settings["toolConfig"]["tools"] = tools.into();
        match &request.tool_choice {
            ToolChoice::Required => settings["toolConfig"]["toolChoice"] = json!({"any": {}}),
            ToolChoice::Named(name) => settings["toolConfig"]["toolChoice"] = json!({"tool": {"name": name}}),
            ToolChoice::None => extra["tool_choice"] = json!({"type": "none"}),
            _ => {}
        }
    }
    settings["additionalModelRequestFields"] = extra;

    let cites = *family == Family::Claude && request.output_schema.is_none();
    let history = request.messages_for(model);
    let shape = Shape { model, family: *family, has_tools, cites, cache_point };
    transport.body(settings, "messages", &turns::of(&history, shape))
}

fn set_inference(settings: &mut Value, extra: &mut Value, request: &Request, bedrock: &Bedrock) {
    let Bedrock { model, base_id, .. } = bedrock;
    let mut config = json!({});
    if let Some(id) = anthropics_id(base_id) {
        let max_tokens = claude::max_tokens(request, model, id);
        config["maxTokens"] = max_tokens.into();
        claude::set_thinking(extra, request, model, max_tokens);
    } else {
        if let Some(tokens) = shaping::output_limit(request, model) {
            config["maxTokens"] = tokens.into();
        }
        let effort = request.effort.and_then(|effort| model.nearest_effort(effort));
        *extra = effort.map_or(Value::Null, |effort| reasoning(effort, base_id));
        for (name, value) in
            [("temperature", shaping::temperature(request, model)), ("topP", shaping::top_p(request, model))]
        {
            if let Some(value) = value.filter(|_| extra.is_null()) {
                config[name] = value.min(1.0).into();
            }
        }
    }
    if !request.stop_sequences.is_empty() {
        config["stopSequences"] = json!(request.stop_sequences);
    }
    settings["inferenceConfig"] = config;
}

/// Each maker has a field of its own, and refuses any other. It is null where none is known.
fn reasoning(effort: Effort, id: &str) -> Value {
    let level = effort.clamp(Effort::Low, Effort::High).as_str();
    let is_off = effort == Effort::None;
    let is = |names: &[&str]| names.iter().any(|name| id.contains(name));
    if is(&["openai.gpt-oss"]) {
        json!({"reasoning_effort": level})
    } else if is(&["openai.gpt-", "xai."]) {
        json!({"reasoning": {"effort": level}})
    } else if is_off {
        Value::Null
    } else if is(&["amazon.nova-2"]) {
        json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": level}})
    } else if is(&["qwen.qwen3"]) {
        json!({"reasoning_config": if effort > Effort::Low { "high" } else { "low" }})
    } else if is(&["deepseek.v3", "zai."]) {
        json!({"reasoning_effort": "high"})
    } else {
        Value::Null
    }
}

/// Converse cannot forbid calls. Claude is told in a field of its own, and other models are offered no tools.
fn tools(request: &Request, bedrock: &Bedrock) -> Result<Vec<Value>, ProviderError> {
    if request.tool_choice == ToolChoice::None && bedrock.family != Family::Claude {
        return Ok(Vec::new());
    }
    let mut tools: Vec<_> = request.tools.iter().map(declaration).collect();
    for tool in shaping::provider_tools(request) {
        let known = NOVAS_TOOLS.iter().find(|(name, _)| bedrock.family == Family::Nova && *name == tool.name());
        tools.push(match (tool, known) {
            (ProviderTool::Other(declaration), _) => declaration.clone(),
            (_, Some((_, name))) => json!({"systemTool": {"name": name}}),
            _ => return Err(shaping::no_such_tool(tool, &bedrock.model)),
        });
    }
    Ok(tools)
}

pub(crate) fn portable_tool_name(bedrocks: &str) -> &'static str {
    NOVAS_TOOLS.iter().find(|(_, name)| *name == bedrocks).map_or("other", |(portable, _)| portable)
}

fn declaration(tool: &ToolSpec) -> Value {
    let mut spec = json!({"name": tool.name});
    spec["inputSchema"]["json"] = schema::declaration(tool, "json")["json"].take();
    if !tool.description.trim().is_empty() {
        spec["description"] = tool.description.as_str().into();
    }
    Value::from_iter([("toolSpec", spec)])
}

/// Two of the four points: after the text that all sessions share, and after this session's memories.
fn mark_prefix(tools: &mut Vec<Value>, system: &mut Vec<Value>, point: CachePoint, family: Family) {
    let block = json!({"cachePoint": point});
    if system.len() > 1 {
        system.insert(system.len() - 1, block.clone());
    }
    if !system.is_empty() {
        system.push(block);
    } else if !tools.is_empty() && family == Family::Claude {
        tools.push(block);
    }
}
