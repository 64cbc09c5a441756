//! The agent and its loop.

mod begin_end;
mod builder;
mod compact_step;
mod delegate;
mod driver;
mod handle;
mod job;
mod model_step;
mod note;
mod output;
mod report;
mod run;
mod spans;
mod stream;
mod tool_step;

use std::collections::HashMap;
use std::sync::Arc;

pub use builder::{AgentBuilder, BuildError};
pub use handle::RunHandle;
pub use report::{AgentError, Outcome, RunError, RunReport};
use run::Allowance;
pub use run::Run;
use spans::Spans;
pub use stream::EventStream;

use crate::tool::CallerState;
use crate::{Clock, MemoryStore, Message, Provider, Request, Scope, Tool};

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

/// All that an agent holds besides its two generic parts.
struct Settings {
    /// The system text, tool list and model settings that each request starts from.
    template: Request,
    tools: HashMap<String, Arc<dyn Tool>>,
    /// Whether `remember` is the built-in tool, which the host allows by giving the agent a store.
    may_remember: bool,
    /// The tools that are agents.
    agents: HashMap<String, Agent>,
    allowance: Allowance,
    clock: Arc<dyn Clock>,
    state: CallerState,
    scope: Scope,
    memory_budget: usize,
    compacts: bool,
    summarizer: Option<Arc<dyn Provider>>,
    context_window: Option<u32>,
    spans: Spans,
    output_retries: u32,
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
        Run::new(self, Some(prompt.into()))
    }

    /// Prepares to go on with a stored session that was paused, cancelled or cut short, with no new prompt.
    ///
    /// The run's [scope](Run::scope) must be the session's, so that one user cannot resume another's.
    pub fn resume(&self, session: impl Into<String>) -> Run {
        Run::new(self, None).session(session)
    }

    /// The provider.
    pub fn provider(&self) -> &P {
        &self.provider
    }

    /// The memory store, if there is one.
    pub fn memory(&self) -> Option<&M> {
        self.memory.as_deref()
    }

    /// The same agent as a plain `Agent`, for a struct field or a collection.
    pub fn erase(self) -> Agent {
        Agent {
            provider: Arc::new(self.provider as Arc<dyn Provider>),
            memory: self.memory.map(|memory| Arc::new(memory as Arc<dyn MemoryStore>)),
            settings: self.settings,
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
        let tools: Vec<_> = self.settings.template.tools.iter().map(|spec| &spec.name).collect();
        f.debug_struct("Agent")
            .field("model", &self.provider.info().name())
            .field("tools", &tools)
            .finish_non_exhaustive()
    }
}
