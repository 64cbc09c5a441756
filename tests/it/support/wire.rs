//! A turn in each protocol's words, as events and as one document.

use grump::{StopReason, Usage};
use serde_json::{Value, json};

use super::Turn;

pub struct Wire {
    /// The events up to where the reply would say why it stopped.
    pub opening: Vec<Value>,
    pub closing: Vec<Value>,
    pub whole: Value,
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

/// Each call's id, name and arguments.
pub(super) fn calls(turn: &Turn) -> impl Iterator<Item = (String, &str, &str)> {
    let numbered = turn.calls.iter().enumerate();
    numbered.map(|(index, call)| (call.id.clone().unwrap_or(format!("id{index}")), &*call.name, &*call.arguments))
}

pub(super) fn signed_thought(turn: &Turn) -> Option<(&str, &str)> {
    turn.thought.as_deref().zip(turn.signature.as_deref())
}

pub(super) fn stop_word(turn: &Turn, [end, calls, length, refusal]: [&'static str; 4]) -> &'static str {
    match turn.stop {
        StopReason::ToolCalls => calls,
        StopReason::Length => length,
        StopReason::Refusal => refusal,
        _ => end,
    }
}

pub fn anthropic(turn: &Turn) -> Wire {
    // Each block as it starts, its deltas, and as it ends up.
    let mut blocks: Vec<(Value, Vec<Value>, Value)> = Vec::new();
    if let Some((thought, signature)) = signed_thought(turn) {
        let deltas = words(thought).map(|word| json!({"type": "thinking_delta", "thinking": word}));
        blocks.push((
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            deltas.chain([json!({"type": "signature_delta", "signature": signature})]).collect(),
            json!({"type": "thinking", "thinking": thought, "signature": signature}),
        ));
    }
    let deltas = words(&turn.text).map(|word| json!({"type": "text_delta", "text": word}));
    blocks.push((json!({"type": "text", "text": ""}), deltas.collect(), json!({"type": "text", "text": turn.text})));
    for (id, name, arguments) in calls(turn) {
        let block = |input: Value| json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let pieces = arguments.split_inclusive(':');
        let deltas = pieces.map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
        blocks.push((block(json!({})), deltas.collect(), block(serde_json::from_str(arguments).unwrap_or(json!({})))));
    }

    let Usage { input, output, cached, .. } = turn.usage;
    let details = json!({"thinking_tokens": turn.usage.reasoning});
    let usage = |output| json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": output, "output_tokens_details": details});
    let stop = stop_word(turn, ["end_turn", "tool_use", "max_tokens", "refusal"]);
    let mut opening = vec![json!({"type": "message_start", "message": {"content": [], "usage": usage(1)}})];
    for (index, (start, deltas, _)) in blocks.iter().enumerate() {
        opening.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        opening
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        opening.push(json!({"type": "content_block_stop", "index": index}));
    }
    let mut closing = Vec::from_iter(opening.pop());
    closing.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage(output)}));
    closing.push(json!({"type": "message_stop"}));
    let content: Value = blocks.into_iter().map(|(.., block)| block).collect();
    let whole = json!({"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage(output)});
    Wire { opening, closing, whole }
}

/// Reasoning is signed as OpenRouter does it.
pub fn chat(turn: &Turn) -> Wire {
    let mut message = json!({"role": "assistant", "content": turn.text});
    let mut deltas = Vec::new();
    if let Some((thought, signature)) = signed_thought(turn) {
        let detail = |text: &str| json!([{"type": "reasoning.text", "index": 0, "text": text}]);
        deltas.extend(words(thought).map(|word| json!({"reasoning": word, "reasoning_details": detail(word)})));
        deltas.push(json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "signature": signature}]}));
        message["reasoning"] = thought.into();
        message["reasoning_details"] = detail(thought);
        message["reasoning_details"][0]["signature"] = signature.into();
    }
    deltas.extend(words(&turn.text).map(|word| json!({"content": word})));
    let mut whole_calls = Vec::new();
    for (index, (id, name, arguments)) in calls(turn).enumerate() {
        deltas.push(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name}}]}));
        let pieces = arguments.split_inclusive(':');
        deltas.extend(pieces.map(|piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})));
        whole_calls.push(json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}));
    }
    message["tool_calls"] = Some(whole_calls).filter(|calls| !calls.is_empty()).into();

    let Usage { input, output, cached, .. } = turn.usage;
    let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens_details": {"reasoning_tokens": turn.usage.reasoning}});
    let stop = stop_word(turn, ["stop", "tool_calls", "length", "content_filter"]);
    let chunk = |delta, stop: Option<&str>| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": stop}]});
    Wire {
        opening: deltas.into_iter().map(|delta| chunk(delta, None)).collect(),
        closing: vec![chunk(json!({}), Some(stop)), json!({"choices": [], "usage": usage}), json!("[DONE]")],
        whole: json!({"choices": [{"index": 0, "message": message, "finish_reason": stop}], "usage": usage}),
    }
}

/// Arguments are never text here: a cut call is not sent, and a broken one makes the turn malformed.
pub fn gemini(turn: &Turn) -> Wire {
    let mut parts: Vec<_> = turn
        .thought
        .iter()
        .flat_map(|thought| words(thought))
        .map(|word| json!({"text": word, "thought": true}))
        .collect();
    parts.extend(words(&turn.text).map(|word| json!({"text": word})));
    let mut stop = stop_word(turn, ["STOP", "STOP", "MAX_TOKENS", "SAFETY"]);
    let mut signature = turn.signature.as_deref();
    for (id, name, arguments) in calls(turn) {
        let Ok(args) = serde_json::from_str::<Value>(arguments) else {
            stop = if stop == "STOP" { "MALFORMED_FUNCTION_CALL" } else { stop };
            continue;
        };
        let mut part = json!({"functionCall": {"name": name, "args": args}});
        if !id.is_empty() {
            part["functionCall"]["id"] = id.into();
        }
        if let Some(signature) = signature.take() {
            part["thoughtSignature"] = signature.into();
        }
        parts.push(part);
    }
    parts.extend(
        signature.filter(|_| stop == "STOP").map(|signature| json!({"text": "", "thoughtSignature": signature})),
    );

    let Usage { input, output, cached, reasoning: thinking, .. } = turn.usage;
    let usage = json!({"promptTokenCount": input, "cachedContentTokenCount": cached, "candidatesTokenCount": output - thinking, "thoughtsTokenCount": thinking});
    let last = json!({"candidates": [{"finishReason": stop}], "usageMetadata": usage});
    let mut whole = last.clone();
    if !parts.is_empty() {
        whole["candidates"][0]["content"] = json!({"role": "model", "parts": parts});
    }
    let chunk = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": {"promptTokenCount": input}});
    Wire { opening: parts.into_iter().map(chunk).collect(), closing: vec![last], whole }
}

pub fn responses(turn: &Turn) -> Wire {
    // Each item as it is added, its deltas, and as it is done.
    let mut items: Vec<(Value, Vec<Value>, Value)> = Vec::new();
    if let Some((thought, signature)) = signed_thought(turn) {
        let item = |summary: Value, content: &str| json!({"type": "reasoning", "id": format!("rs_{signature}"), "summary": summary, "encrypted_content": content});
        let delta = |word| json!({"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": word});
        let summary = if thought.is_empty() { json!([]) } else { json!([{"type": "summary_text", "text": thought}]) };
        items.push((item(json!([]), &signature[..2]), words(thought).map(delta).collect(), item(summary, signature)));
    }
    let is_finished = matches!(turn.stop, StopReason::End | StopReason::ToolCalls);
    let status = if is_finished { "completed" } else { "incomplete" };
    if !turn.text.is_empty() || turn.calls.is_empty() {
        let item = |content: Value, status| json!({"type": "message", "id": "msg_1", "role": "assistant", "status": status, "content": content});
        let delta = |word| json!({"type": "response.output_text.delta", "content_index": 0, "delta": word});
        let content = json!([{"type": "output_text", "text": turn.text, "annotations": []}]);
        items.push((item(json!([]), "in_progress"), words(&turn.text).map(delta).collect(), item(content, status)));
    }
    for (index, (id, name, arguments)) in calls(turn).enumerate() {
        let item = |arguments, status| json!({"type": "function_call", "id": format!("fc_{index}_{id}"), "call_id": id, "name": name, "arguments": arguments, "status": status});
        let delta = |piece| json!({"type": "response.function_call_arguments.delta", "delta": piece});
        items.push((
            item("", "in_progress"),
            arguments.split_inclusive(':').map(delta).collect(),
            item(arguments, status),
        ));
    }

    let mut opening = vec![json!({"type": "response.created", "response": {"status": "in_progress", "output": []}})];
    for (index, (added, deltas, done)) in items.iter().enumerate() {
        opening.push(json!({"type": "response.output_item.added", "output_index": index, "item": added}));
        for mut delta in deltas.iter().cloned() {
            (delta["output_index"], delta["item_id"]) = (index.into(), added["id"].clone());
            opening.push(delta);
        }
        opening.push(json!({"type": "response.output_item.done", "output_index": index, "item": done}));
    }
    let Usage { input, output, cached, .. } = turn.usage;
    let reason = stop_word(turn, ["", "", "max_output_tokens", "content_filter"]);
    let whole = json!({
        "object": "response",
        "status": status,
        "error": null,
        "incomplete_details": (!is_finished).then(|| json!({"reason": reason})),
        "output": items.into_iter().map(|(.., item)| item).collect::<Value>(),
        "usage": {"input_tokens": input, "output_tokens": output, "input_tokens_details": {"cached_tokens": cached}, "output_tokens_details": {"reasoning_tokens": turn.usage.reasoning}},
    });
    let closing = opening.pop().into_iter().chain([json!({"type": format!("response.{status}"), "response": whole})]);
    Wire { closing: closing.collect(), opening, whole }
}
