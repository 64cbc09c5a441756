//! A lock for each session, which the operating system frees when its process dies.
//!
//! Deleting a lock file between another process's opening and locking it would let two holders lock two files of
//! the same name. So both happen only behind the folder's gate: one more lock, on a file that is never deleted.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest, Sha256};

use crate::files::{create_private_folder, private_file};

const GATE: &str = "gate";
const EXTENSION: &str = "lock";
/// Free files are deleted on the first claim and then this often, or less often if more than that are held.
const CLAIMS_PER_SWEEP: usize = 32;

#[derive(Debug)]
pub(super) struct LockFolder {
    path: PathBuf,
    /// It changes only behind the gate.
    claims_until_sweep: AtomicUsize,
}

impl LockFolder {
    pub(super) fn beside(database: &Path) -> Self {
        let mut path = database.as_os_str().to_owned();
        path.push("-locks");
        Self { path: path.into(), claims_until_sweep: AtomicUsize::new(0) }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The session's lock, unless it is held. This waits for the gate, never for the holder.
    pub(super) fn try_lock(&self, session: &str) -> io::Result<Option<Lock>> {
        create_private_folder(&self.path)?;
        let _gate = Lock::wait_for(&self.path.join(GATE))?;
        let left = match self.claims_until_sweep.load(Ordering::Relaxed) {
            0 => self.sweep().max(CLAIMS_PER_SWEEP),
            left => left,
        };
        self.claims_until_sweep.store(left - 1, Ordering::Relaxed);
        Lock::try_take(&self.file_of(session))
    }

    /// The trial lock is taken and freed behind the gate, so no claim ever meets it.
    pub(super) fn is_held(&self, session: &str) -> io::Result<bool> {
        let file = self.file_of(session);
        if !file.try_exists()? {
            return Ok(false);
        }
        let _gate = Lock::wait_for(&self.path.join(GATE))?;
        let is_held = Lock::try_take(&file)?.is_none();
        Ok(is_held)
    }

    fn file_of(&self, session: &str) -> PathBuf {
        self.path.join(format!("{:x}.{EXTENSION}", Sha256::digest(session)))
    }

    /// Says how many files are left. One that cannot be deleted does no harm, and the next sweep tries again.
    fn sweep(&self) -> usize {
        let paths = fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut left = 0;
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)) {
            let is_free = Lock::try_take(&path).is_ok_and(|lock| lock.is_some());
            left += usize::from(!is_free || fs::remove_file(&path).is_err());
        }
        left
    }
}

pub(super) struct Lock(File);

impl Lock {
    fn wait_for(path: &Path) -> io::Result<Self> {
        let file = private_file().create(true).open(path)?;
        loop {
            match file.lock() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                locked => return locked.map(|()| Self(file)),
            }
        }
    }

    fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = private_file().create(true).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child process that is being started shares the handle for a moment.
        let _ = self.0.unlock();
    }
}
