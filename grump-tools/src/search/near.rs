//! Pointing out the names that a model may have meant.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use grump_core::{CancelToken, ToolError};

use super::walk::Walk;
use crate::Workspace;
use crate::text::printable_path;
use crate::workspace::Location;

const MAX_SUGGESTIONS: usize = 3;
/// How many names are looked at, so that a slip in a vast workspace costs little.
const MAX_NAMES: usize = 20_000;
const MAX_SLIPS: usize = 2;

impl Workspace {
    /// Like [`locate`](Self::locate), for what must be there.
    pub(crate) fn locate_existing(&self, path: &str) -> Result<Location<'_>, ToolError> {
        let location = self.locate(path)?;
        if location.metadata()?.is_none() {
            return Err(location.missing_with_hint());
        }
        Ok(location)
    }

    /// A sentence, after a space, that names what is most like a path that does not exist. It may walk the workspace.
    pub(crate) fn near_misses(&self, missing: &Path) -> Option<String> {
        let mut candidates: BTreeSet<_> = self.respelled(missing).into_iter().collect();
        candidates.extend(Walk::names(self, MAX_NAMES, &CancelToken::new()));
        suggest(missing, &candidates)
    }

    /// Follows the path by the nearest name in each folder, which also finds what is ignored.
    fn respelled(&self, missing: &Path) -> Option<PathBuf> {
        missing.iter().try_fold(PathBuf::new(), |folder, name| {
            if self.holds(&folder.join(name)) {
                return Some(folder.join(name));
            }
            let entries = self.locate(folder.to_str()?).ok()?.entries().ok()?;
            let names = entries.flatten().take(MAX_NAMES).map(|entry| PathBuf::from(entry.file_name()));
            let (_, nearest) = names.filter_map(|other| Some((distance(name.as_ref(), &other)?, other))).min()?;
            Some(folder.join(nearest))
        })
    }
}

impl Location<'_> {
    pub(crate) fn missing_with_hint(&self) -> ToolError {
        match self.workspace.near_misses(self.relative()) {
            Some(hint) => ToolError::new(format!("{self} does not exist.{hint}")),
            None => self.missing(),
        }
    }
}

pub(super) fn suggest<'a>(wanted: &Path, candidates: impl IntoIterator<Item = &'a PathBuf>) -> Option<String> {
    let whole = wanted.to_string_lossy();
    let rank = |path: &'a PathBuf| {
        let name_distance = distance(wanted, path)?;
        Some((strsim::levenshtein(&whole, &path.to_string_lossy()) + 4 * name_distance, path))
    };
    let ranked: BTreeSet<_> = candidates.into_iter().filter_map(rank).collect();
    did_you_mean(ranked.into_iter().map(|(_, path)| path))
}

pub(super) fn did_you_mean<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Option<String> {
    let names: Vec<_> = paths.into_iter().take(MAX_SUGGESTIONS).map(|path| printable_path(path)).collect();
    (!names.is_empty()).then(|| format!(" Did you mean {}?", names.join(" or ")))
}

/// How far apart the last names are, if they differ only in letter case, in the extension or by a slip or two.
fn distance(wanted: &Path, other: &Path) -> Option<usize> {
    let name = |path: &Path| Some(path.file_name()?.to_string_lossy().to_lowercase());
    let (wanted, other) = (name(wanted)?, name(other)?);
    let stem = Path::new(&wanted).file_stem()?;
    let allowed = (1 + stem.len() / 7).min(MAX_SLIPS).min(stem.len() / 3);
    let slips = (wanted.len().abs_diff(other.len()) <= MAX_SLIPS).then(|| strsim::osa_distance(&wanted, &other));
    let has_same_stem = Path::new(&other).file_stem() == Some(stem);
    slips.filter(|slips| *slips <= allowed).or(has_same_stem.then_some(MAX_SLIPS))
}
