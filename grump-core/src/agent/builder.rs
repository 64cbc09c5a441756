//! Putting an agent together.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;

use super::instructions::{Block, SystemPrompt};
use super::toolbox::{Slot, SlotKind, Toolbox};
use super::{Settings, Spans, stand_ins};
use crate::memory::memory_tools;
use crate::tool::CallerState;
use crate::wording::REMEMBER;
use crate::{
    Agent, Approver, Clock, Effort, Hook, HookContext, HookError, MemoryStore, Part, Provider, RecallQuery, Request,
    Scope, SessionStore, SystemClock, Tool, Toolset,
};

const DEFAULT_MAX_STEPS: u32 = 200;
const DEFAULT_OUTPUT_RETRIES: u32 = 2;

/// Builds an [`Agent`]. Start from [`Agent::builder`].
#[must_use]
pub struct AgentBuilder<P, M = Arc<dyn MemoryStore>> {
    provider: P,
    memory: Option<M>,
    tools: Vec<Slot>,
    memory_tools: bool,
    settings: Settings,
}

impl<P> AgentBuilder<P> {
    pub(super) fn new(provider: P) -> Self {
        let settings = Settings {
            name: None,
            template: Request::default(),
            system: SystemPrompt::default(),
            tools: Arc::default(),
            memory_tools: Vec::new(),
            toolsets: Vec::new(),
            hand_offs: HashMap::new(),
            hooks: Vec::new(),
            approver: None,
            is_read_only: false,
            sessions: None,
            session_settings: BTreeMap::new(),
            checkpoints: None,
            keeps_waiting_calls: false,
            max_steps: DEFAULT_MAX_STEPS,
            max_cost: None,
            clock: Arc::new(SystemClock),
            state: CallerState::default(),
            scope: Scope::default(),
            memory_budget: RecallQuery::DEFAULT_BUDGET,
            read_only_memories: Vec::new(),
            leaves_notes: true,
            compacts: true,
            summarizer: None,
            context_window: None,
            spans: Spans::default(),
            output_retries: DEFAULT_OUTPUT_RETRIES,
        };
        Self { provider, memory: None, tools: Vec::new(), memory_tools: true, settings }
    }
}

impl<P: Provider, M: MemoryStore> AgentBuilder<P, M> {
    /// Adds to the system prompt. A stored session keeps the system prompt that it began with.
    pub fn system(self, text: impl Into<String>) -> Self {
        self.system_part(text.into().into())
    }

    #[doc(hidden)]
    pub fn system_part(mut self, text: Part) -> Self {
        self.settings.system.blocks.push(Block::Fixed(text));
        self
    }

    /// Adds instructions that are computed for each prompt, from the run's [state](crate::Run::state) or scope.
    ///
    /// A new session has them in its system prompt. If they differ at a later prompt, the new ones ride on that turn,
    /// so the provider's cache stays warm. A resumed run keeps those that it has. Like any prompt they guide the model
    /// and do not bind it, so enforce limits in tools and approvers.
    ///
    /// ```
    /// # use grump_core as grump;
    /// use grump::{Agent, ScriptedProvider};
    ///
    /// struct Plan(&'static str);
    ///
    /// let agent = Agent::builder(ScriptedProvider::new())
    ///     .instructions(|cx| format!("The customer's plan is {}.", cx.state::<Plan>().map_or("free", |plan| plan.0)))
    ///     .build()?;
    /// let run = agent.run("Can I export my data?").state(Plan("gold"));
    /// # Ok::<(), grump::BuildError>(())
    /// ```
    pub fn instructions(mut self, compute: impl Fn(&HookContext) -> String + Send + Sync + 'static) -> Self {
        self.settings.system.computed.push(Arc::new(compute));
        self
    }

    /// Adds a block to the system prompt that is read again for each prompt. `text` is how it reads now.
    #[doc(hidden)]
    pub fn instructions_from<Fut>(
        mut self,
        name: &'static str,
        heading: &'static str,
        text: String,
        read: impl Fn() -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<String, HookError>> + Send + 'static,
    {
        let reader = Arc::new(move || read().boxed());
        self.settings.system.blocks.push(Block::Read { name, heading, reader, fallback: text });
        self
    }

    /// As `instructions_from`, for a text that recordings leave out. `read` also gives warnings.
    #[doc(hidden)]
    pub fn unrecorded_instructions<Fut>(
        mut self,
        name: &'static str,
        heading: &'static str,
        read: impl Fn() -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = (String, Vec<String>)> + Send + 'static,
    {
        let reader = Arc::new(move || read().boxed());
        self.settings.system.blocks.push(Block::Unrecorded { name, heading, reader });
        self
    }

    /// Calls `take` before each prompt and around each call that may change something. It saves the state of what
    /// the tools work on, and gives a name for that.
    #[doc(hidden)]
    pub fn checkpoints_from<Fut>(mut self, take: impl Fn() -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<String, HookError>> + Send + 'static,
    {
        self.settings.checkpoints = Some(Arc::new(move || take().boxed()));
        self
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.tools.push(Slot::local(Arc::new(tool)));
        self
    }

    /// Adds several tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = impl Tool + 'static>) -> Self {
        for tool in tools {
            self = self.tool(tool);
        }
        self
    }

    /// Adds tools that are chosen anew before each step. For hundreds of tools, see [`ToolSearch`](crate::ToolSearch).
    pub fn toolset(mut self, toolset: impl Toolset + 'static) -> Self {
        self.settings.toolsets.push(Box::new(toolset));
        self
    }

    /// Adds another agent as a tool, which takes a `task` and gives the agent's answer.
    ///
    /// It keeps its own model, tools and system prompt, and starts with an empty history. It works under this agent's
    /// approver, mode, hooks, scope and session store, and its steps and cost count towards this agent's limits.
    /// In a stored session, one that is paused, stopped or cut short by those limits goes on when the run is resumed.
    ///
    /// It runs alone and in order, unless it is [read-only](Self::read_only).
    pub fn agent_tool(
        mut self,
        name: impl Into<String>,
        description: impl Into<String>,
        agent: Agent<impl Provider + 'static, impl MemoryStore + 'static>,
    ) -> Self {
        self.tools.push(stand_ins::sub_agent(name.into(), description.into(), agent.parts()));
        self
    }

    /// Lets the model pass the conversation to another agent, with the tool `transfer_to_NAME`.
    ///
    /// The receiver sees the whole conversation, and answers the user itself, with its own system prompt, tools and
    /// model. In a stored session it keeps the conversation, across prompts and crashes, until it hands it on or calls
    /// `transfer_back`. Always run the first agent: the session knows who has it.
    ///
    /// The receiver works under this agent's approver, hooks, [instructions](Self::instructions), limits, scope and
    /// session store. If it has an approver too, both must agree. It uses this agent's memory unless it has its own.
    ///
    /// ```
    /// # use grump_core as grump;
    /// use grump::{Agent, ScriptedProvider};
    /// use serde_json::json;
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let billing = Agent::builder(ScriptedProvider::new().text("You owe nothing.")).system("You do billing.").build()?;
    /// let triage = Agent::builder(ScriptedProvider::new().call("transfer_to_billing", json!({})))
    ///     .hand_off("billing", "For invoices and refunds.", billing)
    ///     .build()?;
    /// let report = triage.run("What do I owe?").await?;
    /// assert_eq!((report.agent.as_deref(), report.text.as_str()), (Some("billing"), "You owe nothing."));
    /// # Ok(()) }
    /// ```
    pub fn hand_off(
        mut self,
        name: impl Into<String>,
        description: impl Into<String>,
        agent: Agent<impl Provider + 'static, impl MemoryStore + 'static>,
    ) -> Self {
        let name = name.into();
        self.settings.hand_offs.insert(name.clone(), agent.parts());
        self.tools.push(stand_ins::hand_off(name, description.into()));
        self
    }

    /// Refuses every mutating call of this agent and those below it, whatever the approver would say.
    ///
    /// As a [sub-agent](Self::agent_tool) it then runs at once with its read-only neighbours, up to 8 at a time.
    pub fn read_only(mut self) -> Self {
        self.settings.is_read_only = true;
        self
    }

    /// Adds a hook.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.settings.hooks.push(Arc::new(hook));
        self
    }

    /// Sets who decides on mutating calls. With nobody, none runs.
    pub fn approver(mut self, approver: impl Approver + 'static) -> Self {
        self.settings.approver = Some(Arc::new(approver));
        self
    }

    /// Gives the agent a memory. This is your yes to its adding memories and replacing them with newer ones. Making a
    /// standing rule or erasing a memory still needs approval.
    pub fn memory<N: MemoryStore>(self, store: N) -> AgentBuilder<P, N> {
        let Self { provider, tools, memory_tools, settings, .. } = self;
        AgentBuilder { provider, memory: Some(store), tools, memory_tools, settings }
    }

    /// Adds a store that runs search and never change, such as a collection of documents. There may be several, with
    /// or without a [`memory`](Self::memory), and they share its budget.
    pub fn read_only_memory(mut self, store: impl MemoryStore + 'static) -> Self {
        self.settings.read_only_memories.push(Arc::new(store));
        self
    }

    /// Sets whether a completed run leaves a note in the memory. By default it does.
    pub fn memory_notes(mut self, are_left: bool) -> Self {
        self.settings.leaves_notes = are_left;
        self
    }

    /// Sets whose memories runs read and write, unless [`Run::scope`](crate::Run::scope) says otherwise.
    pub fn scope(mut self, scope: Scope) -> Self {
        self.settings.scope = scope;
        self
    }

    /// Sets the most tokens in a block of recalled memories. The default is 1,500.
    pub fn memory_budget(mut self, tokens: usize) -> Self {
        self.settings.memory_budget = tokens;
        self
    }

    /// Sets whether the model gets `remember`, `recall` and `forget` when there is a memory. By default it does.
    pub fn memory_tools(mut self, offered: bool) -> Self {
        self.memory_tools = offered;
        self
    }

    /// Journals every session in `store`, so that it can be continued or resumed by id.
    pub fn sessions(mut self, store: impl SessionStore + 'static) -> Self {
        self.settings.sessions = Some(Arc::new(store));
        self
    }

    /// Sets whether a new prompt leaves alive the calls that wait for a decision or a result, or that are approved and
    /// have not run. By default it closes them, with [`Event::CallsClosed`](crate::Event::CallsClosed).
    ///
    /// With this, the model is told that they still wait, and the chat goes on. Once one is answered, the next prompt
    /// or resume runs it and tells the model how it ended. They stay in [`RunReport::pending`](crate::RunReport::pending)
    /// until then, and only [`Mode::Build`](crate::Mode::Build) runs them.
    pub fn keep_waiting_calls(mut self, is_on: bool) -> Self {
        self.settings.keeps_waiting_calls = is_on;
        self
    }

    /// Journals a setting of your own with each session that the agent runs, so that another process can build the
    /// same agent from [`Session::settings`](crate::Session::settings). Never put a key in one.
    pub fn session_setting(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.session_settings.insert(name.into(), value.into());
        self
    }

    /// Gives tools a value of your own, through [`ToolContext::state`](crate::ToolContext::state).
    pub fn state(mut self, value: impl Any + Send + Sync) -> Self {
        self.settings.state.insert(value);
        self
    }

    /// Sets the most model calls in one run. The default is 200.
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.settings.max_steps = steps;
        self
    }

    /// Stops a run before its next model call once it has cost this many US dollars, so it may pass the limit by
    /// one call, or by one for each sub-agent that runs at once. A model whose price is unknown cannot run under a limit.
    /// A [summariser](Self::summarizer) with no price counts at the agent's own.
    pub fn max_cost(mut self, usd: f64) -> Self {
        self.settings.max_cost = Some(usd);
        self
    }

    /// Sets how often a [typed](crate::Run::typed) answer that does not fit goes back to the model. The default is 2.
    pub fn output_retries(mut self, retries: u32) -> Self {
        self.settings.output_retries = retries;
        self
    }

    /// Sets the most tokens in one reply.
    pub fn max_output_tokens(mut self, tokens: u32) -> Self {
        self.settings.template.max_output_tokens = Some(tokens);
        self
    }

    /// Sets the sampling temperature, for models that take one.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.settings.template.temperature = Some(temperature);
        self
    }

    /// Sets [top-p](crate::Request::top_p), for models that take it.
    pub fn top_p(mut self, share: f64) -> Self {
        self.settings.template.top_p = Some(share);
        self
    }

    /// Sets the [seed](crate::Request::seed), for protocols that have one.
    pub fn seed(mut self, seed: u32) -> Self {
        self.settings.template.seed = Some(seed);
        self
    }

    /// Ends each reply before the first of these.
    pub fn stop_sequences(mut self, sequences: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.template.stop_sequences = sequences.into_iter().map(Into::into).collect();
        self
    }

    /// Lets the provider run a tool of its own. This is your yes to every call: no approver, mode or tool hook sees one.
    pub fn provider_tool(mut self, tool: crate::ProviderTool) -> Self {
        if !self.settings.template.provider_tools.contains(&tool) {
            self.settings.template.provider_tools.push(tool);
        }
        self
    }

    /// Names the agent for spans and servers. The model is not told.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = Some(name.into());
        self
    }

    /// Sets how hard the model thinks.
    pub fn effort(mut self, effort: Effort) -> Self {
        self.settings.template.effort = Some(effort);
        self
    }

    /// Sets the model that summarises older rounds when the window fills. The default is the agent's own.
    pub fn summarizer(mut self, light: impl Provider + 'static) -> Self {
        self.settings.summarizer = Some(Arc::new(light));
        self
    }

    /// Sets the window, in tokens, that compaction keeps the history within. The default is the model's. If that is
    /// unknown, compaction waits until the provider refuses a request.
    pub fn context_window(mut self, tokens: u32) -> Self {
        self.settings.context_window = Some(tokens);
        self
    }

    /// Sets whether a long history is compacted. By default it is; if not, the run fails when the window is full.
    pub fn compaction(mut self, is_on: bool) -> Self {
        self.settings.compacts = is_on;
        self
    }

    /// Sets whether `tracing` spans hold prompts, replies, arguments and results. By default they do not.
    pub fn trace_content(mut self, is_on: bool) -> Self {
        self.settings.spans.has_content = is_on;
        self
    }

    /// Sets where the time comes from.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.settings.clock = Arc::new(clock);
        self
    }

    /// Checks the tools and makes the agent.
    pub fn build(self) -> Result<Agent<P, M>, BuildError> {
        let Self { provider, memory, mut tools, memory_tools: offered, mut settings } = self;
        let has_others = !settings.read_only_memories.is_empty();
        if offered && (memory.is_some() || has_others) {
            settings.memory_tools = memory_tools(memory.is_some(), has_others).into_iter().map(memory_slot).collect();
            tools.extend_from_slice(&settings.memory_tools);
        }
        settings.tools = Arc::new(Toolbox::new(tools)?);
        Ok(Agent { provider: Arc::new(provider), memory: memory.map(Arc::new), settings: Arc::new(settings) })
    }
}

fn memory_slot(tool: Arc<dyn Tool>) -> Slot {
    let kind = if tool.spec().name == REMEMBER { SlotKind::Preapproved } else { SlotKind::Local };
    Slot { tool, kind }
}

impl<P: Provider, M> std::fmt::Debug for AgentBuilder<P, M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let model = self.provider.info().name();
        let tools: Vec<_> = self.tools.iter().map(|slot| &slot.tool).collect();
        f.debug_struct("AgentBuilder").field("model", &model).field("tools", &tools).finish_non_exhaustive()
    }
}

/// Why an agent cannot be built. Each variant holds the tool's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Some provider would refuse the name.
    #[error("the tool name {0:?} is not allowed; use up to 64 of A-Z a-z 0-9 _ -, starting with a letter or _")]
    InvalidToolName(String),
    /// The arguments are not an object.
    #[error("the arguments of the tool {0:?} must be an object; use a struct with named fields, or `struct Args {{}}`")]
    InvalidToolSchema(String),
    /// Two tools share the name.
    #[error("two tools are named {0:?}; rename one")]
    DuplicateTool(String),
}
