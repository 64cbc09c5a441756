//! Taking back the hooks and settings that a command gives git, which the user's own git would run unconfined.
//!
//! Landlock cannot allow a folder and deny a part of it, and git needs to write beside these files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, Permissions};

use super::git_settings::adds_only_harmless;
use crate::text::printable_path;

const SETTINGS: [&str; 2] = ["config", "config.worktree"];
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 12;

/// The state of a git folder before a command. Dropping it takes back what is left, as after a cancel.
pub(super) struct GitWatch {
    /// All goes through this handle, so that no link can lead us to change files elsewhere.
    dir: Dir,
    /// The git folder within `dir`.
    start: PathBuf,
    before: BTreeMap<PathBuf, Content>,
}

#[derive(PartialEq)]
enum Content {
    File(Vec<u8>, Permissions),
    Link(PathBuf),
    Unreadable,
}

impl GitWatch {
    pub(super) fn new(folder: &Path, start: &str) -> io::Result<Self> {
        let dir = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
        let mut watch = Self { dir, start: start.into(), before: BTreeMap::new() };
        watch.before = watch.look();
        Ok(watch)
    }

    /// Gives a note for each file that was changed.
    pub(super) fn take_back(&mut self) -> Vec<String> {
        let mut notes = Vec::new();
        for (path, now) in self.look() {
            if self.is_harmless(&path, &now) {
                self.before.insert(path, now);
                continue;
            }
            let name = printable_path(path.strip_prefix(&self.start).unwrap_or(&path));
            let name = if name.is_empty() { ".git".to_owned() } else { format!("git's {name}") };
            notes.push(match self.restore(&path) {
                Ok(()) => format!(
                    "A change to {name} was taken back, since it came while a command ran and could make git run a \
                    program outside the sandbox. The changed file is beside it, with `.held` in its name, for the user."
                ),
                Err(error) => {
                    self.before.insert(path, now);
                    format!("The command changed {name}, and that could not be taken back ({error}). Tell the user.")
                }
            });
        }
        notes
    }

    fn is_harmless(&self, path: &Path, now: &Content) -> bool {
        let is_named = |name| path.ends_with(name) && !path.parent().is_some_and(|folder| folder.ends_with("hooks"));
        let is_within = |name: &str| path.starts_with(self.start.join(name));
        let before = self.before.get(path);
        match (before, now) {
            _ if before == Some(now) => true,
            (None, Content::File(text, _)) if is_named("commondir") => is_within("worktrees") && text == b"../..\n",
            (Some(Content::File(old, _)), Content::File(new, _)) if SETTINGS.into_iter().any(is_named) => {
                adds_only_harmless(old, new, false)
            }
            (None, Content::File(new, _)) if SETTINGS.into_iter().any(is_named) => {
                adds_only_harmless(b"", new, is_within("modules"))
            }
            _ => false,
        }
    }

    fn restore(&self, path: &Path) -> io::Result<()> {
        let numbers = (1..1000).map(|number| format!("{number}.held"));
        let mut names = ["held".to_owned()].into_iter().chain(numbers).map(|ending| path.with_added_extension(ending));
        let held = names.find(|name| self.dir.symlink_metadata(name).is_err());
        self.dir.rename(path, &self.dir, held.ok_or(io::ErrorKind::AlreadyExists)?)?;
        match self.before.get(path) {
            Some(Content::File(bytes, permissions)) => {
                let mut file = self.dir.open_with(path, OpenOptions::new().write(true).create_new(true))?;
                file.write_all(bytes)?;
                file.set_permissions(permissions.clone())
            }
            #[cfg(unix)]
            Some(Content::Link(target)) => self.dir.symlink_contents(target, path),
            _ => Ok(()),
        }
    }

    fn look(&self) -> BTreeMap<PathBuf, Content> {
        let mut paths = BTreeSet::new();
        self.list_repository(&self.start, 0, &mut paths);
        paths.into_iter().filter_map(|path| Some((path.clone(), self.content(&path)?))).collect()
    }

    fn list_repository(&self, folder: &Path, depth: usize, paths: &mut BTreeSet<PathBuf>) {
        paths.insert(folder.to_owned());
        if !self.is_folder(folder) || depth == MAX_DEPTH {
            return;
        }
        let is_inert = |hook: &PathBuf| hook.extension().is_some_and(|ending| ending == "sample" || ending == "held");
        paths.extend(SETTINGS.iter().chain(&["commondir", "hooks"]).map(|name| folder.join(name)));
        paths.extend(self.children(&folder.join("hooks")).into_iter().filter(|hook| !is_inert(hook)));
        let mut inner = [self.children(&folder.join("worktrees")), self.children(&folder.join("modules"))].concat();
        // A submodule's name may hold slashes.
        if depth > 0 && !self.dir.exists(folder.join("HEAD")) {
            inner.extend(self.children(folder));
        }
        for folder in inner.iter().filter(|folder| self.is_folder(folder)) {
            self.list_repository(folder, depth + 1, paths);
        }
    }

    fn children(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = self.is_folder(folder).then(|| self.dir.read_dir(folder).ok()).flatten();
        entries.into_iter().flatten().flatten().map(|entry| folder.join(entry.file_name())).collect()
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.dir.symlink_metadata(path).is_ok_and(|found| found.is_dir())
    }

    /// Nothing for a folder, or for what is not there.
    fn content(&self, path: &Path) -> Option<Content> {
        let found = self.dir.symlink_metadata(path).ok().filter(|found| !found.is_dir())?;
        let read = || {
            if found.is_symlink() {
                return self.dir.read_link_contents(path).map(Content::Link);
            }
            if !found.is_file() || found.len() > MAX_FILE_BYTES {
                return Ok(Content::Unreadable);
            }
            let mut bytes = Vec::new();
            self.dir.open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
            Ok(Content::File(bytes, found.permissions()))
        };
        Some(read().unwrap_or(Content::Unreadable))
    }
}

impl Drop for GitWatch {
    fn drop(&mut self) {
        self.take_back();
    }
}
