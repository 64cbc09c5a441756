//! A second checkout of a repository, on a scratch branch.

mod leftovers;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use grump_core::{CancelToken, ToolError};
use serde::{Deserialize, Serialize};

use super::repository::names;
use super::runner::{Git, os_string, pathspec, records};
use super::worktree_files::{self as files, UNFINISHED};

/// A git worktree on a branch `grump/…`, where an agent works without touching the user's checkout.
///
/// No hook runs and nothing is signed or pushed. Filters such as Git LFS do run. Use one from one process at a time.
///
/// ```no_run
/// use grump_tools::Worktree;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let base = Worktree::head("project").await?;
/// let tree = Worktree::open("project", "scratch/notes", "grump/notes", &base).await?;
/// std::fs::write(tree.workspace().join("notes.txt"), "hi")?;
/// tree.commit("Add notes").await?;
/// assert_eq!(tree.changes().await?[0].path, "notes.txt");
/// assert!(tree.remove().await?);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[doc(hidden)]
pub struct Worktree {
    folder: PathBuf,
    workspace: PathBuf,
    /// Where the repository keeps this tree's index. The tree's own `.git` file is not trusted to say.
    git_dir: PathBuf,
    reference: String,
    base: String,
}

/// A file that differs between a branch and its base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// Its path from the top of the repository.
    pub path: String,
    /// Lines added, or none for a binary file.
    pub added: Option<u64>,
    /// Lines removed, or none for a binary file.
    pub removed: Option<u64>,
}

/// Why a worktree cannot be made or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorktreeError {
    /// The folder is not in a repository's working tree.
    #[error("{} is not in a usable git repository; run `git init` there and commit. {reason}", folder.display())]
    #[non_exhaustive]
    NotARepository {
        /// The folder.
        folder: PathBuf,
        /// What git said.
        reason: String,
    },
    /// The repository has no commit, or its latest holds nothing of this folder.
    #[error("no commit holds {} yet; commit it first, because work starts from the latest commit", .0.display())]
    NoCommit(PathBuf),
    /// This is not a scratch branch's name.
    #[error("{0:?} is not a scratch branch; its name must start with grump/")]
    NotScratch(String),
    /// This is not a commit's id.
    #[error("{0:?} is not a commit's id; give it in hexadecimal")]
    NotACommit(String),
    /// Git failed, in these words.
    #[error("{0}")]
    Git(String),
    /// A folder could not be used.
    #[error("cannot use {}: {cause}", folder.display())]
    #[non_exhaustive]
    Io {
        /// The folder.
        folder: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Worktree {
    /// The id of the commit that is checked out in `workspace`, which may be a subfolder of a repository.
    pub async fn head(workspace: impl AsRef<Path>) -> Result<String, WorktreeError> {
        let workspace = workspace.as_ref();
        prefix(workspace).await?;
        let git = git_in(workspace);
        let head = text(&git, &["rev-list", "--ignore-missing", "--max-count=1", "HEAD", "--"]).await?;
        if head.is_empty() || !text(&git, &["cat-file", "-t", &format!("{head}:./")]).await.is_ok_and(|k| k == "tree") {
            return Err(WorktreeError::NoCommit(workspace.to_owned()));
        }
        Ok(head)
    }

    /// Checks `branch` out in `folder`, first making it at the commit `base` if it is new. A tree that is already
    /// there is opened with its edits, and one that a dead process left half made is made again.
    pub async fn open(
        workspace: impl AsRef<Path>,
        folder: impl AsRef<Path>,
        branch: &str,
        base: &str,
    ) -> Result<Self, WorktreeError> {
        if !branch.starts_with("grump/") {
            return Err(WorktreeError::NotScratch(branch.to_owned()));
        }
        if base.is_empty() || !base.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(WorktreeError::NotACommit(base.to_owned()));
        }
        let prefix = prefix(workspace.as_ref()).await?;
        let git = git_in(workspace.as_ref());
        let common = PathBuf::from(value(&git, ["rev-parse", "--path-format=absolute", "--git-common-dir"]).await?);
        let reference = format!("refs/heads/{branch}");
        let folder = on_disk(folder.as_ref(), files::make_folder).await?;
        let shared = common.clone();
        let git_dir = match on_disk(&folder, move |folder| files::reopen(&shared, folder)).await? {
            Some(git_dir) => git_dir,
            None => {
                if text(&git, &["for-each-ref", "--format=%(refname)", &reference]).await? != reference {
                    text(&git, &["update-ref", "--no-deref", &reference, base, ""]).await?;
                }
                let add = ["worktree", "add", "--quiet", "--lock", "--reason", UNFINISHED, "--"].map(OsStr::new);
                value(&git, add.into_iter().chain([folder.as_os_str(), OsStr::new(branch)])).await?;
                on_disk(&folder, move |folder| files::finish(&common, folder)).await?
            }
        };
        let workspace = folder.join(prefix).components().collect();
        Ok(Self { folder, workspace, git_dir, reference, base: base.to_owned() })
    }

    /// This tree's copy of the workspace.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The top of this tree.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Commits every change that git does not ignore, apart from a [set-up's](Self::mark_set_up).
    /// Gives the branch's latest commit, unless that is still the base.
    pub async fn commit(&self, message: &str) -> Result<Option<String>, WorktreeError> {
        let mut git = self.git();
        let left_out = self.left_by_setup().await?.into_iter().map(|path| pathspec(":(exclude,literal)", &path));
        value(&git, Vec::from_iter(["add", "--all", "--", "."].map(OsString::from).into_iter().chain(left_out)))
            .await?;
        let tree = text(&git, &["write-tree"]).await?;
        let tip = text(&git, &["rev-parse", "--verify", &self.reference]).await?;
        if tree == text(&git, &["rev-parse", "--verify", &format!("{tip}^{{tree}}")]).await? {
            return Ok((!tip.starts_with(&self.base)).then_some(tip));
        }
        for [identity, name, email] in [
            ["GIT_AUTHOR_IDENT", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"],
            ["GIT_COMMITTER_IDENT", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"],
        ] {
            if text(&git, &["-c", "user.useConfigOnly=true", "var", identity]).await.is_err() {
                git = git.env(name, "grump").env(email, "grump@localhost");
            }
        }
        let commit = text(&git, &["commit-tree", "--no-gpg-sign", "-p", &tip, "-m", message, &tree]).await?;
        text(&git, &["update-ref", "--no-deref", "-m", "commit", &self.reference, &commit, &tip]).await?;
        Ok(Some(commit))
    }

    /// What the branch's commits change.
    pub async fn changes(&self) -> Result<Vec<FileChange>, WorktreeError> {
        let args = ["diff-tree", "-r", "-z", "--numstat", "--no-renames", &self.base, &self.reference, "--"];
        let output = self.git().output(args).await.map_err(failed)?;
        let change = |record: &[u8]| {
            let record = String::from_utf8_lossy(record);
            let mut fields = record.splitn(3, '\t');
            let added = fields.next()?.parse().ok();
            let removed = fields.next()?.parse().ok();
            Some(FileChange { path: fields.next()?.to_owned(), added, removed })
        };
        let changes: Option<_> = records(&output).map(change).collect();
        changes.ok_or_else(|| WorktreeError::Git("Git's list of changes is in an unknown format.".into()))
    }

    /// Deletes the folder if the branch holds all that is in it, and says whether it did. The branch always stays.
    ///
    /// An ignored file keeps the folder, unless it is in a cache marked by a `CACHEDIR.TAG`, as Cargo's `target` is.
    pub async fn remove(self) -> Result<bool, WorktreeError> {
        let status = ["status", "--porcelain=v1", "-z", "-uall", "--ignored=matching", "--ignore-submodules=dirty"];
        let mut ignored = Vec::new();
        for record in records(&self.git().output(status).await.map_err(failed)?) {
            let Some(path) = record.strip_prefix(b"!! ") else { return Ok(false) };
            ignored.push(os_string(path));
        }
        let all_are_caches =
            move |folder: &Path| Ok(ignored.iter().all(|path| folder.join(path).join("CACHEDIR.TAG").exists()));
        Ok(on_disk(&self.folder, all_are_caches).await? && self.discard(Vec::new()).await?.is_none())
    }

    /// Deletes the folder with all that is not committed, or gives a reason to keep it. One reason is that git does not
    /// track a file of `wanted`, whose paths are absolute or from the [`workspace`](Self::workspace).
    pub async fn discard(self, wanted: Vec<PathBuf>) -> Result<Option<String>, WorktreeError> {
        if let Some(reason) = self.reason_to_keep().await? {
            return Ok(Some(reason));
        }
        let workspace = self.workspace.clone();
        let find = move |folder: &Path| {
            let real = wanted.iter().filter_map(|path| dunce::canonicalize(workspace.join(path)).ok());
            Ok(real.filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_owned())).collect())
        };
        let mut untracked: BTreeSet<PathBuf> = on_disk(&self.folder, find).await?;
        let tick_off = |name: &[u8]| _ = untracked.remove(Path::new(&os_string(name)));
        self.git().each_record(["ls-files", "-z"], tick_off).await.map_err(failed)?;
        if !untracked.is_empty() {
            return Ok(Some(format!("the branch does not hold {}", names(&untracked))));
        }
        on_disk(&self.folder, move |folder| files::discard(&self.git_dir, folder)).await.map(|()| None)
    }

    /// Why the folder may hold work that no commit on the branch can save.
    pub async fn reason_to_keep(&self) -> Result<Option<String>, WorktreeError> {
        let git = self.git();
        if text(&git, &["rev-parse", "--symbolic-full-name", "HEAD"]).await? != self.reference {
            return Ok(Some("it is no longer on its branch".into()));
        }
        let mut nested = Vec::new();
        let note = |record: &[u8]| {
            let name = record.splitn(2, |byte| *byte == b'\t').nth(1).filter(|_| record.starts_with(b"160000 "));
            nested.extend(name.map(|name| PathBuf::from(os_string(name))));
        };
        git.each_record(["ls-files", "-z", "--stage"], note).await.map_err(failed)?;
        let lock = self.git_dir.join("locked");
        on_disk(&self.folder, move |folder| {
            nested.retain(|path| !matches!(folder.join(path).join(".git").try_exists(), Ok(false)));
            if !nested.is_empty() {
                return Ok(Some(format!("it holds another repository, in {}", names(&nested))));
            }
            Ok(lock.try_exists()?.then(|| "it is locked".to_owned()))
        })
        .await
    }

    fn git(&self) -> Git {
        git_in(&self.folder).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.folder)
    }
}

/// The workspace's path from the top of its repository.
async fn prefix(workspace: &Path) -> Result<PathBuf, WorktreeError> {
    on_disk(workspace, |folder| folder.read_dir().map(drop)).await?;
    let refuse = |reason| WorktreeError::NotARepository { folder: workspace.to_owned(), reason };
    let answer = git_in(workspace).output(["rev-parse", "--is-inside-work-tree", "--show-prefix"]).await;
    let answer = answer.map_err(|error| refuse(error.to_string()))?;
    let prefix = answer.strip_prefix(b"true\n").and_then(|rest| rest.strip_suffix(b"\n"));
    Ok(os_string(prefix.ok_or_else(|| refuse("It has no working tree.".into()))?).into())
}

fn git_in(folder: &Path) -> Git {
    Git::writer(folder, &CancelToken::new())
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_CONFIG_COUNT", "1")
        .env("GIT_CONFIG_KEY_0", "core.hooksPath")
        .env("GIT_CONFIG_VALUE_0", "/dev/null")
}

async fn value(git: &Git, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<OsString, WorktreeError> {
    git.value(args).await.map_err(failed)
}

async fn text(git: &Git, args: &[&str]) -> Result<String, WorktreeError> {
    Ok(value(git, args).await?.to_string_lossy().into_owned())
}

fn failed(error: ToolError) -> WorktreeError {
    WorktreeError::Git(error.to_string())
}

async fn on_disk<T: Send + 'static>(
    folder: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, WorktreeError> {
    let owned = folder.to_owned();
    let done = tokio::task::spawn_blocking(move || work(&owned)).await.map_err(io::Error::other).flatten();
    done.map_err(|cause| WorktreeError::Io { folder: folder.to_owned(), cause })
}
