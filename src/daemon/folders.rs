//! Making and removing goals' worktrees.

use std::path::PathBuf;

use grump_tools::Worktree;

use super::disk::{self, Lock};
use super::{Cleaned, DaemonError, Goal};

/// Where goals have their files.
#[derive(Clone)]
pub(crate) struct Folders {
    /// For leases, temporary files and the record of spending.
    pub(crate) records: PathBuf,
    pub(crate) worktrees: PathBuf,
}

impl Folders {
    pub(crate) fn under(records: PathBuf) -> Self {
        Self { worktrees: records.join("worktrees"), records }
    }

    /// The sole right to a fleet's goal, unless another worker has it. A session's claim lasts only for a run, and a
    /// worker that Temporal has given up on may still be in the goal's check or commit.
    #[cfg(feature = "temporal")]
    pub(crate) async fn lease(&self, goal: &Goal) -> Result<Option<impl Send + use<>>, DaemonError> {
        goal.validate()?;
        disk::blocking(&self.records.join("leases").join(&goal.id), Lock::if_free).await
    }

    pub(super) fn temp(&self, goal: &Goal) -> PathBuf {
        self.records.join("temp").join(&goal.id)
    }

    /// Git fails to add a worktree if it meets the record of another that is half made or half deleted.
    async fn turn(&self) -> Result<Lock, DaemonError> {
        disk::blocking(&self.records.join("worktrees.lock"), Lock::wait).await
    }

    pub(super) async fn open(&self, goal: &Goal) -> Result<Worktree, DaemonError> {
        let _turn = self.turn().await?;
        Ok(Worktree::open(&goal.workspace, self.worktrees.join(&goal.id), &goal.branch, &goal.base).await?)
    }

    /// Removes a tree and the goal's temporary files, or gives the reason to keep them. `written` must not be lost.
    pub(super) async fn discard(&self, goal: &Goal, tree: Worktree, written: Vec<PathBuf>) -> Option<String> {
        let discard = async {
            let _turn = self.turn().await?;
            Ok::<_, DaemonError>(tree.discard(written).await?)
        };
        let kept = discard.await.unwrap_or_else(|error| Some(error.to_string()));
        if kept.is_none() {
            _ = disk::blocking(&self.temp(goal), |path| std::fs::remove_dir_all(path).map_err(disk::at(path))).await;
        }
        kept
    }

    /// Nothing, if the goal has no worktree. The caller holds its lease.
    pub(crate) async fn clean(&self, goal: &Goal) -> Result<Option<Cleaned>, DaemonError> {
        goal.validate()?;
        let worktree = self.worktrees.join(&goal.id);
        if !disk::blocking(&worktree, |folder| Ok(folder.exists())).await? {
            return Ok(None);
        }
        let remove = async {
            let tree = self.open(goal).await?;
            if let Some(reason) = tree.reason_to_keep().await? {
                return Ok(Some(reason));
            }
            tree.commit(&format!("Keep what was left in the worktree\n\nGrump-Goal: {}", goal.id)).await?;
            Ok::<_, DaemonError>(self.discard(goal, tree, Vec::new()).await)
        };
        let kept = remove.await.unwrap_or_else(|error| Some(error.to_string()));
        Ok(Some(Cleaned { id: goal.id.clone(), worktree, kept }))
    }
}
