//! Ctrl-C, and the signal with which systemd and Kubernetes stop a process.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use grump::CancelToken;

use crate::status::Status;
use crate::terminal::{output, tty};

/// What the next Ctrl-C cancels in place of the whole command.
static CAUGHT: Mutex<Option<CancelToken>> = Mutex::new(None);

/// A token that the first Ctrl-C or SIGTERM cancels. The second ends the process, in case stopping cleanly hangs.
pub fn on_signal() -> CancelToken {
    let token = CancelToken::new();
    tokio::spawn(cancel_on_signals(token.clone()));
    token
}

async fn cancel_on_signals(cancel: CancelToken) -> io::Result<()> {
    let mut signals = Signals::new()?;
    loop {
        let signal = signals.next().await;
        if cancel.is_cancelled() {
            tty::restore();
            std::process::exit(Status::Interrupted as i32);
        }
        output::end_interrupted_line();
        match caught().take() {
            Some(part) if signal == Signal::Interrupt => part.cancel(),
            _ => cancel.cancel(),
        }
    }
}

/// While this lives, the first Ctrl-C cancels only its token.
pub struct Catch(pub CancelToken);

impl Catch {
    pub fn new() -> Self {
        let token = CancelToken::new();
        *caught() = Some(token.clone());
        Self(token)
    }
}

impl Drop for Catch {
    fn drop(&mut self) {
        caught().take();
    }
}

fn caught() -> MutexGuard<'static, Option<CancelToken>> {
    CAUGHT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has the closing of the terminal cancel too, so that what the command started is stopped. `nohup` no longer holds.
#[cfg(unix)]
pub fn on_hangup(cancel: &CancelToken) -> io::Result<()> {
    let mut hangup = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    let cancel = cancel.clone();
    tokio::spawn(async move { hangup.recv().await.map(|()| cancel.cancel()) });
    Ok(())
}

#[cfg(not(unix))]
pub fn on_hangup(_cancel: &CancelToken) -> io::Result<()> {
    Ok(())
}

#[derive(PartialEq)]
enum Signal {
    Interrupt,
    #[cfg(unix)]
    Terminate,
}

#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};

        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}

#[cfg(not(unix))]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(not(unix))]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> Signal {
        self.0.recv().await;
        Signal::Interrupt
    }
}

/// Ctrl-C came before the work was done.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// Does `work`, or drops it at Ctrl-C.
pub async fn unless_cancelled<T>(cancel: &CancelToken, work: impl Future<Output = T>) -> Result<T, Interrupted> {
    tokio::select! {
        biased;
        () = cancel.cancelled() => Err(Interrupted),
        output = work => Ok(output),
    }
}
