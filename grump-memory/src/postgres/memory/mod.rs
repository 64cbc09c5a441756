//! Records in Postgres, found by an index of their keys and by pgvector.

mod damage;
mod read;
mod scope_key;
mod search;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

use deadpool_postgres::Transaction;
use grump_core::{MemoryError, Scope, async_trait};
use tokio::sync::OnceCell;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;

use self::scope_key::ScopeKey;
use super::connections::Connections;
use super::error::{Fault, Result};
use super::migrations;
use crate::backend::{Backend, Candidates, Change, Record, Search, Select};

#[derive(Clone, Debug)]
pub(super) struct Records {
    connections: Arc<Connections>,
    pgvector: Arc<OnceCell<String>>,
}

impl Records {
    pub(super) fn new(connections: Arc<Connections>) -> Self {
        Self { connections, pgvector: Arc::default() }
    }

    /// The schema that pgvector is in, if it is needed.
    async fn pgvector(&self, is_needed: bool) -> Result<Option<&str>> {
        if !is_needed {
            return Ok(None);
        }
        Ok(Some(self.pgvector.get_or_try_init(|| migrations::add_vectors(&self.connections)).await?))
    }
}

#[async_trait]
impl Backend for Records {
    async fn commit(&self, changes: Vec<Change>) -> Result<bool, MemoryError> {
        let pgvector = self.pgvector(changes.iter().any(|change| change.vector.is_some())).await?;
        match write::commit(&self.connections, changes, pgvector).await {
            // Two large commits added the same records in different orders, and the other one goes on.
            Err(Fault::Driver(error)) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => Ok(false),
            outcome => Ok(outcome?),
        }
    }

    async fn read(&self, scope: &Scope, select: Select) -> Result<Vec<Record>, MemoryError> {
        Ok(read::select(&self.connections, ScopeKey::of(scope), select).await?)
    }

    async fn search(&self, search: Search) -> Result<Candidates, MemoryError> {
        Ok(search::search(&self.connections, &search, self.pgvector(search.vector.is_some()).await?).await?)
    }

    async fn known_keys(&self, scopes: &[Scope], keys: &[String]) -> Result<Vec<bool>, MemoryError> {
        Ok(search::known_keys(&self.connections, scopes, keys).await?)
    }

    async fn scopes(&self) -> Result<Vec<Scope>, MemoryError> {
        Ok(read::scopes(&self.connections).await?)
    }

    async fn vectors(&self, scope: &Scope) -> Result<HashMap<String, Vec<f32>>, MemoryError> {
        self.pgvector(true).await?;
        Ok(read::vectors(&self.connections, ScopeKey::of(scope)).await?)
    }

    async fn damaged(&self, scope: &Scope) -> Result<Vec<String>, MemoryError> {
        Ok(damage::find(&self.connections, ScopeKey::of(scope)).await?.into_iter().map(|(_, name)| name).collect())
    }

    async fn erase_damaged(&self, scope: &Scope, names: &[String]) -> Result<(), MemoryError> {
        Ok(damage::erase(&self.connections, ScopeKey::of(scope), names).await?)
    }
}

async fn run(transaction: &Transaction<'_>, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
    Ok(transaction.query(&transaction.prepare_cached(sql).await?, values).await?)
}
