//! What any process can do to the queue, with no model.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use grump_core::{Decision, Provider, SessionStore, Sessions};

use super::queue::Queue;
use super::transitions::wrong_state;
use super::{DaemonError, Folders, Goal, GoalState, GoalStatus, Worker};

/// A durable queue of goals in a folder. Any number of processes may use the folder at once.
#[derive(Clone)]
pub struct Daemon {
    pub(super) folder: PathBuf,
    pub(super) sessions: Arc<dyn SessionStore>,
    pub(super) jobs: usize,
    pub(super) watcher: Arc<dyn Fn(&GoalStatus) + Send + Sync>,
}

impl Daemon {
    /// The queue in `folder`, which is made when it is first used. Keep it outside the repositories.
    pub fn new(folder: impl Into<PathBuf>, sessions: impl SessionStore + 'static) -> Self {
        Self { folder: folder.into(), sessions: Arc::new(sessions), jobs: 4, watcher: Arc::new(|_| {}) }
    }

    /// Sets how many goals are worked at a time. The default is 4.
    #[must_use]
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs: jobs.get(), ..self }
    }

    /// Calls `watcher` when this daemon starts on a goal and when it stops. It must not block.
    #[must_use]
    pub fn on_change(self, watcher: impl Fn(&GoalStatus) + Send + Sync + 'static) -> Self {
        Self { watcher: Arc::new(watcher), ..self }
    }

    /// A worker on this daemon's folder and session store.
    pub fn worker(&self, provider: impl Provider + 'static) -> Worker {
        Worker::new(&self.folder, provider, self.sessions.clone())
    }

    /// Queues a goal and gives its id.
    pub async fn add(&self, goal: Goal) -> Result<String, DaemonError> {
        goal.validate()?;
        Queue::with(&self.folder, move |queue| {
            let id = goal.id.clone();
            if queue.ids()?.contains(&id) {
                return Err(DaemonError::InvalidGoal(format!("the goal {id} is already in the queue")));
            }
            queue.put(&GoalStatus::queued(goal)).map(|()| id)
        })
        .await
    }

    /// Every goal, by priority and then age. A goal's file that cannot be read is an error, which names it.
    pub async fn list(&self) -> Result<Vec<GoalStatus>, DaemonError> {
        self.list_each().await?.into_iter().collect()
    }

    /// The same, with an error in the place of each goal whose file cannot be read, so that it hides no other.
    pub async fn list_each(&self) -> Result<Vec<Result<GoalStatus, DaemonError>>, DaemonError> {
        let mut goals = Vec::new();
        for read in Queue::with(&self.folder, |queue| queue.list(|_| true)).await? {
            goals.push(match read {
                Ok(status) => Ok(self.with_decisions(status).await),
                damaged => damaged,
            });
        }
        Ok(goals)
    }

    /// Takes a goal that is not running out of the queue, even if its file is damaged, and gives its whole id. Its
    /// session and branch are kept, and so is its worktree until [`clean`](Self::clean).
    pub async fn delete(&self, id: &str) -> Result<String, DaemonError> {
        let id = id.to_owned();
        let worktrees = Folders::under(self.folder.clone()).worktrees;
        Queue::with(&self.folder, move |queue| queue.delete(&id, &worktrees)).await
    }

    /// The goal whose id is or starts with `id`.
    pub async fn get(&self, id: &str) -> Result<GoalStatus, DaemonError> {
        let id = id.to_owned();
        Ok(self.with_decisions(Queue::with(&self.folder, move |queue| queue.find(&id)).await?).await)
    }

    /// Allows the calls that wait in `seen`, and no others, and queues the goal.
    pub async fn approve(&self, seen: &GoalStatus) -> Result<GoalStatus, DaemonError> {
        self.decide(seen, Decision::Allow).await
    }

    /// Refuses the calls that wait in `seen`, and queues the goal. The model is told the reason.
    pub async fn deny(&self, seen: &GoalStatus, reason: &str) -> Result<GoalStatus, DaemonError> {
        self.decide(seen, Decision::deny(reason)).await
    }

    /// Stops a goal, in whichever process is working it. Its worktree and branch are kept.
    pub async fn cancel(&self, id: &str) -> Result<GoalStatus, DaemonError> {
        self.change(id, |status| match status.state {
            GoalState::Done { .. } => Err(wrong_state(status, "cancel")),
            _ => Ok(GoalState::Cancelled),
        })
        .await
    }

    /// Queues a parked, cancelled or retrying goal, to go on from where it stopped.
    pub async fn retry(&self, id: &str) -> Result<GoalStatus, DaemonError> {
        self.change(id, GoalStatus::renew).await
    }

    /// Whether a goal's waiting calls were all decided in its session, where any process can do so without the queue.
    pub(super) async fn is_decided(&self, status: &GoalStatus) -> bool {
        let GoalState::Waiting { pending } = &status.state else { return false };
        // One journal that cannot be read must not stop the other goals. Deciding on this one names the error.
        let session = Sessions::new(self.sessions.clone()).get(&status.goal.session()).await;
        let Ok(session) = session else { return false };
        let lacks_a_result = !session.awaited.is_empty() && !session.is_ready;
        !lacks_a_result && !pending.iter().any(|request| session.pending.contains(request))
    }

    async fn with_decisions(&self, status: GoalStatus) -> GoalStatus {
        if self.is_decided(&status).await { GoalStatus { state: GoalState::Queued, ..status } } else { status }
    }

    async fn decide(&self, seen: &GoalStatus, decision: Decision) -> Result<GoalStatus, DaemonError> {
        let GoalState::Waiting { pending } = &seen.state else { return Err(wrong_state(seen, "decide")) };
        let id = seen.goal.id.clone();
        let state = seen.state.clone();
        // The lease keeps workers away until every call is decided.
        let lease = Queue::with(&self.folder, move |queue| {
            let lease = if queue.find(&id)?.state == state { queue.lease(&id)? } else { None };
            lease.ok_or_else(|| DaemonError::WrongState(format!("the goal {id} has moved on; look at it again")))
        })
        .await?;
        let sessions = Sessions::new(self.sessions.clone());
        // A process that died here may have decided some already.
        let undecided = sessions.get(&seen.goal.session()).await?.pending;
        for request in pending.iter().filter(|request| undecided.contains(request)) {
            sessions.decide(request, decision.clone()).await?;
        }
        self.change(&seen.goal.id, move |status| {
            drop(lease);
            Ok(if status.state == GoalState::Cancelled { GoalState::Cancelled } else { GoalState::Queued })
        })
        .await
    }

    async fn change(
        &self,
        id: &str,
        next: impl FnOnce(&mut GoalStatus) -> Result<GoalState, DaemonError> + Send + 'static,
    ) -> Result<GoalStatus, DaemonError> {
        let id = id.to_owned();
        Queue::with(&self.folder, move |queue| {
            let mut status = queue.find(&id)?;
            status.state = next(&mut status)?;
            queue.put(&status).map(|()| status)
        })
        .await
    }
}

impl fmt::Debug for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Daemon").field("folder", &self.folder).field("jobs", &self.jobs).finish_non_exhaustive()
    }
}
