//! What git may be in the middle of.

use grump_core::ToolError;

use super::repository::Repository;
use crate::Workspace;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    /// With the id of the other commit.
    Merge(String),
    CherryPick(String),
    Revert,
    Rebase,
}

impl Operation {
    /// The name and the other commit of one whose commit must hold all that is staged.
    pub(super) fn takes_all(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Merge(id) => Some(("merge", id)),
            Self::CherryPick(id) => Some(("cherry-pick", id)),
            Self::Revert | Self::Rebase => None,
        }
    }

    pub(super) fn advice(&self) -> &'static str {
        match self {
            Self::Merge(_) => "A merge is under way. Resolve any conflicts, and name those files to git_commit.",
            Self::CherryPick(_) => {
                "A cherry-pick is under way. Resolve any conflicts, and name those files to git_commit."
            }
            Self::Revert => "A revert is under way. `git add` what is resolved, and run `git revert --continue`.",
            Self::Rebase => "A rebase is under way. `git add` what is resolved, and run `git rebase --continue`.",
        }
    }
}

impl Repository<'_> {
    pub(super) async fn operation(&self) -> Result<Option<Operation>, ToolError> {
        if let Some(id) = self.commit_at("MERGE_HEAD").await? {
            return Ok(Some(Operation::Merge(id)));
        }
        if let Some(id) = self.commit_at("CHERRY_PICK_HEAD").await? {
            return Ok(Some(Operation::CherryPick(id)));
        }
        if self.commit_at("REVERT_HEAD").await?.is_some() {
            return Ok(Some(Operation::Revert));
        }
        // `REBASE_HEAD` can outlive its rebase.
        let git_dir = std::path::PathBuf::from(self.git.value(["rev-parse", "--absolute-git-dir"]).await?);
        let look = move |_: &Workspace, _: &_| {
            Ok(["rebase-merge", "rebase-apply/rebasing"].iter().any(|name| git_dir.join(name).exists()))
        };
        Ok(self.workspace.unblock(&self.cx, look).await?.then_some(Operation::Rebase))
    }
}
