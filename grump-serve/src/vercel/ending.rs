//! The end of a message, and what the client is asked there.

use grump_core::{Outcome, RunReport};
use serde_json::{Value, json};

use super::{Shown, VercelStream, parts};
use crate::calls::{approval_id, description_of, is_for_browser, public_id};

impl VercelStream {
    /// The last chunks of a stream that ends before its run does.
    pub fn break_off(&mut self, reason: &str) -> Vec<Value> {
        self.end_step();
        self.fail(reason);
        std::mem::take(&mut self.chunks)
    }

    pub(super) fn finish(&mut self, report: &RunReport) {
        self.end_step();
        let reason = match report.outcome {
            Outcome::Failed => return self.fail(&self.audience.failure_of(report)),
            Outcome::Completed => "stop",
            Outcome::Paused => "tool-calls",
            Outcome::OutputLimit => "length",
            Outcome::Refused => "content-filter",
            _ => "other",
        };
        self.ask(report);
        if report.outcome == Outcome::Cancelled {
            self.chunks.push(json!({"type": "abort"}));
        } else if reason == "other" {
            self.notice("outcome", json!({"outcome": report.outcome}));
        }
        self.chunks.push(json!({"type": "finish", "finishReason": reason}));
    }

    fn fail(&mut self, reason: &str) {
        self.chunks.push(json!({"type": "error", "errorText": reason}));
        self.chunks.push(json!({"type": "finish", "finishReason": "error"}));
    }

    /// Only now, since until the run has let go of its session no answer could be taken.
    fn ask(&mut self, report: &RunReport) {
        let mut asked = Vec::new();
        for request in &report.pending {
            let id = public_id(&request.session, &request.call_id);
            if !self.has_part_for(&id) {
                continue;
            }
            if !self.audience.may_decide(request) {
                let data = json!({"toolCallId": id, "toolName": request.tool});
                self.chunks.push(json!({"type": "data-waiting", "id": id, "data": data}));
                continue;
            }
            if !self.calls.contains_key(&id) {
                self.announce(&id, &request.tool, request.arguments.clone());
            }
            self.chunks.push(json!({
                "type": "tool-approval-request",
                "approvalId": approval_id(request),
                "toolCallId": id,
                "approvalDescriptor": description_of(request),
            }));
            asked.push(id);
        }
        for call in report.awaited.iter().filter(|call| is_for_browser(call)) {
            let id = public_id(&call.session, &call.call_id);
            if !self.has_part_for(&id) {
                continue;
            }
            if self.calls.get(&id).is_none_or(|shown| *shown == Shown::Held) {
                self.announce(&id, &call.tool, call.arguments.clone());
            }
            asked.push(id);
        }
        if asked.is_empty() {
            return;
        }
        for (id, _) in self.calls.iter().filter(|(id, shown)| **shown != Shown::Ended && !asked.contains(id)) {
            self.chunks.push(json!({"type": "tool-output-available", "toolCallId": id, "output": parts::held()}));
        }
    }

    /// For the call, or for the one whose sub-agent made it.
    fn has_part_for(&self, id: &str) -> bool {
        let mut parents = id.match_indices('/').map(|(end, _)| &id[..end]);
        self.calls.contains_key(id) || parents.any(|parent| self.calls.contains_key(parent))
    }
}
