//! The keyboard during a run: it takes the user's messages, and steps aside for questions.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::keys::Keys;
use crate::terminal::questions::{self, Notice};
use crate::terminal::{footer, output, tty};

/// How often [`Typing::poll`] is to be called.
pub const TICK: Duration = Duration::from_millis(15);
/// A question waits this long after the last key, so that a key on its way cannot answer it.
const PAUSE_AFTER_LINE: Duration = Duration::from_millis(300);
const PAUSE_WITHIN_LINE: Duration = Duration::from_secs(2);

pub struct Typing {
    keys: Keys,
    /// Lines that were typed at a question and were no answer.
    non_answers: VecDeque<String>,
    last_key: Option<Instant>,
    is_at_end: bool,
    notices: Receiver<Notice>,
    /// Dropping this lets the question begin.
    waiting_question: Option<Sender<()>>,
    /// Dropping this lets the run go on after it.
    ended_question: Option<Sender<()>>,
    is_in_question: bool,
}

/// What was typed and not sent.
pub struct Leftover {
    pub text: String,
    /// The user has asked to leave.
    pub is_ended: bool,
}

impl Typing {
    /// `unfinished` is the start of a line from before.
    pub fn start(unfinished: &str) -> Self {
        let mut keys = Keys::default();
        keys.press(unfinished.as_bytes());
        take_terminal();
        let notices = questions::listen();
        Self {
            keys,
            non_answers: VecDeque::new(),
            last_key: None,
            is_at_end: false,
            notices,
            waiting_question: None,
            ended_question: None,
            is_in_question: false,
        }
    }

    /// Whether a question has the screen.
    pub fn is_in_question(&self) -> bool {
        self.is_in_question
    }

    /// Reads what has been typed, and gives a message if one is finished. It never waits.
    pub fn poll(&mut self) -> Option<String> {
        self.follow_questions();
        if let Some(message) = self.non_answers.pop_front() {
            return Some(message);
        }
        self.ended_question = None;
        if !self.is_in_question && self.read() {
            return None;
        }
        let message = self.keys.settle().filter(|message| !message.trim().is_empty());
        if message.is_none() && self.waiting_question.is_some() && self.has_paused() {
            self.begin_question();
        }
        message
    }

    pub fn draw(&self, status: &str) {
        match self.keys.text() {
            "" => footer::show_status(status),
            text => footer::show_typing(text),
        }
    }

    /// Waits for a withdrawn question to end and for a paste to arrive, and gives the messages that finish meanwhile.
    pub async fn finish(mut self) -> (Vec<String>, Leftover) {
        let mut messages = Vec::new();
        while self.is_in_question || self.keys.is_unsettled() && !self.is_quiet_for(PAUSE_WITHIN_LINE) {
            tokio::time::sleep(TICK).await;
            messages.extend(self.poll());
        }
        messages.extend(self.non_answers.drain(..));
        (messages, Leftover { text: self.keys.take(), is_ended: self.is_at_end || self.keys.is_ended() })
    }

    /// Says whether there were keys.
    fn read(&mut self) -> bool {
        let mut has_keys = false;
        while !self.is_at_end
            && let Some(bytes) = tty::read_waiting()
        {
            self.is_at_end = bytes.is_empty();
            self.keys.press(&bytes);
            self.last_key = Some(Instant::now());
            has_keys = true;
        }
        has_keys
    }

    fn follow_questions(&mut self) {
        while let Ok(notice) = self.notices.try_recv() {
            match notice {
                Notice::Waiting(question) => self.waiting_question = Some(question),
                Notice::Typed(text) => self.keep(&text),
                Notice::Over(question) => {
                    self.ended_question = Some(question);
                    if std::mem::take(&mut self.is_in_question) {
                        take_terminal();
                    }
                }
            }
        }
    }

    fn keep(&mut self, typed: &str) {
        let (lines, unfinished) = typed.rsplit_once('\n').unwrap_or(("", typed));
        if !lines.trim().is_empty() {
            self.non_answers.push_back(lines.trim_end().to_owned());
        }
        self.keys.press(unfinished.as_bytes());
    }

    fn has_paused(&self) -> bool {
        self.is_quiet_for(if self.keys.text().is_empty() { PAUSE_AFTER_LINE } else { PAUSE_WITHIN_LINE })
    }

    fn is_quiet_for(&self, pause: Duration) -> bool {
        self.last_key.is_none_or(|time| time.elapsed() >= pause)
    }

    fn begin_question(&mut self) {
        give_terminal_back();
        if !self.keys.text().is_empty() {
            output::note("Your unfinished line comes back after this question.");
        }
        self.is_in_question = true;
        self.waiting_question = None;
    }
}

impl Drop for Typing {
    fn drop(&mut self) {
        give_terminal_back();
    }
}

/// Any other terminal stays in its line mode, and echoes for itself.
fn take_terminal() {
    if tty::can_redraw() {
        tty::read_keys();
        footer::open();
    }
}

fn give_terminal_back() {
    if footer::is_open() {
        footer::close();
        tty::restore();
    }
}
