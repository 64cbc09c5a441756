//! The loop: asks the state what is next, does it, and journals what happened.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use tracing::Instrument;

use super::Run;
use super::report::Ending;
use crate::compaction::{Window, input_limit};
use crate::hook::Hooks;
use crate::memory::MemoryAccess;
use crate::outbox::Outbox;
use crate::session::{Fact, Next, Spending, State, new_session_id};
use crate::{AgentError, ApprovalRequest, Claim, Entry, Event, HookContext, Outcome, RunReport};

const LOOP_WARNING: &str = "You have repeated the same tool calls and got the same results each time. \
    Try something different, or say what is in your way. If you go on repeating them, the run will be stopped.";

/// Whether the loop goes on after a step.
pub(super) type Step = Result<ControlFlow<Outcome>, AgentError>;

pub(super) struct Driver {
    pub(super) run: Run,
    pub(super) session: String,
    pub(super) state: State,
    pub(super) claim: Option<Box<dyn Claim>>,
    pub(super) memory: Option<MemoryAccess>,
    pub(super) hooks: Arc<Hooks>,
    pub(super) outbox: Outbox,
    pub(super) window: Window,
    /// By this run, with its summaries and sub-agents.
    pub(super) spent: Spending,
    /// What sub-agents wait for.
    pub(super) delegated: Vec<ApprovalRequest>,
}

impl Driver {
    pub(super) fn new(mut run: Run, outbox: Outbox) -> Self {
        let session = run.session.clone().unwrap_or_else(new_session_id);
        let memory = run.memory.take().map(|store| MemoryAccess {
            store,
            scope: run.scope.clone(),
            session: session.clone(),
            budget: run.settings.memory_budget,
            clock: run.settings.clock.clone(),
        });
        if let Some(memory) = &memory {
            run.state.insert(memory.clone());
        }
        let cx = HookContext { session: session.clone(), state: run.state.clone() };
        Self {
            hooks: Arc::new(Hooks { all: run.allowance.hooks.clone(), cx }),
            window: Window::new(input_limit(run.provider.info(), run.settings.context_window)),
            run,
            session,
            state: State::default(),
            claim: None,
            memory,
            outbox,
            spent: Spending::default(),
            delegated: Vec::new(),
        }
    }

    pub(super) async fn drive(mut self) -> Ending {
        let spans = self.run.settings.spans;
        let span = spans.run(&self.session, self.run.provider.info());
        let whole = async {
            self.begin().await?;
            self.window.fix(&self.state.system, &self.run.settings.template);
            let ended = self.work().await;
            let recorded = self.end(*ended.as_ref().unwrap_or(&Outcome::Failed)).await;
            ended.and_then(|outcome| recorded.map(|()| outcome))
        };
        let ended = whole.instrument(span.clone()).await;
        let replies = self.state.latest_replies().to_vec();
        let report = self.report(ended);
        spans.end_run(&span, &report);
        Ending { report, replies }
    }

    async fn work(&mut self) -> Result<Outcome, AgentError> {
        loop {
            self.take_steering().await?;
            let next = self.state.next();
            let flow = match next {
                Next::Finish(Outcome::Completed) => self.check_answer().await?,
                Next::Finish(outcome) => Break(outcome),
                _ if self.run.cancel.is_cancelled() => {
                    self.close_round("the run was cancelled").await?;
                    Break(Outcome::Cancelled)
                }
                Next::CallModel if self.run.steering.is_stopping() => Break(Outcome::Stopped),
                Next::CallModel if self.spent.steps >= self.run.allowance.max_steps => Break(Outcome::StepLimit),
                Next::CallModel if self.is_out_of_money() => Break(Outcome::CostLimit),
                Next::CallModel if self.needs_compaction() => Continue(self.compact_early().await?),
                Next::CallModel => self.call_model().await?,
                Next::RunTools(ref round) => self.run_tools(round).await?,
                Next::WarnOfLoop => {
                    self.warn("the model is repeating itself and has been told so".to_owned());
                    Continue(self.record(Fact::LoopWarning { text: LOOP_WARNING.to_owned() }).await?)
                }
            };
            match flow {
                Break(_) if matches!(next, Next::Finish(_)) && !self.run.steering.close_if_empty() => {}
                Break(outcome) => return Ok(outcome),
                Continue(()) => {}
            }
        }
    }

    pub(super) fn is_out_of_money(&self) -> bool {
        self.run.allowance.max_cost.is_some_and(|limit| self.spent.cost.is_none_or(|cost| cost >= limit))
    }

    /// The only way that the state changes: the journal first, then the fold.
    pub(super) async fn record(&mut self, fact: Fact) -> Result<(), AgentError> {
        let entry = Entry::new(self.run.settings.clock.now(), fact);
        if let Some(claim) = &mut self.claim {
            claim.append(&entry).await?;
        }
        self.state.apply(entry);
        Ok(())
    }

    pub(super) fn warn(&self, message: String) {
        self.outbox.send(Event::Warning { message });
    }

    fn report(self, ended: Result<Outcome, AgentError>) -> RunReport {
        let mut report = self.state.report(self.session, *ended.as_ref().unwrap_or(&Outcome::Failed), self.spent);
        report.pending.extend(self.delegated);
        RunReport { error: ended.err(), messages: Arc::unwrap_or_clone(self.state.messages), ..report }
    }
}
