//! What became of each call in a recorded session, and how a replay treats it.

use std::collections::HashMap;

use async_trait::async_trait;

use super::Script;
use crate::agent::job::{Job, Ran};
use crate::agent::toolbox::SlotKind;
use crate::prompts::INTERRUPTED;
use crate::session::{Fact, FinishedCall};
use crate::wording::MEMORY_TOOLS;
use crate::{ApprovalRequest, Approver, AwaitedCall, Decision, Effect, Preview, RefusedBy, ResultKind};

#[derive(Default)]
pub(super) struct RecordedCalls(HashMap<String, RecordedCall>);

#[derive(Default)]
struct RecordedCall {
    /// What the approver saw, if it was asked.
    preview: Option<Preview>,
    decision: Option<Decision>,
    has_started: bool,
    is_delegated: bool,
    awaited: Option<AwaitedCall>,
    finished: Option<FinishedCall>,
}

impl RecordedCalls {
    pub(super) fn note(&mut self, fact: &Fact) {
        match fact {
            Fact::Deferred(request) => self.of(&request.call_id).preview = Some(request.preview.clone()),
            Fact::Decided { call_id, decision, preview, .. } => {
                let call = self.of(call_id);
                call.preview = Some(preview.clone());
                call.decision = Some(decision.clone());
            }
            Fact::CallStarted { call_id, .. } => self.of(call_id).has_started = true,
            Fact::Delegated { call_id } => self.of(call_id).is_delegated = true,
            Fact::Awaited(call) => self.of(&call.call_id).awaited = Some(AwaitedCall::clone(call)),
            Fact::CallFinished(call) => self.of(&call.result.call_id).finished = Some(FinishedCall::clone(call)),
            _ => {}
        }
    }

    fn of(&mut self, call_id: &str) -> &mut RecordedCall {
        self.0.entry(call_id.to_owned()).or_default()
    }
}

impl RecordedCall {
    fn kind(&self) -> Option<ResultKind> {
        self.finished.as_ref().map(|finished| finished.result.kind())
    }

    /// Whether it ended by a crash, a cancel or a sub-agent's failure, none of which happens again.
    fn was_cut_short(&self) -> bool {
        let waited = self.awaited.is_some() || self.preview.is_some() && !self.has_started;
        match self.kind() {
            Some(ResultKind::Interrupted | ResultKind::NotStarted) => !waited,
            Some(ResultKind::Failed) => self.is_delegated,
            Some(_) => false,
            None => !waited && !self.is_delegated,
        }
    }

    fn was_refused_at_the_gate(&self) -> bool {
        matches!(self.kind(), Some(ResultKind::Refused(by)) if by != RefusedBy::Tool)
    }
}

impl Script {
    /// What stands in for the tool's own check, if anything does.
    pub(in crate::agent) fn prepare(&self, job: &Job<'_>) -> Option<Result<Preview, Box<FinishedCall>>> {
        let interrupted = || FinishedCall::of_loop(&job.call, ResultKind::Interrupted, INTERRUPTED);
        let Some(call) = self.call(job.cx.session(), &job.call.id) else { return Some(Err(Box::new(interrupted()))) };
        if call.was_cut_short() {
            return Some(Err(Box::new(call.finished.clone().unwrap_or_else(interrupted))));
        }
        if !self.answers(job, call) {
            return None;
        }
        let failed_its_check = call.preview.is_none() && call.awaited.is_none() && !call.was_refused_at_the_gate();
        Some(match call.finished.as_ref().filter(|finished| failed_its_check && finished.result.is_error) {
            Some(finished) => Err(Box::new(finished.clone())),
            None => Ok(call.preview.clone().unwrap_or_default()),
        })
    }

    /// What stands in for the tool, if anything does.
    pub(in crate::agent) fn run(&self, job: &Job<'_>) -> Option<Ran> {
        let call = self.call(job.cx.session(), &job.call.id)?;
        let problem = if call.was_refused_at_the_gate() {
            Some("was refused, and would run now")
        } else if call.preview.is_some() && job.effect == Effect::ReadOnly && !job.is_edited {
            Some("needed approval, and would run unasked now")
        } else {
            None
        };
        if let Some(problem) = problem {
            self.differ(job.cx.session(), format!("the call to {} {problem}", job.call.name.escape_debug()));
        } else if !self.answers(job, call) {
            return None;
        }
        let waits_again = job.cx.session() == self.id || call.finished.is_none();
        Some(match (call.awaited.clone().filter(|_| waits_again), &call.finished) {
            (Some(awaited), _) => Ran::Awaited(Box::new(awaited)),
            (None, Some(finished)) => Ran::Finished(Box::new(FinishedCall { late_note: None, ..finished.clone() })),
            (None, None) => {
                Ran::Finished(Box::new(FinishedCall::of_loop(&job.call, ResultKind::Interrupted, INTERRUPTED)))
            }
        })
    }

    /// Whether the recording answers in the tool's place. A test has neither the memories nor whoever sent a result.
    fn answers(&self, job: &Job<'_>, call: &RecordedCall) -> bool {
        let spec = job.slot.tool.spec();
        let needs_the_past = call.awaited.is_some() || spec.is_built_in() && MEMORY_TOOLS.contains(&spec.name.as_str());
        matches!(job.slot.kind, SlotKind::Local | SlotKind::Preapproved) && (!self.runs_tools || needs_the_past)
    }

    fn call(&self, session: &str, call_id: &str) -> Option<&RecordedCall> {
        self.calls.get(session)?.0.get(call_id)
    }
}

#[async_trait]
impl Approver for Script {
    async fn review(&self, request: &ApprovalRequest) -> Decision {
        let Some(call) = self.call(&request.session, &request.call_id).filter(|call| call.preview.is_some()) else {
            let tool = request.tool.escape_debug();
            self.differ(&request.session, format!("the call to {tool} asks for approval now, and did not then"));
            return Decision::Defer;
        };
        let is_still_to_come = request.session == self.id && self.has_answer_for(&request.call_id);
        call.decision.clone().filter(|_| !is_still_to_come).unwrap_or(Decision::Defer)
    }

    async fn review_edit(&self, request: &ApprovalRequest) -> Decision {
        let finished = self.call(&request.session, &request.call_id).and_then(|call| call.finished.as_ref());
        match finished.and_then(|finished| finished.refusal.as_ref()) {
            Some(refusal) if refusal.by == RefusedBy::Approver => Decision::deny(&refusal.reason),
            _ => Decision::Allow,
        }
    }
}
