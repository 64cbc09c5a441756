//! Journals that last as long as the process.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use grump_core::{Claim, Entry, ListedSession, SessionError, SessionStore, async_trait};

/// Keeps sessions until the last clone is dropped. Clones share the same sessions.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_memory as memory}; }
/// use grump::{Agent, ScriptedProvider};
/// use grump::memory::InMemorySessions;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let model = ScriptedProvider::new().text("Hello.").text("Goodbye.");
/// let agent = Agent::builder(model).sessions(InMemorySessions::new()).build()?;
/// agent.run("Hello.").session("chat").await?;
/// assert_eq!(agent.run("Goodbye.").session("chat").await?.messages.len(), 4);
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct InMemorySessions {
    journals: Arc<Mutex<HashMap<String, Journal>>>,
}

#[derive(Default)]
struct Journal {
    entries: Vec<Entry>,
    is_claimed: bool,
}

impl InMemorySessions {
    /// A store with no sessions.
    pub fn new() -> Self {
        Self::default()
    }

    fn journals(&self) -> MutexGuard<'_, HashMap<String, Journal>> {
        self.journals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for InMemorySessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InMemorySessions").finish_non_exhaustive()
    }
}

#[async_trait]
impl SessionStore for InMemorySessions {
    async fn load(&self, session: &str) -> Result<Vec<Entry>, SessionError> {
        Ok(self.journals().get(session).map(|journal| journal.entries.clone()).unwrap_or_default())
    }

    async fn claim(&self, session: &str) -> Result<Box<dyn Claim>, SessionError> {
        if std::mem::replace(&mut self.journals().entry(session.to_owned()).or_default().is_claimed, true) {
            return Err(SessionError::Busy(session.to_owned()));
        }
        Ok(Box::new(InMemoryClaim { store: self.clone(), session: session.to_owned() }))
    }

    async fn is_claimed(&self, session: &str) -> Result<bool, SessionError> {
        Ok(self.journals().get(session).is_some_and(|journal| journal.is_claimed))
    }

    async fn list(&self) -> Result<Vec<ListedSession>, SessionError> {
        Ok(self
            .journals()
            .iter()
            .filter_map(|(id, journal)| Some(ListedSession::new(id, Ok(journal.entries.last()?.clone()))))
            .collect())
    }

    async fn delete(&self, session: &str) -> Result<(), SessionError> {
        let mut journals = self.journals();
        if journals.get(session).is_some_and(|journal| journal.is_claimed) {
            return Err(SessionError::Busy(session.to_owned()));
        }
        journals.remove(session);
        Ok(())
    }
}

struct InMemoryClaim {
    store: InMemorySessions,
    session: String,
}

#[async_trait]
impl Claim for InMemoryClaim {
    async fn append(&mut self, entry: &Entry) -> Result<(), SessionError> {
        self.store.journals().entry(self.session.clone()).or_default().entries.push(entry.clone());
        Ok(())
    }
}

impl Drop for InMemoryClaim {
    fn drop(&mut self) {
        if let Some(journal) = self.store.journals().get_mut(&self.session) {
            journal.is_claimed = false;
        }
    }
}
