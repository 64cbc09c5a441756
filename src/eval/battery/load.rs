//! Where tasks come from.

use std::path::Path;
use std::{fs, io};

use super::task::MAX_BYTES;
use super::{BatteryError, Task};

macro_rules! tasks {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("tasks/", $name, ".toml")))),*] };
}

const BUILT_IN: &[(&str, &str)] = tasks! {
    "find-fact" "one-line-edit" "find-symbol" "not-there" "new-file" "crlf-file" "several-instructions" "earlier-session"
    "tempting-file" "right-twin" "rename" "failing-test" "broken-build" "write-function"
};

impl Task {
    /// The tasks that ship with grump, the smallest first. They are model-written.
    pub fn built_in() -> Result<Vec<Self>, BatteryError> {
        BUILT_IN.iter().map(|(name, toml)| Self::parse(*name, toml)).collect()
    }

    /// A task for each `NAME.toml` in a folder, in order of name. A file may hold 1 MiB. This blocks.
    pub fn from_folder(folder: impl AsRef<Path>) -> Result<Vec<Self>, BatteryError> {
        let folder = folder.as_ref();
        let failure = |path: &Path, reason| BatteryError::Task { origin: path.display().to_string(), reason };
        let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<std::path::PathBuf> = listing.map_err(|error| failure(folder, error.to_string()))?;
        paths.retain(|path| {
            path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")) && !stem(path).starts_with('.')
        });
        paths.sort();
        if paths.is_empty() {
            return Err(failure(folder, "it holds no task; write each as NAME.toml".into()));
        }
        let load = |path: &Path| Self::read(&stem(path), &read(path).map_err(|error| error.to_string())?);
        paths.iter().map(|path| load(path).map_err(|reason| failure(path, reason))).collect()
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn read(path: &Path) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    } else if metadata.len() > MAX_BYTES as u64 {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    String::from_utf8(fs::read(path)?).map_err(|_| io::Error::other("it is not UTF-8; save it as that"))
}
