//! A run before it starts.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;

use super::delegate::Parent;
use super::handle::Steering;
use super::harness::Harness;
use super::output::OutputRule;
use super::{Parts, driver};
use crate::session::Overrides;
use crate::tool::CallerState;
use crate::{
    Approver, CancelToken, EventStream, Message, Mode, Provider, RunError, RunHandle, RunReport, Scope, Tool, ToolCall,
    ToolChoice,
};

/// One run of an agent, from a prompt to an [`Outcome`](crate::Outcome). Nothing happens until it is awaited or
/// [streamed](Self::stream), and dropping it then cancels it.
///
/// Awaiting gives an error only for [`Outcome::Failed`](crate::Outcome::Failed). Look at
/// [`RunReport::outcome`] to tell a finished answer from a limit.
#[must_use = "a run does nothing until it is awaited or streamed"]
pub struct Run {
    /// With the run's own model, if it has one.
    pub(super) agent: Parts,
    /// Only for a sub-agent.
    pub(super) parent: Option<Parent>,
    pub(super) steering: Steering,
    pub(super) overrides: Overrides,
    pub(super) approver: Option<Arc<dyn Approver>>,
    pub(super) tools: Vec<Arc<dyn Tool>>,
    pub(super) is_detailed: bool,
    pub(super) prompt: Option<Message>,
    pub(super) session: Option<String>,
    pub(super) history: Vec<Arc<Message>>,
    pub(super) scope: Scope,
    pub(super) mode: Option<Mode>,
    pub(super) state: CallerState,
    pub(super) cancel: CancelToken,
    pub(super) tool_choice: ToolChoice,
    pub(super) output: Option<OutputRule>,
    /// The agent's own, or else a sub-agent's name as a tool.
    pub(super) name: Option<String>,
    pub(super) session_settings: BTreeMap<String, Value>,
    /// It stands in for the first reply.
    pub(super) given_call: Option<ToolCall>,
    pub(super) has_no_model: bool,
    pub(super) only_compacts: bool,
    pub(super) harness: Harness,
}

impl Run {
    pub(super) fn new(agent: Parts, prompt: Option<Message>) -> Self {
        Self {
            scope: agent.settings.scope.clone(),
            name: agent.settings.name.clone(),
            agent,
            parent: None,
            steering: Steering::new(),
            overrides: Overrides::default(),
            approver: None,
            tools: Vec::new(),
            is_detailed: false,
            prompt,
            session: None,
            history: Vec::new(),
            mode: None,
            state: CallerState::default(),
            cancel: CancelToken::new(),
            tool_choice: ToolChoice::Auto,
            output: None,
            session_settings: BTreeMap::new(),
            given_call: None,
            has_no_model: false,
            only_compacts: false,
            harness: Harness::default(),
        }
    }

    /// Continues the stored session with this id, or starts one under it. The agent needs a
    /// [session store](crate::AgentBuilder::sessions).
    pub fn session(mut self, id: impl Into<String>) -> Self {
        self.session = Some(id.into());
        self
    }

    /// Starts a new session from messages that you keep yourself, such as an earlier [`RunReport::messages`].
    pub fn history(mut self, messages: impl IntoIterator<Item = impl Into<Arc<Message>>>) -> Self {
        self.history = messages.into_iter().map(Into::into).collect();
        self
    }

    /// Sets whose memories this run reads and writes. A stored session only goes on in the scope that it began in.
    pub fn scope(mut self, scope: Scope) -> Self {
        self.scope = scope;
        self
    }

    /// Sets what this run is for. By default a prompt is in [`Mode::Build`], and a resumed run stays in its mode.
    /// Resuming in another mode tells the model so, which is enough to have a plan carried out.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self
    }

    /// Adds to the agent's [instructions](crate::AgentBuilder::instructions), for this run alone.
    ///
    /// ```
    /// # use grump_core as grump;
    /// use grump::{Agent, ScriptedProvider};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let model = ScriptedProvider::new().text("Hallo.");
    /// let agent = Agent::builder(model.clone()).system("Be brief.").build()?;
    /// agent.run("Hello.").instructions("Answer in German.").max_steps(3).await?;
    /// assert!(model.requests()[0].system_text().ends_with("Answer in German."));
    /// # Ok(()) }
    /// ```
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.overrides.instructions.push(text.into());
        self
    }

    /// Uses this model in place of the agent's. Sub-agents, the receivers of hand-offs and a
    /// [summariser](crate::AgentBuilder::summarizer) keep their own.
    pub fn model(mut self, provider: impl Provider + 'static) -> Self {
        self.agent.provider = Arc::new(provider);
        self.overrides.code.has_model = true;
        self
    }

    /// Uses this approver in place of the agent's.
    pub fn approver(mut self, approver: impl Approver + 'static) -> Self {
        self.approver = Some(Arc::new(approver));
        self.overrides.code.has_approver = true;
        self
    }

    /// Adds tools to those of whichever agent has the conversation.
    pub fn tools(mut self, tools: impl IntoIterator<Item = impl Tool + 'static>) -> Self {
        for tool in tools {
            self.tools.push(Arc::new(tool));
        }
        self.overrides.code.has_tools = true;
        self
    }

    /// Offers no tools but those with these names, wherever they come from. That goes for hand-offs and memory tools
    /// too. A sub-agent that is named keeps all of its own.
    pub fn only_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.overrides.only_tools = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Uses this in place of the agent's [`max_steps`](crate::AgentBuilder::max_steps).
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.overrides.max_steps = Some(steps);
        self
    }

    /// Uses this in place of the agent's [`max_cost`](crate::AgentBuilder::max_cost).
    pub fn max_cost(mut self, usd: f64) -> Self {
        self.overrides.max_cost = Some(usd);
        self
    }

    /// Adds the events that a front end needs: the start and end of each step, and ids for text and reasoning.
    ///
    /// All that a sub-agent does then comes as [`Event::SubAgent`](crate::Event::SubAgent), with its text as it
    /// streams. Without this, only its usage, warnings and what it waits for come through, as if they were the run's.
    pub fn detailed_events(mut self) -> Self {
        self.is_detailed = true;
        self
    }

    /// Sets whether the model must call a tool. A forced call holds for the first step alone, so that the run can end.
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.tool_choice = choice;
        self
    }

    /// Gives this run's tools a value of your own, through [`ToolContext::state`](crate::ToolContext::state).
    pub fn state(mut self, value: impl Any + Send + Sync) -> Self {
        self.state.insert(value);
        self.overrides.code.has_state = true;
        self
    }

    /// Ends the run as [`Outcome::Cancelled`](crate::Outcome::Cancelled) when `token` is cancelled. Unlike dropping
    /// the run, this still gives a report.
    pub fn cancel_on(mut self, token: &CancelToken) -> Self {
        self.cancel = token.child();
        self
    }

    /// A way to steer or stop this run once it has started.
    pub fn handle(&self) -> RunHandle {
        self.steering.0.clone()
    }

    /// Starts the run and gives its events as they happen.
    pub fn stream(self) -> EventStream {
        EventStream::new(self.cancel.clone(), |outbox| driver::drive(self, outbox).boxed())
    }
}

impl IntoFuture for Run {
    type Output = Result<RunReport, RunError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.stream().finish().boxed()
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Run").field("session", &self.session).field("prompt", &self.prompt).finish_non_exhaustive()
    }
}
