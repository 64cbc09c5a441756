use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use grump_core::{Preview, Tool, ToolContext, ToolOutput};
use grump_tools::Workspace;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A workspace named `ws`, in a temporary folder that stands for the world outside.
pub struct Project {
    pub outer: tempfile::TempDir,
    pub workspace: Workspace,
}

impl Project {
    pub fn new() -> Self {
        let outer = tempfile::tempdir().unwrap();
        fs::create_dir(outer.path().join("ws")).unwrap();
        Self { workspace: Workspace::open(outer.path().join("ws")).unwrap(), outer }
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let project = Self::new();
        project.put(name, content);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workspace.root().join(name)
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[cfg(unix)]
    pub fn put_pipe(&self, name: &str) {
        self.put(name, "");
        fs::remove_file(self.path(name)).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(self.path(name)).status().unwrap().success());
    }

    pub fn get(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn tool(&self, name: &str) -> Arc<dyn Tool> {
        let tools = [self.workspace.file_tools(), self.workspace.search_tools(), self.workspace.git_tools()];
        tools.into_iter().flatten().find(|tool| tool.spec().name == name).unwrap()
    }

    pub fn prepare(&self, tool: &str, args: &Value) -> Result<String, String> {
        match RUNTIME.block_on(self.tool(tool).prepare(args, &ToolContext::default())) {
            Ok(Preview::Diff(diff)) => Ok(diff),
            Ok(_) => Ok(String::new()),
            Err(error) => Err(error.to_string()),
        }
    }

    pub fn call(&self, tool: &str, args: &Value) -> Result<ToolOutput, String> {
        RUNTIME.block_on(self.tool(tool).call(args.clone(), &ToolContext::default())).map_err(|error| error.to_string())
    }

    pub fn run(&self, tool: &str, args: Value) -> Result<String, String> {
        self.prepare(tool, &args)?;
        let result = self.call(tool, &args);
        assert!(result.is_ok() || !matches!(tool, "write_file" | "edit_file"), "failed after approval: {result:?}");
        result.map(|output| output.text)
    }

    pub fn read(&self, path: &str) -> Result<String, String> {
        self.run("read_file", json!({"path": path}))
    }

    pub fn list(&self, path: &str) -> Result<String, String> {
        self.run("list_directory", json!({"path": path}))
    }

    pub fn write(&self, path: &str, content: &str) -> Result<String, String> {
        self.run("write_file", json!({"path": path, "content": content}))
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> Result<String, String> {
        self.run("edit_file", json!({"path": path, "old": old, "new": new}))
    }
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, String>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(cause), "{error}");
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// With a byte-order mark.
pub fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(order).collect()
}
