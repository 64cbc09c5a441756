//! Keeping the logins in the home folder from a command that nobody was asked about.

use std::path::PathBuf;
use std::{env, fs};

use crate::protected_names::is_protected;

/// Git and the package managers do not start without these.
const NEEDED: [&str; 4] = [".git", ".gitconfig", ".npmrc", ".yarnrc.yml"];
const NESTED: [&str; 5] =
    ["Library/Keychains", ".cargo/credentials.toml", ".config/gcloud", ".config/gh", ".docker/config.json"];

pub(super) fn find() -> Vec<PathBuf> {
    let Some(home) = env::home_dir() else { return Vec::new() };
    let names = fs::read_dir(&home).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let names = names.filter(|name| is_protected(name) && !NEEDED.iter().any(|needed| name == needed));
    names.chain(NESTED.map(Into::into)).filter_map(|name| home.join(name).canonicalize().ok()).collect()
}
