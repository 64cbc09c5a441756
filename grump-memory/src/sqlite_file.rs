//! A versioned SQLite file that several processes share, used from async code.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use futures::future::{Either, select};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::{JoinError, spawn_blocking};

use crate::files::{create_private_folder, private_file};
use crate::sqlite_group::Group;

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// Emptying the log keeps writers out while it waits for readers, so it hardly waits.
const SCRUB_TIMEOUT: Duration = Duration::from_millis(100);
const WAL_RETRY_PAUSE: Duration = Duration::from_millis(5);

/// One kind of database.
#[derive(Debug)]
pub(crate) struct Format {
    pub(crate) name: &'static str,
    pub(crate) application_id: i32,
    /// A released migration never changes. Its version is its place here, from 1.
    pub(crate) migrations: &'static [&'static str],
    /// SQLite's `synchronous` setting. `NORMAL` survives the death of the process, and `FULL` also a loss of power.
    pub(crate) synchronous: &'static str,
    /// For a new file. An existing one keeps its own.
    pub(crate) page_bytes: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{path:?}: {cause}{}", cause.advice())]
pub(crate) struct DatabaseError {
    path: PathBuf,
    pub(crate) cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("this is not a grump {0} database, and was left as it is; choose another path")]
    Foreign(&'static str),
    #[error("the database has format version {found}, and this grump reads up to {known}; upgrade grump")]
    Newer { found: u32, known: u32 },
    #[error("this is a folder; give the path of a file")]
    Folder,
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Task(#[from] JoinError),
}

impl Cause {
    fn advice(&self) -> &'static str {
        let code = if let Self::Sqlite(error) = self { error.sqlite_error_code() } else { None };
        let kind = if let Self::Io(error) = self { Some(error.kind()) } else { None };
        match (code, kind) {
            (Some(ErrorCode::DatabaseCorrupt), _) => {
                "; export what is sound, and then restore a backup, or make a new file with `.recover` in `sqlite3`"
            }
            (Some(ErrorCode::DiskFull), _) | (_, Some(io::ErrorKind::StorageFull)) => {
                "; nothing that was stored is lost, so free some space and try again"
            }
            (Some(ErrorCode::SystemIoFailure), _) => "; see whether the disk is full or failing",
            (Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen), _)
            | (_, Some(io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)) => {
                "; the file and its folder must be writable, so change their owner or mode, or copy the folder elsewhere"
            }
            _ => "",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Database {
    path: Arc<Path>,
    connection: Arc<Mutex<Open>>,
    group: Arc<Group>,
}

impl Database {
    pub(crate) async fn open(path: &Path, format: &'static Format) -> Result<Self, DatabaseError> {
        let given = path.to_owned();
        off_runtime(path, move || {
            let path = create_file(&given)?;
            let connection = connect(&path, format).map_err(|cause| match cause {
                Cause::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
                    Cause::Foreign(format.name)
                }
                cause => cause,
            })?;
            let connected = Connected {
                #[cfg(target_os = "linux")]
                _guard: crate::sqlite_guard::Guard::of(&path)?,
                connection,
                log_holds_erased_text: false,
            };
            Ok(Self {
                path: path.into(),
                connection: Arc::new(Mutex::new(Open(Some(connected)))),
                group: Arc::default(),
            })
        })
        .await
    }

    /// The file's real path, which is the same through any symbolic link.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Runs jobs one at a time, in order. A job whose future is dropped never starts, or ends before the next.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, DatabaseError> {
        self.run_erasing(false, job).await
    }

    /// Runs `work` in a transaction that it may share with others, and gives its result once that is committed.
    /// Writes keep their order. One whose future is dropped never starts, or ends before the next.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, DatabaseError> {
        let (_waiting, result) = self.group.add(work);
        // Whoever gets the connection commits for all that wait by then.
        let result = match select(result, pin!(self.connection.clone().lock_owned())).await {
            Either::Left((result, _)) => result,
            Either::Right((open, result)) => {
                let group = self.group.clone();
                let flush = move |connection: &mut Connection| {
                    group.flush(connection);
                    Ok(())
                };
                self.run_on(open, false, flush).await?;
                result.await
            }
        };
        let cause = match result {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.into(),
            Err(_) => io::Error::other("the write was cut short").into(),
        };
        Err(DatabaseError { path: self.path.to_path_buf(), cause })
    }

    /// Deleting overwrites a row, but not the stale copies that SQLite leaves when it moves rows between pages.
    pub(crate) async fn rewrite(&self) -> Result<(), DatabaseError> {
        self.run_erasing(true, |connection| connection.execute_batch("VACUUM")).await
    }

    /// The same as [`run`](Self::run) for a job that may delete, after which the log is emptied, since it still holds the text. If a reader
    /// is in the way, that is tried again after each later job.
    pub(crate) async fn run_erasing<T: Send + 'static>(
        &self,
        erases: bool,
        job: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, DatabaseError> {
        self.run_on(self.connection.clone().lock_owned().await, erases, job).await
    }

    async fn run_on<T: Send + 'static>(
        &self,
        mut open: OwnedMutexGuard<Open>,
        erases: bool,
        job: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, DatabaseError> {
        off_runtime(&self.path, move || {
            let open = open.0.as_mut().ok_or_else(|| io::Error::other("the database is closed"))?;
            let result = job(&mut open.connection)?;
            if erases || open.log_holds_erased_text {
                let wait = if open.log_holds_erased_text { Duration::ZERO } else { SCRUB_TIMEOUT };
                // The job is done, so a failure here must not say otherwise.
                open.log_holds_erased_text = !empty_log(&open.connection, wait).unwrap_or(false);
            }
            Ok(result)
        })
        .await
    }
}

fn empty_log(connection: &Connection, wait: Duration) -> rusqlite::Result<bool> {
    connection.busy_timeout(wait)?;
    let is_busy = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(!is_busy?)
}

/// Runs blocking work on the file at `path`, which a failure names.
pub(crate) async fn off_runtime<T: Send + 'static>(
    path: &Path,
    job: impl FnOnce() -> Result<T, Cause> + Send + 'static,
) -> Result<T, DatabaseError> {
    let result = spawn_blocking(job).await.unwrap_or_else(|error| Err(error.into()));
    result.map_err(|cause| DatabaseError { path: path.to_owned(), cause })
}

/// A connection that closes off the runtime's threads, because closing writes the log back to the file.
#[derive(Debug)]
struct Open(Option<Connected>);

#[derive(Debug)]
struct Connected {
    /// First, so that it is dropped first.
    #[cfg(target_os = "linux")]
    _guard: crate::sqlite_guard::Guard,
    connection: Connection,
    log_holds_erased_text: bool,
}

impl Drop for Open {
    fn drop(&mut self) {
        let connection = self.0.take();
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn_blocking(move || drop(connection));
        }
    }
}

/// Makes the file before SQLite does, so that it is private from the start. SQLite's side files copy its mode.
fn create_file(path: &Path) -> Result<PathBuf, Cause> {
    // Closing any handle drops all of this process's POSIX locks on a file. So an existing file is never opened
    // here, and no other thread gets to connect until the handle on a new one is closed.
    static CREATING: std::sync::Mutex<()> = std::sync::Mutex::new(());

    let path = std::path::absolute(path)?;
    if path.is_dir() {
        return Err(Cause::Folder);
    }
    path.parent().map_or(Ok(()), create_private_folder)?;
    let _creating = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    match private_file().create_new(true).open(&path).map(drop) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error.into()),
        _ => Ok(path.canonicalize()?),
    }
}

fn connect(path: &Path, format: &Format) -> Result<Connection, Cause> {
    // SQLite takes a file of one byte for an empty one, and would write over it.
    if path.metadata()?.len() == 1 {
        return Err(Cause::Foreign(format.name));
    }
    let mut connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Checked before the switch to WAL, which would change a file that is not ours.
    let is_outdated = (version(&connection, format)? as usize) < format.migrations.len();
    connection.pragma_update(None, "page_size", format.page_bytes)?;
    switch_to_wal(&connection)?;
    connection.pragma_update(None, "synchronous", format.synchronous)?;
    // On macOS a plain sync leaves the data in the disk's cache.
    connection.pragma_update(None, "fullfsync", true)?;
    connection.pragma_update(None, "secure_delete", true)?;
    let behaviour = if is_outdated { TransactionBehavior::Immediate } else { TransactionBehavior::Deferred };
    let transaction = connection.transaction_with_behavior(behaviour)?;
    // Another process may have got here first. Reading also opens the log.
    let found = version(&transaction, format)?;
    for (version, migration) in (1_u32..).zip(format.migrations).skip(found as usize) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", format.application_id)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    transaction.commit()?;
    // A process that erased behind a reader may have ended since. Failing at this takes nothing away.
    let _ = empty_log(&connection, Duration::ZERO);
    Ok(connection)
}

/// It is 0 if the database has yet to be set up. One that is neither blank nor in `format` is an error.
fn version(connection: &Connection, format: &Format) -> Result<u32, Cause> {
    // One statement, so that all three come from the same moment.
    let header: (i32, i64, bool) = connection.query_row(
        "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    if header == (0, 0, false) {
        return Ok(0);
    }
    let known = format.migrations.len() as u32;
    match u32::try_from(header.1).ok().filter(|_| header.0 == format.application_id) {
        Some(found) if found > known => Err(Cause::Newer { found, known }),
        Some(found @ 1..) => Ok(found),
        _ => Err(Cause::Foreign(format.name)),
    }
}

/// When two connections switch at once, SQLite fails one without waiting for the busy timeout.
fn switch_to_wal(connection: &Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < deadline => {
                std::thread::sleep(WAL_RETRY_PAUSE);
            }
            result => return result,
        }
    }
}
