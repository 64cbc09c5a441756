//! The stored format: one JSON file for each request.

use std::fmt::Display;
use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use grump_core::ProviderError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::local;
use crate::key::is_file_name;

pub(crate) const VERSION: u64 = 2;
pub(crate) const MAX_BYTES: u64 = 32 * 1024 * 1024;

#[derive(Serialize, Deserialize)]
pub(crate) struct Recording<T> {
    pub(crate) version: u64,
    pub(crate) settings: Value,
    /// If there is one, `request` holds only what is new since that file's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) after: Option<After>,
    pub(crate) request: Value,
    pub(crate) takes: Vec<Take<T>>,
}

/// The recording whose request this one goes on from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct After {
    pub(crate) file: String,
    /// How many messages that request has.
    pub(crate) messages: usize,
}

/// What one call came to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Take<T> {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) chunks: Vec<Chunk>,
    /// Stands for chunks that add up to the reply. See [`cuts`](crate::cuts).
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) cuts: String,
    pub(crate) end: End<T>,
}

impl<T> Take<T> {
    pub(crate) fn new(chunks: Vec<Chunk>, end: End<T>) -> Self {
        Self { chunks, cuts: String::new(), end }
    }
}

impl<T: Serialize> Take<T> {
    pub(crate) fn into_json(self) -> Result<Take<Value>, ProviderError> {
        let end = match self.end {
            End::Reply(reply) => End::Reply(to_json(&reply)?),
            End::Failed(error) => End::Failed(error),
            End::Broke(error) => End::Broke(error),
        };
        Ok(Take { chunks: self.chunks, cuts: self.cuts, end })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum End<T> {
    Reply(T),
    /// The call failed before it gave a stream.
    Failed(ProviderError),
    /// The stream failed after its chunks.
    Broke(ProviderError),
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Chunk {
    Text(String),
    Reasoning(String),
    /// The next [work](grump_core::ProviderWork) in the reply was told of here.
    ProviderWork,
}

impl<T> Recording<T> {
    /// Its request then has grump's own words in it.
    pub(crate) fn is_version_1(&self) -> bool {
        self.version < 2
    }

    pub(crate) fn has_reply(&self) -> bool {
        self.takes.iter().any(|take| matches!(take.end, End::Reply(_)))
    }
}

/// By way of text, which keeps an `f32` as short as it is.
pub(crate) fn to_json(reply: &impl Serialize) -> Result<Value, ProviderError> {
    let json = serde_json::to_string(reply).and_then(|text| serde_json::from_str(&text));
    json.map_err(|error| local(format!("the reply cannot be saved: {error}")))
}

/// The names of the recordings in `folder`, sorted. Other files are none of our business.
pub(crate) fn list(folder: &Path) -> Result<Vec<String>, ProviderError> {
    list_if(folder, |_| true)
}

pub(crate) fn list_if(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>, ProviderError> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = match entries {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other.map_err(|error| local(format!("cannot read the cassette {}: {error}", folder.display())))?,
    };
    let names = entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| is_wanted(name) && is_file_name(name)).collect();
    names.sort();
    Ok(names)
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Recording<T>, ProviderError> {
    let recording: Recording<T> = read_json(path)?;
    if recording.takes.is_empty() { Err(damaged(path, &"it has no takes")) } else { Ok(recording) }
}

pub(crate) fn damaged(path: &Path, why: &dyn Display) -> ProviderError {
    local(format!("the recording {} is damaged ({why}); record it again", path.display()))
}

/// Reads a file that names its version.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, ProviderError> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    let shown = path.display();
    // Opening a pipe would wait for a writer.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(local(format!("the recording {shown} is not a regular file; remove it")));
    }
    let mut bytes = Vec::new();
    (fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)))
        .map_err(|error| local(format!("cannot read the recording {shown}: {error}")))?;
    check_size(path, &bytes)?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let Header { version } = serde_json::from_slice(json).map_err(|error| damaged(path, &error))?;
    if version > VERSION {
        return Err(local(format!("the recording {shown} has version {version}, newer than {VERSION}; update grump")));
    }
    serde_json::from_slice(json).map_err(|error| damaged(path, &error))
}

/// Readers see the old file or the new one, and never a part of either.
pub(crate) fn write(folder: &Path, name: &str, recording: &impl Serialize) -> Result<(), ProviderError> {
    let path = folder.join(name);
    let failed = |error: io::Error| local(format!("cannot save the recording {}: {error}", path.display()));
    let mut bytes = serde_json::to_vec_pretty(recording).map_err(|error| failed(error.into()))?;
    bytes.push(b'\n');
    check_size(&path, &bytes)?;
    let save = || {
        fs::create_dir_all(folder)?;
        // Opened by hand so that it gets a source file's permissions, not a temporary file's.
        let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        file.write_all(&bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    save().map_err(failed)
}

fn check_size(path: &Path, bytes: &[u8]) -> Result<(), ProviderError> {
    if bytes.len() as u64 <= MAX_BYTES {
        return Ok(());
    }
    let path = path.display();
    let limit = MAX_BYTES >> 20;
    Err(local(format!("the recording {path} is over the limit of {limit} MiB; record a smaller request")))
}
