//! What any process can do to a fleet's goals, with no model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use grump_core::{SessionStore, Sessions, mask_secrets};
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{
    Client, WorkflowHandle, WorkflowIdConflictPolicy, WorkflowIdReusePolicy, WorkflowStartOptions,
};
use temporalio_common::Priority;

use super::payloads::{Record, Ticket, excerpt, fingerprint};
use super::workflow::{GoalWorkflow, memo};
use super::{FleetBuilder, failed, folders};
use crate::daemon::{Cleaned, DaemonError, Goal, GoalState, GoalStatus, check_ended, wrong_state};

/// Only a worker can answer a query, and none may be up.
const QUERY_LIMIT: Duration = Duration::from_secs(3);
const INDEX_LIMIT: Duration = Duration::from_secs(5);

/// The goals of one Temporal task queue. It does what a [`Daemon`](crate::daemon::Daemon) does, for many machines.
#[derive(Clone)]
pub struct Fleet {
    pub(super) client: Client,
    pub(super) sessions: Arc<dyn SessionStore>,
    pub(super) settings: FleetBuilder,
}

impl Fleet {
    /// Queues a goal and gives its id. Temporal has five priorities, so one past -2 or 2 counts as that.
    pub async fn add(&self, goal: Goal) -> Result<String, DaemonError> {
        goal.validate()?;
        if goal.check.iter().chain(&goal.setup).chain([&goal.text]).any(|text| mask_secrets(text) != *text) {
            let problem = "the goal or one of its commands seems to hold a key, which Temporal would keep as plain text; take it out";
            return Err(DaemonError::InvalidGoal(problem.into()));
        }
        let id = goal.id.clone();
        let record = Record { status: GoalStatus::queued(goal), pauses: 0 };
        self.start(record, WorkflowIdReusePolicy::RejectDuplicate, WorkflowIdConflictPolicy::Fail).await?;
        // The search index lags, and a `list` or `run_once` that follows should find the goal.
        let indexed = async {
            let condition = format!("AND WorkflowId = '{}'", self.workflow_id(&id));
            while self.search(&condition).await.is_ok_and(|found| found.is_empty()) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let _ = tokio::time::timeout(INDEX_LIMIT, indexed).await;
        Ok(id)
    }

    /// Allows the calls that wait in `seen`, and no others. Of two decisions on the same calls, the first stands.
    pub async fn approve(&self, seen: &GoalStatus) -> Result<GoalStatus, DaemonError> {
        let ticket = self.ticket(seen, "").await?;
        let handle = self.handle(self.workflow_id(&seen.goal.id));
        handle.signal(GoalWorkflow::approve, ticket, Default::default()).await.map_err(failed)?;
        Ok(GoalStatus { state: GoalState::Queued, ..seen.clone() })
    }

    /// Refuses the calls that wait in `seen`. The model is told the reason.
    pub async fn deny(&self, seen: &GoalStatus, reason: &str) -> Result<GoalStatus, DaemonError> {
        let ticket = self.ticket(seen, reason).await?;
        let handle = self.handle(self.workflow_id(&seen.goal.id));
        handle.signal(GoalWorkflow::deny, ticket, Default::default()).await.map_err(failed)?;
        Ok(GoalStatus { state: GoalState::Queued, ..seen.clone() })
    }

    /// Stops a goal within seconds, and keeps its worktree and branch. If no worker is up, the goal does not show as
    /// cancelled until one is.
    pub async fn cancel(&self, id: &str) -> Result<GoalStatus, DaemonError> {
        let status = self.find(id).await?.status;
        match status.state {
            GoalState::Cancelled => return Ok(status),
            ref state if state.has_ended() => return Err(wrong_state(&status, "cancel")),
            _ => {}
        }
        let handle = self.handle(self.workflow_id(&status.goal.id));
        handle.signal(GoalWorkflow::cancel, (), Default::default()).await.map_err(failed)?;
        // A query is answered after the signal has been handled.
        match tokio::time::timeout(QUERY_LIMIT, handle.query(GoalWorkflow::state, (), Default::default())).await {
            Ok(Ok(record)) => self.with_calls(record.status).await,
            _ => self.get(&status.goal.id).await,
        }
    }

    /// Queues a parked, cancelled or retrying goal, to go on from where it stopped.
    pub async fn retry(&self, id: &str) -> Result<GoalStatus, DaemonError> {
        let mut record = self.find(id).await?;
        record.status.state = record.status.renew()?;
        let status = record.status.clone();
        self.start(record, WorkflowIdReusePolicy::AllowDuplicate, WorkflowIdConflictPolicy::TerminateExisting).await?;
        Ok(status)
    }

    /// As [`Daemon::clean`](crate::daemon::Daemon::clean), for the goals within the namespace's retention whose
    /// repositories this machine has mounted. Their reports go on naming the worktrees.
    pub async fn clean(&self, id: Option<&str>) -> Result<Vec<Cleaned>, DaemonError> {
        let goals = match id {
            Some(id) => vec![check_ended(self.find(id).await?.status)?],
            None => self.records().await?.into_iter().map(|record| record.status).collect(),
        };
        let mut cleaned = Vec::new();
        for GoalStatus { goal, .. } in goals.into_iter().filter(|status| status.state.has_ended()) {
            let folders = match folders::of(&goal, self.settings.folder.clone()).await {
                Err(_) if id.is_none() => continue,
                found => found?,
            };
            if let Some(_lease) = folders.lease(&goal).await? {
                cleaned.extend(folders.clean(&goal).await?);
            }
        }
        Ok(cleaned)
    }

    /// Wakes a goal whose calls were answered in its session, where any process can do so without Temporal.
    pub(super) async fn wake_if_answered(&self, Record { status, pauses }: &Record) -> Result<(), DaemonError> {
        if !matches!(status.state, GoalState::Waiting { .. }) {
            return Ok(());
        }
        let session = Sessions::new(self.sessions.clone()).get(&status.goal.session()).await;
        if session.is_ok_and(|session| session.is_ready && session.pending.is_empty()) {
            // A ticket with no calls decides nothing, and one for an earlier pause is ignored.
            let ticket = Ticket { pause: *pauses, calls: Vec::new(), reason: String::new() };
            let handle = self.handle(self.workflow_id(&status.goal.id));
            handle.signal(GoalWorkflow::approve, ticket, Default::default()).await.map_err(failed)?;
        }
        Ok(())
    }

    async fn start(
        &self,
        record: Record,
        if_closed: WorkflowIdReusePolicy,
        if_open: WorkflowIdConflictPolicy,
    ) -> Result<(), DaemonError> {
        let Goal { id, priority, .. } = record.status.goal.clone();
        let options = WorkflowStartOptions::new(self.settings.task_queue.clone(), self.workflow_id(&id))
            .id_reuse_policy(if_closed)
            .id_conflict_policy(if_open)
            .priority(Priority::builder().priority_key((3 - priority.clamp(-2, 2)).unsigned_abs()).build())
            .memo(memo(&record))
            .build();
        match self.client.start_workflow(GoalWorkflow::run, record, options).await {
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                Err(DaemonError::InvalidGoal(format!("the goal {id} is already in the queue")))
            }
            started => started.map(drop).map_err(failed),
        }
    }

    async fn ticket(&self, seen: &GoalStatus, reason: &str) -> Result<Ticket, DaemonError> {
        let GoalState::Waiting { pending } = &seen.state else { return Err(wrong_state(seen, "decide")) };
        let Record { status, pauses } = self.find(&seen.goal.id).await?;
        if self.with_calls(status).await?.state != seen.state {
            return Err(DaemonError::WrongState(format!("the goal {} has moved on; look at it again", seen.goal.id)));
        }
        Ok(Ticket { pause: pauses, calls: pending.iter().map(fingerprint).collect(), reason: excerpt(reason) })
    }

    pub(super) fn workflow_id(&self, goal: &str) -> String {
        format!("{}:{goal}", self.settings.task_queue)
    }

    pub(super) fn handle(&self, workflow_id: String) -> WorkflowHandle<Client, GoalWorkflow> {
        self.client.get_workflow_handle(workflow_id)
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet").field("settings", &self.settings).finish_non_exhaustive()
    }
}
