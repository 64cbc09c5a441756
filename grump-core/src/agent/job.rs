//! One tool call on its way through the hooks and the tool.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;
use tracing::{Instrument, Span};

use super::driver::Driver;
use super::spans::Spans;
use crate::hook::Hooks;
use crate::outbox::Outbox;
use crate::wording::{THE_ARGUMENTS, UNKNOWN_TOOL};
use crate::{Effect, Event, Preview, RefusedBy, Tool, ToolCall, ToolContext, ToolError, ToolResult};

/// Well inside the depth at which JSON stops being read, so a journal entry that holds the arguments can be decoded.
const MAX_ARGUMENT_DEPTH: usize = 100;
pub(super) const INTERRUPTED: &str =
    "Interrupted while it ran. It may have had effects, so check before you call it again.";
pub(super) const INTERRUPTED_READ: &str = "Interrupted before it finished. It changed nothing.";

/// A call to a known tool, with arguments that are a JSON object.
pub(super) struct Job {
    pub(super) call: ToolCall,
    pub(super) args: Value,
    pub(super) effect: Effect,
    pub(super) cx: ToolContext,
    tool: Arc<dyn Tool>,
    hooks: Arc<Hooks>,
    outbox: Outbox,
    spans: Spans,
}

impl Driver {
    /// The error is what the model is told.
    pub(super) fn job(&self, call: &ToolCall) -> Result<Job, String> {
        let settings = &self.run.settings;
        let Some(tool) = settings.tools.get(&call.name).cloned() else {
            let names: Vec<_> = settings.template.tools.iter().map(|spec| spec.name.as_str()).collect();
            return Err(format!("{UNKNOWN_TOOL} {:?}. The tools are: [{}].", call.name, names.join(", ")));
        };
        let args = call.parsed_arguments().map_err(|error| format!("{THE_ARGUMENTS} are not valid JSON: {error}."))?;
        if !args.is_object() {
            return Err(format!("{THE_ARGUMENTS} must be a JSON object."));
        }
        if depth(&args) > MAX_ARGUMENT_DEPTH {
            return Err(format!("{THE_ARGUMENTS} are nested more than {MAX_ARGUMENT_DEPTH} deep."));
        }
        let effect = catch_unwind(AssertUnwindSafe(|| tool.effect(&args))).map_err(|panic| panicked(&*panic))?;
        let cx = ToolContext {
            session: self.session.clone(),
            call_id: call.id.clone(),
            state: self.run.state.clone(),
            cancel: self.run.cancel.child(),
            outbox: Some(self.outbox.clone()),
        };
        // Arguments can be large, so their text is copied only if something will read it.
        let is_read = settings.spans.has_content || !self.hooks.all.is_empty();
        let call = if is_read { call.clone() } else { ToolCall::new(&call.id, &call.name, "") };
        Ok(Job {
            call,
            tool,
            args,
            effect,
            cx,
            hooks: self.hooks.clone(),
            outbox: self.outbox.clone(),
            spans: settings.spans,
        })
    }
}

impl Job {
    /// The preview, or the result of a call that cannot run. Nothing, if the run is cancelled before the check ends.
    pub(super) async fn prepare(&self) -> Option<Result<Preview, ToolResult>> {
        if self.cx.cancel.is_cancelled() {
            return None;
        }
        let check = async {
            let refused = |reason: String| refuse(&self.outbox, &self.call, RefusedBy::Hook, &reason);
            self.hooks.before_tool(&self.call).await.map_err(refused)?;
            contain(async { self.tool.prepare(&self.args, &self.cx).await }).await.map_err(|error| self.failure(&error))
        };
        self.cx.cancel.guard(check).await
    }

    /// Nothing, if the run is cancelled before the call starts.
    pub(super) async fn read(self) -> Option<ToolResult> {
        Some(match self.prepare().await? {
            Ok(_) => self.call(INTERRUPTED_READ).await,
            Err(result) => result,
        })
    }

    pub(super) async fn call(mut self, if_interrupted: &str) -> ToolResult {
        let (args, span) = (self.args.take(), self.spans.tool(&self.call));
        let work = contain(async { self.tool.call(args, &self.cx).await }).instrument(span.clone());
        let result = match self.cx.cancel.guard(work).await {
            Some(Ok(output)) => ToolResult::success(&self.call, output),
            Some(Err(error)) => self.failure(&error),
            None => ToolResult::error(&self.call, if_interrupted),
        };
        self.conclude(&span, result).await
    }

    /// What the hooks make of the result of a call that ran.
    pub(super) async fn conclude(&self, span: &Span, result: ToolResult) -> ToolResult {
        let checked = self.cx.cancel.guard(self.hooks.after_tool(&self.call, result)).await;
        let result = checked.unwrap_or_else(|| ToolResult::error(&self.call, INTERRUPTED));
        self.spans.end_tool(span, &result);
        result
    }

    fn failure(&self, error: &ToolError) -> ToolResult {
        if error.is_refusal() {
            self.outbox.send(refusal(&self.call, RefusedBy::Tool, &error.to_string()));
        }
        ToolResult::error(&self.call, error.to_string())
    }
}

/// Tells the watcher of a refusal, and gives the call's result.
pub(super) fn refuse(outbox: &Outbox, call: &ToolCall, by: RefusedBy, reason: &str) -> ToolResult {
    outbox.send(refusal(call, by, reason));
    match reason.trim() {
        "" => ToolResult::error(call, "Denied, so it did not run."),
        reason => ToolResult::error(call, format!("Denied, so it did not run: {reason}")),
    }
}

fn refusal(call: &ToolCall, by: RefusedBy, reason: &str) -> Event {
    Event::CallRefused { call_id: call.id.clone(), tool: call.name.clone(), by, reason: reason.to_owned() }
}

/// Turns a tool's panic into its error.
async fn contain<T>(work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| Err(ToolError::new(panicked(&*panic))))
}

fn panicked(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    format!("The tool panicked: {}", message.unwrap_or("no message"))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
