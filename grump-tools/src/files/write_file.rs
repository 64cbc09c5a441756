//! `write_file`.

use grump_core::{ToolError, ToolSpec};
use serde::Deserialize;
use serde_json::json;

use super::change::{Change, ChangeTool, Changed};
use super::encoding::Utf16;
use crate::Workspace;
use crate::text::{BOM, counted, decode, non_text_kind};
use crate::workspace::Location;

pub(crate) fn write_file(workspace: &Workspace) -> ChangeTool<Write> {
    let parameters = json!({
        "type": "object",
        "properties": {
            "path": {"type": "string", "description": "Relative path of the file."},
            "content": {"type": "string", "description": "The whole content."},
        },
        "required": ["path", "content"],
    });
    let description = "Create a file, or replace all of it. Missing folders are created.";
    ChangeTool::new(workspace, ToolSpec::new("write_file", description, parameters))
}

#[derive(Deserialize)]
pub(crate) struct Write {
    path: String,
    content: String,
}

impl Change for Write {
    fn path(&self) -> &str {
        &self.path
    }

    fn apply(self, file: &Location, before: Option<&[u8]>) -> Result<Changed, ToolError> {
        let verb = if before.is_some() { "Replaced" } else { "Created" };
        let mut summary = format!("{verb} {file} ({}).", counted(self.content.lines().count(), "line"));
        // `read_file` hides line endings and encodings, so the model cannot know these otherwise.
        let before = before.filter(|before| non_text_kind(before).is_none()).unwrap_or_default();
        if decode(before).contains("\r\n") && self.content.contains('\n') && !self.content.contains("\r\n") {
            summary += " Its line endings were CRLF and are now LF.";
        }
        if let Some(utf16) = Utf16::of(before) {
            summary += " It is still UTF-16.";
            return Ok(Changed { content: utf16.encode(self.content.trim_start_matches('\u{FEFF}')), summary });
        }
        if before.starts_with(BOM) && !self.content.as_bytes().starts_with(BOM) {
            summary += " It had a byte-order mark and now has none. To keep one, start `content` with U+FEFF.";
        }
        Ok(Changed { content: self.content.into_bytes(), summary })
    }
}
