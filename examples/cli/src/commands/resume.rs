//! `grump resume`.

use std::path::PathBuf;

use anyhow::Result;
use grump::{Agent, CancelToken, Run, SessionError, Sessions};

use crate::flags::agent::AgentFlags;
use crate::home::Home;
use crate::interrupt::unless_cancelled;
use crate::status::{Status, UsageError};
use crate::terminal::events::{report_failed_start, watch};

#[derive(clap::Args)]
pub struct Resume {
    /// The session's id. Give the model flags that it began with
    #[arg(value_parser = super::session_id)]
    session: String,
    #[command(flatten)]
    flags: AgentFlags,
}

impl Resume {
    pub async fn execute(mut self, cancel: &CancelToken) -> Result<Status> {
        let agent = unless_cancelled(cancel, self.agent()).await?;
        let Self { session, flags } = self;
        let agent = agent.inspect_err(|error| report_failed_start(error, Some(&session), flags.json))?;
        let run = flags.mode.into_iter().fold(agent.resume(session), Run::mode);
        Ok(watch(run.cancel_on(cancel), flags.json).await?.outcome.into())
    }

    async fn agent(&mut self) -> Result<Agent> {
        let scope = match Sessions::new(Home::open()?.sessions().await?).get(&self.session).await {
            // The run reports it.
            Err(SessionError::NotFound(_)) => return self.flags.agent().await,
            session => session?.scope,
        };
        // The run would refuse it too, but cannot say what to do.
        if scope.session.is_some() {
            let advice = "this session is tied to a goal's worktree; a goal goes on with `grump daemon run`";
            return Err(UsageError(advice.into()).into());
        }
        if self.flags.project.workspace.is_none() {
            self.flags.project.workspace = scope.project.map(PathBuf::from).filter(|path| path.is_absolute());
        }
        self.flags.agent().await
    }
}
