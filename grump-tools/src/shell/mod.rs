//! Running shell commands.

mod background;
mod capture;
mod describe;
mod folders;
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
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, io};

use grump_core::{ToolContext, ToolSpec};

use crate::Workspace;
use crate::process::{Ending, Group};
use capture::Capture;
use folders::Folders;
pub use output::{CommandOutput, ShellError};
pub use processes::Processes;
use progress::Progress;
pub use sandbox::SandboxStatus;

const MAX_OUTPUT_BYTES: usize = 30_000;
/// Linux takes at most 128 KiB in one argument.
const MAX_COMMAND_BYTES: usize = 100_000;
/// One pipe for both streams keeps their order.
const MERGE_OUTPUT: &str = r#"exec "$0" -c -- "$1" 2>&1"#;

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
    has_plain_output: bool,
    has_background: bool,
    processes: Processes,
}

impl Shell {
    /// A sandboxed shell that may use the network.
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.clone(),
            spec: tool::spec(false),
            timeout: Duration::from_secs(120),
            max_timeout: Duration::from_secs(600),
            folders: Folders::new(workspace.root()),
            env: BTreeMap::new(),
            network: true,
            sandbox: true,
            allows_destructive: false,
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

    /// Whether commands may use the network, loopback included. If it is off and the sandbox cannot block TCP, no
    /// command runs. Older kernels leave UDP open, which [`sandbox_status`](Self::sandbox_status) says.
    #[must_use]
    pub fn network(mut self, is_on: bool) -> Self {
        self.network = is_on;
        self
    }

    /// Whether to use the sandbox where the system has one. Without it, each of the tool's results says so.
    #[must_use]
    pub fn sandbox(mut self, is_on: bool) -> Self {
        self.sandbox = is_on;
        self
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
    /// Its results then point to the [`tools`](Self::tools), so offer those too. Output is
    /// [plain](Self::plain_output). A process ends with its run, unless you keep it in [`Processes`].
    #[must_use]
    pub fn background(mut self, is_on: bool) -> Self {
        self.has_background = is_on;
        self.spec = tool::spec(is_on);
        self
    }

    /// What the sandbox enforces on this machine, with these settings.
    pub fn sandbox_status(&self) -> SandboxStatus {
        SandboxStatus::new(self.sandbox, self.network)
    }

    /// Runs a command of your own, within the [`timeout`](Self::timeout). Dropping the future ends it.
    ///
    /// The sandbox applies, but no approver or check for destructive commands does. A command that fails or times out
    /// is still `Ok`.
    pub async fn run(&self, command: &str) -> Result<CommandOutput, ShellError> {
        let (ending, capture) = self.execute(command, self.timeout, &ToolContext::default()).await?;
        Ok(CommandOutput::new(ending, capture.finish().text.into_string()))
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

    async fn execute(&self, command: &str, limit: Duration, cx: &ToolContext) -> Result<(Ending, Capture), ShellError> {
        self.check(command)?;
        let mut capture = Capture::new(self);
        if cx.cancel_token().is_cancelled() {
            return Ok((Ending::Cancelled, capture));
        }
        let group = self.spawn(command)?;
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
        Ok((ending, capture))
    }

    fn spawn(&self, script: &str) -> Result<Group, ShellError> {
        let program = interpreter();
        let mut command = crate::process::command(&program);
        command.args(["-c", MERGE_OUTPUT]).arg(&program).arg(script).current_dir(self.workspace.root());
        // These would make a command do something other than what was approved.
        command.env_remove("BASH_ENV").env_remove("CDPATH");
        command.env("PWD", self.workspace.root()).env("NO_COLOR", "1");
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        #[cfg(target_os = "linux")]
        if self.sandbox_status().confines_writes() {
            let rules = sandbox::Rules::new(&self.folders, self.network)?;
            return Group::spawn_with(command, |mut command| rules.confine(|| command.spawn()))
                .map_err(|source| self.failure(source));
        }
        Group::spawn(command).map_err(|source| self.failure(source))
    }

    fn failure(&self, cause: io::Error) -> ShellError {
        ShellError::Io { folder: self.workspace.root().to_owned(), cause }
    }
}

fn interpreter() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&path).map(|folder| folder.join(format!("bash{}", env::consts::EXE_SUFFIX)));
    let sh = if cfg!(unix) { "/bin/sh" } else { "sh" };
    candidates.find(|bash| bash.is_absolute() && bash.is_file()).unwrap_or_else(|| sh.into())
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
