//! Tidying a cassette. Only a run of the tests can tell which recordings are used, and what today's request is for one
//! of version 1. So each test leaves a copy of what it plays, and the copies then replace the cassette.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use grump_core::ProviderError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::chain::Chains;
use crate::error::local;
use crate::file::{self, Take};
use crate::key::Key;

const VARIABLE: &str = "GRUMP_CASSETTE_COPIES";
/// The file in a copy that names its cassette.
const ORIGIN: &str = "origin";

/// One cassette's copy.
pub(crate) struct TidyCopy {
    cassette: PathBuf,
    all: PathBuf,
    chains: Mutex<Chains>,
}

impl TidyCopy {
    pub(crate) fn from_env(cassette: &Path) -> Option<Self> {
        let all = std::env::var_os(VARIABLE)?.into();
        Some(Self { cassette: cassette.to_owned(), all, chains: Mutex::default() })
    }

    /// Saves the file `played` as a recording of `key`. Blocks.
    pub(crate) fn keep<T: DeserializeOwned + Serialize>(
        &self,
        played: &str,
        key: &Key,
        convert: impl Fn(Take<T>) -> Result<Take<T>, ProviderError>,
    ) -> Result<(), ProviderError> {
        let folder = self.folder().map_err(failed)?;
        let old = file::read::<T>(&self.cassette.join(played))?;
        let name = key.name_beside(played);
        let mut chains = self.chains.lock().unwrap_or_else(PoisonError::into_inner);
        let mut new = chains.blank(&folder, &name, key);
        new.settings = old.settings;
        new.takes = old.takes.into_iter().map(|take| convert(take)?.into_json()).collect::<Result<_, _>>()?;
        file::write(&folder, &name, &new)?;
        chains.note_saved(&name, key);
        Ok(())
    }

    fn folder(&self) -> io::Result<PathBuf> {
        let origin = self.cassette.canonicalize()?.to_string_lossy().into_owned();
        let folder = self.all.join(format!("{:x}", Sha256::digest(&origin)));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(ORIGIN), origin)?;
        Ok(folder)
    }
}

/// The copies of one run of the tests. All of this blocks.
#[derive(Debug)]
#[doc(hidden)]
pub struct Tidying(TempDir);

/// How a cassette differs from its copy.
#[derive(Debug)]
#[doc(hidden)]
pub struct Tidied {
    /// The cassette.
    pub folder: PathBuf,
    /// The files that it has afterwards.
    pub kept: Vec<String>,
    /// Those that were unused, or have another name now.
    pub removed: Vec<String>,
    copy: PathBuf,
}

impl Tidying {
    /// With no copies yet.
    pub fn new() -> Result<Self, ProviderError> {
        TempDir::with_prefix("grump-tidy-").map(Self).map_err(failed)
    }

    /// What the tests must have in their environment.
    pub fn variable(&self) -> (&'static str, OsString) {
        (VARIABLE, self.0.path().into())
    }

    /// The cassettes in `top` that were played from.
    pub fn cassettes(&self, top: &Path) -> Result<Vec<Tidied>, ProviderError> {
        let top = top.canonicalize().map_err(failed)?;
        let mut cassettes = Vec::new();
        for entry in fs::read_dir(self.0.path()).map_err(failed)? {
            let copy = entry.map_err(failed)?.path();
            let folder = PathBuf::from(fs::read_to_string(copy.join(ORIGIN)).map_err(failed)?);
            if folder.starts_with(&top) {
                let kept = file::list(&copy)?;
                let names: BTreeSet<_> = kept.iter().collect();
                let removed = file::list(&folder)?.into_iter().filter(|name| !names.contains(name)).collect();
                cassettes.push(Tidied { folder, kept, removed, copy });
            }
        }
        cassettes.sort_by(|a, b| a.folder.cmp(&b.folder));
        Ok(cassettes)
    }
}

impl Tidied {
    /// Nothing is removed until every copy is in place.
    pub fn apply(&self) -> Result<(), ProviderError> {
        for name in &self.kept {
            file::write(&self.folder, name, &file::read::<serde_json::Value>(&self.copy.join(name))?)?;
        }
        self.removed.iter().try_for_each(|name| fs::remove_file(self.folder.join(name))).map_err(failed)
    }
}

fn failed(error: io::Error) -> ProviderError {
    local(format!("the cassettes cannot be tidied: {error}"))
}
