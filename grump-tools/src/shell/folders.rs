//! Where a sandboxed command may write.

use std::env;
use std::path::{Path, PathBuf};

use super::access::{Access, Level};
use super::{caches, git_folder};

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const SHARED_MEMORY: &str = "/dev/shm";

/// Links in these paths are followed once, here, so that a command cannot redirect the next command's rights.
#[derive(Clone)]
pub(super) struct Folders {
    workspace: PathBuf,
    added: Vec<PathBuf>,
    temporary: Vec<PathBuf>,
    cargo_caches: Vec<PathBuf>,
    cargo_locks: Vec<PathBuf>,
    cargo_target: Option<PathBuf>,
    npm_caches: Vec<PathBuf>,
    own_cache: Option<PathBuf>,
    /// Only if it is outside the workspace.
    git: Option<PathBuf>,
    /// Its top, if git is allowed and the workspace is only a part of it.
    checkout: Option<PathBuf>,
}

/// Where one command may write.
#[derive(Default)]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), expect(dead_code))]
pub(super) struct Places {
    pub(super) required: Vec<PathBuf>,
    pub(super) optional: Vec<PathBuf>,
}

impl Folders {
    pub(super) fn new(workspace: &Path) -> Self {
        let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = |name| env::home_dir().map(|home| home.join(name));
        let cargo = variable("CARGO_HOME").or_else(|| home(".cargo"));
        let npm = variable("npm_config_cache").or_else(|| variable("NPM_CONFIG_CACHE")).or_else(|| home(".npm"));
        let inside = |parent: &Option<PathBuf>, names: [&str; 2]| -> Vec<PathBuf> {
            parent.iter().flat_map(|parent| names.map(|name| resolve(&parent.join(name)))).collect()
        };
        let mut temporary = Vec::from([&env::temp_dir(), Path::new("/tmp"), Path::new("/var/tmp")].map(resolve));
        // Apple's compilers and `xcrun` keep their caches beside the user's temporary folder.
        if cfg!(target_os = "macos") && temporary[0].starts_with("/private/var/folders") && temporary[0].ends_with("T")
        {
            temporary.push(temporary[0].with_file_name("C"));
        }
        Self {
            workspace: workspace.to_owned(),
            added: Vec::new(),
            temporary,
            cargo_caches: inside(&cargo, ["registry", "git"]),
            cargo_locks: inside(&cargo, [".package-cache", ".package-cache-mutate"]),
            cargo_target: variable("CARGO_TARGET_DIR").map(|folder| resolve(&folder)),
            npm_caches: inside(&npm, ["_cacache", "_logs"]),
            own_cache: None,
            git: None,
            checkout: None,
        }
    }

    pub(super) fn add(&mut self, folder: &Path) {
        self.added.push(resolve(folder));
    }

    pub(super) fn replace_temporary(&mut self, folder: &Path) -> PathBuf {
        self.temporary.clear();
        self.add(folder);
        resolve(folder)
    }

    /// The worktrees of a repository share a cache.
    pub(super) fn cache_under(&mut self, parent: &Path) {
        let project = git_folder::find(&self.workspace).unwrap_or_else(|| self.workspace.clone());
        self.own_cache = Some(resolve(parent).join(caches::name_for(&project)));
        self.npm_caches.clear();
    }

    pub(super) fn allow_git(&mut self, is_allowed: bool) {
        self.git =
            git_folder::find(&self.workspace).filter(|folder| is_allowed && !folder.starts_with(&self.workspace));
        self.checkout = self.git.as_ref().and_then(|_| git_folder::checkout_above(&self.workspace)).map(Path::to_owned);
    }

    /// Whether git works, but on a checkout of which commands can write only a part.
    pub(super) fn is_part_of_checkout(&self) -> bool {
        self.checkout.as_ref().is_some_and(|top| !self.added.iter().any(|added| top.starts_with(added)))
    }

    pub(super) fn own_cache(&self) -> Option<&Path> {
        self.own_cache.as_deref()
    }

    pub(super) fn git(&self) -> Option<&Path> {
        self.git.as_deref()
    }

    pub(super) fn git_for(&self, access: Access) -> Option<&Path> {
        self.git().filter(|_| access.runs_git)
    }

    /// Makes the caches, since a command could not.
    pub(super) fn places(&self, access: Access, scratch: Option<&Path>) -> Places {
        let mut optional = Vec::from(DEVICES.map(PathBuf::from));
        if access.level == Level::ReadOnly {
            return Places { required: scratch.map(resolve).into_iter().collect(), optional };
        }
        let mut caches = Vec::from_iter(&self.cargo_target);
        // The user's own builds run what is in these.
        if access.level == Level::Usual {
            caches.extend(self.cargo_caches.iter().chain(&self.npm_caches));
        }
        for cache in &caches {
            let _ = std::fs::create_dir(cache);
        }
        if let Some(cache) = &self.own_cache {
            let _ = std::fs::create_dir_all(cache);
        }
        optional
            .extend(caches.into_iter().chain(&self.own_cache).chain(&self.temporary).chain(&self.cargo_locks).cloned());
        optional.extend([Path::new(SHARED_MEMORY)].into_iter().chain(self.git_for(access)).map(Path::to_owned));
        optional.extend(self.checkout.clone().filter(|_| access.changes_checkout));
        Places { required: [&self.workspace].into_iter().chain(&self.added).cloned().collect(), optional }
    }
}

/// The canonical path, as far as it exists.
fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    dunce::canonicalize(&path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.clone(),
    })
}
