//! Collecting the output of a command that is waited for.

use grump_core::WordedText;

use super::log::Log;
use super::screen::Screen;
use super::{MAX_OUTPUT_BYTES, Shell};
use crate::clip::Clip;

pub(super) struct Capture {
    clip: Clip,
    screen: Option<Screen>,
    log: Option<Log>,
}

pub(super) struct Captured {
    pub(super) text: WordedText,
    /// Only if `text` was cut, and the model can ask for the rest.
    pub(super) whole: Option<Log>,
    pub(super) redraws: u64,
    /// On what was done after the command.
    pub(super) notes: Vec<String>,
}

impl Capture {
    pub(super) fn new(shell: &Shell) -> Self {
        Self {
            clip: Clip::new(MAX_OUTPUT_BYTES),
            screen: (shell.has_plain_output || shell.has_background).then(Screen::default),
            log: shell.has_background.then(Log::default),
        }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.screen.is_some()
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        match self.screen.as_mut().map(|screen| screen.push(bytes)) {
            Some(text) => self.keep(&text),
            None => self.clip.push(bytes),
        }
    }

    pub(super) fn finish(mut self, notes: Vec<String>) -> Captured {
        let mut screen = self.screen.take().unwrap_or_default();
        self.keep(&screen.finish());
        Captured {
            whole: self.log.filter(|_| self.clip.is_cut()),
            text: self.clip.finish(),
            redraws: screen.redraws(),
            notes,
        }
    }

    fn keep(&mut self, text: &str) {
        self.clip.push(text.as_bytes());
        if let Some(log) = &mut self.log {
            log.push(text);
        }
    }
}
