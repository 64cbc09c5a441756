//! The gate that every mutating call passes.

use async_trait::async_trait;
use auto_impl::auto_impl;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Effect, Scope};

/// Decides whether a call that is not [`Effect::ReadOnly`] runs. An agent without one refuses them all.
///
/// ```
/// # use grump_core as grump;
/// use grump::{ApprovalRequest, Approver, Decision, async_trait};
///
/// struct DocsOnly;
///
/// #[async_trait]
/// impl Approver for DocsOnly {
///     async fn review(&self, request: &ApprovalRequest) -> Decision {
///         match request.arguments["path"].as_str() {
///             Some(path) if path.ends_with(".md") => Decision::Allow,
///             _ => Decision::deny("only Markdown files may change"),
///         }
///     }
/// }
/// ```
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Approver: Send + Sync {
    /// Decides one call. A panic counts as a refusal, and the future is dropped if the run is cancelled.
    async fn review(&self, request: &ApprovalRequest) -> Decision;

    /// Checks a call whose arguments were [edited](Decision::Edit), by this approver or from outside. `request` has
    /// the new arguments and their preview. Only [`Decision::Deny`] stops it, since someone has said yes already.
    ///
    /// By default this is [`review`](Self::review), so that your deny rules hold for edits too. An approver that asks
    /// a person should override it, or they are asked twice.
    async fn review_edit(&self, request: &ApprovalRequest) -> Decision {
        self.review(request).await
    }
}

/// A call that waits for a decision. Its arguments have passed the tool's own check, unless it names a `problem`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The session's id.
    pub session: String,
    /// The call's id. A decision holds for this call alone.
    pub call_id: String,
    /// The tool's name.
    pub tool: String,
    /// Exactly what the tool will be given.
    pub arguments: Value,
    /// What the tool says of this call. A blanket rule should not allow a [protected](Effect::is_protected) one.
    pub effect: Effect,
    /// What the call would do. It holds the model's text, so escape it before you display it.
    pub preview: Preview,
    /// Whom the run is for. The JSON form leaves out the default.
    #[serde(default, skip_serializing_if = "Scope::is_default")]
    pub scope: Scope,
    /// Whether the arguments are an earlier [edit](Decision::Edit). The model's own never come back after one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_edited: bool,
    /// Why that edit was refused, if it was. Edit the call again, or deny it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// The scope follows from the session. Leaving it out keeps a request that was saved without one the same request.
impl PartialEq for ApprovalRequest {
    fn eq(&self, other: &Self) -> bool {
        let Self { session, call_id, tool, arguments, effect, preview, scope: _, is_edited, problem } = self;
        *session == other.session
            && *call_id == other.call_id
            && *tool == other.tool
            && *arguments == other.arguments
            && *effect == other.effect
            && *preview == other.preview
            && *is_edited == other.is_edited
            && *problem == other.problem
    }
}

impl ApprovalRequest {
    /// A request for a mutating call that belongs to no session, for testing an approver.
    pub fn new(tool: impl Into<String>, arguments: Value, preview: Preview) -> Self {
        Self {
            session: String::new(),
            call_id: String::new(),
            tool: tool.into(),
            arguments,
            effect: Effect::Mutating,
            preview,
            scope: Scope::default(),
            is_edited: false,
            problem: None,
        }
    }

    /// What to show a person: the preview's text, or else the arguments. Escape it before you display it.
    pub fn describe(&self) -> String {
        match &self.preview {
            Preview::Text(text) | Preview::Diff(text) | Preview::Command(text) if !text.is_empty() => text.clone(),
            _ => format!("{:#}", self.arguments),
        }
    }
}

/// What a call would do, for a person to judge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preview {
    /// The arguments speak for themselves.
    #[default]
    None,
    /// A description in words.
    Text(String),
    /// A unified diff.
    Diff(String),
    /// A shell command, exactly as it will run.
    Command(String),
}

/// An approver's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Run it.
    Allow,
    /// Do not run it, and tell the model this reason.
    Deny(String),
    /// Decide later. The run ends as [`Outcome::Paused`](crate::Outcome::Paused), and the approver is asked again when
    /// it is [resumed](crate::Agent::resume). With no session store, this is a refusal.
    Defer,
    /// Run it with these arguments in place of the model's. They must pass the tool's schema and its own check, the
    /// hooks and [`Approver::review_edit`]. If they do not, the call is refused, or with an edit from
    /// [outside](crate::Sessions::decide) it waits again. The journal and the model are told what ran.
    Edit(Value),
}

impl Decision {
    /// A refusal with a reason for the model.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(reason.into())
    }
}

/// Who refused a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RefusedBy {
    /// The approver said no, or gave no answer.
    Approver,
    /// The run's [`Mode`](crate::Mode) allows no change, or the agent is [read-only](crate::AgentBuilder::read_only).
    Mode,
    /// A [`Hook`](crate::Hook) gave an error.
    Hook,
    /// The tool will not do it for anyone, as with a path outside its workspace.
    Tool,
}
