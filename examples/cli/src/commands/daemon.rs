//! `grump daemon`.

mod queue;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use grump::daemon::{DaemonError, Goal, GoalState, GoalStatus, Worker, tool_names};
use grump::tools::Workspace;
use grump::tools::terminal::TerminalApprover;
use grump::{CancelToken, Event};

use self::queue::{Queue, QueueFlags, ask};
use crate::flags::embedder::EmbedderFlags;
use crate::flags::gate::{Approve, GateFlags};
use crate::flags::limits::{LimitFlags, dollars};
use crate::flags::model::ModelFlags;
use crate::home::Home;
use crate::projects::ByProject;
use crate::status::{Status, UsageError};
use crate::terminal::goal::{show, show_cleaned};
use crate::terminal::output;

#[derive(clap::Args)]
pub struct DaemonCommand {
    #[command(subcommand)]
    action: Action,
    /// Print a goal a line, as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    queue: QueueFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Queue a goal, to start from the workspace's latest commit, and print its id
    Add {
        /// What to do
        goal: String,
        /// The project's folder, in a git repository
        #[arg(long, value_name = "DIR", default_value = ".")]
        workspace: PathBuf,
        /// A shell command that readies the goal's worktree before the work, such as `npm ci`
        #[arg(long, value_name = "CMD")]
        setup: Option<String>,
        /// A shell command that must succeed. It also runs once before the work
        #[arg(long, value_name = "CMD")]
        check: Option<String>,
        /// Higher goes first
        #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
        priority: i32,
    },
    /// Work the goals, and wait for more
    Run(Box<Run>),
    /// Show the goals, with what waits for approval and the reports
    List,
    /// Allow the calls that a goal waits on
    Approve {
        /// A goal's id or its start. Not needed if only one waits
        id: Option<String>,
    },
    /// Refuse the calls that a goal waits on
    Deny {
        /// A goal's id or its start. Not needed if only one waits
        id: Option<String>,
        /// What to tell the model
        #[arg(long, value_name = "TEXT", default_value = "the user said no")]
        reason: String,
    },
    /// Stop a goal, and keep its worktree
    Cancel {
        /// A goal's id or its start
        id: String,
    },
    /// Take a goal out of the local queue, even if its file is damaged. Its worktree is kept until `clean`
    Delete {
        /// A goal's id or its start
        id: String,
    },
    /// Remove the worktrees of goals that have ended. What is not committed or ignored goes to the goal's branch first
    Clean {
        /// A goal's id or its start. The default is all
        id: Option<String>,
    },
    /// Queue a parked or cancelled goal again
    Retry {
        /// A goal's id or its start
        id: String,
    },
}

#[derive(clap::Args)]
#[command(mut_arg("approve", |arg| arg.help("Who decides on changes. The default is `defer`")))]
struct Run {
    /// End when no goal can go on
    #[arg(long)]
    once: bool,
    /// How many goals to work at a time. The default is 4
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Hold all goals once the last 24 hours have cost this much. The default is 10
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_daily_cost: Option<f64>,
    /// Hold all goals once the last 24 hours have taken this many tokens. The default is 20000000
    #[arg(long, value_name = "N")]
    max_daily_tokens: Option<u64>,
    /// How often a failed check goes back to the model. The default is 3
    #[arg(long, value_name = "N")]
    max_repairs: Option<u32>,
    #[command(flatten)]
    limits: LimitFlags,
    /// Recall nothing and remember nothing
    #[arg(long)]
    no_memory: bool,
    #[command(flatten)]
    embedder: EmbedderFlags,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl DaemonCommand {
    pub async fn execute(self, cancel: &CancelToken) -> Result<Status> {
        let home = Home::open()?;
        let json = self.json;
        let jobs = if let Action::Run(run) = &self.action { run.jobs } else { None };
        // The work goes on if nobody reads the output.
        let queue = self.queue.open(&home, jobs, move |status| drop(show(status, json))).await?;
        let goals = match self.action {
            Action::Run(run) => return run.execute(&queue, &home, cancel).await,
            Action::Add { goal, workspace, setup, check, priority } => {
                let mut goal = Goal::new(goal, workspace).await?;
                if let Some(command) = setup {
                    goal = goal.setup(command);
                }
                if let Some(command) = check {
                    goal = goal.check(command);
                }
                let id = ask!(queue.add(goal.priority(priority)).await)?;
                if !json {
                    output::row(id)?;
                    return Ok(Status::Completed);
                }
                vec![ask!(queue.get(&id).await)?]
            }
            Action::List => return list(&queue, json).await,
            Action::Clean { id } => return clean(&queue, id.as_deref(), json).await,
            Action::Delete { id } => {
                let id = queue.delete(&id).await?;
                if json {
                    output::json(&serde_json::json!({"deleted": id}))?
                } else {
                    output::row(format_args!("Deleted {id}."))?
                }
                return Ok(Status::Completed);
            }
            Action::Approve { id } => vec![ask!(queue.approve(&waiting(&queue, id).await?).await)?],
            Action::Deny { id, reason } => vec![ask!(queue.deny(&waiting(&queue, id).await?, &reason).await)?],
            Action::Cancel { id } => {
                let status = ask!(queue.cancel(&id).await)?;
                if matches!(status.state, GoalState::Queued | GoalState::Running) {
                    output::note("It will show as cancelled when a worker is up.");
                }
                vec![status]
            }
            Action::Retry { id } => vec![ask!(queue.retry(&id).await)?],
        };
        goals.iter().try_for_each(|status| show(status, json))?;
        Ok(Status::Completed)
    }
}

impl Run {
    async fn execute(self, queue: &Queue, home: &Home, cancel: &CancelToken) -> Result<Status> {
        let worker = self.worker(queue, home).await?;
        if let Err(error @ DaemonError::Storage { .. }) = ask!(queue.list().await) {
            output::warning(format_args!("a goal is passed over: {error}"));
        }
        let tried = if self.once {
            ask!(queue.run_once(&worker, cancel).await)?
        } else {
            output::note("Working goals until Ctrl-C.");
            ask!(queue.run(&worker, cancel).await).map(|()| Vec::new())?
        };
        if tried.iter().any(is_waiting) {
            output::note("To go on: `grump daemon approve` or `deny`, and then run again.");
        }
        let is_stopped = |status: &GoalStatus| {
            matches!(status.state, GoalState::Parked { .. } | GoalState::Retrying { .. } | GoalState::Held { .. })
        };
        Ok(if cancel.is_cancelled() {
            Status::Interrupted
        } else if tried.iter().any(is_stopped) {
            Status::Failed
        } else if tried.iter().any(is_waiting) {
            Status::Paused
        } else {
            Status::Completed
        })
    }

    async fn worker(&self, queue: &Queue, home: &Home) -> Result<Worker> {
        self.gate.check_allowed_tools(&tool_names(Workspace::open(home.path())?))?;
        let cassette = self.model.cassette(home.path())?;
        let gate = self.gate.clone();
        let limits = self.limits;
        let model = self.model.clone();
        let summarizer = self.model.summarizer(cassette.clone())?;
        let mut worker = ask!(queue.worker(self.model.provider(cassette.clone())?))
            .full_coding(true)
            .approver(self.gate.approver(Approve::Defer, &TerminalApprover::new())?)
            .shell(move |shell| gate.shell(shell))
            .agent(move |agent| {
                let agent = model.shape(limits.bound(agent));
                match &summarizer {
                    Some(light) => agent.summarizer(light.clone()),
                    None => agent,
                }
            })
            .on_event(|goal, event| match event {
                Event::ToolCall(call) => output::note(format_args!("{}  calls {:?}", goal.id, call.name)),
                Event::Warning { message, .. } => output::warning(format_args!("{}: {message}", goal.id)),
                _ => {}
            });
        if let Some(usd) = self.max_daily_cost {
            worker = worker.max_daily_cost(usd);
        }
        if let Some(tokens) = self.max_daily_tokens {
            worker = worker.max_daily_tokens(tokens);
        }
        if let Some(repairs) = self.max_repairs {
            worker = worker.max_repairs(repairs);
        }
        if self.no_memory || cassette.is_some() {
            return Ok(worker);
        }
        Ok(worker.memory(ByProject { memory: self.embedder.memory(home, |builder| builder).await?, only: None }))
    }
}

/// A goal that cannot be read hides no other.
async fn list(queue: &Queue, json: bool) -> Result<Status> {
    let goals = queue.list_each().await?;
    if goals.is_empty() {
        output::note("There are no goals. Queue one with `grump daemon add`.");
    }
    let mut status = Status::Completed;
    for goal in goals {
        match goal {
            Ok(goal) => show(&goal, json)?,
            Err(error) => {
                output::error(format_args!("{error}; mend the file, or run `grump daemon delete` with its name's id"));
                status = Status::Failed;
            }
        }
    }
    Ok(status)
}

async fn clean(queue: &Queue, id: Option<&str>, json: bool) -> Result<Status> {
    let cleaned = ask!(queue.clean(id).await)?;
    if cleaned.is_empty() {
        output::note("There is no worktree to remove.");
    }
    cleaned.iter().try_for_each(|cleaned| show_cleaned(cleaned, json))?;
    Ok(if cleaned.iter().any(|cleaned| cleaned.kept.is_some()) { Status::Failed } else { Status::Completed })
}

fn is_waiting(status: &GoalStatus) -> bool {
    matches!(status.state, GoalState::Waiting { .. })
}

async fn waiting(queue: &Queue, id: Option<String>) -> Result<GoalStatus> {
    if let Some(id) = id {
        return Ok(ask!(queue.get(&id).await)?);
    }
    let waiting: Vec<_> = queue.list_each().await?.into_iter().flatten().filter(is_waiting).collect();
    match &waiting[..] {
        [] => anyhow::bail!("no goal waits for approval"),
        [only] => Ok(only.clone()),
        several => {
            let ids: Vec<_> = several.iter().map(|status| status.goal.id.as_str()).collect();
            Err(UsageError(format!("several goals wait; name one of {}", ids.join(", "))).into())
        }
    }
}
