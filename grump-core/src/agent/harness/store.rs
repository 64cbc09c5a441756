//! Where a replay keeps its journals. Its runs come one at a time, so a claim guards nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use crate::{Claim, Entry, ListedSession, SessionError, SessionStore};

#[derive(Clone, Default)]
pub(super) struct ScratchStore(Arc<Mutex<HashMap<String, Vec<Entry>>>>);

impl ScratchStore {
    pub(super) fn add(&self, session: &str, entry: Entry) {
        self.journals().entry(session.to_owned()).or_default().push(entry);
    }

    fn journals(&self) -> MutexGuard<'_, HashMap<String, Vec<Entry>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl SessionStore for ScratchStore {
    async fn load(&self, session: &str) -> Result<Vec<Entry>, SessionError> {
        Ok(self.journals().get(session).cloned().unwrap_or_default())
    }

    async fn claim(&self, session: &str) -> Result<Box<dyn Claim>, SessionError> {
        Ok(Box::new(ScratchClaim { store: self.clone(), session: session.to_owned() }))
    }

    async fn is_claimed(&self, _: &str) -> Result<bool, SessionError> {
        Ok(false)
    }

    async fn list(&self) -> Result<Vec<ListedSession>, SessionError> {
        let listed = |(id, entries): (&String, &Vec<Entry>)| Some(ListedSession::new(id, Ok(entries.last()?.clone())));
        Ok(self.journals().iter().filter_map(listed).collect())
    }

    async fn delete(&self, session: &str) -> Result<(), SessionError> {
        self.journals().remove(session);
        Ok(())
    }
}

struct ScratchClaim {
    store: ScratchStore,
    session: String,
}

#[async_trait]
impl Claim for ScratchClaim {
    async fn append(&mut self, entry: &Entry) -> Result<(), SessionError> {
        self.store.add(&self.session, entry.clone());
        Ok(())
    }
}
