//! What grump's own testing tools put around a run: a probe that watches it, or a script that stands in for the world.

mod calls;
mod replay;
mod script;
mod store;

use std::sync::Arc;

use async_trait::async_trait;
pub use replay::{Comparer, Replay, Stopped};
pub(super) use script::Script;

pub use crate::session::journals::{Exchange, Journals};
use crate::{Entry, Provider, Run, SessionStore, ToolCall};

/// It goes along to sub-agents.
#[derive(Clone, Default)]
pub(super) struct Harness {
    pub(super) probe: Option<Arc<dyn Probe>>,
    pub(super) script: Option<Arc<Script>>,
}

/// Sees what a run does. A crash is a call of one of these that never returns.
#[async_trait]
pub trait Probe: Send + Sync {
    async fn before_entry(&self);

    /// The store has acknowledged it.
    async fn after_entry(&self, session: &str, entry: &Entry);

    /// A tool is about to run, and may change something.
    fn before_mutation(&self, call: &ToolCall);

    fn wrap(self: Arc<Self>, provider: Arc<dyn Provider>) -> Arc<dyn Provider>;
}

#[doc(hidden)]
impl Run {
    pub fn probed(mut self, probe: Arc<dyn Probe>) -> Self {
        self.harness.probe = Some(probe);
        self
    }

    pub fn session_store(&self) -> Option<Arc<dyn SessionStore>> {
        self.agent.settings.sessions.clone()
    }

    /// The id of its session, which is made up now if it has none.
    pub fn settle_session(&mut self) -> String {
        self.session.get_or_insert_with(crate::session::new_session_id).clone()
    }

    /// The same run once more, or with `is_resumed` its resumption.
    pub fn again(&self, is_resumed: bool) -> Self {
        let mut run = Self::new(self.agent.clone(), self.prompt.clone().filter(|_| !is_resumed));
        if !is_resumed {
            run.history.clone_from(&self.history);
            run.tool_choice = self.tool_choice.clone();
        }
        Self {
            overrides: self.overrides.clone(),
            approver: self.approver.clone(),
            tools: self.tools.clone(),
            session: self.session.clone(),
            scope: self.scope.clone(),
            mode: self.mode,
            state: self.state.clone(),
            harness: self.harness.clone(),
            ..run
        }
    }
}
