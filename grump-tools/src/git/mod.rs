//! The git tools.

mod changes;
mod commit;
mod index;
mod nested;
mod operation;
mod plan;
mod programs;
pub(crate) mod project;
mod read;
mod repository;
pub(crate) mod runner;
mod selection;
pub(crate) mod worktree;
mod worktree_files;

use std::sync::Arc;

use grump_core::Tool;

use crate::Workspace;
use crate::built_in::built_in;
use read::{GitRead, View};

impl Workspace {
    /// `git_status`, `git_diff`, `git_log` and `git_commit`, in that order. They need git 2.38 or later, and a Tokio
    /// runtime with I/O and time. None pushes, and in a subfolder of a repository they cover only that folder.
    ///
    /// | Tool | What it does | Limits |
    /// | --- | --- | --- |
    /// | `git_status` | Gives the branch and the changed files. | 500 entries; 60 s |
    /// | `git_diff` | Compares tracked files with the last commit or a revision. | 50 kB; 60 s |
    /// | `git_log` | Lists commits. | 20 by default, at most 200; 60 s |
    /// | `git_commit` | Commits the given paths. | 1,000 files; 10 minutes |
    ///
    /// The first three take no lock and run no program that git's configuration names. That includes filters, so a
    /// file under Git LFS can show as changed when it was only touched. The result names such files.
    /// The first two look inside submodules, and all three take a path in one.
    /// `git_diff` leaves out [protected](Self::protect) files unless `path` is protected.
    ///
    /// `git_commit` shows the approver a diff, and stops if the files change after that. Other staged work stays
    /// staged, and a failure leaves the index as it was. A protected file is committed only if it is named. Hooks and
    /// filters run, outside any sandbox, so the preview shows them too. It reports what the commit holds. During a
    /// merge or a cherry-pick the commit concludes that, and so also holds all that is staged.
    ///
    /// ```
    /// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
    /// let workspace = grump::tools::Workspace::open(".")?;
    /// assert_eq!(workspace.git_tools()[3].spec().name, "git_commit");
    /// # Ok::<(), grump::tools::WorkspaceError>(())
    /// ```
    pub fn git_tools(&self) -> Vec<Arc<dyn Tool>> {
        let reader = |view| built_in(GitRead::new(self, view));
        vec![reader(View::Status), reader(View::Diff), reader(View::Log), built_in(commit::GitCommit::new(self))]
    }
}
