//! Starting a command that goes on after its call.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use grump_core::{CancelToken, ToolContext, ToolError, ToolOutput};
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::access::Access;
use super::launch::{Aftercare, Launched};
use super::notes::add_note;
use super::process::Process;
use super::process_tools::new_output;
use super::{Processes, Shell};
use crate::process::Ending;

/// Long enough for a mistyped command or a busy port to show in the first result.
const FIRST_LOOK: Duration = Duration::from_secs(1);
/// How long a server gets to shut down.
const GRACE: Duration = Duration::from_secs(2);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// Without this, `server &` would end at once, and take the server with it.
const WAIT_FOR_JOBS: &str = "trap wait EXIT; ";

/// Tells the user, whose own change may be the one that was taken back.
type Warn = Box<dyn Fn(&str) + Send + Sync>;

/// Tells those who wait, even if the runtime drops the task.
struct Running(Arc<Process>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.end(Ending::Cancelled);
    }
}

impl Shell {
    pub(super) async fn start(&self, command: &str, access: Access, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let processes = self.processes.of(cx);
        processes.check_room()?;
        let launched = self.launch(&format!("{WAIT_FOR_JOBS}{command}"), access).await?;
        let process = processes.add(command);
        let run = if processes.outlive_the_run() { CancelToken::new() } else { cx.cancel_token().clone() };
        let warn: Warn = match cx.state::<Processes>().map(Processes::warnings) {
            Some(kept) => {
                Box::new(move |note| kept.lock().unwrap_or_else(PoisonError::into_inner).push(note.to_owned()))
            }
            None => {
                let cx = cx.clone();
                Box::new(move |note| cx.warn(note))
            }
        };
        tokio::spawn(supervise(Running(process.clone()), launched, run, warn));

        tokio::select! {
            _ = timeout(FIRST_LOOK, process.ended()) => {}
            () = cx.cancel_token().cancelled() => {}
        }
        let mut state = process.settled();
        let mut text = new_output(&process, &state);
        for note in std::mem::take(&mut state.notes) {
            add_note(&mut text, &note);
        }
        let id = process.id();
        if let Some(ending) = state.ending {
            add_note(&mut text, &format!("Process {id} has already ended."));
            return self.conclude(command, access, text, ending, Duration::ZERO);
        }
        let end = if processes.outlive_the_run() { "the conversation ends" } else { "you give your final answer" };
        let note = format!("Process {id} runs in the background until {end}. Use read_output and stop_process on it.");
        add_note(&mut text, &note);
        Ok(ToolOutput::from(text).with_data(json!({"process": id, "running": true})))
    }
}

async fn supervise(running: Running, launched: Launched, run: CancelToken, warn: Warn) {
    let Launched { aftercare, group } = launched;
    let process = &running.0;
    let stop = async {
        tokio::select! {
            () = process.stop.cancelled() => {}
            () = run.cancelled() => {}
        }
    };
    let drained = CancelToken::new();
    let draining = async {
        let ending = group.drain_until(stop, GRACE, &CancelToken::new(), |_, bytes| process.push(bytes)).await;
        drained.cancel();
        ending.unwrap_or(Ending::Cancelled)
    };
    let (ending, ()) = tokio::join!(draining, watch(aftercare, process, &drained, warn));
    process.end(ending);
}

/// A process may run for hours, so what it plants is taken back as it goes.
async fn watch(mut aftercare: Aftercare, process: &Process, drained: &CancelToken, warn: Warn) {
    let tell = |notes: Vec<String>| {
        notes.iter().for_each(|note| warn(note));
        process.add_notes(notes);
    };
    while aftercare.is_watching() && timeout(WATCH_INTERVAL, drained.cancelled()).await.is_err() {
        let Ok((notes, kept)) = spawn_blocking(move || (aftercare.take_back(), aftercare)).await else { return };
        aftercare = kept;
        tell(notes);
    }
    drained.cancelled().await;
    tell(aftercare.finish(&CancelToken::new()).await);
}
