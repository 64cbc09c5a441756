//! Records in Postgres, found by its text search and by pgvector.

mod read;
mod write;

use std::sync::Arc;

use grump_core::{MemoryError, Scope, async_trait};
use tokio::sync::OnceCell;
use tokio_postgres::error::SqlState;

use super::error::{Fault, Result};
use super::{Postgres, digest, half, migrations};
use crate::backend::{Backend, Candidates, Change, Record, Search, Select, scope_name};

#[derive(Clone, Debug)]
pub(super) struct Records {
    postgres: Postgres,
    pgvector: Arc<OnceCell<String>>,
}

impl Records {
    pub(super) fn new(postgres: Postgres) -> Self {
        Self { postgres, pgvector: Arc::default() }
    }

    /// The schema that pgvector is in, if it is needed.
    async fn pgvector(&self, is_needed: bool) -> Result<Option<&str>> {
        if !is_needed {
            return Ok(None);
        }
        Ok(Some(self.pgvector.get_or_try_init(|| migrations::add_vectors(&self.postgres.0)).await?))
    }
}

#[async_trait]
impl Backend for Records {
    async fn commit(&self, changes: Vec<Change>) -> Result<bool, MemoryError> {
        let pgvector = self.pgvector(changes.iter().any(|change| change.vector.is_some())).await?;
        match write::commit(&self.postgres.0, changes, pgvector).await {
            // Two large commits added the same records in different orders, and the other one goes on.
            Err(Fault::Driver(error)) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => Ok(false),
            outcome => Ok(outcome?),
        }
    }

    async fn read(&self, scope: &Scope, select: Select) -> Result<Vec<Record>, MemoryError> {
        Ok(read::select(&self.postgres.0, ScopeKey::of(scope), select).await?)
    }

    async fn search(&self, search: Search) -> Result<Candidates, MemoryError> {
        Ok(read::search(&self.postgres.0, &search, self.pgvector(search.vector.is_some()).await?).await?)
    }

    async fn known_keys(&self, scopes: &[Scope], keys: &[String]) -> Result<Vec<bool>, MemoryError> {
        Ok(read::known_keys(&self.postgres.0, scopes, keys).await?)
    }

    async fn scopes(&self) -> Result<Vec<Scope>, MemoryError> {
        Ok(read::scopes(&self.postgres.0).await?)
    }
}

/// A scope's digest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ScopeKey([u8; 16]);

impl ScopeKey {
    fn of(scope: &Scope) -> Self {
        Self(digest(&[], &scope_name(scope)))
    }

    /// The digest of an id or another name in this scope.
    fn name(self, name: &str) -> Vec<u8> {
        digest(&self.0, name).into()
    }

    /// A key as the index holds it: short, free of query syntax, and apart from the same key in other scopes.
    fn lexeme(self, key: &str) -> String {
        format!("{:x}", half(digest(&self.0, key)))
    }
}
