//! A repository's instructions for agents.

use std::io::Read;

use grump_core::{ToolContext, ToolError};

use super::{Workspace, WorkspaceError};

pub(crate) const AGENTS: &str = "AGENTS.md";
const MAX_BYTES: u64 = 128 * 1024;

impl Workspace {
    /// The text of `AGENTS.md`, in any letter case, at the top of the workspace, if there is one.
    ///
    /// It must have at most 128 KiB, and be UTF-8 or start with a byte-order mark. A link that leads outside or to a
    /// protected file is an error.
    pub async fn instructions(&self) -> Result<Option<String>, WorkspaceError> {
        let cx = ToolContext::default();
        let read = self.unblock(&cx, |workspace, _| {
            let Some(name) = workspace.find_name(".", &[AGENTS])? else { return Ok(None) };
            Ok(Some(workspace.read_instructions(&name)?).filter(|text| !text.is_empty()))
        });
        read.await.map_err(|error| WorkspaceError::Instructions { reason: error.to_string() })
    }

    /// The first of `wanted` that `folder` holds, as it is spelled there.
    pub(crate) fn find_name(&self, folder: &str, wanted: &[&str]) -> Result<Option<String>, ToolError> {
        let names = self.locate(folder)?.entries()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let rank = |name: &str| wanted.iter().position(|wanted| name.eq_ignore_ascii_case(wanted));
        Ok(names.filter_map(|name| Some((rank(&name)?, name))).min().map(|(_, name)| name))
    }

    pub(crate) fn read_instructions(&self, path: &str) -> Result<String, ToolError> {
        let (file, metadata) = self.locate(path)?.open()?;
        if metadata.len() > MAX_BYTES {
            return Err(ToolError::new("It is over 128 KiB, and every request would carry it. Shorten it."));
        }
        let mut bytes = Vec::new();
        file.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(ToolError::new("It is not valid UTF-8. Save it as that."));
        }
        Ok(text.trim().replace("\r\n", "\n"))
    }
}
