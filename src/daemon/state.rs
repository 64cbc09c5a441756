//! Where a goal stands, and what it came to.

use std::fmt;
use std::path::PathBuf;

use grump_core::{ApprovalRequest, Timestamp, Usage};
use grump_tools::FileChange;
use serde::{Deserialize, Serialize};

use super::disk::Version;
use super::{CheckVerdict, Goal};

/// A goal in the queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GoalStatus {
    pub(crate) version: Version,
    /// The goal.
    pub goal: Goal,
    /// Where it stands.
    #[serde(flatten)]
    pub state: GoalState,
    /// How many tries in a row have ended in an error.
    pub failures: u32,
}

/// Where a goal stands in the queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
#[non_exhaustive]
pub enum GoalState {
    /// It is ready for a free slot.
    Queued,
    /// A live process is working it.
    Running,
    /// It waits for a decision.
    #[non_exhaustive]
    Waiting {
        /// The calls to decide, with their diffs.
        pending: Vec<ApprovalRequest>,
    },
    /// The spending cap is reached. It goes on when there is room again.
    #[non_exhaustive]
    Held {
        /// Which cap, and how much is spent.
        reason: String,
    },
    /// It met an error and will be tried again.
    #[non_exhaustive]
    Retrying {
        /// The error.
        reason: String,
        /// The earliest time of the next try.
        at: Timestamp,
    },
    /// It has failed, and stays so until it is [retried](super::Daemon::retry).
    #[non_exhaustive]
    Parked {
        /// Why.
        reason: String,
        /// The work, if it got as far as a commit.
        report: Option<Box<GoalReport>>,
    },
    /// The user stopped it. Its worktree is kept, until it is [cleaned](super::Daemon::clean).
    Cancelled,
    /// The work is on its branch.
    #[non_exhaustive]
    Done {
        /// What it came to.
        report: Box<GoalReport>,
    },
}

impl GoalState {
    pub(crate) fn has_ended(&self) -> bool {
        matches!(self, Self::Done { .. } | Self::Parked { .. } | Self::Cancelled)
    }
}

impl fmt::Display for GoalState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting { .. } => "waiting",
            Self::Held { .. } => "held",
            Self::Retrying { .. } => "retrying",
            Self::Parked { .. } => "parked",
            Self::Cancelled => "cancelled",
            Self::Done { .. } => "done",
        })
    }
}

/// Why [`Worker::work`](super::Worker::work) returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub(crate) enum Progress {
    /// These calls wait for a decision.
    Waiting(Vec<ApprovalRequest>),
    /// The spending cap is reached, as this says.
    Held(String),
    /// The token was cancelled.
    Interrupted,
    /// The model, the journal or git gave this error. A later try may work.
    Error(String),
    /// Trying again will not help unless [`Goal::retries`] is raised.
    #[non_exhaustive]
    Failed {
        /// Why.
        reason: String,
        /// The work, if it got as far as a commit.
        report: Option<Box<GoalReport>>,
    },
    /// The work is on its branch.
    Done(Box<GoalReport>),
}

/// What a goal came to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GoalReport {
    /// The scratch branch.
    pub branch: String,
    /// Its latest commit, or none if nothing changed.
    pub commit: Option<String>,
    /// The files that differ from the goal's base.
    pub changes: Vec<FileChange>,
    /// The last check, if the goal has one.
    pub check: Option<CheckResult>,
    /// The check as it ran before the work. There is none for a goal that an earlier release started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check_before: Option<CheckResult>,
    /// What the two checks show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<CheckVerdict>,
    /// The model's last words.
    pub text: String,
    /// The tokens of the whole goal.
    pub usage: Usage,
    /// What the whole goal cost in US dollars, if that is known.
    pub cost: Option<f64>,
    /// The worktree, if it was kept.
    pub worktree: Option<PathBuf>,
}

/// How a goal's check command ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// Whether it exited with 0.
    pub passed: bool,
    /// None if a signal or the time limit ended it.
    pub exit_code: Option<i32>,
    /// The start and end of its output. Escape it before you display it.
    pub output: String,
}
