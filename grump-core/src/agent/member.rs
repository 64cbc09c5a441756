//! The agent that has the conversation, with all that the run adds to it.

use std::sync::Arc;

use super::harness::Harness;
use super::instructions::{Computed, Resolved};
use super::recall::Recall;
use super::toolbox::{Slot, Toolbox};
use super::{Parts, Settings, stand_ins};
use crate::approvers::Both;
use crate::hook::{Hooks, contain};
use crate::memory::MemoryAccess;
use crate::outbox::Outbox;
use crate::session::{AgentPath, HandOff, Round, State};
use crate::tool::CallerState;
use crate::wording::REMEMBER;
use crate::{AgentError, Approver, DenyAll, Hook, HookContext, Message, Origin, Provider, ProviderTool, Scope, Tool};

/// The agent that is run, those that it can hand off to, and what they all work under.
pub(super) struct Team {
    /// With the run's own model, if it has one.
    pub(super) first: Parts,
    pub(super) approver: Option<Arc<dyn Approver>>,
    pub(super) session: String,
    pub(super) prompt_number: u32,
    pub(super) scope: Scope,
    /// A parent's, which come before the team's own.
    pub(super) inherited_hooks: Vec<Arc<dyn Hook>>,
    pub(super) inherited_state: CallerState,
    pub(super) inherits_read_only: bool,
    pub(super) run_state: CallerState,
    pub(super) run_tools: Vec<Arc<dyn Tool>>,
    pub(super) run_instructions: Vec<String>,
    pub(super) only_tools: Option<Vec<String>>,
    pub(super) harness: Harness,
}

pub(super) struct Member {
    pub(super) path: AgentPath,
    pub(super) provider: Arc<dyn Provider>,
    pub(super) settings: Arc<Settings>,
    pub(super) hooks: Arc<Hooks>,
    pub(super) approver: Arc<dyn Approver>,
    pub(super) recall: Option<Recall>,
    pub(super) is_read_only: bool,
    /// Those that it has at every step.
    pub(super) fixed_tools: Arc<Toolbox>,
    only_tools: Option<Vec<String>>,
    computed_instructions: Vec<Computed>,
    run_instructions: Vec<String>,
}

impl Team {
    /// The agent at `path`. If a hand-off on the way no longer exists, it is the last one that does.
    pub(super) fn member(&self, path: &[String]) -> Result<Member, AgentError> {
        let mut line = vec![&self.first];
        let mut agent = &self.first;
        for name in path {
            let Some(next) = agent.settings.hand_offs.get(name) else { break };
            line.push(next);
            agent = next;
        }
        let mut hooks = self.inherited_hooks.clone();
        let mut state = self.inherited_state.clone();
        let mut computed_instructions = Vec::new();
        for agent in &line {
            computed_instructions.extend_from_slice(&agent.settings.system.computed);
            hooks.extend(agent.settings.hooks.iter().cloned());
            state.extend(&agent.settings.state);
        }
        state.extend(&self.run_state);

        let keeper = line.iter().rev().find(|agent| agent.memory.is_some()).copied();
        let keeper = keeper.or(line.iter().rev().find(|agent| !agent.settings.read_only_memories.is_empty()).copied());
        let memory = keeper.map(|keeper| self.memory_of(keeper, &line));
        if let Some(memory) = &memory {
            state.insert(memory.clone());
        }
        let cx = HookContext {
            session: self.session.clone(),
            scope: self.scope.clone(),
            state,
            has_only_named_tools: self.only_tools.is_some(),
            called_tools: Vec::new(),
        };
        let fixed_tools = self.fixed_tools(agent, keeper, line.len() > 1)?;
        let recall = memory.filter(|_| self.harness.script.is_none()).map(|access| Recall {
            offers_remember: access.own.is_some() && fixed_tools.get(REMEMBER).is_some(),
            leaves_notes: keeper.is_some_and(|keeper| keeper.settings.leaves_notes),
            access,
        });
        Ok(Member {
            path: path[..line.len() - 1].to_vec(),
            provider: match self.harness.probe.clone() {
                Some(probe) => probe.wrap(agent.provider.clone()),
                None => agent.provider.clone(),
            },
            settings: agent.settings.clone(),
            hooks: Arc::new(Hooks { all: hooks, cx }),
            approver: self.approver_for(&line[1..]),
            computed_instructions,
            recall,
            is_read_only: self.inherits_read_only || line.iter().any(|agent| agent.settings.is_read_only),
            fixed_tools,
            only_tools: self.only_tools.clone(),
            run_instructions: self.run_instructions.clone(),
        })
    }

    /// A receiver's own rules hold as well as the first agent's.
    fn approver_for(&self, receivers: &[&Parts]) -> Arc<dyn Approver> {
        if let Some(script) = &self.harness.script {
            return script.clone();
        }
        let own = receivers.iter().filter_map(|agent| agent.settings.approver.clone());
        let all = self.approver.clone().into_iter().chain(own);
        all.reduce(|outer, inner| Arc::new(Both { inner, outer })).unwrap_or_else(|| Arc::new(DenyAll))
    }

    fn memory_of(&self, keeper: &Parts, line: &[&Parts]) -> MemoryAccess {
        MemoryAccess {
            own: keeper.memory.clone(),
            read_only: line.iter().flat_map(|agent| &agent.settings.read_only_memories).cloned().collect(),
            scope: self.scope.clone(),
            session: self.session.clone(),
            prompt_number: self.prompt_number,
            budget: keeper.settings.memory_budget,
            clock: self.first.settings.clock.clone(),
            gave_documents: Arc::default(),
        }
    }

    /// `keeper` is the agent whose memory it uses.
    fn fixed_tools(&self, agent: &Parts, keeper: Option<&Parts>, was_handed: bool) -> Result<Arc<Toolbox>, AgentError> {
        let own = &agent.settings.tools;
        if !was_handed && self.run_tools.is_empty() && self.only_tools.is_none() {
            return Ok(own.clone());
        }
        let mut slots = own.slots().to_vec();
        if was_handed {
            let memory_tools = keeper.into_iter().flat_map(|keeper| &keeper.settings.memory_tools);
            slots.extend(memory_tools.filter(|slot| own.get(slot.name()).is_none()).cloned());
            slots.push(stand_ins::hand_back());
        }
        slots.extend(self.run_tools.iter().cloned().map(Slot::local));
        toolbox(slots, self.only_tools.as_deref())
    }
}

impl Member {
    pub(super) fn has_changing_tools(&self) -> bool {
        !self.settings.toolsets.is_empty() || self.only_tools.is_some()
    }

    pub(super) fn provider_tools(&self) -> Vec<ProviderTool> {
        let is_named =
            |tool: &&ProviderTool| self.only_tools.iter().all(|only| only.iter().any(|name| name == tool.name()));
        self.settings.template.provider_tools.iter().filter(is_named).cloned().collect()
    }

    /// The tools for the step that follows `messages`, or for a round of an earlier run that is still `open`.
    pub(super) async fn tools(
        &self,
        messages: &[Arc<Message>],
        open: Option<&Round>,
    ) -> Result<Arc<Toolbox>, AgentError> {
        if self.settings.toolsets.is_empty() {
            return Ok(self.fixed_tools.clone());
        }
        let mut slots = self.fixed_tools.slots().to_vec();
        let called_tools = open.into_iter().flat_map(Round::open_calls).map(|(call, _)| call.name.clone()).collect();
        let cx = HookContext { called_tools, ..self.hooks.cx.clone() };
        for toolset in &self.settings.toolsets {
            let tools = contain(async { toolset.tools(messages, &cx).await }).await;
            slots.extend(tools.map_err(AgentError::of_hook)?.into_iter().map(Slot::local));
        }
        toolbox(slots, self.only_tools.as_deref())
    }

    pub(super) async fn instructions(&self, outbox: &Outbox) -> Result<Resolved<'_>, AgentError> {
        self.settings.system.resolve(&self.computed_instructions, &self.run_instructions, &self.hooks.cx, outbox).await
    }

    /// What gives it the conversation. The memories that the session began with go along.
    pub(super) async fn take_over(&self, state: &State, outbox: &Outbox) -> Result<HandOff, AgentError> {
        let memories = state.system.iter().filter(|part| part.origin() == Origin::Memory).cloned();
        let system = self.instructions(outbox).await?.system().into_iter().chain(memories).collect();
        Ok(HandOff { to: self.path.clone(), system })
    }
}

fn toolbox(mut slots: Vec<Slot>, only: Option<&[String]>) -> Result<Arc<Toolbox>, AgentError> {
    if let Some(names) = only {
        slots.retain(|slot| names.iter().any(|name| name == slot.name()));
    }
    Toolbox::new(slots).map(Arc::new).map_err(|error| AgentError::invalid(error.to_string()))
}
