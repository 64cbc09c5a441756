//! One tool call on its way through the hooks and the tool.

use std::any::Any;
use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures::FutureExt;
use serde_json::Value;
use tracing::{Instrument, Span};

use super::harness::Harness;
use super::spans::Spans;
use super::toolbox::{Slot, SlotKind, Toolbox};
use crate::hook::Hooks;
use crate::prompts::INTERRUPTED;
use crate::schema::{self, Verdict};
use crate::secrets::MASK;
use crate::session::round::Target;
use crate::session::{FinishedCall, Refusal, Round};
use crate::tool::{MAX_DEPTH, check_shape, depth};
use crate::{AwaitedCall, Effect, Preview, RefusedBy, ResultKind, ToolCall, ToolContext, ToolError, ToolResult};

/// What the calls of one round have in common.
pub(super) struct Jobs<'a> {
    pub(super) round: &'a Round,
    pub(super) tools: &'a Toolbox,
    pub(super) hooks: &'a Hooks,
    /// Each call gets a copy, with its own id.
    pub(super) cx: ToolContext,
    pub(super) spans: Spans,
    pub(super) harness: Harness,
}

/// A call to an offered tool, with arguments that are a JSON object.
pub(super) struct Job<'a> {
    /// With the arguments that it will run with.
    pub(super) call: Cow<'a, ToolCall>,
    pub(super) args: Value,
    pub(super) is_edited: bool,
    pub(super) effect: Effect,
    pub(super) slot: &'a Slot,
    pub(super) cx: ToolContext,
    jobs: &'a Jobs<'a>,
}

/// What came of running a tool.
pub(super) enum Ran {
    Finished(Box<FinishedCall>),
    Awaited(Box<AwaitedCall>),
}

impl<'a> Jobs<'a> {
    /// The error is the call's result.
    pub(super) fn job(&'a self, call: &'a ToolCall) -> Result<Job<'a>, Box<FinishedCall>> {
        let malformed = |problem: String| Box::new(FinishedCall::of_loop(call, ResultKind::Malformed, problem));
        let slot = self.tools.get(&call.name).filter(|_| !self.round.unoffered.contains(&call.name));
        let slot = slot.ok_or_else(|| malformed(self.no_such_tool(&call.name)))?;
        let args = call.parsed_arguments();
        let args = args.map_err(|error| malformed(format!("The arguments are not valid JSON: {error}.")))?;
        check_shape(&args).map_err(malformed)?;
        let effect =
            self.effect_of(slot, &args).map_err(|text| FinishedCall::of_loop(call, ResultKind::Failed, text))?;
        let cx = ToolContext {
            call_id: call.id.clone(),
            cancel: self.cx.cancel.child(),
            drafts: self.cx.drafts.for_call(),
            memos: self.cx.memos.for_call(),
            ..self.cx.clone()
        };
        Ok(Job { call: Cow::Borrowed(call), args, is_edited: false, effect, slot, cx, jobs: self })
    }

    fn effect_of(&self, slot: &Slot, args: &Value) -> Result<Effect, String> {
        if !self.cx.is_read_only {
            return effect_of(slot, args);
        }
        catch_unwind(AssertUnwindSafe(|| slot.tool.read_only_effect(args))).map_err(|panic| panicked(&*panic))
    }

    /// It names only tools that the model saw and can still call.
    fn no_such_tool(&self, name: &str) -> String {
        let was_offered =
            |name: &&str| self.round.offer.as_ref().is_none_or(|offer| offer.tools.iter().any(|seen| seen == name));
        let names: Vec<_> = self.tools.slots().iter().map(Slot::name).filter(was_offered).collect();
        format!("There is no tool named {name:?}. The tools are: [{}].", names.join(", "))
    }
}

impl Job<'_> {
    pub(super) fn target(&self) -> Target {
        match &self.slot.kind {
            SlotKind::Local | SlotKind::Preapproved => Target::Tool(self.effect),
            SlotKind::SubAgent(agent) => Target::SubAgent { is_read_only: agent.settings.is_read_only },
            SlotKind::HandOff(_) | SlotKind::HandBack => Target::HandOff,
        }
    }

    /// Puts an approver's arguments in place of the model's.
    pub(super) fn edit(&mut self, args: Value) -> Result<(), String> {
        self.effect = self.jobs.effect_of(self.slot, &args)?;
        self.call = Cow::Owned(ToolCall::new(&self.call.id, &self.call.name, args.to_string()));
        self.args = args;
        self.is_edited = true;
        self.cx.drafts.discard();
        Ok(())
    }

    /// The preview, or the result of a call that cannot run. Nothing, if the run is cancelled before the check ends.
    pub(super) async fn prepare(&self) -> Option<Result<Preview, Box<FinishedCall>>> {
        if self.cx.cancel.is_cancelled() {
            return None;
        }
        let check = async {
            if let Err(error) = self.jobs.hooks.before_tool(&self.call).await {
                return Err(Box::new(FinishedCall::refused(&self.call, RefusedBy::Hook, error.to_string())));
            }
            let prepared = match self.jobs.harness.script.as_ref().and_then(|script| script.prepare(self)) {
                Some(recorded) => Ok(recorded?),
                None => contain(async { self.slot.tool.prepare(&self.args, &self.cx).await }).await,
            };
            prepared.and_then(|preview| self.check_schema().map(|()| preview)).map_err(|error| {
                let refusal = error.is_refusal().then(|| Refusal { by: RefusedBy::Tool, reason: error.to_string() });
                Box::new(FinishedCall { refusal, ..ToolResult::of_error(&self.call, error).into() })
            })
        };
        self.cx.cancel.guard(check).await
    }

    /// A built-in tool checks its own arguments, and forgives a small model a number in quotes.
    fn check_schema(&self) -> Result<(), ToolError> {
        let spec = self.slot.tool.spec();
        // A recording's mask need not fit what it stands for.
        let is_masked = self.jobs.harness.script.is_some() && self.call.arguments.contains(MASK);
        if spec.is_built_in() || is_masked {
            return Ok(());
        }
        match (schema::check(&spec.parameters, spec.written, &self.args), &self.cx.outbox) {
            (Verdict::Breaks(problem), _) => return Err(ToolError::malformed(format!("Invalid arguments: {problem}"))),
            (Verdict::Unchecked(why), Some(outbox)) => {
                outbox.warn(format!("the schema of {} is not valid, so it is not enforced: {why}", spec.name));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) async fn run(mut self, if_interrupted: &str) -> Ran {
        let Harness { probe, script } = &self.jobs.harness;
        if let Some(recorded) = script.as_ref().and_then(|script| script.run(&self)) {
            return recorded;
        }
        if let Some(probe) = probe.as_ref().filter(|_| self.effect.mutates()) {
            probe.before_mutation(&self.call);
        }
        let span = self.span();
        let args = self.args.take();
        let work = contain(async { self.slot.tool.call(args, &self.cx).await }).instrument(span.clone());
        let mut instructions = Vec::new();
        let result = match self.cx.cancel.guard(work).await {
            Some(Ok(output)) if output.comes_later => return Ran::Awaited(Box::new(self.awaited(output.data))),
            Some(Ok(mut output)) => {
                instructions = std::mem::take(&mut output.instructions);
                ToolResult::success(&self.call, output)
            }
            Some(Err(error)) => ToolResult::of_error(&self.call, error),
            None => ToolResult::of_loop(&self.call, ResultKind::Interrupted, if_interrupted),
        };
        let mut finished = self.conclude(&span, result).await;
        if !finished.result.is_error {
            finished.instructions = instructions;
        }
        Ran::Finished(Box::new(finished))
    }

    pub(super) fn span(&self) -> Span {
        self.jobs.spans.tool(&self.call)
    }

    /// What the hooks make of the result of a call that ran.
    pub(super) async fn conclude(&self, span: &Span, result: ToolResult) -> FinishedCall {
        let refusal = match result.kind() {
            ResultKind::Refused(by) => Some(Refusal { by, reason: result.text.clone() }),
            _ => None,
        };
        let checked = self.cx.cancel.guard(self.jobs.hooks.after_tool(&self.call, result)).await;
        let result = checked.unwrap_or_else(|| ToolResult::of_loop(&self.call, ResultKind::Interrupted, INTERRUPTED));
        self.jobs.spans.end_tool(span, &result);
        FinishedCall { refusal, memos: self.cx.memos.commit(), ..result.into() }
    }

    fn awaited(&self, data: Option<Box<Value>>) -> AwaitedCall {
        AwaitedCall {
            session: self.cx.session.clone(),
            call_id: self.call.id.clone(),
            tool: self.call.name.clone(),
            arguments: self.call.parsed_arguments().unwrap_or_default(),
            scope: self.cx.scope.clone(),
            data: data.map(|data| *data).filter(|data| depth(data) <= MAX_DEPTH),
        }
    }
}

pub(super) fn effect_of(slot: &Slot, args: &Value) -> Result<Effect, String> {
    catch_unwind(AssertUnwindSafe(|| slot.tool.effect(args))).map_err(|panic| panicked(&*panic))
}

/// Turns a tool's panic into its error.
async fn contain<T>(work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| Err(ToolError::new(panicked(&*panic)).built_in()))
}

fn panicked(panic: &(dyn Any + Send)) -> String {
    format!("The tool panicked: {}", crate::failure::panic_message(panic))
}
