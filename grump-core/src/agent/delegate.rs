//! An agent as another agent's tool.
//!
//! The sub-agent works in a session of its own, named after the call. So a call that was paused or cut short goes on
//! from that journal, and none of its work is done twice.

use std::sync::Arc;

use futures::StreamExt;
use tracing::{Instrument, Span};

use super::Parts;
use super::budget::Budget;
use super::handle::Steering;
use super::harness::Harness;
use super::job::Job;
use super::run::Run;
use crate::hook::Hooks;
use crate::outbox::Outbox;
use crate::session::child_session;
use crate::session::round::Rules;
use crate::wording::Wording;
use crate::{AgentError, Approver, Event, Outcome, ResultKind, RunReport, SessionStore, ToolCall, ToolResult};

/// What a sub-agent works under.
#[derive(Clone)]
pub(super) struct Parent {
    pub(super) approver: Arc<dyn Approver>,
    pub(super) sessions: Option<Arc<dyn SessionStore>>,
    pub(super) hooks: Arc<Hooks>,
    pub(super) budget: Arc<Budget>,
    pub(super) rules: Rules,
    pub(super) harness: Harness,
}

pub(super) struct Delegation<'a> {
    pub(super) parent: Parent,
    pub(super) steering: &'a Steering,
    pub(super) outbox: Outbox,
    pub(super) is_detailed: bool,
}

/// What a sub-agent's ending means for its call.
pub(super) enum Return {
    Result(Box<ToolResult>),
    /// The call stays open, and its sub-agent waits.
    Waits,
    /// The call stays open, and the parent's run ends too.
    Halts(Outcome),
    /// The host can mend this, and the sub-agent can then go on.
    Fails(AgentError),
}

impl Delegation<'_> {
    pub(super) async fn run(&self, agent: &Parts, task: String, job: &Job<'_>, span: &Span) -> RunReport {
        let mut child = Run::new(agent.clone(), Some(task.into()))
            .session(child_session(job.cx.session(), &job.call.id))
            .scope(job.cx.scope.clone())
            .mode(self.parent.rules.mode)
            .cancel_on(&job.cx.cancel);
        child.parent = Some(self.parent.clone());
        child.harness = self.parent.harness.clone();
        child.steering = self.steering.child();
        child.name.get_or_insert_with(|| job.call.name.clone());
        child.is_detailed = self.is_detailed;

        let mut events = child.stream();
        while let Some(event) = events.next().instrument(span.clone()).await {
            self.pass_on(event, job);
            self.outbox.flush().await;
        }
        events.finish().await.unwrap_or_else(|error| *error.report)
    }

    pub(super) fn conclude(&self, call: &ToolCall, report: RunReport) -> Return {
        let can_go_on_later = self.parent.sessions.is_some();
        let is_shared = match report.outcome {
            Outcome::Stopped => true,
            Outcome::StepLimit => self.parent.budget.is_out_of_steps(),
            Outcome::CostLimit => self.parent.budget.is_out_of_money(),
            _ => false,
        };
        match report.error {
            None if report.outcome == Outcome::Completed => {
                Return::Result(Box::new(ToolResult::success(call, report.text)))
            }
            None if report.outcome == Outcome::Paused => Return::Waits,
            None if is_shared && can_go_on_later => Return::Halts(report.outcome),
            Some(error @ (AgentError::Session(_) | AgentError::Hook { .. })) => Return::Fails(error),
            error => {
                let why = error.map_or(report.outcome.to_string(), |error| error.to_string());
                let text =
                    format!("The agent did not finish ({why}). It may have had effects. It last said: {}", report.text);
                let mut result = ToolResult::of_loop(call, ResultKind::Failed, text);
                result.wording = Some(Box::new(Wording::default().quoting([report.text])));
                Return::Result(Box::new(result))
            }
        }
    }

    /// Without detailed events, a watcher gets what it must act on or count, and the rest as the call's progress.
    fn pass_on(&self, event: Event, job: &Job<'_>) {
        if self.is_detailed {
            let event = Box::new(event);
            self.outbox.send(Event::SubAgent { agent: job.call.name.clone(), call_id: job.call.id.clone(), event });
            return;
        }
        match event {
            Event::ToolCall(call) => job.cx.progress(format!("{} {:.200}", call.name, call.arguments)),
            Event::ToolProgress { text, .. } => job.cx.progress(text),
            Event::ApprovalRequested(_)
            | Event::ApprovalDecided { .. }
            | Event::CallRefused { .. }
            | Event::ResultAwaited(_)
            | Event::Usage { .. }
            | Event::Warning { .. } => _ = self.outbox.send(event),
            _ => {}
        }
    }
}
