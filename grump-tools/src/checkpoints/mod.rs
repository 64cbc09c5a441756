//! Copies of a workspace's files, which a rewind goes back to.

mod plan;
mod prune;
mod restore;
mod save;
mod scan;
mod store;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, io};

use grump_core::CancelToken;
use grump_core::held::Taken;

pub use plan::{FileAction, Restore, RewoundFile};
use save::Saving;
use store::{Id, Store};

use crate::Workspace;
use crate::git::runner::{Git, os_string, records};

/// Where a workspace's files are saved, so that a session can be rewound. Clones are cheap and share their state.
///
/// Each version of a file is kept once, for 30 days. Git's index, branches and stash are never written to, and the
/// workspace need not be a repository. Files that are ignored, [protected](Workspace::protect) or over 16 MiB are not saved.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::tools::{Checkpoints, Workspace};
///
/// # let data = tempfile::tempdir()?;
/// let checkpoints = Checkpoints::new(&Workspace::open(".")?, data.path().join("checkpoints"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Checkpoints {
    workspace: Workspace,
    store: Arc<Store>,
}

/// Why files cannot be saved or restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointError {
    /// The workspace is past the limits.
    #[error("the workspace has over 100,000 files or 1 GiB; work in a folder of it, or add to .gitignore")]
    TooLarge,
    /// The checkpoint is over 30 days old, was deleted, or is damaged.
    #[error("the saved files are gone or damaged; they are kept for 30 days, for the folder where they were saved")]
    Gone,
    /// The checkpoint is in a newer format.
    #[error("the files were saved by a newer grump; upgrade this one")]
    NewerVersion,
    /// Git's rules about what to ignore cannot be read.
    #[error("an ignore file in {folder:?} is not a regular file of at most 4 MiB; mend it")]
    #[non_exhaustive]
    IgnoreFile {
        /// Where it is.
        folder: PathBuf,
    },
    /// The work was stopped, as when the runtime shuts down.
    #[error("the work on the files was interrupted")]
    Interrupted,
    /// Some files could not be restored. The others were.
    #[error("these files could not be restored: {}", list(failures))]
    #[non_exhaustive]
    Unrestored {
        /// Each path, and why.
        failures: Vec<(PathBuf, String)>,
    },
    /// The system refused.
    #[error("cannot use {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
}

impl CheckpointError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

fn list(failures: &[(PathBuf, String)]) -> String {
    failures.iter().map(|(path, why)| format!("{path:?} ({why})")).collect::<Vec<_>>().join(", ")
}

impl Checkpoints {
    /// Keeps them in `folder`, which is made when it is first needed. Workspaces and processes can share it.
    pub fn new(workspace: &Workspace, folder: impl AsRef<Path>) -> Self {
        let folder = std::path::absolute(&folder).unwrap_or_else(|_| folder.as_ref().to_owned());
        let name = Id::of(workspace.root().as_os_str().as_encoded_bytes());
        let store = Store::new(folder.join(store::VERSION).join(name.to_string()));
        Self { workspace: workspace.clone().protect(folder), store: Arc::new(store) }
    }

    async fn save(&self) -> Result<Id, CheckpointError> {
        let (answer, tracked) = tokio::sync::oneshot::channel();
        let asking = async { _ = answer.send(self.tracked_though_ignored().await) };
        let cancel = CancelOnDrop(CancelToken::new());
        let token = cancel.0.clone();
        let saving = self.unblock(move |workspace, store| {
            let listed_at = SystemTime::now();
            let listing = scan::list(workspace, || tracked.blocking_recv().ok())?;
            let saving = Saving { workspace, store, listed_at, cancel: &token };
            let root = saving.folder(Path::new(""), listing, store.latest().as_ref())?;
            store.add_root(&root).map(|()| root)
        });
        tokio::join!(saving, asking).0
    }

    /// None, where git is missing or refuses.
    async fn tracked_though_ignored(&self) -> Vec<PathBuf> {
        let ask = async {
            let look = |workspace: &Workspace, _: &_| {
                Ok(workspace.repository_top().map(|top| top.join(".gitmodules").exists()))
            };
            let has_submodules = self.workspace.unblock(&Default::default(), look).await.ok()??;
            let git = Git::reader(self.workspace.root(), &CancelToken::new()).await.ok()?;
            // Git cannot pick out the ignored ones in submodules, so there it lists all.
            let which: &[_] =
                if has_submodules { &["--recurse-submodules"] } else { &["--ignored", "--exclude-standard"] };
            git.output([&["ls-files", "-z", "--cached"], which].concat()).await.ok()
        };
        records(&ask.await.unwrap_or_default()).map(|path| os_string(path).into()).collect()
    }

    async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace, &Store) -> Result<T, CheckpointError> + Send + 'static,
    ) -> Result<T, CheckpointError> {
        let Self { workspace, store } = self.clone();
        let runtime = tokio::runtime::Handle::try_current().map_err(|_| CheckpointError::Interrupted)?;
        let task = runtime.spawn_blocking(move || {
            prune::prune_if_due(store.folder.parent().unwrap_or(&store.folder));
            let lock = store.lock_file()?;
            lock.0.lock_shared().map_err(CheckpointError::at(&store.folder))?;
            work(&workspace, &store)
        });
        task.await.map_err(|_| CheckpointError::Interrupted)?
    }
}

/// What the coding preset and its rewind are made of.
#[doc(hidden)]
impl Checkpoints {
    /// Saves the files as they are, and gives a name for that.
    pub async fn take(&self) -> Result<String, CheckpointError> {
        Ok(self.save().await?.name())
    }

    /// With `takes_all`, everybody's changes since the first prompt are taken back.
    pub async fn plan(&self, taken: &Taken, takes_all: bool) -> Result<Restore, CheckpointError> {
        let start = taken.checkpoint.as_deref().map(Id::named).transpose()?;
        let mut steps = Vec::new();
        for changed in &taken.changes {
            steps.push((changed.call_ids.clone(), Id::named(&changed.before)?, Id::named(&changed.after)?));
        }
        let now = self.save().await?;
        self.unblock(move |_, store| {
            let mut made = Vec::new();
            let mut calls_by_path = BTreeMap::<_, Vec<_>>::new();
            let mut only_copies = BTreeSet::new();
            for (call_ids, before, after) in steps {
                let changes = store.changes(&before, &after)?;
                only_copies.extend(plan::possible_moves(&changes));
                for change in &changes {
                    calls_by_path.entry(change.path.clone()).or_default().extend(call_ids.clone());
                }
                made.extend(changes);
            }
            let since_start = start.map(|start| store.changes(&start, &now)).transpose()?;
            let mut restore = match since_start.clone().filter(|_| takes_all) {
                Some(all) => Restore::of(all, &now, store)?,
                None => Restore::of(made, &now, store)?.sparing(&only_copies),
            };
            restore.add_unrelated(since_start.unwrap_or_default());
            restore.seen_calls.extend(calls_by_path.values().flatten().cloned());
            for file in &mut restore.files {
                file.calls = calls_by_path.remove(&file.path).unwrap_or_default();
            }
            restore::check(&restore.changes, store).map(|()| restore)
        })
        .await
    }

    /// Plans to take back the restore that [`keep`](Self::keep) gave this name.
    pub async fn plan_undo(&self, name: &str) -> Result<Restore, CheckpointError> {
        let id = Id::named(name)?;
        let now = self.save().await?;
        self.unblock(move |_, store| {
            let made = serde_json::from_slice(&store.get_restore(&id)?).map_err(|_| CheckpointError::Gone)?;
            let restore = Restore::of(made, &now, store)?;
            restore::check(&restore.changes, store).map(|()| restore)
        })
        .await
    }

    /// Saves what undoing `restore` needs, and gives a name for that.
    pub async fn keep(&self, restore: &Restore) -> Result<String, CheckpointError> {
        let bytes = serde_json::to_vec(&restore.changes)
            .map_err(|error| CheckpointError::at(&self.store.folder)(error.into()))?;
        self.unblock(move |_, store| Ok(store.put_restore(&bytes)?.name())).await
    }

    pub async fn apply(&self, restore: Restore) -> Result<(), CheckpointError> {
        if restore.changes.is_empty() {
            return Ok(());
        }
        let now = self.save().await?;
        self.unblock(move |workspace, store| {
            let _writing = workspace.lock_writes();
            let failures = restore::apply(&restore.changes, &now, workspace.dir(), store);
            if failures.is_empty() { Ok(()) } else { Err(CheckpointError::Unrestored { failures }) }
        })
        .await
    }
}

impl fmt::Debug for Checkpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoints").field("workspace", &self.workspace).field("folder", &self.store.folder).finish()
    }
}

/// Stops the work on another thread once nobody waits for it.
struct CancelOnDrop(CancelToken);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
