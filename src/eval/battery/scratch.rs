//! A temporary workspace and its shell.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use grump_tools::{Shell, Workspace, WorkspaceError};
use tempfile::TempDir;

use super::files::{self, Files};
use crate::Coding;

pub(super) const PREFIX: &str = "grump-battery-";
const COMMAND_LIMIT: Duration = Duration::from_secs(120);

pub(super) struct Scratch {
    pub(super) workspace: Workspace,
    /// Holds the workspace, and `TMPDIR` beside it.
    pub(super) root: PathBuf,
    folder: TempDir,
}

impl Scratch {
    pub(super) async fn new(files: Files) -> io::Result<Self> {
        off_runtime(move || {
            let folder = TempDir::with_prefix(PREFIX)?;
            let root = dunce::canonicalize(folder.path())?;
            std::fs::create_dir(root.join("tmp"))?;
            std::fs::create_dir(root.join("project"))?;
            files::write(&root.join("project"), &files)?;
            Ok(Self { workspace: Workspace::open(root.join("project")).map_err(io::Error::other)?, root, folder })
        })
        .await
    }

    pub(super) fn shell(&self, is_sandboxed: bool) -> Shell {
        Shell::new(&self.workspace)
            .temp_folder(self.root.join("tmp"))
            .sandbox(is_sandboxed)
            .network(!is_sandboxed)
            .max_timeout(COMMAND_LIMIT)
            .env("CARGO_TARGET_DIR", self.workspace.root().join("target"))
            // With these, a test run prints the same wherever it is replayed.
            .env("RUST_TEST_THREADS", "1")
            .env("RUST_BACKTRACE", "0")
    }

    /// Has no git tools, since the workspace is not a repository.
    pub(super) async fn coding(&self, shell: Shell) -> Result<Coding, WorkspaceError> {
        let coding = Coding::new(self.workspace.clone()).await?.shell(|_| shell);
        let git = self.workspace.git_tools();
        Ok(coding.without(|name| git.iter().any(|tool| tool.spec().name == name)))
    }

    /// Dropping it does the same, but on the runtime's thread.
    pub(super) async fn remove(self) {
        // A folder that stays behind changes no score.
        let _ = off_runtime(move || self.folder.close()).await;
    }
}

pub(super) async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
