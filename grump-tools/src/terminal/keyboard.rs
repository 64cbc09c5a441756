//! Gives one dialogue at a time the use of the terminal.

use std::cell::Cell;
use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::oneshot;

use super::TerminalHost;
use super::screen::{self, BOLD, PLAIN};

/// A process has one terminal, however many approvers it has.
static TURN: Mutex<()> = Mutex::new(());

pub(super) struct Keyboard<'a> {
    host: &'a dyn TerminalHost,
    is_cancelled: &'a dyn Fn() -> bool,
    is_claimed: Cell<bool>,
}

/// Runs `dialogue` on a thread of its own, because a runtime waits for its blocking threads when it shuts down.
pub(super) async fn converse<T: Send + 'static>(
    host: Arc<dyn TerminalHost>,
    dialogue: impl FnOnce(&Keyboard) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Err(io::Error::other("there is no terminal"));
    }
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        if !sender.is_closed() {
            let outcome = dialogue(&Keyboard {
                host: &*host,
                is_cancelled: &|| sender.is_closed(),
                is_claimed: Cell::new(false),
            });
            drop(sender.send(outcome));
        }
    })?;
    receiver.await.map_err(io::Error::other)?
}

impl Keyboard<'_> {
    /// Waits for the host to give up the terminal. Nothing may be shown before.
    pub fn claim(&self) -> io::Result<()> {
        if !self.is_claimed.replace(true) {
            self.host.pause();
        }
        if (self.is_cancelled)() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    /// Shows `prompt` and reads a line typed after it. Nothing if the input ends or the dialogue is cancelled.
    pub fn line(&self, prompt: &str) -> io::Result<Option<String>> {
        let typed_ahead = take_typed_ahead()?;
        if !typed_ahead.is_empty() {
            self.host.typed(&String::from_utf8_lossy(&typed_ahead));
        }
        screen::write(BOLD, prompt)?;
        // A read cannot be cancelled, and would take a line that is meant for someone else.
        loop {
            let is_ready = wait_briefly()?;
            if (self.is_cancelled)() {
                return Ok(None);
            }
            if is_ready {
                break;
            }
        }
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        if !line.ends_with('\n') {
            return screen::write(PLAIN, "\n").map(|()| None);
        }
        Ok(Some(line.trim().to_owned()))
    }
}

impl Drop for Keyboard<'_> {
    fn drop(&mut self) {
        if self.is_claimed.get() {
            self.host.resume();
        }
    }
}

/// Empties the terminal's input. It hands over one line per read, so `Stdin` has buffered none of it.
#[cfg(unix)]
fn take_typed_ahead() -> io::Result<Vec<u8>> {
    use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

    let line_mode = tcgetattr(io::stdin())?;
    // In line mode, an unfinished line cannot be read.
    let mut at_once = line_mode.clone();
    at_once.local_modes.remove(LocalModes::ICANON);
    at_once.special_codes[SpecialCodeIndex::VMIN] = 0;
    at_once.special_codes[SpecialCodeIndex::VTIME] = 0;
    tcsetattr(io::stdin(), OptionalActions::Now, &at_once)?;
    let mut typed = Vec::new();
    let mut piece = [0; 1024];
    while let Ok(count @ 1..) = rustix::io::read(io::stdin(), &mut piece) {
        typed.extend(&piece[..count]);
    }
    tcsetattr(io::stdin(), OptionalActions::Now, &line_mode)?;
    Ok(typed)
}

#[cfg(not(unix))]
fn take_typed_ahead() -> io::Result<Vec<u8>> {
    Ok(Vec::new())
}

/// Whether there is input, within a moment.
#[cfg(unix)]
fn wait_briefly() -> io::Result<bool> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    match poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec { tv_sec: 0, tv_nsec: 50_000_000 })) {
        Err(rustix::io::Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

#[cfg(not(unix))]
fn wait_briefly() -> io::Result<bool> {
    Ok(true)
}
