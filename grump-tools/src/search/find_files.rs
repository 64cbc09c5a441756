//! `find_files`.

use std::fs::FileType;
use std::path::Path;

use grump_core::{
    Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait, parse_arguments,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::first::First;
use super::glob::Glob;
use super::nothing;
use super::walk::Walk;
use crate::Workspace;
use crate::text::printable_path;

const MAX_PATHS: usize = 1000;

pub(super) struct FindFiles {
    workspace: Workspace,
    spec: ToolSpec,
}

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
    path: Option<String>,
}

impl FindFiles {
    pub(super) fn new(workspace: &Workspace) -> Self {
        let parameters = json!({
            "type": "object",
            "properties": {
                "pattern": {"type": "string", "description": "A glob, like `*.rs` or `src/**/test_*.py`."},
                "path": {"type": "string", "description": "Optional folder to search. Default: all."},
            },
            "required": ["pattern"],
        });
        let description = "Find files by name. A pattern with no `/` matches at any depth. Ignored files are skipped.";
        Self { workspace: workspace.clone(), spec: ToolSpec::new("find_files", description, parameters) }
    }
}

#[async_trait]
impl Tool for FindFiles {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, _args: &Value) -> Effect {
        Effect::ReadOnly
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args = parse_arguments(&args)?;
        self.workspace.unblock(cx, move |workspace, cx| find(workspace, cx, &args)).await
    }
}

fn find(workspace: &Workspace, cx: &ToolContext, args: &Arguments) -> Result<ToolOutput, ToolError> {
    let folder = workspace.locate_existing(args.path.as_deref().unwrap_or_default())?;
    let glob = Glob::new(workspace, folder.relative(), &args.pattern)?;
    let found = First::new(MAX_PATHS);
    let unreadable = First::new(5);
    let walk = Walk::run(workspace, folder.relative(), cx.cancel_token(), &unreadable, || {
        |path: &Path, kind: FileType| {
            if (kind.is_file() || kind.is_symlink()) && glob.selects(path) && workspace.holds(path) {
                found.add((path.to_owned(), if kind.is_symlink() { " (link)" } else { "" }));
            }
        }
    })?;
    let (found, total) = found.finish();
    let mut lines: Vec<_> =
        found.iter().map(|(path, mark)| WordedText::from_content(printable_path(path) + mark)).collect();
    if total == 0 {
        let hint = nothing::near_glob(&walk, &glob);
        lines.push(WordedText::from_note(format!("[No files match.{}{hint}]", glob.advice())));
        lines.extend(nothing::ignored(workspace, &walk, Some(&glob)));
    } else if total > lines.len() {
        lines.push(WordedText::from_note(format!("[{} more left out. Use a narrower pattern.]", total - lines.len())));
    }
    lines.extend(unreadable.note("Could not be searched"));
    Ok(WordedText::lines(lines).into())
}
