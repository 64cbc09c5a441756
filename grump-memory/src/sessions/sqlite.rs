//! Journals in a SQLite file.
//!
//! A file lock says who holds a session. Each claim also starts a new term in the database, and an entry is written
//! only in its own claim's term. So a write that outlives its claim lands before the next claim is granted, or never.
//! Terms are random, so that none comes again after a session is deleted.

use std::path::Path;
use std::sync::Arc;

use grump_core::{
    Claim, Entry, ListedSession, SessionError, SessionQuery, SessionStatus, SessionStore, SessionSummary, async_trait,
};
use rusqlite::types::Assign;
use rusqlite::{Connection, ErrorCode, Row, ToSql, TransactionBehavior, params, params_from_iter};

use super::index::{self, FILL_COLUMNS, SET_COLUMNS, UNFILLED, Value};
use super::locks::{Lock, LockFolder};
use crate::sqlite_file::{Cause, Database, DatabaseError, Format, off_runtime};

const FILLS_PER_COMMIT: usize = 256;

static FORMAT: Format = Format {
    name: "session",
    application_id: i32::from_be_bytes(*b"grSe"),
    synchronous: "FULL",
    // An entry is often several kilobytes.
    page_bytes: 8192,
    migrations: &[
        "CREATE TABLE sessions (key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, term INTEGER NOT NULL) STRICT;
        CREATE TABLE entries (
            position INTEGER PRIMARY KEY,
            session INTEGER NOT NULL REFERENCES sessions,
            entry TEXT NOT NULL
        ) STRICT;
        CREATE INDEX entries_by_session ON entries (session);",
        "ALTER TABLE sessions ADD status TEXT;
        ALTER TABLE sessions ADD changed INTEGER;
        ALTER TABLE sessions ADD scope TEXT;
        ALTER TABLE sessions ADD in_tenant BLOB;
        ALTER TABLE sessions ADD in_user BLOB;
        ALTER TABLE sessions ADD in_project BLOB;
        ALTER TABLE sessions ADD in_session BLOB;
        CREATE INDEX sessions_by_time ON sessions (changed);
        CREATE INDEX sessions_by_owner ON sessions (in_tenant, in_user, changed);
        CREATE INDEX sessions_unfilled ON sessions (key) WHERE scope IS NULL;",
    ],
};

/// Keeps sessions in a SQLite file, which several processes on one machine may share.
///
/// An entry is synced to disk before its append returns, and runs that append at once share the sync. A claim is a file lock in the folder `<path>-locks`, freed
/// when the claim is dropped or its process dies. Free lock files are deleted from time to time.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_memory as memory}; }
/// use grump::{SessionError, SessionStore};
/// use grump::memory::SqliteSessions;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let sessions = SqliteSessions::open(folder.path().join("sessions.db")).await?;
/// let _claim = sessions.claim("chat").await?;
/// assert!(matches!(sessions.claim("chat").await, Err(SessionError::Busy(_))));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct SqliteSessions {
    database: Database,
    locks: Arc<LockFolder>,
    /// Claims wait for the folder's gate here, and not on a thread each.
    locking: Arc<tokio::sync::Mutex<()>>,
}

impl SqliteSessions {
    /// Opens the database at `path`, creating it and its folders if need be. On Unix only their owner can read them.
    ///
    /// # Errors
    ///
    /// A file in a newer format is [`SessionError::NewerVersion`]. Any other kind of file, such as the database of a
    /// [`Memory`](crate::Memory), is refused and left as it is.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, SessionError> {
        let database = Database::open(path.as_ref(), &FORMAT).await?;
        Ok(Self { locks: Arc::new(LockFolder::beside(database.path())), locking: Arc::default(), database })
    }

    async fn lock(&self, session: &str) -> Result<Lock, SessionError> {
        let locks = self.locks.clone();
        let id = session.to_owned();
        let _turn = self.locking.lock().await;
        let lock = off_runtime(self.locks.path(), move || Ok(locks.try_lock(&id)?)).await?;
        lock.ok_or_else(|| SessionError::Busy(session.to_owned()))
    }
}

#[async_trait]
impl SessionStore for SqliteSessions {
    async fn load(&self, session: &str) -> Result<Vec<Entry>, SessionError> {
        self.load_after(session, 0).await
    }

    async fn load_after(&self, session: &str, count: usize) -> Result<Vec<Entry>, SessionError> {
        let id = session.to_owned();
        self.database.run(move |connection| entries(connection, &id, count)).await?.into_iter().collect()
    }

    async fn load_each(&self, session: &str) -> Result<Vec<Result<Entry, SessionError>>, SessionError> {
        let id = session.to_owned();
        Ok(self.database.run(move |connection| entries(connection, &id, 0)).await?)
    }

    async fn summaries(&self, query: &SessionQuery) -> Result<Vec<SessionSummary>, SessionError> {
        let (sql, values) = index::page("sessions", query);
        let listing = self.database.run(move |connection| {
            fill_index(connection)?;
            let read = |row: &Row<'_>| Ok(index::summary(bytes(row, 0)?, bytes(row, 1)?, bytes(row, 2)?, row.get(3)?));
            connection.prepare_cached(&sql)?.query_map(params_from_iter(values), read)?.collect()
        });
        Ok(listing.await?)
    }

    async fn list(&self) -> Result<Vec<ListedSession>, SessionError> {
        let listing = self.database.run(|connection| {
            let mut ids = connection.prepare_cached("SELECT id, key FROM sessions")?;
            let mut last = connection
                .prepare_cached("SELECT entry FROM entries WHERE session = ? ORDER BY position DESC LIMIT 1")?;
            let mut rows = ids.query([])?;
            let mut listed = Vec::new();
            while let Some(row) = rows.next()? {
                let entry = match last.query_row([row.get::<_, i64>(1)?], entry) {
                    Err(rusqlite::Error::QueryReturnedNoRows) => continue,
                    entry => entry.or_else(as_damage)?,
                };
                listed.push(ListedSession::new(String::from_utf8_lossy(bytes(row, 0)?), entry));
            }
            Ok(listed)
        });
        Ok(listing.await?)
    }

    async fn scrub(&self) -> Result<(), SessionError> {
        Ok(self.database.rewrite().await?)
    }

    async fn is_claimed(&self, session: &str) -> Result<bool, SessionError> {
        let locks = self.locks.clone();
        let id = session.to_owned();
        Ok(off_runtime(self.locks.path(), move || Ok(locks.is_held(&id)?)).await?)
    }

    async fn delete(&self, session: &str) -> Result<(), SessionError> {
        let lock = self.lock(session).await?;
        let id = session.to_owned();
        let locks = self.locks.clone();
        let deleting = self.database.run_erasing(true, move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction
                .execute("DELETE FROM entries WHERE session = (SELECT key FROM sessions WHERE id = ?)", [&id])?;
            transaction.execute("DELETE FROM sessions WHERE id = ?", [&id])?;
            // A claim that wrote nothing leaves its id, which may name a person.
            for unused in unfilled(&transaction, "NOT EXISTS")? {
                if locks.is_held(&unused).is_ok_and(|is_held| !is_held) {
                    transaction.execute("DELETE FROM sessions WHERE id = ?", [unused])?;
                }
            }
            transaction.commit()?;
            drop(lock);
            Ok(())
        });
        Ok(deleting.await?)
    }

    async fn claim(&self, session: &str) -> Result<Box<dyn Claim>, SessionError> {
        let lock = Arc::new(self.lock(session).await?);
        let id = session.to_owned();
        // The job owns the lock, so that an abandoned claim cannot end the term of a later one.
        let starting = self.database.write(move |connection| {
            let start = "INSERT INTO sessions (id, term) VALUES (?, random() >> 1)
                 ON CONFLICT (id) DO UPDATE SET term = excluded.term RETURNING key, term";
            let (key, term) = connection.prepare_cached(start)?.query_row([&id], |row| row.try_into())?;
            Ok((key, term, lock.clone()))
        });
        let (key, term, _lock) = starting.await?;
        let database = self.database.clone();
        Ok(Box::new(SqliteClaim { database, session: session.to_owned(), key, term, status: None, _lock }))
    }
}

/// A session's entries after the first `count`. A damaged page ends them.
fn entries(connection: &Connection, id: &str, count: usize) -> rusqlite::Result<Vec<Result<Entry, SessionError>>> {
    let mut select = connection.prepare_cached(
        "SELECT entry FROM entries WHERE session = (SELECT key FROM sessions WHERE id = ?)
         ORDER BY position LIMIT -1 OFFSET ?",
    )?;
    let rows = select.query_map(params![id, i64::try_from(count).unwrap_or(i64::MAX)], entry)?;
    rows.map(|read| read.or_else(as_damage)).collect()
}

/// The entry in a row's first column.
fn entry(row: &Row<'_>) -> rusqlite::Result<Result<Entry, SessionError>> {
    let line = row.get_ref(0)?.as_str().map_err(|error| SessionError::Damaged(error.to_string()));
    Ok(line.and_then(Entry::decode))
}

fn as_damage(error: rusqlite::Error) -> rusqlite::Result<Result<Entry, SessionError>> {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt) => Ok(Err(SessionError::Damaged(error.to_string()))),
        _ => Err(error),
    }
}

fn bytes<'a>(row: &'a Row<'_>, column: usize) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default())
}

/// The ids of the rows that have no scope yet, and for which any entry `EXISTS` or does not.
fn unfilled(connection: &Connection, exists: &str) -> rusqlite::Result<Vec<String>> {
    let sql =
        format!("SELECT id FROM sessions WHERE {UNFILLED} AND {exists} (SELECT 1 FROM entries WHERE session = key)");
    connection
        .prepare_cached(&sql)?
        .query_map([], |row| Ok(String::from_utf8_lossy(bytes(row, 0)?).into_owned()))?
        .collect()
}

/// Each journal is read before its row is locked, so that writers hardly wait.
fn fill_index(connection: &mut Connection) -> rusqlite::Result<()> {
    let fill = format!("UPDATE sessions SET {FILL_COLUMNS} WHERE id = $8 AND {UNFILLED}");
    for ids in unfilled(connection, "EXISTS")?.chunks(FILLS_PER_COMMIT) {
        let mut rows = Vec::new();
        for id in ids {
            rows.push(index::filling(&entries(connection, id, 0)?).into_iter().chain([Value::Id(id.clone())]));
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for values in rows {
            transaction.prepare_cached(&fill)?.execute(params_from_iter(values))?;
        }
        transaction.commit()?;
    }
    Ok(())
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Number(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
            Self::Bytes(bytes) => bytes.to_sql(parameter),
            Self::Id(id) => id.to_sql(parameter),
        }
    }
}

struct SqliteClaim {
    database: Database,
    session: String,
    key: i64,
    term: i64,
    /// What it last wrote to the index.
    status: Option<SessionStatus>,
    _lock: Arc<Lock>,
}

#[async_trait]
impl Claim for SqliteClaim {
    async fn append(&mut self, entry: &Entry) -> Result<(), SessionError> {
        let line = entry.encode()?;
        let key = self.key;
        let term = self.term;
        // An append that is abandoned may or may not land, so until it ends nothing is known.
        let written = self.status.take();
        let change = index::change(entry, written);
        let columns = change.map(|columns| Vec::from_iter(columns.into_iter().chain([Value::Number(key)])));
        let writing = self.database.write(move |connection| {
            let is_held =
                connection.prepare_cached("SELECT 1 FROM sessions WHERE key = ? AND term = ?")?.exists([key, term])?;
            if !is_held {
                return Ok(0);
            }
            if let Some(columns) = &columns {
                let update = format!("UPDATE sessions SET {SET_COLUMNS} WHERE key = $8");
                connection.prepare_cached(&update)?.execute(params_from_iter(columns))?;
            }
            connection.prepare_cached("INSERT INTO entries (session, entry) VALUES (?, ?)")?.execute(params![key, line])
        });
        match writing.await? {
            // The lock file was deleted from outside, and another run has claimed the session since.
            0 => Err(SessionError::Busy(self.session.clone())),
            _ => {
                self.status = entry.status().or(written);
                Ok(())
            }
        }
    }
}

impl From<DatabaseError> for SessionError {
    fn from(error: DatabaseError) -> Self {
        match error.cause {
            Cause::Newer { found, .. } => Self::NewerVersion(found),
            _ => Self::Storage(error.to_string()),
        }
    }
}
