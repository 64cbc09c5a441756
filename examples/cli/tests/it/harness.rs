//! A workspace, a data folder and a server for each test.

use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Reply, Server, call};

pub const KEY: &str = "sk-test-0123456789abcdefghij";
pub const NOTES: &str = "The code is 4711.\n";

pub fn overwrite_notes() -> Reply {
    call("edit_file", json!({"path": "notes.txt", "old": "4711", "new": "0000"}))
}

pub struct Harness {
    pub server: Server,
    pub home: TempDir,
    workspace: TempDir,
    has_memory: bool,
}

impl Harness {
    pub fn new(script: impl Into<Vec<Reply>>) -> Self {
        let (home, workspace) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let harness = Self { server: Server::start(script.into()), home, workspace, has_memory: false };
        std::fs::write(harness.notes_path(), NOTES).unwrap();
        harness
    }

    /// Otherwise runs get `--no-memory`, since loading the tokenizer takes longer than all the rest of a test.
    pub fn with_memory(self) -> Self {
        Self { has_memory: true, ..self }
    }

    /// The command with no key and no model flags.
    pub fn bare(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_grump"));
        command.args(args).current_dir(&self.workspace).env_clear().env("GRUMP_HOME", self.home.path());
        // Windows opens no socket without it.
        command.envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.bare(args);
        command.args(["--model", "openai-chat/scripted", "--base-url", &self.server.url]).env("OPENAI_API_KEY", KEY);
        let is_run = matches!(args, ["run" | "resume", ..] | ["daemon", "run", ..]);
        command.args((is_run && !self.has_memory && !args.contains(&"--no-memory")).then_some("--no-memory"));
        command
    }

    pub fn grump(&self, args: &[&str]) -> Ended {
        self.command(args).output().unwrap().into()
    }

    pub fn notes(&self) -> String {
        std::fs::read_to_string(self.notes_path()).unwrap()
    }

    fn notes_path(&self) -> PathBuf {
        self.workspace.path().join("notes.txt")
    }
}

#[derive(Debug)]
pub struct Ended {
    status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn with_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn saying(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn last_json(&self) -> Value {
        self.json_lines().pop().unwrap()
    }
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
