//! A temporary folder of files, which may be a repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use grump::tools::Workspace;
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        for (path, text) in files {
            folder.write(path, text);
        }
        folder
    }

    /// Every file is committed, even one that is ignored.
    pub fn repository(files: &[(&str, &str)]) -> Self {
        let folder = Self::with(files);
        folder.git(&["init", "-q", "-b", "trunk"]);
        folder.git(&["add", "-f", "."]);
        folder.git(&["commit", "-q", "--allow-empty", "-m", "The first commit"]);
        folder
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    pub fn workspace(&self, path: &str) -> Workspace {
        Workspace::open(self.path(path)).unwrap()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output =
            git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}
