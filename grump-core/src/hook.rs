//! The host's own code around each model call and tool call.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use auto_impl::auto_impl;
use futures::FutureExt;

use crate::tool::CallerState;
use crate::{Request, Response, ResultKind, Scope, ToolCall, ToolResult};

/// Why a hook stops a call. Text and errors convert into it, and
/// [`AgentError::hook_error`](crate::AgentError::hook_error) gives an error back as its own type.
pub type HookError = Box<dyn std::error::Error + Send + Sync>;

/// Sees, changes or stops calls. Hooks run in the order in which they were added, also for summaries and
/// [sub-agents](crate::AgentBuilder::agent_tool). A panic counts as an error.
///
/// ```
/// # use grump_core as grump;
/// use grump::{Hook, HookContext, HookError, ToolCall, ToolResult, async_trait, mask_secrets};
///
/// struct Mask;
///
/// #[async_trait]
/// impl Hook for Mask {
///     async fn after_tool(&self, _: &ToolCall, result: &mut ToolResult, _: &HookContext) -> Result<(), HookError> {
///         result.text = mask_secrets(&result.text).into_owned();
///         Ok(())
///     }
/// }
/// ```
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Hook: Send + Sync {
    /// May change this one request, which leaves the session as it is. An error fails the run, which can be resumed.
    ///
    /// - It gets the request whole, after recall and compaction. What it adds is not stored, recalled from, summarised
    ///   or counted towards the window, and what it takes out is still in the next request.
    /// - It also gets each request for a summary, which has no tools.
    /// - A tool that it takes out does not run in that step. One that it adds has nothing behind it: use a
    ///   [`Toolset`](crate::Toolset) for that.
    /// - Make the same change each time, or the provider's cache is lost.
    async fn before_model(&self, _request: &mut Request, _cx: &HookContext) -> Result<(), HookError> {
        Ok(())
    }

    /// May change a reply before it is stored, though its deltas have been shown. An error drops it and fails the run.
    async fn after_model(&self, _response: &mut Response, _cx: &HookContext) -> Result<(), HookError> {
        Ok(())
    }

    /// Runs before the approver is asked, and again if the call is resumed or edited. An error refuses the call.
    async fn before_tool(&self, _call: &ToolCall, _cx: &HookContext) -> Result<(), HookError> {
        Ok(())
    }

    /// May change what a call that ran came to, before it is stored. An error withholds that from the model.
    ///
    /// A result [from outside](crate::Sessions::supply) is in the journal already, and passes here before the model
    /// sees it.
    async fn after_tool(&self, _call: &ToolCall, _result: &mut ToolResult, _cx: &HookContext) -> Result<(), HookError> {
        Ok(())
    }
}

/// The view of a run that hooks, toolsets and computed instructions get. The default belongs to no run, for calling a hook in a test.
#[derive(Clone, Debug, Default)]
pub struct HookContext {
    pub(crate) session: String,
    pub(crate) scope: Scope,
    pub(crate) state: CallerState,
    pub(crate) has_only_named_tools: bool,
    /// The tools of the open calls that a toolset is asked for.
    pub(crate) called_tools: Vec<String>,
}

impl HookContext {
    /// The session's id.
    pub fn session(&self) -> &str {
        &self.session
    }

    /// Whom the run is for.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The same as [`ToolContext::state`](crate::ToolContext::state).
    pub fn state<T: Any>(&self) -> Option<&T> {
        self.state.get()
    }

    /// Adds a value for [`state`](Self::state).
    #[must_use]
    pub fn with_state(mut self, value: impl Any + Send + Sync) -> Self {
        self.state.insert(value);
        self
    }
}

/// One run's hooks.
pub(crate) struct Hooks {
    pub(crate) all: Vec<Arc<dyn Hook>>,
    pub(crate) cx: HookContext,
}

impl Hooks {
    pub(crate) async fn before_model(&self, request: &mut Request) -> Result<(), HookError> {
        for hook in &self.all {
            contain(hook.before_model(request, &self.cx)).await?;
        }
        Ok(())
    }

    pub(crate) async fn after_model(&self, response: &mut Response) -> Result<(), HookError> {
        for hook in &self.all {
            contain(hook.after_model(response, &self.cx)).await?;
        }
        Ok(())
    }

    pub(crate) async fn before_tool(&self, call: &ToolCall) -> Result<(), HookError> {
        for hook in &self.all {
            contain(hook.before_tool(call, &self.cx)).await?;
        }
        Ok(())
    }

    pub(crate) async fn after_tool(&self, call: &ToolCall, mut result: ToolResult) -> ToolResult {
        for hook in &self.all {
            if let Err(reason) = contain(hook.after_tool(call, &mut result, &self.cx)).await {
                let text = format!("It ran, but its result is withheld: {reason}");
                return ToolResult::of_loop(call, ResultKind::Failed, text);
            }
            result.call_id.clone_from(&call.id);
        }
        result
    }
}

/// Turns a panic in the host's code into its error.
pub(crate) async fn contain<T>(work: impl Future<Output = Result<T, HookError>>) -> Result<T, HookError> {
    let ended = AssertUnwindSafe(work).catch_unwind().await;
    ended.unwrap_or_else(|_| Err("a hook panicked".into()))
}
