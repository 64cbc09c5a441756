//! Where goals stand, going by what Temporal itself knows, so that no worker need be up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use grump_core::{SessionError, Sessions, Timestamp};
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::{Memo, WorkflowExecution, WorkflowExecutionStatus};
use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState;
use temporalio_common::protos::temporal::api::workflow::v1::PendingActivityInfo;

use super::payloads::{MEMO, Record};
use super::{Fleet, failed};
use crate::daemon::{DaemonError, GoalState, GoalStatus};

const READS_AT_ONCE: usize = 16;
/// A fault that outlasts this many tries, which take half a minute, is shown.
const QUIET_ATTEMPTS: i32 = 6;

impl Fleet {
    /// Every goal within the namespace's retention, by priority and then age.
    pub async fn list(&self) -> Result<Vec<GoalStatus>, DaemonError> {
        let records = stream::iter(self.records().await?).map(|record| self.with_calls(record.status));
        records.buffered(READS_AT_ONCE).try_collect().await
    }

    /// The goal whose id is or starts with `id`.
    pub async fn get(&self, id: &str) -> Result<GoalStatus, DaemonError> {
        self.with_calls(self.find(id).await?.status).await
    }

    pub(super) async fn find(&self, prefix: &str) -> Result<Record, DaemonError> {
        if let Some(record) = self.describe(self.workflow_id(prefix)).await? {
            return Ok(record);
        }
        let start = prefix.trim().to_ascii_lowercase();
        let wanted = self.workflow_id(&start).to_ascii_lowercase();
        let mut found = self.search("").await?.into_keys().filter(|id| id.to_ascii_lowercase().starts_with(&wanted));
        let record = match (found.next(), found.next()) {
            (Some(id), None) if !start.is_empty() => self.describe(id).await?,
            (_, None) => None,
            _ => return Err(DaemonError::Ambiguous(prefix.to_owned())),
        };
        record.ok_or_else(|| DaemonError::NotFound(prefix.to_owned()))
    }

    pub(super) async fn records(&self) -> Result<Vec<Record>, DaemonError> {
        let reads = stream::iter(self.search("").await?).map(|(id, run)| async move {
            // The search index lags, so it is trusted only where nothing can change.
            match read(&run.memo()) {
                Ok(record) if matches!(record.status.state, GoalState::Done { .. }) => Ok(Some(record)),
                _ => self.describe(id).await,
            }
        });
        let records: Vec<_> = reads.buffer_unordered(READS_AT_ONCE).try_collect().await?;
        let mut records: Vec<_> = records.into_iter().flatten().collect();
        records.sort_by_key(|Record { status, .. }| (Reverse(status.goal.priority), status.goal.created));
        Ok(records)
    }

    /// The latest run of each workflow. `condition` is empty or starts with `AND`.
    pub(super) async fn search(&self, condition: &str) -> Result<BTreeMap<String, WorkflowExecution>, DaemonError> {
        let query = format!("WorkflowType = 'grump-goal' AND TaskQueue = '{}' {condition}", self.settings.task_queue);
        let runs = self.client.list_workflows(query, temporalio_client::WorkflowListOptions::builder().build());
        let mut runs: Vec<_> = runs.try_collect().await.map_err(failed)?;
        runs.sort_by_key(WorkflowExecution::start_time);
        Ok(runs.into_iter().map(|run| (run.id().to_owned(), run)).collect())
    }

    async fn describe(&self, workflow_id: String) -> Result<Option<Record>, DaemonError> {
        let run = match self.handle(workflow_id).describe(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(_)) => return Ok(None),
            run => run.map_err(failed)?,
        };
        let mut record = read(&run.memo())?;
        let state = &mut record.status.state;
        match run.raw().pending_activities.first() {
            _ if state.has_ended() => {}
            // Someone ended it with Temporal's own tools.
            _ if run.close_time().is_some() && run.status() != WorkflowExecutionStatus::ContinuedAsNew => {
                *state = GoalState::Cancelled;
            }
            Some(activity) => *state = state_of(activity),
            // A signal or a timer waits for a worker.
            None if run.raw().pending_workflow_task.is_some() => *state = GoalState::Queued,
            None => {}
        }
        Ok(Some(record))
    }

    /// The goals that wait, as far as the search index knows.
    pub(super) async fn waiting(&self) -> Result<Vec<Record>, DaemonError> {
        let runs = self.search("AND ExecutionStatus = 'Running'").await?;
        let records = runs.values().filter_map(|run| read(&run.memo()).ok());
        Ok(records.filter(|record| matches!(record.status.state, GoalState::Waiting { .. })).collect())
    }

    /// Reads the calls that wait from the journal.
    pub(super) async fn with_calls(&self, mut status: GoalStatus) -> Result<GoalStatus, DaemonError> {
        if let GoalState::Waiting { pending } = &mut status.state {
            match Sessions::new(self.sessions.clone()).get(&status.goal.session()).await {
                // A deleted or damaged journal must not hide the other goals.
                Err(SessionError::NotFound(_) | SessionError::Damaged(_)) => {}
                session => *pending = session?.pending,
            }
        }
        Ok(status)
    }
}

fn read(memo: &Memo) -> Result<Record, DaemonError> {
    memo.get(MEMO).map_err(failed)?.ok_or_else(|| DaemonError::Temporal("a goal's workflow has no memo".into()))
}

fn state_of(activity: &PendingActivityInfo) -> GoalState {
    match (&activity.last_failure, &activity.next_attempt_schedule_time) {
        _ if activity.state() == PendingActivityState::Started => GoalState::Running,
        (Some(failure), Some(next)) if activity.attempt > QUIET_ATTEMPTS => GoalState::Retrying {
            reason: failure.message.clone(),
            at: Timestamp::from_unix_millis(next.seconds.saturating_mul(1000)),
        },
        _ => GoalState::Queued,
    }
}
