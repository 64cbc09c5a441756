//! The flags that say what the agent may do.

use std::path::PathBuf;

use anyhow::Result;
use grump::tools::terminal::TerminalApprover;
use grump::tools::{Policy, RuleError, Shell};
use grump::{Approver, Coding, Decision};
use serde::{Deserialize, Serialize};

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
        let otherwise: Box<dyn Approver> = match self.approve.unwrap_or(default) {
            Approve::Ask if input::is_interactive() => Box::new(terminal.clone()),
            Approve::Ask => Box::new(Decision::deny("there is no terminal to ask for approval (see --approve)")),
            Approve::All => Box::new(Decision::Allow),
            Approve::None => Box::new(Decision::deny("the user allows no changes in this run")),
            Approve::Defer => Box::new(Decision::Defer),
        };
        Ok(self.rules().map_err(|error| UsageError(error.to_string()))?.otherwise(otherwise))
    }

    /// The same, but it defers where it would ask.
    pub fn deferring(&self) -> Self {
        let chosen = self.approve.filter(|approve| !matches!(approve, Approve::Ask));
        Self { approve: chosen.or(Some(Approve::Defer)), ..self.clone() }
    }

    fn rules(&self) -> Result<Policy, RuleError> {
        let mut policy = Policy::new();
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
        let loosening = [("--writable", !self.writable.is_empty()), ("--no-sandbox", self.no_sandbox)];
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

    pub fn confine(&self, coding: Coding) -> Coding {
        coding.shell(|shell| self.shell(shell))
    }

    pub fn shell(&self, shell: Shell) -> Shell {
        let mut shell = shell.network(!self.no_network).sandbox(!self.no_sandbox);
        for folder in &self.writable {
            shell = shell.writable(folder);
        }
        let status = shell.sandbox_status();
        if !self.no_sandbox && (!status.confines_writes() || self.no_network && !status.blocks_udp()) {
            output::warning(status);
        }
        shell.allow_destructive(self.allow_destructive)
    }
}
