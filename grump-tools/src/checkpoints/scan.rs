//! Listing a workspace without reading its files, so that one which is too large is refused quickly.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, DirEntry, Metadata};
use std::path::{Path, PathBuf};

use ignore::{IncrementalIgnore, WalkBuilder};

use super::CheckpointError;
use super::tree::{Entry, Stamp};
use crate::Workspace;
use crate::search::ignore_files::any_is_endless;

pub(super) const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;
const MAX_DEPTH: usize = 100;

pub(super) type Listing = BTreeMap<String, Found>;

pub(super) enum Found {
    Folder(Listing),
    File { mode: u32, stamp: Stamp },
    Complete(Entry),
}

struct Scan<'a> {
    workspace: &'a Workspace,
    rules: Option<IncrementalIgnore>,
    /// What git tracks though a rule matches it, and the folders above that.
    tracked: HashSet<PathBuf>,
    entries: usize,
    bytes: u64,
}

/// `tracked` is called last, so that git can work on it meanwhile.
pub(super) fn list(
    workspace: &Workspace,
    tracked: impl FnOnce() -> Option<Vec<PathBuf>>,
) -> Result<Listing, CheckpointError> {
    let root = workspace.root();
    if let Some(folder) = root.ancestors().find(|folder| any_is_endless(folder)) {
        return Err(CheckpointError::IgnoreFile { folder: folder.to_owned() });
    }
    // With no repository, a `.gitignore` above the workspace is not about it.
    let is_in_repository = workspace.repository_top().is_some();
    let mut rules = WalkBuilder::new(root);
    rules.hidden(false).ignore(false).parents(is_in_repository).require_git(is_in_repository);
    let mut scan =
        Scan { workspace, rules: rules.build_matchers().pop(), tracked: HashSet::new(), entries: 0, bytes: 0 };
    let entries = fs::read_dir(root).map_err(CheckpointError::at(root))?;
    let mut listing = scan.folder(Path::new(""), entries, 0)?;
    let tracked = tracked().ok_or(CheckpointError::Interrupted)?;
    scan.tracked = tracked.iter().flat_map(|path| path.ancestors()).map(Path::to_owned).collect();
    if !scan.tracked.is_empty() {
        scan.add_tracked(Path::new(""), &mut listing, 0)?;
    }
    Ok(listing)
}

impl Scan<'_> {
    fn folder(&mut self, path: &Path, entries: fs::ReadDir, depth: usize) -> Result<Listing, CheckpointError> {
        let mut listing = Listing::new();
        // One that vanishes meanwhile, or whose name is not text, is left out.
        for entry in entries.flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            if let Some(found) = self.entry(&path.join(&name), &entry, depth)? {
                listing.insert(name, found);
            }
        }
        Ok(listing)
    }

    /// Lists again what was passed over as ignored, and is tracked or holds something that is.
    fn add_tracked(&mut self, path: &Path, listing: &mut Listing, depth: usize) -> Result<(), CheckpointError> {
        let mut wanted = HashSet::new();
        for (name, found) in listing.iter_mut() {
            let inner = path.join(name);
            match found {
                _ if !self.tracked.contains(&inner) => {}
                Found::Folder(folder) => self.add_tracked(&inner, folder, depth + 1)?,
                Found::Complete(Entry::Ignored) => drop(wanted.insert(name.clone())),
                _ => {}
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        for entry in fs::read_dir(self.workspace.root().join(path)).into_iter().flatten().flatten() {
            if let Some(name) = entry.file_name().into_string().ok().filter(|name| wanted.contains(name))
                && let Some(found) = self.entry(&path.join(&name), &entry, depth)?
            {
                listing.insert(name, found);
            }
        }
        Ok(())
    }

    fn entry(&mut self, path: &Path, entry: &DirEntry, depth: usize) -> Result<Option<Found>, CheckpointError> {
        const IGNORED: Option<Found> = Some(Found::Complete(Entry::Ignored));
        let Ok(kind) = entry.file_type() else { return Ok(None) };
        if path.ends_with(".git") || self.is_ignored(path, kind.is_dir()) {
            return Ok(IGNORED);
        }
        self.entries += 1;
        if self.entries > MAX_ENTRIES || self.bytes > MAX_BYTES {
            return Err(CheckpointError::TooLarge);
        }
        let is_protected = self.workspace.is_protected_relative(path);
        if kind.is_dir() {
            let folder = entry.path();
            if is_protected || depth == MAX_DEPTH || any_is_endless(&folder) {
                return Ok(IGNORED);
            }
            let Ok(entries) = fs::read_dir(folder) else { return Ok(IGNORED) };
            return Ok(Some(Found::Folder(self.folder(path, entries, depth + 1)?)));
        }
        if kind.is_symlink() {
            let target = fs::read_link(entry.path()).ok().filter(|target| target.to_str().is_some());
            return Ok(target.map(|target| Found::Complete(Entry::Link(target))).or(IGNORED));
        }
        if !kind.is_file() {
            return Ok(IGNORED);
        }
        let Ok(metadata) = entry.metadata() else { return Ok(None) };
        let (mode, stamp) = mode_and_stamp(&metadata);
        if is_protected || metadata.len() > MAX_FILE_BYTES {
            return Ok(Some(Found::Complete(Entry::Unsaved(stamp))));
        }
        self.bytes += metadata.len();
        Ok(Some(Found::File { mode, stamp }))
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        self.rules.as_mut().is_some_and(|rules| rules.matched(path, is_folder).is_ignore())
            && !self.tracked.contains(path)
    }
}

#[cfg(unix)]
fn mode_and_stamp(metadata: &Metadata) -> (u32, Stamp) {
    use std::os::unix::fs::MetadataExt;

    let nanos = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
    let modified = nanos(metadata.mtime(), metadata.mtime_nsec());
    let changed = nanos(metadata.ctime(), metadata.ctime_nsec());
    (metadata.mode() & 0o777, Stamp(metadata.len(), metadata.ino(), modified, changed))
}

#[cfg(not(unix))]
fn mode_and_stamp(metadata: &Metadata) -> (u32, Stamp) {
    let modified = metadata.modified().map_or(i64::MAX, super::save::unix_nanos);
    (0, Stamp(metadata.len(), 0, modified, modified))
}
