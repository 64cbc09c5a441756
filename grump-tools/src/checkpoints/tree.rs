//! A folder as a checkpoint holds it, and how two of them differ.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::CheckpointError;
use super::store::{Id, Store};

/// By name.
pub(super) type Tree = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Folder(Id),
    File {
        content: Id,
        mode: u32,
        /// While the file has this stamp, it need not be read again.
        stamp: Option<Stamp>,
    },
    Link(PathBuf),
    /// A file that is protected, too large or unreadable.
    Unsaved(Stamp),
    /// It is there, so a rewind must not take it for new once no rule hides it any more.
    Ignored,
}

/// Its size, its inode, and when its content and its inode last changed, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp(pub(super) u64, pub(super) u64, pub(super) i64, pub(super) i64);

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    Nothing,
    Folder,
    File(Id, u32),
    Link(PathBuf),
    Unsaved(Stamp),
    Ignored,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) path: PathBuf,
    pub(super) from: Content,
    pub(super) to: Content,
}

impl Content {
    fn of(entry: Option<&Entry>) -> Self {
        match entry {
            None => Self::Nothing,
            Some(Entry::Folder(_)) => Self::Folder,
            Some(Entry::File { content, mode, .. }) => Self::File(content.clone(), *mode),
            Some(Entry::Link(target)) => Self::Link(target.clone()),
            Some(Entry::Unsaved(stamp)) => Self::Unsaved(*stamp),
            Some(Entry::Ignored) => Self::Ignored,
        }
    }

    pub(super) fn is_saved(&self) -> bool {
        !matches!(self, Self::Unsaved(_) | Self::Ignored)
    }
}

impl Store {
    pub(super) fn content_at(&self, root: &Id, path: &Path) -> Result<Content, CheckpointError> {
        let mut entry = Some(Entry::Folder(root.clone()));
        for name in path {
            entry = match entry {
                Some(Entry::Folder(id)) => self.tree(&id)?.get(&*name.to_string_lossy()).cloned(),
                Some(Entry::Ignored) => return Ok(Content::Ignored),
                _ => return Ok(Content::Nothing),
            };
        }
        Ok(Content::of(entry.as_ref()))
    }

    /// In the order of their paths.
    pub(super) fn changes(&self, from: &Id, to: &Id) -> Result<Vec<Change>, CheckpointError> {
        let mut changes = Vec::new();
        self.compare(
            Path::new(""),
            Some(&Entry::Folder(from.clone())),
            Some(&Entry::Folder(to.clone())),
            &mut changes,
        )?;
        Ok(changes)
    }

    fn compare(
        &self,
        path: &Path,
        old: Option<&Entry>,
        new: Option<&Entry>,
        changes: &mut Vec<Change>,
    ) -> Result<(), CheckpointError> {
        if old == new {
            return Ok(());
        }
        let from = Content::of(old);
        let to = Content::of(new);
        // Of what is ignored on either side, only its loss is known to be a change. A saved file that is ignored
        // now may have changed unseen.
        let is_hidden = to == Content::Ignored && !matches!(from, Content::File(..))
            || from == Content::Ignored && to != Content::Nothing;
        if is_hidden {
            return Ok(());
        }
        if from != to {
            changes.push(Change { path: path.to_owned(), from, to });
        }
        let children = |entry: Option<&Entry>| match entry {
            Some(Entry::Folder(id)) => self.tree(id),
            _ => Ok(Default::default()),
        };
        let old = children(old)?;
        let new = children(new)?;
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            self.compare(&path.join(name), old.get(name), new.get(name), changes)?;
        }
        Ok(())
    }
}
