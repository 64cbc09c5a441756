//! The processes of a conversation, and whose they are.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use grump_core::{ToolContext, ToolError};

use super::process::Process;

const MAX_RUNNING: usize = 16;
const MAX_FINISHED: usize = 64;
const MAX_FINISHED_BYTES: usize = 64 << 20;
/// The last number that the session used, so that an id from before a restart never means another process.
const LAST_NUMBER: &str = "process";

/// The background processes of one conversation, which then outlive its runs.
///
/// Give a clone to each run with [`Run::state`](grump_core::Run::state). Without one, a process ends with the run that
/// started it. Dropping the last clone stops them, and none outlives your program. All runs that share one can read and
/// stop each other's processes.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::tools::{Processes, Shell, Workspace};
/// use grump::{Agent, AllowAll, ScriptedProvider};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let start = serde_json::json!({"command": "sleep 600", "background": true});
/// let model = ScriptedProvider::new().call("run_command", start).text("It runs.");
/// let shell = Shell::new(&Workspace::open(".")?).background(true);
/// let agent = Agent::builder(model).tools(shell.background_tools()).tool(shell).approver(AllowAll).build()?;
///
/// let processes = Processes::new();
/// agent.run("Start it.").state(processes.clone()).await?;
/// assert_eq!(processes.running().len(), 1);
/// processes.stop_all().await;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct Processes(Arc<Table>);

/// The oldest is first.
#[derive(Default)]
struct Table {
    entries: Mutex<Vec<Entry>>,
    warnings: Arc<Mutex<Vec<String>>>,
}

struct Entry {
    /// None in a host's own table, which is all one conversation.
    session: Option<String>,
    process: Arc<Process>,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.process.stop.cancel();
    }
}

/// A command that [runs](Processes::running) in the background.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningProcess {
    /// What the model calls it.
    pub id: String,
    /// The model's text, so escape it for display.
    pub command: String,
}

impl Processes {
    /// An empty set, to give to each run of a conversation as its [state](grump_core::Run::state).
    pub fn new() -> Self {
        Self::default()
    }

    /// Those that still run.
    pub fn running(&self) -> Vec<RunningProcess> {
        self.live()
            .iter()
            .map(|process| RunningProcess { id: process.id(), command: process.command.clone() })
            .collect()
    }

    /// Asks each to end, kills those that have not after two seconds, and waits for that. More can be started later.
    pub async fn stop_all(&self) {
        let live = self.live();
        for process in &live {
            process.stop.cancel();
        }
        for process in &live {
            process.ended().await;
        }
    }

    /// Those of the host if it keeps any, or else this session's among these.
    pub(super) fn of<'a>(&'a self, cx: &'a ToolContext) -> Owned<'a> {
        match cx.state::<Self>() {
            Some(processes) => Owned { processes, session: None, cx },
            None => Owned { processes: self, session: Some(cx.session()), cx },
        }
    }

    /// What the user should be told, since the last call: the changes to git's hooks and settings that were taken
    /// back while one of these ran. No run may be going on at that moment, so these are not events.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.0.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn warnings(&self) -> Arc<Mutex<Vec<String>>> {
        self.0.warnings.clone()
    }

    fn live(&self) -> Vec<Arc<Process>> {
        self.entries().iter().map(|entry| entry.process.clone()).filter(|process| process.is_running()).collect()
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Processes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Processes").field("running", &self.live().len()).finish()
    }
}

/// The processes that one call may use.
pub(super) struct Owned<'a> {
    processes: &'a Processes,
    session: Option<&'a str>,
    cx: &'a ToolContext,
}

impl Owned<'_> {
    pub(super) fn outlive_the_run(&self) -> bool {
        self.session.is_none()
    }

    pub(super) fn check_room(&self) -> Result<(), ToolError> {
        if self.all().iter().filter(|process| process.is_running()).count() < MAX_RUNNING {
            return Ok(());
        }
        Err(ToolError::new(format!("At most {MAX_RUNNING} processes can run at once. Stop one. {}", self.list())))
    }

    pub(super) fn add(&self, command: &str) -> Arc<Process> {
        let mut entries = self.processes.entries();
        let journalled = self.cx.memo(LAST_NUMBER).and_then(|number| number.as_u64());
        let known = entries.iter().filter(|entry| self.owns(entry)).map(|entry| entry.process.number);
        let number = known.chain(journalled).max().unwrap_or(0).saturating_add(1);
        self.cx.set_memo(LAST_NUMBER, number.into());
        forget_oldest(&mut entries);
        let process = Arc::new(Process::new(number, command));
        entries.push(Entry { session: self.session.map(str::to_owned), process: process.clone() });
        process
    }

    pub(super) fn get(&self, id: &str) -> Result<Arc<Process>, ToolError> {
        let number = id.trim().trim_start_matches(['p', 'P']).parse().ok();
        self.all().into_iter().find(|process| Some(process.number) == number).ok_or_else(|| {
            ToolError::new(format!("There is no process {id:.40?}, or it has ended and is forgotten. {}", self.list()))
        })
    }

    fn list(&self) -> String {
        let running = self.all().into_iter().filter(|process| process.is_running());
        let names: Vec<_> = running.map(|process| format!("{} (`{:.60}`)", process.id(), process.command)).collect();
        if names.is_empty() { "None is running.".to_owned() } else { format!("Running: {}.", names.join(", ")) }
    }

    fn all(&self) -> Vec<Arc<Process>> {
        self.processes.entries().iter().filter(|entry| self.owns(entry)).map(|entry| entry.process.clone()).collect()
    }

    fn owns(&self, entry: &Entry) -> bool {
        entry.session.as_deref() == self.session
    }
}

fn forget_oldest(entries: &mut Vec<Entry>) {
    let (mut count, mut bytes) = (0, 0);
    entries.reverse();
    entries.retain(|Entry { process, .. }| {
        if process.is_running() {
            return true;
        }
        count += 1;
        bytes += process.state().log.held_bytes();
        count <= MAX_FINISHED && bytes <= MAX_FINISHED_BYTES
    });
    entries.reverse();
}
