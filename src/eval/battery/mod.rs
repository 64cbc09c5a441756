//! Small coding tasks, run through the real loop, tools and gate, and scored from 0 to 1.
//!
//! ```no_run
//! use grump::eval::battery::{Battery, Task};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let battery = Battery::new(Task::built_in()?).model("qwen3", |_cx| Ok(grump::provider("ollama/qwen3")?));
//! let report = battery.run(|progress| eprintln!("{progress}")).await?;
//! println!("{report}");
//! # Ok(()) }
//! ```

mod attempt;
mod check;
mod error;
mod files;
mod gate;
mod html;
mod load;
mod progress;
mod reach;
mod report;
mod scratch;
mod table;
mod tally;
mod task;
mod trial;

use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use grump_core::{AgentBuilder, Provider};

use super::AnyError;
use super::runner::each_try;
use crate::Coding;
pub use attempt::Attempt;
pub use error::BatteryError;
use files::Files;
pub use progress::Progress;
pub use report::{Report, Summary};
use scratch::Scratch;
pub use task::Task;
pub use trial::AttemptContext;
use trial::Trial;

type Builder = AgentBuilder<Arc<dyn Provider>>;
type MakeProvider = dyn Fn(&AttemptContext<'_>) -> Result<Arc<dyn Provider>, AnyError> + Send + Sync;
type MakeAgent = dyn Fn(Coding, Arc<dyn Provider>, &AttemptContext<'_>) -> Builder + Send + Sync;

/// Tasks, the models to try on them, and how.
pub struct Battery {
    tasks: Vec<Task>,
    models: Vec<(String, Box<MakeProvider>)>,
    agent: Box<MakeAgent>,
    tools: Option<Vec<String>>,
    repeats: u32,
    jobs: usize,
    max_steps: u32,
    sandbox: bool,
}

impl Battery {
    /// The [`Coding`] agent on these tasks: once each, four at a time, with at most 30 model calls.
    pub fn new(tasks: impl IntoIterator<Item = Task>) -> Self {
        Self {
            tasks: tasks.into_iter().collect(),
            models: Vec::new(),
            agent: Box::new(|coding, model, _| coding.agent(model)),
            tools: None,
            repeats: 1,
            jobs: 4,
            max_steps: 30,
            sandbox: true,
        }
    }

    /// Adds a model, under a name for reports. `provider` is called for each attempt.
    #[must_use]
    pub fn model(
        mut self,
        name: impl Into<String>,
        provider: impl Fn(&AttemptContext<'_>) -> Result<Arc<dyn Provider>, AnyError> + Send + Sync + 'static,
    ) -> Self {
        self.models.push((name.into(), Box::new(provider)));
        self
    }

    /// Makes the agent under test, with your own prompt or tools. The battery then sets its approver and step limit,
    /// and for a task with memories its memory and clock.
    #[must_use]
    pub fn agent(
        self,
        make: impl Fn(Coding, Arc<dyn Provider>, &AttemptContext<'_>) -> Builder + Send + Sync + 'static,
    ) -> Self {
        Self { agent: Box::new(make), ..self }
    }

    /// Offers only these built-in tools. Naming one of the memory tools offers all three.
    #[must_use]
    pub fn only(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tools: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// How often each model tries each task.
    #[must_use]
    pub fn repeats(self, repeats: u32) -> Self {
        Self { repeats, ..self }
    }

    /// How many attempts run at once.
    #[must_use]
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs: jobs.get(), ..self }
    }

    /// The most model calls in one attempt.
    #[must_use]
    pub fn max_steps(self, max_steps: u32) -> Self {
        Self { max_steps, ..self }
    }

    /// Turning the sandbox off lets the battery run where there is none, and a model's code run with all your rights.
    #[must_use]
    pub fn sandbox(self, is_on: bool) -> Self {
        Self { sandbox: is_on, ..self }
    }

    /// Runs every attempt, and tells `watch` as it goes. Dropping the future cancels it.
    ///
    /// An error means that no model was called. What goes wrong later is that attempt's [`error`](Attempt::error).
    pub async fn run(&self, watch: impl Fn(Progress<'_>) + Send + Sync) -> Result<Report, BatteryError> {
        self.check_settings()?;
        self.check_machine().await?;
        let mut pairs = Vec::new();
        for task in &self.tasks {
            pairs.extend(self.models.iter().map(|model| (task, model)));
        }
        let attempts = each_try(&pairs, self.repeats, self.jobs, |(task, (model, provider)), repeat| {
            Trial { battery: self, task, model, provider: &**provider, repeat, watch: &watch }.run()
        });
        Ok(Report { attempts: attempts.await })
    }

    fn check_settings(&self) -> Result<(), BatteryError> {
        let counts = [
            ("task", self.tasks.len()),
            ("model", self.models.len()),
            ("repeat", self.repeats as usize),
            ("step", self.max_steps as usize),
        ];
        if let Some((what, _)) = counts.iter().find(|(_, count)| *count == 0) {
            return Err(BatteryError::Setting(format!("a battery needs at least one {what}")));
        }
        let mut seen = BTreeSet::new();
        let tasks = self.tasks.iter().map(|task| ("task", task.name()));
        let mut names = tasks.chain(self.models.iter().map(|(name, _)| ("model", name.as_str())));
        names.find(|name| !seen.insert(*name)).map_or(Ok(()), |(what, name)| {
            Err(BatteryError::Setting(format!("the {what} {name:?} is given twice; give each once")))
        })
    }

    /// Finds what would otherwise look like a model's low score.
    async fn check_machine(&self) -> Result<(), BatteryError> {
        let scratch = Scratch::new(Files::new()).await.map_err(BatteryError::Io)?;
        let shell = scratch.shell(self.sandbox);
        let coding = scratch.coding(shell.clone()).await.map_err(refused)?;
        let known = coding.tool_names();
        if let Some(name) = self.tools.iter().flatten().find(|name| !known.contains(name)) {
            return Err(BatteryError::Setting(format!("there is no tool {name:?}; choose from {}", known.join(", "))));
        }
        if self.sandbox && !(shell.sandbox_status().confines_writes() && shell.sandbox_status().blocks_tcp()) {
            return Err(BatteryError::NoSandbox);
        }
        for command in self.tasks.iter().flat_map(|task| &task.spec.needs).collect::<BTreeSet<_>>() {
            let output = shell.run(command).await.map_err(refused)?;
            if !output.success() {
                let tasks = self.tasks.iter().filter(|task| task.spec.needs.contains(command));
                let tasks = tasks.map(|task| task.name().to_owned()).collect();
                return Err(BatteryError::Missing {
                    command: command.clone(),
                    output: output.text.trim().into(),
                    tasks,
                });
            }
        }
        Ok(())
    }
}

fn refused(error: impl Into<AnyError>) -> BatteryError {
    BatteryError::Io(std::io::Error::other(error))
}

impl fmt::Debug for Battery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let models: Vec<_> = self.models.iter().map(|(name, _)| name).collect();
        f.debug_struct("Battery").field("tasks", &self.tasks.len()).field("models", &models).finish_non_exhaustive()
    }
}
