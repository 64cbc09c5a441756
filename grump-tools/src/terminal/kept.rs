//! The file in which a project's "always" rules outlive the process.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;

use super::AlwaysRule;
use crate::Project;

const VERSION: &str = "1";
const MAX_BYTES: u64 = 1 << 20;
const MAX_LABEL_CHARS: usize = 40;
const HEADER: &str = "\
# What runs in this project without a question. One rule a line:
#   command cargo test    a command that starts with these words
#   exactly rm -r build   this command, with no further words
#   tool edit_file        every call of this tool
version 1
";

/// The rules that a user keeps for a project, in a text file that they can read and edit.
///
/// Keep the file outside the workspace, or the agent could grant itself permissions.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::tools::terminal::{KeptRules, TerminalApprover};
/// use grump::tools::{Project, Workspace};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (folder, settings) = (tempfile::tempdir()?, tempfile::tempdir()?);
/// let workspace = Workspace::open(&folder)?;
/// let rules = KeptRules::of_project(&Project::of(&workspace).await, settings.path()).await;
/// assert!(rules.list().await?.is_empty());
/// let approver = TerminalApprover::new().within(&workspace).keeping(rules);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct KeptRules {
    path: PathBuf,
}

/// Why a file of [`KeptRules`] cannot be used. None of its rules holds then, and it is left as it is.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeptRulesError {
    /// It cannot be read or written.
    #[error("cannot use the rules in {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A line is no rule, or names a version that this release does not know.
    #[error("{}, line {line}: {problem}", path.display())]
    #[non_exhaustive]
    Line {
        /// The file.
        path: PathBuf,
        /// The line's number, from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
}

impl KeptRules {
    /// The rules in this file, which is made when the first is kept.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// The rules of `project`, among those of all projects in `folder`.
    pub async fn of_project(project: &Project, folder: impl AsRef<Path>) -> Self {
        let file_for = |name: &str| folder.as_ref().join(file_name(name));
        let own = file_for(project.name());
        let mut candidates = vec![own.clone()];
        candidates.extend(project.earlier_names().iter().map(|name| file_for(name)));
        let existing = spawn_blocking(move || candidates.into_iter().find(|path| path.exists())).await;
        Self::at(existing.ok().flatten().unwrap_or(own))
    }

    /// The file, which may not exist yet.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The rules, in the file's order.
    pub async fn list(&self) -> Result<Vec<AlwaysRule>, KeptRulesError> {
        self.unblock(Self::read).await
    }

    /// Takes these rules out of the file. Its other lines stay.
    pub async fn forget(&self, rules: &[AlwaysRule]) -> Result<(), KeptRulesError> {
        let rules = rules.to_vec();
        self.unblock(move |this| {
            let text = this.text()?;
            this.parse(&text)?;
            let is_forgotten = |line: &str| AlwaysRule::parse(uncommented(line)).is_ok_and(|it| rules.contains(&it));
            let rest: String = text.split_inclusive('\n').filter(|line| !is_forgotten(line)).collect();
            if rest == text { Ok(()) } else { this.save(&rest) }
        })
        .await
    }

    pub(super) fn read(&self) -> Result<Vec<AlwaysRule>, KeptRulesError> {
        self.parse(&self.text()?)
    }

    pub(super) fn add(&self, rules: &[AlwaysRule]) -> Result<(), KeptRulesError> {
        let mut text = self.text()?;
        let known = self.parse(&text)?;
        if text.trim().is_empty() {
            text = HEADER.to_owned();
        }
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        if !text.ends_with('\n') {
            text += line_end;
        }
        for rule in rules.iter().filter(|rule| !known.contains(rule)) {
            text += &format!("{rule}{line_end}");
        }
        // A tool may have a name that no rule can hold, which must not spoil the file.
        self.parse(&text)?;
        self.save(&text)
    }

    fn parse(&self, text: &str) -> Result<Vec<AlwaysRule>, KeptRulesError> {
        let mut rules = Vec::new();
        for (number, line) in (1..).zip(text.lines().map(uncommented)) {
            let wrong = |problem| KeptRulesError::Line { path: self.path.clone(), line: number, problem };
            match line.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
                [] | ["version", VERSION] => {}
                ["version", other] => {
                    return Err(wrong(format!("this is version {other}, and only {VERSION} is known; upgrade grump")));
                }
                _ => rules.push(AlwaysRule::parse(line).map_err(wrong)?),
            }
        }
        Ok(rules)
    }

    /// Empty if there is no file.
    fn text(&self) -> Result<String, KeptRulesError> {
        let bytes = self.path.metadata().and_then(|metadata| {
            if !metadata.is_file() || metadata.len() > MAX_BYTES {
                return Err(io::Error::other("it is not a regular file of at most 1 MiB"));
            }
            std::fs::read(&self.path)
        });
        match bytes {
            Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            Err(error) => Err(self.failure(error)),
        }
    }

    /// All at once, since half a rule allows more than the whole.
    fn save(&self, text: &str) -> Result<(), KeptRulesError> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let folder = path.parent().unwrap_or(Path::new("."));
        let saved = std::fs::create_dir_all(folder).and_then(|()| {
            let mut file = NamedTempFile::new_in(folder)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        });
        saved.map_err(|error| self.failure(error))
    }

    async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, KeptRulesError> + Send + 'static,
    ) -> Result<T, KeptRulesError> {
        let this = self.clone();
        spawn_blocking(move || work(&this)).await.map_err(|error| self.failure(error.into()))?
    }

    fn failure(&self, cause: io::Error) -> KeptRulesError {
        KeptRulesError::Io { path: self.path.clone(), cause }
    }
}

/// No rule can hold a `#`.
fn uncommented(line: &str) -> &str {
    line.split_once('#').map_or(line, |(rule, _)| rule)
}

/// The last part of a project's name for people, and a hash of all of it.
fn file_name(project: &str) -> String {
    let last = uncommented(project).rsplit(['/', '\\', ':']).next().unwrap_or_default();
    let label = last.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).take(MAX_LABEL_CHARS);
    format!("{}-{:.16}.txt", String::from_iter(label), blake3::hash(project.as_bytes()).to_hex().as_str())
}
