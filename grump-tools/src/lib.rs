//! Coding tools for grump agents, confined to a [`Workspace`].
//!
//! ```
//! # mod grump { pub use {grump_core::*, grump_tools as tools}; }
//! use grump::{Agent, AllowAll, ScriptedProvider};
//! use grump::tools::Workspace;
//! use serde_json::json;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let workspace = Workspace::open(folder.path())?;
//! let model = ScriptedProvider::new().call("write_file", json!({"path": "a.txt", "content": "hi"})).text("Done.");
//! let agent = Agent::builder(model).tools(workspace.file_tools()).approver(AllowAll).build()?;
//! agent.run("Write a.txt.").await?;
//! assert_eq!(std::fs::read_to_string(workspace.root().join("a.txt"))?, "hi");
//! # Ok(()) }
//! ```

mod built_in;
mod checkpoints;
mod clip;
#[doc(hidden)]
pub mod context;
mod diff;
mod files;
mod git;
mod lenient;
#[cfg(feature = "mcp")]
pub mod mcp;
mod policy;
mod process;
mod protected_names;
mod replace;
mod search;
mod shell;
mod skills;
mod small_file;
#[cfg(feature = "terminal")]
pub mod terminal;
mod text;
mod workspace;

#[doc(hidden)]
pub use checkpoints::Restore;
pub use checkpoints::{CheckpointError, Checkpoints, FileAction, RewoundFile};
pub use git::project::Project;
pub use git::worktree::{FileChange, Worktree, WorktreeError};
#[doc(hidden)]
pub use policy::{PathUse, paths_in_command};
pub use policy::{Policy, RuleError, Verdict};
pub use shell::{CommandOutput, Processes, RunningProcess, SandboxStatus, Shell, ShellError};
pub use skills::Skills;
pub use workspace::{Workspace, WorkspaceError};
