//! The flags that say what the agent may do.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use grump::tools::terminal::TerminalApprover;
use grump::tools::{Policy, Shell};
use grump::wording::MEMORY_TOOLS;
use grump::{Approver, Decision, Tool};

use crate::status::UsageError;
use crate::terminal::{input, output};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Safety")]
pub struct GateFlags {
    /// Who decides on changes. The default is `ask`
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
    /// Keep commands off the network
    #[arg(long, conflicts_with = "no_sandbox")]
    no_network: bool,
    /// Run commands with no sandbox
    #[arg(long)]
    no_sandbox: bool,
    /// Treat plainly destructive commands like any other, instead of refusing them
    #[arg(long)]
    allow_destructive: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Approve {
    /// Ask at the terminal. With no terminal, refuse
    Ask,
    /// Allow every change
    All,
    /// Refuse every change
    None,
    /// Pause the run, to decide later
    Defer,
}

impl GateFlags {
    pub fn approver(&self, default: Approve, terminal: &TerminalApprover) -> Result<Policy> {
        let otherwise: Box<dyn Approver> = match self.approve.unwrap_or(default) {
            Approve::Ask if input::is_interactive() => Box::new(terminal.clone()),
            Approve::Ask => Box::new(Decision::deny("there is no terminal to ask for approval (see --approve)")),
            Approve::All => Box::new(Decision::Allow),
            Approve::None => Box::new(Decision::deny("the user allows no changes in this run")),
            Approve::Defer => Box::new(Decision::Defer),
        };
        let policy = self.allow.iter().try_fold(Policy::new(), |policy, words| policy.allow_command(words));
        let policy =
            policy.and_then(|policy| self.deny.iter().try_fold(policy, |policy, words| policy.deny_command(words)));
        let policy =
            policy.and_then(|policy| self.allow_tool.iter().try_fold(policy, |policy, name| policy.allow_tool(name)));
        Ok(policy.map_err(|error| UsageError(error.to_string()))?.otherwise(otherwise))
    }

    /// Refuses an `--allow-tool` that names neither one of `tools` nor a memory tool, since it would allow nothing.
    pub fn check_allowed_tools(&self, tools: &[Arc<dyn Tool>]) -> Result<(), UsageError> {
        let valid: Vec<_> = tools.iter().map(|tool| tool.spec().name.as_str()).chain(MEMORY_TOOLS).collect();
        match self.allow_tool.iter().find(|name| !valid.contains(&name.as_str())) {
            Some(name) => {
                Err(UsageError(format!("there is no tool {name:?}; --allow-tool takes {}", valid.join(", "))))
            }
            None => Ok(()),
        }
    }

    pub fn shell(&self, shell: Shell) -> Shell {
        let shell =
            self.writable.iter().fold(shell, Shell::writable).network(!self.no_network).sandbox(!self.no_sandbox);
        let status = shell.sandbox_status();
        if !self.no_sandbox && (!status.confines_writes() || self.no_network && !status.blocks_udp()) {
            output::warning(status);
        }
        shell.allow_destructive(self.allow_destructive)
    }
}
