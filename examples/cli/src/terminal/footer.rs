//! A row below a run's output, for its status or for what the user is typing.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anstyle::Style;
use grump::tools::terminal::escape;
use unicode_width::UnicodeWidthChar;

use super::output::{BOLD, DIM};
use super::tty;

const ERASE_ROW: &[u8] = b"\r\x1b[K";
const USUAL_COLUMNS: usize = 80;
const TYPING: &str = "steer: ";

static FOOTER: Mutex<Option<Footer>> = Mutex::new(None);

#[derive(Default)]
struct Footer {
    drawn: Option<String>,
    is_mid_line: bool,
    /// While the user types, output comes a whole line at a time, and this is what has not been shown.
    held: Option<String>,
}

/// Begins to track the output, which must be at the start of a line.
pub fn open() {
    *footer() = Some(Footer::default());
}

pub fn close() {
    clear();
    *footer() = None;
}

pub fn is_open() -> bool {
    footer().is_some()
}

/// Makes way for a writer that does not call [`hold`].
pub fn clear() {
    if let Some(footer) = footer().as_mut() {
        footer.release();
        footer.end_line();
    }
}

/// Has the lines that `print` writes come before a line of output that is unfinished.
pub fn interject(print: impl FnOnce()) {
    let held = footer().as_mut().and_then(|footer| footer.held.take());
    clear();
    print();
    if let Some(footer) = footer().as_mut() {
        footer.held = held;
    }
}

/// Takes `text` to show later, or else makes way for it and says `false`.
pub fn hold(style: Style, text: &str) -> bool {
    let mut footer = footer();
    let Some(footer) = footer.as_mut().filter(|_| !text.is_empty()) else { return false };
    if let Some(held) = &mut footer.held {
        for piece in text.split_inclusive('\n') {
            let words = piece.trim_end_matches('\n');
            *held += &format!("{style}{words}{style:#}{}", &piece[words.len()..]);
        }
        return true;
    }
    footer.erase();
    footer.is_mid_line = !text.ends_with('\n');
    false
}

/// Shows `status`, unless a line of output is unfinished.
pub fn show_status(status: &str) {
    let mut footer = footer();
    let Some(footer) = footer.as_mut() else { return };
    if footer.held.is_some() {
        footer.release();
    }
    if !footer.is_mid_line {
        let start: String = fitting(escape(status).chars(), 0).collect();
        footer.draw(format!("{DIM}{start}{DIM:#}"));
    }
}

/// Shows the end of what the user is typing.
pub fn show_typing(text: &str) {
    let mut footer = footer();
    let Some(footer) = footer.as_mut() else { return };
    footer.end_line();
    let held = footer.held.get_or_insert_default();
    if let Some(end) = held.rfind('\n') {
        let lines: String = held.drain(..=end).collect();
        footer.erase();
        write(&lines);
    }
    let backwards: String = fitting(text.chars().rev(), TYPING.len()).collect();
    let end: String = backwards.chars().rev().collect();
    footer.draw(format!("{BOLD}{TYPING}{BOLD:#}{end}"));
}

impl Footer {
    fn draw(&mut self, row: String) {
        if self.drawn.as_ref() != Some(&row) {
            self.erase();
            write(&row);
            self.drawn = Some(row);
        }
    }

    fn erase(&mut self) {
        if self.drawn.take().is_some() {
            // Not a colour, so it must get past `NO_COLOR`.
            let _ = io::stderr().write_all(ERASE_ROW);
        }
    }

    fn release(&mut self) {
        self.erase();
        if let Some(held) = self.held.take().filter(|held| !held.is_empty()) {
            write(&held);
            self.is_mid_line = !held.ends_with('\n');
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            write("\n");
        }
    }
}

/// As many as fit in a row beside `taken` columns. A row that wraps could not be erased.
fn fitting(chars: impl Iterator<Item = char>, taken: usize) -> impl Iterator<Item = char> {
    let mut room = tty::columns().unwrap_or(USUAL_COLUMNS).saturating_sub(taken + 1);
    let on_one_row = chars.map(|c| match c {
        '\n' => '↵',
        '\t' => ' ',
        c => c,
    });
    on_one_row.take_while(move |c| room.checked_sub(c.width().unwrap_or(1)).map(|left| room = left).is_some())
}

fn write(text: &str) {
    // There is nowhere left to report a failure.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

fn footer() -> MutexGuard<'static, Option<Footer>> {
    FOOTER.lock().unwrap_or_else(PoisonError::into_inner)
}
