//! The terminal's modes, and input that is there already.

use std::io::{self, IsTerminal};

pub use platform::{columns, peek, read_keys, read_waiting, remember, restore};

/// What a read of standard input would find.
#[derive(PartialEq)]
pub enum Peeked {
    #[cfg_attr(not(unix), allow(dead_code))]
    Data,
    /// It would wait.
    Silence,
    #[cfg_attr(not(unix), allow(dead_code))]
    End,
}

/// Whether the terminal can move its cursor. The line editor goes by the same names.
pub fn is_capable() -> bool {
    let name = std::env::var("TERM").unwrap_or_default();
    !["dumb", "cons25", "emacs"].iter().any(|plain| name.eq_ignore_ascii_case(plain))
}

/// Whether a row can be redrawn below the output. Output that is piped may reach the screen at any time.
pub fn can_redraw() -> bool {
    cfg!(unix) && is_capable() && io::stdout().is_terminal()
}

#[cfg(unix)]
mod platform {
    use std::io::{self, Write};
    use std::sync::OnceLock;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

    use super::Peeked;

    const MARK_PASTES: &[u8] = b"\x1b[?2004h";
    const UNMARK_PASTES: &[u8] = b"\x1b[?2004l";

    static LINE_MODE: OnceLock<Termios> = OnceLock::new();

    /// Notes the mode to [`restore`].
    pub fn remember() {
        if let Ok(mode) = termios::tcgetattr(io::stdin()) {
            LINE_MODE.get_or_init(|| mode);
        }
    }

    /// Has each key come at once and unechoed. Ctrl-C is still a signal.
    pub fn read_keys() {
        let Some(mut mode) = LINE_MODE.get().cloned() else { return };
        mode.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        // Or Ctrl-C would discard the keys before it.
        mode.local_modes.insert(LocalModes::NOFLSH);
        mode.input_modes.remove(InputModes::ICRNL);
        mode.special_codes[SpecialCodeIndex::VMIN] = 1;
        mode.special_codes[SpecialCodeIndex::VTIME] = 0;
        switch(&mode, MARK_PASTES);
    }

    /// Undoes [`read_keys`], and what a line editor that is still reading has set.
    pub fn restore() {
        if let Some(mode) = LINE_MODE.get() {
            switch(mode, UNMARK_PASTES);
        }
    }

    /// This fails only for a terminal that is gone, which the next read reports.
    fn switch(mode: &Termios, pastes: &[u8]) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, mode);
        if super::is_capable() {
            let _ = io::stderr().write_all(pastes);
        }
    }

    pub fn columns() -> Option<usize> {
        termios::tcgetwinsize(io::stderr()).ok().map(|size| size.ws_col.into()).filter(|columns| *columns > 0)
    }

    /// Takes nothing, and never waits.
    pub fn peek() -> Peeked {
        match poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Timespec::default())) {
            Ok(0) | Err(_) => Peeked::Silence,
            Ok(_) if rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0) => Peeked::Data,
            Ok(_) => Peeked::End,
        }
    }

    /// Some of what has been typed, with no wait. It is empty at the end of the input.
    pub fn read_waiting() -> Option<Vec<u8>> {
        if peek() == Peeked::Silence {
            return None;
        }
        let mut bytes = vec![0; 4096];
        let count = rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut bytes[..])).unwrap_or(0);
        bytes.truncate(count);
        Some(bytes)
    }
}

/// Keys wait in the console for the next prompt.
#[cfg(not(unix))]
mod platform {
    use super::Peeked;

    pub fn remember() {}

    pub fn read_keys() {}

    pub fn restore() {}

    pub fn columns() -> Option<usize> {
        None
    }

    pub fn peek() -> Peeked {
        Peeked::Silence
    }

    pub fn read_waiting() -> Option<Vec<u8>> {
        None
    }
}
