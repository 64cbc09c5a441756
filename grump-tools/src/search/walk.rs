//! Visiting the files that no ignore file hides, and those that git tracks in spite of its own.
//!
//! The walk only proposes names. Whoever uses one goes through the workspace's handle.

use std::collections::HashSet;
use std::fs::FileType;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};

use grump_core::{CancelToken, ToolError};
use ignore::{DirEntry, WalkBuilder, WalkState};

use super::first::First;
use super::{ignore_files, tracked};
use crate::Workspace;

/// What a walk met. Paths are relative to the workspace.
pub(super) struct Walk {
    /// All that it visited, apart from folders.
    pub(super) files: HashSet<PathBuf>,
    pub(super) folders: HashSet<PathBuf>,
}

impl Walk {
    /// Calls one visitor a thread with the path of all but folders. What cannot be read goes in `unreadable`.
    pub(super) fn run<V: FnMut(&Path, FileType) + Send>(
        workspace: &Workspace,
        folder: &Path,
        cancel: &CancelToken,
        unreadable: &First<PathBuf>,
        visitor: impl Fn() -> V,
    ) -> Result<Self, ToolError> {
        let walker = Walker::new(workspace, folder, cancel)?;
        let mut walk = Self { files: HashSet::new(), folders: HashSet::new() };
        walk.extend(&walker, walker.builder(), |_| true, unreadable, &visitor);

        // The first folder stands for the repository around it.
        let is_repository =
            |found: &&PathBuf| workspace.holds(&found.join(".git")) || (*found == folder && walker.is_in_repository);
        let repositories: Vec<_> = walk.folders.iter().filter(is_repository).collect();
        let hidden = tracked::files(workspace, &repositories, cancel, |path| !walk.files.contains(path));
        if !hidden.is_empty() {
            // `.ignore` files are there to hide tracked files from searches, so they still count.
            let mut builder = walker.builder();
            builder.git_ignore(false).git_exclude(false).git_global(false);
            let on_the_way = hidden.iter().flat_map(|path| path.ancestors());
            let wanted: HashSet<_> = on_the_way.map(|path| workspace.root().join(path)).collect();
            walk.extend(&walker, builder, move |path| wanted.contains(path), unreadable, &visitor);
        }
        if cancel.is_cancelled() { Err(ToolError::new("The search was cancelled.")) } else { Ok(walk) }
    }

    /// Up to `limit` of the workspace's files and folders that are not ignored.
    pub(super) fn names(workspace: &Workspace, limit: usize, cancel: &CancelToken) -> Vec<PathBuf> {
        let Ok(walker) = Walker::new(workspace, Path::new(""), cancel) else { return Vec::new() };
        let (skip, _) = channel();
        let entries = walker.builder().filter_entry(move |entry| may_enter(entry, &skip)).build().flatten();
        let paths = entries.filter_map(|entry| Some(entry.path().strip_prefix(walker.root).ok()?.to_owned()));
        paths.take(limit).collect()
    }

    /// What the walk passed over in the folders that it entered, and whether each is a folder.
    pub(super) fn ignored(&self, workspace: &Workspace) -> Vec<(PathBuf, bool)> {
        let mut ignored = Vec::new();
        for folder in &self.folders {
            for entry in workspace.root().join(folder).read_dir().into_iter().flatten().flatten() {
                let path = folder.join(entry.file_name());
                let was_met = self.files.contains(&path) || self.folders.contains(&path);
                if !was_met && !entry.file_name().eq_ignore_ascii_case(".git") && workspace.holds(&path) {
                    ignored.push((path, entry.file_type().is_ok_and(|kind| kind.is_dir())));
                }
            }
        }
        ignored
    }

    fn extend<V: FnMut(&Path, FileType) + Send>(
        &mut self,
        walker: &Walker,
        mut builder: WalkBuilder,
        is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static,
        unreadable: &First<PathBuf>,
        visitor: &impl Fn() -> V,
    ) {
        let (skip, skipped) = channel();
        let (meet, met) = channel();
        builder.filter_entry(move |entry| is_wanted(entry.path()) && may_enter(entry, &skip)).build_parallel().run(
            || {
                let mut visit = visitor();
                let meet = meet.clone();
                Box::new(move |entry| {
                    match entry {
                        Ok(entry) => {
                            if let (Some(kind), Ok(path)) = (entry.file_type(), entry.path().strip_prefix(walker.root))
                            {
                                if !kind.is_dir() {
                                    visit(path, kind);
                                }
                                _ = meet.send((path.to_owned(), kind.is_dir()));
                            }
                        }
                        Err(error) => {
                            if let Some(path) = failed_path(&error).and_then(|path| path.strip_prefix(walker.root).ok())
                            {
                                unreadable.add(path.to_owned());
                            }
                        }
                    }
                    if walker.cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
                })
            },
        );
        for (path, is_folder) in met.try_iter() {
            if is_folder { &mut self.folders } else { &mut self.files }.insert(path);
        }
        for path in skipped.try_iter() {
            // Counting it as met keeps it from being named twice.
            if let Ok(path) = path.strip_prefix(walker.root)
                && self.files.insert(path.to_owned())
            {
                unreadable.add(path.to_owned());
            }
        }
    }
}

struct Walker<'a> {
    root: &'a Path,
    start: PathBuf,
    is_in_repository: bool,
    cancel: &'a CancelToken,
}

impl<'a> Walker<'a> {
    fn new(workspace: &'a Workspace, folder: &Path, cancel: &'a CancelToken) -> Result<Self, ToolError> {
        let root = workspace.root();
        let start = root.join(folder);
        // The walker reads the files of the folders above even when it does not obey them.
        if start.ancestors().any(ignore_files::any_is_endless) {
            return Err(ToolError::new(
                "Cannot search: an ignore file or a worktree's link, here or in a folder above, is a pipe or a device, \
                 or is too long. The limits are 4 MiB and 8 KiB.",
            ));
        }
        let is_in_repository = start.ancestors().any(|folder| folder.join(".git").exists());
        Ok(Self { root, start, is_in_repository, cancel })
    }

    fn builder(&self) -> WalkBuilder {
        let is_root_in_repository = self.root.ancestors().any(|folder| folder.join(".git").exists());
        let mut builder = WalkBuilder::new(&self.start);
        builder
            .current_dir(self.root)
            .hidden(false)
            // In a repository, this keeps out the rules of the folders above it.
            .require_git(is_root_in_repository)
            .parents(is_root_in_repository || self.start != self.root);
        builder
    }
}

/// Sends `skip` a folder that would hang the walker.
fn may_enter(entry: &DirEntry, skip: &Sender<PathBuf>) -> bool {
    if entry.file_name().eq_ignore_ascii_case(".git") {
        return false;
    }
    let is_endless = entry.file_type().is_some_and(|kind| kind.is_dir()) && ignore_files::any_is_endless(entry.path());
    if is_endless {
        _ = skip.send(entry.path().to_owned());
    }
    !is_endless
}

fn failed_path(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } if error.is_io() => Some(path),
        ignore::Error::WithDepth { err, .. } => failed_path(err),
        _ => None,
    }
}
