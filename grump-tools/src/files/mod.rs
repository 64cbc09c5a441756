//! The file tools.

mod change;
mod edit_file;
mod encoding;
mod list_directory;
mod page;
mod read_file;
mod write_file;

use std::sync::Arc;

use grump_core::Tool;

use crate::Workspace;
use crate::built_in::built_in;

impl Workspace {
    /// `read_file`, `write_file`, `edit_file` and `list_directory`, in that order. They need a Tokio runtime.
    ///
    /// | Tool | What it does | Limits |
    /// | --- | --- | --- |
    /// | `read_file` | Gives numbered lines, or a picture. | 2,000 lines or 50 kB a page; 2,000 bytes a line, unless `column` pages it |
    /// | `write_file` | Writes the given content, and creates missing folders. | 32 MiB |
    /// | `edit_file` | Replaces text and leaves every other byte alone. | 32 MiB |
    /// | `list_directory` | Lists one folder, sorted. | 1,000 entries |
    ///
    /// # Matching
    ///
    /// `edit_file` looks for the exact text, taking CRLF and LF as the same. Failing that, it accepts a single match
    /// that differs in white space or curly quotes, and keeps the file's own. A file whose byte-order mark says
    /// UTF-16 is read as text and stays UTF-16. Only ASCII is added to other files that are not UTF-8.
    ///
    /// # Changes
    ///
    /// - The approver gets a diff. If the file changes between that and the write, the write is refused. A change
    ///   behind others that wait for approval is shown as it will be after them.
    /// - So is a change to a file whose content differs from what the session last read or wrote. A file that it
    ///   never read may be changed. The record is journalled with the session, so it holds in its next process too.
    /// - A file is replaced in one step, so a crash leaves the old or the new content. Its mode, owner and extended
    ///   attributes are kept. A symbolic link stays, and its target changes.
    /// - A file with several hard links is written in place, so all its names change, even those outside the
    ///   workspace; the preview says so. So is one whose owner or folder rules out replacing it. A failed write is
    ///   undone, but a crash in the middle of one can leave mixed content.
    /// - A read-only file is refused, even for root.
    pub fn file_tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![
            built_in(read_file::ReadFile::new(self)),
            built_in(write_file::write_file(self)),
            built_in(edit_file::edit_file(self)),
            built_in(list_directory::ListDirectory::new(self)),
        ]
    }
}
