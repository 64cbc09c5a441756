//! The environment variables that steer a program from outside, as a test does.

use std::path::PathBuf;
use std::time::Duration;

use crate::SetupError;

/// The name of each variable.
pub mod variables {
    /// The data folder.
    pub const HOME: &str = "GRUMP_HOME";
    /// A profile's name or path.
    pub const PROFILE: &str = "GRUMP_PROFILE";
    /// The cassette folder of every provider that is not given one.
    pub const CASSETTE_DIR: &str = "GRUMP_CASSETTE_DIR";
    /// `record`, `replay` or `synth`. The default is `replay`.
    pub const CASSETTE_MODE: &str = "GRUMP_CASSETTE_MODE";
    /// If `1`, only Claude may be recorded.
    pub const CASSETTE_CLAUDE_ONLY: &str = "GRUMP_CASSETTE_CLAUDE_ONLY";
    /// The first wait before a retry, in seconds, of every provider that is not given one.
    pub const RETRY_BACKOFF: &str = "GRUMP_RETRY_BACKOFF";
}

/// A variable that is empty counts as unset.
pub(crate) fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn text(name: &str) -> Option<String> {
    path(name).map(|value| value.to_string_lossy().trim().to_owned())
}

pub(crate) fn retry_backoff() -> Result<Option<Duration>, SetupError> {
    let parse = |text: String| text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let invalid = || SetupError::InvalidSetting(format!("{} must be a number of seconds", variables::RETRY_BACKOFF));
    text(variables::RETRY_BACKOFF).map(|text| parse(text).ok_or_else(invalid)).transpose()
}

/// `$GRUMP_HOME`, or else `grump` in the platform's data folder, if it has one.
#[cfg(feature = "profiles")]
pub fn data_folder() -> Option<PathBuf> {
    path(variables::HOME).or_else(|| Some(dirs::data_dir()?.join("grump")))
}

/// A file's text, or so much of it as shows that it is over `limit`.
#[cfg(feature = "profiles")]
pub(crate) fn read_within(path: &std::path::Path, limit: usize) -> std::io::Result<String> {
    // Opening a pipe would wait for a writer.
    if !std::fs::metadata(path)?.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    std::io::read_to_string(std::io::Read::take(std::fs::File::open(path)?, limit as u64 + 1))
}

/// The mode that `GRUMP_CASSETTE_MODE` names, or else replay.
#[cfg(feature = "replay")]
pub fn cassette_mode_from_env() -> Result<grump_replay::CassetteMode, SetupError> {
    let mode = text(variables::CASSETTE_MODE).map(|mode| mode.parse()).transpose();
    Ok(mode
        .map_err(|error| SetupError::InvalidSetting(format!("{}: {error}", variables::CASSETTE_MODE)))?
        .unwrap_or_default())
}

/// The cassette in `folder`, or else in `GRUMP_CASSETTE_DIR`, in `mode` or else that of the environment.
///
/// A mode with no folder is an error, since a program that was meant to replay would otherwise call a model.
#[cfg(feature = "replay")]
#[doc(hidden)]
pub fn cassette_from_env(
    folder: Option<PathBuf>,
    mode: Option<grump_replay::CassetteMode>,
) -> Result<Option<grump_replay::Cassette>, SetupError> {
    let Some(folder) = folder.or_else(|| path(variables::CASSETTE_DIR)) else {
        let message = format!("a cassette mode is set, but no folder; set {}", variables::CASSETTE_DIR);
        let has_mode = mode.is_some() || text(variables::CASSETTE_MODE).is_some();
        return if has_mode { Err(SetupError::InvalidSetting(message)) } else { Ok(None) };
    };
    let cassette = grump_replay::Cassette::new(folder, mode.map_or_else(cassette_mode_from_env, Ok)?);
    Ok(Some(cassette.claude_only(text(variables::CASSETTE_CLAUDE_ONLY).is_some_and(|value| value != "0"))))
}
