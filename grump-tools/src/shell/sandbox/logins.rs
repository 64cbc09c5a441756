//! Keeping the logins in the home folder from a command that nobody was asked about.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::protected_names::is_protected;

/// Git and the package managers do not start without these.
const NEEDED: [&str; 4] = [".git", ".gitconfig", ".npmrc", ".yarnrc.yml"];
const NESTED: [&str; 4] = [".cargo/credentials.toml", ".config/gcloud", ".config/gh", ".docker/config.json"];

/// Files and folders that together hold all but the logins, since Landlock can only allow. Nothing, if there are none.
pub(super) fn all_else() -> Option<Vec<PathBuf>> {
    let home = env::home_dir()?;
    let names = fs::read_dir(&home).ok()?.flatten().map(|entry| entry.file_name());
    let names = names.filter(|name| is_protected(name) && !NEEDED.iter().any(|needed| name == needed));
    let logins = names.chain(NESTED.map(Into::into)).filter_map(|name| home.join(name).canonicalize().ok());
    let logins: Vec<_> = logins.collect();
    (!logins.is_empty()).then(|| around(Path::new("/"), &logins))
}

fn around(path: &Path, logins: &[PathBuf]) -> Vec<PathBuf> {
    if logins.iter().any(|login| login == path) {
        return Vec::new();
    }
    // A folder on the way may be one that can be passed through, but not listed.
    let on_the_way = logins.iter().filter_map(|login| login.ancestors().find(|part| part.parent() == Some(path)));
    let mut children: Vec<_> = on_the_way.map(Path::to_owned).collect();
    if children.is_empty() {
        return vec![path.to_owned()];
    }
    children.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
    children.sort();
    children.dedup();
    children.iter().flat_map(|child| around(child, logins)).collect()
}
