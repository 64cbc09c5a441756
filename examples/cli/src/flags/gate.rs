//! The flags that say what the agent may do.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use grump::providers::data_folder;
use grump::tools::terminal::TerminalApprover;
use grump::tools::{Policy, RuleError, Shell, Workspace};
use grump::{Approver, Coding, Decision};
use serde::{Deserialize, Serialize};

use crate::home::Home;
use crate::status::UsageError;
use crate::terminal::{input, output};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Safety")]
pub struct GateFlags {
    /// Who decides on changes. The default is `ask`, which for `serve` and `acp` is `defer`
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    approve: Option<Approve>,
    /// A command that starts with these words needs no approval. Repeatable
    #[arg(long, value_name = "WORDS")]
    allow: Vec<String>,
    /// A command that starts with these words is refused. Repeatable
    #[arg(long, value_name = "WORDS")]
    deny: Vec<String>,
    /// A tool that needs no approval, except on protected files. Repeatable
    #[arg(long, value_name = "TOOL")]
    allow_tool: Vec<String>,
    /// Another folder that commands may write in. Repeatable
    #[arg(long, value_name = "DIR")]
    writable: Vec<PathBuf>,
    /// Pass this variable to commands, though it looks like a secret. Repeatable
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Let plan and spec mode run commands, read-only and with no network
    #[arg(long, conflicts_with = "no_sandbox")]
    plan_commands: bool,
    /// Keep commands off the network
    #[arg(long, conflicts_with = "no_sandbox")]
    no_network: bool,
    /// Run commands with no sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Treat plainly destructive commands like any other, instead of refusing them
    #[arg(long)]
    allow_destructive: bool,
    /// The user is not at the terminal.
    #[arg(skip)]
    is_deferring: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Approve {
    /// Ask at the terminal. With no terminal, refuse
    Ask,
    /// Allow edits in the workspace, and sandboxed commands with no network. Ask about the rest
    Auto,
    /// Allow every change
    All,
    /// Refuse every change
    None,
    /// Pause the run, to decide later
    Defer,
}

/// What a session keeps of these flags. It is part of the journal's format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RememberedGate {
    pub deny: Vec<String>,
    pub no_network: bool,
    /// The names of the flags that loosened the sandbox.
    pub loosened_by: Vec<String>,
}

impl GateFlags {
    pub fn approver(&self, default: Approve, terminal: &TerminalApprover) -> Result<Policy> {
        self.check_variables()?;
        let otherwise: Box<dyn Approver> = match self.approve.filter(|_| !self.is_auto()).unwrap_or(default) {
            Approve::Ask | Approve::Auto if self.is_deferring => Box::new(Decision::Defer),
            Approve::Ask | Approve::Auto if input::is_interactive() => Box::new(terminal.clone()),
            Approve::Ask | Approve::Auto => {
                Box::new(Decision::deny("there is no terminal to ask for approval (see --approve)"))
            }
            Approve::All => Box::new(Decision::Allow),
            Approve::None => Box::new(Decision::deny("the user allows no changes in this run")),
            Approve::Defer => Box::new(Decision::Defer),
        };
        let policy = self.add_rules(self.base_policy()?).map_err(|error| UsageError(error.to_string()))?;
        Ok(policy.otherwise(otherwise))
    }

    /// The same, but it defers where it would ask.
    pub fn deferring(&self) -> Self {
        Self { is_deferring: true, ..self.clone() }
    }

    fn is_auto(&self) -> bool {
        self.approve == Some(Approve::Auto)
    }

    fn base_policy(&self) -> Result<Policy> {
        if self.is_auto() {
            // The status is the same for every workspace, and a daemon has many.
            let any = Workspace::open(Home::open()?.path())?;
            return Ok(Policy::auto(self.sandboxed(Shell::new(&any)).sandbox_status()));
        }
        Ok(if self.plan_commands { Policy::new().allow_read_only_commands() } else { Policy::new() })
    }

    /// The error leaves out what was given, since that may be a secret.
    fn check_variables(&self) -> Result<(), UsageError> {
        if self.env.iter().any(|name| name.is_empty() || name.contains('=')) {
            return Err(UsageError("--env takes a variable's name; set its value in the environment".to_owned()));
        }
        for name in self.env.iter().filter(|name| env::var_os(name).is_none()) {
            output::warning(format_args!("--env names {name:?}, which is not set"));
        }
        Ok(())
    }

    fn add_rules(&self, mut policy: Policy) -> Result<Policy, RuleError> {
        for words in &self.allow {
            policy = policy.allow_command(words)?;
        }
        for words in &self.deny {
            policy = policy.deny_command(words)?;
        }
        for name in &self.allow_tool {
            policy = policy.allow_tool(name)?;
        }
        Ok(policy)
    }

    /// Refuses an `--allow-tool` that is not among `valid`, since it would allow nothing.
    pub fn check_allowed_tools(&self, valid: &[String]) -> Result<(), UsageError> {
        match self.allow_tool.iter().find(|name| !valid.contains(name)) {
            Some(name) => {
                Err(UsageError(format!("there is no tool {name:?}; --allow-tool takes {}", valid.join(", "))))
            }
            None => Ok(()),
        }
    }

    pub fn to_remember(&self) -> RememberedGate {
        let loosening = [
            ("--writable", !self.writable.is_empty()),
            ("--no-sandbox", self.no_sandbox),
            ("--env", !self.env.is_empty()),
        ];
        let loosened_by = loosening.iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| (*flag).to_owned());
        RememberedGate { deny: self.deny.clone(), no_network: self.no_network, loosened_by: loosened_by.collect() }
    }

    /// Adds the earlier restrictions. Only `--no-sandbox` lifts one.
    pub fn fill_from(&mut self, earlier: RememberedGate) {
        for rule in earlier.deny {
            if !self.deny.contains(&rule) {
                self.deny.push(rule);
            }
        }
        self.no_network |= earlier.no_network && !self.no_sandbox;
        let given = self.to_remember().loosened_by;
        for flag in earlier.loosened_by.iter().filter(|flag| !given.contains(flag)) {
            output::warning(format_args!(
                "this session ran with {flag}, which is not kept; give it again if it is needed"
            ));
        }
    }

    /// A daemon's commands do not get git's folder, which is the owner's.
    pub fn confine(&self, coding: Coding) -> Coding {
        coding.shell(|shell| self.shell(shell).writable_git_folder(true))
    }

    pub fn shell(&self, shell: Shell) -> Shell {
        let mut shell = self.sandboxed(shell).read_only_commands(self.plan_commands);
        for folder in &self.writable {
            shell = shell.writable(folder);
        }
        for (name, value) in self.env.iter().filter_map(|name| Some((name, env::var_os(name)?))) {
            shell = shell.env(name, value);
        }
        if let Some(data) = data_folder() {
            shell = shell.cache_folder(data.join("caches"));
        }
        self.warn_of_gaps(&shell);
        shell.allow_destructive(self.allow_destructive)
    }

    fn sandboxed(&self, shell: Shell) -> Shell {
        shell.network(!self.no_network).sandbox(!self.no_sandbox).older_kernels(true).guarded(self.is_auto())
    }

    fn warn_of_gaps(&self, shell: &Shell) {
        let status = shell.sandbox_status();
        if !self.no_sandbox && (!status.confines_writes() || self.no_network && !status.blocks_udp()) {
            output::warning(status);
        } else if !status.can_move_files() {
            output::warning(
                "before Linux 5.19, sandboxed programs cannot rename files between folders; \
                if a build needs that, give --no-sandbox",
            );
        }
        if self.is_auto() && !status.is_guarded() {
            output::warning("--approve auto needs the sandbox to run commands unasked, so it asks about each");
        }
    }
}
