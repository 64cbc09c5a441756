//! The pure heart of the loop: folds a journal into a state and says what is next.

mod reading;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::files::Files;
use super::repetition::RepetitionWatch;
use super::timeline::Timeline;
use super::{
    AgentPath, CallState, Entry, Fact, FinishedCall, Fork, HandOff, History, Offer, Opening, OwnCode, Reply, Round,
    Setup,
};
use crate::memory::shown_in;
use crate::message::parts_of;
use crate::repair::Repairs;
use crate::tokens::Meter;
use crate::wording::{FORGET, Wording};
use crate::{
    Content, Decision, Message, Mode, Origin, Outcome, Part, Preview, Recalled, Role, Scope, StopReason, ToolResult,
};

/// A session, as far as its journal has been read.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub(crate) scope: Scope,
    pub(crate) mode: Mode,
    pub(crate) setup: Setup,
    /// Who has the conversation.
    pub(crate) agent: AgentPath,
    pub(crate) system: Arc<[Part]>,
    /// The texts of `system`, as a request holds them.
    pub(crate) system_texts: Arc<[String]>,
    /// That of the latest reply.
    pub(crate) offer: Option<Arc<Offer>>,
    pub(crate) messages: Arc<Vec<Arc<Message>>>,
    /// Every memory that the model has been shown unasked.
    pub(crate) recalled: Vec<Recalled>,
    /// Where the latest prompt, and what the user has added since, stand in `messages`.
    pub(crate) request: Vec<usize>,
    /// Whether a memory was erased for the latest prompt. Compaction may have taken that call out of `messages`.
    pub(crate) has_forgotten: bool,
    pub(crate) meter: Meter,
    pub(crate) files: Files,
    /// What tools keep with the session.
    pub(crate) memos: BTreeMap<String, Value>,
    /// By the model's name.
    repairs: BTreeMap<String, Repairs>,
    /// That of the latest reply.
    stop_detail: Option<String>,
    /// The user's prompts so far, with those that were rewound.
    pub(crate) prompts: u32,
    /// The replies so far, with those that were rewound.
    pub(crate) steps: u32,
    /// How the latest run ended, unless the session has moved on since.
    pub(crate) outcome: Option<Outcome>,
    round: Option<Round>,
    /// Earlier rounds whose calls still wait, the oldest first.
    parked: Vec<Round>,
    /// Why the model stopped, while its reply is the latest word.
    stop: Option<StopReason>,
    /// What came during the open round, which must not come between calls and their results.
    held_back: Vec<(Addition, Message)>,
    call_ids: HashSet<String>,
    repetition: RepetitionWatch,
}

/// What a user's turn that is not a prompt does.
#[derive(Clone, Copy, Debug)]
enum Addition {
    /// It becomes part of the request, and is answered.
    Steering,
    /// It is answered.
    LateResult,
    /// It holds for whatever is answered next.
    Instructions,
}

/// What the driver must do.
#[derive(Debug)]
pub(crate) enum Next {
    CallModel,
    RunTools(Box<Round>),
    WarnOfLoop,
    Finish(Outcome),
}

impl State {
    pub(crate) fn next(&self) -> Next {
        if let Some(round) = &self.round {
            return Next::RunTools(Box::new(round.clone()));
        }
        match self.stop {
            Some(StopReason::Refusal) => Next::Finish(Outcome::Refused),
            Some(StopReason::Length) => Next::Finish(Outcome::OutputLimit),
            Some(StopReason::Pause) => Next::CallModel,
            Some(_) => Next::Finish(Outcome::Completed),
            None if self.repetition.is_stuck() => Next::Finish(Outcome::Looping),
            None if self.repetition.needs_warning() => Next::WarnOfLoop,
            None => Next::CallModel,
        }
    }

    pub(crate) fn apply(&mut self, mut fact: Fact) {
        self.files.fill_in(&mut fact);
        // An answer from outside leaves a paused run paused.
        if !matches!(fact, Fact::Decided { .. } | Fact::Supplied(_)) {
            self.outcome = None;
        }
        match fact {
            Fact::Prompt { opening, message, mode, recalled, goes_on, setup, closed: _, checkpoint: _ } => {
                if let Some(opening) = opening {
                    self.open(*opening);
                }
                if let Some(setup) = setup {
                    self.setup = *setup;
                }
                if !goes_on {
                    self.prompts = self.prompts.saturating_add(1);
                    self.request.clear();
                    self.has_forgotten = false;
                }
                self.mode = mode;
                self.add_to_request(message);
                self.recalled.extend(recalled);
            }
            Fact::Reconfigured { setup, instructions } => {
                self.setup = *setup;
                if !instructions.is_empty() {
                    self.add(Addition::Instructions, Message::new(Role::User, instructions));
                }
            }
            Fact::Steered { text, wording } => {
                let part = match wording {
                    Some(wording) => Part::worded(text, Origin::Host, wording),
                    None => text.into(),
                };
                self.add(Addition::Steering, Message::new(Role::User, [part]));
            }
            Fact::Reply(reply) => self.reply(*reply),
            Fact::Repaired { model, repairs } => {
                self.repairs.insert(model, repairs);
            }
            Fact::Compacted(history) => self.replace_history(history),
            Fact::Forked(fork) => self.copy(*fork),
            Fact::Returned { call_id: Some(call_id), pending, awaited, .. }
                if !pending.is_empty() || !awaited.is_empty() =>
            {
                self.mark(&call_id, CallState::DelegateWaits);
            }
            Fact::Spent { .. } | Fact::Returned { .. } | Fact::Changed { .. } => {}
            Fact::Delegated { call_id } => self.mark(&call_id, CallState::Delegated),
            Fact::Deferred(mut request) => {
                // Version 1 did not record it.
                request.scope = self.scope.clone();
                self.mark(&request.call_id.clone(), CallState::Deferred(request));
            }
            Fact::Decided { call_id, decision, preview, effect: _ } => self.decide(&call_id, decision, preview),
            Fact::CallStarted { call_id, arguments } => {
                if let Some(round) = self.round_of_mut(&call_id) {
                    round.start(&call_id, arguments);
                }
            }
            Fact::Awaited(call) => self.mark(&call.call_id.clone(), CallState::Awaited(call)),
            Fact::Supplied(result) => self.mark(&result.call_id.clone(), CallState::Supplied(result)),
            Fact::CallFinished(finished) => self.finish_call(*finished),
            Fact::Parked { placeholders } => self.park(placeholders),
            Fact::Reassigned(hand_off) => self.hand_off(hand_off),
            Fact::LoopWarning { text } => {
                self.push_from_host("loop_warning", text);
                self.repetition.note_warning();
            }
            Fact::Correction { text } => {
                self.push_from_host("correction", text);
                self.stop = None;
            }
            Fact::Rewound(rewound) => {
                for finished in rewound.closed {
                    self.finish_call(finished);
                }
                self.outcome = Some(rewound.outcome);
            }
            Fact::RewindUndone { outcome } => self.outcome = outcome,
            Fact::RunEnded { outcome, .. } => self.outcome = Some(outcome),
        }
    }

    /// Folds a whole journal, which is the only way to fold a rewind.
    pub(crate) fn of(entries: Vec<Entry>) -> Self {
        let mut state = Self::default();
        for (fact, stands) in Timeline::of(&entries).marking(entries) {
            if stands {
                state.apply(fact);
            } else {
                state.pass_over(fact);
            }
        }
        state
    }

    /// Keeps of a fact that was rewound only its owner, its settings, its files, and what must never be used twice.
    pub(super) fn pass_over(&mut self, mut fact: Fact) {
        self.files.fill_in(&mut fact);
        match fact {
            Fact::Prompt { opening, goes_on, setup, .. } => {
                self.prompts = self.prompts.saturating_add((!goes_on).into());
                match opening {
                    Some(opening) if opening.history.is_empty() => self.scope = opening.scope,
                    Some(opening) => self.open(*opening),
                    None => {}
                }
                if let Some(setup) = setup {
                    self.setup = *setup;
                }
            }
            Fact::Reconfigured { setup, .. } => self.setup = *setup,
            Fact::Reply(reply) => {
                self.steps = self.steps.saturating_add(1);
                self.call_ids.extend(reply.message.tool_calls().map(|call| call.id.clone()));
            }
            _ => {}
        }
    }

    fn open(&mut self, opening: Opening) {
        self.scope = opening.scope;
        self.set_system(opening.system);
        for message in opening.history {
            self.push(message);
        }
    }

    fn copy(&mut self, fork: Fork) {
        self.scope = fork.scope;
        self.mode = fork.mode;
        self.stop = fork.stop;
        self.recalled = fork.recalled;
        self.setup = fork.setup;
        self.offer = fork.offer;
        self.agent = fork.agent;
        self.memos = fork.memos;
        self.set_system(fork.system);
        self.replace_history(fork.history);
    }

    fn reply(&mut self, reply: Reply) {
        let Reply { message, stop, spent, offer, unoffered, stop_detail, nudge, drops_reasoning } = reply;
        if let Some(nudge) = nudge {
            self.push(Arc::new(Message::new(Role::User, [nudge])));
        }
        if drops_reasoning {
            self.remove_parts(|part| matches!(part.content, Content::Reasoning(_)), None);
        }
        if let Some(offer) = offer {
            let sent = self.messages_for(&offer.prefix, offer.binds_reasoning);
            self.set_messages(Arc::unwrap_or_clone(sent));
            self.offer = Some(offer);
        }
        // A provider that runs tools counts the prompt again after each.
        if message.provider_calls().next().is_none() {
            self.meter.note_usage(spent.usage);
        }
        self.round = Round::new(&message, stop);
        if let Some(round) = &mut self.round {
            round.agent.clone_from(&self.agent);
            round.offer.clone_from(&self.offer);
            round.unoffered = unoffered;
            // Its calls are the same whichever model hears how they end.
            round.needs = OwnCode { has_model: false, has_validator: false, ..self.setup.overrides.code };
        }
        self.push(message);
        self.stop = Some(stop);
        self.stop_detail = stop_detail;
        self.steps = self.steps.saturating_add(1);
    }

    fn decide(&mut self, call_id: &str, decision: Decision, seen: Preview) {
        match decision {
            Decision::Allow => self.mark(call_id, CallState::Allowed { seen, edit: None }),
            Decision::Edit(arguments) => self.mark(call_id, CallState::Allowed { seen, edit: Some(arguments) }),
            Decision::Deny(reason) => self.mark(call_id, CallState::Denied(reason)),
            Decision::Defer => {}
        }
    }

    fn finish_call(&mut self, finished: FinishedCall) {
        let FinishedCall { result, memos, hand_off, late_note, instructions, refusal: _ } = finished;
        self.memos.extend(memos);
        self.has_forgotten |= result.name == FORGET && !result.is_error;
        if let Some(note) = late_note {
            let images = result.images.iter().cloned().map(Part::from);
            let files = images.chain(result.attachments.iter().cloned().map(Part::from));
            let parts = [note].into_iter().chain(files.map(|part| part.with_origin(Origin::Host)));
            self.add(Addition::LateResult, Message::new(Role::User, parts));
        }
        if !instructions.is_empty() {
            self.add(Addition::Instructions, Message::new(Role::User, instructions));
        }
        if let Some(round) = self.round_of_mut(&result.call_id) {
            if hand_off.is_some() {
                round.hand_off = hand_off;
            }
            round.finish(result);
        }
        self.parked.retain(|round| !round.is_over());
        self.end_round_if_over();
    }

    fn park(&mut self, placeholders: Vec<ToolResult>) {
        if let Some(round) = &mut self.round {
            self.parked.push(round.park(placeholders));
        }
        self.end_round_if_over();
    }

    fn end_round_if_over(&mut self) {
        let Some(mut round) = self.round.take_if(|round| round.is_over()) else { return };
        let results = round.take_results();
        self.repetition.observe(&round.reply, &results);
        self.push(Arc::new(results));
        self.stop = self.stop.filter(|stop| *stop == StopReason::Refusal);
        if let Some(hand_off) = round.hand_off {
            self.hand_off(hand_off);
        }
        for (addition, message) in std::mem::take(&mut self.held_back) {
            self.add(addition, message);
        }
    }

    /// The new system prompt has the instructions that hold now, so earlier ones leave the history.
    fn hand_off(&mut self, hand_off: HandOff) {
        self.agent = hand_off.to;
        self.set_system(hand_off.system);
        self.remove_parts(|part| part.origin() == Origin::Instructions, Some(withdrawn_instructions()));
    }

    /// Every message keeps its place. One that is left with nothing gets `filler`.
    fn remove_parts(&mut self, is_removed: fn(&Part) -> bool, filler: Option<Part>) {
        let mut messages = self.messages.to_vec();
        for message in messages.iter_mut().filter(|message| message.parts.iter().any(is_removed)) {
            let parts = &mut Arc::make_mut(message).parts;
            parts.retain(|part| !is_removed(part));
            if parts.is_empty() {
                parts.extend(filler.clone());
            }
        }
        self.set_messages(messages);
    }

    fn add(&mut self, addition: Addition, message: Message) {
        if self.round.is_some() {
            self.held_back.push((addition, message));
            return;
        }
        match addition {
            Addition::Steering => self.add_to_request(Arc::new(message)),
            Addition::LateResult => self.push_for_answer(Arc::new(message)),
            Addition::Instructions => self.push(Arc::new(message)),
        }
    }

    fn add_to_request(&mut self, message: Arc<Message>) {
        self.request.push(self.messages.len());
        self.push_for_answer(message);
    }

    fn push_for_answer(&mut self, message: Arc<Message>) {
        self.push(message);
        self.stop = None;
        self.repetition = RepetitionWatch::default();
    }

    fn push_from_host(&mut self, name: &str, text: String) {
        let part = Part::worded(text, Origin::Host, Wording::named(name));
        self.push(Arc::new(Message::new(Role::User, [part])));
    }

    fn push(&mut self, message: Arc<Message>) {
        self.meter.add(&message);
        self.call_ids.extend(message.tool_calls().map(|call| call.id.clone()));
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn replace_history(&mut self, history: History) {
        self.request = history.request;
        for repairs in self.repairs.values_mut() {
            repairs.note_compaction();
        }
        self.set_messages(history.messages);
        // A memory whose block is gone may be recalled again.
        let shown: HashSet<_> = shown_in(self.system.iter().chain(parts_of(&self.messages))).collect();
        self.recalled.retain(|memory| shown.contains(memory.text.as_str()));
    }

    fn set_messages(&mut self, messages: Vec<Arc<Message>>) {
        self.messages = Arc::default();
        self.meter = Meter::default();
        for message in messages {
            self.push(message);
        }
    }

    fn set_system(&mut self, system: Arc<[Part]>) {
        self.system_texts = system.iter().filter_map(Part::as_text).map(str::to_owned).collect();
        self.system = system;
    }

    fn mark(&mut self, call_id: &str, state: CallState) {
        if let Some(round) = self.round_of_mut(call_id) {
            round.mark(call_id, state);
        }
    }

    fn round_of_mut(&mut self, call_id: &str) -> Option<&mut Round> {
        self.round.iter_mut().chain(&mut self.parked).find(|round| round.is_open(call_id))
    }
}

fn withdrawn_instructions() -> Part {
    Part::worded("(Instructions for an earlier agent stood here.)", Origin::Host, Wording::named("withdrawn"))
}
