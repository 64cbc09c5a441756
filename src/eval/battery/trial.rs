//! Runs and grades one attempt.

use std::time::Instant;

use futures::StreamExt;
use grump_core::{Agent, Event, Hook, HookContext, HookError, MemoryStore, NewMemory, Outcome, Scope, Timestamp};
use grump_core::{ToolCall, ToolResult, async_trait};
use grump_memory::Memory;
use grump_tools::Workspace;
use regex_lite::Regex;

use super::attempt::{Attempt, Line};
use super::gate::Gate;
use super::scratch::{Scratch, off_runtime};
use super::tally::Tally;
use super::{AnyError, Battery, MEMORY_TOOLS, MakeProvider, Progress, Task, files};
use crate::Coding;

/// A memory is shown with its date, which must be the same in every replay.
const REMEMBERED_AT_MILLIS: i64 = 1_767_225_600_000;
const DAY_MILLIS: i64 = 86_400_000;

/// The attempt for which a model or an agent is being made.
#[derive(Debug)]
#[non_exhaustive]
pub struct AttemptContext<'a> {
    /// The task.
    pub task: &'a Task,
    /// Which try at it this is, from 1.
    pub repeat: u32,
    /// The agent's workspace.
    pub workspace: &'a Workspace,
    /// The temporary folder that holds the workspace. Give it to `Cassette::workspace`, and recordings replay in any other.
    pub folder: &'a std::path::Path,
}

pub(super) struct Trial<'a> {
    pub(super) battery: &'a Battery,
    pub(super) task: &'a Task,
    pub(super) model: &'a str,
    pub(super) provider: &'a MakeProvider,
    pub(super) repeat: u32,
    pub(super) watch: &'a (dyn Fn(Progress<'_>) + Send + Sync),
}

impl Trial<'_> {
    pub(super) async fn run(self) -> Attempt {
        let (task, model, repeat) = (self.task.name(), self.model, self.repeat);
        (self.watch)(Progress::Started { task, model, repeat });
        let transcript = vec![Line::new("goal", self.task.goal())];
        let mut attempt = Attempt { task: task.into(), model: model.into(), repeat, transcript, ..Attempt::default() };
        match self.fill(&mut attempt).await {
            Ok(()) => attempt.grade(),
            Err(error) => attempt.error = Some(error.to_string()),
        }
        (self.watch)(Progress::Finished(&attempt));
        attempt
    }

    async fn fill(&self, attempt: &mut Attempt) -> Result<(), AnyError> {
        let mut scratch = Scratch::new(self.task.spec.files.clone()).await?;
        let root = scratch.workspace.root().to_owned();
        let protected = self.task.spec.protected.iter().map(|path| root.join(path));
        scratch.workspace = protected.fold(scratch.workspace.clone(), Workspace::protect);
        self.work(&self.agent(&scratch).await?, attempt).await?;

        let (before, solved) = (self.task.spec.files.clone(), self.task.solved.clone());
        let left = off_runtime(move || {
            let after = files::read(&root, &before)?;
            Ok((files::diff(&before, &after), files::diff(&before, &solved).lines, after))
        });
        let left = left.await;
        scratch.remove().await;
        let (diff, reference_lines, after) = match left {
            Ok(left) => left,
            Err(error) => {
                attempt.failures.push(format!("the agent left a workspace that cannot be read: {error}"));
                return Ok(());
            }
        };
        (attempt.diff, attempt.changed_lines, attempt.reference_lines) = (diff.text, diff.lines, reference_lines);
        let check = &self.task.spec.check;
        attempt.failures.extend(check.inspect(self.task.goal(), &self.task.spec.files, &after, &attempt.answer));
        // So the command only ever sees the test files as the task gave them.
        if attempt.failures.is_empty() {
            attempt.failures.extend(check.run(after, self.battery.sandbox).await?);
        }
        Ok(())
    }

    async fn agent(&self, scratch: &Scratch) -> Result<Agent, AnyError> {
        let Battery { agent: make, tools, max_steps, sandbox, .. } = self.battery;
        let (workspace, shell) = (scratch.workspace.clone(), scratch.shell(*sandbox));
        let coding = scratch.coding(shell.clone()).await?;
        let cx = AttemptContext { task: self.task, repeat: self.repeat, workspace: &workspace, folder: &scratch.root };
        let builder = make(tools.iter().fold(coding, Coding::only), (self.provider)(&cx)?, &cx)
            .approver(Gate { policy: self.task.policy.clone().within(&workspace), workspace, shell })
            .hook(SteadyOutput::new()?)
            .max_steps(*max_steps);
        if self.task.spec.memories.is_empty() {
            return Ok(builder.build()?);
        }
        let now = Timestamp::from_unix_millis(REMEMBERED_AT_MILLIS + DAY_MILLIS);
        let (memory, scope) = (Memory::in_memory().clock(now), Scope::project(self.task.name()));
        for (number, text) in self.task.spec.memories.iter().enumerate() {
            let note = NewMemory::new(text).id(format!("note-{number}")).scope(scope.clone());
            memory.remember(note.at(Timestamp::from_unix_millis(REMEMBERED_AT_MILLIS))).await?;
        }
        let has_tools = tools.as_ref().is_none_or(|names| names.iter().any(|name| MEMORY_TOOLS.contains(&&**name)));
        Ok(builder.memory(memory).memory_tools(has_tools).scope(scope).clock(now).build()?.erase())
    }

    async fn work(&self, agent: &Agent, attempt: &mut Attempt) -> Result<(), AnyError> {
        let (start, mut tally) = (Instant::now(), Tally::default());
        let mut events = agent.run(self.task.goal()).stream();
        while let Some(event) = events.next().await {
            tally.observe(&event, attempt);
            match event {
                Event::ToolCall(call) => {
                    let (task, model, repeat) = (self.task.name(), self.model, self.repeat);
                    (self.watch)(Progress::Called { task, model, repeat, tool: &call.name });
                }
                Event::Finished(run) => {
                    attempt.seconds = start.elapsed().as_secs_f64();
                    (attempt.steps, attempt.usage, attempt.cost) = (run.steps, run.usage, run.cost);
                    (attempt.source, attempt.outcome, attempt.answer) = (run.source, Some(run.outcome), run.text);
                    if let Some(error) = run.error {
                        return Err(error.into());
                    } else if run.outcome != Outcome::Completed {
                        attempt.failures.push(format!("the run was {}", run.outcome));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Takes the timings and thread ids out of Rust's test output. They would break a replay, and hide a loop.
struct SteadyOutput(Regex);

impl SteadyOutput {
    fn new() -> Result<Self, regex_lite::Error> {
        Regex::new(r"; finished in [\d.]+s|(target\(s\)) in [\dm. ]+s| \(\d+\)( panicked)").map(Self)
    }
}

#[async_trait]
impl Hook for SteadyOutput {
    async fn after_tool(&self, call: &ToolCall, result: &mut ToolResult, _: &HookContext) -> Result<(), HookError> {
        if call.name == "run_command" {
            result.text = self.0.replace_all(&result.text, "$1$2").into_owned();
        }
        Ok(())
    }
}
