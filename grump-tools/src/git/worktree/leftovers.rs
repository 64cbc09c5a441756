//! What a set-up or a check leaves in a tree, which is no part of the work.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::{Worktree, WorktreeError, failed, on_disk, text};
use crate::git::runner::{os_string, records};

/// In git's record of the tree, so that a tree which is made again is set up again.
const MARK: &str = "grump-set-up.json";
/// Beside the mark, if the set-up failed.
const FAILED: &str = "grump-set-up-failed";
const MAX_MARK_BYTES: u64 = 16 << 20;
/// A command line has room for this many.
const MAX_PATHS: usize = 1000;

const UNTRACKED: &[&str] = &["ls-files", "-z", "--others", "--directory"];
const UNIGNORED: &[&str] = &["ls-files", "-z", "--others", "--directory", "--no-empty-directory", "--exclude-standard"];
const UNIGNORED_FILES: &[&str] = &["ls-files", "-z", "--others", "--exclude-standard"];
const MODIFIED: &[&str] = &["diff", "-z", "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=all"];

/// A folder with one of these holds installed packages or a cache, and never work.
const ENVIRONMENT_SIGNS: [&str; 3] = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];

/// For each path that a commit would change, a digest of what is there.
type Leftovers = BTreeMap<String, String>;

impl Worktree {
    /// Makes the folder as a new one is, and so loses all that is not committed.
    pub async fn reset(&self) -> Result<(), WorktreeError> {
        on_disk(&self.git_dir.join(MARK), remove_if_there).await?;
        text(&self.git(), &["read-tree", "--reset", "-u", &self.reference]).await?;
        text(&self.git(), &["clean", "-ffdxq"]).await.map(drop)
    }

    /// Whether the set-up passed, if one has been [marked](Self::mark_set_up) since the folder was made or reset.
    pub async fn set_up_result(&self) -> Result<Option<bool>, WorktreeError> {
        let has_failed = on_disk(&self.git_dir.join(FAILED), Path::try_exists).await?;
        Ok(on_disk(&self.git_dir.join(MARK), Path::try_exists).await?.then_some(!has_failed))
    }

    /// Keeps what is here now out of later commits: each file until it changes again, and all of a new folder that
    /// holds installed packages or very many files.
    pub async fn mark_set_up(&self, has_passed: bool) -> Result<(), WorktreeError> {
        let mut files = self.list(UNIGNORED_FILES).await?;
        let mut paths = self.list(MODIFIED).await?;
        for new in self.list(UNIGNORED).await? {
            let inside: Vec<_> = files.extract_if(.., |file| file.starts_with(&new)).collect();
            let is_environment = |file: &PathBuf| {
                file.iter().any(|name| name == "node_modules" || ENVIRONMENT_SIGNS.iter().any(|sign| name == *sign))
            };
            if inside.len() > MAX_PATHS || inside.iter().any(is_environment) {
                paths.insert(new);
            } else {
                paths.extend(inside);
            }
        }
        let leftovers = self.digests(paths).await?;
        on_disk(
            &self.git_dir.join(FAILED),
            move |flag| if has_passed { remove_if_there(flag) } else { fs::write(flag, "") },
        )
        .await?;
        on_disk(&self.git_dir.join(MARK), move |mark| {
            let mut draft = tempfile::NamedTempFile::new_in(mark.with_file_name(""))?;
            draft.write_all(&serde_json::to_vec(&leftovers)?)?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(mark).map(drop)?)
        })
        .await
    }

    /// Runs `work`, and then deletes the files that it made, ignored ones too, and restores those that it changed.
    /// What was new or changed already is left as `work` leaves it.
    pub async fn without_trace<T>(&self, work: impl Future<Output = T>) -> Result<T, WorktreeError> {
        let (untracked, modified) = (self.list(UNTRACKED).await?, self.list(MODIFIED).await?);
        let outcome = work.await;
        let made = Vec::from_iter(&self.list(UNTRACKED).await? - &untracked);
        let changed = Vec::from_iter(&self.list(MODIFIED).await? - &modified);
        for (command, paths) in [(["clean", "-ffdxq"], made), (["checkout-index", "--force"], changed)] {
            for paths in paths.chunks(MAX_PATHS) {
                let words = ["--literal-pathspecs"].into_iter().chain(command).chain(["--"]).map(OsString::from);
                let args = Vec::from_iter(words.chain(paths.iter().map(OsString::from)));
                self.git().output(args).await.map_err(failed)?;
            }
        }
        Ok(outcome)
    }

    /// The paths that are still as the set-up left them.
    pub(super) async fn left_by_setup(&self) -> Result<Vec<PathBuf>, WorktreeError> {
        let Some(marked) = on_disk(&self.git_dir.join(MARK), read_mark).await? else { return Ok(Vec::new()) };
        // Git refuses to be told of a path that is ignored by now.
        let mut paths =
            &(&self.list(UNIGNORED).await? | &self.list(UNIGNORED_FILES).await?) | &self.list(MODIFIED).await?;
        paths.retain(|path| marked.contains_key(&*path.to_string_lossy()));
        let now = self.digests(paths).await?.into_iter();
        Ok(now.filter(|(path, digest)| marked.get(path) == Some(digest)).map(|(path, _)| path.into()).collect())
    }

    async fn digests(&self, paths: BTreeSet<PathBuf>) -> Result<Leftovers, WorktreeError> {
        on_disk(&self.folder, move |folder| {
            paths.iter().map(|path| Ok((path.to_string_lossy().into_owned(), digest(&folder.join(path))?))).collect()
        })
        .await
    }

    async fn list(&self, command: &[&str]) -> Result<BTreeSet<PathBuf>, WorktreeError> {
        let output = self.git().output(command).await.map_err(failed)?;
        Ok(records(&output).map(|name| os_string(name).into()).collect())
    }
}

fn digest(path: &Path) -> io::Result<String> {
    Ok(match path.symlink_metadata() {
        Ok(found) if found.is_file() => blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string(),
        Ok(found) if found.is_symlink() => format!("link to {}", path.read_link()?.display()),
        Ok(_) => "folder".into(),
        Err(_) => "absent".into(),
    })
}

fn read_mark(mark: &Path) -> io::Result<Option<Leftovers>> {
    if !mark.is_file() {
        return Ok(None);
    }
    Ok(Some(serde_json::from_reader(io::BufReader::new(File::open(mark)?.take(MAX_MARK_BYTES)))?))
}

fn remove_if_there(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
