//! Which files a commit would hold, and why one cannot be made.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use grump_core::ToolError;

use super::index::Tracked;
use super::operation::Operation;
use super::repository::{Entry, Repository, names};
use super::runner::{os_string, records, with_paths};
use crate::Workspace;
use crate::text::printable_path;
use crate::workspace::MAX_FILE_BYTES;

const MAX_FILES: usize = 1000;

pub(super) struct Selection {
    /// The changed files under the named paths.
    pub(super) files: Vec<PathBuf>,
    /// Those of `files` that git does not track yet.
    pub(super) new_files: Vec<PathBuf>,
    /// Those of `files` whose removal is staged, and stands although they are still on disk.
    pub(super) untracked: Vec<PathBuf>,
    /// The name and the other commit of the merge or cherry-pick that this concludes.
    pub(super) concludes: Option<(&'static str, String)>,
    /// The other files that it has staged, which go in as they are staged.
    pub(super) carried: Vec<PathBuf>,
}

impl Selection {
    pub(super) async fn new(repository: &Repository<'_>, paths: Vec<String>) -> Result<Self, ToolError> {
        let workspace = repository.workspace;
        let operation = repository.operation().await?;
        let concludes = operation.as_ref().and_then(Operation::takes_all).map(|(name, id)| (name, id.to_owned()));
        if (paths.is_empty() && concludes.is_none()) || paths.len() > MAX_FILES || paths.iter().any(String::is_empty) {
            return Err(ToolError::new(format!("Name 1 to {MAX_FILES} paths to commit. git_status lists them.")));
        }
        let locate = move |workspace: &Workspace, _: &_| {
            paths.iter().map(|path| Ok(workspace.locate_entry(path)?.relative().to_owned())).collect()
        };
        let named: Vec<PathBuf> = workspace.unblock(&repository.cx, locate).await?;
        let entries = if named.is_empty() { Vec::new() } else { repository.status(&named, "all").await?.1 };
        for path in named.iter().filter(|path| !entries.iter().any(|entry| entry.path.starts_with(path))) {
            check_unchanged(repository, path, concludes.is_some()).await?;
        }
        check_entries(repository, &entries).await?;

        let select = |keep: &dyn Fn(&Entry) -> bool| -> BTreeSet<_> {
            entries.iter().filter(|entry| keep(entry)).map(|entry| entry.path.clone()).collect()
        };
        let files = select(&|_| true);
        let new_files = select(&Entry::is_untracked);
        let untracked = standing_removals(repository, select(&|entry| entry.code == *b"D "), &new_files).await?;
        let carried = match &concludes {
            Some((name, _)) => carried(repository, name, &files).await?,
            None => Vec::new(),
        };
        check_protected(workspace, &named, files.iter().chain(&carried))?;
        Ok(Self {
            files: files.into_iter().collect(),
            new_files: new_files.into_iter().filter(|path| !untracked.contains(path)).collect(),
            untracked,
            concludes,
            carried,
        })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.carried)
    }
}

/// A conflict that was resolved to what the last commit has is no change, and yet is natural to name.
async fn check_unchanged(repository: &Repository<'_>, path: &Path, is_concluding: bool) -> Result<(), ToolError> {
    let name = if path.as_os_str().is_empty() { "The workspace".into() } else { printable_path(path) };
    let elsewhere = |folder: &Path| {
        let folder = printable_path(folder);
        format!("{folder} is a repository of its own. Commit inside it with a command, and then name {folder} here.")
    };
    let survey = repository.survey(path).await?;
    let reason = if let Some(folder) = repository.inner_folder(path).await? {
        elsewhere(&folder)
    } else if let Some(reason) = repository.why_unknown(path).await? {
        reason
    } else if is_concluding {
        return Ok(());
    } else if survey.submodules.contains(path) {
        elsewhere(path)
    } else if survey.unwatched.iter().any(|file| file.path == path) {
        "It is marked assume-unchanged or skip-worktree.".into()
    } else {
        "git_status lists what has.".into()
    };
    Err(ToolError::new(format!("{name} has nothing to commit. {reason}")))
}

async fn check_entries(repository: &Repository<'_>, entries: &[Entry]) -> Result<(), ToolError> {
    if entries.len() > MAX_FILES {
        return Err(ToolError::new(format!("A commit holds at most {MAX_FILES} files. Name fewer.")));
    }
    if let Some(entry) = entries.iter().find(|entry| entry.is_folder) {
        let shown = printable_path(&entry.path);
        return Err(ToolError::new(format!("{shown} is a repository of its own. Name paths that leave it out.")));
    }
    let mut unmerged: Vec<_> = entries.iter().filter(|entry| entry.is_unmerged()).map(|e| e.path.clone()).collect();
    let look = move |workspace: &Workspace, _: &_| {
        unmerged.retain(|path| has_conflict_markers(workspace, path));
        Ok(unmerged)
    };
    let marked = repository.workspace.unblock(&repository.cx, look).await?;
    if !marked.is_empty() {
        return Err(ToolError::new(format!("Conflict markers remain in {}. Resolve them first.", names(&marked))));
    }
    Ok(())
}

fn has_conflict_markers(workspace: &Workspace, path: &Path) -> bool {
    let Ok(file) = workspace.open_listed(path) else { return false };
    let mut lines = BufReader::new(file.take(MAX_FILE_BYTES as u64)).split(b'\n').map_while(Result::ok);
    lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}

fn check_protected<'a>(
    workspace: &Workspace,
    named: &[PathBuf],
    files: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), ToolError> {
    let is_approved =
        |path: &Path| named.iter().any(|named| path.starts_with(named) && workspace.is_protected_relative(named));
    match files.into_iter().find(|path| workspace.is_protected_relative(path) && !is_approved(path)) {
        None => Ok(()),
        Some(path) => Err(ToolError::refusal(format!(
            "That would commit {}, which is protected. Name paths that leave it out, or name it too, so that the user \
             can approve it.",
            printable_path(path)
        ))),
    }
}

/// After `git rm --cached`, a file is ignored or is as it was. Any other file in its place is new content.
async fn standing_removals(
    repository: &Repository<'_>,
    removed: BTreeSet<PathBuf>,
    new_files: &BTreeSet<PathBuf>,
) -> Result<Vec<PathBuf>, ToolError> {
    if removed.is_empty() {
        return Ok(Vec::new());
    }
    let listed = repository.git.output(with_paths(&["ls-tree", "-z", "HEAD"], &Vec::from_iter(removed))).await?;
    let committed = records(&listed).filter_map(|record| {
        let mut fields = record.splitn(4, |byte| b" \t".contains(byte)).skip(2);
        Some(Tracked { id: String::from_utf8_lossy(fields.next()?).into(), path: os_string(fields.next()?).into() })
    });
    let on_disk = repository.compare(committed.collect()).await?.into_iter();
    Ok(on_disk.filter(|(path, is_same)| *is_same || !new_files.contains(path)).map(|(path, _)| path).collect())
}

/// What a merge has staged besides `files`.
async fn carried(
    repository: &Repository<'_>,
    name: &str,
    files: &BTreeSet<PathBuf>,
) -> Result<Vec<PathBuf>, ToolError> {
    let words = ["diff-index", "--cached", "-z", "--name-status", "--no-renames", "--ignore-submodules=none", "HEAD"];
    let output = repository.git.output(words.into_iter().chain(["--ita-invisible-in-index", "--"])).await?;
    let (mut carried, mut conflicts) = (Vec::new(), Vec::new());
    for row in Vec::from_iter(records(&output)).chunks_exact(2) {
        let from_top = PathBuf::from(os_string(row[1]));
        let Ok(path) = from_top.strip_prefix(&repository.prefix) else {
            return Err(ToolError::new(format!(
                "The {name} that is under way changes files outside the workspace, and its commit must hold them all. \
                 `git add` what is resolved and run `git commit`, or ask the user to."
            )));
        };
        if !files.contains(path) {
            if row[0] == b"U" { &mut conflicts } else { &mut carried }.push(path.to_owned());
        }
    }
    if !conflicts.is_empty() {
        let conflicts = names(&conflicts);
        return Err(ToolError::new(format!(
            "The {name} has conflicts in {conflicts}. Resolve those, and name them too."
        )));
    }
    Ok(carried)
}
