//! Asking git which files it tracks, since a rule in `.gitignore` does not apply to those.

use std::path::{Path, PathBuf};

use grump_core::CancelToken;

use crate::Workspace;
use crate::git::runner::{Git, os_string};

/// The tracked files under `folders` that are wanted. Where git cannot say, the ignore files alone decide.
pub(super) fn files(
    workspace: &Workspace,
    folders: &[&PathBuf],
    cancel: &CancelToken,
    is_wanted: impl Fn(&Path) -> bool + Sync,
) -> Vec<PathBuf> {
    if folders.is_empty() {
        return Vec::new();
    }
    let list = async {
        let mut files = Vec::new();
        for folder in folders {
            let Ok(git) = Git::reader(&workspace.root().join(folder), cancel).await else { continue };
            let keep = |name: &[u8]| files.extend(Some(folder.join(os_string(name))).filter(|path| is_wanted(path)));
            _ = git.each_record(["ls-files", "-z", "--cached", "--recurse-submodules"], keep).await;
        }
        files
    };
    // A runtime of its own, because the search tools work on one that cannot start a process.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map(|runtime| runtime.block_on(list)).unwrap_or_default()
}
