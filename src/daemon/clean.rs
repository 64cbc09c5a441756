//! Removing the worktrees that goals have left.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::disk;
use super::environments::entries;
use super::queue::Queue;
use super::transitions::wrong_state;
use super::{Daemon, DaemonError, Folders, GoalStatus};

const NO_GOAL: &str = "no goal that can be read names it; use `git worktree remove` in its repository";

/// What became of a worktree in [`Daemon::clean`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cleaned {
    /// Its goal's id.
    pub id: String,
    /// Its folder.
    pub worktree: PathBuf,
    /// Why it is still there, if it is.
    pub kept: Option<String>,
}

impl Daemon {
    /// Removes the worktrees of goals that are done, parked, cancelled or deleted, or only that of the goal `id`.
    ///
    /// Changes that are not committed go to the goal's branch first, so only ignored files are lost. The branch stays,
    /// and a goal that is [retried](Self::retry) gets a new worktree from it.
    ///
    /// ```no_run
    /// # async fn tidy(daemon: grump::daemon::Daemon) -> Result<(), grump::daemon::DaemonError> {
    /// for cleaned in daemon.clean(None).await? {
    ///     println!("{}: {}", cleaned.worktree.display(), cleaned.kept.as_deref().unwrap_or("removed"));
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn clean(&self, id: Option<&str>) -> Result<Vec<Cleaned>, DaemonError> {
        let folders = Folders::under(self.folder.clone());
        let mut ids = match id {
            Some(id) => vec![check_ended(self.get(id).await?)?.goal.id],
            None => disk::blocking(&folders.worktrees, |folder| Ok(names(folder))).await?,
        };
        ids.sort();
        let mut cleaned = Vec::new();
        for id in ids {
            cleaned.extend(self.clean_one(&folders, id).await?);
        }
        Ok(cleaned)
    }

    async fn clean_one(&self, folders: &Folders, id: String) -> Result<Option<Cleaned>, DaemonError> {
        let wanted = id.clone();
        // The lease keeps a worker away, should the goal be retried meanwhile.
        let found = Queue::with(&self.folder, move |queue| match queue.get(&wanted) {
            Ok(status) if !status.state.has_ended() => Ok(None),
            Ok(status) => Ok(queue.lease(&wanted)?.map(|lease| (Some(status.goal), lease))),
            Err(_) => Ok(queue.lease(&wanted)?.map(|lease| (queue.deleted(&wanted), lease))),
        });
        let Some((goal, _lease)) = found.await? else { return Ok(None) };
        let Some(goal) = goal else {
            return Ok(Some(Cleaned { worktree: folders.worktrees.join(&id), id, kept: Some(NO_GOAL.into()) }));
        };
        let cleaned = folders.clean(&goal).await?;
        if cleaned.as_ref().is_none_or(|cleaned| cleaned.kept.is_none()) {
            Queue::with(&self.folder, move |queue| queue.forget_worktree(&id)).await?;
        }
        Ok(cleaned)
    }
}

pub(crate) fn check_ended(status: GoalStatus) -> Result<GoalStatus, DaemonError> {
    if status.state.has_ended() { Ok(status) } else { Err(wrong_state(&status, "clean")) }
}

fn names(folder: &Path) -> Vec<String> {
    entries(folder).filter(|path| path.is_dir()).filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect()
}
