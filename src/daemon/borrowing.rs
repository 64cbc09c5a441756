//! Keeping a goal from testing the user's checkout in place of its own.
//!
//! An environment in which the project is installed imports the user's code from any folder, so a broken branch passes.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use grump_tools::FileChange;

use super::Goal;
use super::environments::{NODE_MODULES, entries, is_environment, sources};

const SEARCH_PATHS: [&str; 3] = ["PATH", "PYTHONPATH", "NODE_PATH"];
const ACTIVE_ENVIRONMENTS: [&str; 3] = ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"];

/// The tops of the user's checkout and of a goal's worktree. Every method blocks.
pub(super) struct Checkouts {
    users: PathBuf,
    tree: PathBuf,
    goal: Goal,
}

impl Checkouts {
    pub(super) fn new(goal: Goal, tree: &Path) -> Self {
        let users = goal.workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&goal.workspace);
        Self { users: users.to_owned(), tree: tree.to_owned(), goal }
    }

    /// The inherited variables that lead to the user's code, each with the value that commands get instead, if any.
    pub(super) fn variables(&self) -> Vec<(&'static str, Option<OsString>)> {
        let mut variables = Vec::new();
        for name in SEARCH_PATHS {
            let inherited: Vec<_> = env::var_os(name).iter().flat_map(env::split_paths).collect();
            let own: Vec<_> = inherited.iter().filter_map(|entry| self.in_place_of(entry)).collect();
            if own != inherited {
                variables.push((name, env::join_paths(own).ok().filter(|joined| !joined.is_empty())));
            }
        }
        let is_replaced = |folder: PathBuf| self.in_place_of(&folder) != Some(folder);
        let replaced = ACTIVE_ENVIRONMENTS
            .into_iter()
            .filter(|name| env::var_os(name).map(PathBuf::from).is_some_and(is_replaced));
        variables.extend(replaced.map(|name| (name, None)));
        variables
    }

    /// An environment that the goal's commands reach, and that leads to the user's copy of a changed file.
    pub(super) fn borrowed(&self, changes: &[FileChange]) -> Option<PathBuf> {
        let changed: Vec<_> = changes.iter().map(|change| Path::new(&change.path)).collect();
        let above_changes: BTreeSet<_> = changed.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let in_tree = above_changes.into_iter().flat_map(|folder| entries(&self.tree.join(folder)));
        let named = self.named_paths().filter_map(|path| Some(enclosing_environment(&path)?.to_owned()));
        // Node looks in each folder above, and a fleet's worktrees are inside the repository.
        let has_own_modules = self.tree.join(NODE_MODULES).exists();
        let above = self.tree.ancestors().filter(|_| !has_own_modules).map(|folder| folder.join(NODE_MODULES));

        let holds_a_change = |source: &PathBuf| changed.iter().any(|path| path.starts_with(source));
        let mut reached = in_tree.chain(named).chain(above).filter(|folder| is_environment(folder));
        reached.find(|environment| self.users_sources(environment).iter().any(holds_a_change))
    }

    /// What stands for one entry of a search path.
    fn in_place_of(&self, entry: &Path) -> Option<PathBuf> {
        let real = dunce::canonicalize(entry).ok().filter(|_| entry.is_absolute());
        let Some(real) = real else { return Some(entry.to_owned()) };
        let in_tree = self.in_users(&real).map(|path| self.tree.join(path));
        let is_replaced = match enclosing_environment(&real) {
            Some(_) if self.goal.setup.is_some() && in_tree.is_some() => true,
            Some(environment) => !self.users_sources(environment).is_empty(),
            None => in_tree.as_deref().is_some_and(Path::exists),
        };
        if is_replaced { in_tree } else { Some(entry.to_owned()) }
    }

    fn users_sources(&self, environment: &Path) -> Vec<PathBuf> {
        sources(environment).iter().filter_map(|source| Some(self.in_users(source)?.to_owned())).collect()
    }

    /// The path from the top of the user's checkout, if it is there. The worktree may be inside that.
    fn in_users<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(&self.users).ok().filter(|_| !path.starts_with(&self.tree))
    }

    /// The words of the check that could be paths, as it would take them.
    fn named_paths(&self) -> impl Iterator<Item = PathBuf> {
        let check = self.goal.check.as_deref().unwrap_or_default();
        let quoted = check.split(['"', '\'']);
        let bare = check.split(|letter: char| letter.is_whitespace() || "\"'=:;&|()".contains(letter));
        let folder = self.tree.join(self.in_users(&self.goal.workspace).unwrap_or(Path::new("")));
        quoted.chain(bare).filter(|word| word.contains('/')).filter_map(move |word| {
            match ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home)) {
                Some(rest) => Some(env::home_dir()?.join(rest)),
                None => Some(folder.join(word)),
            }
        })
    }
}

fn enclosing_environment(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_environment(folder))
}
