//! The loop: asks the state what is next, and hands that to the part whose job it is.

use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;
use tracing::Instrument;

use super::Run;
use super::closing::{GivingUp, give_up};
use super::compactor::Compactor;
use super::delegate::{Delegation, Parent};
use super::gate::Gate;
use super::job::Jobs;
use super::journal::Journal;
use super::member::Member;
use super::model::{Demands, Lessons, Model};
use super::prompt::Prompt;
use super::report::Ending;
use super::start::{self, Terms, check_price};
use super::tool_round::{RoundEnd, ToolRound};
use super::toolbox::Toolbox;
use crate::message::parts_of;
use crate::outbox::Outbox;
use crate::repair::pictures_in;
use crate::session::round::{Rules, is_answered};
use crate::session::{Fact, Next, NonAnswer, Reply, Round, new_session_id};
use crate::tool::Overlay;
use crate::{AgentError, Event, Message, Mode, Outcome, Part, Role, StopReason, ToolChoice, ToolContext, prompts};

const MAX_NUDGES: u32 = 2;

/// Whether the loop goes on.
type Flow = Result<ControlFlow<Outcome>, AgentError>;

pub(super) async fn drive(run: Run, outbox: Outbox) -> Ending {
    let session = run.session.clone().unwrap_or_else(new_session_id);
    let spans = run.agent.settings.spans;
    let span = spans.run(&session, run.name.as_deref(), run.agent.provider.info());
    let mut journal = Journal::new(session, run.agent.settings.clock.clone(), outbox, run.is_detailed);
    journal.probe.clone_from(&run.harness.probe);
    let whole = async { Driver::open(run, &mut journal).await?.drive().await };
    let ended = whole.instrument(span.clone()).await;
    let ending = journal.into_ending(ended);
    spans.end_run(&span, &ending.report);
    ending
}

struct Driver<'a> {
    run: Run,
    terms: Terms,
    journal: &'a mut Journal,
    /// The agent that has the conversation.
    member: Arc<Member>,
    compactor: Compactor,
    /// The tools that the latest reply was offered, if this run asked for it.
    offered: Option<Arc<Toolbox>>,
    memos: Overlay<Value>,
    /// Whether the run came with no prompt, and so to take up what waits.
    is_resumed: bool,
    lessons: Lessons,
    /// Since the model last called a tool.
    nudges: u32,
}

impl<'a> Driver<'a> {
    async fn open(mut run: Run, journal: &'a mut Journal) -> Result<Self, AgentError> {
        let terms = start::open(&mut run, journal).await?;
        let mut member = terms.team.member(&journal.state().agent)?;
        member.recall.take_if(|_| run.has_no_model);
        let member = Arc::new(member);
        check_price(member.provider.info(), &terms.budget)?;
        let is_resumed = run.parent.as_ref().map_or(run.prompt.is_none(), |parent| parent.rules.asks_again);
        let memos = Overlay::new(journal.state().memos.clone());
        let compactor = Compactor::new(&member);
        let lessons = Lessons::default();
        Ok(Self { run, terms, journal, compactor, member, offered: None, memos, is_resumed, lessons, nudges: 0 })
    }

    async fn drive(mut self) -> Result<Outcome, AgentError> {
        self.journal.outbox().send(Event::Started { session: self.journal.session().to_owned() });
        if self.run.only_compacts {
            return self.compact().await;
        }
        self.take_recorded_answers().await?;
        self.begin().await?;
        let ended = self.work().await;
        let recorded = self.end(*ended.as_ref().unwrap_or(&Outcome::Failed)).await;
        let outcome = ended?;
        recorded?;
        Ok(outcome)
    }

    /// The session stands afterwards as it stood before.
    async fn compact(&mut self) -> Result<Outcome, AgentError> {
        let state = self.journal.state();
        if state.open_calls().next().is_some() || state.stop() == Some(StopReason::Pause) {
            return Err(AgentError::invalid("the session is in the middle of a step; resume it, or give it a prompt"));
        }
        let outcome = state.outcome;
        let spans = self.run.agent.settings.spans;
        let model = Model { member: &self.member, budget: &self.terms.budget, cancel: &self.run.cancel, spans };
        self.compactor.compact_on_request(&model, self.journal).await?;
        if let Some(outcome) = outcome.filter(|_| self.journal.state().outcome.is_none()) {
            self.journal.record(Fact::RunEnded { outcome, has_parked_calls: false }).await?;
        }
        Ok(if self.run.cancel.is_cancelled() { Outcome::Cancelled } else { Outcome::Completed })
    }

    async fn work(&mut self) -> Result<Outcome, AgentError> {
        if let Break(outcome) = self.run_parked_calls().await? {
            return Ok(outcome);
        }
        loop {
            self.take_steering().await?;
            self.take_recorded_additions().await?;
            let next = self.journal.state().next();
            let flow = match &next {
                Next::Finish(Outcome::Completed) => self.check_answer().await?,
                Next::Finish(outcome) => Break(*outcome),
                _ if self.run.cancel.is_cancelled() => self.cancel().await?,
                Next::CallModel if self.run.has_no_model => self.make_given_call().await?,
                Next::CallModel => self.call_model(None).await?,
                Next::RunTools(round) => self.run_tools(round).await?,
                Next::WarnOfLoop => self.warn_of_loop().await?,
            };
            let Break(outcome) = flow else { continue };
            let has_message_to_answer = matches!(next, Next::Finish(_)) && !self.run.steering.close_if_empty();
            if !has_message_to_answer {
                return Ok(outcome);
            }
        }
    }

    async fn begin(&mut self) -> Result<(), AgentError> {
        if let Some(prompt) = self.run.prompt.take() {
            return self.take_prompt(prompt, self.run.mode.unwrap_or_default(), false).await;
        }
        let state = self.journal.state();
        if let Some(mode) = self.run.mode.filter(|mode| *mode != state.mode) {
            return self.take_prompt(Message::new(Role::User, [prompts::go_on()]), mode, true).await;
        }
        if !state.has_work() || self.terms.setup == state.setup {
            return Ok(());
        }
        let mut instructions = Vec::new();
        if self.terms.setup.overrides.instructions != state.setup.overrides.instructions {
            instructions = self.member.instructions(self.journal.outbox()).await?.changes(state.told());
        }
        self.journal.record(Fact::Reconfigured { setup: Box::new(self.terms.setup.clone()), instructions }).await
    }

    async fn take_prompt(&mut self, message: Message, mode: Mode, goes_on: bool) -> Result<(), AgentError> {
        let keeps_waiting = self.run.agent.settings.keeps_waiting_calls && self.run.parent.is_none();
        self.member.provider.info().check_files(&message).map_err(AgentError::invalid)?;
        let rounds: Vec<_> = self.journal.state().rounds().cloned().collect();
        let mut closed = Vec::new();
        for round in &rounds {
            closed.extend(self.give_up(round, GivingUp::NewPrompt { keeps_waiting }).await?);
        }
        self.follow_hand_off().await?;
        let history = std::mem::take(&mut self.run.history);
        let checkpoint = self.terms.checkpointer.before(self.journal.outbox()).await;
        let prompt = Prompt { message, history, mode, goes_on, setup: self.terms.setup.clone(), closed, checkpoint };
        let fact =
            prompt.into_fact(&self.member, self.journal.state(), &self.run.cancel, self.journal.outbox()).await?;
        self.journal.record(fact).await
    }

    async fn take_steering(&mut self) -> Result<(), AgentError> {
        for part in self.run.steering.take() {
            let text = part.as_text().unwrap_or_default().to_owned();
            self.journal.record(Fact::Steered { text, wording: part.wording().cloned() }).await?;
        }
        Ok(())
    }

    async fn take_recorded_answers(&mut self) -> Result<(), AgentError> {
        let Some(script) = &self.run.harness.script else { return Ok(()) };
        while let Some(fact) = script.take_answer(self.journal.session()) {
            self.journal.record(fact).await?;
        }
        Ok(())
    }

    async fn take_recorded_additions(&mut self) -> Result<(), AgentError> {
        let Some(script) = &self.run.harness.script else { return Ok(()) };
        while let Some(fact) = script.take_addition(self.journal.session(), self.journal.state())? {
            self.journal.record(fact).await?;
        }
        Ok(())
    }

    async fn make_given_call(&mut self) -> Flow {
        let Some(call) = self.run.given_call.take() else { return Ok(Break(Outcome::Completed)) };
        let mut message = Message::new(Role::Assistant, [call]);
        self.journal.state().name_calls(&mut message);
        self.journal.record(Fact::Reply(Box::new(Reply::given(message)))).await.map(Continue)
    }

    async fn call_model(&mut self, nudge: Option<Part>) -> Flow {
        if self.run.steering.is_stopping() {
            return Ok(Break(Outcome::Stopped));
        }
        self.follow_hand_off().await?;
        let budget = self.terms.budget.clone();
        if budget.is_out_of_steps() {
            return Ok(Break(Outcome::StepLimit));
        }
        if budget.is_cost_unknown() {
            let warning = "a reply reported no usage, so the cost limit cannot be kept; drop the limit for this server";
            self.journal.outbox().warn(warning.to_owned());
        }
        if budget.is_out_of_money() {
            return Ok(Break(Outcome::CostLimit));
        }
        if let Some(script) = &self.run.harness.script {
            let Some(reply) = script.take_reply(self.journal.session(), self.journal.state())? else {
                return Ok(Break(Outcome::Stopped));
            };
            budget.take_step();
            self.journal.begin_step();
            self.offered = Some(self.member.tools(&self.journal.state().messages, None).await?);
            return self.journal.record(reply).await.map(Continue);
        }
        budget.take_step();
        let replied = self.try_step(nudge).await;
        if replied != Ok(true) {
            budget.return_step();
        }
        replied.map(|_| Continue(()))
    }

    /// Says whether there is a new reply. There is none if the history was compacted, or the run was cancelled.
    async fn try_step(&mut self, nudge: Option<Part>) -> Result<bool, AgentError> {
        let Some(tools) = self.run.cancel.guard(self.member.tools(&self.journal.state().messages, None)).await else {
            return Ok(false);
        };
        let tools = tools?;
        let spans = self.run.agent.settings.spans;
        let model = Model { member: &self.member, budget: &self.terms.budget, cancel: &self.run.cancel, spans };
        if self.compactor.is_due(self.journal.state(), &tools, self.member.provider.info()) {
            self.compactor.compact_early(&model, self.journal).await?;
            return Ok(false);
        }
        let is_choice_spent = self.run.tool_choice.is_forced() && self.journal.has_stepped();
        let demands = Demands {
            tool_choice: if is_choice_spent { ToolChoice::Auto } else { self.run.tool_choice.clone() },
            output: self.run.output.as_ref(),
            nudge,
        };
        let is_nudged = demands.nudge.is_some();
        match model.step(&tools, demands, &mut self.lessons, self.journal).await {
            Ok(true) => {
                self.compactor.note_accepted();
                self.offered = Some(tools);
                self.nudges = if is_nudged { self.nudges + 1 } else { 0 };
                Ok(true)
            }
            Err(AgentError::Provider(error)) if error.is_overflow() => {
                let recovered = self.compactor.recover_from_overflow(error, &model, self.journal).await;
                let has_pictures = parts_of(&self.journal.state().messages).any(|part| !pictures_in(part).is_empty());
                let has_last_resort = has_pictures && !self.lessons.blames_pictures_for_size;
                if matches!(recovered, Err(AgentError::Provider(_)))
                    && has_last_resort
                    && model.member.settings.compacts
                {
                    self.lessons.blames_pictures_for_size = true;
                    self.compactor = Compactor::new(&self.member);
                    return Ok(false);
                }
                recovered.map(|()| false)
            }
            other => other,
        }
    }

    /// Turns to the agent that the journal says has the conversation.
    async fn follow_hand_off(&mut self) -> Result<(), AgentError> {
        let path = self.journal.state().agent.clone();
        if self.member.path == path {
            return Ok(());
        }
        self.member = Arc::new(self.terms.team.member(&path)?);
        self.compactor = Compactor::new(&self.member);
        self.lessons = Lessons::default();
        check_price(self.member.provider.info(), &self.terms.budget)?;
        if self.member.path != path {
            let outbox = self.journal.outbox();
            outbox
                .warn(format!("the session was with the agent {:?}, which no hand-off leads to now", path.join(" > ")));
            let hand_off = self.member.take_over(self.journal.state(), outbox).await?;
            self.journal.record(Fact::Reassigned(hand_off)).await?;
        }
        Ok(())
    }

    async fn run_tools(&mut self, round: &Round) -> Flow {
        self.journal.continue_step();
        if round.stop == StopReason::Refusal {
            self.give_up(round, GivingUp::Refusal).await?;
            return Ok(Continue(()));
        }
        let asks_again = self.is_resumed || self.offered.is_some();
        Ok(match self.pass_through(round, asks_again).await? {
            RoundEnd::Halted(outcome) => Break(outcome),
            RoundEnd::Open if !self.run.cancel.is_cancelled() => Break(Outcome::Paused),
            RoundEnd::Open | RoundEnd::Closed => Continue(()),
        })
    }

    /// Nobody can answer a parked call while this run holds the session, so once is enough.
    async fn run_parked_calls(&mut self) -> Flow {
        let state = self.journal.state();
        // A resume that has an answer to act on does not ask about every other call again.
        let asks_again = self.is_resumed && !state.rounds().any(|round| is_answered(round, state.mode));
        for round in state.parked().to_vec() {
            if let Some(name) = round.needs.missing_from(self.terms.setup.overrides.code) {
                self.journal
                    .outbox()
                    .warn(format!("calls of an earlier run still wait, since this run has no `{name}` of its own"));
            } else if let RoundEnd::Halted(outcome) = self.pass_through(&round, asks_again).await? {
                return Ok(Break(outcome));
            }
        }
        Ok(Continue(()))
    }

    async fn pass_through(&mut self, round: &Round, asks_again: bool) -> Result<RoundEnd, AgentError> {
        let member = self.owner_of(round)?;
        let has_owner = member.path == round.agent;
        let tools = match &self.offered {
            Some(tools) => tools.clone(),
            // Another agent's tool of the same name is not the one that was approved.
            None if !has_owner => Arc::default(),
            None => match self.run.cancel.guard(member.tools(&self.journal.state().messages, Some(round))).await {
                Some(tools) => tools?,
                None => return Ok(RoundEnd::Open),
            },
        };
        let mode = self.journal.state().mode;
        let tools_may_return = has_owner && member.has_changing_tools();
        let rules = Rules { mode, is_read_only: member.is_read_only, asks_again, tools_may_return };
        let gate = Gate { approver: &*member.approver, may_mutate: mode == Mode::Build && !member.is_read_only };
        let parent = Parent {
            approver: member.approver.clone(),
            sessions: self.terms.sessions.clone(),
            hooks: member.hooks.clone(),
            budget: self.terms.budget.clone(),
            rules,
            harness: self.run.harness.clone(),
        };
        let outbox = self.journal.outbox().clone();
        let delegation = Delegation { parent, steering: &self.run.steering, outbox, is_detailed: self.run.is_detailed };
        let jobs = self.jobs(round, &member, &tools);
        // Boxed, so that a run which only streams text does not carry all of this in its future.
        Box::pin(ToolRound::new(&jobs, rules, gate, delegation, &self.terms, self.journal).run()).await
    }

    async fn give_up(&mut self, round: &Round, why: GivingUp) -> Result<Vec<String>, AgentError> {
        let member = self.owner_of(round)?;
        let tools = self.offered.clone().unwrap_or_else(|| member.fixed_tools.clone());
        let jobs = self.jobs(round, &member, &tools);
        give_up(&jobs, why, self.journal).await
    }

    fn owner_of(&self, round: &Round) -> Result<Arc<Member>, AgentError> {
        if round.agent == self.member.path {
            return Ok(self.member.clone());
        }
        self.terms.team.member(&round.agent).map(Arc::new)
    }

    fn jobs<'r>(&self, round: &'r Round, member: &'r Member, tools: &'r Toolbox) -> Jobs<'r> {
        let cx = ToolContext {
            session: self.journal.session().to_owned(),
            call_id: String::new(),
            scope: self.run.scope.clone(),
            state: member.hooks.cx.state.clone(),
            cancel: self.run.cancel.clone(),
            is_read_only: self.journal.state().mode != Mode::Build || member.is_read_only,
            outbox: Some(self.journal.outbox().clone()),
            drafts: Overlay::default(),
            memos: self.memos.clone(),
        };
        Jobs {
            round,
            tools,
            hooks: &member.hooks,
            cx,
            spans: self.run.agent.settings.spans,
            harness: self.run.harness.clone(),
        }
    }

    async fn cancel(&mut self) -> Flow {
        if let Some(round) = self.journal.state().round().cloned() {
            self.give_up(&round, GivingUp::Cancelled).await?;
        }
        Ok(Break(Outcome::Cancelled))
    }

    async fn warn_of_loop(&mut self) -> Flow {
        self.journal.outbox().warn("the model is repeating itself and has been told so".to_owned());
        self.journal.record(Fact::LoopWarning { text: prompts::loop_warning() }).await.map(Continue)
    }

    /// Accepts a finished answer, or sends it back if it is none or does not fit the run's type.
    async fn check_answer(&mut self) -> Flow {
        let Some(rule) = &mut self.run.output else { return self.nudge_unless_answered().await };
        let mut check = pin!(rule.problem_to_correct(self.journal.state().final_words()));
        // An answer that needs no waiting for is accepted even if the run has just been cancelled.
        let checked = match check.as_mut().now_or_never() {
            None => self.run.cancel.guard(check).await,
            checked => checked,
        };
        let Some(checked) = checked else { return Ok(Break(Outcome::Cancelled)) };
        let Some(problem) = checked? else { return Ok(Break(Outcome::Completed)) };
        self.journal.outbox().warn(format!("the answer does not fit its type, so it goes back: {problem}"));
        self.journal.record(Fact::Correction { text: prompts::correction(&problem) }).await.map(Continue)
    }

    async fn nudge_unless_answered(&mut self) -> Flow {
        let state = self.journal.state();
        let problem = NonAnswer::of(state).filter(|_| state.outcome != Some(Outcome::Completed));
        let Some(problem) = problem else { return Ok(Break(Outcome::Completed)) };
        if self.run.cancel.is_cancelled() {
            return Ok(Break(Outcome::Cancelled));
        }
        let outcome = if self.nudges < MAX_NUDGES {
            match self.call_model(Some(prompts::nudge(&problem))).await {
                Ok(Continue(())) => return Ok(Continue(())),
                Ok(Break(_)) => Outcome::NoAnswer,
                // A recording or a script with no further reply leaves the turn as the run's last word.
                Err(AgentError::Provider(error)) if error.is_from_no_server() => Outcome::Completed,
                Err(error) => return Err(error),
            }
        } else {
            Outcome::NoAnswer
        };
        self.journal.outbox().warn(problem.describe());
        Ok(Break(outcome))
    }

    async fn end(&mut self, outcome: Outcome) -> Result<(), AgentError> {
        // A message that came too late for this run is kept for the next.
        self.run.steering.close();
        self.take_steering().await?;
        let state = self.journal.state();
        // Resuming a session that has nothing left to do leaves no trace.
        if state.outcome == Some(outcome) {
            return Ok(());
        }
        if outcome == Outcome::Completed
            && let Some(recall) = &self.member.recall
        {
            let tools = self.offered.as_ref().unwrap_or(&self.member.fixed_tools);
            recall.leave_note(state, tools, &self.run.cancel, self.journal.outbox()).await;
        }
        let has_parked_calls = !state.parked().is_empty();
        self.journal.record(Fact::RunEnded { outcome, has_parked_calls }).await
    }
}
