//! What a tool knows about the run that called it.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;

use super::overlay::Overlay;
use crate::outbox::Outbox;
use crate::{CancelToken, Event, Scope};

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

    /// Adds values that hide its own.
    pub(crate) fn extend(&mut self, later: &Self) {
        self.0.extend(later.0.iter().cloned());
    }
}

/// A tool's view of its run. The default belongs to no run, for calling a tool in a test.
#[derive(Clone, Debug, Default)]
pub struct ToolContext {
    pub(crate) session: String,
    pub(crate) call_id: String,
    pub(crate) scope: Scope,
    pub(crate) state: CallerState,
    pub(crate) cancel: CancelToken,
    pub(crate) is_read_only: bool,
    pub(crate) outbox: Option<Outbox>,
    pub(crate) drafts: Overlay<Arc<dyn Any + Send + Sync>>,
    pub(crate) memos: Overlay<Value>,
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

    /// Whom the run is for. See [`Run::scope`](crate::Run::scope).
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Sets the [`scope`](Self::scope), for a test.
    #[must_use]
    pub fn with_scope(mut self, scope: Scope) -> Self {
        self.scope = scope;
        self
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

    /// Whether the run's mode, or the agent, forbids changes.
    #[doc(hidden)]
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// Gives the run's watcher an [`Event::Warning`].
    #[doc(hidden)]
    pub fn warn(&self, message: impl Into<String>) {
        if let Some(outbox) = &self.outbox {
            outbox.warn(message.into());
        }
    }

    /// In [`Tool::prepare`](crate::Tool::prepare): says what this call would make of the thing named `key`, such as a
    /// file or a balance. If the call then waits for approval, later calls of the same reply get that
    /// [draft](Self::draft).
    pub fn set_draft(&self, key: impl Into<String>, value: impl Any + Send + Sync) {
        self.drafts.set(key.into(), Arc::new(value));
    }

    /// In [`Tool::prepare`](crate::Tool::prepare): what the calls that wait ahead of this one would make of the thing
    /// named `key`. Preview from that, and one approval of the whole batch still holds when its calls run in turn.
    ///
    /// There is never a draft when the call is about to run.
    pub fn draft<T: Any + Send + Sync>(&self, key: &str) -> Option<Arc<T>> {
        self.drafts.committed(key)?.downcast().ok()
    }

    /// Keeps a small value with the session. It is journalled with this call's result.
    #[doc(hidden)]
    pub fn set_memo(&self, key: impl Into<String>, value: Value) {
        self.memos.set(key.into(), value);
    }

    /// What a finished call of this session, in any process, kept under `key`.
    #[doc(hidden)]
    pub fn memo(&self, key: &str) -> Option<Value> {
        self.memos.committed(key)
    }
}
