//! What a workflow has a worker do.

use std::error::Error;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use grump_core::{AgentError, CancelToken, MemoryError, MemoryErrorKind, RunError, SessionError, Sessions, Timestamp};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::FleetBuilder;
use super::folders;
use super::payloads::{CallDecision, excerpt, fingerprint, slim};
use crate::daemon::{GoalState, GoalStatus, Progress, Worker, after};

pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);

type Fault = Box<dyn Error + Send + Sync>;

pub(crate) struct Activities {
    pub(super) worker: Worker,
    pub(super) sessions: Sessions,
    pub(super) settings: FleetBuilder,
}

#[activities]
impl Activities {
    /// Takes a goal to its next pause.
    #[activity(name = "grump-work")]
    pub(crate) async fn work(
        self: Arc<Self>,
        ctx: ActivityContext,
        status: GoalStatus,
    ) -> Result<Progress, ActivityError> {
        let cancel = CancelToken::new();
        let progress = with_heartbeat(&ctx, &cancel, self.advance(&status, &cancel)).await;
        let (state, failures) = match &progress {
            Ok(progress) => after(progress.clone(), status.failures, Timestamp::now()),
            Err(reason) => (GoalState::Retrying { reason: reason.clone(), at: Timestamp::now() }, status.failures),
        };
        // A goal that stays held is not news.
        if state != status.state || state == GoalState::Queued {
            (self.settings.watcher)(&GoalStatus { state, failures, ..status });
        }
        reply(progress)
    }

    /// Writes a decision to the journal. Calls that no longer wait are passed over, so it may be repeated.
    #[activity(name = "grump-decide")]
    pub(crate) async fn decide(
        self: Arc<Self>,
        ctx: ActivityContext,
        decided: CallDecision,
    ) -> Result<Progress, ActivityError> {
        let decide = async {
            let pending = self.sessions.get(&decided.session).await?.pending;
            for request in pending.iter().filter(|request| decided.calls.contains(&fingerprint(request))) {
                self.sessions.decide(request, decided.decision.clone()).await?;
            }
            Ok(Progress::Interrupted)
        };
        reply(with_heartbeat(&ctx, &CancelToken::new(), decide).await)
    }
}

impl Activities {
    async fn advance(&self, status: &GoalStatus, cancel: &CancelToken) -> Result<Progress, Fault> {
        let folders = folders::of(&status.goal, self.settings.folder.clone()).await?;
        let worker = self.worker.clone().in_folders(folders.clone());
        if let GoalState::Held { reason } = &status.state
            && worker.is_at_cap().await?
        {
            return Ok(Progress::Held(reason.clone()));
        }
        let _lease = folders.lease(&status.goal).await?.ok_or_else(|| SessionError::Busy(status.goal.session()))?;
        (self.settings.watcher)(&GoalStatus { state: GoalState::Running, ..status.clone() });
        worker.try_work(&status.goal, cancel).await
    }
}

/// Heartbeats while `work` runs, and cancels it when the goal ends, the activity times out or the worker stops.
/// An error is a fault that will pass, after which Temporal tries again.
async fn with_heartbeat(
    ctx: &ActivityContext,
    cancel: &CancelToken,
    work: impl Future<Output = Result<Progress, Fault>>,
) -> Result<Progress, String> {
    let mut work = pin!(AssertUnwindSafe(work).catch_unwind());
    let mut beats = tokio::time::interval(HEARTBEAT / 2);
    let ended = loop {
        tokio::select! {
            ended = &mut work => break ended,
            () = ctx.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
            _ = beats.tick() => ctx.record_heartbeat(()).await.map_err(|error| error.to_string())?,
        }
    };
    match ended.unwrap_or_else(|_| Err("the worker panicked".into())) {
        Ok(progress) => Ok(progress),
        Err(fault) if is_transient(&fault) => Err(fault.to_string()),
        Err(fault) => Ok(Progress::Error(fault.to_string())),
    }
}

fn reply(progress: Result<Progress, String>) -> Result<Progress, ActivityError> {
    progress.map(slim).map_err(|reason| ActivityError::application(ApplicationFailure::new(excerpt(&reason))))
}

/// A store that is restarting, or a session that its last worker has yet to let go, is no failure of the goal.
fn is_transient(fault: &Fault) -> bool {
    let session = match fault.downcast_ref::<RunError>().map(|error| &error.cause) {
        Some(AgentError::Session(error)) => Some(error),
        _ => fault.downcast_ref(),
    };
    matches!(session, Some(SessionError::Busy(_) | SessionError::Storage(_)))
        || fault.downcast_ref::<MemoryError>().is_some_and(|error| error.kind() == MemoryErrorKind::Storage)
}
