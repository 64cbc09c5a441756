//! What running a command gives.

use std::io;
use std::path::PathBuf;

use crate::process::Ending;

/// What [`Shell::run`](crate::Shell::run) gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandOutput {
    /// None if a signal or the time limit ended the command.
    pub exit_code: Option<i32>,
    /// Whether the time limit ended it.
    pub timed_out: bool,
    /// Standard output and error, in order. It may hold control characters, so escape it before you display it.
    pub text: String,
}

impl CommandOutput {
    pub(super) fn new(ending: Ending, text: String) -> Self {
        let exit_code = match ending {
            Ending::Exited(status) => status.code(),
            Ending::TimedOut | Ending::Cancelled => None,
        };
        Self { exit_code, timed_out: ending == Ending::TimedOut, text }
    }

    /// Whether the command exited with code 0.
    pub fn success(&self) -> bool {
        self.exit_code == Some(0)
    }
}

/// Why a command could not be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ShellError {
    /// The command is blank.
    #[error("the command is empty; give one to run")]
    Empty,
    /// The command is too long to pass to a shell.
    #[error("the command is longer than {limit} bytes; write it to a file and run that")]
    #[non_exhaustive]
    TooLong {
        /// The most bytes allowed.
        limit: usize,
    },
    /// The command holds a character that no shell takes.
    #[error("the command holds a NUL character; write it as an escape, as in printf '\\0'")]
    NulByte,
    /// The network is off, and nothing here can enforce that.
    #[error("cannot turn the network off: that needs the sandbox, on Linux 5.13 or later; allow the network instead")]
    CannotBlockNetwork,
    /// A folder that commands are to write in is missing, or has been replaced by a link.
    #[error(
        "cannot let commands write in {folder:?} ({cause}); check that it exists and has not been replaced by a link"
    )]
    #[non_exhaustive]
    Folder {
        /// The folder.
        folder: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The system has a sandbox, but refused to set it up.
    #[error("cannot set up the sandbox ({cause}); turn it off to run commands without one")]
    #[non_exhaustive]
    Sandbox {
        /// The system's reason.
        cause: io::Error,
    },
    /// The shell could not be started or waited for.
    #[error(
        "cannot run a shell in {folder:?} ({cause}); check that the folder exists and that bash or sh is installed"
    )]
    #[non_exhaustive]
    Io {
        /// The workspace.
        folder: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
}
