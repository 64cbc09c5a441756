//! The pure heart of the loop: folds a journal into a state and says what is next.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::repetition::RepetitionWatch;
use super::{Entry, Fact, History, Spending};
use crate::memory::{blocks_in, shows};
use crate::message::text_of;
use crate::tokens::Meter;
use crate::wording::FORGET;
use crate::{
    ApprovalRequest, Content, Decision, Message, Mode, Outcome, Preview, Recalled, Role, RunReport, Scope, StopReason,
    ToolCall, ToolResult,
};

/// A session, as far as its journal has been read.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub(crate) scope: Scope,
    pub(crate) mode: Mode,
    pub(crate) system: Arc<[String]>,
    pub(crate) messages: Arc<Vec<Arc<Message>>>,
    /// Every memory that the model has been shown unasked.
    pub(crate) recalled: Vec<Recalled>,
    /// Where the latest prompt, and what the user has added since, stand in `messages`.
    pub(crate) request: Vec<usize>,
    /// Whether a memory was erased for the latest prompt. Compaction may have taken that call out of `messages`.
    pub(crate) has_forgotten: bool,
    pub(crate) meter: Meter,
    /// How the latest run ended, unless the session has moved on since.
    pub(crate) outcome: Option<Outcome>,
    round: Option<Round>,
    /// Why the model stopped, while its reply is the latest word.
    pub(super) stop: Option<StopReason>,
    /// What the user said during the open round, which must not come between calls and their results.
    held_back: Vec<String>,
    call_ids: HashSet<String>,
    repetition: RepetitionWatch,
}

/// A reply whose calls do not all have results yet.
#[derive(Clone, Debug)]
pub(crate) struct Round {
    pub(crate) reply: Arc<Message>,
    pub(crate) stop: StopReason,
    open: HashMap<String, CallState>,
    results: HashMap<String, ToolResult>,
}

/// Where a call without a result stands.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CallState {
    Waiting,
    Deferred(Box<ApprovalRequest>),
    /// The yes holds only while the call would still do what this showed.
    Allowed(Preview),
    Denied(String),
    Started,
    Delegated,
}

impl Round {
    /// The calls without a result, in order.
    pub(crate) fn open_calls(&self) -> impl Iterator<Item = (&ToolCall, &CallState)> {
        self.reply.tool_calls().filter_map(|call| Some((call, self.open.get(&call.id)?)))
    }
}

/// What the driver must do.
#[derive(Debug)]
pub(crate) enum Next {
    CallModel,
    RunTools(Round),
    WarnOfLoop,
    Finish(Outcome),
}

impl State {
    pub(crate) fn next(&self) -> Next {
        match (&self.round, self.stop) {
            (Some(round), _) => Next::RunTools(round.clone()),
            (None, Some(StopReason::Refusal)) => Next::Finish(Outcome::Refused),
            (None, Some(StopReason::Length)) => Next::Finish(Outcome::OutputLimit),
            (None, Some(StopReason::Pause)) => Next::CallModel,
            (None, Some(_)) => Next::Finish(Outcome::Completed),
            (None, None) if self.repetition.is_stuck() => Next::Finish(Outcome::Looping),
            (None, None) if self.repetition.needs_warning() => Next::WarnOfLoop,
            (None, None) => Next::CallModel,
        }
    }

    pub(crate) fn round(&self) -> Option<&Round> {
        self.round.as_ref()
    }

    pub(crate) fn apply(&mut self, entry: Entry) {
        // A decision from outside leaves a paused run paused.
        self.outcome = self.outcome.filter(|_| matches!(entry.fact, Fact::Decided { .. }));
        match entry.fact {
            Fact::Prompt { opening, message, mode, recalled, goes_on } => {
                if let Some(opening) = opening {
                    (self.scope, self.system) = (opening.scope, opening.system);
                    opening.history.into_iter().for_each(|message| self.push(message));
                }
                self.mode = mode;
                if !goes_on {
                    (self.request, self.has_forgotten) = (Vec::new(), false);
                }
                self.add_to_request(message);
                self.recalled.extend(recalled);
            }
            Fact::Steered { text } if self.round.is_some() => self.held_back.push(text),
            Fact::Steered { text } => self.add_to_request(Arc::new(Message::user(text))),
            Fact::Compacted(history) => self.replace(history),
            Fact::Forked { scope, system, mode, history, stop, recalled, .. } => {
                self.recalled = recalled;
                (self.scope, self.system, self.mode, self.stop) = (scope, system, mode, stop);
                self.replace(history);
            }
            Fact::Spent { .. } | Fact::Returned { .. } => {}
            Fact::Delegated { call_id } => self.mark(&call_id, CallState::Delegated),
            Fact::Reply { message, stop, spent } => {
                self.meter.note_usage(spent.usage);
                let open: HashMap<_, _> =
                    message.tool_calls().map(|call| (call.id.clone(), CallState::Waiting)).collect();
                if !open.is_empty() {
                    self.round = Some(Round { reply: message.clone(), stop, open, results: HashMap::new() });
                }
                self.push(message);
                self.stop = Some(stop);
            }
            Fact::Deferred(request) => self.mark(&request.call_id.clone(), CallState::Deferred(Box::new(request))),
            Fact::Decided { call_id, decision, preview } => match decision {
                Decision::Allow => self.mark(&call_id, CallState::Allowed(preview)),
                Decision::Deny(reason) => self.mark(&call_id, CallState::Denied(reason)),
                Decision::Defer => {}
            },
            Fact::CallStarted { call_id } => self.mark(&call_id, CallState::Started),
            Fact::CallFinished(result) => self.finish_call(result),
            Fact::LoopWarning { text } => {
                self.push(Arc::new(Message::user(text)));
                self.repetition.note_warning();
            }
            Fact::Correction { text } => {
                self.push(Arc::new(Message::user(text)));
                self.stop = None;
            }
            Fact::RunEnded { outcome } => self.outcome = Some(outcome),
        }
    }

    /// Gives a new reply's calls ids that no other call in the session has. The same history gives the same ids.
    pub(crate) fn name_calls(&self, reply: &mut Message) {
        let mut taken = HashSet::new();
        let mut is_taken = |id: &String| id.is_empty() || self.call_ids.contains(id) || !taken.insert(id.clone());
        let calls = reply.parts.iter_mut().filter_map(|part| match &mut part.content {
            Content::ToolCall(call) => Some(call),
            _ => None,
        });
        // Given ids are set aside first, so that a made-up one never displaces them.
        let unnamed: Vec<_> = calls.filter(|call| is_taken(&call.id)).collect();
        let mut number = self.call_ids.len();
        for call in unnamed {
            while is_taken(&call.id) {
                number += 1;
                call.id = format!("call_{number}");
            }
        }
    }

    /// The model's latest answer to the latest prompt. One that paused and went on is joined up.
    pub(crate) fn answer(&self) -> String {
        text_of(self.latest_replies())
    }

    /// The messages that make up the answer.
    pub(crate) fn latest_replies(&self) -> &[Arc<Message>] {
        let mut turns = self.since_prompt().chunk_by(|one, next| one.role == next.role);
        turns.rfind(|turn| turn.iter().all(|message| message.role == Role::Assistant)).unwrap_or_default()
    }

    /// The latest prompt and all after it.
    pub(crate) fn since_prompt(&self) -> &[Arc<Message>] {
        self.request.first().and_then(|prompt| self.messages.get(*prompt..)).unwrap_or_default()
    }

    /// The session as a run that ended here would report it, without its text and messages.
    pub(crate) fn report(&self, session: String, outcome: Outcome, spent: Spending) -> RunReport {
        let Spending { steps, usage, cost, source } = spent;
        let (text, pending) = (String::new(), self.pending().cloned().collect());
        RunReport { outcome, session, text, pending, messages: Vec::new(), steps, usage, cost, source, error: None }
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.open_calls().filter_map(|(_, state)| match state {
            CallState::Deferred(request) => Some(&**request),
            _ => None,
        })
    }

    pub(super) fn open_calls(&self) -> impl Iterator<Item = (&ToolCall, &CallState)> {
        self.round.iter().flat_map(Round::open_calls)
    }

    fn add_to_request(&mut self, message: Arc<Message>) {
        self.request.push(self.messages.len());
        self.push(message);
        (self.stop, self.repetition) = (None, RepetitionWatch::default());
    }

    fn replace(&mut self, history: History) {
        (self.messages, self.meter, self.request) = (Arc::default(), Meter::default(), history.request);
        history.messages.into_iter().for_each(|message| self.push(message));
        // A memory whose block is gone may be recalled again.
        let blocks: Vec<_> = self.system.iter().map(String::as_str).chain(blocks_in(&self.messages)).collect();
        self.recalled.retain(|memory| blocks.iter().any(|block| shows(block, memory)));
    }

    fn push(&mut self, message: Arc<Message>) {
        self.meter.add(&message);
        self.call_ids.extend(message.tool_calls().map(|call| call.id.clone()));
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn mark(&mut self, call_id: &str, state: CallState) {
        if let Some(slot) = self.round.as_mut().and_then(|round| round.open.get_mut(call_id)) {
            *slot = state;
        }
    }

    fn finish_call(&mut self, result: ToolResult) {
        self.has_forgotten |= result.name == FORGET && !result.is_error;
        if let Some(round) = &mut self.round
            && round.open.remove(&result.call_id).is_some()
        {
            round.results.insert(result.call_id.clone(), result);
        }
        let Some(Round { reply, mut results, .. }) = self.round.take_if(|round| round.open.is_empty()) else { return };
        let results = Message::new(Role::User, reply.tool_calls().filter_map(|call| results.remove(&call.id)));
        self.repetition.observe(&reply, &results);
        self.push(Arc::new(results));
        self.stop = self.stop.filter(|stop| *stop == StopReason::Refusal);
        for text in std::mem::take(&mut self.held_back) {
            self.add_to_request(Arc::new(Message::user(text)));
        }
    }
}
