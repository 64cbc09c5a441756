//! Where a goal's files go when the fleet names no folder: in its repository, which every worker has mounted.

use std::io;
use std::path::{Path, PathBuf};

use crate::daemon::{DaemonError, Folders, Goal};

/// `named` is the fleet's folder, if it has one.
pub(super) async fn of(goal: &Goal, named: Option<PathBuf>) -> Result<Folders, DaemonError> {
    if let Some(folder) = named {
        return Ok(Folders::under(folder));
    }
    let (path, goal) = (goal.workspace.clone(), goal.clone());
    let found = tokio::task::spawn_blocking(move || in_repository(&goal)).await.map_err(io::Error::other).flatten();
    found.map_err(|cause| DaemonError::Storage { path, cause })
}

/// Worktrees lie outside `.git`, since tools such as Jest pass over any path that has it.
fn in_repository(goal: &Goal) -> io::Result<Folders> {
    let Some(root) = goal.workspace.ancestors().find(|folder| folder.join(".git").exists()) else {
        let problem = format!("this worker finds no repository at {}; mount it there", goal.workspace.display());
        return Err(io::Error::other(problem));
    };
    let records = git_folder(root)?.join("grump");
    // The first release put it there.
    if records.join("worktrees").join(&goal.id).exists() {
        return Ok(Folders::under(records));
    }
    let worktrees = root.join(".grump-worktrees");
    std::fs::create_dir_all(&worktrees)?;
    // A commit could have put a link in its place.
    if worktrees.is_symlink() {
        return Err(io::Error::other(format!(
            "{} is a link; remove it, or give the fleet a folder",
            worktrees.display()
        )));
    }
    match std::fs::File::create_new(worktrees.join(".gitignore")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        file => io::Write::write_all(&mut file?, b"*\n")?,
    }
    Ok(Folders { records, worktrees })
}

fn git_folder(root: &Path) -> io::Result<PathBuf> {
    let dot_git = root.join(".git");
    if dot_git.is_dir() {
        return Ok(dot_git);
    }
    // In a submodule or a linked worktree, it is a file that names the folder.
    Ok(root.join(std::fs::read_to_string(dot_git)?.trim_start_matches("gitdir:").trim()))
}
