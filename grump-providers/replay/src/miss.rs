//! What can be said of a request that has no recording. All of this blocks.

use std::path::PathBuf;

use grump_core::ProviderError;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::local;
use crate::file::{self, Recording};
use crate::key::Keys;
use crate::tape::Tape;
use crate::{chain, difference, index};

/// Recordings that are this many messages further from a request's length than the closest are not compared with it.
const MAX_EXTRA_GAP: usize = 4;

impl Tape {
    /// For each unused recording that may be of this request, the values that it would have masked.
    pub(crate) fn possible_secrets(&self, keys: &Keys) -> Vec<Vec<String>> {
        let recordings = self.unused().into_iter().flatten().filter_map(|path| file::read::<IgnoredAny>(&path).ok());
        let mut possible = Vec::new();
        for recording in recordings.filter(|recording| gap(recording, keys) == 0) {
            if recording.is_version_1() {
                possible.extend(difference::unmasked(&recording.request, &keys.verbatim().request()));
            }
            if let Some(recorded) = self.comparable(&recording, keys) {
                possible.extend(difference::unmasked(&recorded, &keys.meaning.request()));
            }
        }
        possible
    }

    /// The error for a request that has no recording.
    pub(crate) fn miss(&self, keys: &Keys) -> ProviderError {
        let hint = self.nearest(keys).unwrap_or_else(|error| error.to_string());
        let folder = self.folder.display();
        local(format!("no recording in {folder} matches this request; run in record mode to make one\n{hint}"))
    }

    fn nearest(&self, keys: &Keys) -> Result<String, ProviderError> {
        let mut paths = self.unused()?;
        if paths.is_empty() {
            paths = file::list(&self.folder)?.iter().map(|name| self.folder.join(name)).collect();
        }
        let read = |path: PathBuf| Ok((file::read(&path)?, path));
        let recordings: Vec<_> = paths.into_iter().map(read).collect::<Result<_, ProviderError>>()?;
        let Some(least) = recordings.iter().map(|(recording, _)| gap(recording, keys)).min() else {
            return Ok("there are no recordings there".to_owned());
        };
        let requested = keys.meaning.request();
        let close = recordings.iter().filter(|(recording, _)| gap(recording, keys) - least <= MAX_EXTRA_GAP);
        let compared = close.filter_map(|(recording, path)| {
            Some((difference::compare(&self.comparable(recording, keys)?, &requested), path))
        });
        Ok(match compared.min_by_key(|(difference, _)| difference.distance) {
            Some((difference, path)) => format!("the nearest is {}, which {}", path.display(), difference.first),
            None => "the nearest goes on from a file that is missing or damaged".to_owned(),
        })
    }

    fn comparable(&self, recording: &Recording<IgnoredAny>, keys: &Keys) -> Option<Value> {
        if recording.is_version_1() {
            return Some(index::comparable(&recording.request, keys));
        }
        chain::whole(&self.folder, recording)
    }
}

fn gap(recording: &Recording<IgnoredAny>, keys: &Keys) -> usize {
    recording.length().abs_diff(keys.meaning.links().len())
}
