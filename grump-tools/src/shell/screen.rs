//! Turning what a program draws for a terminal into the text that would stay on it.

use std::collections::VecDeque;
use std::mem;

use anstream::adapter::strip_str;

/// How far up a program can go to redraw.
const MAX_ROWS: usize = 100;
/// A longer row is not a progress bar, so it is passed on in pieces.
const MAX_ROW_BYTES: usize = 16 << 10;
const BACKSPACE: u8 = 8;

/// The last rows of output, which can still be drawn over. Text that is drawn over a row replaces all of it.
#[derive(Default)]
pub(super) struct Screen {
    /// Text that can no longer change.
    settled: String,
    above: VecDeque<String>,
    row: String,
    /// The nearest is last.
    below: Vec<String>,
    /// The cursor went back, so the next text replaces the row.
    is_at_start: bool,
    /// What came since the cursor last moved, with its escapes.
    pending: Vec<u8>,
    redraws: u64,
}

impl Screen {
    /// The text of a whole output.
    pub(super) fn render(bytes: &[u8]) -> String {
        let mut screen = Self::default();
        screen.push(bytes) + &screen.finish()
    }

    /// Gives the text that has scrolled out of reach.
    pub(super) fn push(&mut self, bytes: &[u8]) -> String {
        for &byte in bytes {
            match byte {
                b'\n' => self.new_line(),
                b'\r' => {
                    self.draw();
                    self.is_at_start = true;
                }
                BACKSPACE => {
                    self.draw();
                    self.row.pop();
                }
                // It separates the names that `find -print0` gives.
                0 => {
                    self.draw();
                    self.write("\0");
                }
                b'A' | b'B' | b'D' | b'E' | b'F' | b'G' | b'J' | b'K' => self.letter(byte),
                _ => self.hold(byte),
            }
        }
        mem::take(&mut self.settled)
    }

    /// Gives the rows above the cursor, for a reader who cannot wait for them to scroll away.
    pub(super) fn settle(&mut self) -> String {
        self.settle_above();
        mem::take(&mut self.settled)
    }

    /// The text from the cursor's row on, as it is now.
    pub(super) fn unfinished(&self) -> String {
        let Self { row, below, is_at_start, pending, .. } = self;
        let (row, below, pending) = (row.clone(), below.clone(), pending.clone());
        Self { row, below, pending, is_at_start: *is_at_start, ..Self::default() }.finish()
    }

    /// Gives all that is left.
    pub(super) fn finish(&mut self) -> String {
        self.draw();
        let erased = self.below.iter().take_while(|row| row.is_empty()).count();
        for _ in erased..self.below.len() {
            self.down();
        }
        let end = if erased > 0 && !self.row.is_empty() { "\n" } else { "" };
        self.below.clear();
        self.settle() + &mem::take(&mut self.row) + end
    }

    /// How many rows were drawn over or erased.
    pub(super) fn redraws(&self) -> u64 {
        self.redraws
    }

    fn hold(&mut self, byte: u8) {
        let starts_character = byte & 0xC0 != 0x80;
        if self.pending.len() >= MAX_ROW_BYTES && starts_character {
            self.draw();
        }
        self.pending.push(byte);
    }

    /// A letter that moves the cursor or erases, if it ends a control sequence.
    fn letter(&mut self, letter: u8) {
        let digits = self.pending.iter().rev().take(4).take_while(|byte| byte.is_ascii_digit()).count();
        let (start, number) = self.pending.split_at(self.pending.len() - digits);
        let Some(text) = start.strip_suffix(b"\x1b[") else { return self.hold(letter) };
        let number = number.iter().fold(0, |number, digit| number * 10 + usize::from(digit - b'0'));
        self.pending.truncate(text.len());
        self.draw();
        let count = number.max(1);
        match letter {
            b'A' | b'F' => (0..count.min(self.above.len())).for_each(|_| self.up()),
            b'B' | b'E' => (0..count.min(self.below.len())).for_each(|_| self.down()),
            b'D' => self.row.truncate(self.row.char_indices().rev().nth(count - 1).map_or(0, |(at, _)| at)),
            b'G' => self.is_at_start = count == 1,
            b'J' if number == 0 => self.below.clear(),
            b'K' if self.is_at_start || number > 0 => self.erase(),
            _ => {}
        }
    }

    fn draw(&mut self) {
        if !self.pending.is_empty() {
            let text = strip_str(&String::from_utf8_lossy(&self.pending)).to_string();
            self.pending.clear();
            self.write(&text);
        }
    }

    fn write(&mut self, text: &str) {
        if !text.is_empty() && mem::take(&mut self.is_at_start) {
            self.erase();
        }
        self.row.push_str(text);
        if self.row.len() >= MAX_ROW_BYTES {
            self.settle_above();
            self.settled.push_str(&mem::take(&mut self.row));
        }
    }

    fn erase(&mut self) {
        self.redraws += u64::from(!self.row.is_empty());
        self.row.clear();
    }

    fn new_line(&mut self) {
        self.draw();
        self.down();
    }

    fn up(&mut self) {
        if let Some(row) = self.above.pop_back() {
            self.below.push(mem::replace(&mut self.row, row));
            self.is_at_start = true;
        }
    }

    fn down(&mut self) {
        self.above.push_back(mem::replace(&mut self.row, self.below.pop().unwrap_or_default()));
        self.is_at_start = true;
        if self.above.len() > MAX_ROWS {
            self.settle_top();
        }
    }

    fn settle_above(&mut self) {
        while !self.above.is_empty() {
            self.settle_top();
        }
    }

    fn settle_top(&mut self) {
        if let Some(row) = self.above.pop_front() {
            self.settled.push_str(&row);
            self.settled.push('\n');
        }
    }
}
