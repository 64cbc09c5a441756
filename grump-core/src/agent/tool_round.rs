//! Carries out what `session::round` decides. Whatever happens here, each call ends with exactly one truthful result.

use futures::{StreamExt, stream};
use tracing::Span;

use super::Parts;
use super::closing::{GivingUp, close, not_started, target_of};
use super::delegate::{Delegation, Return};
use super::gate::{Gate, Ruling};
use super::job::{Job, Jobs, Ran};
use super::journal::Journal;
use super::start::Terms;
use super::toolbox::SlotKind;
use crate::prompts::{self, CANNOT_AWAIT, INTERRUPTED, INTERRUPTED_READ};
use crate::session::round::{Action, Closing, Pass, Rules, Target};
use crate::session::{CallState, Fact, FinishedCall, Spending};
use crate::{AgentError, Outcome, Preview, ResultKind, RunReport, ToolCall, ToolResult};

const MAX_PARALLEL_CALLS: usize = 64;
/// Each holds a claim, which in some stores is a connection.
const MAX_PARALLEL_SUB_AGENTS: usize = 8;

/// How a pass through a round ended.
pub(super) enum RoundEnd {
    Closed,
    /// Some calls wait, or the run was cancelled first.
    Open,
    /// What ended a sub-agent ends this run too.
    Halted(Outcome),
}

pub(super) struct ToolRound<'a> {
    jobs: &'a Jobs<'a>,
    gate: Gate<'a>,
    delegation: Delegation<'a>,
    terms: &'a Terms,
    journal: &'a mut Journal,
    pass: Pass<'a>,
    /// Neighbours that run at once. Closed calls wait among them, so that results come in the order of the calls.
    batch: Vec<Queued<'a>>,
    halt: Option<Outcome>,
}

struct Queued<'a> {
    call: &'a ToolCall,
    target: Target,
    work: Work<'a>,
}

enum Work<'a> {
    Closed(Box<FinishedCall>),
    Read(Job<'a>),
    SubAgent { job: Job<'a>, agent: &'a Parts, task: String },
}

enum Done<'a> {
    Ran(Ran),
    Returned { job: Box<Job<'a>>, span: Span, model: String, report: Box<RunReport> },
    Cancelled,
}

impl<'a> ToolRound<'a> {
    pub(super) fn new(
        jobs: &'a Jobs<'a>,
        rules: Rules,
        gate: Gate<'a>,
        delegation: Delegation<'a>,
        terms: &'a Terms,
        journal: &'a mut Journal,
    ) -> Self {
        Self {
            jobs,
            gate,
            delegation,
            terms,
            journal,
            pass: Pass::new(jobs.round, rules),
            batch: Vec::new(),
            halt: None,
        }
    }

    pub(super) async fn run(mut self) -> Result<RoundEnd, AgentError> {
        for (call, state) in self.jobs.round.open_calls() {
            let job = self.jobs.job(call);
            let target = target_of(&job);
            let mut action = self.pass.decide(call, state, target);
            if action.waits_its_turn() && !self.batch.is_empty() {
                self.run_batch().await?;
                // One of those may have been left open.
                action = self.pass.decide(call, state, target);
            }
            if self.halt.is_some() {
                break;
            }
            match action {
                Action::Await => self.leave_open(call, state, target),
                Action::Close(closing) => {
                    let finished = Box::new(close(self.jobs, call, closing).await);
                    self.batch.push(Queued { call, target, work: Work::Closed(finished) });
                }
                Action::Review { may_run } => {
                    if let Ok(job) = job {
                        self.review(call, state, job, may_run).await?;
                    }
                }
                Action::Run { alone } => {
                    if let Ok(job) = job {
                        self.start(call, state, job, alone).await?;
                    }
                }
            }
        }
        self.run_batch().await?;
        Ok(match self.halt {
            Some(outcome) => RoundEnd::Halted(outcome),
            None if self.pass.has_open_calls() => RoundEnd::Open,
            None => RoundEnd::Closed,
        })
    }

    fn leave_open(&mut self, call: &ToolCall, state: &CallState, target: Target) {
        if self.pass.lacks_its_tool(state, target) {
            self.journal
                .outbox()
                .warn(format!("a call to {} still waits, since that tool is not offered now", call.name));
        }
        self.pass.note_open(target);
    }

    async fn start(
        &mut self,
        call: &'a ToolCall,
        state: &CallState,
        job: Job<'a>,
        alone: bool,
    ) -> Result<(), AgentError> {
        let target = job.target();
        match &job.slot.kind {
            SlotKind::Local | SlotKind::Preapproved => self.batch.push(Queued { call, target, work: Work::Read(job) }),
            SlotKind::SubAgent(agent) => self.queue_sub_agent(call, state, job, agent).await?,
            SlotKind::HandOff(_) | SlotKind::HandBack => self.hand_off(call, job).await?,
        }
        if alone {
            self.run_batch().await?;
        }
        Ok(())
    }

    async fn review(
        &mut self,
        call: &ToolCall,
        state: &CallState,
        mut job: Job<'a>,
        may_run: bool,
    ) -> Result<(), AgentError> {
        let target = job.target();
        match self.gate.rule(&mut job, state, may_run, self.journal).await? {
            Ruling::Allowed if may_run => return self.run_approved(call, job).await,
            Ruling::Denied(finished) => return self.journal.finish_call(call, *finished).await,
            Ruling::Unfit(finished) if may_run => return self.journal.finish_call(call, *finished).await,
            Ruling::Unfit(_) => {}
            Ruling::Allowed | Ruling::Waits => {
                job.cx.drafts.commit();
            }
        }
        self.pass.note_open(target);
        Ok(())
    }

    async fn run_approved(&mut self, call: &ToolCall, job: Job<'a>) -> Result<(), AgentError> {
        let target = job.target();
        self.journal.outbox().flush().await;
        let mut checkpoint = None;
        if job.effect.mutates() && matches!(job.slot.kind, SlotKind::Local) {
            checkpoint = self.terms.checkpointer.before(self.journal.outbox()).await;
        }
        let _writing = self.delegation.steering.writing();
        if job.cx.cancel.is_cancelled() {
            self.pass.note_open(target);
            return Ok(());
        }
        let arguments = job.is_edited.then(|| job.args.clone());
        self.journal.record(Fact::CallStarted { call_id: call.id.clone(), arguments }).await?;
        if job.cx.cancel.is_cancelled() {
            return self.journal.finish_call(call, not_started(call, GivingUp::Cancelled.reason())).await;
        }
        let ran = job.run(INTERRUPTED).await;
        self.record(call, target, ran).await?;
        self.terms.checkpointer.after(checkpoint, vec![call.id.clone()], self.journal).await
    }

    async fn queue_sub_agent(
        &mut self,
        call: &'a ToolCall,
        state: &CallState,
        job: Job<'a>,
        agent: &'a Parts,
    ) -> Result<(), AgentError> {
        let target = job.target();
        let has_begun = state.is_delegated();
        let work = match job.prepare().await {
            Some(Ok(Preview::Text(task))) => Work::SubAgent { job, agent, task },
            // A refusal that says it did not run would be untrue.
            Some(Err(_)) if has_begun => Work::Closed(Box::new(close(self.jobs, call, Closing::Interrupted).await)),
            Some(Err(finished)) => Work::Closed(finished),
            Some(Ok(_)) | None => {
                self.pass.note_open(target);
                return Ok(());
            }
        };
        if matches!(work, Work::SubAgent { .. }) && *state != CallState::Delegated {
            self.journal.record(Fact::Delegated { call_id: call.id.clone() }).await?;
        }
        self.batch.push(Queued { call, target, work });
        Ok(())
    }

    /// The result and the change of agent are one entry, so no crash can come between them.
    async fn hand_off(&mut self, call: &ToolCall, job: Job<'a>) -> Result<(), AgentError> {
        match job.prepare().await {
            Some(Ok(_)) => {}
            Some(Err(finished)) => return self.journal.finish_call(call, *finished).await,
            None => {
                self.pass.note_open(Target::HandOff);
                return Ok(());
            }
        }
        let mut path = self.jobs.round.agent.clone();
        if let SlotKind::HandOff(name) = &job.slot.kind {
            path.push(name.clone());
        } else {
            path.pop();
        }
        let hand_off = self.terms.team.member(&path)?.take_over(self.journal.state(), self.journal.outbox()).await?;
        let result = ToolResult::of_loop(call, ResultKind::Ran, prompts::handed_off(path.last().map(String::as_str)));
        let mut finished = job.conclude(&job.span(), result).await;
        if !finished.result.is_error {
            finished.hand_off = Some(hand_off);
            self.pass.note_hand_off();
        }
        self.journal.finish_call(call, finished).await
    }

    async fn run_batch(&mut self) -> Result<(), AgentError> {
        let batch = std::mem::take(&mut self.batch);
        if batch.is_empty() {
            return Ok(());
        }
        self.journal.outbox().flush().await;
        let writers = batch.iter().filter(|queued| matches!(queued.target, Target::SubAgent { is_read_only: false }));
        let writers: Vec<_> = writers.map(|queued| queued.call.id.clone()).collect();
        let mut checkpoint = None;
        if !writers.is_empty() {
            checkpoint = self.terms.checkpointer.before(self.journal.outbox()).await;
        }
        // A tool may share a lock or a pool with the session store, so none is left half-run while the journal is written.
        let settled = run_at_once(batch, &self.delegation).await;

        let mut failure = None;
        for (call, target, done) in settled {
            match done {
                Done::Ran(ran) => self.record(call, target, ran).await?,
                Done::Returned { job, span, model, report } => {
                    let failed = self.record_return(call, &job, &span, model, *report).await?;
                    failure = failure.or(failed);
                }
                Done::Cancelled => self.pass.note_open(target),
            }
        }
        self.terms.checkpointer.after(checkpoint, writers, self.journal).await?;
        failure.map_or(Ok(()), Err)
    }

    async fn record(&mut self, call: &ToolCall, target: Target, ran: Ran) -> Result<(), AgentError> {
        match ran {
            Ran::Finished(finished) => self.journal.finish_call(call, *finished).await,
            Ran::Awaited(awaited) if self.journal.is_stored() => {
                self.pass.note_open(target);
                self.journal.record(Fact::Awaited(awaited)).await
            }
            Ran::Awaited(_) => {
                self.journal.finish_call(call, FinishedCall::of_loop(call, ResultKind::Interrupted, CANNOT_AWAIT)).await
            }
        }
    }

    /// Gives the sub-agent's failure if that fails this run too, once its neighbours' results are safe.
    async fn record_return(
        &mut self,
        call: &ToolCall,
        job: &Job<'a>,
        span: &Span,
        model: String,
        report: RunReport,
    ) -> Result<Option<AgentError>, AgentError> {
        let spent = Spending::of_run(&report);
        if spent != Spending::default() || !report.pending.is_empty() || !report.awaited.is_empty() {
            let returned = Fact::Returned {
                call_id: Some(call.id.clone()),
                model,
                spent,
                pending: report.pending.clone(),
                awaited: report.awaited.clone(),
            };
            self.journal.record(returned).await?;
        }
        match self.delegation.conclude(call, report) {
            Return::Result(result) => {
                let finished = job.conclude(span, *result).await;
                self.journal.finish_call(call, finished).await?;
            }
            Return::Waits => self.pass.note_open(job.target()),
            Return::Halts(outcome) => self.halt = Some(outcome),
            Return::Fails(error) => return Ok(Some(error)),
        }
        Ok(None)
    }
}

type Settled<'a> = (&'a ToolCall, Target, Done<'a>);

async fn run_at_once<'a>(batch: Vec<Queued<'a>>, delegation: &Delegation<'_>) -> Vec<Settled<'a>> {
    let batch = match <[Queued<'a>; 1]>::try_from(batch) {
        Ok([only]) => return vec![only.run(delegation).await],
        Err(several) => several,
    };
    let has_sub_agents = batch.iter().any(|queued| matches!(queued.work, Work::SubAgent { .. }));
    let width = if has_sub_agents { MAX_PARALLEL_SUB_AGENTS } else { MAX_PARALLEL_CALLS };
    let running: Vec<_> = batch.into_iter().map(|queued| queued.run(delegation)).collect();
    stream::iter(running).buffered(width).collect().await
}

impl<'a> Queued<'a> {
    async fn run(self, delegation: &Delegation<'_>) -> Settled<'a> {
        let done = match self.work {
            Work::Closed(finished) => Done::Ran(Ran::Finished(finished)),
            Work::Read(job) => match job.prepare().await {
                Some(Ok(_)) => Done::Ran(job.run(INTERRUPTED_READ).await),
                Some(Err(finished)) => Done::Ran(Ran::Finished(finished)),
                None => Done::Cancelled,
            },
            Work::SubAgent { job, agent, task } => {
                let span = job.span();
                let report = Box::new(delegation.run(agent, task, &job, &span).await);
                Done::Returned { job: Box::new(job), span, model: agent.provider.info().name(), report }
            }
        };
        (self.call, self.target, done)
    }
}
