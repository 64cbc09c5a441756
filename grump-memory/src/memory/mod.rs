//! The memory engine. The I/O is in the `impl Memory` blocks; the deciding is in pure modules.

mod commands;
mod consolidate;
mod consolidation_plan;
mod dates;
mod dialogue;
#[cfg(feature = "documents")]
mod documents;
mod duplicate;
mod factors;
mod followers;
mod forget;
mod intake;
mod judge;
mod manage;
mod matching;
mod meaning;
mod moving;
mod note;
mod outdated;
mod query;
mod rank;
mod recall;
mod relevance;
mod remember;
mod rewind;
mod rules;
mod settings;
mod transfer;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use consolidate::Pass;
use consolidation_plan::AsOf;
#[cfg(feature = "documents")]
pub use documents::{Documents, Synced};
use grump_core::{
    Clock, ConsolidateOptions, ConsolidationReport, Embedder, FinishedRun, MemoryError, MemoryErrorKind, MemoryStore,
    NewMemory, Provider, RecallQuery, Recalled, Scope, SystemClock, async_trait,
};
use meaning::Semantics;
pub use rewind::StatusChange;
pub use settings::Settings;
pub use transfer::Imported;

use crate::backend::{Backend, InMemoryBackend, SqliteBackend};
use crate::work::failure;

const MAX_TRIES: usize = 64;

/// What an agent remembers between sessions. Clones share the same memories.
///
/// Recall ranks by relevance × recency × salience and packs the best into a budget of `o200k_base` tokens. It needs no
/// model. Secrets are masked before a text is stored, and telling the same text again reinforces the one memory.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_memory as memory}; }
/// use grump::{MemoryStore, NewMemory, RecallQuery};
/// use grump::memory::Memory;
///
/// # #[tokio::main] async fn main() -> Result<(), grump::MemoryError> {
/// let memory = Memory::in_memory();
/// memory.remember(NewMemory::new("We deploy on Thursdays.")).await?;
/// let recalled = memory.recall(&RecallQuery::new("When are we deploying?")).await?;
/// assert_eq!(recalled[0].text, "We deploy on Thursdays.");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Memory {
    backend: Arc<dyn Backend>,
    settings: Arc<Settings>,
    semantics: Option<Arc<Semantics>>,
    judge: Option<Arc<dyn Provider>>,
    clock: Arc<dyn Clock>,
    /// Writers that have collided take turns, or each round would let only one of them through.
    retry_queue: Arc<tokio::sync::Mutex<()>>,
}

impl Memory {
    /// The most bytes in one memory's text. A longer text is refused, as is a blank one.
    pub const MAX_TEXT_BYTES: usize = 16 * 1024;

    /// A memory on any backend.
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self {
            backend: Arc::new(backend),
            settings: Arc::default(),
            semantics: None,
            judge: None,
            clock: Arc::new(SystemClock),
            retry_queue: Arc::default(),
        }
    }

    /// An empty memory that lasts until its last clone is dropped.
    pub fn in_memory() -> Self {
        Self::new(InMemoryBackend::new())
    }

    /// Opens the SQLite database at `path`, creating it and its folders if need be. On Unix only their owner can
    /// read them. Several processes on one machine may share the file.
    ///
    /// # Errors
    ///
    /// A file in a newer format is [`MemoryErrorKind::NewerVersion`]. Any other kind of file, such as the database of
    /// [`SqliteSessions`](crate::SqliteSessions), is refused and left as it is.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, MemoryError> {
        Ok(Self::new(SqliteBackend::open(path).await?))
    }

    /// Sets the weights and limits.
    #[must_use]
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings: Arc::new(settings), ..self }
    }

    /// Also matches by meaning. Memories that were stored with no embedder are found by their words alone until you
    /// [`reembed`](Self::reembed), and ones from another embedder are an error until then.
    #[must_use]
    pub fn embedder(self, embedder: impl Embedder + 'static) -> Self {
        Self { semantics: Some(Semantics::new(embedder)), ..self }
    }

    /// Lets consolidation ask a model which facts are paraphrases, which are superseded, and what facts the note of
    /// a run holds. Each memory is judged once, in at most three calls.
    #[must_use]
    pub fn judge(self, judge: impl Provider + 'static) -> Self {
        Self { judge: Some(Arc::new(judge)), ..self }
    }

    /// Sets where the time comes from, for what is not given one: imports, restoring, when a memory arrived, and when consolidation is due.
    #[must_use]
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").finish_non_exhaustive()
    }
}

#[async_trait]
impl MemoryStore for Memory {
    async fn remember(&self, memory: NewMemory) -> Result<String, MemoryError> {
        self.add_or_reinforce(memory).await
    }

    async fn recall(&self, asked: &RecallQuery) -> Result<Vec<Recalled>, MemoryError> {
        self.answer(asked).await
    }

    async fn forget(&self, scope: &Scope, id: &str) -> Result<bool, MemoryError> {
        if self.erase(scope, id).await? {
            return Ok(true);
        }
        for scope in scope.visible() {
            if self.erase_if_damaged(&scope, |name| name == id).await? > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn consolidate(&self, options: &ConsolidateOptions) -> Result<ConsolidationReport, MemoryError> {
        let pass = Pass::new(AsOf::Given(options.now), options.dry_run);
        let mut all = ConsolidationReport::default();
        for scope in options.scope.visible() {
            let report = self.consolidate_scope(&scope, pass, usize::MAX).await?;
            all.merged.extend(report.merged);
            all.superseded.extend(report.superseded);
            all.archived.extend(report.archived);
            all.over_cap.extend(report.over_cap);
            all.distilled.extend(report.distilled);
        }
        Ok(all)
    }

    async fn remember_run(&self, run: &FinishedRun) -> Result<(), MemoryError> {
        self.leave_note(run).await
    }
}

/// Repeats a read and a commit for as long as other writers get in between, which `attempt` tells by giving nothing.
async fn retrying<T, Attempt>(attempt: impl Fn() -> Attempt) -> Result<T, MemoryError>
where
    Attempt: Future<Output = Result<Option<T>, MemoryError>>,
{
    for _ in 0..MAX_TRIES {
        if let Some(done) = attempt().await? {
            return Ok(done);
        }
    }
    Err(failure("other writers kept changing the same memories; try again"))
}

fn invalid(problem: impl Into<String>) -> MemoryError {
    MemoryError::new(MemoryErrorKind::InvalidInput, problem)
}

fn id_is_taken(id: &str) -> MemoryError {
    invalid(format!("another memory has the id {id:?}; forget that one first, or choose another id"))
}
