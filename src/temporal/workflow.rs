//! A goal's life, as a workflow. Running goals are replayed through this code, so a change to the order of its
//! activities, timers or memos needs `WorkflowContext::patched`.

use std::time::{Duration, UNIX_EPOCH};

use futures::FutureExt;
use grump_core::{Decision, Timestamp};
use temporalio_common::{MemoValues, RetryPolicy};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, ContinueAsNewOptions, MemoValue, SyncWorkflowContext, WorkflowContext,
    WorkflowContextView, WorkflowResult,
};

use super::activities::Activities;
use super::payloads::{CallDecision, MEMO, Record, Ticket, excerpt};
use crate::daemon::{GoalState, Progress, after};

/// How long a worker may be silent before its goal goes to another.
const HEARTBEAT_LIMIT: Duration = Duration::from_secs(15);
/// Temporal demands a limit. Past it the run stops, and the next try goes on from the journal.
const STRETCH_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);
const HELD_WAIT: Duration = Duration::from_secs(60);
/// Workers cache no workflows, so each step replays the history. This keeps that short.
const MAX_HISTORY_EVENTS: u32 = 100;

#[workflow]
pub(crate) struct GoalWorkflow {
    record: Record,
    decided: Option<CallDecision>,
    is_cancelled: bool,
}

#[workflow_methods]
impl GoalWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, record: Record) -> Self {
        Self { record, decided: None, is_cancelled: false }
    }

    #[run(name = "grump-goal")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let mut record = ctx.state(|goal| goal.record.clone());
        while !record.status.state.has_ended() {
            let is_long = ctx.history_length() > MAX_HISTORY_EVENTS || ctx.continue_as_new_suggested();
            if is_long && ctx.state(|goal| goal.decided.is_none() && !goal.is_cancelled) {
                let options = ContinueAsNewOptions::builder().memo(memo(&record)).build();
                ctx.continue_as_new(record.clone(), options)?;
            }
            // An activity that is left behind learns at its next heartbeat that the workflow has ended.
            let next = select! {
                _ = ctx.wait_condition(|goal: &Self| goal.is_cancelled) => None,
                next = step(ctx, record.clone()).fuse() => Some(next),
            };
            match next {
                Some(next) => record = next,
                None => record.status.state = GoalState::Cancelled,
            }
            ctx.state_mut(|goal| {
                goal.record = record.clone();
                goal.decided = None;
            });
            ctx.upsert_memo([(MEMO, Some(MemoValue::new(record.clone())))]).map_err(ApplicationFailure::new)?;
        }
        Ok(())
    }

    #[signal]
    pub(crate) fn approve(&mut self, _ctx: &mut SyncWorkflowContext<Self>, ticket: Ticket) {
        self.accept(ticket, Decision::Allow);
    }

    #[signal]
    pub(crate) fn deny(&mut self, _ctx: &mut SyncWorkflowContext<Self>, ticket: Ticket) {
        let decision = Decision::deny(&ticket.reason);
        self.accept(ticket, decision);
    }

    #[signal]
    pub(crate) fn cancel(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _nothing: ()) {
        self.is_cancelled = true;
    }

    #[query]
    pub(crate) fn state(&self, _ctx: &WorkflowContextView) -> Record {
        let mut record = self.record.clone();
        if self.decided.is_some() {
            record.status.state = GoalState::Queued;
        }
        record
    }
}

impl GoalWorkflow {
    /// The first decision on a pause stands. One that is late or repeated changes nothing.
    fn accept(&mut self, ticket: Ticket, decision: Decision) {
        let Record { status, pauses } = &self.record;
        if matches!(status.state, GoalState::Waiting { .. }) && ticket.pause == *pauses {
            self.decided.get_or_insert(CallDecision { session: status.goal.session(), calls: ticket.calls, decision });
        }
    }
}

async fn step(ctx: &WorkflowContext<GoalWorkflow>, mut record: Record) -> Record {
    let status = &mut record.status;
    let progress = match status.state {
        GoalState::Waiting { .. } => {
            let _ = ctx.wait_condition(|goal| goal.decided.is_some()).await;
            match ctx.state(|goal| goal.decided.clone()) {
                Some(decided) => ctx.execute_activity(Activities::decide, decided, options()).await,
                None => Ok(Progress::Interrupted),
            }
        }
        GoalState::Retrying { at, .. } => {
            ctx.timer(at.since(now(ctx)).max(Duration::from_secs(1))).await;
            Ok(Progress::Interrupted)
        }
        GoalState::Held { .. } => {
            ctx.timer(HELD_WAIT).await;
            ctx.execute_activity(Activities::work, status.clone(), options()).await
        }
        _ => ctx.execute_activity(Activities::work, status.clone(), options()).await,
    };
    let progress = progress.unwrap_or_else(|error| Progress::Error(excerpt(&error.to_string())));
    record.pauses += u32::from(matches!(progress, Progress::Waiting(_)));
    (status.state, status.failures) = after(progress, status.failures, now(ctx));
    record
}

/// Temporal tries again without end after a lost worker or a passing fault, which the goal's failures do not count.
fn options() -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(STRETCH_LIMIT)
        .heartbeat_timeout(HEARTBEAT_LIMIT)
        .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_RETRY_WAIT).build())
        // Otherwise it could pass goals of a higher priority.
        .do_not_eagerly_execute(true)
        .build()
}

fn now(ctx: &WorkflowContext<GoalWorkflow>) -> Timestamp {
    let since_epoch = ctx.workflow_time().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    Timestamp::from_unix_millis(since_epoch.as_millis().try_into().unwrap_or_default())
}

pub(super) fn memo(record: &Record) -> MemoValues {
    let mut memo = MemoValues::new();
    memo.insert(MEMO, record.clone());
    memo
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use temporalio_common::protos::temporal::api::history::v1::History;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    /// The goal met an error, was approved once, was denied once and ended.
    #[tokio::test]
    async fn a_history_that_an_earlier_release_wrote_replays() {
        let saved = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/workflow.pb")).unwrap();
        let options = WorkflowReplayerOptions::new().register_workflow::<super::GoalWorkflow>().unwrap().build();
        let history = History::decode(&saved[..]).unwrap().into();
        WorkflowReplayer::new(options).unwrap().replay_workflow(history).await.unwrap();
    }
}
