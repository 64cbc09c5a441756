//! Globs as models write them.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use grump_core::ToolError;

use crate::Workspace;
use crate::workspace::outside;

const MAX_GLOB_BYTES: usize = 4096;

/// Matches paths that are relative to the workspace.
pub(super) struct Glob {
    written: String,
    /// Models write a glob from the top of the workspace, or from this folder, which they search.
    folder: PathBuf,
    exact: GlobSet,
    /// At any depth and in any letter case.
    loose: GlobSet,
}

impl Glob {
    pub(super) fn new(workspace: &Workspace, folder: &Path, pattern: &str) -> Result<Self, ToolError> {
        if pattern.is_empty() || pattern.len() > MAX_GLOB_BYTES {
            return Err(ToolError::new(format!("A glob has 1 to {MAX_GLOB_BYTES} bytes. `*` matches every file.")));
        }
        let relative =
            workspace.relative(Path::new(pattern)).filter(|path| !path.starts_with("~")).ok_or_else(outside)?;
        let mut parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).collect();
        if pattern.ends_with('/') || parts.is_empty() {
            parts.push("**".into());
        }
        let anywhere = format!("**/{}", parts.join("/"));
        let exact = if pattern.trim_end_matches('/').contains('/') { parts.join("/") } else { anywhere.clone() };
        Ok(Self {
            written: pattern.to_owned(),
            folder: folder.to_owned(),
            exact: compile(&exact, false)?,
            loose: compile(&anywhere, true)?,
        })
    }

    pub(super) fn selects(&self, path: &Path) -> bool {
        self.exact.is_match(path) || path.strip_prefix(&self.folder).is_ok_and(|path| self.exact.is_match(path))
    }

    pub(super) fn nearly_selects(&self, path: &Path) -> bool {
        self.loose.is_match(path)
    }

    /// The glob as a path, if its last name has no wildcard.
    pub(super) fn plain_path(&self) -> Option<&Path> {
        let name = self.written.rsplit('/').next()?;
        (!name.contains(['*', '?', '[', '{'])).then(|| Path::new(&self.written))
    }

    /// Advice, after a space, if it is written in a form that other tools take.
    pub(super) fn advice(&self) -> &'static str {
        if self.written.starts_with('!') {
            " A glob cannot leave files out."
        } else if self.written.contains([',', '|']) && !self.written.contains('{') {
            " Write several as `*.{rs,py}`."
        } else {
            ""
        }
    }
}

fn compile(glob: &str, ignore_case: bool) -> Result<GlobSet, ToolError> {
    // The glob as plain text too, for names like `[id].tsx`.
    let plain = glob.replace('[', "\0").replace(']', "[]]").replace('\0', "[[]");
    let build = |glob: &str| {
        GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).case_insensitive(ignore_case).build()
    };
    build(glob).and_then(|glob| GlobSet::new([glob].into_iter().chain(build(&plain)))).map_err(|error| {
        ToolError::new(format!("The glob is not valid: {}. An example is `src/**/*.rs`.", error.kind()))
    })
}
