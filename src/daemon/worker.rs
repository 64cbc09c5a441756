//! How goals are worked.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use grump_core::{
    AgentBuilder, Approver, CancelToken, Clock, Decision, Event, MemoryStore, Provider, SessionStore, SystemClock,
};
use grump_tools::Shell;

use super::job::Job;
use super::spending::Cap;
use super::{Folders, Goal, Progress};

const LEDGER: &str = "spending.json";

type Adjust<T> = Arc<dyn Fn(T) -> T + Send + Sync>;
type Watcher = Arc<dyn Fn(&Goal, &Event) + Send + Sync>;

/// Plans, builds, checks and commits a goal. It keeps no state: the journal and git say where a goal stands, so any
/// worker with the same folder and session store can go on with it.
#[derive(Clone)]
#[must_use]
pub struct Worker {
    pub(super) folders: Folders,
    pub(super) provider: Arc<dyn Provider>,
    pub(super) sessions: Arc<dyn SessionStore>,
    pub(super) memory: Option<Arc<dyn MemoryStore>>,
    pub(super) approver: Arc<dyn Approver>,
    pub(super) shell: Adjust<Shell>,
    pub(super) agent: Adjust<AgentBuilder<Arc<dyn Provider>>>,
    pub(super) watcher: Watcher,
    pub(super) is_full: bool,
    pub(super) max_repairs: u32,
    pub(super) cap: Cap,
}

impl Worker {
    /// A worker that keeps its worktrees and its record of spending in `folder`.
    pub(crate) fn new(
        folder: impl Into<PathBuf>,
        provider: impl Provider + 'static,
        sessions: impl SessionStore + 'static,
    ) -> Self {
        let folder = folder.into();
        Self {
            cap: Cap { ledger: folder.join(LEDGER), usd: 10.0, tokens: 20_000_000, clock: Arc::new(SystemClock) },
            folders: Folders::under(folder),
            provider: Arc::new(provider),
            sessions: Arc::new(sessions),
            memory: None,
            approver: Arc::new(Decision::Defer),
            shell: Arc::new(|shell| shell),
            agent: Arc::new(|agent| agent),
            watcher: Arc::new(|_, _| {}),
            is_full: false,
            max_repairs: 3,
        }
    }

    /// Recalls from `store`, and leaves one memory of each goal there, in the scope of the goal's workspace.
    pub fn memory(self, store: impl MemoryStore + 'static) -> Self {
        Self { memory: Some(Arc::new(store)), ..self }
    }

    /// Sets who decides on changes. By default each waits. Git commands that push, stash or move a branch are
    /// refused before the approver is asked.
    pub fn approver(self, approver: impl Approver + 'static) -> Self {
        Self { approver: Arc::new(approver), ..self }
    }

    /// Sets whether goals get [`Coding::full`](crate::Coding::full), as they do in the command. By default they get the
    /// [basic preset](crate::Coding::new).
    pub fn full_coding(self, is_on: bool) -> Self {
        Self { is_full: is_on, ..self }
    }

    /// Changes the shell that runs the model's commands, the set-up and the check.
    /// Its time limit starts at 10 minutes.
    pub fn shell(self, change: impl Fn(Shell) -> Shell + Send + Sync + 'static) -> Self {
        Self { shell: Arc::new(change), ..self }
    }

    /// Changes each goal's agent, to add tools or limits. Its approver, scope and session store are set afterwards.
    pub fn agent(
        self,
        change: impl Fn(AgentBuilder<Arc<dyn Provider>>) -> AgentBuilder<Arc<dyn Provider>> + Send + Sync + 'static,
    ) -> Self {
        Self { agent: Arc::new(change), ..self }
    }

    /// Calls `watcher` with each event of each run. It must not block.
    pub fn on_event(self, watcher: impl Fn(&Goal, &Event) + Send + Sync + 'static) -> Self {
        Self { watcher: Arc::new(watcher), ..self }
    }

    /// Sets how often a failed check goes back to the model. The default is 3.
    pub fn max_repairs(self, max_repairs: u32) -> Self {
        Self { max_repairs, ..self }
    }

    /// Sets the most US dollars for all goals in any 24 hours. The default is 10. Calls under way may pass it.
    pub fn max_daily_cost(mut self, usd: f64) -> Self {
        self.cap.usd = usd.max(0.0);
        self
    }

    /// Sets the most tokens, in and out, for all goals in any 24 hours. The default is 20 million.
    pub fn max_daily_tokens(mut self, tokens: u64) -> Self {
        self.cap.tokens = tokens;
        self
    }

    /// Sets where the cap and the daemon's back-off get the time.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.cap.clock = Arc::new(clock);
        self
    }

    /// Takes `goal` to its next pause or its end. Calling this again repeats no model call and no tool call.
    pub(crate) async fn work(&self, goal: &Goal, cancel: &CancelToken) -> Progress {
        self.try_work(goal, cancel).await.unwrap_or_else(|error| Progress::Error(error.to_string()))
    }

    /// Leaves the error as it is, for a caller that tells its kinds apart.
    pub(crate) async fn try_work(
        &self,
        goal: &Goal,
        cancel: &CancelToken,
    ) -> Result<Progress, Box<dyn std::error::Error + Send + Sync>> {
        Job::open(self, goal, cancel).await?.advance().await
    }
}

#[cfg(feature = "temporal")]
impl Worker {
    pub(crate) fn in_folders(mut self, folders: Folders) -> Self {
        self.cap.ledger = folders.records.join(LEDGER);
        Self { folders, ..self }
    }

    pub(crate) async fn is_at_cap(&self) -> Result<bool, super::DaemonError> {
        Ok(self.cap.reached().await?.is_some())
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = self.provider.info().name();
        f.debug_struct("Worker").field("folder", &self.folders.records).field("model", &model).finish_non_exhaustive()
    }
}
