//! Visiting the files that no ignore file hides.
//!
//! The walk only proposes names. Whoever uses one goes through the workspace's handle.

use std::fs::FileType;
use std::path::{Path, PathBuf};

use grump_core::{CancelToken, ToolError};
use ignore::{WalkBuilder, WalkState};

use super::first::First;
use super::ignore_files;
use crate::Workspace;

/// Calls one visitor a thread with the relative path of all but folders. What cannot be read goes in `unreadable`.
pub(super) fn walk<V: FnMut(&Path, FileType) + Send>(
    workspace: &Workspace,
    folder: &Path,
    cancel: &CancelToken,
    unreadable: &First<PathBuf>,
    visitor: impl Fn() -> V,
) -> Result<(), ToolError> {
    let root = workspace.root();
    let start = root.join(folder);
    let is_in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let reads_parents = is_in_repository || start != root;
    // The walker reads the files of the folders above even when it does not obey them.
    if start.ancestors().any(ignore_files::any_is_endless) {
        return Err(ToolError::new(
            "Cannot search: an ignore file or a worktree's link, here or in a folder above, is a pipe or a device, or \
             is too long. The limits are 4 MiB and 8 KiB.",
        ));
    }
    let (skip, skipped) = std::sync::mpsc::channel();
    WalkBuilder::new(&start)
        .current_dir(root)
        .hidden(false)
        // In a repository, this keeps out the rules of the folders above it.
        .require_git(is_in_repository)
        .parents(reads_parents)
        .filter_entry(move |entry| {
            if entry.file_name().eq_ignore_ascii_case(".git") {
                return false;
            }
            let is_endless =
                entry.file_type().is_some_and(|kind| kind.is_dir()) && ignore_files::any_is_endless(entry.path());
            if is_endless {
                _ = skip.send(entry.path().to_owned());
            }
            !is_endless
        })
        .build_parallel()
        .run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                match entry {
                    Ok(entry) => {
                        if let (Some(kind), Ok(path)) = (entry.file_type(), entry.path().strip_prefix(root))
                            && !kind.is_dir()
                        {
                            visit(path, kind);
                        }
                    }
                    Err(error) => {
                        if let Some(path) = failed_path(&error).and_then(|path| path.strip_prefix(root).ok()) {
                            unreadable.add(path.to_owned());
                        }
                    }
                }
                if cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
            })
        });
    for path in skipped.try_iter() {
        unreadable.add(path.strip_prefix(root)?.to_owned());
    }
    if cancel.is_cancelled() { Err(ToolError::new("The search was cancelled.")) } else { Ok(()) }
}

fn failed_path(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } if error.is_io() => Some(path),
        ignore::Error::WithDepth { err, .. } => failed_path(err),
        _ => None,
    }
}
