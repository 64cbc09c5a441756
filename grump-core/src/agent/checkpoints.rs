//! Saving what the tools work on, so that a rewind can tell the agent's changes from anybody else's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::BoxFuture;

use super::journal::Journal;
use crate::outbox::Outbox;
use crate::session::Fact;
use crate::{AgentError, CancelToken, HookError};

pub(super) type TakeCheckpoint = Arc<dyn Fn() -> BoxFuture<'static, Result<String, HookError>> + Send + Sync>;

/// One run's checkpoints. After a failure, which is only a warning, the run takes no more.
pub(super) struct Checkpointer {
    take: Option<TakeCheckpoint>,
    has_failed: AtomicBool,
    cancel: CancelToken,
}

impl Checkpointer {
    pub(super) fn new(take: Option<TakeCheckpoint>, cancel: CancelToken) -> Self {
        Self { take, has_failed: AtomicBool::new(false), cancel }
    }

    pub(super) async fn before(&self, outbox: &Outbox) -> Option<String> {
        self.take.as_ref()?;
        self.cancel.guard(self.take(outbox)).await?
    }

    /// Also after a cancel, since a call that was cut short may have changed something.
    pub(super) async fn after(
        &self,
        before: Option<String>,
        call_ids: Vec<String>,
        journal: &mut Journal,
    ) -> Result<(), AgentError> {
        let Some(before) = before else { return Ok(()) };
        match self.take(journal.outbox()).await {
            Some(after) if after != before => journal.record(Fact::Changed { call_ids, before, after }).await,
            _ => Ok(()),
        }
    }

    async fn take(&self, outbox: &Outbox) -> Option<String> {
        let take = self.take.as_ref().filter(|_| !self.has_failed.load(Ordering::Relaxed))?;
        match take().await {
            Ok(name) => Some(name),
            Err(error) => {
                self.has_failed.store(true, Ordering::Relaxed);
                outbox.warn(format!("a rewind will not take back this run's changes to files: {error}"));
                None
            }
        }
    }
}
