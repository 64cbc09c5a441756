//! What a search that finds nothing says about where it did not look.

use std::path::PathBuf;

use grump_core::WordedText;

use super::first::First;
use super::glob::Glob;
use super::near;
use super::walk::Walk;
use crate::Workspace;

const MAX_NAMED: usize = 10;

/// Names the ignored folders, and the ignored files that `glob` would have selected.
pub(super) fn ignored(workspace: &Workspace, walk: &Walk, glob: Option<&Glob>) -> Option<WordedText> {
    let mut ignored = walk.ignored(workspace);
    ignored.retain(|(path, is_folder)| *is_folder || glob.is_none_or(|glob| glob.selects(path)));
    // The top's `node_modules` matters more than each package's `__pycache__`.
    ignored.sort_by_cached_key(|(path, _)| (path.components().count(), path.clone()));
    let paths: Vec<_> = ignored.into_iter().map(|(path, _)| path).collect();
    let heading = "Ignored, and searched only when given as `path`";
    First::<PathBuf>::name(heading, &paths[..paths.len().min(MAX_NAMED)], paths.len())
}

/// A sentence, after a space, about what comes closest to a glob that selects no file.
pub(super) fn near_glob(walk: &Walk, glob: &Glob) -> String {
    let sorted = |paths: Vec<&PathBuf>| -> Vec<PathBuf> {
        let mut paths: Vec<_> = paths.into_iter().cloned().collect();
        paths.sort();
        paths
    };
    let loose = sorted(walk.files.iter().filter(|path| glob.nearly_selects(path)).collect());
    let folders = walk.folders.iter().filter(|path| path.file_name().is_some() && glob.selects(path));
    let folders: Vec<_> = sorted(folders.collect()).into_iter().map(|folder| folder.join("**")).collect();
    near::did_you_mean(loose.iter().chain(&folders))
        .or_else(|| near::suggest(glob.plain_path()?, &walk.files))
        .unwrap_or_default()
}
