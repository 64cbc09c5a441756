//! The folder that the tools may touch.

mod instructions;
mod ledger;
mod location;
mod platform;
mod protection;
mod save;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use cap_std::fs::Dir;
use grump_core::{ToolContext, ToolError};

pub(crate) use instructions::AGENTS;
use ledger::Ledger;
pub(crate) use location::{Location, outside};
pub(crate) use save::{MAX_FILE_BYTES, Snapshot};

/// A folder that tools are confined to. Clones are cheap and share their state.
///
/// Every file is opened through a handle on the folder, so neither `..` nor a symbolic link leads out of it. Tools
/// take paths that are relative to the folder, or absolute and inside it, and they only ever print relative ones.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// let workspace = grump::tools::Workspace::open(".")?;
/// assert_eq!(workspace.file_tools()[0].spec().name, "read_file");
/// # Ok::<(), grump::tools::WorkspaceError>(())
/// ```
#[derive(Clone)]
pub struct Workspace {
    shared: Arc<Shared>,
    /// What the caller protects, relative and in lower case.
    protected: Arc<Vec<PathBuf>>,
}

struct Shared {
    dir: Dir,
    root: PathBuf,
    /// The root as the caller spelled it, which may pass through a link.
    alias: PathBuf,
    ledger: Ledger,
    writing: Mutex<()>,
}

impl Workspace {
    /// Opens a folder that exists.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, WorkspaceError> {
        let given = dir.as_ref();
        let open = || {
            // On Windows, std would give `\\?\C:\…`, which git refuses and no model writes.
            let root = dunce::canonicalize(given)?;
            let dir = Dir::open_ambient_dir(&root, cap_std::ambient_authority())?;
            let alias = std::path::absolute(given)?;
            let ledger = Ledger::new(root.clone());
            let shared = Arc::new(Shared { dir, root, alias, ledger, writing: Mutex::new(()) });
            Ok(Self { shared, protected: Arc::default() })
        };
        open().map_err(|cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => WorkspaceError::NotFound { path: given.to_owned() },
            io::ErrorKind::NotADirectory => WorkspaceError::NotAFolder { path: given.to_owned() },
            _ => WorkspaceError::Io { path: given.to_owned(), cause },
        })
    }

    /// The folder's canonical path.
    pub fn root(&self) -> &Path {
        &self.shared.root
    }

    pub(crate) fn dir(&self) -> &Dir {
        &self.shared.dir
    }

    /// The nearest folder at or above it that has a `.git`.
    pub(crate) fn repository_top(&self) -> Option<PathBuf> {
        self.root().ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.shared.ledger
    }

    /// Held from checking a file to saving it, so that sessions cannot undo each other's changes.
    pub(crate) fn lock_writes(&self) -> MutexGuard<'_, ()> {
        self.shared.writing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs file work off the runtime's threads.
    pub(crate) async fn unblock<T: Send + 'static>(
        &self,
        cx: &ToolContext,
        work: impl FnOnce(&Self, &ToolContext) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let workspace = self.clone();
        let cx = cx.clone();
        tokio::runtime::Handle::try_current()?.spawn_blocking(move || work(&workspace, &cx)).await?
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workspace").field(&self.shared.root).finish()
    }
}

/// Why a [`Workspace`] cannot be opened or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkspaceError {
    /// Nothing is at the path.
    #[error("the workspace {path:?} does not exist; create it or name another folder")]
    #[non_exhaustive]
    NotFound {
        /// The path as given.
        path: PathBuf,
    },
    /// Something other than a folder is at the path.
    #[error("the workspace {path:?} is not a folder; name the folder that holds the files")]
    #[non_exhaustive]
    NotAFolder {
        /// The path as given.
        path: PathBuf,
    },
    /// `AGENTS.md` is there, but cannot be used.
    #[error("cannot use AGENTS.md: {reason}")]
    #[non_exhaustive]
    Instructions {
        /// Why not.
        reason: String,
    },
    /// The system refused.
    #[error("cannot open the workspace {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The path as given.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
}
