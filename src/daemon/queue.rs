//! The queue on disk: a file for each goal, one lock for changing any of them, and a lease for working each.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use super::disk::{self, Lock};
use super::{DaemonError, Goal, GoalState, GoalStatus};

const DELETED: &str = "deleted";

/// The queue, while this process alone may read and change it.
pub(super) struct Queue {
    folder: PathBuf,
    _lock: Lock,
}

impl Queue {
    pub(super) async fn with<T: Send + 'static>(
        folder: &Path,
        work: impl FnOnce(&Self) -> Result<T, DaemonError> + Send + 'static,
    ) -> Result<T, DaemonError> {
        disk::blocking(&folder.join("goals"), |folder| {
            work(&Self { _lock: Lock::wait(&folder.join(".lock"))?, folder: folder.to_owned() })
        })
        .await
    }

    pub(super) fn ids(&self) -> Result<Vec<String>, DaemonError> {
        let entries = self.folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let names = entries.map_err(disk::at(&self.folder))?.into_iter().map(|entry| entry.file_name());
        Ok(names.filter_map(|name| Some(name.to_str()?.strip_suffix(".json")?.to_owned())).collect())
    }

    /// The goals whose ids are wanted, by priority and then age.
    pub(super) fn list(
        &self,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Result<GoalStatus, DaemonError>>, DaemonError> {
        let wanted = self.ids()?.into_iter().filter(|id| is_wanted(id));
        let mut goals: Vec<_> = wanted.map(|id| self.get(&id)).collect();
        goals.sort_by_key(|read| read.as_ref().ok().map(|status| (Reverse(status.goal.priority), status.goal.created)));
        Ok(goals)
    }

    pub(super) fn find(&self, prefix: &str) -> Result<GoalStatus, DaemonError> {
        self.get(&self.full_id(prefix)?)
    }

    /// Removes a goal's file, whatever it holds, and gives the goal's id.
    pub(super) fn delete(&self, prefix: &str, worktrees: &Path) -> Result<String, DaemonError> {
        let id = self.full_id(prefix)?;
        let running = || DaemonError::WrongState(format!("the goal {id} is running; cancel it first"));
        let _lease = self.lease(&id)?.ok_or_else(running)?;
        let path = self.path(&id, "json");
        // Only this file says which repository and branch its worktree belongs to.
        let has_worktree = worktrees.join(&id).exists();
        if has_worktree { fs::rename(&path, self.path(&id, DELETED)) } else { fs::remove_file(&path) }
            .map_err(disk::at(&path))?;
        Ok(id)
    }

    /// A goal that was deleted while it had a worktree.
    pub(super) fn deleted(&self, id: &str) -> Option<Goal> {
        let status: GoalStatus = disk::read(&self.path(id, DELETED)).ok()??;
        Some(status.goal).filter(|goal| goal.id == id)
    }

    /// Notes that a goal's worktree is gone.
    pub(super) fn forget_worktree(&self, id: &str) -> Result<(), DaemonError> {
        let Ok(mut status) = self.get(id) else {
            let path = self.path(id, DELETED);
            return if path.exists() { fs::remove_file(&path).map_err(disk::at(&path)) } else { Ok(()) };
        };
        match &mut status.state {
            GoalState::Done { report } | GoalState::Parked { report: Some(report), .. } => report.worktree = None,
            _ => return Ok(()),
        }
        self.put(&status)
    }

    fn full_id(&self, prefix: &str) -> Result<String, DaemonError> {
        let ids = self.ids()?;
        let start = prefix.trim().to_ascii_lowercase();
        let found: Vec<_> = ids.iter().filter(|id| id.to_ascii_lowercase().starts_with(&start)).collect();
        match found[..] {
            [id] if !start.is_empty() => Ok(id.clone()),
            _ if ids.iter().any(|id| id == prefix) => Ok(prefix.to_owned()),
            [] | [_] => Err(DaemonError::NotFound(prefix.to_owned())),
            _ => Err(DaemonError::Ambiguous(prefix.to_owned())),
        }
    }

    /// A goal whose process died counts as queued.
    pub(super) fn get(&self, id: &str) -> Result<GoalStatus, DaemonError> {
        let found: Option<GoalStatus> = disk::read(&self.path(id, "json"))?;
        let mut status = found.ok_or_else(|| DaemonError::NotFound(id.to_owned()))?;
        if status.goal.id != id {
            return Err(disk::at(&self.path(id, "json"))(std::io::Error::other("it holds a goal with another id")));
        }
        if status.state == GoalState::Running && self.lease(id)?.is_some() {
            status.state = GoalState::Queued;
        }
        Ok(status)
    }

    pub(super) fn put(&self, status: &GoalStatus) -> Result<(), DaemonError> {
        disk::write(&self.path(&status.goal.id, "json"), status)
    }

    /// The sole right to work a goal, unless someone has it.
    pub(super) fn lease(&self, id: &str) -> Result<Option<Lock>, DaemonError> {
        Lock::if_free(&self.path(id, "lease"))
    }

    fn path(&self, id: &str, extension: &str) -> PathBuf {
        self.folder.join(format!("{id}.{extension}"))
    }
}
