//! Versioned JSON files that change whole or not at all, and the locks around them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::DaemonError;

/// The first field of each stored format, so that a newer one is refused before anything else is misread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version<const NEWEST: u32 = 1>(u32);

impl<const NEWEST: u32> Version<NEWEST> {
    pub(crate) const FIRST: Self = Self(1);
    pub(crate) const NEWEST: Self = Self(NEWEST);
}

impl Default for Version {
    fn default() -> Self {
        Self::FIRST
    }
}

impl<const NEWEST: u32> Serialize for Version<NEWEST> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(self.0)
    }
}

impl<'de, const NEWEST: u32> Deserialize<'de> for Version<NEWEST> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            found if found <= NEWEST => Ok(Self(found)),
            found => Err(Error::custom(format!("upgrade grump: it reads up to {NEWEST}, and found version {found}"))),
        }
    }
}

/// A lock between processes, which frees itself when its owner dies.
pub(super) struct Lock(File);

impl Lock {
    pub(super) fn wait(path: &Path) -> Result<Self, DaemonError> {
        create(path).and_then(|file| file.lock().map(|()| Self(file))).map_err(at(path))
    }

    pub(super) fn if_free(path: &Path) -> Result<Option<Self>, DaemonError> {
        let file = create(path).map_err(at(path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(at(path)(error)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is just starting shares the file.
        let _ = self.0.unlock();
    }
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, DaemonError> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.and_then(|file| Ok(Some(serde_json::from_reader(io::BufReader::new(file))?))).map_err(at(path)),
    }
}

/// The caller holds a lock that covers the file.
pub(super) fn write(path: &Path, value: &impl Serialize) -> Result<(), DaemonError> {
    let replace = || {
        let draft = path.with_extension("draft");
        let mut file = create(&draft)?;
        file.write_all(&serde_json::to_vec(value)?)?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        #[cfg(unix)]
        path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
        Ok(())
    };
    replace().map_err(at(path))
}

/// Makes a folder for its owner alone, since goals and worktrees hold the user's code.
pub(super) fn make_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

fn create(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), make_folder)?;
    File::create(path)
}

pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> DaemonError {
    move |cause| DaemonError::Storage { path: path.to_owned(), cause }
}

/// Does blocking work on `path` away from the runtime's threads.
pub(super) async fn blocking<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce(&Path) -> Result<T, DaemonError> + Send + 'static,
) -> Result<T, DaemonError> {
    let owned = path.to_owned();
    tokio::task::spawn_blocking(move || work(&owned)).await.map_err(|error| at(path)(io::Error::other(error)))?
}
