//! Why a battery cannot run.

use std::io;

/// Why tasks cannot be loaded, or a battery cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BatteryError {
    /// A task, or a folder of them, cannot be used.
    #[error("cannot load {origin}: {reason}")]
    #[non_exhaustive]
    Task {
        /// The file, folder or task.
        origin: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A setting makes no sense, for this reason.
    #[error("{0}")]
    Setting(String),
    /// A program that some tasks need does not run.
    #[error("`{command}` fails here ({output}); install it, or leave out these tasks: {}", tasks.join(", "))]
    #[non_exhaustive]
    Missing {
        /// The command that was tried.
        command: String,
        /// What it printed.
        output: String,
        /// The tasks that need it.
        tasks: Vec<String>,
    },
    /// This system cannot confine a model's code.
    #[error(
        "the battery runs a model's code, and there is no sandbox here that blocks the network; turn that off to run anyway"
    )]
    NoSandbox,
    /// The system refused a temporary folder or a process.
    #[error("cannot work in a temporary folder: {0}")]
    Io(io::Error),
}
