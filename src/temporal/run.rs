//! Being one of a fleet's workers.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use futures::channel::oneshot;
use grump_core::{CancelToken, Provider, Sessions};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};

use super::activities::{Activities, HEARTBEAT};
use super::workflow::GoalWorkflow;
use super::{Fleet, failed};
use crate::daemon::{DaemonError, GoalState, GoalStatus, Worker};

const POLL: Duration = Duration::from_secs(1);
const WAKE_POLL: Duration = Duration::from_secs(5);
const WORKFLOW_SLOTS: usize = 16;

impl Fleet {
    /// A worker on this fleet's session store.
    pub fn worker(&self, provider: impl Provider + 'static) -> Worker {
        Worker::new(self.settings.folder.clone().unwrap_or_default(), provider, self.sessions.clone())
    }

    /// Works goals, and waits for more, until `cancel`. Goals under way then stop and go to other workers.
    ///
    /// The fleet's [folder](super::FleetBuilder::folder) takes the place of the worker's.
    pub async fn run(&self, worker: &Worker, cancel: &CancelToken) -> Result<(), DaemonError> {
        let waking = async {
            tokio::select! {
                () = cancel.cancelled() => {}
                () = self.keep_waking() => {}
            }
        };
        self.run_until(worker, waking).await.map(drop)
    }

    /// What fails here is tried again at the next turn.
    async fn keep_waking(&self) {
        loop {
            for record in self.waiting().await.unwrap_or_default() {
                let _ = self.wake_if_answered(&record).await;
            }
            tokio::time::sleep(WAKE_POLL).await;
        }
    }

    /// Works goals until no worker has one that can go on now, and gives those that had not ended at the start.
    pub async fn run_once(&self, worker: &Worker, cancel: &CancelToken) -> Result<Vec<GoalStatus>, DaemonError> {
        let records = self.records().await?;
        for record in &records {
            self.wake_if_answered(record).await?;
        }
        let ended = records.into_iter().filter(|record| record.status.state.has_ended());
        let ended: HashSet<_> = ended.map(|record| record.status.goal.id).collect();
        let idle = async {
            let can_go_on = |state: &GoalState| matches!(state, GoalState::Queued | GoalState::Running);
            while !cancel.is_cancelled() && self.records().await?.iter().any(|record| can_go_on(&record.status.state)) {
                tokio::time::sleep(POLL).await;
            }
            Ok::<_, DaemonError>(())
        };
        self.run_until(worker, idle).await?.transpose()?;
        Ok(self.list().await?.into_iter().filter(|status| !ended.contains(&status.goal.id)).collect())
    }

    async fn run_until<T>(&self, worker: &Worker, end: impl Future<Output = T>) -> Result<Option<T>, DaemonError> {
        let fleet = self.clone();
        let worker = worker.clone();
        let runtime = tokio::runtime::Handle::current();
        // Dropping the sender stops the worker, so dropping this future does too.
        let (keep_going, stop) = oneshot::channel();
        // The SDK's worker cannot move between threads, so it gets one of its own.
        let mut serving = tokio::task::spawn_blocking(move || runtime.block_on(fleet.serve(worker, stop)));
        let ending = tokio::select! {
            served = &mut serving => return served.map_err(failed)?.map(|()| None),
            ending = end => ending,
        };
        drop(keep_going);
        serving.await.map_err(failed)?.map(|()| Some(ending))
    }

    async fn serve(self, worker: Worker, stop: oneshot::Receiver<()>) -> Result<(), DaemonError> {
        let slots = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.settings.jobs))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        let options = WorkerOptions::new(self.settings.task_queue.clone())
            .register_activities(Activities { worker, sessions: Sessions::new(self.sessions), settings: self.settings })
            .register_workflow::<GoalWorkflow>()
            .map_err(failed)?
            .tuner(slots)
            // A cached workflow is tied to its worker, and would keep signals waiting once that worker is gone.
            .max_cached_workflows(0)
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .graceful_shutdown_period(Duration::ZERO)
            .build();
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(failed)?;
        let mut poller = temporalio_sdk::Worker::new(&runtime, self.client, options).map_err(failed)?;
        let shut_down = poller.shutdown_handle();
        let mut polling = pin!(poller.run());
        tokio::select! {
            polled = &mut polling => return polled.map_err(failed),
            _ = stop => shut_down(),
        }
        polling.await.map_err(failed)
    }
}
