//! Which take a request gets, and when a file is replaced. All of this blocks.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{fs, io};

use grump_core::{ProviderError, ProviderErrorKind, Source};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::chain::Chains;
use crate::copy::TidyCopy;
use crate::error::local;
use crate::file::{self, End, Recording, Take};
use crate::index::Index;
use crate::key::{Key, Keys};

pub(crate) struct Tape {
    pub(crate) folder: PathBuf,
    /// Where what is played goes too, while `grump cassettes tidy` runs the tests.
    pub(crate) copy: Option<TidyCopy>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By file and settings, so each model that borrows a file hears it from the start.
    positions: HashMap<(String, Value), usize>,
    used: HashSet<String>,
    recorded: HashMap<String, Recording<Value>>,
    written: HashSet<String>,
    chains: Chains,
    /// Values that were masked in recording, and that nobody has named in this run.
    secrets: Vec<String>,
}

/// A call's keys, and the index to look in if they name no file.
pub(crate) struct Lookup<'a> {
    pub(crate) keys: Keys,
    pub(crate) index: &'a OnceLock<Index>,
}

pub(crate) struct Played<T> {
    pub(crate) file_name: String,
    pub(crate) take: Take<T>,
    pub(crate) source: Source,
}

impl Tape {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { copy: TidyCopy::from_env(&folder), folder, state: Mutex::default() }
    }

    pub(crate) fn play<T: DeserializeOwned>(&self, lookup: &Lookup<'_>) -> Result<Option<Played<T>>, ProviderError> {
        let Some((file_name, mut recording)) = self.find::<T>(lookup)? else { return Ok(None) };
        let key = &lookup.keys.meaning;
        let source = if key.shares_settings_with(&file_name) { Source::Exact } else { Source::Borrowed };
        let mut state = self.state();
        state.used.insert(file_name.clone());
        let position = state.positions.entry((file_name.clone(), key.settings.clone())).or_default();
        *position += 1;
        recording.takes.truncate(*position);
        Ok(recording.takes.pop().map(|take| Played { file_name, take, source }))
    }

    pub(crate) fn has(&self, lookup: &Lookup<'_>) -> bool {
        self.exists(&lookup.keys.meaning.file_name)
            || self.verbatim(lookup).is_some_and(|key| self.exists(&key.file_name))
            || self.fitting(lookup).is_ok_and(|names| !names.is_empty())
    }

    pub(crate) fn learnt_secrets(&self) -> Vec<String> {
        self.state().secrets.clone()
    }

    pub(crate) fn learn_secrets(&self, secrets: Vec<String>) {
        self.state().secrets.extend(secrets);
    }

    fn find<T: DeserializeOwned>(&self, lookup: &Lookup<'_>) -> Result<Option<(String, Recording<T>)>, ProviderError> {
        let meaning = &lookup.keys.meaning;
        let read = |name: &str| file::read::<T>(&self.folder.join(name));
        if let Some(verbatim) = self.verbatim(lookup).filter(|key| self.exists(&key.file_name)) {
            return Ok(Some((verbatim.file_name.clone(), read(&verbatim.file_name)?)));
        }
        if self.exists(&meaning.file_name) {
            let recording = read(&meaning.file_name)?;
            // In version 1, this name was that of the same request without grump's tools.
            if !recording.is_version_1() {
                return Ok(Some((meaning.file_name.clone(), recording)));
            }
        }
        let names = self.fitting(lookup)?;
        if let Some(exact) = names.iter().find(|name| meaning.shares_settings_with(name)) {
            return Ok(Some((exact.clone(), read(exact)?)));
        }
        // One model's failure must not hide another's reply.
        let mut failure = None;
        for name in names {
            let recording = read(&name)?;
            if recording.has_reply() {
                return Ok(Some((name, recording)));
            }
            failure.get_or_insert((name, recording));
        }
        Ok(failure)
    }

    /// The files that hold this request, with any settings, sorted.
    fn fitting(&self, lookup: &Lookup<'_>) -> Result<Vec<String>, ProviderError> {
        let meaning = &lookup.keys.meaning;
        let is_verbatim = |name: &str| self.verbatim(lookup).is_some_and(|key| key.names(name));
        let index = self.index(lookup);
        let old = index.find(&lookup.keys);
        let mut names = file::list_if(&self.folder, |name| meaning.names(name) || index.is_needed)?;
        names.retain(|name| is_verbatim(name) || old.contains(name) || meaning.names(name) && !index.has(name));
        Ok(names)
    }

    pub(crate) fn record<T: Serialize>(&self, lookup: Lookup<'_>, take: Take<T>) -> Result<(), ProviderError> {
        // It tells of this machine, and not of the model.
        if matches!(&take.end, End::Failed(error) | End::Broke(error) if error.kind() == ProviderErrorKind::Local) {
            return Ok(());
        }
        let take = take.into_json()?;
        let twin = self.twin(&lookup);
        let key = lookup.keys.meaning;
        let name = key.file_name.clone();
        let State { used, recorded, written, chains, .. } = &mut *self.state();
        let recording = recorded.entry(name.clone()).or_insert_with(|| chains.blank(&self.folder, &name, &key));
        recording.takes.push(take);
        used.insert(name.clone());
        used.extend(twin.clone());
        // Failures wait for a reply before they may replace an older file.
        let is_first = twin.is_none() && !self.exists(&name);
        if recording.has_reply() || written.contains(&name) || is_first {
            file::write(&self.folder, &name, recording).inspect_err(|_| drop(recording.takes.pop()))?;
            chains.note_saved(&name, &key);
            written.insert(name);
            if let Some(twin) = twin {
                self.remove(&twin)?;
            }
        }
        Ok(())
    }

    /// The file of version 1 that a recording of this call replaces, if that has another name.
    fn twin(&self, lookup: &Lookup<'_>) -> Option<String> {
        let key = &lookup.keys.meaning;
        // Once the call has a file of its own, what still fits is another request's.
        let is_replaced = self.exists(&key.file_name);
        let is_twin = |name: &String| {
            let is_own = lookup.keys.verbatim().names(name) || !is_replaced;
            is_own && *name != key.file_name && key.shares_settings_with(name) && self.exists(name)
        };
        self.index(lookup).find(&lookup.keys).into_iter().find(is_twin)
    }

    fn remove(&self, name: &str) -> Result<(), ProviderError> {
        let path = self.folder.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(local(format!("cannot replace the recording {}: {error}", path.display())))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn unused(&self) -> Result<Vec<PathBuf>, ProviderError> {
        let names = file::list(&self.folder)?;
        let state = self.state();
        Ok(names.iter().filter(|name| !state.used.contains(*name)).map(|name| self.folder.join(name)).collect())
    }

    /// The key of version 1, if the folder may have a file of that version.
    fn verbatim<'a>(&self, lookup: &'a Lookup<'_>) -> Option<&'a Key> {
        self.index(lookup).is_needed.then(|| lookup.keys.verbatim())
    }

    fn index<'a>(&self, lookup: &Lookup<'a>) -> &'a Index {
        lookup.index.get_or_init(|| Index::read(&self.folder, &lookup.keys.meaning.scrubber))
    }

    fn exists(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
