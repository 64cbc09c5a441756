//! The messages and calls of one agent. Sub-agents write at the same time, each in a lane of its own.

use grump_core::{AttachmentSource, Event, TextId, ToolResult};
use serde_json::{Value, json};

use crate::Audience;
use crate::calls::{ProviderIds, id_within};

#[derive(Debug, Default)]
pub(super) struct Lane {
    /// The id of the call that the sub-agent works on. It is empty for the agent itself.
    parent: String,
    /// Starts each message's id.
    prefix: String,
    messages: u32,
    stretch: Option<Stretch>,
    /// The message that the reply's calls belong to.
    owner: Option<String>,
    /// The messages of the reply that is being written.
    unsettled: Vec<String>,
    open_calls: Vec<String>,
    provider_ids: ProviderIds,
    events: Vec<Value>,
}

#[derive(Debug)]
struct Stretch {
    is_reasoning: bool,
    id: Option<TextId>,
    message: String,
}

impl Lane {
    pub(super) fn new(run_id: &str, parent: &str) -> Self {
        Self { parent: parent.to_owned(), prefix: format!("{run_id}:{parent}:"), ..Self::default() }
    }

    pub(super) fn push(&mut self, event: &Event, audience: &Audience) -> Vec<Value> {
        match event {
            Event::Text { text, id, .. } => self.delta(false, *id, text),
            Event::Reasoning { text, id, .. } => self.delta(true, *id, text),
            Event::ToolArguments { call_id, tool, text, .. } => self.arguments(&self.id_of(call_id), tool, text),
            Event::ToolCall(call) => self.call(&self.id_of(&call.id), &call.name, &call.arguments),
            Event::ProviderCall(call) => {
                let id = self.provider_ids.of_call(&call.id);
                self.call(&self.id_of(&id), &call.tool, &call.arguments.to_string());
            }
            Event::ProviderResult(result) => {
                let id = self.id_of(&self.provider_ids.of_result(&result.call_id));
                let message = self.result(&id, result.text.as_str().into());
                self.unsettled.push(message);
                self.owner = None;
            }
            Event::ToolResult(result) => {
                self.result(&self.id_of(&result.call_id), content_of(result, audience));
                self.owner = None;
                self.unsettled.clear();
            }
            Event::ToolProgress { call_id, text, .. } => {
                self.custom("progress", json!({"toolCallId": self.id_of(call_id), "text": text}));
            }
            Event::Citation(citation) => self.custom("citation", json!(citation)),
            Event::HandedOff { to, .. } => self.custom("hand-off", json!({"to": to})),
            Event::Warning { message, .. } if audience.shows_errors => self.custom("warning", json!({"text": message})),
            Event::Usage { .. } => {
                self.end_stretch();
                self.unsettled.clear();
            }
            _ => {}
        }
        self.take()
    }

    /// Ends what is open, and gives the ids of the messages that no finished reply holds.
    pub(super) fn close(&mut self) -> (Vec<Value>, Vec<String>) {
        self.end_stretch();
        for id in std::mem::take(&mut self.open_calls) {
            self.events.push(json!({"type": "TOOL_CALL_END", "toolCallId": id}));
        }
        self.owner = None;
        (self.take(), std::mem::take(&mut self.unsettled))
    }

    fn take(&mut self) -> Vec<Value> {
        if !self.parent.is_empty() {
            self.events.iter_mut().for_each(|event| event["subagentRunId"] = self.parent.as_str().into());
        }
        std::mem::take(&mut self.events)
    }

    fn id_of(&self, call_id: &str) -> String {
        id_within(&self.parent, call_id)
    }

    fn next_id(&mut self) -> String {
        self.messages += 1;
        format!("{}{}", self.prefix, self.messages)
    }

    fn new_message(&mut self) -> String {
        let id = self.next_id();
        self.unsettled.push(id.clone());
        id
    }

    fn delta(&mut self, is_reasoning: bool, id: Option<TextId>, text: &str) {
        if text.is_empty() {
            return;
        }
        let message = match &self.stretch {
            Some(open) if open.is_reasoning == is_reasoning && open.id == id => open.message.clone(),
            _ => self.begin_stretch(is_reasoning, id),
        };
        let kind = if is_reasoning { "REASONING_MESSAGE_CONTENT" } else { "TEXT_MESSAGE_CONTENT" };
        self.events.push(json!({"type": kind, "messageId": message, "delta": text}));
    }

    fn begin_stretch(&mut self, is_reasoning: bool, id: Option<TextId>) -> String {
        self.end_stretch();
        let message = self.new_message();
        if is_reasoning {
            self.events.push(json!({"type": "REASONING_START", "messageId": message}));
            self.events.push(json!({"type": "REASONING_MESSAGE_START", "messageId": message, "role": "reasoning"}));
        } else {
            self.events.push(json!({"type": "TEXT_MESSAGE_START", "messageId": message, "role": "assistant"}));
            self.owner = Some(message.clone());
        }
        self.stretch = Some(Stretch { is_reasoning, id, message: message.clone() });
        message
    }

    fn end_stretch(&mut self) {
        let Some(Stretch { is_reasoning, message, .. }) = self.stretch.take() else { return };
        let kinds: &[_] =
            if is_reasoning { &["REASONING_MESSAGE_END", "REASONING_END"] } else { &["TEXT_MESSAGE_END"] };
        self.events.extend(kinds.iter().map(|kind| json!({"type": kind, "messageId": message})));
    }

    fn arguments(&mut self, id: &str, tool: &str, text: &str) {
        if !self.open_calls.iter().any(|open| open == id) {
            self.end_stretch();
            let owner = self.owner.take().unwrap_or_else(|| self.new_message());
            self.events.push(
                json!({"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": tool, "parentMessageId": owner}),
            );
            self.owner = Some(owner);
            self.open_calls.push(id.to_owned());
        }
        self.events.push(json!({"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": text}));
    }

    fn call(&mut self, id: &str, tool: &str, arguments: &str) {
        if !self.open_calls.iter().any(|open| open == id) {
            self.arguments(id, tool, if arguments.trim().is_empty() { "{}" } else { arguments });
        }
        self.open_calls.retain(|open| open != id);
        self.events.push(json!({"type": "TOOL_CALL_END", "toolCallId": id}));
    }

    fn result(&mut self, id: &str, content: Value) -> String {
        let message = self.next_id();
        self.events
            .push(json!({"type": "TOOL_CALL_RESULT", "messageId": message, "toolCallId": id, "content": content}));
        message
    }

    fn custom(&mut self, name: &str, value: Value) {
        self.events.push(json!({"type": "CUSTOM", "name": name, "value": value}));
    }
}

fn content_of(result: &ToolResult, audience: &Audience) -> Value {
    let text = audience.text_of(result);
    if result.images.is_empty() && result.attachments.is_empty() {
        return text.into();
    }
    let media = |kind: &str, source: &str, value: &str, media_type: &str| json!({"type": kind, "source": {"type": source, "value": value, "mimeType": media_type}});
    let images = result.images.iter().map(|image| media("image", "data", image.base64(), image.media_type()));
    let files = result.attachments.iter().map(|file| {
        let kind = if file.media_type().starts_with("audio/") { "audio" } else { "document" };
        match file.source() {
            AttachmentSource::Base64(data) => media(kind, "data", data, file.media_type()),
            AttachmentSource::Url(url) => media(kind, "url", url, file.media_type()),
            AttachmentSource::Text(text) => json!({"type": "text", "text": text}),
        }
    });
    [json!({"type": "text", "text": text})].into_iter().chain(images).chain(files).collect()
}
