//! Running the `git` program, whatever the environment and the configuration say.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use grump_core::{CancelToken, ToolError, WordedText};

use crate::clip::Clip;
use crate::process::{self, Ending, Group, Pipe};

const READ_LIMIT: Duration = Duration::from_secs(60);
/// Hooks may run tests.
const WRITE_LIMIT: Duration = Duration::from_secs(600);
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 10_000;

/// These say who the user is and how git is installed. Every other `GIT_` variable could redirect it.
const INHERITED: [&str; 8] = [
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CEILING_DIRECTORIES",
    "GIT_EXEC_PATH",
    "GIT_SSL_",
];
const SETTINGS: [&str; 7] = [
    "color.ui=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    // Ordinary files can be laid out as a bare repository, with a configuration of their own.
    "safe.bareRepository=explicit",
    "submodule.recurse=false",
];
const READ_SETTINGS: [&str; 4] =
    ["core.hooksPath=/dev/null", "diff.autoRefreshIndex=false", "log.follow=false", "log.showSignature=false"];

/// Runs git in one folder.
#[derive(Clone)]
pub(crate) struct Git {
    folder: PathBuf,
    options: Vec<String>,
    env: Vec<(&'static str, OsString)>,
    /// The configured filters, which a reader has turned off.
    filters: Vec<String>,
    limit: Duration,
    cancel: CancelToken,
}

impl Git {
    /// For commands that change the repository. Its hooks and filters run.
    pub(crate) fn writer(folder: &Path, cancel: &CancelToken) -> Self {
        let options = settings(&SETTINGS).collect();
        Self {
            folder: folder.to_owned(),
            options,
            env: Vec::new(),
            filters: Vec::new(),
            limit: WRITE_LIMIT,
            cancel: cancel.clone(),
        }
    }

    /// For commands that only look. They take no lock, fetch nothing, and run no hook or filter.
    pub(crate) async fn reader(folder: &Path, cancel: &CancelToken) -> Result<Self, ToolError> {
        let mut git = Self { limit: READ_LIMIT, ..Self::writer(folder, cancel) }
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "")
            .env("GRUMP_EMPTY", "");
        git.options.extend(settings(&READ_SETTINGS));
        // No switch turns off all filters. Unlike `-c`, `--config-env` takes names that hold `=`.
        for key in records(&git.output(["config", "-z", "--name-only", "--list"]).await?) {
            if let Some(setting) = key.strip_prefix(b"filter.") {
                git.options.push(format!("--config-env={}=GRUMP_EMPTY", str::from_utf8(key)?));
                git.filters.extend(str::from_utf8(setting)?.rsplit_once('.').map(|(name, _)| name.to_owned()));
            }
        }
        Ok(git)
    }

    pub(super) fn filters(&self) -> &[String] {
        &self.filters
    }

    pub(crate) fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    /// All of the standard output.
    pub(crate) async fn output(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>, ToolError> {
        let mut output = Vec::new();
        self.stream(args, |bytes| {
            if output.len() <= MAX_OUTPUT_BYTES {
                output.extend_from_slice(bytes);
            }
        })
        .await?;
        if output.len() > MAX_OUTPUT_BYTES {
            return Err(ToolError::new(format!("Git gave over {} MiB. Name a narrower path.", MAX_OUTPUT_BYTES >> 20)));
        }
        Ok(output)
    }

    /// Output that is one value, without its line ending.
    pub(crate) async fn value(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<OsString, ToolError> {
        let output = self.output(args).await?;
        Ok(os_string(output.strip_suffix(b"\n").unwrap_or(&output)))
    }

    /// Hands `sink` each record of NUL-separated output, of which there may be any amount.
    pub(crate) async fn each_record(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        mut sink: impl FnMut(&[u8]),
    ) -> Result<(), ToolError> {
        let mut unread = Vec::new();
        self.stream(args, |bytes| {
            unread.extend_from_slice(bytes);
            let whole = memchr::memrchr(0, &unread).map_or(0, |at| at + 1);
            records(unread.drain(..whole).as_slice()).for_each(&mut sink);
        })
        .await
    }

    /// Hands the standard output to `sink`. Any exit status but 0 is an error, in git's own words.
    pub(crate) async fn stream(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        mut sink: impl FnMut(&[u8]),
    ) -> Result<(), ToolError> {
        let mut command = process::command("git");
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_ascii_uppercase();
            let is_overridden = command.as_std().get_envs().any(|(set, _)| set == name);
            if upper.starts_with("GIT_") && !is_overridden && !INHERITED.iter().any(|kept| upper.starts_with(kept)) {
                command.env_remove(name);
            }
        }
        command.current_dir(&self.folder).envs(self.env.clone()).arg("--no-pager").args(&self.options).args(args);
        let group = Group::spawn(command).map_err(|error| {
            ToolError::new(format!("Cannot run git: {error}. Version 2.38 or later must be on the PATH."))
        })?;
        let mut errors = Clip::new(MAX_ERROR_BYTES);
        let drained = group.drain(self.limit, &self.cancel, |pipe, bytes| match pipe {
            Pipe::Stdout => sink(bytes),
            Pipe::Stderr => errors.push(bytes),
        });
        let cause = match drained.await? {
            Ending::Exited(status) if status.success() => return Ok(()),
            Ending::Exited(status) => format!("Git failed ({status})."),
            Ending::TimedOut => format!("Git was stopped after {} seconds.", self.limit.as_secs()),
            Ending::Cancelled => "Git was cancelled.".into(),
        };
        let mut text = WordedText::lines([WordedText::from_note(cause), errors.finish()]);
        text.trim_end();
        Err(text.into_error())
    }
}

fn settings<'a>(settings: &'a [&str]) -> impl Iterator<Item = String> + 'a {
    settings.iter().flat_map(|setting| ["-c".to_owned(), (*setting).to_owned()])
}

/// The records of NUL-separated output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// `words`, then `--`, then pathspecs that match these paths and nothing else. An empty path is the whole folder.
///
/// Each is marked as literal, because `--literal-pathspecs` would reach the hooks and break their globs.
pub(crate) fn with_paths(words: &[&str], paths: &[PathBuf]) -> Vec<OsString> {
    let words = words.iter().chain(&["--"]).map(OsString::from);
    words.chain(paths.iter().map(|path| pathspec(":(literal)", path))).collect()
}

pub(super) fn pathspec(magic: &str, path: &Path) -> OsString {
    let mut spec = OsString::from(magic);
    match path.to_str() {
        Some("") => spec.push("."),
        Some(text) if cfg!(windows) => spec.push(text.replace('\\', "/")),
        _ => spec.push(path),
    }
    spec
}

pub(crate) fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).to_owned();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}
