//! The instruction files above the workspace's own `AGENTS.md`, and those in the folders below it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use grump_core::{Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};
use serde_json::Value;

use crate::Workspace;
use crate::text::printable_path;
use crate::workspace::AGENTS;

/// A folder's second counts only if it lacks the first.
const NAMES: [&str; 2] = [AGENTS, "CLAUDE.md"];

#[derive(Default)]
struct Found {
    /// Each path, with its text.
    files: Vec<(String, String)>,
    warnings: Vec<String>,
}

impl Found {
    fn read(&mut self, workspace: &Workspace, path: &Path) {
        let shown = printable_path(path);
        match workspace.read_instructions(&path.to_string_lossy()) {
            Ok(text) if text.is_empty() => {}
            Ok(text) => self.files.push((shown, text)),
            Err(error) => self.warnings.push(format!("the model does not get {shown}: {error}")),
        }
    }
}

/// The files from the repository's top down to the workspace, except for the workspace's own `AGENTS.md`, and warnings.
pub async fn instructions_from_above(workspace: &Workspace) -> (String, Vec<String>) {
    let cx = ToolContext::default();
    let found = workspace.unblock(&cx, |workspace, _| {
        let top = workspace.repository_top().filter(|top| top != workspace.root());
        let repository = top.map_or_else(|| Ok(workspace.clone()), Workspace::open)?;
        let own = workspace.root().strip_prefix(repository.root())?;
        let mut found = Found::default();
        for path in files_down_to(own, &repository) {
            let is_agents = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(AGENTS));
            if !(is_agents && path.parent() == Some(own)) {
                found.read(&repository, &path);
            }
        }
        Ok(found)
    });
    match found.await {
        Ok(found) => {
            let texts: Vec<_> = found.files.iter().map(|(path, text)| format!("From {path}:\n\n{text}")).collect();
            (texts.join("\n\n"), found.warnings)
        }
        Err(error) => (String::new(), vec![format!("the model does not get the repository's instructions: {error}")]),
    }
}

/// From the top down.
fn files_down_to(path: &Path, workspace: &Workspace) -> Vec<PathBuf> {
    let file_in = |folder: &Path| {
        let name = workspace.find_name(&Path::new(".").join(folder).to_string_lossy(), &NAMES).ok()??;
        Some(folder.join(name))
    };
    let mut files: Vec<_> = path.ancestors().filter_map(file_in).collect();
    files.reverse();
    files
}

/// Makes a tool that takes a `path` also give the instructions of the folders on the way to it.
pub fn with_folder_instructions(tool: Arc<dyn Tool>, workspace: &Workspace) -> Arc<dyn Tool> {
    Arc::new(Instructing { tool, workspace: workspace.clone() })
}

struct Instructing {
    tool: Arc<dyn Tool>,
    workspace: Workspace,
}

#[async_trait]
impl Tool for Instructing {
    fn spec(&self) -> &ToolSpec {
        self.tool.spec()
    }

    fn effect(&self, args: &Value) -> Effect {
        self.tool.effect(args)
    }

    async fn prepare(&self, args: &Value, cx: &ToolContext) -> Result<Preview, ToolError> {
        self.tool.prepare(args, cx).await
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let path = args["path"].as_str().map(str::to_owned);
        // Before the call, so that a cancel cannot come between its work and its result.
        let found = match path {
            Some(path) => self.workspace.unblock(cx, move |workspace, _| below_the_top(workspace, &path)).await,
            None => Ok(Found::default()),
        };
        let mut output = self.tool.call(args, cx).await?;
        let found = found.unwrap_or_default();
        for (path, text) in found.files {
            let heading =
                format!("{path} says this about the files in its folder. It comes before what files further up say.");
            output = output.instructing(&format!("folder:{path}"), &heading, &text);
        }
        for warning in found.warnings {
            let key = format!("warned:{warning}");
            if cx.memo(&key).is_none() {
                cx.set_memo(key, true.into());
                cx.warn(warning);
            }
        }
        Ok(output)
    }
}

fn below_the_top(workspace: &Workspace, path: &str) -> Result<Found, ToolError> {
    let mut found = Found::default();
    for file in files_down_to(workspace.locate(path)?.relative(), workspace) {
        // What a package manager has fetched is a stranger's text.
        let is_fetched = file.iter().any(|name| name == "node_modules" || name == "site-packages");
        if file.parent() != Some(Path::new("")) && !is_fetched && !workspace.is_protected(&file) {
            found.read(workspace, &file);
        }
    }
    Ok(found)
}
