//! A run's events as the Vercel AI SDK's UI message stream.

mod ending;
#[cfg(feature = "web")]
pub(crate) mod history;
pub(crate) mod parts;

use std::collections::{BTreeMap, HashSet};

use grump_core::{Event, RefusedBy, ResultKind, TextId, ToolResult};
use serde_json::{Value, json};

use crate::Audience;
use crate::calls::{ProviderIds, arguments_of, id_within};

/// Turns the [detailed events](grump_core::Run::detailed_events) of a run into the chunks of one assistant message, for
/// `useChat`. It does no I/O.
///
/// Send each chunk as a server-sent event, with the header `x-vercel-ai-ui-message-stream: v1`, and end with `data: [DONE]`.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_serve as serve}; }
/// use futures::StreamExt;
/// use grump::serve::{Audience, VercelStream};
/// use grump::{Agent, ScriptedProvider};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let agent = Agent::builder(ScriptedProvider::new().text("Hello.")).build()?;
/// let mut events = agent.run("Hi.").detailed_events().stream();
/// let mut message = VercelStream::new("reply-1", Audience::default());
/// while let Some(event) = events.next().await {
///     for chunk in message.push(&event) {
///         print!("data: {chunk}\n\n");
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct VercelStream {
    audience: Audience,
    chunks: Vec<Value>,
    /// The calls that the message has a part for.
    calls: BTreeMap<String, Shown>,
    /// A step is opened only when it has content, so that the results of an earlier one stay in that.
    step: Option<Step>,
    stretch: Option<Stretch>,
    stretches: u32,
    sources: HashSet<String>,
    provider_ids: ProviderIds,
}

/// How far the client's part for a call has come.
#[derive(Clone, Debug, PartialEq)]
enum Shown {
    /// With the tool's name.
    Streaming(String),
    Whole,
    Asked,
    Held,
    Ended,
}

#[derive(Debug, Default)]
struct Step {
    calls: Vec<String>,
    /// Its reply is whole, so no retry takes it back.
    is_settled: bool,
}

/// The text or reasoning that is open.
#[derive(Debug, PartialEq)]
struct Stretch {
    kind: &'static str,
    id: Option<TextId>,
}

impl VercelStream {
    /// For a new message with this id.
    pub fn new(message_id: &str, audience: Audience) -> Self {
        Self {
            audience,
            chunks: vec![json!({"type": "start", "messageId": message_id})],
            calls: BTreeMap::new(),
            step: None,
            stretch: None,
            stretches: 0,
            sources: HashSet::new(),
            provider_ids: ProviderIds::default(),
        }
    }

    /// For a resumed run, which goes on with the assistant's `message` as the client has sent it.
    pub fn continuing(message: &Value, audience: Audience) -> Self {
        let mut stream = Self::new(message["id"].as_str().unwrap_or("reply"), audience);
        for part in message["parts"].as_array().into_iter().flatten() {
            let Some(id) = part["toolCallId"].as_str() else { continue };
            let shown = match part["state"].as_str() {
                Some("approval-requested" | "approval-responded") => Shown::Asked,
                Some("input-available") => Shown::Whole,
                _ if part["output"] == parts::held() => Shown::Held,
                _ => Shown::Ended,
            };
            stream.calls.insert(id.to_owned(), shown);
        }
        stream
    }

    /// The chunks for the next event, which may be none.
    pub fn push(&mut self, event: &Event) -> Vec<Value> {
        match event {
            Event::Text { text, id, .. } => self.delta(Stretch { kind: "text", id: *id }, text),
            Event::Reasoning { text, id, .. } => self.delta(Stretch { kind: "reasoning", id: *id }, text),
            Event::ToolArguments { call_id, tool, text, .. } => self.arguments(call_id, tool, text),
            Event::ToolCall(call) => {
                self.open_step();
                self.announce(&call.id, &call.name, arguments_of(call));
            }
            Event::ProviderCall(call) => {
                let id = self.provider_ids.of_call(&call.id);
                self.end_stretch();
                self.reply_step().calls.push(id.clone());
                self.announce(&id, &call.tool, call.arguments.clone())["providerExecuted"] = true.into();
            }
            Event::ProviderResult(result) => {
                let id = self.provider_ids.of_result(&result.call_id);
                self.outcome(&id, &result.tool, &result.text, result.is_error);
            }
            Event::ToolProgress { call_id, text, .. } => self.progress(call_id, text),
            Event::ToolResult(result) => self.result(&result.call_id, result),
            Event::Citation(citation) => {
                let source = parts::source(citation);
                if self.sources.insert(source["sourceId"].to_string()) {
                    self.chunks.push(source);
                }
            }
            Event::Usage { .. } => {
                self.end_stretch();
                self.step.iter_mut().for_each(|step| step.is_settled = true);
            }
            Event::Retry(notice) => {
                self.take_back();
                self.notice("retry", json!({"attempt": notice.attempt, "seconds": notice.delay.as_secs_f64()}));
            }
            Event::StepFinished { .. } => self.end_step(),
            Event::SubAgent { agent, call_id, event, .. } => self.sub_agent(agent, call_id, event),
            Event::HandedOff { to, .. } => self.notice("hand-off", json!({"to": to})),
            Event::Warning { message, .. } if self.audience.shows_errors => {
                self.notice("warning", json!({"text": message}))
            }
            Event::Finished(report) => self.finish(report),
            _ => {}
        }
        std::mem::take(&mut self.chunks)
    }

    fn delta(&mut self, stretch: Stretch, text: &str) {
        let kind = stretch.kind;
        if self.stretch.as_ref() != Some(&stretch) {
            self.end_stretch();
            self.reply_step();
            self.stretches += 1;
            self.stretch = Some(stretch);
            self.chunks.push(json!({"type": format!("{kind}-start"), "id": self.stretches.to_string()}));
        }
        self.chunks.push(json!({"type": format!("{kind}-delta"), "id": self.stretches.to_string(), "delta": text}));
    }

    fn end_stretch(&mut self) {
        if let Some(Stretch { kind, .. }) = self.stretch.take() {
            self.chunks.push(json!({"type": format!("{kind}-end"), "id": self.stretches.to_string()}));
        }
    }

    fn open_step(&mut self) -> &mut Step {
        self.step.get_or_insert_with(|| {
            self.chunks.push(json!({"type": "start-step"}));
            Step::default()
        })
    }

    /// The step of the reply that is being written.
    fn reply_step(&mut self) -> &mut Step {
        if self.step.as_ref().is_some_and(|step| step.is_settled) {
            self.end_step();
        }
        self.open_step()
    }

    fn end_step(&mut self) {
        self.end_stretch();
        let Some(step) = self.step.take() else { return };
        for id in step.calls {
            if let Some(Shown::Streaming(tool)) = self.calls.get(&id) {
                let text = "The call was not finished.";
                self.chunks.push(json!({"type": "tool-input-error", "toolCallId": id, "toolName": tool, "input": {}, "errorText": text}));
                self.calls.insert(id, Shown::Ended);
            }
        }
        self.chunks.push(json!({"type": "finish-step"}));
    }

    fn take_back(&mut self) {
        let Some(step) = self.step.as_mut().filter(|step| !step.is_settled) else { return };
        for id in step.calls.drain(..) {
            self.calls.remove(&id);
        }
        self.stretch = None;
        self.chunks.push(json!({"type": "reset-step"}));
    }

    fn arguments(&mut self, id: &str, tool: &str, text: &str) {
        if !matches!(self.calls.get(id), Some(Shown::Streaming(_))) {
            self.end_stretch();
            self.reply_step().calls.push(id.to_owned());
            self.calls.insert(id.to_owned(), Shown::Streaming(tool.to_owned()));
            self.chunks.push(json!({"type": "tool-input-start", "toolCallId": id, "toolName": tool}));
        }
        self.chunks.push(json!({"type": "tool-input-delta", "toolCallId": id, "inputTextDelta": text}));
    }

    fn announce(&mut self, id: &str, tool: &str, input: Value) -> &mut Value {
        self.calls.insert(id.to_owned(), Shown::Whole);
        self.chunks
            .push_mut(json!({"type": "tool-input-available", "toolCallId": id, "toolName": tool, "input": input}))
    }

    fn progress(&mut self, id: &str, text: &str) {
        if self.calls.contains_key(id) {
            let output = json!({"progress": text});
            self.chunks.push(
                json!({"type": "tool-output-available", "toolCallId": id, "output": output, "preliminary": true}),
            );
        }
    }

    fn result(&mut self, id: &str, result: &ToolResult) {
        if let Some(input) = &result.edited_arguments {
            self.chunks.push(json!({"type": "data-edit", "data": {"toolCallId": id, "input": input}}));
        }
        match self.calls.get_mut(id) {
            Some(shown @ Shown::Asked) if result.kind() == ResultKind::Refused(RefusedBy::Approver) => {
                *shown = Shown::Ended;
                self.chunks.push(json!({"type": "tool-output-denied", "toolCallId": id}));
            }
            _ => self.outcome(id, &result.name, self.audience.text_of(result), result.is_error),
        }
        self.chunks.extend(parts::files_of(result));
    }

    fn outcome(&mut self, id: &str, tool: &str, text: &str, is_error: bool) {
        let was_shown = self.calls.get_mut(id).map(|shown| *shown = Shown::Ended).is_some();
        self.chunks.push(match (was_shown, is_error) {
            (true, false) => json!({"type": "tool-output-available", "toolCallId": id, "output": parts::output(text)}),
            (true, true) => json!({"type": "tool-output-error", "toolCallId": id, "errorText": text}),
            // The call is in an earlier message, which a stream cannot reach.
            (false, _) => {
                let data =
                    json!({"toolCallId": id, "toolName": tool, "output": parts::output(text), "isError": is_error});
                json!({"type": "data-result", "data": data})
            }
        });
    }

    /// Its own calls get parts only when the client must answer them.
    fn sub_agent(&mut self, agent: &str, parent: &str, event: &Event) {
        match event {
            Event::Text { text, .. } => {
                self.notice("agent", json!({"toolCallId": parent, "agent": agent, "text": text}))
            }
            Event::Retry(_) => self.notice("agent", json!({"toolCallId": parent, "agent": agent, "startsOver": true})),
            Event::ToolCall(call) => self.progress(parent, &call.name),
            Event::ToolProgress { text, .. } => self.progress(parent, text),
            Event::ToolResult(result) => {
                let id = id_within(parent, &result.call_id);
                if self.calls.contains_key(&id) {
                    self.result(&id, result);
                }
            }
            Event::SubAgent { agent, call_id, event, .. } => self.sub_agent(agent, &id_within(parent, call_id), event),
            _ => {}
        }
    }

    /// For `onData`. It is not kept in the message.
    fn notice(&mut self, name: &str, data: Value) {
        self.chunks.push(json!({"type": format!("data-{name}"), "data": data, "transient": true}));
    }
}
