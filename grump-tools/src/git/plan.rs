//! How a commit is shown to the approver. Planning writes nothing.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use blake3::{Hash, Hasher};
use grump_core::{ToolContext, ToolError};

use super::programs;
use super::repository::Repository;
use super::selection::Selection;
use crate::clip::Clip;
use crate::text::{counted, non_text_kind, printable, printable_path};
use crate::{Workspace, diff};

const MAX_PREVIEW_BYTES: usize = 200_000;
const CUT: &str = "This preview is incomplete: the changes pass 200 kB, so some are committed without being shown. \
    The list at its top names every file.";

pub(super) struct Plan {
    pub(super) selection: Selection,
    /// Covers the whole change, also what the preview has no room for.
    pub(super) hash: Hash,
    protected: Vec<PathBuf>,
    programs: Vec<String>,
    patch: String,
    /// The patch leaves out text for lack of room.
    is_cut: bool,
}

impl Plan {
    pub(super) async fn new(
        repository: &Repository<'_>,
        cx: &ToolContext,
        paths: Vec<String>,
    ) -> Result<Self, ToolError> {
        let workspace = repository.workspace;
        let selection = Selection::new(repository, paths).await?;
        let protected: Vec<_> = selection.all().filter(|path| workspace.is_protected_relative(path)).cloned().collect();

        let mut hasher = Hasher::new();
        let mut patch = Clip::new(MAX_PREVIEW_BYTES);
        for file in selection.all() {
            hasher.update(file.as_os_str().as_encoded_bytes()).update(b"\0");
        }
        if let Some((_, other_commit)) = &selection.concludes {
            hasher.update(other_commit.as_bytes());
        }
        let (programs, hooks_hash) = programs::describe(workspace, cx).await?;
        hasher.update(programs.join("\n").as_bytes()).update(hooks_hash.as_bytes());
        let mut sink = |bytes: &[u8]| {
            hasher.update(bytes);
            patch.push(bytes);
        };
        let base = repository.base().await?;
        if !selection.files.is_empty() {
            repository.patch(&[&base], &selection.files, false, &mut sink).await?;
        }
        if !selection.carried.is_empty() {
            repository.patch_without(&["--cached", &base], &[PathBuf::new()], &selection.files, false, sink).await?;
        }
        let finish = move |workspace: &Workspace, _: &_| {
            let mut is_cut = false;
            for path in selection.new_files.iter().filter(|path| !protected.contains(path)) {
                let shown = show_new(workspace, path, &mut hasher)
                    .map_err(|error| ToolError::new(format!("Cannot read {}: {error}.", printable_path(path))))?;
                is_cut |= shown.is_none();
                let shown =
                    shown.unwrap_or_else(|| format!("{} is new, and too long to show.\n", printable_path(path)));
                patch.push(shown.as_bytes());
            }
            is_cut |= patch.is_cut();
            Ok(Self {
                selection,
                hash: hasher.finalize(),
                protected,
                programs,
                patch: patch.finish().into_string(),
                is_cut,
            })
        };
        workspace.unblock(cx, finish).await
    }

    /// What a diff cannot show goes in lines before it, where patch programs allow any text.
    pub(super) fn preview(&self, message: &str) -> String {
        let purpose = self.selection.concludes.as_ref().map(|(name, _)| format!(", to conclude the {name}"));
        let files = counted(self.selection.all().count(), "file");
        let mut lines = vec![format!("Commit {files}{}:", purpose.unwrap_or_default())];
        lines.extend(self.selection.all().map(|path| format!("    {}", printable_path(path))));
        lines.push("Message:".into());
        lines.extend(message.lines().map(|line| format!("    {}", printable(line.as_ref()))));
        if !self.programs.is_empty() {
            lines.push("These hooks and settings can run programs, outside any sandbox:".into());
            lines.extend(self.programs.iter().cloned());
        }
        if !self.protected.is_empty() {
            lines.push("Protected, so committed but not shown:".into());
            lines.extend(self.protected.iter().map(|path| format!("    {}", printable_path(path))));
        }
        let notes = lines.join("\n");
        let patch = &self.patch;
        // At both ends, since a window shows the start of a long text and a terminal shows its end.
        if self.is_cut { format!("{CUT}\n{notes}\n{patch}{CUT}\n") } else { format!("{notes}\n{patch}") }
    }
}

/// Nothing, if the file is too long to show.
fn show_new(workspace: &Workspace, path: &Path, hasher: &mut Hasher) -> io::Result<Option<String>> {
    let name = printable_path(path);
    if let Some(target) = workspace.link_target(path) {
        hasher.update(target.as_os_str().as_encoded_bytes());
        return Ok(Some(format!("{name} is a new link to {}.\n", printable(target.as_os_str()))));
    }
    let mut file = workspace.open_listed(path)?;
    let mut start = Vec::new();
    (&mut file).take(MAX_PREVIEW_BYTES as u64).read_to_end(&mut start)?;
    let rest = io::copy(&mut file, hasher.update(&start))?;
    Ok(match non_text_kind(&start) {
        Some(kind) => Some(format!("{name} is new, and is {kind}.\n")),
        None if rest > 0 => None,
        None => Some(diff::unified(&name, &[], &start)),
    })
}
