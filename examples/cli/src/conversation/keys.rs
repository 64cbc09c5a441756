//! Turns the keys that are pressed during a run into text.

use anstyle_parse::{Params, Parser, Perform};

const CTRL_D: u8 = 0x04;
const BACKSPACE: u8 = 0x08;
const CTRL_U: u8 = 0x15;
const CTRL_W: u8 = 0x17;
const ESCAPE: u8 = 0x1b;
const DELETE: u8 = 0x7f;
const PASTE_START: u16 = 200;
const PASTE_END: u16 = 201;

/// A line that can be edited only at its end. The line editor cannot be used here, since its read cannot be ended
/// when a question comes or the run is over.
#[derive(Default)]
pub struct Keys {
    parser: Parser,
    last_byte: u8,
    line: Line,
}

#[derive(Default)]
struct Line {
    text: String,
    is_in_paste: bool,
    /// The last key was Enter. If more follows at once, that was a paste which the terminal did not mark.
    is_entered: bool,
    is_ended: bool,
    /// The next character names a key such as F1.
    is_in_key: bool,
}

impl Keys {
    pub fn press(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match (std::mem::replace(&mut self.last_byte, byte), byte) {
                (b'\r', b'\n') => {}
                (ESCAPE, b'\r') => {
                    self.parser = Parser::default();
                    self.line.print('\n');
                }
                _ => self.parser.advance(&mut self.line, byte),
            }
        }
    }

    /// To be called once no key has come for a moment. Gives the line if it is finished.
    pub fn settle(&mut self) -> Option<String> {
        // Escape alone is a key, and not the start of one.
        if self.last_byte == ESCAPE && !self.line.is_in_paste {
            self.parser = Parser::default();
            self.last_byte = 0;
        }
        std::mem::take(&mut self.line.is_entered).then(|| self.take().trim_end().to_owned())
    }

    pub fn text(&self) -> &str {
        &self.line.text
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.line.text)
    }

    /// Whether a paste or an Enter is still under way.
    pub fn is_unsettled(&self) -> bool {
        self.line.is_in_paste || self.line.is_entered
    }

    /// Whether Ctrl-D was pressed on an empty line.
    pub fn is_ended(&self) -> bool {
        self.line.is_ended
    }
}

impl Line {
    fn erase_word(&mut self) {
        let rest = self.text.trim_end().trim_end_matches(|c: char| !c.is_whitespace());
        self.text.truncate(rest.len());
    }
}

impl Perform for Line {
    fn print(&mut self, c: char) {
        if c == char::from(DELETE) {
            self.execute(DELETE);
        } else if !std::mem::take(&mut self.is_in_key) {
            self.text.push(c);
            self.is_entered = false;
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' | b'\n' => {
                self.text.push('\n');
                self.is_entered = !self.is_in_paste;
            }
            b'\t' => self.print('\t'),
            _ if self.is_in_paste => {}
            BACKSPACE | DELETE => drop(self.text.pop()),
            CTRL_U => self.text.clear(),
            CTRL_W => self.erase_word(),
            CTRL_D => self.is_ended |= self.text.is_empty() || self.is_entered,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _intermediates: &[u8], _ignore: bool, action: u8) {
        match (params.iter().next(), action) {
            (Some([PASTE_START]), b'~') => self.is_in_paste = true,
            (Some([PASTE_END]), b'~') => self.is_in_paste = false,
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, _intermediates: &[u8], _ignore: bool, byte: u8) {
        self.is_in_key = byte == b'O';
    }
}
