//! Which of a workspace's paths need an approval of their own.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use grump_core::Effect;
use serde_json::Value;

use super::Workspace;
use crate::protected_names::is_protected;

impl Workspace {
    /// Protects one more file or folder, which need not exist, in the tools that are made from the result.
    ///
    /// A call that names a protected path needs an approval of its own, and searches and diffs leave its content out.
    /// `.git`, `.grump` and files that usually hold secrets are always protected. The path is relative to the
    /// workspace, or absolute. One outside the workspace changes nothing.
    ///
    /// ```
    /// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
    /// let workspace = grump::tools::Workspace::open(".")?.protect("customers");
    /// let read_file = &workspace.file_tools()[0];
    /// assert!(read_file.effect(&serde_json::json!({"path": "customers/all.csv"})).is_protected());
    /// # Ok::<(), grump::tools::WorkspaceError>(())
    /// ```
    #[must_use]
    pub fn protect(mut self, path: impl AsRef<Path>) -> Self {
        let written = self.root().join(path);
        let real = written
            .ancestors()
            .find_map(|part| Some(dunce::canonicalize(part).ok()?.join(written.strip_prefix(part).ok()?)));
        for path in real.iter().chain([&written]) {
            if let Some(path) = self.relative(path) {
                Arc::make_mut(&mut self.protected).push(lowercase(&path));
            }
        }
        self
    }

    /// Whether a path is protected as it is written. Links are not followed.
    pub(crate) fn is_protected(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        self.relative(path).map_or_else(|| is_protected(path), |path| self.is_protected_relative(&path))
    }

    /// For a path that holds only names.
    pub(crate) fn is_protected_relative(&self, path: &Path) -> bool {
        is_protected(path) || self.protected.iter().any(|protected| lowercase(path).starts_with(protected))
    }

    /// The effect of a call that reads its `path` argument.
    pub(crate) fn read_effect(&self, args: &Value) -> Effect {
        if self.names_protected(&args["path"]) { Effect::ProtectedRead } else { Effect::ReadOnly }
    }

    pub(crate) fn names_protected(&self, path: &Value) -> bool {
        self.is_protected(path.as_str().unwrap_or_default())
    }

    /// The names from the root down, going by the text alone. Nothing, if that leads outside.
    pub(crate) fn relative(&self, path: &Path) -> Option<PathBuf> {
        let path = path.strip_prefix(&self.shared.root).or(path.strip_prefix(&self.shared.alias)).unwrap_or(path);
        let mut names = PathBuf::new();
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::Normal(name) => names.push(name),
                Component::ParentDir if names.pop() => {}
                _ => return None,
            }
        }
        Some(names)
    }
}

fn lowercase(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}
