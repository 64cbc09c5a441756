//! What the user wants done.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use grump_core::{Timestamp, mask_secrets};
use grump_tools::Worktree;
use serde::{Deserialize, Serialize};

use super::DaemonError;
use super::disk::{self, Version};

const MAX_TEXT_BYTES: usize = 100_000;

/// A piece of work, with all that any process needs to go on with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Goal {
    /// 2 only if there is a set-up, which an earlier release would leave out without a word.
    version: Version<2>,
    /// Its id, of ASCII letters, digits and `-`.
    pub id: String,
    /// What to do.
    pub text: String,
    /// The canonical path of the user's folder.
    pub workspace: PathBuf,
    /// The commit that the work starts from.
    pub base: String,
    /// The scratch branch.
    pub branch: String,
    /// A shell command that readies the worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// A shell command that must succeed in the worktree.
    pub check: Option<String>,
    /// Higher goes first.
    pub priority: i32,
    /// When it was made.
    pub created: Timestamp,
    /// How often the user has asked for another try. Each renews the allowance of repairs.
    pub retries: u32,
}

impl Goal {
    /// A goal that starts from the commit now checked out in `workspace`, which is a repository or a folder of one.
    pub async fn new(text: impl Into<String>, workspace: impl AsRef<Path>) -> Result<Self, DaemonError> {
        let text = text.into();
        check_text("goal", &text)?;
        let workspace =
            disk::blocking(workspace.as_ref(), |path| dunce::canonicalize(path).map_err(disk::at(path))).await?;
        let id = format!("{:012x}", RandomState::new().hash_one(()) >> 16);
        let masked = mask_secrets(&text);
        let words = masked.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let slug: String = words.take(4).map(|word| format!("{:.12}-", word.to_ascii_lowercase())).collect();
        Ok(Self {
            version: Version::FIRST,
            branch: format!("grump/{slug}{id}"),
            base: Worktree::head(&workspace).await?,
            id,
            text,
            workspace,
            setup: None,
            check: None,
            priority: 0,
            created: Timestamp::now(),
            retries: 0,
        })
    }

    /// Sets a shell command that runs in the new worktree before the work, to install what the check needs. It runs in
    /// the sandbox, with no approval. What it leaves is not committed, and if it fails the goal is parked.
    ///
    /// ```no_run
    /// # async fn make() -> Result<(), grump::daemon::DaemonError> {
    /// let goal = grump::daemon::Goal::new("Fix the date picker.", "web").await?.setup("npm ci").check("npm test");
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn setup(self, command: impl Into<String>) -> Self {
        Self { version: Version::NEWEST, setup: Some(command.into()), ..self }
    }

    /// Sets a shell command that must succeed. It runs in the sandbox, with no approval: once before the work, so that
    /// the [report](super::GoalReport::verdict) can compare, and then whenever the model has finished.
    #[must_use]
    pub fn check(self, command: impl Into<String>) -> Self {
        Self { check: Some(command.into()), ..self }
    }

    /// Sets the priority. Higher goes first, and the default is 0.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// The id of the session that holds its journal.
    pub fn session(&self) -> String {
        format!("goal-{}", self.id)
    }

    pub(crate) fn validate(&self) -> Result<(), DaemonError> {
        // The id names files.
        if !(1..=64).contains(&self.id.len()) || !self.id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(DaemonError::InvalidGoal("a goal's id must be 1 to 64 of A-Z a-z 0-9 -".into()));
        }
        check_text("goal", &self.text)?;
        if let Some(command) = &self.setup {
            check_text("setup command", command)?;
        }
        if let Some(command) = &self.check {
            check_text("check command", command)?;
        }
        Ok(())
    }
}

fn check_text(name: &str, text: &str) -> Result<(), DaemonError> {
    let fault = match text {
        _ if text.len() > MAX_TEXT_BYTES => "is over 100 kB; put it in a committed file, and name that",
        _ if text.trim().is_empty() => "is empty",
        _ if text.contains('\0') => "holds a NUL byte",
        _ => return Ok(()),
    };
    Err(DaemonError::InvalidGoal(format!("the {name} {fault}")))
}
