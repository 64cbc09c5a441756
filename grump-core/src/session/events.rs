//! Turns facts into events and a report, for a live run and for a follower alike.

use super::{Deltas, Fact, FinishedCall, Reply, Spending, State, is_in_child};
use crate::citation::citations_in;
use crate::message::parts_of;
use crate::{ApprovalRequest, AwaitedCall, Decision, Event, Outcome, RunReport, StopReason, todo};

/// Who gets the events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    /// The run's own watcher, who gave the prompt, and gets deltas, questions and sub-agents' events as they happen.
    Live,
    /// A reader of the journal, who has only the facts.
    Follower,
}

/// Keeps count of one run as its facts come.
#[derive(Debug)]
pub(crate) struct EventBuilder {
    session: String,
    audience: Audience,
    pub(crate) is_detailed: bool,
    open_step: Option<u32>,
    /// By this run, with its summaries and sub-agents.
    spent: Spending,
    /// What this run's sub-agents wait for.
    delegated_pending: Vec<ApprovalRequest>,
    delegated_awaited: Vec<AwaitedCall>,
}

impl EventBuilder {
    pub(crate) fn new(session: String, audience: Audience, is_detailed: bool) -> Self {
        Self {
            session,
            audience,
            is_detailed,
            open_step: None,
            spent: Spending::default(),
            delegated_pending: Vec::new(),
            delegated_awaited: Vec::new(),
        }
    }

    pub(crate) fn spent(&self) -> Spending {
        self.spent
    }

    /// Counts what a fact cost. That is spent even if the fact cannot be journalled.
    pub(crate) fn count(&mut self, fact: &Fact) {
        match fact {
            Fact::Reply(reply) => self.spent += reply.spent,
            Fact::Spent { spent, .. } | Fact::Returned { spent, .. } => self.spent += *spent,
            _ => {}
        }
    }

    /// Folds `fact` into `state`, and gives its events.
    pub(crate) fn apply(&mut self, mut fact: Fact, state: &mut State) -> Vec<Event> {
        state.files.fill_in(&mut fact);
        let mut events = Vec::new();
        if let Some(step) = step_of(&fact, state) {
            events.extend(self.begin_step(step));
        }
        if self.audience == Audience::Follower {
            self.catch_up(&fact, state, &mut events);
        }
        self.describe(&fact, state, &mut events);

        let ended = if let Fact::RunEnded { outcome, .. } = fact { Some(outcome) } else { None };
        let agent = state.agent.clone();
        state.apply(fact);
        if state.agent != agent {
            events.push(Event::HandedOff { to: state.agent_name() });
        }
        let is_step_over = state.round().is_none() && self.open_step == Some(state.steps);
        if is_step_over || ended.is_some() {
            events.extend(self.end_step());
        }
        if let Some(outcome) = ended.filter(|_| self.audience == Audience::Follower) {
            events.push(Event::Finished(Box::new(RunReport { text: state.answer(), ..self.report(state, outcome) })));
            *self = Self::new(self.session.clone(), self.audience, self.is_detailed);
        }
        events
    }

    /// Nothing, if that step is open already.
    pub(crate) fn begin_step(&mut self, step: u32) -> Vec<Event> {
        if !self.is_detailed || self.open_step == Some(step) {
            return Vec::new();
        }
        let mut events = Vec::from_iter(self.end_step());
        self.open_step = Some(step);
        events.push(Event::StepStarted { step });
        events
    }

    pub(crate) fn end_step(&mut self) -> Option<Event> {
        self.open_step.take().map(|step| Event::StepFinished { step })
    }

    /// For the reply that comes next.
    pub(crate) fn deltas(&self, state: &State) -> Deltas {
        Deltas::new(self.is_detailed.then_some(state.steps.saturating_add(1)))
    }

    /// The run as it would end here, without its text and messages.
    pub(crate) fn report(&self, state: &State, outcome: Outcome) -> RunReport {
        let is_open = |session: &str| state.open_calls().any(|(call, _)| is_in_child(session, &self.session, &call.id));
        let delegated_pending = self.delegated_pending.iter().filter(|request| is_open(&request.session));
        let delegated_awaited = self.delegated_awaited.iter().filter(|call| is_open(&call.session));
        RunReport {
            outcome,
            session: self.session.clone(),
            text: String::new(),
            citations: citations_in(parts_of(state.latest_replies())),
            messages: Vec::new(),
            steps: self.spent.steps,
            usage: self.spent.usage,
            cost: self.spent.cost,
            source: self.spent.source,
            pending: state.pending().chain(delegated_pending).cloned().collect(),
            awaited: state.awaited().chain(delegated_awaited).cloned().collect(),
            agent: state.agent_name(),
            stop_detail: state.stop_detail().cloned(),
            error: None,
        }
    }

    /// What the run's own watcher knew before the fact was journalled.
    fn catch_up(&self, fact: &Fact, state: &State, events: &mut Vec<Event>) {
        match fact {
            Fact::Prompt { message, .. } => events.push(Event::UserMessage { text: message.own_words() }),
            Fact::Reply(reply) => events.extend(self.deltas(state).of_reply(&reply.message)),
            Fact::Deferred(request) => {
                let request = ApprovalRequest { scope: state.scope.clone(), ..(**request).clone() };
                events.push(Event::ApprovalRequested(Box::new(request)));
            }
            Fact::Returned { model, spent, pending, awaited, .. } => {
                if *spent != Spending::default() {
                    events.push(spent.event(model.clone()));
                }
                events.extend(pending.iter().map(|request| Event::ApprovalRequested(Box::new(request.clone()))));
                events.extend(awaited.iter().map(|call| Event::ResultAwaited(Box::new(call.clone()))));
            }
            _ => {}
        }
    }

    fn describe(&mut self, fact: &Fact, state: &State, events: &mut Vec<Event>) {
        match fact {
            Fact::Prompt { recalled, closed, .. } => {
                if !closed.is_empty() {
                    events.insert(0, Event::CallsClosed { call_ids: closed.clone() });
                }
                if !recalled.is_empty() {
                    events.push(Event::Recalled { memories: recalled.clone() });
                }
            }
            Fact::Steered { text, .. } => events.push(Event::UserMessage { text: text.clone() }),
            Fact::Reply(reply) => {
                events.extend(reply.message.citations().into_iter().map(Box::new).map(Event::Citation));
                events.push(reply.spent.event(reply.message.model.clone().unwrap_or_default()));
                events.extend(warnings_of(reply).map(Event::warning));
                events.extend(reply.message.tool_calls().cloned().map(Event::ToolCall));
            }
            Fact::Spent { model, spent } => events.push(spent.event(model.clone())),
            Fact::Returned { pending, awaited, .. } => {
                // A run that was killed has no ending, so a follower may hear of the same wait again.
                self.delegated_pending.retain(|known| !pending.contains(known));
                self.delegated_pending.extend(pending.iter().cloned());
                self.delegated_awaited.retain(|known| !awaited.contains(known));
                self.delegated_awaited.extend(awaited.iter().cloned());
            }
            Fact::Decided { call_id, decision, .. } => events.push(decided(call_id, decision.clone())),
            Fact::Awaited(call) => events.push(Event::ResultAwaited(call.clone())),
            Fact::CallFinished(finished) => self.describe_result(finished, events),
            Fact::Compacted(history) => {
                events.push(Event::Compacted { before: state.messages.len(), after: history.messages.len() });
            }
            Fact::Reconfigured { .. }
            | Fact::Repaired { .. }
            | Fact::Forked(_)
            | Fact::Delegated { .. }
            | Fact::Deferred(_)
            | Fact::CallStarted { .. }
            | Fact::Supplied(_)
            | Fact::Parked { .. }
            | Fact::Reassigned(_)
            | Fact::LoopWarning { .. }
            | Fact::Correction { .. }
            | Fact::Changed { .. }
            | Fact::Rewound(_)
            | Fact::RewindUndone { .. }
            | Fact::RunEnded { .. } => {}
        }
    }

    fn describe_result(&self, finished: &FinishedCall, events: &mut Vec<Event>) {
        let result = &finished.result;
        if let Some(refusal) = &finished.refusal
            && (self.audience == Audience::Live || self.is_detailed)
        {
            events.push(Event::CallRefused {
                call_id: result.call_id.clone(),
                tool: result.name.clone(),
                by: refusal.by,
                reason: refusal.reason.clone(),
            });
        }
        events.push(Event::ToolResult(result.clone()));
        events.extend(todo::in_memos(&finished.memos).map(|todos| Event::Todos { todos }));
    }
}

fn warnings_of(reply: &Reply) -> impl Iterator<Item = String> {
    let ending = match &reply.stop_detail {
        Some(detail) if reply.stop == StopReason::Refusal => Some(format!("the reply was refused: {detail}")),
        Some(detail) if reply.stop != StopReason::Length => {
            Some(format!("the reply may be incomplete; it stopped with: {detail}"))
        }
        None if reply.stop == StopReason::Other => {
            Some("the reply may be incomplete; it stopped for an unknown reason".to_owned())
        }
        _ => None,
    };
    let dropped = "the server refused the model's earlier reasoning, so that is left out from now on";
    reply.drops_reasoning.then(|| dropped.to_owned()).into_iter().chain(ending)
}

pub(crate) fn decided(call_id: &str, decision: Decision) -> Event {
    Event::ApprovalDecided { call_id: call_id.to_owned(), decision }
}

/// The step that a run is at work on when it records `fact`.
fn step_of(fact: &Fact, state: &State) -> Option<u32> {
    let call_id = match fact {
        Fact::Reply(_) => return Some(state.steps.saturating_add(1)),
        Fact::Delegated { call_id } | Fact::CallStarted { call_id, .. } => call_id,
        Fact::Deferred(request) => &request.call_id,
        Fact::Awaited(call) => &call.call_id,
        Fact::CallFinished(finished) => &finished.result.call_id,
        _ => return None,
    };
    state.round().is_some_and(|round| round.is_open(call_id)).then_some(state.steps)
}
