//! `list_directory`.

use std::collections::BinaryHeap;

use grump_core::{
    Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait, parse_arguments,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Workspace;
use crate::text::printable;
use crate::workspace::Location;

const MAX_ENTRIES: usize = 1000;

pub(crate) struct ListDirectory {
    workspace: Workspace,
    spec: ToolSpec,
}

#[derive(Deserialize)]
struct Arguments {
    path: Option<String>,
}

impl ListDirectory {
    pub(crate) fn new(workspace: &Workspace) -> Self {
        let parameters = json!({
            "type": "object",
            "properties": {"path": {"type": "string", "description": "Relative path of the folder. Default: the top."}},
        });
        let spec = ToolSpec::new("list_directory", "List the files and folders in a folder.", parameters);
        Self { workspace: workspace.clone(), spec }
    }
}

#[async_trait]
impl Tool for ListDirectory {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        self.workspace.read_effect(args)
    }

    async fn prepare(&self, args: &Value, _cx: &ToolContext) -> Result<Preview, ToolError> {
        parse_arguments::<Arguments>(args).map(|_| Preview::None)
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let path = parse_arguments::<Arguments>(&args)?.path.unwrap_or_default();
        self.workspace.unblock(cx, move |workspace, _| list(&workspace.locate_existing(&path)?)).await
    }
}

fn list(folder: &Location) -> Result<ToolOutput, ToolError> {
    let mut first = BinaryHeap::new();
    let mut left_out = 0;
    for entry in folder.entries()? {
        let entry = entry.map_err(|error| folder.failure(error))?;
        // A link's target is not shown, because it may name a place outside.
        let mark = match entry.file_type() {
            Ok(kind) if kind.is_dir() => "/",
            Ok(kind) if kind.is_symlink() => " (link)",
            _ => "",
        };
        first.push((printable(&entry.file_name()), mark));
        if first.len() > MAX_ENTRIES {
            first.pop();
            left_out += 1;
        }
    }
    if first.is_empty() {
        return Ok(WordedText::from_note("[The folder is empty.]").into());
    }
    let mut lines: Vec<_> =
        first.into_sorted_vec().into_iter().map(|(name, mark)| WordedText::from_content(name + mark)).collect();
    if left_out > 0 {
        lines.push(WordedText::from_note(format!("[{left_out} more left out.]")));
    }
    Ok(WordedText::lines(lines).into())
}
