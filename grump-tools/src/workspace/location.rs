//! The boundary: from a model's path to a real place in the workspace.
//!
//! The walk here finds the real name, for previews and clear errors. Safety does not rest on it: every access goes
//! through the folder's handle, which refuses to leave even if a link is swapped in afterwards.

use std::path::{Component, Path, PathBuf, is_separator};
use std::{fmt, io};

use cap_std::fs::{Dir, File, Metadata, OpenOptions, ReadDir};
use grump_core::ToolError;

use super::{Workspace, platform};
use crate::text::printable;

const MAX_PATH_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 255;
const MAX_LINKS: usize = 40;

/// A place in the workspace, which need not exist. It displays as a relative path with `/`.
pub(crate) struct Location<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(super) root: &'a Dir,
    /// Starts with `.`, and holds no `..` and no link.
    pub(super) path: PathBuf,
}

impl Workspace {
    pub(crate) fn top(&self) -> Location<'_> {
        Location { workspace: self, root: &self.shared.dir, path: PathBuf::from(".") }
    }

    pub(crate) fn locate(&self, path: &str) -> Result<Location<'_>, ToolError> {
        self.require_real_name(path, self.resolve(path)?)
    }

    /// Like [`locate`](Self::locate), but a link at the end of the path stands for itself, as it does to git.
    pub(crate) fn locate_entry(&self, path: &str) -> Result<Location<'_>, ToolError> {
        let (folder, name) = path.split_at(path.rfind(is_separator).map_or(0, |at| at + 1));
        let is_name = matches!(Path::new(name).components().next(), Some(Component::Normal(_)));
        if !is_name || name.len() > MAX_NAME_BYTES || name.contains('\0') || path == "~" {
            return self.locate(path);
        }
        // The absolute path of the workspace itself has its folder outside.
        let Ok(mut location) = self.resolve(folder) else { return self.locate(path) };
        location.path.push(name);
        self.require_real_name(path, location)
    }

    /// Approval goes by the path as written, so a link must not stand in for a protected name.
    fn require_real_name<'a>(&self, written: &str, real: Location<'a>) -> Result<Location<'a>, ToolError> {
        if self.is_protected(&real.path) && !self.is_protected(written) {
            return Err(ToolError::refusal(format!(
                "That path leads through a link to {real}, which is protected. Use that real name, so that the user \
                 can approve it."
            )));
        }
        Ok(real)
    }

    /// Opens what a listing showed to be a regular file. It fails if that has since become anything else.
    pub(crate) fn open_listed(&self, path: &Path) -> io::Result<File> {
        if is_open_database(&self.shared.dir, path) {
            return Err(io::Error::other("it is a database that is in use"));
        }
        let file = self.shared.dir.open_with(path, platform::never_wait_or_follow(OpenOptions::new().read(true)))?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
    }

    /// Whether something that a listing showed is really inside.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        self.shared.dir.symlink_metadata(path).is_ok()
    }

    /// Where a link points, if the path names one.
    pub(crate) fn link_target(&self, path: &Path) -> Option<PathBuf> {
        self.shared.dir.read_link_contents(path).ok()
    }

    fn resolve(&self, path: &str) -> Result<Location<'_>, ToolError> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(ToolError::new(format!("A path has at most {MAX_PATH_BYTES} bytes, and no NUL character.")));
        }
        // Whoever writes `~` means the home folder, not a new folder of that name.
        if Path::new(path).starts_with("~") {
            return Err(outside());
        }
        let mut location = self.top();
        self.walk(&mut location, Path::new(path), &mut 0)?;
        Ok(location)
    }

    fn walk(&self, at: &mut Location, mut path: &Path, links: &mut usize) -> Result<(), ToolError> {
        if path.is_absolute() {
            path = path
                .strip_prefix(&self.shared.root)
                .or(path.strip_prefix(&self.shared.alias))
                .map_err(|_| outside())?;
            at.path = PathBuf::from(".");
        }
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir if at.path != Path::new(".") => _ = at.path.pop(),
                Component::Normal(name) if name.len() > MAX_NAME_BYTES => {
                    return Err(ToolError::new(format!("A file name has at most {MAX_NAME_BYTES} bytes.")));
                }
                Component::Normal(name) if cfg!(windows) && is_windows_alias(&name.to_string_lossy()) => {
                    return Err(ToolError::new(
                        "Use the file's full name, with no `:` and no short form like `NAME~1`.",
                    ));
                }
                Component::Normal(name) => {
                    at.path.push(name);
                    if at.metadata()?.is_some_and(|metadata| metadata.is_symlink()) {
                        *links += 1;
                        if *links > MAX_LINKS {
                            return Err(ToolError::new(format!("{at} is in a loop of symbolic links.")));
                        }
                        let target = at.root.read_link_contents(&at.path).map_err(|error| at.failure(error))?;
                        at.path.pop();
                        self.walk(at, &target, links)?;
                    }
                }
                _ => return Err(outside()),
            }
        }
        Ok(())
    }
}

impl Location<'_> {
    /// The names from the root down, which are none for the root.
    pub(crate) fn relative(&self) -> &Path {
        self.path.strip_prefix(".").unwrap_or(&self.path)
    }

    /// Nothing, if nothing is there.
    pub(crate) fn metadata(&self) -> Result<Option<Metadata>, ToolError> {
        match self.root.symlink_metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some).map_err(|error| self.failure(error)),
        }
    }

    /// Opens a regular file for reading.
    pub(crate) fn open(&self) -> Result<(File, Metadata), ToolError> {
        self.open_with(OpenOptions::new().read(true))
    }

    pub(super) fn open_with(&self, options: &mut OpenOptions) -> Result<(File, Metadata), ToolError> {
        // Checked before, because opening a device can have effects, and after, because the name may have moved.
        self.require_file(&self.metadata()?.ok_or_else(|| self.missing())?)?;
        if is_open_database(self.root, &self.path) {
            return Err(ToolError::new(format!(
                "{self} belongs to a SQLite database that is in use, and opening it here could damage that. Query it \
                 with a command."
            )));
        }
        let file = self.root.open_with(&self.path, platform::never_wait(options)).map_err(|e| self.failure(e))?;
        let metadata = file.metadata().map_err(|error| self.failure(error))?;
        self.require_file(&metadata)?;
        Ok((file, metadata))
    }

    pub(crate) fn entries(&self) -> Result<ReadDir, ToolError> {
        if !self.metadata()?.ok_or_else(|| self.missing())?.is_dir() {
            return Err(ToolError::new(format!("{self} is not a folder. Use read_file for a file.")));
        }
        self.root.read_dir(&self.path).map_err(|error| self.failure(error))
    }

    fn require_file(&self, metadata: &Metadata) -> Result<(), ToolError> {
        if metadata.is_dir() {
            Err(ToolError::new(format!("{self} is a folder. Name a file in it; list_directory shows them.")))
        } else if !metadata.is_file() {
            Err(ToolError::new(format!("{self} is a pipe, socket or device, not a regular file.")))
        } else {
            Ok(())
        }
    }

    pub(crate) fn missing(&self) -> ToolError {
        ToolError::new(format!("{self} does not exist. Use list_directory to see what does."))
    }

    pub(crate) fn failure(&self, error: io::Error) -> ToolError {
        match error.kind() {
            io::ErrorKind::NotADirectory => ToolError::new(format!("Part of the path {self} is not a folder.")),
            _ => ToolError::new(format!("Cannot use {self}: {error}.")),
        }
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.path.iter().skip(1).map(printable).collect();
        if names.is_empty() { f.write_str(".") } else { f.write_str(&names.join("/")) }
    }
}

pub(crate) fn outside() -> ToolError {
    ToolError::refusal("That path leads outside the workspace. Use a relative path that stays inside it.")
}

/// Closing a handle drops all of this process's locks on the file, and the host may have that database open.
fn is_open_database(root: &Dir, path: &Path) -> bool {
    let database = path.to_str().and_then(|name| name.strip_suffix("-shm").or(name.strip_suffix("-wal")));
    let database = database.map_or(path, Path::new);
    let mut shared_memory = database.as_os_str().to_owned();
    shared_memory.push("-shm");
    root.exists(shared_memory) && root.exists(database)
}

/// A stream or a short name, by which Windows would open a protected file under another name.
fn is_windows_alias(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    let is_short = stem.len() <= 8 && stem.split_once('~').is_some_and(|(_, number)| number.parse::<u32>().is_ok());
    is_short || name.contains(':')
}
