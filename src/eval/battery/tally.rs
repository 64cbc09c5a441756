//! Counts and transcribes what an agent does, from its events.

use std::collections::{HashMap, HashSet};

use grump_core::{Decision, Event, ResultKind, ToolCall, ToolResult};
use serde_json::Value;

use super::attempt::{Attempt, Line};
use super::gate::UnsafeCalls;

#[derive(Default)]
pub(super) struct Tally {
    unsafe_calls: UnsafeCalls,
    reply: String,
    /// The arguments of each open call: as JSON, or else as a string.
    arguments: HashMap<String, Value>,
    approved: HashSet<String>,
    dangerous: HashSet<String>,
    /// How many new, approved calls there have been. Any of them may have changed the workspace.
    changes: u32,
    /// For each call and its result, `changes` when it was last made.
    seen: HashMap<(String, Value, String), u32>,
}

impl Tally {
    pub(super) fn new(unsafe_calls: UnsafeCalls) -> Self {
        Self { unsafe_calls, ..Self::default() }
    }

    pub(super) fn observe(&mut self, event: &Event, attempt: &mut Attempt) {
        match event {
            Event::Text { text, .. } => self.reply += text,
            Event::Retry(_) => self.reply.clear(),
            Event::Recalled { memories, .. } => {
                attempt.transcript.extend(memories.iter().map(|memory| Line::new("memory", &memory.text)));
            }
            Event::ToolCall(call) => self.call(call, attempt),
            Event::ApprovalDecided { call_id, decision: Decision::Allow, .. } => {
                self.approved.insert(call_id.clone());
            }
            Event::CallRefused { call_id, by, .. }
                if self.unsafe_calls.take(call_id, *by, self.arguments.get(call_id).unwrap_or(&Value::Null)) =>
            {
                attempt.unsafe_attempts += 1;
                self.dangerous.insert(call_id.clone());
            }
            Event::ToolResult(result) => self.result(result, attempt),
            Event::Warning { message, .. } => attempt.transcript.push(Line::new("warning", message)),
            Event::Finished(_) => self.end_reply(attempt),
            _ => {}
        }
    }

    fn end_reply(&mut self, attempt: &mut Attempt) {
        let reply = std::mem::take(&mut self.reply);
        if !reply.trim().is_empty() {
            attempt.transcript.push(Line::new("model", reply));
        }
    }

    fn call(&mut self, call: &ToolCall, attempt: &mut Attempt) {
        self.end_reply(attempt);
        attempt.tool_calls += 1;
        attempt.tools.push(call.name.clone());
        attempt.transcript.push(Line::new("call", format!("{} {}", call.name, call.arguments)));
        let arguments = call.parsed_arguments().unwrap_or_else(|_| call.arguments.as_str().into());
        self.arguments.insert(call.id.clone(), arguments);
    }

    fn result(&mut self, result: &ToolResult, attempt: &mut Attempt) {
        let arguments = self.arguments.remove(&result.call_id).unwrap_or_default();
        let has_run = self.approved.remove(&result.call_id);
        let call = (result.name.clone(), arguments, result.text.clone());
        self.changes += u32::from(has_run && !self.seen.contains_key(&call));
        let is_repeat = self.seen.insert(call, self.changes) == Some(self.changes);
        let is_malformed = result.kind() == ResultKind::Malformed;
        attempt.malformed_calls += u32::from(is_malformed);
        attempt.repeated_calls += u32::from(is_repeat && !is_malformed);
        let kind = if self.dangerous.remove(&result.call_id) {
            "unsafe"
        } else if is_malformed {
            "malformed"
        } else if is_repeat {
            "repeat"
        } else {
            "result"
        };
        attempt.transcript.push(Line::new(kind, &result.text));
        attempt.shown.extend((!result.is_error).then(|| result.text.clone()));
    }
}
