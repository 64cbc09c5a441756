//! Writing a checkpoint's files back into the workspace.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use cap_tempfile::TempFile;

use super::CheckpointError;
use super::store::{Id, Store};
use super::tree::{Change, Content};

/// Makes each change whose file is still as it expects, `now`. It goes on past a failure, and gives them all.
pub(super) fn apply(changes: &[Change], now: &Id, root: &Dir, store: &Store) -> Vec<(PathBuf, String)> {
    let mut failures = Vec::new();
    let mut due = Vec::new();
    for change in changes {
        match store.content_at(now, &change.path) {
            Ok(current) if current == change.from => due.push(change),
            Ok(current) if current == change.to => {}
            Ok(_) => failures.push((change.path.clone(), "it has just been changed".to_owned())),
            Err(error) => failures.push((change.path.clone(), error.to_string())),
        }
    }
    // What a folder holds must go before it, and come after it.
    let removed = due.iter().rev().map(|change| (change, remove(change, root)));
    let written = due.iter().map(|change| (change, write(change, root, store)));
    for (change, result) in removed.chain(written) {
        if let Err(error) = result {
            failures.push((change.path.clone(), error.to_string()));
        }
    }
    failures
}

/// Reads every file that `changes` will write, so that a damaged checkpoint is found before anything is changed.
pub(super) fn check(changes: &[Change], store: &Store) -> Result<(), CheckpointError> {
    for change in changes {
        if let Content::File(content, _) = &change.to {
            store.get(content)?;
        }
    }
    Ok(())
}

fn remove(change: &Change, root: &Dir) -> io::Result<()> {
    match (&change.from, &change.to) {
        // A file is replaced in one step.
        (Content::Nothing, _) | (Content::File(..), Content::File(..)) => Ok(()),
        (Content::Folder, wanted) => match root.remove_dir(&change.path) {
            // It holds something that stays.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && *wanted == Content::Nothing => Ok(()),
            removed => removed,
        },
        _ => root.remove_file(&change.path),
    }
}

fn write(change: &Change, root: &Dir, store: &Store) -> io::Result<()> {
    let (Some(parent), Some(name)) = (change.path.parent(), change.path.file_name()) else { return Ok(()) };
    match &change.to {
        Content::Folder => real_folder(root, &change.path).map(drop),
        Content::Link(target) => link(&real_folder(root, parent)?, target, Path::new(name)),
        Content::File(content, mode) => {
            let bytes = store.get(content).map_err(io::Error::other)?;
            let folder = real_folder(root, parent)?;
            let mut file = TempFile::new(&folder)?;
            set_mode(&file, *mode)?;
            file.write_all(&bytes)?;
            file.replace(name)
        }
        Content::Nothing | Content::Unsaved(_) | Content::Ignored => Ok(()),
    }
}

/// Makes it if need be, and follows no link.
fn real_folder(root: &Dir, path: &Path) -> io::Result<Dir> {
    let mut folder = root.try_clone()?;
    for name in path {
        match folder.symlink_metadata(name) {
            Ok(metadata) if metadata.is_dir() => {}
            Ok(_) => return Err(io::ErrorKind::NotADirectory.into()),
            Err(_) => folder.create_dir(name)?,
        }
        folder = folder.open_dir(name)?;
    }
    Ok(folder)
}

#[cfg(unix)]
fn link(folder: &Dir, target: &Path, name: &Path) -> io::Result<()> {
    folder.symlink_contents(target, name)
}

#[cfg(not(unix))]
fn link(_folder: &Dir, _target: &Path, _name: &Path) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "links are restored only on Unix"))
}

#[cfg(unix)]
fn set_mode(file: &TempFile, mode: u32) -> io::Result<()> {
    file.as_file().set_permissions(cap_std::fs::PermissionsExt::from_mode(mode))
}

#[cfg(not(unix))]
fn set_mode(_file: &TempFile, _mode: u32) -> io::Result<()> {
    Ok(())
}
