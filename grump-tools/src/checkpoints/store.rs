//! Where one workspace's checkpoints are kept.
//!
//! `objects` holds files and folders under their hashes, `roots` has an empty file for each checkpoint, `restores` has
//! what each rewind changed, and `latest` names the checkpoint that the next one is compared with.

use std::collections::HashMap;
use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::CheckpointError;
use super::tree::Tree;

/// Every format has a folder of its own, and its number starts each name that a journal gets.
pub(super) const VERSION: &str = "1";

/// A hash in hex, and so safe as a file's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Id(String);

impl Id {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).to_hex().to_string())
    }

    pub(super) fn name(&self) -> String {
        format!("{VERSION}-{self}")
    }

    pub(super) fn named(name: &str) -> Result<Self, CheckpointError> {
        let hash = name.split_once('-').filter(|(version, _)| *version == VERSION);
        hash.and_then(|(_, hash)| Self::try_from(hash.to_owned()).ok()).ok_or(CheckpointError::NewerVersion)
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_hash = text.len() == 2 * blake3::OUT_LEN && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hash { Ok(Self(text)) } else { Err("it is not a hash") }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) struct LockFile(pub(super) File);

impl Drop for LockFile {
    fn drop(&mut self) {
        // Closing is not enough while a child that is just starting shares the file.
        _ = self.0.unlock();
    }
}

pub(super) struct Store {
    pub(super) folder: PathBuf,
    trees: Mutex<HashMap<Id, Arc<Tree>>>,
}

impl Store {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, trees: Mutex::default() }
    }

    /// Every use of the store holds a shared lock on this, and pruning a sole one.
    pub(super) fn lock_file(&self) -> Result<LockFile, CheckpointError> {
        let path = self.folder.join("lock");
        let open = || File::options().create(true).append(true).read(true).open(&path);
        make_folder(&self.folder).and_then(|()| open()).map(LockFile).map_err(CheckpointError::at(&path))
    }

    pub(super) fn latest(&self) -> Option<Id> {
        fs::read_to_string(self.folder.join("latest")).ok()?.try_into().ok()
    }

    pub(super) fn add_root(&self, root: &Id) -> Result<(), CheckpointError> {
        write(&self.folder.join("roots").join(&root.0), &[])?;
        write(&self.folder.join("latest"), root.0.as_bytes())
    }

    pub(super) fn put(&self, bytes: &[u8]) -> Result<Id, CheckpointError> {
        let id = Id::of(bytes);
        let path = self.path_of(&id);
        // A power cut can leave one short.
        if !path.metadata().is_ok_and(|known| known.len() == bytes.len() as u64) {
            write(&path, bytes)?;
        }
        Ok(id)
    }

    pub(super) fn get(&self, id: &Id) -> Result<Vec<u8>, CheckpointError> {
        read(&self.path_of(id), id)
    }

    pub(super) fn put_restore(&self, bytes: &[u8]) -> Result<Id, CheckpointError> {
        let id = Id::of(bytes);
        write(&self.folder.join("restores").join(&id.0), bytes).map(|()| id)
    }

    pub(super) fn get_restore(&self, id: &Id) -> Result<Vec<u8>, CheckpointError> {
        read(&self.folder.join("restores").join(&id.0), id)
    }

    pub(super) fn put_tree(&self, tree: Tree) -> Result<Id, CheckpointError> {
        let bytes = serde_json::to_vec(&tree).map_err(|error| CheckpointError::at(&self.folder)(error.into()))?;
        let id = self.put(&bytes)?;
        self.trees().insert(id.clone(), Arc::new(tree));
        Ok(id)
    }

    pub(super) fn tree(&self, id: &Id) -> Result<Arc<Tree>, CheckpointError> {
        if let Some(tree) = self.trees().get(id) {
            return Ok(tree.clone());
        }
        let tree: Arc<Tree> = serde_json::from_slice(&self.get(id)?).map_err(|_| CheckpointError::Gone)?;
        self.trees().insert(id.clone(), tree.clone());
        Ok(tree)
    }

    /// Keeps the memory of a long conversation from growing.
    pub(super) fn forget_tree(&self, id: &Id) {
        self.trees().remove(id);
    }

    fn trees(&self) -> MutexGuard<'_, HashMap<Id, Arc<Tree>>> {
        self.trees.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn path_of(&self, id: &Id) -> PathBuf {
        self.folder.join("objects").join(&id.0[..2]).join(&id.0)
    }
}

fn read(path: &Path, id: &Id) -> Result<Vec<u8>, CheckpointError> {
    match fs::read(path) {
        Ok(bytes) if Id::of(&bytes) == *id => Ok(bytes),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(CheckpointError::at(path)(error)),
        _ => Err(CheckpointError::Gone),
    }
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<(), CheckpointError> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        make_folder(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(CheckpointError::at(path))
}

/// It holds copies of the user's files, so it is for them alone.
fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
