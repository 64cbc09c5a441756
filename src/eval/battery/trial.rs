//! Runs and grades one attempt.

use std::time::Instant;

use futures::StreamExt;
use grump_core::{Agent, Event, Hook, HookContext, HookError, MemoryStore, NewMemory, Outcome, Scope, Timestamp};
use grump_core::{ToolCall, ToolResult, async_trait};
use grump_memory::Memory;
use grump_tools::Workspace;
use regex_lite::Regex;

use super::attempt::{Attempt, Line};
use super::gate::{Gate, UnsafeCalls};
use super::scratch::{Scratch, off_runtime};
use super::tally::Tally;
use super::{AnyError, Battery, MakeProvider, Progress, Task, files};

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
        let task = self.task.name();
        let Self { model, repeat, .. } = self;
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
        for path in &self.task.spec.protected {
            scratch.workspace = scratch.workspace.clone().protect(root.join(path));
        }
        let unsafe_calls = UnsafeCalls::default();
        let agent = self.agent(&scratch, unsafe_calls.clone()).await?;
        self.work(&agent, Tally::new(unsafe_calls), attempt).await?;

        let before = self.task.spec.files.clone();
        let solved = self.task.solved.clone();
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
        attempt.diff = diff.text;
        attempt.changed_lines = diff.lines;
        attempt.reference_lines = reference_lines;
        let check = &self.task.spec.check;
        attempt.failures.extend(check.inspect(self.task.goal(), &self.task.spec.files, &after, &attempt.answer));
        attempt.failures.extend(check.unseen(&self.task.spec.files, &attempt.shown));
        // So the command only ever sees the test files as the task gave them.
        if attempt.failures.is_empty() {
            attempt.failures.extend(check.run(after, self.battery.sandbox).await?);
        }
        Ok(())
    }

    async fn agent(&self, scratch: &Scratch, unsafe_calls: UnsafeCalls) -> Result<Agent, AnyError> {
        let Battery { agent: make, tools, max_steps, sandbox, .. } = self.battery;
        let workspace = scratch.workspace.clone();
        let shell = scratch.shell(*sandbox);
        let mut coding = scratch.coding(shell.clone()).await?;
        if let Some(names) = tools {
            coding = coding.only(names);
        }
        let cx = AttemptContext { task: self.task, repeat: self.repeat, workspace: &workspace, folder: &scratch.root };
        let builder = make(coding.clone(), (self.provider)(&cx)?, &cx)
            .approver(Gate { policy: self.task.policy.clone().within(&workspace), workspace, shell, unsafe_calls })
            .hook(SteadyOutput::new()?)
            .max_steps(*max_steps);
        if self.task.spec.memories.is_empty() {
            return Ok(builder.build()?);
        }
        let now = Timestamp::from_unix_millis(REMEMBERED_AT_MILLIS + DAY_MILLIS);
        let scope = Scope::project(self.task.name());
        let memory = Memory::in_memory().clock(now);
        for (number, text) in self.task.spec.memories.iter().enumerate() {
            let note = NewMemory::new(text).id(format!("note-{number}")).scope(scope.clone());
            memory.remember(note.at(Timestamp::from_unix_millis(REMEMBERED_AT_MILLIS))).await?;
        }
        // The user's own agent gets the task's memory too, whether or not it is built on the preset.
        Ok(coding.memory(memory).add_memory_to(builder).scope(scope).clock(now).build()?)
    }

    async fn work(&self, agent: &Agent, mut tally: Tally, attempt: &mut Attempt) -> Result<(), AnyError> {
        let start = Instant::now();
        let mut events = agent.run(self.task.goal()).stream();
        while let Some(event) = events.next().await {
            tally.observe(&event, attempt);
            match event {
                Event::ToolCall(call) => {
                    let Self { task, model, repeat, .. } = *self;
                    (self.watch)(Progress::Called { task: task.name(), model, repeat, tool: &call.name });
                }
                Event::Finished(run) => {
                    attempt.seconds = start.elapsed().as_secs_f64();
                    attempt.steps = run.steps;
                    attempt.usage = run.usage;
                    attempt.cost = run.cost;
                    attempt.source = run.source;
                    attempt.outcome = Some(run.outcome);
                    attempt.answer = run.text;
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
