//! The text of `git_status` and `git_diff`. Neither says that nothing changed without saying where it could not look.

use std::path::{Path, PathBuf};

use grump_core::{ToolError, WordedText};

use super::nested::{Part, Parts};
use super::repository::{Entry, Repository, names};
use crate::clip::Clip;
use crate::text::printable_path;

const MAX_ENTRIES: usize = 500;
const MAX_PATCH_BYTES: usize = 50_000;

/// What the working tree has under a path, with paths from the workspace's top.
#[derive(Default)]
struct Changes {
    branch: String,
    entries: Vec<Entry>,
    changed_submodules: Vec<PathBuf>,
    unwatched: Vec<PathBuf>,
    filtered: Vec<PathBuf>,
    closed: Vec<PathBuf>,
}

impl Changes {
    async fn of(parts: &mut Parts<'_>) -> Result<Self, ToolError> {
        let mut changes = Self { closed: parts.closed.clone(), ..Self::default() };
        for (index, Part { repository, path, survey }) in parts.opened.iter_mut().enumerate() {
            let from_top = |path: PathBuf| repository.folder.join(path);
            let (branch, entries) = repository.status(std::slice::from_ref(path), "normal").await?;
            if index == 0 {
                changes.branch = branch;
            }
            if !entries.is_empty() && !repository.folder.as_os_str().is_empty() {
                changes.changed_submodules.push(repository.folder.clone());
            }
            let compared = repository.compare(std::mem::take(&mut survey.unwatched)).await?;
            let differing = compared.into_iter().filter(|(_, is_same)| !is_same);
            changes.unwatched.extend(differing.map(|(path, _)| from_top(path)));
            let modified = entries.iter().filter(|entry| entry.code[1] == b'M').map(|entry| &entry.path);
            changes.filtered.extend(repository.filtered(&Vec::from_iter(modified)).await?.into_iter().map(from_top));
            changes.entries.extend(entries.into_iter().map(|entry| Entry { path: from_top(entry.path), ..entry }));
        }
        Ok(changes)
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        [
            ("Repositories of their own, whose changes are committed inside them", &self.changed_submodules),
            ("Changed, but hidden from git by assume-unchanged or skip-worktree", &self.unwatched),
            ("These pass through a git filter that was not run, so git may see less change in them", &self.filtered),
            ("Submodules that could not be looked into", &self.closed),
        ]
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty())
        .map(|(heading, paths)| format!("[{heading}: {}.]", names(paths)))
    }
}

pub(super) async fn status(repository: Repository<'_>, path: PathBuf) -> Result<WordedText, ToolError> {
    let mut parts = repository.with_submodules(path).await?;
    let changes = Changes::of(&mut parts).await?;
    let Part { repository, path, .. } = &parts.opened[0];
    let mut lines = vec![WordedText::from_content(format!("## {}", changes.branch))];
    lines.extend(changes.entries.iter().take(MAX_ENTRIES).map(|entry| {
        let name = if entry.path.as_os_str().is_empty() { ".".into() } else { printable_path(&entry.path) };
        let mark = if entry.is_folder { "/" } else { "" };
        WordedText::from_content(format!("{} {name}{mark}", entry.code.escape_ascii()))
    }));

    let mut notes = Vec::new();
    if changes.entries.len() > MAX_ENTRIES {
        notes.push(format!("[{} more left out. Name a narrower path.]", changes.entries.len() - MAX_ENTRIES));
    } else if changes.entries.is_empty() && changes.unwatched.is_empty() {
        let unknown = repository.why_unknown(path).await?;
        notes.push(format!("[{}]", unknown.unwrap_or_else(|| format!("No changes{}.", extent(repository, path)))));
    }
    notes.extend(changes.notes());
    if let Some(operation) = repository.operation().await? {
        notes.push(format!("[{}]", operation.advice()));
    }
    lines.extend(notes.into_iter().map(WordedText::from_note));
    Ok(WordedText::lines(lines))
}

/// `revision` is an id or a range of ids.
pub(super) async fn diff(
    repository: Repository<'_>,
    path: PathBuf,
    revision: Option<String>,
    staged: bool,
) -> Result<WordedText, ToolError> {
    let is_range = revision.as_ref().is_some_and(|revision| revision.contains(".."));
    if staged && is_range {
        return Err(ToolError::new("Give `staged` or a range of commits, not both."));
    }
    let is_approved = repository.workspace.is_protected(repository.folder.join(&path));
    let mut parts = repository.with_submodules(path).await?;
    let mut patch = Clip::new(MAX_PATCH_BYTES);
    let mut protected = Vec::new();
    // A range has nothing to do with what a submodule holds now.
    let compared = if is_range { &parts.opened[..1] } else { &parts.opened[..] };
    for (index, Part { repository, path, .. }) in compared.iter().enumerate() {
        let base = match &revision {
            Some(revision) if index == 0 => revision.clone(),
            _ => repository.base().await?,
        };
        let sides: &[&str] = if staged { &["--cached", &base] } else { &[&base] };
        let paths = std::slice::from_ref(path);
        protected.extend(repository.patch(sides, paths, is_approved, |bytes| patch.push(bytes)).await?);
    }
    let changes = if is_range { Changes::default() } else { Changes::of(&mut parts).await? };

    let mut text = patch.finish();
    let mut notes = Vec::new();
    if !protected.is_empty() {
        notes.push(format!("[Protected, and shown only when given as `path`: {}.]", names(&protected)));
    } else if text.as_str().is_empty() && changes.unwatched.is_empty() {
        let Part { repository, path, .. } = &parts.opened[0];
        let extent = extent(repository, path);
        notes.push(match repository.why_unknown(path).await? {
            Some(reason) => format!("[Nothing to compare. {reason}]"),
            None if staged => format!("[No differences are staged{extent}.]"),
            None if is_range => format!("[No differences{extent}.]"),
            None => format!("[No differences in tracked files{extent}.]"),
        });
    }
    let new: Vec<_> = changes.entries.iter().filter(|entry| entry.is_untracked()).map(|entry| &entry.path).collect();
    if !new.is_empty() && !staged {
        notes.push(format!("[New, and not shown until git tracks them: {}.]", names(new)));
    }
    notes.extend(changes.notes());
    text.append(WordedText::lines(notes.into_iter().map(WordedText::from_note)));
    Ok(text)
}

/// Words, after a space, for a result that covers less than the whole repository.
fn extent(repository: &Repository<'_>, path: &Path) -> String {
    if !path.as_os_str().is_empty() {
        format!(" at {}", printable_path(&repository.folder.join(path)))
    } else if !repository.prefix.as_os_str().is_empty() {
        " in the workspace, which is one folder of the repository".into()
    } else {
        String::new()
    }
}
