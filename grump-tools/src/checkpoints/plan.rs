//! What a rewind does to each file. It takes back the agent's changes, and leaves everybody else's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::CheckpointError;
use super::store::{Id, Store};
use super::tree::{Change, Content};

/// A file that has changed since the point that a rewind goes back to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RewoundFile {
    /// Relative to the workspace.
    pub path: PathBuf,
    /// What the rewind does with it.
    pub action: FileAction,
    /// The ids of the calls during which it changed. If one is a long command, the change may have been the user's.
    pub calls: Vec<String>,
}

/// What a rewind does with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileAction {
    /// It gets its earlier content back.
    Restore,
    /// It was not there then, so it is deleted.
    Delete,
    /// It stays as it is, since only somebody else has changed it.
    KeepUnrelated,
    /// It stays as it is, with the agent's changes, since somebody else has changed it after them.
    KeepEdited,
    /// It stays as it is, since checkpoints hold no copy of a file that is ignored, protected or too large.
    KeepUnsaved,
    /// It is new, but stays: its call also removed something of which checkpoints hold no copy, and this may be that.
    KeepOnlyCopy,
}

/// The files' part in a rewind.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Restore {
    pub(super) changes: Vec<Change>,
    /// Without folders.
    pub files: Vec<RewoundFile>,
    /// The calls that changed something which the checkpoints see.
    pub seen_calls: BTreeSet<String>,
}

impl Restore {
    /// `made` are the changes to take back, the oldest first.
    pub(super) fn of(made: Vec<Change>, now: &Id, store: &Store) -> Result<Self, CheckpointError> {
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for change in made {
            histories.entry(change.path.clone()).or_default().push(change);
        }
        let mut restore = Self::default();
        for (path, history) in histories {
            let current = store.content_at(now, &path)?;
            match before(&history, &current) {
                Some(earlier) if *earlier == current => {}
                Some(earlier) if earlier.is_saved() && current.is_saved() => {
                    restore.add(Change { path, to: earlier.clone(), from: current });
                }
                None if current != Content::Ignored => restore.list(path, FileAction::KeepEdited),
                _ => restore.list(path, FileAction::KeepUnsaved),
            }
        }
        Ok(restore)
    }

    /// Deletes none of `paths`.
    pub(super) fn sparing(mut self, paths: &BTreeSet<PathBuf>) -> Self {
        self.changes.retain(|change| change.to != Content::Nothing || !paths.contains(&change.path));
        for file in self.files.iter_mut().filter(|file| file.action == FileAction::Delete && paths.contains(&file.path))
        {
            file.action = FileAction::KeepOnlyCopy;
        }
        self
    }

    /// Lists those of `changes` that it does not know yet.
    pub(super) fn add_unrelated(&mut self, changes: Vec<Change>) {
        let known: BTreeSet<_> = self.files.iter().map(|file| file.path.clone()).collect();
        for change in changes {
            if !is_of_folder(&change) && !known.contains(&change.path) {
                self.list(change.path, FileAction::KeepUnrelated);
            }
        }
    }

    fn add(&mut self, change: Change) {
        if !is_of_folder(&change) {
            let action = if change.to == Content::Nothing { FileAction::Delete } else { FileAction::Restore };
            self.list(change.path.clone(), action);
        }
        self.changes.push(change);
    }

    fn list(&mut self, path: PathBuf, action: FileAction) {
        self.files.push(RewoundFile { path, action, calls: Vec::new() });
    }
}

/// What one step made, if it also removed something that was never saved, as `mv data datasets` does.
pub(super) fn possible_moves(step: &[Change]) -> impl Iterator<Item = PathBuf> {
    let has_loss = step.iter().any(|change| !change.from.is_saved() && change.to == Content::Nothing);
    step.iter().filter(move |change| has_loss && change.from == Content::Nothing).map(|change| change.path.clone())
}

/// What was there before `history`. Nothing, if something else has changed the file since it began.
fn before<'a>(history: &'a [Change], current: &'a Content) -> Option<&'a Content> {
    let mut content = current;
    for change in history.iter().rev() {
        // The user may have taken it back already.
        if *content != change.to && *content != change.from {
            return None;
        }
        content = &change.from;
    }
    Some(content)
}

fn is_of_folder(change: &Change) -> bool {
    [&change.from, &change.to].into_iter().all(|content| matches!(content, Content::Folder | Content::Nothing))
}
