//! A repository and a daemon for each test.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use grump::daemon::{Daemon, Goal, GoalReport, GoalState, GoalStatus, Worker};
use grump::memory::InMemorySessions;
use grump::{CancelToken, ScriptedProvider};
use serde_json::json;
use tempfile::TempDir;

pub struct Project {
    pub root: TempDir,
    pub repo: PathBuf,
    pub sessions: Arc<InMemorySessions>,
}

impl Project {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        let project = Self { repo: root.path().canonicalize().unwrap().join("repo"), root, sessions: Arc::default() };
        for (path, text) in [("a.txt", "a\n"), ("sub/b.txt", "b\n"), (".gitignore", "*.log\ntarget\n")] {
            project.write(path, text);
        }
        project.git(&["init", "-b", "main"]);
        project.git(&["add", "."]);
        project.git(&["commit", "-m", "Start"]);
        project
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(&self.repo).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let output = git.args(["-c", "user.name=T", "-c", "user.email=t@example.com"]).args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// A new one each time, as after a restart.
    pub fn daemon(&self) -> Daemon {
        Daemon::new(self.root.path().join("daemon"), self.sessions.clone())
    }

    pub async fn goal(&self, text: &str) -> Goal {
        Goal::new(text, &self.repo).await.unwrap()
    }

    pub async fn add(&self, goal: Goal) -> String {
        self.daemon().add(goal).await.unwrap()
    }

    pub fn worker(&self, model: &ScriptedProvider) -> Worker {
        self.daemon().worker(model.clone())
    }

    pub async fn run(&self, worker: &Worker) -> Vec<GoalStatus> {
        self.daemon().jobs(1.try_into().unwrap()).run_once(worker, &CancelToken::new()).await.unwrap()
    }

    /// Every file of the checkout and of `.git`.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut paths) = (BTreeMap::new(), vec![self.repo.clone()]);
        while let Some(path) = paths.pop() {
            match path.read_dir() {
                Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => drop(files.insert(path.strip_prefix(&self.repo).unwrap().into(), fs::read(&path).unwrap())),
            }
        }
        files
    }
}

pub fn writes(model: ScriptedProvider, path: impl AsRef<Path>) -> ScriptedProvider {
    model.call("write_file", json!({"path": path.as_ref(), "content": "new\n"}))
}

pub fn planned() -> ScriptedProvider {
    ScriptedProvider::new().text("1. Do it.")
}

pub fn states(goals: &[GoalStatus]) -> Vec<String> {
    goals.iter().map(|status| status.state.to_string()).collect()
}

#[track_caller]
pub fn report(status: &GoalStatus) -> &GoalReport {
    let GoalState::Done { report, .. } = &status.state else { panic!("{status:#?}") };
    report
}

/// The reason, and the report if there is one.
#[track_caller]
pub fn parked(status: &GoalStatus) -> (&str, Option<&GoalReport>) {
    let GoalState::Parked { reason, report, .. } = &status.state else { panic!("{status:#?}") };
    (reason, report.as_deref())
}

pub fn paths(report: &GoalReport) -> Vec<&str> {
    report.changes.iter().map(|change| change.path.as_str()).collect()
}
