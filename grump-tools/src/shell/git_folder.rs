//! Finding the folder in which git keeps a workspace's repository.

use std::fs;
use std::path::{Path, PathBuf};

const MAX_POINTER_BYTES: u64 = 64 << 10;

/// The folder that all worktrees of the repository share.
///
/// A command can write a `.git` file that names any repository, so that counts only if the repository names it back.
pub(super) fn find(workspace: &Path) -> Option<PathBuf> {
    let top = workspace.ancestors().find(|folder| folder.join(".git").exists())?;
    let marker = top.join(".git");
    if marker.symlink_metadata().ok()?.is_dir() {
        return Some(marker);
    }
    let own = follow(top, read(&marker)?.strip_prefix("gitdir:")?)?;
    if own.starts_with(top) {
        return None;
    }
    of_linked_worktree(&own, &marker).or_else(|| is_submodule(&own, top).then_some(own))
}

/// The top of the checkout, if `workspace` is only a part of one.
pub(crate) fn checkout_above(workspace: &Path) -> Option<&Path> {
    workspace.ancestors().find(|folder| folder.join(".git").exists()).filter(|top| *top != workspace)
}

fn of_linked_worktree(own: &Path, marker: &Path) -> Option<PathBuf> {
    let named_back = follow(own, &read(&own.join("gitdir"))?)?;
    let shared = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
    (named_back == marker && shared.join("objects").is_dir()).then(|| shared.to_owned())
}

fn is_submodule(own: &Path, top: &Path) -> bool {
    let config = read(&own.join("config")).unwrap_or_default();
    let mut worktrees = config.lines().filter_map(|line| line.trim().strip_prefix("worktree ="));
    own.join("objects").is_dir() && worktrees.any(|path| follow(own, path).is_some_and(|path| path == top))
}

fn read(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_POINTER_BYTES)?;
    fs::read_to_string(file).ok()
}

fn follow(from: &Path, path: &str) -> Option<PathBuf> {
    dunce::canonicalize(from.join(path.trim())).ok()
}
