//! What can be read off a state.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Next, State};
use crate::message::{parts_of, text_of};
use crate::prompts::{add_edit_notice, late_result};
use crate::repair::Repairs;
use crate::session::{CallState, Fact, FinishedCall, Fork, History, Round};
use crate::tokens::tokens_of;
use crate::{ApprovalRequest, AwaitedCall, Content, Message, ModelInfo, Part, Role, StopReason, ToolCall, ToolResult};

impl State {
    /// The system prompt and the history, with no tools or settings.
    pub(crate) fn as_request(&self) -> crate::Request {
        crate::Request {
            system: self.system_texts.clone(),
            system_origins: self.system.clone(),
            messages: self.messages.clone(),
            ..crate::Request::default()
        }
    }

    pub(crate) fn stop(&self) -> Option<StopReason> {
        self.stop
    }

    /// Why the model stopped, in its server's words, while its reply is the latest word.
    pub(crate) fn stop_detail(&self) -> Option<&String> {
        self.stop_detail.as_ref().filter(|_| self.stop.is_some())
    }

    pub(crate) fn repairs_for(&self, model: &ModelInfo) -> Repairs {
        let known = self.repairs.iter().find(|(name, _)| model.has_name(name));
        known.map(|(_, repairs)| repairs.clone()).unwrap_or_default()
    }

    /// The round that the conversation stands at.
    pub(crate) fn round(&self) -> Option<&Round> {
        self.round.as_ref()
    }

    pub(crate) fn parked(&self) -> &[Round] {
        &self.parked
    }

    /// Every round with open calls, the oldest first.
    pub(crate) fn rounds(&self) -> impl DoubleEndedIterator<Item = &Round> {
        self.parked.iter().chain(&self.round)
    }

    pub(crate) fn round_of(&self, call_id: &str) -> Option<&Round> {
        self.rounds().rfind(|round| round.is_open(call_id))
    }

    pub(crate) fn open_calls(&self) -> impl Iterator<Item = (&ToolCall, &CallState)> {
        self.rounds().flat_map(Round::open_calls)
    }

    pub(crate) fn pending(&self) -> impl Iterator<Item = &ApprovalRequest> {
        self.open_calls().filter_map(|(_, state)| match state {
            CallState::Deferred(request) => Some(&**request),
            _ => None,
        })
    }

    pub(crate) fn awaited(&self) -> impl Iterator<Item = &AwaitedCall> {
        self.open_calls().filter_map(|(_, state)| match state {
            CallState::Awaited(call) => Some(&**call),
            _ => None,
        })
    }

    /// Whether a run with no prompt would find anything to do.
    pub(crate) fn has_work(&self) -> bool {
        !self.parked.is_empty() || !matches!(self.next(), Next::Finish(_))
    }

    /// The history for a request with this [prefix](crate::session::Offer::prefix), without any reasoning that the change makes invalid.
    pub(crate) fn messages_for(&self, prefix: &str, binds_reasoning: bool) -> Arc<Vec<Arc<Message>>> {
        if !binds_reasoning || self.offer.as_ref().is_none_or(|offer| offer.prefix == prefix) {
            return self.messages.clone();
        }
        let unbind =
            |message: &Arc<Message>| if message.is_bound() { Arc::new(message.unbound()) } else { message.clone() };
        Arc::new(self.messages.iter().map(unbind).collect())
    }

    /// The instructions of this name that the model was given last.
    pub(crate) fn instructions(&self, name: &str) -> Option<&Part> {
        self.told().rfind(|part| part.is_instructions_named(name))
    }

    /// Whether these are the latest under their name, counting those that wait for the round to end.
    fn has_instructions(&self, part: &Part) -> bool {
        let Some(wording) = part.wording() else { return false };
        let held_back = self.held_back.iter().flat_map(|(_, message)| &message.parts);
        let latest = self.told().chain(held_back).rfind(|known| known.is_instructions_named(&wording.name));
        latest.is_some_and(|known| known.as_text() == part.as_text())
    }

    /// An estimate for the latest prompt, and what the user has added since.
    pub(crate) fn request_tokens(&self) -> u64 {
        self.request.iter().filter_map(|position| self.messages.get(*position)).map(|message| tokens_of(message)).sum()
    }

    /// All that the model sees, the oldest first.
    pub(crate) fn told(&self) -> impl DoubleEndedIterator<Item = &Part> + Clone {
        self.system.iter().chain(parts_of(&self.messages))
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

    /// Whether a call with this id in the next reply would keep it.
    pub(crate) fn is_new_call_id(&self, id: &str) -> bool {
        !id.is_empty() && !self.call_ids.contains(id)
    }

    /// The answer without what the model said before it last used a provider's tool.
    pub(crate) fn final_words(&self) -> String {
        let parts: Vec<_> = parts_of(self.latest_replies()).collect();
        let stretches = parts.rsplit(|part| part.provider_work.is_some());
        let mut texts = stretches.map(|parts| parts.iter().filter_map(|part| part.as_text()).collect::<String>());
        texts.find(|text| !text.trim().is_empty()).unwrap_or_default()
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

    /// The name of the agent that has the conversation, unless that is the one that is run.
    pub(crate) fn agent_name(&self) -> Option<String> {
        self.agent.last().cloned()
    }

    /// The fact that gives `result` to its call, with what the model must be told besides.
    pub(crate) fn finishing(&self, call: &ToolCall, mut finished: FinishedCall) -> Fact {
        let Some(round) = self.round_of(&call.id) else { return Fact::CallFinished(Box::new(finished)) };
        // A result that is played from a recording has its notice.
        if let Some(arguments) = round.edit(&call.id).filter(|_| finished.result.edited_arguments.is_none()) {
            add_edit_notice(&mut finished.result, arguments);
            finished.result.edited_arguments = Some(Box::new(arguments.clone()));
        }
        finished.instructions.retain(|part| !self.has_instructions(part));
        if round.is_parked {
            finished.late_note = Some(late_result(call, &finished.result));
        }
        Fact::CallFinished(Box::new(finished))
    }

    /// What a copy of the session starts from. No call may be open.
    pub(in crate::session) fn into_fork(self, from: &str, late_results: Vec<ToolResult>) -> Fork {
        Fork {
            from: from.to_owned(),
            scope: self.scope,
            system: self.system,
            mode: self.mode,
            history: History { messages: Arc::unwrap_or_clone(self.messages), request: self.request },
            stop: self.stop,
            recalled: self.recalled,
            setup: self.setup,
            offer: self.offer,
            agent: self.agent,
            memos: self.memos,
            late_results,
        }
    }
}
