//! A stored session, for people to look at.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::round::is_answered;
use super::timeline::Timeline;
use super::{Entry, Fact, Spending, State};
use crate::{
    ApprovalRequest, AwaitedCall, Content, Message, Mode, Origin, Outcome, Part, Scope, Source, Timestamp, ToolResult,
    Usage,
};

/// A stored session as it stood when it was read. Get one from [`Sessions`](crate::Sessions).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Session {
    /// Its id.
    pub id: String,
    /// Whose it is.
    pub scope: Scope,
    /// The mode of its latest prompt.
    pub mode: Mode,
    /// Where it stands.
    pub status: SessionStatus,
    /// When it began.
    pub started: Timestamp,
    /// When it was last written to.
    pub updated: Timestamp,
    /// The user's own words in each prompt that was not [rewound](crate::Sessions::rewind).
    pub prompts: Vec<String>,
    /// The model's last words on the latest prompt.
    pub text: String,
    /// The calls that wait for a [decision](crate::Sessions::decide), with those of its sub-agents.
    pub pending: Vec<ApprovalRequest>,
    /// The calls that wait for a [result](crate::Sessions::supply), with those of its sub-agents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<AwaitedCall>,
    /// Whether a decision or a result has come that waits for the session to be [resumed](crate::Agent::resume).
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_ready: bool,
    /// The agent that it was [handed](crate::AgentBuilder::hand_off) to, if that still has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The [name](crate::ModelInfo::name) of the model that it last ran with.
    pub model: Option<String>,
    /// The tools that the model was last offered.
    pub tools: Vec<String>,
    /// The latest value of each of the host's [settings](crate::AgentBuilder::session_setting).
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Value>,
    /// All that the model was sent and said, including what was compacted. It is left out of the JSON form.
    /// To show it to its user, take the [`conversation`](Self::conversation).
    #[serde(skip)]
    pub messages: Vec<Arc<Message>>,
    /// The model calls of all its runs, with those of its sub-agents.
    pub steps: u32,
    /// Their tokens.
    pub usage: Usage,
    /// Their cost in US dollars, unless that is unknown for any.
    pub cost: Option<f64>,
    /// The least real source among its replies.
    pub source: Source,
    /// The results of calls that ended after the conversation had gone on, by their ids.
    #[serde(skip)]
    pub(super) late_results: HashMap<String, ToolResult>,
}

/// Where a [`Session`] stands. As JSON it is `"running"`, `"interrupted"` or the outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SessionStatus {
    /// A run holds it.
    Running,
    /// Its latest run never ended, as when its process was killed. It can be resumed.
    Interrupted,
    /// Its latest run ended like this.
    #[serde(untagged)]
    Ended(Outcome),
}

impl fmt::Display for SessionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running => f.write_str("running"),
            Self::Interrupted => f.write_str("interrupted"),
            Self::Ended(outcome) => outcome.fmt(f),
        }
    }
}

impl Session {
    /// The conversation as its user saw it: their words, and the model's replies with their calls and results.
    ///
    /// Memories, notices of a mode, instructions, summaries and the loop's own remarks are left out. A call that was
    /// [kept waiting](crate::AgentBuilder::keep_waiting_calls) has its real result once there is one.
    pub fn conversation(&self) -> Vec<Message> {
        let as_seen = |part: &Part| match &part.content {
            Content::ToolResult(result) => self.late_results.get(&result.call_id).unwrap_or(result).clone().into(),
            _ => part.clone(),
        };
        let mut conversation = Vec::new();
        for message in &self.messages {
            let parts: Vec<_> =
                message.parts.iter().filter(|part| part.origin() == Origin::Author).map(as_seen).collect();
            if !parts.is_empty() {
                conversation.push(Message { role: message.role, parts, model: message.model.clone() });
            }
        }
        conversation
    }

    /// Counts what a sub-agent spent.
    pub(super) fn add_spending(&mut self, child: &Self) {
        let mut total = self.spending();
        total += child.spending();
        self.steps = total.steps;
        self.usage = total.usage;
        self.cost = total.cost;
        self.source = total.source;
    }

    fn spending(&self) -> Spending {
        Spending { steps: self.steps, usage: self.usage, cost: self.cost, source: self.source }
    }

    /// The session with its state, or nothing if there are no entries.
    pub(super) fn fold(id: &str, entries: Vec<Entry>, is_claimed: bool) -> Option<(Self, State)> {
        let started = entries.first()?.at();
        let updated = entries.last()?.at();
        let mut state = State::default();
        let mut record = Record::default();
        for (fact, stands) in Timeline::of(&entries).marking(entries) {
            if stands {
                record.apply(fact, &mut state);
            } else {
                record.pass_over(fact, &mut state);
            }
        }
        let ended = state.outcome.map_or(SessionStatus::Interrupted, SessionStatus::Ended);
        let session = Self {
            id: id.to_owned(),
            scope: state.scope.clone(),
            mode: state.mode,
            status: if is_claimed { SessionStatus::Running } else { ended },
            started,
            updated,
            prompts: record.prompts,
            text: state.answer(),
            pending: state.pending().cloned().collect(),
            awaited: state.awaited().cloned().collect(),
            is_ready: !is_claimed && state.rounds().any(|round| is_answered(round, state.mode)),
            agent: state.agent_name(),
            model: record.model,
            tools: state.offer.as_ref().map(|offer| offer.tools.clone()).unwrap_or_default(),
            settings: state.setup.settings.clone(),
            messages: record.messages,
            steps: record.spent.steps,
            usage: record.spent.usage,
            cost: record.spent.cost,
            source: record.spent.source,
            late_results: record.late_results,
        };
        Some((session, state))
    }
}

/// What a state forgets as it goes.
#[derive(Default)]
struct Record {
    prompts: Vec<String>,
    messages: Vec<Arc<Message>>,
    late_results: HashMap<String, ToolResult>,
    model: Option<String>,
    spent: Spending,
}

impl Record {
    /// What was spent on a rewound prompt is still spent.
    fn pass_over(&mut self, fact: Fact, state: &mut State) {
        match &fact {
            Fact::Reply(reply) => self.spent += reply.spent,
            Fact::Spent { spent, .. } => self.spent += *spent,
            _ => {}
        }
        let known = state.messages.len();
        state.pass_over(fact);
        if state.setup.model.is_some() {
            self.model.clone_from(&state.setup.model);
        }
        self.messages.extend(state.messages.iter().skip(known).cloned());
    }

    fn apply(&mut self, mut fact: Fact, state: &mut State) {
        state.files.fill_in(&mut fact);
        let mut known = state.messages.len();
        let model_set_up = state.setup.model.clone();
        match &fact {
            Fact::Prompt { message, .. } => self.prompts.push(message.own_words()),
            Fact::Forked(fork) => {
                let prompt = fork.history.request.first().and_then(|position| fork.history.messages.get(*position));
                self.prompts.extend(prompt.map(|message| message.own_words()));
                self.late_results =
                    fork.late_results.iter().map(|result| (result.call_id.clone(), result.clone())).collect();
            }
            Fact::Reply(reply) => {
                self.spent += reply.spent;
                self.model.clone_from(&reply.message.model);
            }
            Fact::Spent { spent, .. } => self.spent += *spent,
            Fact::CallFinished(finished) if finished.late_note.is_some() => {
                self.late_results.insert(finished.result.call_id.clone(), finished.result.clone());
            }
            Fact::Compacted(history) => known = history.messages.len(),
            _ => {}
        }
        state.apply(fact);
        if state.setup.model != model_set_up {
            self.model.clone_from(&state.setup.model);
        }
        self.messages.extend(state.messages.iter().skip(known).cloned());
    }
}
