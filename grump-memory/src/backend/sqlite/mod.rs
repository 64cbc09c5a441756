//! Records in a SQLite file, indexed by FTS5.

mod damage;
mod read;
mod write;

use std::collections::HashMap;
use std::path::Path;

use grump_core::{MemoryError, MemoryErrorKind, Scope, async_trait};
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Row};

use super::{Backend, Candidates, Change, Record, Search, Select, scope_name};
use crate::sqlite_file::{Cause, Database, DatabaseError, Format};

const FORMAT: Format = Format {
    name: "memory",
    application_id: i32::from_be_bytes(*b"grmM"),
    synchronous: "NORMAL",
    page_bytes: 4096,
    migrations: &[include_str!("schema.sql")],
};

/// Keeps records in a SQLite file that several processes on one machine may share. Clones share a connection.
#[derive(Clone, Debug)]
pub struct SqliteBackend(Database);

impl SqliteBackend {
    /// See [`Memory::open`](crate::Memory::open).
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, MemoryError> {
        Ok(Self(Database::open(path.as_ref(), &FORMAT).await?))
    }
}

#[async_trait]
impl Backend for SqliteBackend {
    async fn commit(&self, changes: Vec<Change>) -> Result<bool, MemoryError> {
        let erases = changes.iter().any(|change| change.record.is_none());
        Ok(self.0.run_erasing(erases, move |connection| write::commit(connection, &changes)).await?)
    }

    async fn read(&self, scope: &Scope, select: Select) -> Result<Vec<Record>, MemoryError> {
        let scope = scope.clone();
        Ok(self.0.run(move |connection| read::select(&*connection.transaction()?, &scope, &select)).await?)
    }

    async fn search(&self, search: Search) -> Result<Candidates, MemoryError> {
        Ok(self.0.run(move |connection| read::search(&*connection.transaction()?, &search)).await?)
    }

    async fn known_keys(&self, scopes: &[Scope], keys: &[String]) -> Result<Vec<bool>, MemoryError> {
        let scopes = scopes.to_vec();
        let keys = keys.to_vec();
        Ok(self.0.run(move |connection| read::known_keys(&*connection.transaction()?, &scopes, &keys)).await?)
    }

    async fn scopes(&self) -> Result<Vec<Scope>, MemoryError> {
        let list = |connection: &mut Connection| {
            // A name that is damaged is also in each of the scope's records.
            let mut select = connection.prepare(
                "SELECT iif(json_valid(name), NULL, (SELECT record FROM records WHERE scope = number)), name FROM scopes
                 WHERE EXISTS (SELECT 1 FROM records WHERE scope = number)",
            )?;
            let read = |row: &Row<'_>| match serde_json::from_slice(row.get_ref(1)?.as_bytes()?) {
                Ok(scope) => Ok(Some(scope)),
                Err(_) => Ok(record(row)?.map(|record| record.memory.scope)),
            };
            select.query_map([], read)?.filter_map(Result::transpose).collect()
        };
        Ok(self.0.run(list).await?)
    }

    async fn vectors(&self, scope: &Scope) -> Result<HashMap<String, Vec<f32>>, MemoryError> {
        let scope = scope.clone();
        Ok(self.0.run(move |connection| read::vectors(connection, &scope)).await?)
    }

    async fn damaged(&self, scope: &Scope) -> Result<Vec<String>, MemoryError> {
        let scope = scope.clone();
        let damaged = self.0.run(move |connection| damage::find(connection, &scope)).await?;
        Ok(damaged.into_iter().map(|(_, id)| id).collect())
    }

    async fn scrub(&self) -> Result<(), MemoryError> {
        Ok(self.0.rewrite().await?)
    }

    async fn erase_damaged(&self, scope: &Scope, names: &[String]) -> Result<(), MemoryError> {
        let scope = scope.clone();
        let names = names.to_vec();
        Ok(self.0.run_erasing(true, move |connection| damage::erase(connection, &scope, &names)).await?)
    }
}

impl From<DatabaseError> for MemoryError {
    fn from(error: DatabaseError) -> Self {
        let kind = match &error.cause {
            Cause::Newer { .. } => MemoryErrorKind::NewerVersion,
            Cause::Sqlite(rusqlite::Error::FromSqlConversionFailure(.., cause)) => {
                cause.downcast_ref().map_or(MemoryErrorKind::Storage, Self::kind)
            }
            _ => MemoryErrorKind::Storage,
        };
        Self::new(kind, format!("the memory store failed at {error}"))
    }
}

/// A scope's number and its count of live records, if it has ever been written to.
fn find_scope(connection: &Connection, scope: &Scope) -> rusqlite::Result<Option<(i64, i64)>> {
    let mut find = connection.prepare_cached("SELECT number, live FROM scopes WHERE name = ?")?;
    find.query_row([scope_name(scope)], |row| row.try_into()).optional()
}

/// A key as the index holds it. Keys are letters and digits, so this is always one token.
fn token(scope: i64, key: &str) -> String {
    format!("{scope}x{key}")
}

/// The record in a row's first column, unless it is damaged.
fn record(row: &Row<'_>) -> rusqlite::Result<Option<Record>> {
    Record::decode_unless_damaged(row.get_ref(0)?.as_str().unwrap_or_default()).map_err(unreadable)
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(error))
}
