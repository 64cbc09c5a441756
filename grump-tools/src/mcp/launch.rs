//! Where a command starts, and what its paths are from there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::McpServer;

/// A command that was written in one folder is to run in another.
#[derive(Clone)]
pub(super) struct Move {
    pub(super) from: PathBuf,
    pub(super) to: PathBuf,
}

#[derive(Clone)]
pub(super) struct Launch {
    pub(super) program: OsString,
    pub(super) args: Vec<OsString>,
    pub(super) folder: Option<PathBuf>,
}

impl Launch {
    /// The way to start a command, and another for when it ends at once.
    pub(super) async fn plan(server: &McpServer, program: &OsString, args: &[OsString]) -> (Self, Option<Self>) {
        let given = Self { program: program.clone(), args: args.to_vec(), folder: server.current_dir.clone() };
        let Some(Move { from, to }) = server.moved.clone() else { return (given, None) };
        let written = Self { folder: Some(from.clone()), ..given };
        let copy = written.clone();
        match tokio::task::spawn_blocking(move || copy.moved(&from, to)).await {
            Ok(Some(moved)) => (moved, Some(written)),
            _ => (written, None),
        }
    }

    /// On Windows, `npx` is `npx.cmd`, and `Command` looks only for an `.exe`.
    pub(super) fn found_program(&self) -> OsString {
        #[cfg(windows)]
        if let Ok(found) =
            which::which_in(&self.program, std::env::var_os("PATH"), self.folder.as_deref().unwrap_or(Path::new(".")))
        {
            return found.into();
        }
        self.program.clone()
    }

    /// Nothing, if it should stay.
    fn moved(self, from: &Path, to: PathBuf) -> Option<Self> {
        let from = std::path::absolute(from).ok()?;
        if from.canonicalize().ok() == to.canonicalize().ok() {
            return None;
        }
        // A program with no folder is looked for in `PATH`.
        let has_folder = Path::new(&self.program).components().count() > 1;
        let program = if has_folder { anchored(self.program, &from)? } else { self.program };
        let args = self.args.into_iter().map(|word| anchored(word, &from)).collect::<Option<_>>()?;
        Some(Self { program, args, folder: Some(to) })
    }
}

/// The word, with its path made absolute if that names something in `folder`. Nothing for a word like `build`, which
/// may be a path or a subcommand.
fn anchored(word: OsString, folder: &Path) -> Option<OsString> {
    let Some(text) = word.to_str() else { return Some(word) };
    let (option, value) = text.split_at(text.find('=').map_or(0, |at| at + 1));
    let path = folder.join(value);
    if value.is_empty() || Path::new(value).is_absolute() || !path.exists() {
        return Some(word);
    }
    let mut anchored = OsString::from(option);
    anchored.push(path);
    value.contains(['.', '/', '\\']).then_some(anchored)
}

/// A command line's words. With `keeps_backslashes`, as for Windows' paths, only quotes are special.
pub(super) fn split(line: &str, keeps_backslashes: bool) -> Option<Vec<String>> {
    // No command line holds a NUL, so that can stand in for a backslash.
    if keeps_backslashes && !line.contains('\0') {
        let words = shlex::split(&line.replace('\\', "\0"))?;
        return Some(words.iter().map(|word| word.replace('\0', "\\")).collect());
    }
    shlex::split(line)
}

#[cfg(test)]
mod tests {
    #[test]
    fn windows_paths_keep_their_backslashes() {
        let words = super::split(r#""C:\Program Files\node.exe" .\server.js '\\host\share' D:\"#, true);
        assert_eq!(words.unwrap_or_default(), [r"C:\Program Files\node.exe", r".\server.js", r"\\host\share", r"D:\"]);
    }
}
