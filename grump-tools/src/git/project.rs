//! A name for a repository that does not depend on where it lies.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use grump_core::{CancelToken, Scope, ToolError};
use tokio::task::spawn_blocking;

use super::runner::{Git, os_string};
use crate::{Workspace, small_file};

/// In git's own folder, which no commit can fill. It holds each name that the repository has had, one a line.
const NAMES_FILE: &str = "grump-project";
const SHARED: &str = "git:";
const LOCAL: &str = "git-local:";

/// The project that a workspace belongs to.
///
/// A git repository is one project through renames, linked worktrees and tracked subfolders. Clones are the same
/// project if they have the same `origin` and first commit. Any other folder is named by its path, as in
/// [`Scope::folder`]. Names are kept in `.git/grump-project`.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::tools::{Project, Workspace};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let project = Project::of(&Workspace::open(&folder)?).await;
/// let scope = grump::Scope::project(project.name());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    name: String,
    earlier_names: Vec<String>,
    #[doc(hidden)]
    pub names_at_other_origins: Vec<String>,
    /// Which of the repository's worktrees and folders the workspace is.
    #[doc(hidden)]
    pub place: String,
}

impl Project {
    /// Asks git. Where that fails, the project is the folder.
    pub async fn of(workspace: &Workspace) -> Self {
        in_repository(workspace.root()).await.ok().flatten().unwrap_or_else(|| Self {
            name: name_of_folder(workspace.root()),
            earlier_names: Vec::new(),
            names_at_other_origins: Vec::new(),
            place: String::new(),
        })
    }

    /// Its name, for [`Scope::project`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Other names under which its memories may have been stored, such as its path. Move those to its name.
    pub fn earlier_names(&self) -> &[String] {
        &self.earlier_names
    }
}

fn name_of_folder(path: &Path) -> String {
    Scope::folder(path).project.unwrap_or_default()
}

async fn in_repository(folder: &Path) -> Result<Option<Project>, ToolError> {
    let git = Git::reader(folder, &CancelToken::new()).await?;
    let path = async |option| git.value(["rev-parse", "--path-format=absolute", option]).await.map(PathBuf::from);
    let layout = Layout {
        top: path("--show-toplevel").await?,
        own: path("--git-dir").await?,
        common: path("--git-common-dir").await?,
        names_its_tree: git.value(["config", "--local", "core.worktree"]).await.is_ok(),
    };
    let prefix = folder.strip_prefix(&layout.top)?;
    // A folder in a home that is a repository of dotfiles is no part of that project.
    if folder != layout.top && !has_tracked_files(&git).await? {
        return Ok(None);
    }
    let mut earlier_names = vec![name_of_folder(&layout.top), name_of_folder(folder)];
    earlier_names.dedup();
    let place = format!("{}/{}", last_part(&layout.own), prefix.display());
    let new_local_name = format!("{LOCAL}{}#{:016x}", last_part(&layout.top), RandomState::new().hash_one(()));
    let file = layout.common.join(NAMES_FILE);
    let stored = file.clone();
    let mut names = spawn_blocking(move || layout.check().and_then(|()| read_names(&stored))).await??;

    let origin = git.value(["config", "--local", "remote.origin.url"]).await.ok();
    let at_origin = origin.map(|url| format!("{SHARED}{}#", address(&url.to_string_lossy())));
    let mut shared = at_origin.as_ref().and_then(|start| first_with(&names, start));
    let is_stored = shared.is_some();
    if let (None, Some(start)) = (&shared, at_origin) {
        shared = first_commit(&git).await.map(|commit| format!("{start}{commit:.16}"));
    }
    if !is_stored && (shared.is_some() || first_with(&names, LOCAL).is_none()) {
        let name = shared.clone().unwrap_or(new_local_name);
        // A repository that cannot be written to has a name only if it has an origin.
        names = spawn_blocking(move || add_name(&file, &name)).await?.unwrap_or(names);
    }
    let local = first_with(&names, LOCAL);
    let Some(name) = shared.or(local.clone()) else { return Ok(None) };
    earlier_names.extend(local.filter(|local| *local != name));
    names.retain(|other| other.starts_with(SHARED) && *other != name);
    Ok(Some(Project { name, earlier_names, names_at_other_origins: names, place }))
}

/// Of two that processes added at once, the first counts.
fn first_with(names: &[String], start: &str) -> Option<String> {
    names.iter().find(|name| name.starts_with(start)).cloned()
}

/// Where git says that a repository's parts are.
struct Layout {
    top: PathBuf,
    own: PathBuf,
    common: PathBuf,
    /// As a submodule's does.
    names_its_tree: bool,
}

impl Layout {
    /// A file or link named `.git` can point at any repository, so the repository must point back.
    fn check(&self) -> io::Result<()> {
        let dot_git = self.top.join(".git");
        let common = dunce::canonicalize(&self.common)?;
        let own = dunce::canonicalize(&self.own)?;
        if common == dot_git {
            return Ok(());
        }
        let link = small_file::read(&dot_git)?;
        let named = self.top.join(os_string(link.strip_prefix(b"gitdir:").unwrap_or_default().trim_ascii()));
        if self.names_its_tree && own == common && dunce::canonicalize(&named)? == own {
            return Ok(());
        }
        let link_back = small_file::read(&own.join("gitdir"))?;
        let linked = dunce::canonicalize(own.join(os_string(link_back.trim_ascii())))?;
        let is_worktree = own.parent() == Some(&common.join("worktrees")) && linked == dot_git;
        if is_worktree { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }
}

async fn has_tracked_files(git: &Git) -> Result<bool, ToolError> {
    let mut has_any = false;
    git.stream(["ls-files"], |names| has_any |= !names.is_empty()).await?;
    Ok(has_any)
}

/// A fork shares only the first commit, and anyone can write an `origin`, so it takes both.
async fn first_commit(git: &Git) -> Option<String> {
    git.value(["rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"]).await.ok()?.into_string().ok()
}

/// The same over SSH and HTTPS, and with no credentials.
fn address(url: &str) -> String {
    let url = url.split(['?', '\n']).next().unwrap_or_default();
    let (host, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(':').unwrap_or(("", url)),
    };
    let host = host.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    format!("{}/{}", host.to_lowercase(), path.trim_matches('/').trim_end_matches(".git"))
}

fn last_part(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, "")
}

fn read_names(file: &Path) -> io::Result<Vec<String>> {
    match file.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Ok(metadata) if !metadata.is_file() => return Err(io::ErrorKind::InvalidData.into()),
        _ => {}
    }
    Ok(String::from_utf8_lossy(&small_file::read(file)?).lines().map(|line| line.trim().to_owned()).collect())
}

fn add_name(file: &Path, name: &str) -> io::Result<Vec<String>> {
    std::fs::File::options().append(true).create(true).open(file)?.write_all(format!("{name}\n").as_bytes())?;
    read_names(file)
}
