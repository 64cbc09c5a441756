//! Package caches of the sandbox's own, so that a command cannot poison the user's.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Each variable, and its folder in the cache.
const BUILD_CACHES: [(&str, &str); 8] = [
    ("npm_config_cache", "npm"),
    ("NPM_CONFIG_CACHE", "npm"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("UV_TOOL_DIR", "uv-tools"),
    ("GOCACHE", "go-build"),
    ("GOLANGCI_LINT_CACHE", "golangci-lint"),
    ("STATICCHECK_CACHE", "staticcheck"),
];

/// One project's commands cannot reach another's cache.
pub(super) fn name_for(project: &Path) -> String {
    format!("{:.16}", blake3::hash(project.as_os_str().as_encoded_bytes()).to_hex().as_str())
}

/// The caches that programs write even when they download nothing.
pub(super) fn build_variables(cache: &Path) -> Vec<(&'static str, OsString)> {
    BUILD_CACHES.iter().map(|(name, folder)| (*name, cache.join(folder).into())).collect()
}

pub(super) fn variables(cache: &Path, network: bool) -> Vec<(&'static str, OsString)> {
    let mut variables = build_variables(cache);
    // Go keeps the state of its checksum database in the first of these.
    let go_path = env::join_paths([cache.join("go")].into_iter().chain(users_go_path()));
    variables.extend(go_path.ok().map(|folders| ("GOPATH", folders)));
    variables.push(("GOMODCACHE", cache.join("go/pkg/mod").into()));
    if !network {
        variables.extend(users_go_downloads().map(|url| ("GOPROXY", url)));
    }
    variables
}

fn users_go_path() -> Vec<PathBuf> {
    match env::var_os("GOPATH").filter(|folders| !folders.is_empty()) {
        Some(folders) => env::split_paths(&folders).collect(),
        None => env::home_dir().map(|home| home.join("go")).into_iter().collect(),
    }
}

/// Go can read the modules that the user already has as if they were a proxy.
fn users_go_downloads() -> Option<OsString> {
    let given = env::var_os("GOMODCACHE").map(PathBuf::from);
    let downloads = given.or_else(|| Some(users_go_path().first()?.join("pkg/mod")))?.join("cache/download");
    downloads.is_dir().then(|| format!("file://{}", downloads.display()).into())
}
