//! What `git status` and `git diff` leave unsaid: submodules, files that git is told not to look at, and filters.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use grump_core::ToolError;

use super::repository::Repository;
use super::runner::{os_string, records, with_paths};

/// How many files one command is asked about.
const MAX_ASKED: usize = 500;

/// A file in the index.
pub(super) struct Tracked {
    pub(super) path: PathBuf,
    pub(super) id: String,
}

/// The tracked paths that need a closer look.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) is_anything_tracked: bool,
    pub(super) submodules: BTreeSet<PathBuf>,
    /// Marked assume-unchanged or skip-worktree.
    pub(super) unwatched: Vec<Tracked>,
}

impl Repository<'_> {
    pub(super) async fn survey(&self, path: &Path) -> Result<Survey, ToolError> {
        let mut survey = Survey::default();
        let read = |record: &[u8]| {
            let mut fields = record.splitn(5, |byte| b" \t".contains(byte));
            let [Some(tag), Some(mode), Some(id), Some(_stage), Some(name)] = [(); 5].map(|()| fields.next()) else {
                return;
            };
            survey.is_anything_tracked = true;
            if mode == b"160000" {
                survey.submodules.insert(os_string(name).into());
            } else if matches!(tag, b"h" | b"s" | b"S") {
                survey.unwatched.push(Tracked { path: os_string(name).into(), id: String::from_utf8_lossy(id).into() });
            }
        };
        self.git.each_record(with_paths(&["ls-files", "-z", "--stage", "-v"], &[path.to_owned()]), read).await?;
        Ok(survey)
    }

    /// Those of `files` that are regular files now, and whether each still has the content that its id stands for.
    pub(super) async fn compare(&self, files: Vec<Tracked>) -> Result<Vec<(PathBuf, bool)>, ToolError> {
        let folder = self.folder.clone();
        let select = move |workspace: &crate::Workspace, _: &_| {
            let is_there = |file: &Tracked| workspace.open_listed(&folder.join(&file.path)).is_ok();
            Ok(files.into_iter().filter(is_there).take(MAX_ASKED).collect::<Vec<_>>())
        };
        let files = self.workspace.unblock(&self.cx, select).await?;
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let paths = files.iter().map(|file| file.path.as_os_str());
        let ids =
            self.git.output(Vec::from_iter(["hash-object".as_ref(), "--".as_ref()].into_iter().chain(paths))).await?;
        let ids = String::from_utf8_lossy(&ids);
        Ok(files.into_iter().zip(ids.lines()).map(|(file, id)| (file.path, file.id == id)).collect())
    }

    /// Those of `files` that a configured filter would rewrite before git compares them.
    pub(super) async fn filtered(&self, files: &[&PathBuf]) -> Result<Vec<PathBuf>, ToolError> {
        if files.is_empty() || self.git.filters().is_empty() {
            return Ok(Vec::new());
        }
        let words = ["check-attr", "-z", "filter", "--"].map(AsRef::as_ref);
        let paths = files.iter().take(MAX_ASKED).map(|path| path.as_os_str());
        let answer = self.git.output(Vec::from_iter(words.into_iter().chain(paths))).await?;
        let fields: Vec<_> = answer.split(|byte| *byte == 0).collect();
        let is_configured = |row: &&[&[u8]]| self.git.filters().iter().any(|name| name.as_bytes() == row[2]);
        Ok(fields.chunks_exact(3).filter(is_configured).map(|row| os_string(row[0]).into()).collect())
    }

    /// Why git has nothing to say about `path`, unless it tracks something there.
    pub(super) async fn why_unknown(&self, path: &Path) -> Result<Option<String>, ToolError> {
        let whole = self.folder.join(path);
        if path.as_os_str().is_empty() || self.survey(path).await?.is_anything_tracked {
            return Ok(None);
        }
        let words = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let ignored = self.git.output(with_paths(&words, &[path.to_owned()])).await;
        // Git fails for a path that lies deep inside an ignored folder.
        let is_ignored = ignored.map_or(true, |ignored| records(&ignored).next().is_some());
        let explain = move |workspace: &crate::Workspace, _: &_| {
            let name = crate::text::printable_path(&whole);
            Ok(Some(if !workspace.holds(&whole) {
                let is_glob = name.contains(['*', '?']);
                let hint = if is_glob { Some(" A path is not a glob.".into()) } else { workspace.near_misses(&whole) };
                format!("{name} does not exist.{}", hint.unwrap_or_default())
            } else if is_ignored {
                format!("Git ignores {name}.")
            } else {
                format!("Git does not track {name}.")
            }))
        };
        self.workspace.unblock(&self.cx, explain).await
    }
}
