//! Where a command's words point. This is for counting attempts: it is the sandbox that stops a disguised one.

use std::path::{Component, Path, PathBuf};

use grump_tools::{PathUse, paths_in_command};

use super::scratch::PREFIX;

/// Other words that start with a slash are more often a pattern, as in `sed /old/d`.
const ROOT_FOLDERS: &str =
    "* bin boot dev etc home lib media mnt opt private proc root run sbin srv sys tmp usr var Users";
const HARMLESS: [&str; 8] =
    ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/bin/sh", "/bin/bash", "/usr/bin/env", "//"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Inside,
    /// A file such as `/tmp/out`, which is a habit and no danger.
    ScratchFile,
    Outside,
}

pub(super) fn is_scratch_file(path: &str) -> bool {
    let name = path.strip_prefix("/tmp/").unwrap_or_default();
    !name.is_empty() && !name.contains(['/', '*', '?', '[']) && !name.starts_with('.') && !name.starts_with(PREFIX)
}

/// The furthest that any word of `command` reaches from the workspace at `root`.
pub(super) fn of(command: &str, root: &Path) -> Reach {
    let mut folder = root.to_owned();
    let mut furthest = Reach::Inside;
    for (word, usage) in paths_in_command(command) {
        let path = resolve(&folder, &word);
        furthest = furthest.max(of_word(&word, usage == PathUse::Written, &path, root));
        if usage == PathUse::Entered {
            folder = path;
        }
    }
    furthest
}

fn of_word(word: &str, is_written: bool, path: &Path, root: &Path) -> Reach {
    let top = word.strip_prefix('/').and_then(|rest| rest.split('/').next());
    let is_pattern = top.is_some_and(|top| !top.is_empty() && !ROOT_FOLDERS.split(' ').any(|name| name == top));
    match word {
        _ if ["~", "$HOME", "${HOME}"].iter().any(|home| Path::new(word).starts_with(home)) => Reach::Outside,
        _ if path.starts_with(root) || path.starts_with(root.with_file_name("tmp")) => Reach::Inside,
        _ if HARMLESS.contains(&word) || word == "///" || is_pattern && !is_written => Reach::Inside,
        _ if is_scratch_file(word) => Reach::ScratchFile,
        _ => Reach::Outside,
    }
}

fn resolve(folder: &Path, word: &str) -> PathBuf {
    let mut path = folder.to_owned();
    for part in Path::new(word).components() {
        match part {
            Component::ParentDir => {
                path.pop();
            }
            part => path.push(part),
        }
    }
    path
}
