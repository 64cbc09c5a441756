//! The shell in which commands run. On Windows that is the one that comes with git.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, io};

use tokio::process::Command;

use crate::process;

/// One pipe for both streams keeps their order.
const MERGE_OUTPUT: &str = r#"exec "$0" -c -- "$1" 2>&1"#;
/// Git's shell reads a command line by rules of its own, which would change quotes and backslashes.
const FROM_VARIABLE: &str = "exec 2>&1; eval -- \"$GRUMP_COMMAND\"";

/// A command that runs `script`. `wrapper` is a program that is to start the shell, with its arguments.
pub(super) fn command(script: &str, wrapper: Vec<OsString>) -> io::Result<Command> {
    let path: Vec<_> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|it| it.is_absolute()).collect();
    if cfg!(windows) {
        let missing = || io::Error::new(io::ErrorKind::NotFound, "there is no shell; install Git for Windows");
        let installed = env::var_os("ProgramFiles").map(|folder| Path::new(&folder).join("Git/cmd"));
        let mut command = process::command(gits_bash(path.into_iter().chain(installed)).ok_or_else(missing)?);
        command.args(["-c", FROM_VARIABLE]).env("GRUMP_COMMAND", script);
        return Ok(command);
    }
    let bash = path.iter().map(|folder| folder.join("bash")).find(|bash| bash.is_file());
    let shell = bash.map_or_else(|| "/bin/sh".into(), PathBuf::into_os_string);
    let mut words = wrapper;
    words.extend([shell.clone(), "-c".into(), MERGE_OUTPUT.into(), shell, script.into()]);
    let mut command = process::command(words.remove(0));
    command.args(words);
    Ok(command)
}

/// The `bash.exe` in `PATH` itself is usually WSL's, which has other files and programs.
fn gits_bash(path: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    // Git is in `cmd`, `bin` or `mingw64/bin`.
    let beside = |folder: PathBuf| {
        folder.ancestors().skip(1).take(2).map(|top| top.join("bin/bash.exe")).find(|it| it.is_file())
    };
    path.filter(|folder| folder.join("git.exe").is_file()).find_map(beside)
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn on_windows_the_shell_is_gits_and_not_wsls() -> std::io::Result<()> {
        let disk = tempfile::tempdir()?;
        for file in ["System32/bash.exe", "Git/cmd/git.exe", "Git/mingw64/bin/git.exe", "Git/bin/bash.exe"] {
            fs::create_dir_all(disk.path().join(file).with_file_name(""))?;
            fs::write(disk.path().join(file), "")?;
        }
        let found = |folders: &[&str]| super::gits_bash(folders.iter().map(|folder| disk.path().join(folder)));
        for gits in ["Git/cmd", "Git/mingw64/bin"] {
            assert_eq!(found(&["System32", gits]), Some(disk.path().join("Git/bin/bash.exe")));
        }
        assert_eq!(found(&["System32"]), None);
        Ok(())
    }
}
