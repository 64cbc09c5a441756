//! What the conversation's commands do.

use anyhow::{Context, Result, bail};
use grump::{CancelToken, Mode};

use super::slash::{self, Command};
use super::{Conversation, memory};
use crate::commands::{RewindCommand, allowed};
use crate::interrupt::{Catch, unless_cancelled};
use crate::terminal::output;

impl Conversation {
    pub(super) async fn obey(&mut self, command: Command, arguments: &str, cancel: &CancelToken) -> Result<()> {
        match command {
            Command::Help => slash::show_help(),
            Command::Exit => self.is_over = true,
            Command::Mode if arguments.is_empty() => self.set_mode(self.mode()),
            Command::Mode => self.set_mode(arguments.parse()?),
            Command::Enter(mode) => {
                self.set_mode(mode);
                if !arguments.is_empty() {
                    self.prompt(arguments, cancel).await?;
                }
            }
            Command::Resume => {
                let run = self.agent.resume(self.started()?).mode(self.mode());
                self.answer(run, cancel).await?;
            }
            Command::Compact => drop(self.watch(self.agent.compact(self.started()?), cancel).await?),
            Command::Undo => interruptibly(cancel, self.rewind(undo_command(arguments)?)).await?,
            Command::Redo => {
                interruptibly(cancel, self.rewind(RewindCommand { undo: true, ..RewindCommand::default() })).await?;
            }
            Command::Model => interruptibly(cancel, self.set_model(arguments)).await?,
            Command::Memory => {
                let workspace = self.flags.project.workspace()?;
                interruptibly(cancel, memory::execute(&self.agent, &workspace, arguments)).await?;
            }
            Command::Allowed => interruptibly(cancel, self.allowed(arguments)).await?,
        }
        Ok(())
    }

    fn started(&self) -> Result<&str> {
        self.session.as_deref().context("nothing has been said yet")
    }

    fn set_mode(&mut self, mode: Mode) {
        self.flags.mode = Some(mode);
        output::note(match mode {
            Mode::Build => "In build mode: the agent does the work.".to_owned(),
            mode => format!("In {mode} mode: nothing is changed until /build."),
        });
    }

    /// A model that cannot be set up leaves the present one in place.
    async fn set_model(&mut self, name: &str) -> Result<()> {
        if !name.is_empty() {
            let mut flags = self.flags.clone();
            flags.model = self.first_model.switched_to(name, &self.flags.model)?;
            self.agent = flags.agent().await?;
            self.flags = flags;
        }
        output::note(format_args!("Talking to {}.", self.agent.provider().info().name()));
        Ok(())
    }

    async fn rewind(&self, command: RewindCommand) -> Result<()> {
        let session = self.started()?.to_owned();
        RewindCommand { session, is_in_conversation: true, ..command }.execute(false).await.map(drop)
    }

    async fn allowed(&self, arguments: &str) -> Result<()> {
        let rules = allowed::rules_of(&self.flags.project.workspace()?).await?;
        match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["list"] => allowed::list(&rules).await,
            ["forget", ref chosen @ ..] if !chosen.is_empty() => allowed::forget(&rules, chosen).await,
            _ => bail!("give /allowed alone, /allowed forget N, or /allowed forget all"),
        }
    }
}

fn undo_command(arguments: &str) -> Result<RewindCommand> {
    let mut command = RewindCommand::default();
    for word in arguments.split_whitespace() {
        match (word, word.parse()) {
            ("--all-changes", _) if !command.keep_files => command.all_changes = true,
            ("--keep-files", _) if !command.all_changes => command.keep_files = true,
            (_, Ok(number)) if command.to.is_none() => command.to = Some(number),
            _ => bail!("/undo takes a prompt's number, and --all-changes or --keep-files"),
        }
    }
    Ok(command)
}

/// Ctrl-C gives up `work` and returns to the prompt.
async fn interruptibly(cancel: &CancelToken, work: impl Future<Output = Result<()>>) -> Result<()> {
    let interrupt = Catch::new();
    unless_cancelled(cancel, unless_cancelled(&interrupt.0, work)).await?.unwrap_or(Ok(()))
}
