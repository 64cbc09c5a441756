//! Saving a listing. Only files whose stamps have changed are read.

use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use grump_core::CancelToken;

use super::CheckpointError;
use super::scan::{Found, Listing, MAX_FILE_BYTES};
use super::store::{Id, Store};
use super::tree::{Entry, Stamp, Tree};
use crate::Workspace;

/// Within a tick of the file system's clock, a file can change again and keep its stamp.
const COARSEST_TICK: Duration = Duration::from_secs(2);

pub(super) struct Saving<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) store: &'a Store,
    pub(super) listed_at: SystemTime,
    pub(super) cancel: &'a CancelToken,
}

impl Saving<'_> {
    pub(super) fn folder(&self, path: &Path, listing: Listing, earlier: Option<&Id>) -> Result<Id, CheckpointError> {
        // An earlier checkpoint only saves work, so one that is damaged is passed over.
        let known = earlier.and_then(|id| self.store.tree(id).ok());
        let mut tree = Tree::new();
        for (name, found) in listing {
            let entry = match (found, known.as_ref().and_then(|known| known.get(&name))) {
                (Found::Complete(entry), _) => entry,
                (Found::Folder(listing), Some(Entry::Folder(id))) => {
                    Entry::Folder(self.folder(&path.join(&name), listing, Some(id))?)
                }
                (Found::Folder(listing), _) => Entry::Folder(self.folder(&path.join(&name), listing, None)?),
                (Found::File { stamp, .. }, Some(same @ Entry::File { stamp: Some(then), .. })) if stamp == *then => {
                    same.clone()
                }
                (Found::File { mode, stamp }, _) => self.file(&path.join(&name), mode, stamp)?,
            };
            tree.insert(name, entry);
        }
        if let Some(id) = earlier {
            if known.is_some_and(|known| *known == tree) {
                return Ok(id.clone());
            }
            self.store.forget_tree(id);
        }
        self.store.put_tree(tree)
    }

    fn file(&self, path: &Path, mode: u32, stamp: Stamp) -> Result<Entry, CheckpointError> {
        if self.cancel.is_cancelled() {
            return Err(CheckpointError::Interrupted);
        }
        let Stamp(size, _, modified, changed) = stamp;
        let mut bytes = Vec::with_capacity(size as usize + 1);
        let read =
            self.workspace.open_listed(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.is_err() || bytes.len() as u64 > MAX_FILE_BYTES {
            return Ok(Entry::Unsaved(stamp));
        }
        let is_settled = modified.max(changed) < unix_nanos(self.listed_at - COARSEST_TICK);
        Ok(Entry::File { content: self.store.put(&bytes)?, mode, stamp: is_settled.then_some(stamp) })
    }
}

pub(super) fn unix_nanos(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos().try_into().unwrap_or(i64::MAX))
}
