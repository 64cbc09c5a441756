//! The search tools.

mod find_files;
mod first;
mod glob;
mod grep_search;
pub(crate) mod ignore_files;
mod near;
mod nothing;
mod scan;
mod tracked;
mod walk;

use std::sync::Arc;

use grump_core::Tool;

use crate::Workspace;
use crate::built_in::built_in;

impl Workspace {
    /// `find_files` and `grep_search`, in that order. They need a Tokio runtime.
    ///
    /// | Tool | What it does | Limits |
    /// | --- | --- | --- |
    /// | `find_files` | Lists the files that match a glob. A bare name matches at any depth. | 1,000 paths |
    /// | `grep_search` | Gives the lines that match a regular expression, with up to 50 around each. | 200 matches or 50 kB; 400 bytes a line |
    ///
    /// Both obey `.gitignore` and `.ignore` files, in a repository or not, and include hidden files. A file that git
    /// tracks is searched whatever `.gitignore` says. They enter neither `.git` nor links. Results are sorted by path,
    /// and a result that is cut keeps the first of them and counts the rest. One that is empty names what was skipped.
    ///
    /// `grep_search` skips binary files, and names those that it cannot read or that have a line over 32 MiB. It
    /// skips [protected](Self::protect) files unless `path` is protected, and then the call needs approval.
    ///
    /// ```
    /// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
    /// let workspace = grump::tools::Workspace::open(".")?;
    /// assert_eq!(workspace.search_tools()[1].spec().name, "grep_search");
    /// # Ok::<(), grump::tools::WorkspaceError>(())
    /// ```
    pub fn search_tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![built_in(find_files::FindFiles::new(self)), built_in(grep_search::GrepSearch::new(self))]
    }
}
