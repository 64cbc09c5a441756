//! `edit_file`.

use grump_core::{ToolError, ToolSpec, WordedText};
use serde::Deserialize;
use serde_json::json;

use super::change::{Change, ChangeTool, Changed};
use super::encoding::Utf16;
use crate::replace::{Refusal, replace};
use crate::text::{counted, non_text_kind};
use crate::workspace::Location;
use crate::{Workspace, lenient};

pub(crate) fn edit_file(workspace: &Workspace) -> ChangeTool<Edit> {
    let parameters = json!({
        "type": "object",
        "properties": {
            "path": {"type": "string", "description": "Relative path of the file."},
            "old": {"type": "string", "description": "The exact text to replace, without line numbers."},
            "new": {"type": "string", "description": "The text to put in its place."},
            "replace_all": {"type": "boolean", "description": "Replace every occurrence."},
        },
        "required": ["path", "old", "new"],
    });
    let description = "Replace text in a file. `old` must occur once, unless `replace_all` is true.";
    ChangeTool::new(workspace, ToolSpec::new("edit_file", description, parameters))
}

#[derive(Deserialize)]
pub(crate) struct Edit {
    path: String,
    old: String,
    new: String,
    #[serde(default, deserialize_with = "lenient::flag")]
    replace_all: bool,
}

impl Change for Edit {
    fn path(&self) -> &str {
        &self.path
    }

    fn apply(self, file: &Location, before: Option<&[u8]>) -> Result<Changed, ToolError> {
        let before = before.ok_or_else(|| file.missing_with_hint())?;
        file.check_size(self.old.len().max(self.new.len()) as u64)?;
        if let Some(kind) = non_text_kind(before) {
            return Err(ToolError::new(format!("Cannot edit {file}: it is {kind}.")));
        }
        let utf16 = Utf16::of(before);
        let damaged =
            || ToolError::new(format!("Cannot edit {file}: it is damaged UTF-16, and the edit would lose part."));
        let decoded = utf16.map(|utf16| utf16.decode(before).ok_or_else(damaged)).transpose()?;
        let before = decoded.as_ref().map_or(before, String::as_bytes);
        let replaced =
            replace(before, &self.old, &self.new, self.replace_all).map_err(|refusal| refused(file, refusal))?;
        let mut summary = format!("Edited {file}: {} from line {}.", counted(replaced.count, "change"), replaced.line);
        if replaced.is_loose {
            summary += " `old` differed from the file in white space or quotes; the file's own were kept.";
        }
        let content = match utf16 {
            Some(utf16) => utf16.encode(str::from_utf8(&replaced.content)?),
            None => replaced.content,
        };
        Ok(Changed { content, summary })
    }
}

fn refused(file: &Location, refusal: Refusal) -> ToolError {
    let mut text = WordedText::from_note(format!("Cannot edit {file}: {refusal}"));
    if let Refusal::NotFound(nearest) = refusal {
        text.append(*nearest);
    }
    text.into_error()
}
