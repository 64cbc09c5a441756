//! Takes a session's conversation, files and memories back together.
//!
//! ```no_run
//! use grump::rewind::Rewind;
//! # use grump::{Scope, Sessions, memory::Memory, tools::Checkpoints};
//!
//! # async fn example(sessions: Sessions, checkpoints: Checkpoints, memory: Memory) -> Result<(), Box<dyn std::error::Error>> {
//! let plan = Rewind::new(sessions, "fix").files(checkpoints).memory(memory).plan().await?;
//! for file in &plan.files {
//!     println!("{:?} {}", file.action, file.path.display());
//! }
//! plan.apply().await?;
//! # Ok(()) }
//! ```

use grump_core::held::{HeldRewind, HeldUndo, Taken};
use grump_core::wording::REMEMBER;
use grump_core::{MemoryError, Scope, SessionError, Sessions, ToolCall};
use grump_memory::{Memory, MemoryStatus, StatusChange};
use grump_tools::{CheckpointError, Checkpoints, Restore, RewoundFile};
use serde::{Deserialize, Serialize};

/// These are journalled when they are approved to read a protected file.
const READING_TOOLS: [&str; 7] =
    ["read_file", "list_directory", "find_files", "grep_search", "git_status", "git_diff", "git_log"];
/// All that these do shows in a checkpoint, unless the file is ignored.
const WRITING_TOOLS: [&str; 2] = ["write_file", "edit_file"];

/// What to take back. By default that is the latest prompt, and only the conversation.
#[derive(Debug)]
#[must_use]
pub struct Rewind {
    sessions: Sessions,
    session: String,
    prompt: Option<usize>,
    checkpoints: Option<Checkpoints>,
    takes_all_changes: bool,
    memory: Option<Memory>,
    memory_scope: Option<Scope>,
}

/// What a rewind, or the undoing of one, will do. Nothing has changed yet, and no run can take the session while you hold this.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct RewindPlan {
    /// The user's words in the prompts that go, or that come back.
    pub prompts: Vec<String>,
    /// The files that have changed since, with those that stay as they are.
    pub files: Vec<RewoundFile>,
    /// The memories that go out of use or come back.
    pub memories: Vec<RewoundMemory>,
    /// The calls that may have done what no rewind takes back, such as a commit, a request or a change to an ignored file.
    pub lasting_calls: Vec<ToolCall>,
    #[serde(skip)]
    held: Held,
    #[serde(skip)]
    restore: Option<(Checkpoints, Restore)>,
    #[serde(skip)]
    statuses: Option<(Memory, Statuses)>,
}

/// A memory that a rewind concerns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RewoundMemory {
    /// Its id.
    pub id: String,
    /// The fact.
    pub text: String,
    /// Whether it can be recalled afterwards. One that cannot is archived, and not erased.
    pub comes_back: bool,
}

/// Why a rewind failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RewindError {
    /// The session is running, is not there, or has no such prompt.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The files cannot be saved or restored.
    #[error(transparent)]
    Files(#[from] CheckpointError),
    /// The memory failed.
    #[error(transparent)]
    Memory(#[from] MemoryError),
}

#[derive(Debug)]
enum Held {
    Rewind(HeldRewind),
    Undo(HeldUndo),
}

/// What the journal keeps with a rewind, so that it can be undone. It is part of the journal's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Receipt {
    files: Option<String>,
    memories: Option<Statuses>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Statuses {
    scope: Scope,
    changes: Vec<StatusChange>,
}

impl Rewind {
    /// For the stored session with this id.
    pub fn new(sessions: Sessions, session: impl Into<String>) -> Self {
        Self {
            sessions,
            session: session.into(),
            prompt: None,
            checkpoints: None,
            takes_all_changes: false,
            memory: None,
            memory_scope: None,
        }
    }

    /// Goes back to before this prompt of the user's, counted from 1.
    pub fn to(self, prompt: usize) -> Self {
        Self { prompt: Some(prompt), ..self }
    }

    /// Also takes back what the agent's calls did to the files. Give it what [`Coding::checkpoints`](crate::Coding::checkpoints) had.
    pub fn files(self, checkpoints: Checkpoints) -> Self {
        Self { checkpoints: Some(checkpoints), ..self }
    }

    /// Takes back every change to the files since that prompt, the user's own edits too. Undoing brings them back.
    pub fn all_changes(self) -> Self {
        Self { takes_all_changes: true, ..self }
    }

    /// Also archives the memories that those prompts made, and brings back those that they replaced.
    pub fn memory(self, memory: Memory) -> Self {
        Self { memory: Some(memory), ..self }
    }

    /// Says where those memories are, if that is not the session's own scope.
    pub fn memory_scope(self, scope: Scope) -> Self {
        Self { memory_scope: Some(scope), ..self }
    }

    /// Works out what the rewind would do.
    pub async fn plan(self) -> Result<RewindPlan, RewindError> {
        let held = self.sessions.hold_to_rewind(&self.session, self.prompt).await?;
        let taken = &held.taken;
        let mut restore = None;
        if let Some(checkpoints) = self.checkpoints {
            let planned = checkpoints.plan(taken, self.takes_all_changes).await?;
            restore = Some((checkpoints, planned));
        }
        let mut statuses = None;
        if let Some(memory) = self.memory {
            let scope = self.memory_scope.unwrap_or_else(|| taken.scope.clone());
            let changes = memory.changes_to_rewind(&scope, taken).await?;
            statuses = Some((memory, Statuses { scope, changes }));
        }
        let lasting_calls = lasting_calls(taken, restore.as_ref().map(|(_, restore)| restore), statuses.is_some());
        let plan = RewindPlan::new(taken.prompts.clone(), Held::Rewind(held), restore, statuses).await?;
        Ok(RewindPlan { lasting_calls, ..plan })
    }

    /// Works out what undoing the latest rewind would do. That is possible until the session goes on.
    pub async fn plan_undo(self) -> Result<RewindPlan, RewindError> {
        let held = self.sessions.hold_to_undo_rewind(&self.session).await?;
        let receipt =
            Option::<Receipt>::deserialize(&held.host).map_err(|error| SessionError::Damaged(error.to_string()))?;
        let receipt = receipt.unwrap_or_default();
        let mut restore = None;
        if let Some((checkpoints, name)) = self.checkpoints.zip(receipt.files) {
            let planned = checkpoints.plan_undo(&name).await?;
            restore = Some((checkpoints, planned));
        }
        let mut statuses = self.memory.zip(receipt.memories);
        for change in statuses.iter_mut().flat_map(|(_, statuses)| &mut statuses.changes) {
            std::mem::swap(&mut change.from, &mut change.to);
        }
        RewindPlan::new(held.taken.prompts.clone(), Held::Undo(held), restore, statuses).await
    }
}

fn lasting_calls(taken: &Taken, restore: Option<&Restore>, has_memory: bool) -> Vec<ToolCall> {
    let is_taken_back = |call: &ToolCall| {
        let name = call.name.as_str();
        let was_seen = restore.is_some_and(|restore| restore.seen_calls.contains(&call.id));
        READING_TOOLS.contains(&name) || WRITING_TOOLS.contains(&name) && was_seen || name == REMEMBER && has_memory
    };
    taken.calls.iter().filter(|call| !is_taken_back(call)).cloned().collect()
}

impl RewindPlan {
    async fn new(
        prompts: Vec<String>,
        held: Held,
        restore: Option<(Checkpoints, Restore)>,
        statuses: Option<(Memory, Statuses)>,
    ) -> Result<Self, RewindError> {
        let mut files = restore.as_ref().map(|(_, restore)| restore.files.clone()).unwrap_or_default();
        files.sort_by(|one, other| one.path.cmp(&other.path));
        let mut memories = Vec::new();
        if let Some((memory, Statuses { scope, changes })) = &statuses {
            for stored in memory.list(scope).await?.into_iter().filter(|stored| stored.scope == *scope) {
                let Some(change) = changes.iter().find(|change| change.id == stored.id) else { continue };
                let comes_back = change.to == MemoryStatus::Live;
                if comes_back != (stored.status == MemoryStatus::Live) {
                    memories.push(RewoundMemory { id: stored.id, text: stored.text, comes_back });
                }
            }
        }
        Ok(Self { prompts, files, memories, lasting_calls: Vec::new(), held, restore, statuses })
    }

    /// Does it. A file that has changed since the plan was made is left alone, and is named in the error.
    ///
    /// If a rewind fails part of the way, undo it and try again. If an undo does, repeat it.
    pub async fn apply(mut self) -> Result<(), RewindError> {
        // The journal comes first, so that whatever is then done can be undone.
        if let Held::Rewind(held) = &mut self.held {
            let memories = self.statuses.as_ref().map(|(_, statuses)| statuses.clone());
            let mut receipt = Receipt { files: None, memories };
            if let Some((checkpoints, restore)) = &self.restore {
                receipt.files = Some(checkpoints.keep(restore).await?);
            }
            held.commit(serde_json::json!(receipt)).await?;
        }
        if let Some((memory, Statuses { scope, changes })) = &self.statuses {
            memory.change_statuses(scope, changes).await?;
        }
        if let Some((checkpoints, restore)) = self.restore {
            checkpoints.apply(restore).await?;
        }
        if let Held::Undo(held) = &mut self.held {
            held.commit().await?;
        }
        Ok(())
    }
}
