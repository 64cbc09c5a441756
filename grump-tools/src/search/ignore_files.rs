//! Finding the ignore files that would hang the walker, which reads them whole, whatever they are.

use std::io;
use std::path::{Path, PathBuf};

use crate::small_file;

const MAX_BYTES: u64 = 4 << 20;

/// Whether any file that the walker reads for `folder` is a pipe, a device or too long.
pub(crate) fn any_is_endless(folder: &Path) -> bool {
    let exclude = match repository(folder) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => return true,
        found => found.ok().map(|repository| repository.join("info/exclude")),
    };
    let files = [".gitignore", ".ignore"].map(|name| folder.join(name)).into_iter().chain(exclude);
    files
        .filter_map(|file| file.metadata().ok())
        .any(|metadata| if metadata.is_file() { metadata.len() > MAX_BYTES } else { !metadata.is_dir() })
}

/// Follows a worktree's `.git` file as the walker does, which takes a relative path from the current folder.
fn repository(folder: &Path) -> io::Result<PathBuf> {
    let git = folder.join(".git");
    if !git.metadata()?.is_file() {
        return Ok(git);
    }
    let Some(record) = first_line(&git)?.strip_prefix("gitdir: ").map(PathBuf::from) else { return Ok(git) };
    let common = first_line(&record.join("commondir"))?;
    Ok(if common.starts_with('.') { record.join(common) } else { common.into() })
}

fn first_line(file: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&small_file::read(file)?).lines().next().unwrap_or_default().to_owned())
}
