//! A turn in the words of Bedrock's Converse, and its binary frames.

use grump::Usage;
use serde_json::{Value, json};

use super::Turn;
use super::wire::{Wire, calls, signed_thought, stop_word, words};

/// Each event is `{"NAME": PAYLOAD}`.
pub fn wire(turn: &Turn) -> Wire {
    // Each block's start, if it has one, its deltas, and the whole of it.
    let mut blocks: Vec<(Option<Value>, Vec<Value>, Value)> = Vec::new();
    if let Some((thought, signature)) = signed_thought(turn) {
        let deltas = words(thought).map(|word| json!({"text": word})).chain([json!({"signature": signature})]);
        let whole = json!({"reasoningContent": {"reasoningText": {"text": thought, "signature": signature}}});
        blocks.push((None, deltas.map(|delta| json!({"reasoningContent": delta})).collect(), whole));
    }
    if !turn.text.is_empty() {
        blocks.push((None, words(&turn.text).map(|word| json!({"text": word})).collect(), json!({"text": turn.text})));
    }
    for (id, name, arguments) in calls(turn) {
        let deltas = arguments.split_inclusive(':').map(|piece| json!({"toolUse": {"input": piece}}));
        let input = serde_json::from_str(arguments).unwrap_or(json!({}));
        let start = json!({"toolUse": {"toolUseId": id, "name": name}});
        blocks.push((
            Some(start),
            deltas.collect(),
            json!({"toolUse": {"toolUseId": id, "name": name, "input": input}}),
        ));
    }

    let mut opening = vec![json!({"messageStart": {"role": "assistant", "p": "abc"}})];
    for (index, (start, deltas, _)) in blocks.iter().enumerate() {
        opening.extend(
            start.iter().map(|start| json!({"contentBlockStart": {"contentBlockIndex": index, "start": start}})),
        );
        opening.extend(
            deltas.iter().map(|delta| json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}})),
        );
        opening.push(json!({"contentBlockStop": {"contentBlockIndex": index}}));
    }
    let Usage { input, output, cached, .. } = turn.usage;
    let usage = json!({"inputTokens": input - cached, "cacheReadInputTokens": cached, "outputTokens": output});
    let stop = stop_word(turn, ["end_turn", "tool_use", "max_tokens", "guardrail_intervened"]);
    let content: Value = blocks.into_iter().map(|(.., block)| block).collect();
    Wire {
        opening,
        closing: vec![json!({"messageStop": {"stopReason": stop}}), json!({"metadata": {"usage": usage}})],
        whole: json!({"output": {"message": {"role": "assistant", "content": content}}, "stopReason": stop, "usage": usage}),
    }
}

pub fn frames(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    let framed = |event: Value| {
        let (name, payload) = event.as_object().unwrap().iter().next().unwrap();
        frame(&headers(&[(":event-type", name), (":message-type", "event")]), payload.to_string().as_bytes())
    };
    events.into_iter().flat_map(framed).collect()
}

pub fn headers(texts: &[(&str, &str)]) -> Vec<u8> {
    let header = |(name, value): &(&str, &str)| {
        [&[name.len() as u8], name.as_bytes(), &[7], &(value.len() as u16).to_be_bytes(), value.as_bytes()].concat()
    };
    texts.iter().flat_map(header).collect()
}

pub fn frame(headers: &[u8], payload: &[u8]) -> Vec<u8> {
    let with_checksum = |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
    let lengths = [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes());
    with_checksum([&with_checksum(lengths.concat()), headers, payload].concat())
}
