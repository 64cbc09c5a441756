//! A worktree's two folders: the checkout, and git's record of it in the repository's `worktrees`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::runner::os_string;
use crate::small_file;

/// The reason on a tree's lock while it is being made or deleted. Only such a tree is known to hold no work.
pub(super) const UNFINISHED: &str = "grump is making or deleting this tree";

pub(super) fn make_folder(folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    dunce::canonicalize(folder)
}

/// The record of a whole tree in `folder`. What is left of one that is not whole is cleared away.
pub(super) fn reopen(repository: &Path, folder: &Path) -> io::Result<Option<PathBuf>> {
    let Some(record) = find(repository, folder)? else { return Ok(None) };
    let is_unfinished =
        small_file::read(&record.join("locked")).is_ok_and(|reason| reason.trim_ascii() == UNFINISHED.as_bytes());
    // An empty folder was deleted by hand. Taking it as it is would commit the deletion of every file.
    if is_unfinished || folder.read_dir()?.next().is_none() {
        return delete(&record, folder).map(|()| None);
    }
    Ok(Some(record))
}

/// Marks a new tree as whole, and gives its record.
pub(super) fn finish(repository: &Path, folder: &Path) -> io::Result<PathBuf> {
    let record = find(repository, folder)?.ok_or_else(|| io::Error::other("git did not record the new worktree"))?;
    fs::remove_file(record.join("locked"))?;
    Ok(record)
}

pub(super) fn discard(record: &Path, folder: &Path) -> io::Result<()> {
    fs::write(record.join("locked"), UNFINISHED)?;
    delete(record, folder)
}

fn delete(record: &Path, folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder)?;
    // Without this file, what a kill leaves of the record belongs to no folder.
    fs::remove_file(record.join("gitdir"))?;
    fs::remove_dir_all(record)
}

fn find(repository: &Path, folder: &Path) -> io::Result<Option<PathBuf>> {
    let records = match repository.join("worktrees").read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        records => records?.collect::<io::Result<Vec<_>>>()?,
    };
    for record in records.iter().map(fs::DirEntry::path) {
        let link = match small_file::read(&record.join("gitdir")) {
            Ok(link) => record.join(os_string(link.trim_ascii_end())),
            // Git would read it next, and hang.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => return Err(error),
            Err(_) => continue,
        };
        if link.parent().is_some_and(|checkout| dunce::canonicalize(checkout).is_ok_and(|found| found == folder)) {
            return Ok(Some(record));
        }
    }
    Ok(None)
}
