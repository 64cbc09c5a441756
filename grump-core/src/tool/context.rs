//! What a tool knows about the run that called it.

use std::any::Any;
use std::sync::Arc;

use crate::outbox::Outbox;
use crate::{CancelToken, Event};

/// The caller's own values, one of each type. A later one hides an earlier one.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallerState(Vec<Arc<dyn Any + Send + Sync>>);

impl CallerState {
    pub(crate) fn insert(&mut self, value: impl Any + Send + Sync) {
        self.0.push(Arc::new(value));
    }

    pub(crate) fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().rev().find_map(|value| value.downcast_ref())
    }

    /// Adds a parent's values, behind its own.
    pub(crate) fn inherit(&mut self, parent: &Self) {
        self.0.splice(..0, parent.0.iter().cloned());
    }
}

/// A tool's view of its run. The default belongs to no run, for calling a tool in a test.
#[derive(Clone, Debug, Default)]
pub struct ToolContext {
    pub(crate) session: String,
    pub(crate) call_id: String,
    pub(crate) state: CallerState,
    pub(crate) cancel: CancelToken,
    pub(crate) outbox: Option<Outbox>,
}

impl ToolContext {
    /// The session's id.
    pub fn session(&self) -> &str {
        &self.session
    }

    /// The call's id, which is unique in the session.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// The value of this type that was given to [`Run::state`](crate::Run::state) or else to
    /// [`AgentBuilder::state`](crate::AgentBuilder::state).
    pub fn state<T: Any>(&self) -> Option<&T> {
        self.state.get()
    }

    /// Adds a value for [`state`](Self::state).
    #[must_use]
    pub fn with_state(mut self, value: impl Any + Send + Sync) -> Self {
        self.state.insert(value);
        self
    }

    /// Cancelled when the run is cancelled, dropped or over. Work on other threads should watch it.
    pub fn cancel_token(&self) -> &CancelToken {
        &self.cancel
    }

    /// Tells whoever watches the run how the call is going. The model does not see it.
    pub fn progress(&self, text: impl Into<String>) {
        if let Some(outbox) = &self.outbox {
            outbox.send(Event::ToolProgress { call_id: self.call_id.clone(), text: text.into() });
        }
    }
}
