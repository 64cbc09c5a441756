//! Removing checkpoints that are 30 days old. It is housekeeping, so what fails waits for the next time.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::CheckpointError;
use super::store::{self, Id, Store};
use super::tree::Entry;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const KEPT_FOR: Duration = DAY.saturating_mul(30);

/// At most once a day, for every workspace in `folder`.
pub(super) fn prune_if_due(folder: &Path) {
    let marker = folder.join("pruned");
    if marker.exists() && !is_older(&marker, DAY) || store::write(&marker, &[]).is_err() {
        return;
    }
    for workspace in children(folder).filter(|path| path.is_dir()) {
        _ = prune(&Store::new(workspace));
    }
}

fn prune(store: &Store) -> Result<(), CheckpointError> {
    let lock = store.lock_file()?;
    if lock.0.try_lock().is_err() {
        return Ok(());
    }
    let (old, roots): (Vec<_>, Vec<_>) =
        children(&store.folder.join("roots")).partition(|root| is_older(root, KEPT_FOR));
    if old.is_empty() {
        return Ok(());
    }
    let roots: Vec<_> = roots.iter().filter_map(|root| id_of(root)).collect();
    if store.latest().is_some_and(|latest| !roots.contains(&latest)) {
        let latest = store.folder.join("latest");
        fs::remove_file(&latest).map_err(CheckpointError::at(&latest))?;
    }
    let used = used_by(roots, store)?;
    let objects = children(&store.folder.join("objects")).flat_map(|folder| children(&folder));
    let unused = objects.filter(|object| id_of(object).is_none_or(|id| !used.contains(&id)));
    let restores = children(&store.folder.join("restores")).filter(|restore| is_older(restore, KEPT_FOR));
    for path in unused.chain(restores).chain(old) {
        _ = fs::remove_file(path);
    }
    Ok(())
}

fn used_by(mut folders: Vec<Id>, store: &Store) -> Result<HashSet<Id>, CheckpointError> {
    let mut files = HashSet::new();
    let mut visited = HashSet::new();
    while let Some(folder) = folders.pop() {
        if !visited.insert(folder.clone()) {
            continue;
        }
        let tree = match store.tree(&folder) {
            Err(CheckpointError::Gone) => continue,
            tree => tree?,
        };
        store.forget_tree(&folder);
        for entry in tree.values() {
            match entry {
                Entry::Folder(id) => folders.push(id.clone()),
                Entry::File { content, .. } => _ = files.insert(content.clone()),
                Entry::Link(_) | Entry::Unsaved(_) | Entry::Ignored => {}
            }
        }
    }
    files.extend(visited);
    Ok(files)
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn id_of(path: &Path) -> Option<Id> {
    path.file_name()?.to_str()?.to_owned().try_into().ok()
}

fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|at| at.elapsed().is_ok_and(|elapsed| elapsed > age))
}
