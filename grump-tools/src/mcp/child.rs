//! A server's process: its error output, its exit, and the end of its process group.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::future::{FusedFuture, FutureExt, join_all};
use tokio::io::{AsyncReadExt, DuplexStream};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::McpServer;
use super::launch::Launch;
use crate::process::{self, Group};

const STDERR_TAIL: usize = 8192;
const INPUT_BUFFER: usize = 1 << 16;
/// How long a server has to end by itself once its input closes.
const AFTER_INPUT: Duration = Duration::from_millis(500);
/// How long it has after SIGTERM.
const AFTER_SIGNAL: Duration = Duration::from_secs(2);
/// How long a process that left the group may hold the error pipe.
const LAST_OUTPUT: Duration = Duration::from_millis(250);

/// Those that may be running, wanted or not.
static STARTED: Mutex<Vec<Control>> = Mutex::new(Vec::new());

/// Stops every MCP server that this process has started, and waits for them.
///
/// The end of the runtime does much the same, so this is for a program that ends with [`std::process::exit`].
///
/// A server's input is closed. Half a second later its process group gets SIGTERM, and two seconds after that
/// SIGKILL. A later call of one of its tools starts it again.
pub async fn stop_all() {
    let running = started().clone();
    join_all(running.iter().map(Control::stop)).await;
}

fn started() -> MutexGuard<'static, Vec<Control>> {
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    started.retain(|control| control.ending.has_changed().is_ok());
    started
}

#[derive(Clone)]
struct Control {
    unwanted: Arc<Notify>,
    /// How it ended, once it has.
    ending: watch::Receiver<Option<String>>,
}

impl Control {
    async fn exited(&self) -> String {
        let mut ending = self.ending.clone();
        let ending = ending.wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone());
        ending.unwrap_or_else(|| "the server ended with its runtime".to_owned())
    }

    async fn stop(&self) -> String {
        self.unwanted.notify_one();
        self.exited().await
    }
}

/// Dropping this ends the process and all that it started. So does the end of the runtime.
pub(super) struct Child(Control);

impl Child {
    pub(super) fn spawn(server: &McpServer, launch: &Launch) -> io::Result<(Self, (ChildStdout, DuplexStream))> {
        let mut command = process::command(launch.found_program());
        command.args(&launch.args).envs(&server.env).stdin(Stdio::piped());
        if let Some(folder) = &launch.folder {
            command.current_dir(folder);
        }
        let mut group = Group::spawn(command)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = group.take_pipes() else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        // The supervisor keeps the real input, so that it can close it.
        let (writer, messages) = tokio::io::duplex(INPUT_BUFFER);
        let process = Process { input: Some(stdin), leader: group.child.id(), group };
        let (report, ending) = watch::channel(None);
        let control = Control { unwanted: Arc::new(Notify::new()), ending };
        let supervision = supervise(stderr, process, messages, control.unwanted.clone());
        tokio::spawn(async move { report.send_replace(Some(supervision.await)) });
        started().push(control.clone());
        Ok((Self(control), (stdout, writer)))
    }

    pub(super) fn has_exited(&self) -> bool {
        self.0.ending.borrow().is_some()
    }

    /// Waits for the exit, and describes it.
    pub(super) async fn exited(&self) -> String {
        self.0.exited().await
    }

    /// Like `exited`, but ends a process that is not ending by itself.
    pub(super) async fn stop(&self) -> String {
        self.0.stop().await
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.0.unwanted.notify_one();
    }
}

struct Process {
    input: Option<ChildStdin>,
    /// Until it has had SIGTERM.
    leader: Option<u32>,
    group: Group,
}

impl Process {
    /// Passes messages on until the process exits or is to stop.
    async fn run(&mut self, mut messages: DuplexStream, unwanted: &Notify) -> Option<String> {
        let Self { input, group, .. } = self;
        let feed = async move { tokio::io::copy(&mut messages, input.as_mut()?).await.ok() };
        tokio::select! {
            biased;
            ending = exit(group) => Some(ending),
            _ = feed => None,
            () = unwanted.notified() => None,
        }
    }

    /// Whether a signal was sent. Windows has none.
    fn terminate(&mut self) -> bool {
        let leader = self.leader.take();
        #[cfg(unix)]
        if let Some(leader) = leader.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            return rustix::process::kill_process_group(leader, rustix::process::Signal::TERM).is_ok();
        }
        let _ = leader;
        false
    }

    fn block_until_exit(&mut self, limit: Duration) {
        let deadline = Instant::now() + limit;
        while matches!(self.group.child.inner_mut().try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// One that still runs and has had no signal is dropped by a runtime that is shutting down, so no task is held up.
impl Drop for Process {
    fn drop(&mut self) {
        self.input = None;
        if self.leader.is_some() {
            self.block_until_exit(AFTER_INPUT);
        }
        if self.terminate() {
            self.block_until_exit(AFTER_SIGNAL);
        }
    }
}

async fn exit(group: &mut Group) -> String {
    // The wrapper's own `wait` would wait for the whole group.
    let status = group.child.inner_mut().wait().await;
    format!("the server ended ({})", status.map_or_else(|error| error.to_string(), |status| status.to_string()))
}

/// `stderr` comes first so that it is dropped last: a server that logs while it stops would otherwise get SIGPIPE.
async fn supervise(
    mut stderr: ChildStderr,
    mut process: Process,
    messages: DuplexStream,
    unwanted: Arc<Notify>,
) -> String {
    let mut tail = VecDeque::new();
    let ending = {
        let mut drain = pin!(keep_tail(&mut stderr, &mut tail).fuse());
        let (drained, is_drained) = watch::channel(false);
        let ending = {
            let mut life = pin!(live(&mut process, messages, &unwanted, is_drained));
            loop {
                tokio::select! {
                    ending = &mut life => break ending,
                    () = &mut drain => drop(drained.send(true)),
                }
            }
        };
        drop(process);
        if !drain.is_terminated() {
            let _ = timeout(LAST_OUTPUT, drain).await;
        }
        ending
    };
    match String::from_utf8_lossy(tail.make_contiguous()).trim() {
        "" => ending,
        output => format!("{ending}. Its last error output:\n{output}"),
    }
}

/// Says how the process ended, once it has or is to be killed.
async fn live(
    process: &mut Process,
    messages: DuplexStream,
    unwanted: &Notify,
    mut is_drained: watch::Receiver<bool>,
) -> String {
    if let Some(ending) = process.run(messages, unwanted).await {
        return ending;
    }
    process.input = None;
    let ending = tokio::select! {
        ending = exit(&mut process.group) => ending,
        () = sleep(AFTER_INPUT) => "the server was stopped".to_owned(),
    };
    if process.terminate() {
        // A launcher like `npx` may go before the server that it started, which holds the error pipe.
        let all_gone = async {
            exit(&mut process.group).await;
            let _ = is_drained.wait_for(|is_drained| *is_drained).await;
        };
        let _ = timeout(AFTER_SIGNAL, all_gone).await;
    }
    ending
}

async fn keep_tail(stderr: &mut ChildStderr, tail: &mut VecDeque<u8>) {
    let mut buffer = vec![0; STDERR_TAIL];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tail.extend(&buffer[..count]);
        if let Some(excess @ 1..) = tail.len().checked_sub(STDERR_TAIL) {
            // Cut between words, because half of a secret would not be recognised and hidden.
            let rest_of_word = tail.range(excess..).position(u8::is_ascii_whitespace).unwrap_or(0);
            tail.drain(..excess + rest_of_word);
        }
    }
}
