//! Works goals unattended, each on a scratch branch in a git worktree of its own.
//!
//! A [`Daemon`] keeps the queue, and a [`Worker`] takes one [`Goal`] as far as it can go.
//!
//! ```no_run
//! use grump::daemon::{Daemon, Goal};
//! use grump::{CancelToken, memory::SqliteSessions};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let daemon = Daemon::new("data/daemon", SqliteSessions::open("data/sessions.db").await?);
//! daemon.add(Goal::new("Fix the leap year bug.", "calendar").await?.check("cargo test")).await?;
//! daemon.run(&daemon.worker(grump::provider("claude-opus-4-8")?), &CancelToken::new()).await?;
//! # Ok(()) }
//! ```

mod borrowing;
mod clean;
mod control;
mod disk;
mod environments;
mod error;
mod folders;
mod goal;
mod guard;
mod job;
mod memory;
mod notes;
mod phase;
mod prepare;
mod queue;
mod schedule;
mod spending;
mod state;
mod transitions;
mod verdict;
mod worker;

pub use clean::Cleaned;
#[cfg(feature = "temporal")]
pub(crate) use clean::check_ended;
pub use control::Daemon;
pub use error::DaemonError;
pub(crate) use folders::Folders;
pub use goal::Goal;
#[doc(hidden)]
pub use job::tool_names;
pub(crate) use state::Progress;
pub use state::{CheckResult, GoalReport, GoalState, GoalStatus};
#[cfg(feature = "temporal")]
pub(crate) use transitions::{after, wrong_state};
pub use verdict::CheckVerdict;
pub use worker::Worker;
