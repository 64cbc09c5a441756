//! What the loop needs from a memory.

mod access;
mod block;
pub(crate) mod entry;
mod new;
mod plain_note;
mod query;
mod run;
mod scope;
mod tidying;
mod tools;

use async_trait::async_trait;
use auto_impl::auto_impl;

pub(crate) use access::MemoryAccess;
pub(crate) use block::{Block, shown_in};
pub use new::{MemoryOrigin, NewMemory};
pub use query::{RecallQuery, Recalled};
pub use run::{FinishedRun, MadeCall};
pub use scope::Scope;
pub use tidying::{ConsolidateOptions, ConsolidationReport, Replaced};
pub(crate) use tools::{is_plain_fact, memory_tools};

/// What an agent remembers between sessions.
///
/// An agent recalls before each prompt, leaves a note after each finished run, and gives the model the tools
/// `remember`, `recall` and `forget`. If the store fails, the run goes on with an [`Event::Warning`](crate::Event).
///
/// The agent [masks secrets](crate::mask_secrets) in what it stores, and holds results to the query's budget by their
/// [`tokens`](Recalled::tokens), so a store need do neither. Test yours with
/// [`check_memory`](crate::conformance::check_memory).
///
/// ```
/// # use grump_core as grump;
/// use grump::{MemoryError, MemoryErrorKind, MemoryStore, NewMemory, RecallQuery, Recalled, Scope, async_trait};
///
/// /// Facts that never change.
/// struct Handbook(Vec<(&'static str, &'static str)>);
///
/// #[async_trait]
/// impl MemoryStore for Handbook {
///     async fn remember(&self, _: NewMemory) -> Result<String, MemoryError> {
///         Err(MemoryError::new(MemoryErrorKind::InvalidInput, "the handbook is read-only"))
///     }
///
///     async fn recall(&self, query: &RecallQuery) -> Result<Vec<Recalled>, MemoryError> {
///         let named = self.0.iter().filter(|(topic, _)| query.text.contains(topic));
///         Ok(named.map(|(topic, fact)| Recalled::new(*topic, *fact)).collect())
///     }
///
///     async fn forget(&self, _: &Scope, _id: &str) -> Result<bool, MemoryError> {
///         Ok(false)
///     }
/// }
/// ```
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait MemoryStore: Send + Sync {
    /// Stores a memory and gives its id.
    async fn remember(&self, memory: NewMemory) -> Result<String, MemoryError>;

    /// The memories that bear on a query, best first, from the scopes that it [sees](Scope::sees).
    async fn recall(&self, query: &RecallQuery) -> Result<Vec<Recalled>, MemoryError>;

    /// Erases the memory with this id if `scope` [sees](Scope::sees) it, and says whether there was one.
    async fn forget(&self, scope: &Scope, id: &str) -> Result<bool, MemoryError>;

    /// Tidies the store. By default it does nothing.
    async fn consolidate(&self, _options: &ConsolidateOptions) -> Result<ConsolidationReport, MemoryError> {
        Ok(ConsolidationReport::default())
    }

    /// Keeps what is worth keeping of a run that has completed.
    ///
    /// By default it [remembers](Self::remember) a plain note of the prompt, the tools and the answer. A store that
    /// wraps another should pass this on, so that the other can write its own.
    async fn remember_run(&self, run: &FinishedRun) -> Result<(), MemoryError> {
        match plain_note::of(run) {
            Some(text) => self.remember(run.note(&text)).await.map(drop),
            None => Ok(()),
        }
    }
}

/// A failure of a [`MemoryStore`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct MemoryError {
    kind: MemoryErrorKind,
    message: String,
}

/// What kind of thing went wrong in a [`MemoryStore`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryErrorKind {
    /// The caller's input cannot be used as it stands.
    InvalidInput,
    /// The store was written by a newer version of its library.
    NewerVersion,
    /// The store's vectors come from another embedder than the one in use.
    EmbedderMismatch,
    /// The embedder or another model that the store calls failed.
    Model,
    /// The storage failed.
    Storage,
}

impl MemoryError {
    /// An error whose message names the cause and says what to do.
    pub fn new(kind: MemoryErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> MemoryErrorKind {
        self.kind
    }
}
