//! Virtual environments and `node_modules` folders, and the source code that each leads to.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

pub(super) const NODE_MODULES: &str = "node_modules";
const MAX_RECORD_BYTES: u64 = 64 << 10;

pub(super) fn is_environment(folder: &Path) -> bool {
    folder.ends_with(NODE_MODULES) || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.join(mark).exists())
}

/// The canonical folders from which packages were linked or installed into `environment`.
pub(super) fn sources(environment: &Path) -> Vec<PathBuf> {
    let found = if environment.ends_with(NODE_MODULES) { linked(environment) } else { installed(environment) };
    let real = found.iter().filter_map(|source| dunce::canonicalize(source).ok());
    real.filter(|source| !source.ancestors().any(is_environment)).collect()
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The packages of a workspace are links.
fn linked(node_modules: &Path) -> Vec<PathBuf> {
    let is_scope = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"));
    let scoped = entries(node_modules).filter(is_scope).flat_map(|scope| entries(&scope));
    entries(node_modules).chain(scoped).filter(|path| path.is_symlink()).collect()
}

/// Installers list an editable package's folder in a path file, and record where any local one came from.
fn installed(environment: &Path) -> Vec<PathBuf> {
    let libraries = entries(&environment.join("lib")).chain([environment.join("Lib")]);
    let mut sources = Vec::new();
    for entry in libraries.flat_map(|library| entries(&library.join("site-packages"))) {
        match entry.extension().and_then(|extension| extension.to_str()) {
            Some("pth" | "egg-link") => sources.extend(read(&entry).lines().map(|line| entry.with_file_name(line))),
            Some("dist-info") => sources.extend(origin(&read(&entry.join("direct_url.json")))),
            _ => {}
        }
    }
    sources
}

fn origin(direct_url: &str) -> Option<PathBuf> {
    let record: serde_json::Value = serde_json::from_str(direct_url).ok()?;
    let mut pieces = record["url"].as_str()?.strip_prefix("file://")?.split('%');
    let mut path = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        path.push(u8::from_str_radix(digits, 16).ok()?);
        path.extend(rest.as_bytes());
    }
    String::from_utf8(path).ok().map(PathBuf::from)
}

/// Empty, unless it is a regular file of text. A command can put anything in its place.
fn read(path: &Path) -> String {
    let mut text = String::new();
    if path.is_file() {
        _ = fs::File::open(path).and_then(|file| file.take(MAX_RECORD_BYTES).read_to_string(&mut text));
    }
    text
}
