//! The part of a text that one call of `read_file` shows.

use std::io::{self, BufRead, Read};

use grump_core::WordedText;

use crate::clip::Clip;

const MAX_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;
const MAX_PAGE_BYTES: usize = 50_000;
const MAX_CHARACTER_BYTES: usize = 4;

/// Lines and columns count from 1, and a column is a byte of the line in UTF-8.
pub(super) struct Window {
    pub(super) line: usize,
    pub(super) column: Option<usize>,
    pub(super) limit: Option<usize>,
}

pub(super) enum Page {
    Lines(WordedText),
    PastEnd { lines: usize },
    PastLineEnd { bytes: usize },
}

pub(super) fn page(mut text: impl BufRead, window: &Window) -> io::Result<Page> {
    let first = window.line;
    let limit = window.limit.unwrap_or(MAX_LINES).min(MAX_LINES);
    let mut passed = 0;
    while passed + 1 < first && text.skip_until(b'\n')? > 0 {
        passed += 1;
    }
    let mut lines = Vec::new();
    let mut notes = Vec::new();
    let mut has_cut_line = false;
    let mut bytes = 0;
    while !text.fill_buf()?.is_empty() {
        let number = first + lines.len();
        if lines.len() == limit || bytes >= MAX_PAGE_BYTES {
            notes.push(format!("[More lines follow. Continue with offset {number}.]"));
            break;
        }
        let mut line = WordedText::from_content(format!("{number}\t"));
        if let Some(column) = window.column.filter(|_| number == first) {
            let part = Part::read(&mut text, column - 1)?;
            if column > part.line_bytes.max(1) {
                return Ok(Page::PastLineEnd { bytes: part.line_bytes });
            }
            line.content(&part.text);
            if part.end < part.line_bytes {
                lines.push(line);
                notes.push(format!(
                    "[The line has {} bytes. Continue with offset {number} and column {}.]",
                    part.line_bytes,
                    part.end + 1
                ));
                break;
            }
        } else {
            let mut clip = Clip::new(MAX_LINE_BYTES);
            read_line(&mut text, |piece| clip.push(piece))?;
            if clip.is_cut() && !has_cut_line {
                has_cut_line = true;
                notes.push(format!(
                    "[To see all of a line that is cut, give its number and a column: offset {number}, column 1.]"
                ));
            }
            line.append(clip.finish());
        }
        bytes += line.as_str().len() + 1;
        lines.push(line);
    }
    if lines.is_empty() {
        return Ok(Page::PastEnd { lines: passed });
    }
    lines.extend(notes.into_iter().map(WordedText::from_note));
    Ok(Page::Lines(WordedText::lines(lines)))
}

/// Up to a page of one line, in whole characters.
struct Part {
    text: String,
    /// How many of the line's bytes lie before the next part.
    end: usize,
    line_bytes: usize,
}

impl Part {
    fn read(text: &mut impl BufRead, start: usize) -> io::Result<Self> {
        let mut kept = Vec::new();
        let mut line_bytes = 0;
        read_line(text, |piece| {
            let wanted = &piece[start.saturating_sub(line_bytes).min(piece.len())..];
            kept.extend(wanted.iter().take(MAX_PAGE_BYTES + MAX_CHARACTER_BYTES - kept.len()));
            line_bytes += piece.len();
        })?;
        let boundary = |at: usize| at + kept[at..].iter().take_while(|byte| **byte & 0xC0 == 0x80).count();
        let (from, to) = (boundary(0), boundary(kept.len().min(MAX_PAGE_BYTES)));
        Ok(Self { text: String::from_utf8_lossy(&kept[from..to]).into_owned(), end: start + to, line_bytes })
    }
}

/// Hands `sink` the next line in pieces, without its ending.
fn read_line(text: &mut impl BufRead, mut sink: impl FnMut(&[u8])) -> io::Result<()> {
    let mut piece = Vec::new();
    while text.take(1 << 16).read_until(b'\n', &mut piece)? > 0 {
        if let Some(last) = piece.strip_suffix(b"\n") {
            sink(last.strip_suffix(b"\r").unwrap_or(last));
            return Ok(());
        }
        // The last byte waits, since it may be half of a CRLF.
        sink(piece.drain(..piece.len() - 1).as_slice());
    }
    sink(&piece);
    Ok(())
}
