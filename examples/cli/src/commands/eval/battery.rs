//! `grump eval battery`.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use grump::eval::battery::{self, BatteryError, Progress, Report, Task};
use grump::{CancelToken, Source};

use crate::flags::model::ModelFlags;
use crate::interrupt::unless_cancelled;
use crate::status::{Status, UsageError};
use crate::terminal::output;

const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct Battery {
    /// Run only these tasks. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    task: Vec<String>,
    /// Use the tasks in this folder, one NAME.toml each, in place of the built-in ones
    #[arg(long, value_name = "DIR")]
    tasks: Option<PathBuf>,
    /// List the tasks, and run nothing
    #[arg(long)]
    list: bool,
    /// How many attempts run at once
    #[arg(short, long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
    /// How often each model tries each task
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    repeats: u32,
    /// Offer only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Add this to the system prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// The most model calls in one attempt
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    max_steps: u32,
    /// Run the model's commands and code with all your rights, on a system that has no sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Exit with 1 unless every model's mean score is at least this, from 0 to 1
    #[arg(long, value_name = "SCORE", value_parser = share)]
    threshold: Option<f64>,
    /// Write a report with each transcript and diff
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print a line of JSON for each attempt, as it ends
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    models: Models,
}

impl Battery {
    pub async fn execute(self, cancel: &CancelToken) -> Result<Status> {
        let tasks = self.chosen_tasks()?;
        if self.list {
            return self.print_list(&tasks);
        }
        let total = tasks.len() * self.models.0.len() * self.repeats as usize;
        let battery = self.battery(tasks)?;
        let unwritable = |path: &Path| format!("cannot write {}", path.display());
        if let Some(path) = &self.html {
            // Found out now, and not after the run has been paid for.
            std::fs::File::options().append(true).create(true).open(path).with_context(|| unwritable(path))?;
        }
        let report = unless_cancelled(cancel, self.watch(&battery, total)).await??;
        if let Some(path) = &self.html {
            std::fs::write(path, report.to_html()).with_context(|| unwritable(path))?;
        }
        if self.json {
            output::styled(output::PLAIN, &report);
        } else {
            output::text(&report.to_string())?;
        }
        if let [before, after] = &report.summaries()[..] {
            output::note(report.of_model(&before.model).compare(&report.of_model(&after.model)).verdict());
        }
        Ok(self.exit_status(&report))
    }

    fn chosen_tasks(&self) -> Result<Vec<Task>> {
        let mut tasks = self.tasks.as_ref().map_or_else(Task::built_in, Task::from_folder).map_err(explain)?;
        let names: Vec<_> = tasks.iter().map(Task::name).collect();
        if let Some(unknown) = self.task.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(UsageError(format!("there is no task {unknown:?}; --task takes {}", names.join(", "))).into());
        }
        tasks.retain(|task| self.task.is_empty() || self.task.iter().any(|name| name == task.name()));
        Ok(tasks)
    }

    fn print_list(&self, tasks: &[Task]) -> Result<Status> {
        let width = tasks.iter().map(|task| task.name().len()).max().unwrap_or(0);
        for task in tasks {
            if self.json {
                output::json(&serde_json::json!({"task": task.name(), "goal": task.goal()}))?;
            } else {
                output::row(format_args!("{:width$}  {}", task.name(), task.goal()))?;
            }
        }
        Ok(Status::Completed)
    }

    fn battery(&self, tasks: Vec<Task>) -> Result<battery::Battery> {
        let mut battery = battery::Battery::new(tasks)
            .jobs(self.jobs)
            .repeats(self.repeats)
            .max_steps(self.max_steps)
            .sandbox(!self.no_sandbox);
        if let Some(names) = &self.tools {
            battery = battery.only(names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()));
        }
        let first = &self.models.0[0];
        // One cassette for all, so that repeats add to a recording and do not replace it.
        let cassette = first.cassette(Path::new("."))?;
        for flags in self.models.0.clone() {
            let name = flags.provider(cassette.clone())?.info().name();
            let cassette = cassette.clone();
            battery = battery.model(name, move |cx| {
                Ok(flags.provider(cassette.clone().map(|cassette| cassette.workspace(cx.folder)))?)
            });
        }
        let system = self.system.clone();
        let first = first.clone();
        Ok(battery.agent(move |coding, model, _| {
            let mut agent = coding.agent(model);
            if let Some(system) = &system {
                agent = agent.system(system);
            }
            first.shape(agent)
        }))
    }

    async fn watch(&self, battery: &battery::Battery, total: usize) -> Result<Report> {
        let done = AtomicUsize::new(0);
        let unprinted = OnceLock::new();
        let run = battery.run(|progress| {
            let Progress::Finished(attempt) = progress else { return output::note(progress) };
            output::line(
                output::PLAIN,
                format_args!("[{}/{total}] {progress}", done.fetch_add(1, Ordering::Relaxed) + 1),
            );
            if self.json
                && let Err(error) = output::json(attempt)
            {
                unprinted.get_or_init(|| error);
            }
        });
        let report = tokio::select! {
            report = run => report.map_err(explain)?,
            never = heartbeat(&done, total) => match never {},
        };
        unprinted.into_inner().map_or(Ok(report), Err)
    }

    fn exit_status(&self, report: &Report) -> Status {
        let mut status = Status::Completed;
        for summary in report.summaries() {
            let problem = match (summary.score, self.threshold) {
                (None, _) => format!("has no score: {} of {} attempts failed to run", summary.errors, summary.attempts),
                (_, Some(_)) if summary.source == Source::Synthetic => {
                    "had synthetic replies, which cannot meet a threshold".to_owned()
                }
                // A mean that equals the threshold may be a rounding error below it.
                (Some(score), Some(least)) if score + 1e-9 < least => {
                    format!("scored {score:.3}, below the threshold of {least}")
                }
                _ => continue,
            };
            output::error(format_args!("{} {problem}", summary.model));
            status = Status::Failed;
        }
        status
    }
}

/// A slow model may take minutes over one reply.
async fn heartbeat(done: &AtomicUsize, total: usize) -> Infallible {
    let start = Instant::now();
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        output::note(format_args!(
            "{} of {total} done after {} s",
            done.load(Ordering::Relaxed),
            start.elapsed().as_secs()
        ));
    }
}

fn explain(error: BatteryError) -> anyhow::Error {
    match error {
        BatteryError::Task { .. } | BatteryError::Setting(_) => UsageError(error.to_string()).into(),
        BatteryError::NoSandbox => anyhow!("{error}, with --no-sandbox"),
        _ => error.into(),
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|score| (0.0..=1.0).contains(score)).ok_or("give a score from 0 to 1, such as 0.8")
}

/// The model flags, once for each `--model`, and once if there is none.
struct Models(Vec<ModelFlags>);

impl Args for Models {
    fn augment_args(command: Command) -> Command {
        let help = "The model, such as `ollama/qwen3`. Repeat it to compare models side by side";
        ModelFlags::augment_args(command).mut_arg("model", |model| model.action(ArgAction::Append).help(help))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Models {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut all = vec![ModelFlags::from_arg_matches(matches)?];
        for model in matches.get_many::<String>("model").into_iter().flatten().skip(1) {
            let mut flags = all[0].clone();
            flags.model = Some(model.clone());
            all.push(flags);
        }
        Ok(Self(all))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|models| *self = models)
    }
}
