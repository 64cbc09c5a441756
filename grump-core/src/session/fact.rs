//! What a journal records.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Spending, legacy};
use crate::repair::Repairs;
use crate::wording::Wording;
use crate::{
    ApprovalRequest, AwaitedCall, Decision, Effect, Message, Mode, Outcome, Part, Preview, Recalled, RefusedBy,
    ResultKind, Scope, StopReason, ToolCall, ToolResult, prompts,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    /// A user's turn. The first also fixes the system prompt and any history that the caller brought.
    Prompt {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opening: Option<Box<Opening>>,
        message: Arc<Message>,
        mode: Mode,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        recalled: Vec<Recalled>,
        /// It only changes the mode, so the request before it still stands.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        goes_on: bool,
        /// Only if it has changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        setup: Option<Box<Setup>>,
        /// The calls that still waited, and were closed to make way for it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        closed: Vec<String>,
        /// The name of how the files stood.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        checkpoint: Option<String>,
    },
    /// A run with no prompt has another setup than the run before.
    Reconfigured {
        setup: Box<Setup>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        instructions: Vec<Part>,
    },
    Reply(Box<Reply>),
    /// From here on, requests to this model have these repairs.
    Repaired {
        model: String,
        repairs: Repairs,
    },
    /// A model call whose reply is no part of the conversation, such as a summary.
    Spent {
        model: String,
        spent: Spending,
    },
    /// A sub-agent's run ended. One that was killed has none of these, so totals go by its own journal.
    Returned {
        /// Unknown in a journal of version 1.
        #[serde(default)]
        call_id: Option<String>,
        model: String,
        spent: Spending,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pending: Vec<ApprovalRequest>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        awaited: Vec<AwaitedCall>,
    },
    /// The user added to the current request, or with a `wording` grump did.
    Steered {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        wording: Option<Wording>,
    },
    /// From here on the model sees this in place of all that came before.
    Compacted(History),
    /// The session starts as a copy of another.
    Forked(Box<Fork>),
    /// A sub-agent took this call up, in a session of its own.
    Delegated {
        call_id: String,
    },
    /// The approver put a decision off.
    Deferred(Box<ApprovalRequest>),
    /// The approver decided the call with this id, whose arguments the reply has fixed, on seeing `preview`.
    Decided {
        call_id: String,
        decision: Decision,
        preview: Preview,
        /// Unknown in a journal of version 1.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        effect: Option<Effect>,
    },
    /// A call that passed the gate is about to run.
    CallStarted {
        call_id: String,
        /// What it runs with, if that is not what the model gave.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        arguments: Option<Value>,
    },
    /// A tool has run, and its result comes from outside.
    Awaited(Box<AwaitedCall>),
    /// That result has come, and has yet to pass the hooks.
    Supplied(Box<ToolResult>),
    CallFinished(Box<FinishedCall>),
    /// The conversation goes on without the round's open calls. The model sees these in place of their results.
    Parked {
        placeholders: Vec<ToolResult>,
    },
    /// The agent that had the conversation no longer exists, so this one has it.
    Reassigned(HandOff),
    /// The model was told that it repeats itself.
    LoopWarning {
        text: String,
    },
    /// The model was told that its answer does not fit the caller's type.
    Correction {
        text: String,
    },
    /// The checkpoints around these calls, which differ.
    Changed {
        call_ids: Vec<String>,
        before: String,
        after: String,
    },
    Rewound(Box<Rewound>),
    /// The latest rewind no longer counts.
    RewindUndone {
        /// How the session stood before it.
        outcome: Option<Outcome>,
    },
    RunEnded {
        outcome: Outcome,
        /// Lets a list of what waits pass over other sessions without reading them.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_parked_calls: bool,
    },
}

/// The entries from a prompt on no longer count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rewound {
    /// That prompt's place among all of the journal's entries, from 0.
    pub(crate) to: usize,
    /// How the session stands now.
    pub(crate) outcome: Outcome,
    /// The calls that waited then. They may have run since, so they must not wait again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) closed: Vec<FinishedCall>,
    /// What the host took back with it, and needs in order to undo that.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) host: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub(crate) message: Arc<Message>,
    pub(crate) stop: StopReason,
    pub(crate) spent: Spending,
    /// Only if it has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) offer: Option<Arc<Offer>>,
    /// The tools that the model called though they were not offered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unoffered: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stop_detail: Option<String>,
    /// What it answers, after a turn that was no answer. A nudge that gets no reply leaves no trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) nudge: Option<Part>,
    /// The server refused the reasoning before it, so that is sent no more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) drops_reasoning: bool,
}

impl Reply {
    /// Calls that the host makes in the model's place.
    pub(crate) fn given(message: Message) -> Self {
        Self {
            message: Arc::new(message),
            stop: StopReason::ToolCalls,
            spent: Spending::default(),
            offer: None,
            unoffered: Vec::new(),
            stop_detail: None,
            nudge: None,
            drops_reasoning: false,
        }
    }
}

impl Fact {
    pub(crate) fn is_about_rewind(&self) -> bool {
        matches!(self, Self::Rewound(_) | Self::RewindUndone { .. })
    }

    /// A yes to a request that shows an edit is a yes to that edit.
    pub(crate) fn deciding(request: ApprovalRequest, decision: Decision) -> Self {
        let decision = match decision {
            Decision::Allow if request.is_edited => Decision::Edit(request.arguments),
            decision => decision,
        };
        Self::Decided { call_id: request.call_id, decision, preview: request.preview, effect: Some(request.effect) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub(crate) scope: Scope,
    #[serde(deserialize_with = "legacy::system_blocks")]
    pub(crate) system: Arc<[Part]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) history: Vec<Arc<Message>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) messages: Vec<Arc<Message>>,
    /// Where the messages of the current request stand.
    pub(crate) request: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fork {
    pub(crate) from: String,
    pub(crate) scope: Scope,
    #[serde(deserialize_with = "legacy::system_blocks")]
    pub(crate) system: Arc<[Part]>,
    pub(crate) mode: Mode,
    pub(crate) history: History,
    pub(crate) stop: Option<StopReason>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) recalled: Vec<Recalled>,
    #[serde(default)]
    pub(crate) setup: Setup,
    #[serde(default)]
    pub(crate) offer: Option<Arc<Offer>>,
    #[serde(default)]
    pub(crate) agent: AgentPath,
    #[serde(default)]
    pub(crate) memos: BTreeMap<String, Value>,
    /// How the calls that the history shows as waiting have ended.
    #[serde(default)]
    pub(crate) late_results: Vec<ToolResult>,
}

/// The names of the hand-offs that lead to an agent. It is empty for the agent that is run.
pub(crate) type AgentPath = Vec<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HandOff {
    pub(crate) to: AgentPath,
    pub(crate) system: Arc<[Part]>,
}

/// What a run was started with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Setup {
    pub(crate) model: Option<String>,
    /// The host's own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) settings: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "Overrides::is_empty")]
    pub(crate) overrides: Overrides,
}

/// A run's own settings, which still hold when it is resumed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Overrides {
    pub(crate) instructions: Vec<String>,
    pub(crate) only_tools: Option<Vec<String>>,
    pub(crate) max_steps: Option<u32>,
    pub(crate) max_cost: Option<f64>,
    /// Of the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Arc<Value>>,
    #[serde(flatten)]
    pub(crate) code: OwnCode,
}

/// Which of a run's own settings are code, which a later run must be given again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct OwnCode {
    pub(crate) has_model: bool,
    pub(crate) has_approver: bool,
    pub(crate) has_tools: bool,
    /// Only if the agent computes its instructions or its tools, which may go by the state.
    pub(crate) has_state: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_validator: bool,
}

impl OwnCode {
    /// The name of a setting that it has and `later` lacks.
    pub(crate) fn missing_from(self, later: Self) -> Option<&'static str> {
        let settings = [
            ("model", self.has_model, later.has_model),
            ("approver", self.has_approver, later.has_approver),
            ("tools", self.has_tools, later.has_tools),
            ("state", self.has_state, later.has_state),
            ("validate", self.has_validator, later.has_validator),
        ];
        settings.into_iter().find(|(_, was_given, is_given)| *was_given && !is_given).map(|(name, ..)| name)
    }
}

impl Overrides {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a request put before the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offer {
    /// The names that the model saw.
    pub(crate) tools: Vec<String>,
    /// Changes with the agent and with any of its tools.
    pub(crate) prefix: String,
    /// Whether the model's signed reasoning holds only while `prefix` stays the same.
    pub(crate) binds_reasoning: bool,
}

/// A call's result, with all that must be journalled in the same step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FinishedCall {
    #[serde(flatten)]
    pub(crate) result: ToolResult,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) refusal: Option<Refusal>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) memos: BTreeMap<String, Value>,
    /// It takes effect when the round ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hand_off: Option<HandOff>,
    /// How the model is told, if the call was parked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) late_note: Option<Part>,
    /// They follow the round's results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) instructions: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) by: RefusedBy,
    pub(crate) reason: String,
}

impl FinishedCall {
    pub(crate) fn of_loop(call: &ToolCall, kind: ResultKind, text: impl Into<String>) -> Self {
        ToolResult::of_loop(call, kind, text).into()
    }

    pub(crate) fn refused(call: &ToolCall, by: RefusedBy, reason: String) -> Self {
        let denied = Self::of_loop(call, ResultKind::Refused(by), prompts::denial(&reason));
        Self { refusal: Some(Refusal { by, reason }), ..denied }
    }
}

impl From<ToolResult> for FinishedCall {
    fn from(result: ToolResult) -> Self {
        Self {
            result,
            refusal: None,
            memos: BTreeMap::new(),
            hand_off: None,
            late_note: None,
            instructions: Vec::new(),
        }
    }
}
