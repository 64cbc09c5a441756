//! The programs that a commit would run. A sandboxed command can plant them, so the approver is shown each.

use std::fs;
use std::io::Read;
use std::path::Path;

use blake3::{Hash, Hasher};
use grump_core::{ToolContext, ToolError};

use super::runner::{Git, records};
use crate::Workspace;
use crate::clip::clip;
use crate::text::printable;

const HOOKS: [&str; 6] =
    ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-index-change", "reference-transaction"];
const SETTING_ENDINGS: [&str; 4] = [".clean", ".process", ".program", "command"];
const MAX_HOOK_BYTES: u64 = 1 << 20;
const SHOWN_HOOK_BYTES: usize = 2000;

/// Lines for the preview: each hook with its text, and each of the repository's settings that names a program.
/// The hash also covers text of the hooks that is not shown.
pub(super) async fn describe(workspace: &Workspace, cx: &ToolContext) -> Result<(Vec<String>, Hash), ToolError> {
    // A reader would hide the hooks and filters. Neither of these commands runs any.
    let git = Git::writer(workspace.root(), cx.cancel_token());
    let folder = git.value(["rev-parse", "--git-path", "hooks"]).await?;
    let settings = git.output(["config", "-z", "--show-scope", "--list"]).await?;
    let settings: Vec<_> = records(&settings).collect();
    let mut lines = Vec::new();
    for pair in settings.chunks_exact(2).filter(|pair| matches!(pair[0], b"local" | b"worktree")) {
        let setting = String::from_utf8_lossy(pair[1]);
        let (key, value) = setting.split_once('\n').unwrap_or_default();
        if ["filter.", "gpg.", "hook."].iter().any(|start| key.starts_with(start))
            && SETTING_ENDINGS.iter().any(|ending| key.ends_with(ending))
        {
            lines.push(format!("    {} = {}", printable(key.as_ref()), printable(value.as_ref())));
        }
    }
    let hooks = move |workspace: &Workspace, _: &_| {
        let mut hasher = Hasher::new();
        for name in HOOKS {
            let path = workspace.root().join(&folder).join(name);
            if is_program(&path) {
                let mut text = Vec::new();
                fs::File::open(&path)?.take(MAX_HOOK_BYTES).read_to_end(&mut text)?;
                hasher.update(blake3::hash(&text).as_bytes());
                let cut = if text.len() > SHOWN_HOOK_BYTES { ", which is too long to show in full" } else { "" };
                lines.push(format!("    The {name} hook{cut}:"));
                let text = clip(&text, SHOWN_HOOK_BYTES);
                lines.extend(text.lines().map(|line| format!("        {}", printable(line.as_ref()))));
            }
        }
        Ok((lines, hasher.finalize()))
    };
    workspace.unblock(cx, hooks).await
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
            return false;
        }
        metadata.is_file()
    })
}
