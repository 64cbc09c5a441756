//! A run's events as AG-UI's.

mod lane;
mod transcript;

use std::collections::BTreeMap;

use grump_core::{Event, Outcome, RunReport};
use lane::Lane;
use serde_json::{Value, json};
use transcript::Transcript;

use crate::Audience;
use crate::calls::{approval_id, description_of, id_within, is_for_browser, public_id};

/// Turns the [detailed events](grump_core::Run::detailed_events) of a run into those of AG-UI 1.0. It does no I/O.
///
/// Send each as a server-sent event, and nothing after the last.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_serve as serve}; }
/// use futures::StreamExt;
/// use grump::serve::{AgUiStream, Audience};
/// use grump::{Agent, ScriptedProvider};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let agent = Agent::builder(ScriptedProvider::new().text("Hello.")).build()?;
/// let mut events = agent.run("Hi.").detailed_events().stream();
/// let mut run = AgUiStream::new("thread-1", "run-1", Vec::new(), Audience::default());
/// while let Some(event) = events.next().await {
///     for sent in run.push(&event) {
///         print!("data: {sent}\n\n");
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct AgUiStream {
    audience: Audience,
    thread_id: String,
    run_id: String,
    transcript: Transcript,
    /// By the call that each works on.
    lanes: BTreeMap<String, Lane>,
    step: Option<u32>,
    events: Vec<Value>,
}

impl AgUiStream {
    /// The stream for one run. `thread_id` and `run_id` are from the client's input, and `audience` says what the client may see.
    ///
    /// `messages` are those of the client's input. They are only ever sent back to it, when a retry takes text back.
    pub fn new(thread_id: &str, run_id: &str, mut messages: Vec<Value>, audience: Audience) -> Self {
        messages.retain(Value::is_object);
        Self {
            audience,
            thread_id: thread_id.to_owned(),
            run_id: run_id.to_owned(),
            transcript: Transcript(messages),
            lanes: BTreeMap::new(),
            step: None,
            events: vec![json!({"type": "RUN_STARTED", "threadId": thread_id, "runId": run_id})],
        }
    }

    /// For events that tell the latest turn from its start, of which the client may have some already.
    #[must_use]
    pub fn replaying(mut self) -> Self {
        self.transcript.rewind();
        self.events.push(self.transcript.snapshot());
        self
    }

    /// What is sent for the next event, which may be nothing.
    pub fn push(&mut self, event: &Event) -> Vec<Value> {
        match event {
            Event::StepStarted { step, .. } => {
                self.end_step();
                self.step = Some(*step);
                self.events.push(json!({"type": "STEP_STARTED", "stepName": format!("step {step}")}));
            }
            Event::StepFinished { .. } => self.end_step(),
            Event::Finished(report) => self.finish(report),
            // The browser ran this tool, and has its result.
            Event::ToolResult(result) if self.transcript.has_result_of(&result.call_id) => {}
            event => self.in_lane("", event),
        }
        std::mem::take(&mut self.events)
    }

    /// The last events of a stream that ends before its run does.
    pub fn break_off(&mut self, reason: &str) -> Vec<Value> {
        self.close_all();
        self.events.push(json!({"type": "RUN_ERROR", "message": reason}));
        std::mem::take(&mut self.events)
    }

    fn in_lane(&mut self, parent: &str, event: &Event) {
        match event {
            Event::SubAgent { agent, call_id, event, .. } => self.sub_agent(agent, parent, call_id, event),
            Event::Retry(_) => {
                let taken_back = self.close(parent);
                self.transcript.remove(&taken_back);
                self.events.push(self.transcript.snapshot());
            }
            Event::StepFinished { .. } => drop(self.close(parent)),
            event => {
                let audience = self.audience.clone();
                let events = self.lane(parent).push(event, &audience);
                self.send(events);
            }
        }
    }

    fn sub_agent(&mut self, name: &str, parent: &str, call_id: &str, event: &Event) {
        let id = id_within(parent, call_id);
        if !self.lanes.contains_key(&id) {
            self.lane(&id);
            let mut start =
                json!({"type": "SUBAGENT_STARTED", "subagentRunId": id, "name": name, "parentToolCallId": id});
            if !parent.is_empty() {
                start["parentSubagentRunId"] = parent.into();
            }
            self.events.push(start);
        }
        let Event::Finished(report) = event else { return self.in_lane(&id, event) };
        self.close(&id);
        self.lanes.remove(&id);
        self.events.push(match report.outcome {
            Outcome::Completed => json!({"type": "SUBAGENT_FINISHED", "subagentRunId": id}),
            Outcome::Paused => {
                json!({"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": {"type": "suspended"}})
            }
            outcome => json!({"type": "SUBAGENT_ERROR", "subagentRunId": id, "message": format!("It was {outcome}.")}),
        });
    }

    fn lane(&mut self, parent: &str) -> &mut Lane {
        self.lanes.entry(parent.to_owned()).or_insert_with(|| Lane::new(&self.run_id, parent))
    }

    fn send(&mut self, events: Vec<Value>) {
        events.iter().for_each(|event| self.transcript.apply(event));
        self.events.extend(events);
    }

    fn close(&mut self, parent: &str) -> Vec<String> {
        let (events, unsettled) = self.lane(parent).close();
        self.send(events);
        unsettled
    }

    fn end_step(&mut self) {
        self.close("");
        if let Some(step) = self.step.take() {
            self.events.push(json!({"type": "STEP_FINISHED", "stepName": format!("step {step}")}));
        }
    }

    fn close_all(&mut self) {
        for id in Vec::from_iter(self.lanes.keys().rev().filter(|id| !id.is_empty()).cloned()) {
            self.close(&id);
            self.events.push(json!({"type": "SUBAGENT_ERROR", "subagentRunId": id, "message": "It was cut off."}));
        }
        self.end_step();
    }

    fn finish(&mut self, report: &RunReport) {
        self.close_all();
        let outcome = match report.outcome {
            Outcome::Failed => {
                return self.events.push(json!({"type": "RUN_ERROR", "message": self.audience.failure_of(report)}));
            }
            Outcome::Cancelled => json!({"type": "cancelled"}),
            Outcome::Paused => self.pause(report),
            _ => json!({"type": "success"}),
        };
        self.events.push(json!({
            "type": "RUN_FINISHED",
            "threadId": self.thread_id,
            "runId": self.run_id,
            "outcome": outcome,
            "result": {"outcome": report.outcome},
        }));
    }

    fn pause(&mut self, report: &RunReport) -> Value {
        let mut interrupts = Vec::new();
        for request in &report.pending {
            let id = public_id(&request.session, &request.call_id);
            if !self.audience.may_decide(request) {
                let value = json!({"toolCallId": id, "toolName": request.tool});
                self.events.push(json!({"type": "CUSTOM", "name": "waiting", "value": value}));
                continue;
            }
            let answer = json!({"approved": {"type": "boolean"}, "editedArgs": {"type": "object"}, "reason": {"type": "string"}});
            interrupts.push(json!({
                "id": approval_id(request),
                "reason": "tool_call",
                "toolCallId": id,
                "message": request.describe(),
                "responseSchema": {"type": "object", "properties": answer, "required": ["approved"]},
                "metadata": description_of(request),
            }));
        }
        let for_browser = report.awaited.iter().filter(|call| is_for_browser(call));
        let for_browser = Vec::from_iter(for_browser.map(|call| public_id(&call.session, &call.call_id)));
        match (interrupts.is_empty(), for_browser.is_empty()) {
            (false, _) => json!({"type": "interrupt", "interrupts": interrupts}),
            (true, false) => json!({"type": "success", "pendingToolCallIds": for_browser}),
            (true, true) => json!({"type": "success"}),
        }
    }
}
