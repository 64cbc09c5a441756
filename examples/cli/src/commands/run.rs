//! `grump run`.

use anyhow::Result;
use grump::{Agent, CancelToken, Message};

use crate::conversation::Conversation;
use crate::flags::agent::AgentFlags;
use crate::flags::attach::AttachFlags;
use crate::home::Home;
use crate::interrupt::unless_cancelled;
use crate::status::Status;
use crate::terminal::events::{report_failed_start, watch};
use crate::terminal::input;

#[derive(clap::Args)]
pub struct Run {
    /// What to do. With none, it is read from standard input, or on a terminal a conversation starts
    prompt: Option<String>,
    /// Name the session, or continue the one with this name
    #[arg(long, value_name = "ID", value_parser = super::session_id)]
    session: Option<String>,
    #[command(flatten)]
    files: AttachFlags,
    #[command(flatten)]
    flags: AgentFlags,
}

impl Run {
    pub async fn execute(mut self, cancel: &CancelToken) -> Result<Status> {
        let started = self.start(cancel).await;
        match started.inspect_err(|error| report_failed_start(error, self.session.as_deref(), self.flags.json))? {
            (agent, Some(prompt)) => self.answer(&agent, prompt, cancel).await,
            (agent, None) => self.converse(agent, cancel).await,
        }
    }

    /// The agent and its prompt. A conversation has no prompt yet.
    async fn start(&mut self, cancel: &CancelToken) -> Result<(Agent, Option<Message>)> {
        let is_conversation = self.prompt.is_none() && input::is_interactive();
        if is_conversation {
            self.flags.lasting_processes();
        }
        // Who approves depends on whether there is a terminal, so the pipe comes first.
        if self.files.takes_stdin() && !is_conversation {
            let message = unless_cancelled(cancel, self.files.message(self.prompt.take())).await??;
            input::return_to_terminal();
            return Ok((unless_cancelled(cancel, self.agent()).await??, Some(message)));
        }
        let agent = unless_cancelled(cancel, self.agent()).await??;
        if is_conversation {
            return Ok((agent, None));
        }
        Ok((agent, Some(unless_cancelled(cancel, self.files.message(self.prompt.take())).await??)))
    }

    async fn agent(&mut self) -> Result<Agent> {
        if let Some(id) = &self.session
            && let Some(session) = Home::open()?.session(id).await?
        {
            self.flags.follow_move(&session).await?;
            self.flags.continue_with(&session)?;
        }
        self.flags.agent().await
    }

    async fn answer(&self, agent: &Agent, prompt: Message, cancel: &CancelToken) -> Result<Status> {
        let mut run = agent.run(prompt).mode(self.flags.mode.unwrap_or_default()).cancel_on(cancel);
        if let Some(session) = &self.session {
            run = run.session(session);
        }
        Ok(watch(run, self.flags.json).await?.outcome.into())
    }

    async fn converse(self, agent: Agent, cancel: &CancelToken) -> Result<Status> {
        let files = unless_cancelled(cancel, self.files.read()).await??;
        Conversation::new(agent, self.flags, self.session, files).await?.hold(cancel).await
    }
}
