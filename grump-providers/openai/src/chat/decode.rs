//! Reads a reply.

use grump_core::{Content, ModelInfo, Part, ProviderError, ProviderErrorKind, Response, StopReason, weight};
use grump_http::{Decoder, ReplyLimit, Sink, Text, error_in_reply, parse};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::calls::{Calls, Fragment, Function};
use super::finish::Finish;
use super::list::List;
use super::sources::Sources;
use crate::usage::Tally;
use crate::wire::{is_complaint, string};

/// The fields of a `reasoning_details` entry that arrive in pieces.
const STREAMED_FIELDS: [&str; 3] = ["text", "summary", "signature"];

pub(super) struct ChatDecoder {
    model: ModelInfo,
    limit: ReplyLimit,
    reply: Reply,
}

#[derive(Default)]
struct Reply {
    text: String,
    reasoning: String,
    /// The field that the reasoning came in, which is where it goes back.
    reasoning_field: Option<&'static str>,
    details: Vec<Map<String, Value>>,
    calls: Calls,
    /// From the older `function_call` field, which some servers fill as well as `tool_calls`.
    legacy_calls: Calls,
    sources: Sources,
    is_refusal: bool,
    finish: Finish,
    tally: Tally,
    has_choice: bool,
    has_end_marker: bool,
}

/// Large parts are boxed, here and in [`Delta`], since serde copies a value at each level that it returns through.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<List<Box<Choice<'a>>>>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    #[serde(borrow)]
    x_groq: Option<&'a RawValue>,
    #[serde(borrow)]
    timings: Option<&'a RawValue>,
    #[serde(borrow)]
    citations: Option<&'a RawValue>,
    #[serde(borrow)]
    search_results: Option<&'a RawValue>,
    error: Option<Box<Value>>,
    #[serde(borrow, default)]
    object: Text<'a>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    detail: Option<&'a RawValue>,
}

impl Chunk<'_> {
    fn is_error(&self) -> bool {
        let is_bare = self.usage.is_none() && self.choices.as_ref().is_none_or(List::is_empty);
        self.error.is_some()
            || &*self.object == "error"
            || is_bare && [self.message, self.detail].into_iter().any(is_complaint)
    }
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    #[serde(borrow)]
    message: Option<Box<Delta<'a>>>,
    #[serde(borrow, default)]
    finish_reason: Text<'a>,
    #[serde(borrow, default)]
    native_finish_reason: Text<'a>,
    #[serde(borrow)]
    content_filter_results: Option<&'a RawValue>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    error: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    /// A string, or on some servers a list of typed pieces.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    refusal: Text<'a>,
    #[serde(borrow)]
    reasoning: Text<'a>,
    #[serde(borrow)]
    reasoning_content: Text<'a>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    #[serde(borrow)]
    tool_calls: Option<List<Box<Fragment<'a>>>>,
    #[serde(borrow)]
    function_call: Option<Box<Function<'a>>>,
    #[serde(borrow)]
    annotations: Option<&'a RawValue>,
    #[serde(borrow)]
    executed_tools: Option<&'a RawValue>,
}

impl ChatDecoder {
    pub(super) fn new(model: ModelInfo, limit: ReplyLimit) -> Self {
        Self { model, limit, reply: Reply::default() }
    }
}

impl Reply {
    fn take_chunk(
        &mut self,
        json: &str,
        is_whole: bool,
        limit: ReplyLimit,
        sink: &mut Sink,
    ) -> Result<(), ProviderError> {
        let chunk: Chunk<'_> = parse(json)?;
        if chunk.is_error() {
            return Err(error_in_reply(&parse(json)?));
        }
        self.sources.take_lists(chunk.citations, chunk.search_results);
        if let Some(timings) = chunk.timings {
            self.tally.count_timings(timings);
        }
        if let Some(groq) = chunk.x_groq {
            self.tally.count_inside(groq);
        }
        if let Some(usage) = chunk.usage {
            self.tally.count(usage)?;
        }
        for choice in chunk.choices.into_iter().flatten().filter(|choice| choice.index.unwrap_or(0) == 0) {
            if let Some(error) = &choice.error {
                return Err(error_in_reply(&json!({"error": error})));
            }
            if let (Some(usage), None) = (choice.usage, chunk.usage) {
                self.tally.count_if_readable(usage);
            }
            if !choice.finish_reason.is_empty() || !choice.native_finish_reason.is_empty() {
                self.finish.take(&choice.finish_reason, &choice.native_finish_reason, choice.content_filter_results)?;
            }
            // Some streams carry the message so far beside each delta, or repeat all of it at the end.
            match (choice.delta, choice.message) {
                (_, Some(message)) if is_whole => self.take_delta(*message, true, limit, sink)?,
                (Some(delta), _) => self.take_delta(delta, false, limit, sink)?,
                (None, Some(message)) if !self.has_choice => self.take_delta(*message, true, limit, sink)?,
                _ => {}
            }
            self.has_choice = true;
        }
        Ok(())
    }

    fn take_delta(
        &mut self,
        delta: Delta<'_>,
        is_whole: bool,
        limit: ReplyLimit,
        sink: &mut Sink,
    ) -> Result<(), ProviderError> {
        // The same reasoning may come in up to three fields.
        let plain = [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)];
        let plain = plain.into_iter().find(|(_, text)| !text.is_empty());
        for detail in delta.reasoning_details.into_iter().flatten() {
            let shown = ["text", "summary"].iter().find_map(|field| detail.get(*field)?.as_str());
            if let Some(text) = shown.filter(|_| plain.is_none() && self.reasoning_field.is_none()) {
                sink.reasoning(&mut self.reasoning, text);
            }
            self.take_detail(detail, is_whole, sink);
            limit.check(sink)?;
        }
        if let Some((field, text)) = plain {
            self.reasoning_field = Some(field);
            sink.reasoning(&mut self.reasoning, text);
        }
        match delta.content.map(RawValue::get) {
            Some(pieces) if pieces.starts_with('[') => self.take_pieces(&parse::<Vec<_>>(pieces)?, sink),
            Some(text) => sink.text(&mut self.text, string(text)?),
            None => {}
        }
        if let Some(annotations) = delta.annotations {
            self.sources.take_annotations(annotations, sink);
        }
        if let Some(tools) = delta.executed_tools {
            self.sources.take_executed(tools, sink);
        }
        self.is_refusal |= !delta.refusal.is_empty();
        sink.text(&mut self.text, delta.refusal);
        if let Some(function) = delta.function_call {
            self.legacy_calls.add((*function).into(), is_whole, sink)?;
            limit.check(sink)?;
        }
        // A short fragment can copy a long id, so the end of the event is too late to check.
        for fragment in delta.tool_calls.into_iter().flatten() {
            self.calls.add(*fragment, is_whole, sink)?;
            limit.check(sink)?;
        }
        Ok(())
    }

    fn take_pieces(&mut self, pieces: &[Value], sink: &mut Sink) {
        for piece in pieces {
            let thinking = &piece["thinking"];
            for thought in thinking.as_array().map_or(std::slice::from_ref(thinking), Vec::as_slice) {
                sink.reasoning(&mut self.reasoning, words(thought));
            }
            sink.text(&mut self.text, words(piece));
        }
    }

    /// Joins a fragment to the entry before it if they are of one type and index. A signature closes an entry.
    fn take_detail(&mut self, detail: Map<String, Value>, is_whole: bool, sink: &mut Sink) {
        let has = |entry: &Map<String, Value>, field| {
            entry.get(field).and_then(Value::as_str).is_some_and(|text| !text.is_empty())
        };
        let continues = |last: &&mut Map<String, Value>| {
            let is_same = ["type", "index"].iter().all(|field| last.get(*field) == detail.get(*field));
            is_same && !is_whole && !has(&detail, "data") && !has(last, "signature")
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            sink.kept(
                size_of::<Value>() + detail.iter().map(|(field, value)| field.len() + weight(value)).sum::<usize>(),
            );
            return self.details.push(detail);
        };
        for (field, value) in detail {
            match (last.get_mut(&field), value) {
                (Some(Value::String(old)), Value::String(new)) if STREAMED_FIELDS.contains(&field.as_str()) => {
                    sink.hidden(old, &new)
                }
                (_, Value::Null) => {}
                (Some(old), value) if *old == value => {}
                (_, value) => {
                    sink.kept(field.len() + weight(&value));
                    last.insert(field, value);
                }
            }
        }
    }
}

fn words(piece: &Value) -> &str {
    piece.as_str().or(piece["text"].as_str()).unwrap_or_default()
}

impl Decoder for ChatDecoder {
    fn event(&mut self, data: &str, sink: &mut Sink) -> Result<(), ProviderError> {
        if data == "[DONE]" {
            self.reply.has_end_marker = true;
            sink.end();
            return Ok(());
        }
        self.reply.take_chunk(data, false, self.limit, sink)
    }

    fn finish(&mut self) -> Result<Response, ProviderError> {
        let reply = std::mem::take(&mut self.reply);
        let stop = match reply.finish.stop {
            None if !reply.has_end_marker || !reply.has_choice => return Err(ProviderError::unfinished()),
            _ if reply.is_refusal => StopReason::Refusal,
            stop => stop.unwrap_or(StopReason::End),
        };
        let mut calls = reply.calls.into_parts(&self.model)?;
        if calls.is_empty() {
            calls = reply.legacy_calls.into_parts(&self.model)?;
        }
        if reply.finish.announces_calls && stop == StopReason::End && calls.is_empty() && reply.text.trim().is_empty() {
            let message = "the reply says that it calls a tool, but it holds no call";
            return Err(ProviderError::new(ProviderErrorKind::InvalidResponse, message));
        }
        let mut parts = Vec::new();
        if !reply.reasoning.is_empty() || !reply.details.is_empty() {
            let mut own = json!({"field": reply.reasoning_field});
            let is_unsigned = |detail: &Map<String, Value>| {
                let needs_signature =
                    detail.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("anthropic"));
                needs_signature
                    && ["signature", "data"]
                        .iter()
                        .all(|field| detail.get(*field).is_none_or(|value| words(value).is_empty()))
            };
            let details: Vec<_> = reply.details.into_iter().filter(|detail| !is_unsigned(detail)).collect();
            if !details.is_empty() {
                own["details"] = details.into();
            }
            parts.push(Part::from(Content::Reasoning(reply.reasoning)).with_opaque(&self.model, own));
        }
        parts.extend(reply.sources.work());
        if !reply.text.is_empty() {
            let citations = reply.sources.citations(&reply.text);
            let mut text = Part::from(reply.text);
            text.citations = citations;
            parts.push(text);
        }
        parts.extend(calls);
        let mut response = Response::new(parts, stop);
        reply.tally.apply(&mut response);
        response.stop_detail = reply.finish.detail.or_else(|| reply.is_refusal.then(|| "refusal".to_owned()));
        Ok(response.answered_by(&self.model))
    }

    fn whole(&mut self, body: &str) -> Result<Response, ProviderError> {
        self.reply.take_chunk(body, true, self.limit, &mut Sink::default())?;
        self.reply.has_end_marker = true;
        self.finish()
    }
}
