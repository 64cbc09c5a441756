//! Writing a stored session as a cassette, and playing it through an agent.

use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use grump_core::harness::{self, Comparer, Stopped};
use grump_core::{Agent, MemoryStore, Message, Provider, ProviderError, Request, Run, RunError, RunReport};
use grump_core::{SessionError, Sessions};

use super::{FILE_NAME, RecordedSession, diff, key, read_journals, translate};
use crate::Cassette;
use crate::engine::Engine;
use crate::error::local;
use crate::scrub::Rules;

/// Why a session was not recorded, or did not replay.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The agent no longer does what it did.
    #[error("the session {session:?} differs at step {step}: {difference}")]
    #[non_exhaustive]
    Differs {
        /// The session, which may be a sub-agent's.
        session: String,
        /// The first of its model calls that would go otherwise, from 1.
        step: u32,
        /// What has changed, and a diff of it.
        difference: String,
    },
    /// The cassette cannot be read or written.
    #[error("{}", .0.message())]
    Cassette(ProviderError),
    /// The session cannot be read.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// A run failed for a reason of its own, such as a toolset's error.
    #[error(transparent)]
    Run(#[from] RunError),
}

// It is not the source, or a report of causes would say the same thing twice.
impl From<ProviderError> for ReplayError {
    fn from(error: ProviderError) -> Self {
        Self::Cassette(error)
    }
}

// A failing test prints this, and a diff needs its lines.
impl fmt::Debug for ReplayError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Cassette {
    /// Writes a stored session, with its sub-agents and its tools' results, to `session.json` in the folder, whatever
    /// the mode. Secrets are masked, and what was rewound is left out. It replaces an earlier session there.
    pub async fn record_session(&self, sessions: &Sessions, id: &str) -> Result<(), ReplayError> {
        let journals = harness::Journals::load(sessions, id).await?;
        if journals.exchanges().is_empty() {
            return Err(SessionError::Invalid(format!("the session {id:?} has no reply to record")).into());
        }
        let write = move |engine: &Engine| RecordedSession::write(&engine.tape.folder, &journals, &engine.rules);
        Ok(self.engine.off_runtime(write).await?)
    }

    /// Prepares to play the [recorded session](Self::record_session) through `agent`. Await it for a report of each run
    /// that called the model. One that failed or was cancelled then is [stopped](grump_core::Outcome::Stopped) now.
    ///
    /// The prompts, replies, decisions and tools' results come from the recording. The agent's model, approver, memory
    /// and session store are never called.
    pub fn replay_session<P, M>(&self, agent: &Agent<P, M>) -> SessionReplay
    where
        P: Provider + 'static,
        M: MemoryStore + 'static,
    {
        let replay = harness::Replay { agent: agent.clone().erase(), runs_tools: false, each_run: Box::new(|run| run) };
        SessionReplay { engine: self.engine.clone(), replay, with_system: true }
    }
}

/// A [replay](Cassette::replay_session) before it starts.
#[must_use = "a replay does nothing until it is awaited"]
pub struct SessionReplay {
    engine: Engine,
    replay: harness::Replay,
    with_system: bool,
}

impl SessionReplay {
    /// Really runs each call that ran in the recording, **those that write too**, and compares its result.
    pub fn real_tools(mut self) -> Self {
        self.replay.runs_tools = true;
        self
    }

    /// Lets the system prompt differ from the recorded one.
    pub fn any_system_prompt(self) -> Self {
        Self { with_system: false, ..self }
    }

    /// Gives each run what a journal cannot hold, such as its [`state`](Run::state) or its own [`tools`](Run::tools).
    pub fn each_run(mut self, prepare: impl Fn(Run) -> Run + Send + Sync + 'static) -> Self {
        self.replay.each_run = Box::new(prepare);
        self
    }
}

impl IntoFuture for SessionReplay {
    type Output = Result<Vec<RunReport>, ReplayError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let read = |engine: &Engine| {
            let path = engine.tape.folder.join(FILE_NAME);
            let missing = || {
                local(format!(
                    "there is no {}; write one with `Cassette::record_session` or `grump sessions record`",
                    path.display()
                ))
            };
            read_journals(&engine.tape.folder, &engine.rules)?.ok_or_else(missing)
        };
        Box::pin(async move {
            let journals = self.engine.off_runtime(read).await?;
            let comparer = Arc::new(ByMeaning { rules: self.engine.rules, with_system: self.with_system });
            self.replay.play(journals, comparer).await.map_err(|stopped| match stopped {
                Stopped::Differs { session, step, difference } => ReplayError::Differs { session, step, difference },
                Stopped::Failed(error) => error.into(),
            })
        })
    }
}

impl fmt::Debug for SessionReplay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SessionReplay").field(&self.engine).finish()
    }
}

struct ByMeaning {
    rules: Rules,
    with_system: bool,
}

impl Comparer for ByMeaning {
    fn compare(&self, recorded: &Request, request: &Request, reply: Option<&mut Message>) -> Result<(), String> {
        let (recorded, today) = (key(recorded, &self.rules), key(request, &self.rules));
        if let Some(difference) = diff::first(&recorded, &today, request, self.with_system) {
            return Err(difference);
        }
        if let Some(reply) = reply {
            *reply = translate(reply, &recorded, &today).map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}
