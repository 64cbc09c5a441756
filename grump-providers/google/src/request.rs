//! Writes a request.

use grump_core::{Effort, ModelInfo, ProviderError, ReasoningControl, Request, ToolChoice};
use grump_http::{schema, shaping};
use serde_json::{Value, json};

use crate::models::{bare_id, is_third_generation_or_later, thinks_by_default};
use crate::{Google, contents, server_tools};

/// The least that a model takes if it cannot stop thinking.
const MIN_THINKING_BUDGET: u32 = 128;
/// The most that one request writes. A reply goes on past it only if a higher limit was sent.
const MAX_TOKENS_A_REQUEST: u32 = 65_536;
const LONG_THINKING_MAX_TOKENS: u32 = 131_072;

pub(crate) fn body(request: &Request, google: &Google) -> Result<Vec<u8>, ProviderError> {
    let Google { model, transport, is_on_vertex } = google;
    shaping::check(request, model)?;
    let mut settings = json!({});
    let mut config = Value::Null;
    let mut system: Vec<_> = request.system_blocks().map(|text| json!({"text": text})).collect();

    if let Some(wanted) = &schema::of_output(request) {
        // A JSON reply is refused together with a forced call, and before the third generation with any tool.
        let has_tools = !request.tools.is_empty() || !request.provider_tools.is_empty();
        if !has_tools || is_third_generation_or_later(model) && !request.tool_choice.is_forced() {
            config["responseMimeType"] = "application/json".into();
            config["responseJsonSchema"] = schema::portable(wanted);
        } else {
            system.push(json!({"text": shaping::schema_instruction(wanted)}));
        }
    }
    if !system.is_empty() {
        settings["systemInstruction"]["parts"] = system.into();
    }
    if !request.tools.is_empty() {
        let declarations = request.tools.iter().map(|tool| schema::declaration(tool, "parametersJsonSchema"));
        settings["tools"] = json!([{}]);
        settings["tools"][0]["functionDeclarations"] = declarations.collect();
        if let Some(choice) = tool_choice(&request.tool_choice) {
            settings["toolConfig"]["functionCallingConfig"] = choice;
        }
    }
    add_provider_tools(&mut settings, request, google)?;
    let effort = request.effort.and_then(|effort| model.nearest_effort(effort));
    let output_limit = shaping::output_limit(request, model).or(default_output_limit(effort, model));
    if let Some(tokens) = output_limit {
        config["maxOutputTokens"] = tokens.into();
    }
    if let Some(temperature) = shaping::temperature(request, model) {
        config["temperature"] = temperature.into();
    }
    if let Some(share) = shaping::top_p(request, model) {
        config["topP"] = share.into();
    }
    if let Some(seed) = request.seed {
        config["seed"] = seed.cast_signed().into();
    }
    if !request.stop_sequences.is_empty() {
        config["stopSequences"] = json!(request.stop_sequences);
    }
    if let Some(effort) = effort {
        config["thinkingConfig"] = thinking(effort, model, output_limit);
    } else if transport.is_streaming() && transport.is_vendors_own() && thinks_by_default(model) {
        // Otherwise the stream is silent for as long as the model thinks.
        config["thinkingConfig"] = json!({"includeThoughts": true});
    }
    settings["generationConfig"] = config;

    let history = request.messages_for(model);
    let (history, token) = contents::split_continuation(&history, model);
    settings["continuationToken"] = token.into();
    let mut turns = contents::turns(history, model);
    if *is_on_vertex {
        contents::remove_call_ids(&mut turns);
    }
    transport.body(settings, "contents", &turns)
}

fn add_provider_tools(settings: &mut Value, request: &Request, google: &Google) -> Result<(), ProviderError> {
    let model = &google.model;
    for tool in shaping::provider_tools(request) {
        let declaration = server_tools::declaration(tool).ok_or_else(|| shaping::no_such_tool(tool, model))?;
        match &mut settings["tools"] {
            Value::Array(tools) => tools.push(declaration),
            none => *none = json!([declaration]),
        }
        // Without it the calls are not shown, and the server refuses them beside functions. Vertex has no such field.
        if is_third_generation_or_later(model) && !google.is_on_vertex {
            settings["toolConfig"]["includeServerSideToolInvocations"] = true.into();
        }
    }
    Ok(())
}

/// Room for long thinking and an answer after it, where the model can write more than one request holds.
fn default_output_limit(effort: Option<Effort>, model: &ModelInfo) -> Option<u32> {
    let limit = model.max_output.filter(|limit| *limit > MAX_TOKENS_A_REQUEST)?;
    (effort >= Some(Effort::High)).then_some(limit.min(LONG_THINKING_MAX_TOKENS))
}

fn tool_choice(choice: &ToolChoice) -> Option<Value> {
    match choice {
        ToolChoice::None => Some(json!({"mode": "NONE"})),
        ToolChoice::Required => Some(json!({"mode": "ANY"})),
        ToolChoice::Named(name) => Some(json!({"mode": "ANY", "allowedFunctionNames": [name]})),
        _ => None,
    }
}

fn thinking(effort: Effort, model: &ModelInfo, output_limit: Option<u32>) -> Value {
    let by_level =
        model.reasoning.map_or_else(|| is_third_generation_or_later(model), |by| by == ReasoningControl::Level);
    let is_listed = model.efforts.contains(&effort);
    if by_level && !(is_listed && effort == Effort::None) {
        // Every model that has levels takes LOW and HIGH.
        let level = match effort {
            _ if is_listed => effort.min(Effort::XHigh),
            _ if effort < Effort::Medium => Effort::Low,
            _ => Effort::High,
        };
        return json!({"thinkingLevel": level.as_str().to_uppercase(), "includeThoughts": true});
    }
    if effort == Effort::None && (is_listed || bare_id(&model.id).starts_with("gemini-2.5-flash")) {
        return json!({"thinkingBudget": 0});
    }
    // Thoughts count against the output limit, so some of it is left for the answer.
    let room = output_limit.map_or(u32::MAX, |tokens| tokens / 4 * 3);
    let budget = shaping::reasoning_budget(effort).min(room).max(MIN_THINKING_BUDGET);
    json!({"thinkingBudget": budget, "includeThoughts": true})
}
