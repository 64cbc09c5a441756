//! Repositories inside the workspace. Each is opened by itself, so that its own filters are turned off too.

use std::path::{Path, PathBuf};

use grump_core::{ToolContext, ToolError};

use super::index::Survey;
use super::repository::Repository;
use crate::Workspace;

const MAX_REPOSITORIES: usize = 200;

/// One repository's share of a path.
pub(super) struct Part<'a> {
    pub(super) repository: Repository<'a>,
    /// From the repository's folder.
    pub(super) path: PathBuf,
    pub(super) survey: Survey,
}

pub(super) struct Parts<'a> {
    /// The one that holds the path comes first, and then the submodules under it.
    pub(super) opened: Vec<Part<'a>>,
    /// Submodules that are checked out, and that could not be looked into.
    pub(super) closed: Vec<PathBuf>,
}

impl<'a> Repository<'a> {
    /// The folder of the innermost repository that has `path` inside it, if that is not this one.
    pub(super) async fn inner_folder(&self, path: &Path) -> Result<Option<PathBuf>, ToolError> {
        let path = path.to_owned();
        let find = move |workspace: &Workspace, _: &_| {
            Ok(path.ancestors().skip(1).find(|folder| is_checkout(workspace, folder)).map(Path::to_owned))
        };
        self.workspace.unblock(&self.cx, find).await
    }

    /// The repository that holds `path`, and the path from its folder.
    pub(super) async fn holder(self, path: PathBuf) -> Result<(Self, PathBuf), ToolError> {
        let Some(folder) = self.inner_folder(&path).await? else { return Ok((self, path)) };
        let rest = path.strip_prefix(&folder)?.to_owned();
        Ok((Self::open_in(self.workspace, &self.cx, folder).await?, rest))
    }

    pub(super) async fn with_submodules(self, path: PathBuf) -> Result<Parts<'a>, ToolError> {
        let (workspace, cx) = (self.workspace, self.cx.clone());
        let survey = self.survey(&path).await?;
        let mut parts = Parts { opened: vec![Part { repository: self, path, survey }], closed: Vec::new() };
        let mut next = 0;
        while let Some(Part { repository, survey, .. }) = parts.opened.get(next) {
            next += 1;
            let mut folders: Vec<_> = survey.submodules.iter().map(|path| repository.folder.join(path)).collect();
            let select = move |workspace: &Workspace, _: &_| {
                folders.retain(|folder| is_checkout(workspace, folder));
                Ok(folders)
            };
            for folder in workspace.unblock(&cx, select).await? {
                let has_room = parts.opened.len() < MAX_REPOSITORIES;
                match if has_room { open_submodule(workspace, &cx, &folder).await } else { None } {
                    Some(part) => parts.opened.push(part),
                    None => parts.closed.push(folder),
                }
            }
        }
        Ok(parts)
    }
}

async fn open_submodule<'a>(workspace: &'a Workspace, cx: &ToolContext, folder: &Path) -> Option<Part<'a>> {
    let repository = Repository::open_in(workspace, cx, folder.to_owned()).await.ok()?;
    let survey = repository.survey(Path::new("")).await.ok()?;
    // With a damaged `.git`, git finds the repository around it.
    repository.prefix.as_os_str().is_empty().then(|| Part { repository, path: PathBuf::new(), survey })
}

fn is_checkout(workspace: &Workspace, folder: &Path) -> bool {
    !folder.as_os_str().is_empty() && workspace.link_target(folder).is_none() && workspace.holds(&folder.join(".git"))
}
