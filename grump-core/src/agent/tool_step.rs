//! One round of tool calls. Whatever happens here, each call ends with exactly one truthful result.

use std::collections::HashSet;
use std::ops::ControlFlow::{Break, Continue};
use std::panic::AssertUnwindSafe;

use futures::{FutureExt, StreamExt, stream};

use super::driver::{Driver, Step};
use super::job::{INTERRUPTED, INTERRUPTED_READ, Job, refuse};
use crate::session::{CallState, Fact, Round};
use crate::wording::{REMEMBER, refused_in};
use crate::{
    AgentError, ApprovalRequest, Decision, Effect, Event, Mode, Outcome, Preview, RefusedBy, StopReason, ToolCall,
    ToolResult,
};

const MAX_PARALLEL_CALLS: usize = 64;
/// The results of reads are all held until they are journalled.
const MAX_CALLS: usize = 1000;
const TOO_MANY: &str = "Not started: one reply may make 1,000 calls. Send it again.";
const CUT_OFF: &str = "Not started: the output limit cut this call off. Send it again, in smaller pieces.";

impl Driver {
    /// Neighbouring read-only calls run at once. Any other call runs alone, after all that came before it.
    pub(super) async fn run_tools(&mut self, round: &Round) -> Step {
        if round.stop == StopReason::Refusal {
            return Ok(Continue(self.close_round("the reply was a refusal").await?));
        }
        let cut_off = round.reply.tool_calls().last().filter(|_| round.stop == StopReason::Length);
        let excess: HashSet<_> = round.reply.tool_calls().skip(MAX_CALLS).map(|call| &call.id).collect();
        let settings = self.run.settings.clone();
        let mut reads = Vec::new();
        let mut is_paused = false;
        for (call, state) in round.open_calls() {
            let job = match state {
                CallState::Started => Err(ToolResult::error(call, INTERRUPTED)),
                CallState::Denied(reason) => Err(refuse(&self.outbox, call, RefusedBy::Approver, reason)),
                _ if cut_off.is_some_and(|cut| cut.id == call.id) => Err(ToolResult::error(call, CUT_OFF)),
                _ if excess.contains(&call.id) => Err(ToolResult::error(call, TOO_MANY)),
                _ => self.job_in_mode(call),
            };
            match (job, settings.agents.get(&call.name)) {
                (Ok(job), _) if job.effect == Effect::ReadOnly && is_paused => {}
                (Ok(job), None) if job.effect == Effect::ReadOnly => reads.push(Ok(job)),
                (Ok(job), agent) => {
                    self.run_reads(std::mem::take(&mut reads)).await?;
                    match agent {
                        Some(agent) => match self.delegate(agent, job, state).await? {
                            Continue(()) => {}
                            Break(Outcome::Paused | Outcome::Cancelled) => is_paused = true,
                            halt => return Ok(halt),
                        },
                        None => is_paused |= !self.run_mutation(job, state, is_paused).await?,
                    }
                }
                // It waits among the reads, so that results are told in the order of the calls.
                (Err(result), _) => reads.push(Err(result)),
            }
        }
        self.run_reads(reads).await?;
        Ok(if is_paused && !self.run.cancel.is_cancelled() { Break(Outcome::Paused) } else { Continue(()) })
    }

    /// Gives a result to each call that has none, running nothing.
    pub(super) async fn close_round(&mut self, reason: &str) -> Result<(), AgentError> {
        let Some(round) = self.state.round().cloned() else { return Ok(()) };
        // Reads are not journalled as started, so an earlier run may have begun those ahead of the first open mutation.
        let mut may_have_begun = self.spent.steps == 0;
        for (call, state) in round.open_calls() {
            let effect = self.job(call).ok().map(|job| job.effect);
            may_have_begun &= effect.is_none_or(|effect| effect == Effect::ReadOnly) && *state != CallState::Delegated;
            let result = match state {
                CallState::Started | CallState::Delegated => ToolResult::error(call, INTERRUPTED),
                CallState::Denied(reason) => refuse(&self.outbox, call, RefusedBy::Approver, reason),
                _ if may_have_begun && effect.is_some() => ToolResult::error(call, INTERRUPTED_READ),
                _ => ToolResult::error(call, format!("Not started: {reason}.")),
            };
            self.finish_call(result).await?;
        }
        self.delegated.clear();
        Ok(())
    }

    fn job_in_mode(&self, call: &ToolCall) -> Result<Job, ToolResult> {
        let job = self.job(call).map_err(|problem| ToolResult::error(call, problem))?;
        match self.state.mode {
            mode if mode != Mode::Build && job.effect.mutates() => {
                Err(refuse(&self.outbox, call, RefusedBy::Mode, &refused_in(mode)))
            }
            _ => Ok(job),
        }
    }

    async fn run_reads(&mut self, jobs: Vec<Result<Job, ToolResult>>) -> Result<(), AgentError> {
        if jobs.is_empty() {
            return Ok(());
        }
        self.outbox.flush().await;
        let settle = |job: Result<Job, ToolResult>| async move {
            match job {
                Ok(job) => job.read().await,
                Err(result) => Some(result),
            }
        };
        // A tool may share a lock or a pool with the session store, so none is left half-run while the journal is written.
        let results: Vec<_> = stream::iter(jobs).map(settle).buffered(MAX_PARALLEL_CALLS).collect().await;
        for result in results.into_iter().flatten() {
            self.finish_call(result).await?;
        }
        Ok(())
    }

    /// Takes a mutating call through the gate, and says whether it now has its result.
    ///
    /// Behind a call that waits for a decision it is only reviewed, so that a person sees all that waits at once.
    async fn run_mutation(&mut self, job: Job, state: &CallState, is_behind: bool) -> Result<bool, AgentError> {
        let preview = match job.prepare().await {
            Some(Ok(preview)) => preview,
            // Its check may depend on what the waiting call will change.
            Some(Err(_)) if is_behind => return Ok(false),
            Some(Err(result)) => return self.finish_call(result).await.map(|()| true),
            None => return Ok(false),
        };
        let is_allowed = matches!(state, CallState::Allowed(seen) if *seen == preview)
            || self.run.settings.may_remember && job.call.name == REMEMBER;
        match if is_allowed { Decision::Allow } else { self.review(&job, preview, state).await? } {
            Decision::Allow if !is_behind => {}
            Decision::Deny(reason) => {
                return self
                    .finish_call(refuse(&self.outbox, &job.call, RefusedBy::Approver, &reason))
                    .await
                    .map(|()| true);
            }
            _ => return Ok(false),
        }
        self.outbox.flush().await;
        if self.run.cancel.is_cancelled() {
            return Ok(false);
        }
        self.record(Fact::CallStarted { call_id: job.call.id.clone() }).await?;
        let result = match self.run.cancel.is_cancelled() {
            true => ToolResult::error(&job.call, "Not started: the run was cancelled."),
            false => job.call(INTERRUPTED).await,
        };
        self.finish_call(result).await.map(|()| true)
    }

    /// Asks the approver and journals the answer. A run that is cancelled meanwhile has no answer, like a deferral.
    async fn review(&mut self, job: &Job, preview: Preview, state: &CallState) -> Result<Decision, AgentError> {
        let request = ApprovalRequest {
            session: self.session.clone(),
            call_id: job.call.id.clone(),
            tool: job.call.name.clone(),
            arguments: job.args.clone(),
            effect: job.effect,
            preview,
        };
        self.outbox.send(Event::ApprovalRequested(Box::new(request.clone())));
        self.outbox.flush().await;
        let approver = &self.run.allowance.approver;
        let review = AssertUnwindSafe(async { approver.review(&request).await }).catch_unwind();
        let decision = match self.run.cancel.guard(review).await {
            None => return Ok(Decision::Defer),
            Some(Err(_)) => Decision::deny("the approver failed"),
            Some(Ok(Decision::Defer)) if self.claim.is_none() => {
                Decision::deny("the decision was put off, and without a session store the run cannot wait for it")
            }
            Some(Ok(decision)) => decision,
        };
        let call_id = request.call_id.clone();
        match (&decision, state) {
            (Decision::Defer, CallState::Deferred(known)) if **known == request => {}
            (Decision::Defer, _) => self.record(Fact::Deferred(request)).await?,
            _ => {
                self.record(Fact::Decided {
                    call_id: call_id.clone(),
                    decision: decision.clone(),
                    preview: request.preview,
                })
                .await?
            }
        }
        self.outbox.send(Event::ApprovalDecided { call_id, decision: decision.clone() });
        Ok(decision)
    }

    pub(super) async fn finish_call(&mut self, result: ToolResult) -> Result<(), AgentError> {
        self.record(Fact::CallFinished(result.clone())).await?;
        self.outbox.send(Event::ToolResult(result));
        Ok(())
    }
}
