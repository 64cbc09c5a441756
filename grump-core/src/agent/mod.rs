//! The agent and its loop.

mod budget;
mod builder;
mod checkpoints;
mod closing;
mod compactor;
mod delegate;
mod driver;
mod error;
mod finished_run;
mod gate;
mod handle;
#[doc(hidden)]
pub mod harness;
mod hosting;
mod instructions;
mod job;
mod journal;
mod member;
mod model;
mod output;
mod prompt;
mod recall;
mod report;
mod run;
mod spans;
mod stand_ins;
mod start;
mod stream;
mod tool_round;
mod toolbox;
mod truncation;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use builder::{AgentBuilder, BuildError};
use checkpoints::TakeCheckpoint;
pub use error::AgentError;
pub use handle::RunHandle;
use instructions::SystemPrompt;
pub use output::{TypedEvent, TypedRun, TypedStream};
pub use report::{Outcome, RunError, RunReport};
pub use run::Run;
use serde_json::Value;
use spans::Spans;
pub use stand_ins::is_stand_in_schema;
pub use stream::EventStream;
use toolbox::{Slot, Toolbox};

use crate::tool::CallerState;
use crate::{Approver, Clock, Hook, MemoryStore, Message, Provider, Request, Scope, SessionStore, Sessions, Toolset};

/// A model, its tools and its memory. Clones are cheap, and one agent can serve many runs at once.
///
/// ```
/// # use grump_core as grump;
/// use futures::StreamExt;
/// use grump::{Agent, Event, ScriptedProvider};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let agent = Agent::builder(ScriptedProvider::new().text("One.").text("Two.")).system("Be brief.").build()?;
///
/// let report = agent.run("Count.").await?;
/// assert_eq!(report.text, "One.");
///
/// let mut events = agent.run("Go on.").history(report.messages).stream();
/// while let Some(event) = events.next().await {
///     if let Event::Text { text, .. } = event {
///         print!("{text}");
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Agent<P: Provider = Arc<dyn Provider>, M: MemoryStore = Arc<dyn MemoryStore>> {
    provider: Arc<P>,
    memory: Option<Arc<M>>,
    settings: Arc<Settings>,
}

/// An agent whose types no longer matter.
#[derive(Clone)]
struct Parts {
    provider: Arc<dyn Provider>,
    memory: Option<Arc<dyn MemoryStore>>,
    settings: Arc<Settings>,
}

/// All that an agent holds besides its two generic parts.
struct Settings {
    name: Option<String>,
    /// The model settings that each request starts from.
    template: Request,
    system: SystemPrompt,
    tools: Arc<Toolbox>,
    /// Those among `tools` that work its memory. They go along with a hand-off.
    memory_tools: Vec<Slot>,
    toolsets: Vec<Box<dyn Toolset>>,
    hand_offs: HashMap<String, Parts>,
    hooks: Vec<Arc<dyn Hook>>,
    approver: Option<Arc<dyn Approver>>,
    is_read_only: bool,
    sessions: Option<Arc<dyn SessionStore>>,
    session_settings: BTreeMap<String, Value>,
    checkpoints: Option<TakeCheckpoint>,
    keeps_waiting_calls: bool,
    max_steps: u32,
    max_cost: Option<f64>,
    clock: Arc<dyn Clock>,
    state: CallerState,
    scope: Scope,
    memory_budget: usize,
    read_only_memories: Vec<Arc<dyn MemoryStore>>,
    leaves_notes: bool,
    compacts: bool,
    summarizer: Option<Arc<dyn Provider>>,
    context_window: Option<u32>,
    spans: Spans,
    output_retries: u32,
}

impl Settings {
    fn computes_from_state(&self) -> bool {
        let mut receivers = self.hand_offs.values();
        !self.toolsets.is_empty()
            || !self.system.computed.is_empty()
            || receivers.any(|agent| agent.settings.computes_from_state())
    }
}

impl<P: Provider + 'static> Agent<P> {
    /// Starts building an agent on `provider`.
    pub fn builder(provider: P) -> AgentBuilder<P> {
        AgentBuilder::new(provider)
    }
}

impl<P: Provider + 'static, M: MemoryStore + 'static> Agent<P, M> {
    /// Prepares a run. Await it for the report, or call [`Run::stream`] for its events.
    pub fn run(&self, prompt: impl Into<Message>) -> Run {
        Run::new(self.parts(), Some(prompt.into()))
    }

    /// Prepares to go on with a stored session that was paused, cancelled or cut short, with no new prompt.
    ///
    /// The run's [scope](Run::scope) must be the session's, so that one user cannot resume another's.
    ///
    /// Instructions, limits and [`only_tools`](Run::only_tools) that were set on the run still hold. If it had its own
    /// [`model`](Run::model), [`approver`](Run::approver) or [`tools`](Run::tools), give them again, or it fails.
    /// So too its [`state`](Run::state), if the agent computes instructions or has a toolset.
    pub fn resume(&self, session: impl Into<String>) -> Run {
        Run::new(self.parts(), None).session(session)
    }

    /// Prepares to replace most of a stored session's history with a summary, however much room is left.
    ///
    /// The run gives an [`Event::Compacted`](crate::Event::Compacted), or a warning that says why not. It fails while
    /// a call has no result.
    pub fn compact(&self, session: impl Into<String>) -> Run {
        Run { only_compacts: true, ..self.resume(session) }
    }

    /// The provider.
    pub fn provider(&self) -> &P {
        &self.provider
    }

    /// The memory store, if there is one.
    pub fn memory(&self) -> Option<&M> {
        self.memory.as_deref()
    }

    /// Its stored sessions, if it has a store.
    pub fn sessions(&self) -> Option<Sessions> {
        self.settings.sessions.clone().map(Sessions::new)
    }

    /// Its [name](AgentBuilder::name), if it has one.
    pub fn name(&self) -> Option<&str> {
        self.settings.name.as_deref()
    }

    /// The same agent as a plain `Agent`, for a struct field or a collection.
    pub fn erase(self) -> Agent {
        Agent {
            provider: Arc::new(self.provider as Arc<dyn Provider>),
            memory: self.memory.map(|memory| Arc::new(memory as Arc<dyn MemoryStore>)),
            settings: self.settings,
        }
    }

    fn parts(&self) -> Parts {
        Parts {
            provider: self.provider.clone(),
            memory: self.memory.clone().map(|memory| memory as _),
            settings: self.settings.clone(),
        }
    }
}

impl<P: Provider, M: MemoryStore> Clone for Agent<P, M> {
    fn clone(&self) -> Self {
        Self { provider: self.provider.clone(), memory: self.memory.clone(), settings: self.settings.clone() }
    }
}

impl<P: Provider, M: MemoryStore> std::fmt::Debug for Agent<P, M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tools: Vec<_> = self.settings.tools.specs.iter().map(|spec| &spec.name).collect();
        f.debug_struct("Agent")
            .field("model", &self.provider.info().name())
            .field("tools", &tools)
            .finish_non_exhaustive()
    }
}
