//! What a run tells its watcher.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use crate::{
    ApprovalRequest, AwaitedCall, Citation, Decision, ProviderCall, ProviderResult, Recalled, RefusedBy, RetryNotice,
    RunReport, Source, Todo, ToolCall, ToolResult, Usage,
};

/// Something that happened in a run. As JSON it is an object whose `type` is the variant's name in snake case.
///
/// Some come only with [`Run::detailed_events`](crate::Run::detailed_events), and say so.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The run holds its session and begins.
    #[non_exhaustive]
    Started {
        /// The session's id.
        session: String,
    },
    /// The user [steered](crate::RunHandle::steer) the run. A [follower](crate::Follower) also gets each prompt as this.
    #[non_exhaustive]
    UserMessage {
        /// What they said.
        text: String,
    },
    /// Older rounds were replaced by a summary, or a large result was shrunk.
    #[non_exhaustive]
    Compacted {
        /// How many messages there were.
        before: usize,
        /// How many there are now.
        after: usize,
    },
    /// Memories were put before the model.
    #[non_exhaustive]
    Recalled {
        /// The memories, best first.
        memories: Vec<Recalled>,
    },
    /// More of the model's visible text.
    #[non_exhaustive]
    Text {
        /// The new piece.
        text: String,
        /// With detailed events: the stretch that it belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<TextId>,
    },
    /// More of the model's reasoning.
    #[non_exhaustive]
    Reasoning {
        /// The new piece.
        text: String,
        /// With detailed events: the stretch that it belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<TextId>,
    },
    /// The model call starts over. Discard its text and reasoning so far.
    Retry(Box<RetryNotice>),
    /// A model call ended.
    #[non_exhaustive]
    Usage {
        /// The model that answered.
        model: String,
        /// The tokens of this call.
        usage: Usage,
        /// Its cost in US dollars, if known.
        cost: Option<f64>,
        /// Where the reply came from.
        source: Source,
    },
    /// The model asked for a tool.
    ToolCall(ToolCall),
    /// The approver is about to be asked.
    ApprovalRequested(Box<ApprovalRequest>),
    /// The approver answered.
    #[non_exhaustive]
    ApprovalDecided {
        /// The call's id.
        call_id: String,
        /// The answer.
        decision: Decision,
    },
    /// A call was not allowed. Its result follows.
    #[non_exhaustive]
    CallRefused {
        /// The call's id.
        call_id: String,
        /// The tool's name.
        tool: String,
        /// Who refused.
        by: RefusedBy,
        /// What the model is told.
        reason: String,
    },
    /// A tool reported how it is going.
    #[non_exhaustive]
    ToolProgress {
        /// The call's id.
        call_id: String,
        /// What the tool said.
        text: String,
    },
    /// A call has its result.
    ToolResult(#[serde(serialize_with = "without_wording")] ToolResult),
    /// Something went wrong that does not end the run, such as a memory store that cannot be reached.
    #[non_exhaustive]
    Warning {
        /// What happened.
        message: String,
    },
    /// The run is over. Every stream ends with exactly one of these, even after a failure.
    Finished(Box<RunReport>),
    /// A call's result will come [from outside](crate::ToolOutput::later).
    ResultAwaited(Box<AwaitedCall>),
    /// A new prompt closed calls that waited or were approved. Their results came just before this.
    #[non_exhaustive]
    CallsClosed {
        /// The calls' ids.
        call_ids: Vec<String>,
    },
    /// The conversation [passed](crate::AgentBuilder::hand_off) to another agent.
    #[non_exhaustive]
    HandedOff {
        /// Its name, or nothing for the agent that was run.
        to: Option<String>,
    },
    /// With detailed events: a step begins, which is one reply and its calls. A run that takes up the open calls of a
    /// step begins it again, under the same number.
    #[non_exhaustive]
    StepStarted {
        /// Its number in the session, from 1.
        step: u32,
    },
    /// With detailed events: the step is over, or the run leaves it. Each start has one of these.
    #[non_exhaustive]
    StepFinished {
        /// Its number.
        step: u32,
    },
    /// With detailed events: anything that happens in a [sub-agent](crate::AgentBuilder::agent_tool), from its
    /// `Started` to its `Finished`. An event of a sub-agent's own sub-agent is wrapped twice.
    #[non_exhaustive]
    SubAgent {
        /// Its name as a tool.
        agent: String,
        /// The call that it works on.
        call_id: String,
        /// What happened.
        event: Box<Event>,
    },
    /// With detailed events: more of a call's arguments, as JSON text. Its [`ToolCall`](Self::ToolCall) follows with
    /// all of them, unless the reply starts over or fails. A call that the server gives no id of its own has none of these.
    #[non_exhaustive]
    ToolArguments {
        /// The call's id.
        call_id: String,
        /// The tool's name.
        tool: String,
        /// The new piece.
        text: String,
    },
    /// The provider called a [tool of its own](crate::ProviderTool).
    ProviderCall(Box<ProviderCall>),
    /// Such a call has its result.
    ProviderResult(Box<ProviderResult>),
    /// A reply cites a source. These come at its end, with their spans in the text of that reply.
    Citation(Box<Citation>),
    /// The model has written its [to-do list](crate::todo_list).
    #[non_exhaustive]
    Todos {
        /// The whole list.
        todos: Vec<Todo>,
    },
    /// For a [follower](crate::Follower): the session was [rewound](crate::Sessions::rewind), or that was undone.
    /// [`Sessions::get`](crate::Sessions::get) gives the conversation as it stands.
    #[non_exhaustive]
    Rewound {},
}

impl Event {
    #[doc(hidden)]
    pub fn warning(message: String) -> Self {
        Self::Warning { message }
    }
}

/// Names one unbroken stretch of text or of reasoning in a session. It is displayed as `step-index`.
///
/// A step that starts over uses its ids again. That is so after a [retry](Event::Retry), and in the next run after a
/// step that gave no reply, whose text is not in the session either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TextId {
    /// The step's number in the session, from 1.
    pub step: u32,
    /// The stretch's place in the reply, from 0.
    pub index: u32,
}

impl fmt::Display for TextId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.step, self.index)
    }
}

/// Which words are grump's matters only to recordings.
fn without_wording<S: Serializer>(result: &ToolResult, serializer: S) -> Result<S::Ok, S::Error> {
    if result.wording.is_none() {
        return result.serialize(serializer);
    }
    let mut plain = result.clone();
    plain.wording = None;
    plain.serialize(serializer)
}
