//! Running shell commands.

mod access;
mod background;
mod caches;
mod capture;
mod describe;
mod folders;
mod git_folder;
mod git_settings;
mod git_watch;
mod interpreter;
mod launch;
mod log;
mod notes;
mod output;
mod process;
mod process_tools;
mod processes;
mod progress;
mod sandbox;
mod screen;
mod tool;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use grump_core::{ToolContext, ToolSpec};

use crate::Workspace;
use crate::process::Ending;
use access::Access;
use capture::{Capture, Captured};
use folders::Folders;
pub(crate) use git_folder::checkout_above;
use launch::Launched;
pub use output::{CommandOutput, ShellError};
pub(crate) use process_tools::STOP_PROCESS;
pub use processes::{Processes, RunningProcess};
use progress::Progress;
pub use sandbox::SandboxStatus;
pub(crate) use tool::RUN_COMMAND;

const MAX_OUTPUT_BYTES: usize = 30_000;
/// Linux takes at most 128 KiB in one argument.
const MAX_COMMAND_BYTES: usize = 100_000;

/// The tool `run_command`, which runs a command in the workspace with bash, or else sh.
///
/// - Input is empty, there is no terminal, and editors, pagers and password prompts return at once.
/// - Environment variables that look like secrets are removed. [`env`](Self::env) passes one on.
/// - The first and last 15 kB of output are kept.
/// - All that a command starts is ended with it, unless it leaves for a session of its own, as with `setsid`.
/// - On Linux, it may write only in the workspace, temporary folders, the download caches of Cargo and npm,
///   `CARGO_TARGET_DIR`, and what you make [`writable`](Self::writable). See [`SandboxStatus`].
///
/// It needs a Tokio runtime with I/O and time enabled.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::tools::{Shell, Workspace};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let shell = Shell::new(&Workspace::open(".")?);
/// if !shell.sandbox_status().confines_writes() {
///     eprintln!("{}", shell.sandbox_status());
/// }
/// assert_eq!(shell.run("echo hi").await?.text, "hi\n");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Shell {
    workspace: Workspace,
    spec: ToolSpec,
    timeout: Duration,
    max_timeout: Duration,
    folders: Folders,
    /// None removes a variable.
    env: BTreeMap<OsString, Option<OsString>>,
    network: bool,
    sandbox: bool,
    allows_destructive: bool,
    allows_older_kernels: bool,
    wants_guard: bool,
    has_read_only_commands: bool,
    has_plain_output: bool,
    has_background: bool,
    processes: Processes,
}

impl Shell {
    /// A sandboxed shell that may use the network.
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.clone(),
            spec: tool::spec(false, false),
            timeout: Duration::from_secs(120),
            max_timeout: Duration::from_secs(600),
            folders: Folders::new(workspace.root()),
            env: BTreeMap::new(),
            network: true,
            sandbox: true,
            allows_destructive: false,
            allows_older_kernels: false,
            wants_guard: false,
            has_read_only_commands: false,
            has_plain_output: false,
            has_background: false,
            processes: Processes::new(),
        }
    }

    /// The time limit of a command that asks for none: 2 minutes by default. Raises the maximum if need be.
    #[must_use]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self.max_timeout = self.max_timeout.max(limit);
        self
    }

    /// The most time that a model can ask for: 10 minutes by default. Lowers the usual limit if need be.
    #[must_use]
    pub fn max_timeout(mut self, limit: Duration) -> Self {
        self.timeout = self.timeout.min(limit);
        self.max_timeout = limit;
        self
    }

    /// Lets commands write in another folder, or use a file or socket. It must exist when a command runs.
    #[must_use]
    pub fn writable(mut self, folder: impl AsRef<Path>) -> Self {
        self.folders.add(folder.as_ref());
        self
    }

    /// Gives commands this folder as `TMPDIR`, and takes the system's temporary folders from them.
    #[must_use]
    pub fn temp_folder(mut self, folder: impl AsRef<Path>) -> Self {
        let folder = self.folders.replace_temporary(folder.as_ref());
        self.env("TMPDIR", folder)
    }

    /// Gives npm, npx, pip, uv and Go caches of their own, in a folder for this project under `parent`.
    ///
    /// They then work in the sandbox, and cannot write to the caches that the user's own builds use.
    #[must_use]
    pub fn cache_folder(mut self, parent: impl AsRef<Path>) -> Self {
        self.folders.cache_under(parent.as_ref());
        self
    }

    /// Whether a command that names git may write in the repository's folder when that is outside the workspace, as
    /// from a linked worktree, a subfolder or a submodule. It is off by default.
    ///
    /// Hooks and settings that name programs are taken back when the command ends.
    #[must_use]
    pub fn writable_git_folder(mut self, is_writable: bool) -> Self {
        self.folders.allow_git(is_writable);
        self
    }

    /// Whether to use the sandbox on Linux 5.13 to 5.18 too, as on Ubuntu 22.04. It is off by default, because programs
    /// in that sandbox cannot rename files between folders, which some build tools need.
    #[must_use]
    pub fn older_kernels(mut self, is_on: bool) -> Self {
        self.allows_older_kernels = is_on;
        self.with_fitting_spec()
    }

    /// Whether to confine a model's commands enough for [`Policy::auto`](crate::Policy::auto) to run them unasked. It is
    /// off by default, and holds only where [`SandboxStatus::is_guarded`] says so.
    ///
    /// A command then has no network unless it sets `network`. Unless it does that or names a protected path, it also
    /// cannot read most logins in the home folder or write to the user's package caches, and git hooks and settings
    /// that name programs are taken back when it ends.
    #[must_use]
    pub fn guarded(mut self, is_on: bool) -> Self {
        self.wants_guard = is_on;
        self.with_fitting_spec()
    }

    /// Whether commands run where nothing may change, as in plan mode. It is off by default, and needs the sandbox.
    ///
    /// They have no network and can write only in a temporary folder of their own. They still go to the approver: see
    /// [`Policy::allow_read_only_commands`](crate::Policy::allow_read_only_commands).
    #[must_use]
    pub fn read_only_commands(mut self, is_on: bool) -> Self {
        self.has_read_only_commands = is_on;
        self
    }

    /// Whether commands may use the network, by any protocol and loopback included. If it is off and the sandbox
    /// cannot enforce that, no command runs.
    #[must_use]
    pub fn network(mut self, is_on: bool) -> Self {
        self.network = is_on;
        self.with_fitting_spec()
    }

    /// Whether to use the sandbox where the system has one. Without it, each of the tool's results says so.
    #[must_use]
    pub fn sandbox(mut self, is_on: bool) -> Self {
        self.sandbox = is_on;
        self.with_fitting_spec()
    }

    /// Sets an environment variable, even one that would be removed or overridden.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), Some(value.into()));
        self
    }

    /// Keeps an environment variable from commands.
    #[must_use]
    pub fn env_remove(mut self, name: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), None);
        self
    }

    /// Sets whether a model's plainly destructive commands reach the approver. By default they are refused.
    #[must_use]
    pub fn allow_destructive(mut self, is_allowed: bool) -> Self {
        self.allows_destructive = is_allowed;
        self
    }

    /// Whether output is what would stay on a terminal, with no colours, other escapes or redrawn progress lines.
    /// It is off by default.
    #[must_use]
    pub fn plain_output(mut self, is_on: bool) -> Self {
        self.has_plain_output = is_on;
        self
    }

    /// Whether `run_command` takes `background`, and keeps output that it cuts. It is off by default.
    ///
    /// Its results then point to the [`background_tools`](Self::background_tools), so offer those too. Output is
    /// [plain](Self::plain_output). A process ends with its run, unless you keep it in [`Processes`].
    #[must_use]
    pub fn background(mut self, is_on: bool) -> Self {
        self.has_background = is_on;
        self.with_fitting_spec()
    }

    /// What the sandbox enforces on this machine, with these settings.
    pub fn sandbox_status(&self) -> SandboxStatus {
        SandboxStatus::new(self)
    }

    /// Runs a command of your own, within the [`timeout`](Self::timeout). Dropping the future ends it.
    ///
    /// The sandbox applies, but no approver or check for destructive commands does. A command that fails or times out
    /// is still `Ok`.
    pub async fn run(&self, command: &str) -> Result<CommandOutput, ShellError> {
        let access = self.usual_access(command);
        let (ending, captured) = self.execute(command, access, self.timeout, &ToolContext::default()).await?;
        let mut text = captured.text;
        for note in &captured.notes {
            notes::add_note(&mut text, note);
        }
        Ok(CommandOutput::new(ending, text.into_string()))
    }

    fn with_fitting_spec(self) -> Self {
        Self { spec: tool::spec(self.has_background, self.offers_network()), ..self }
    }

    fn check(&self, command: &str) -> Result<(), ShellError> {
        if command.trim().is_empty() {
            Err(ShellError::Empty)
        } else if command.len() > MAX_COMMAND_BYTES {
            Err(ShellError::TooLong { limit: MAX_COMMAND_BYTES })
        } else if command.contains('\0') {
            Err(ShellError::NulByte)
        } else if !self.network && !self.sandbox_status().blocks_tcp() {
            Err(ShellError::CannotBlockNetwork)
        } else {
            Ok(())
        }
    }

    async fn execute(
        &self,
        command: &str,
        access: Access,
        limit: Duration,
        cx: &ToolContext,
    ) -> Result<(Ending, Captured), ShellError> {
        self.check(command)?;
        let mut capture = Capture::new(self);
        if cx.cancel_token().is_cancelled() {
            return Ok((Ending::Cancelled, capture.finish(Vec::new())));
        }
        let Launched { aftercare, group } = self.launch(command, access).await?;
        let progress = Progress::new(capture.is_plain());
        let draining = group.drain(limit, cx.cancel_token(), |_, bytes| {
            capture.push(bytes);
            progress.push(bytes);
        });
        let ending = tokio::select! {
            biased;
            never = progress.report(cx) => match never {},
            ending = draining => ending.map_err(|source| self.failure(source))?,
        };
        Ok((ending, capture.finish(aftercare.finish(cx.cancel_token()).await)))
    }
}

/// The values of variables are left out, because they may be keys.
impl fmt::Debug for Shell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shell")
            .field("workspace", &self.workspace)
            .field("timeout", &self.timeout)
            .field("sandbox", &self.sandbox)
            .field("network", &self.network)
            .field("env", &self.env.keys())
            .finish_non_exhaustive()
    }
}
