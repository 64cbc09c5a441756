//! Starting a command that goes on after its call.

use std::sync::Arc;
use std::time::Duration;

use grump_core::{CancelToken, ToolContext, ToolError, ToolOutput};
use serde_json::json;
use tokio::time::timeout;

use super::Shell;
use super::notes::add_note;
use super::process::Process;
use super::process_tools::new_output;
use crate::process::Ending;

/// Long enough for a mistyped command or a busy port to show in the first result.
const FIRST_LOOK: Duration = Duration::from_secs(1);
/// How long a server gets to shut down.
const GRACE: Duration = Duration::from_secs(2);
/// Without this, `server &` would end at once, and take the server with it.
const WAIT_FOR_JOBS: &str = "trap wait EXIT; ";

/// Tells those who wait, even if the runtime drops the task.
struct Running(Arc<Process>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.end(Ending::Cancelled);
    }
}

impl Shell {
    pub(super) async fn start(&self, command: &str, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let processes = self.processes.of(cx);
        processes.check_room()?;
        let group = self.spawn(&format!("{WAIT_FOR_JOBS}{command}"))?;
        let process = processes.add(command);
        let run = if processes.outlive_the_run() { CancelToken::new() } else { cx.cancel_token().clone() };
        let running = Running(process.clone());
        tokio::spawn(async move {
            let process = &running.0;
            let stop = async {
                tokio::select! {
                    () = process.stop.cancelled() => {}
                    () = run.cancelled() => {}
                }
            };
            let ending = group.drain_until(stop, GRACE, &CancelToken::new(), |_, bytes| process.push(bytes)).await;
            process.end(ending.unwrap_or(Ending::Cancelled));
        });

        tokio::select! {
            _ = timeout(FIRST_LOOK, process.ended()) => {}
            () = cx.cancel_token().cancelled() => {}
        }
        let state = process.settled();
        let mut text = new_output(&process, &state);
        let id = process.id();
        if let Some(ending) = state.ending {
            add_note(&mut text, &format!("Process {id} has already ended."));
            return self.conclude(command, text, ending, Duration::ZERO);
        }
        let end = if processes.outlive_the_run() { "the conversation ends" } else { "you give your final answer" };
        let note = format!("Process {id} runs in the background until {end}. Use read_output and stop_process on it.");
        add_note(&mut text, &note);
        Ok(ToolOutput::from(text).with_data(json!({"process": id, "running": true})))
    }
}
