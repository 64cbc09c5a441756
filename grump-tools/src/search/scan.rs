//! Matching the lines of one file.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch};
use grump_core::{CancelToken, ToolError, WordedText};

use super::first::First;
use crate::clip::{clip, left_out};

pub(super) const MAX_MATCHES: usize = 200;
pub(super) const MAX_CONTEXT: usize = 50;
const MAX_PATTERN_BYTES: usize = 16_384;
/// Compiling recurses. In a debug build, the library's own limit of 250 overflows a thread's stack.
const MAX_NESTING: u32 = 64;
const MAX_LINE_BYTES: usize = 32 << 20;
const SHOWN_LINE_BYTES: usize = 400;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Match {
    pub(super) path: PathBuf,
    pub(super) line: Line,
    /// A line between two matches belongs to one of them.
    pub(super) before: Vec<Line>,
    pub(super) after: Vec<Line>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Line {
    pub(super) number: u64,
    pub(super) excerpt: Excerpt,
}

/// What a file turned out to be.
#[derive(PartialEq, Eq)]
pub(super) enum Scanned {
    Text,
    Binary,
    /// Such as a log with a stray NUL.
    BinaryAfterMatch,
}

/// Part of a line, and how many of its bytes lie on each side.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Excerpt {
    before: usize,
    text: String,
    after: usize,
}

impl Excerpt {
    pub(super) fn worded(&self) -> WordedText {
        let mut worded = WordedText::default();
        if self.before > 0 {
            worded.note(left_out(self.before as u64));
        }
        worded.content(&self.text);
        if self.after > 0 {
            worded.note(left_out(self.after as u64));
        }
        worded
    }
}

/// One thread's pattern and buffers.
#[derive(Clone)]
pub(super) struct Scanner {
    matcher: RegexMatcher,
    searcher: Searcher,
}

impl Scanner {
    pub(super) fn new(pattern: &str, ignore_case: bool, context: usize) -> Result<Self, ToolError> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(ToolError::new(format!("A pattern has at most {MAX_PATTERN_BYTES} bytes.")));
        }
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(ignore_case).multi_line(true).crlf(true).size_limit(10 << 20).dfa_size_limit(10 << 20);
        let matcher = builder.nest_limit(MAX_NESTING).build(pattern).map_err(|error| {
            ToolError::new(format!(
                "The pattern is not a valid regular expression: {}\nPut `\\` before `(`, `[` or `{{` to match it as \
                 text. A match lies within one line, and there is no look-around.",
                clip(error.to_string().as_bytes(), 1000)
            ))
        })?;
        let searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .binary_detection(BinaryDetection::quit(0))
            .before_context(context)
            .after_context(context)
            .heap_limit(Some(MAX_LINE_BYTES))
            .build();
        Ok(Self { matcher, searcher })
    }

    pub(super) fn has_context(&self) -> bool {
        self.searcher.after_context() > 0
    }

    /// Adds the file's matches to `found`, unless it is binary.
    pub(super) fn scan(
        &mut self,
        path: &Path,
        file: impl Read,
        cancel: &CancelToken,
        found: &First<Match>,
    ) -> io::Result<Scanned> {
        let matcher = &self.matcher;
        let mut sink = Collector {
            matcher,
            path,
            found,
            kept: Vec::new(),
            before: Vec::new(),
            room: 0,
            total: 0,
            is_binary: false,
        };
        self.searcher.search_reader(matcher, Cancellable { file, cancel }, &mut sink)?;
        if sink.is_binary {
            return Ok(if sink.total > 0 { Scanned::BinaryAfterMatch } else { Scanned::Binary });
        }
        if sink.total > 0 {
            found.add_some_of(sink.total, sink.kept);
        }
        Ok(Scanned::Text)
    }
}

struct Collector<'a> {
    matcher: &'a RegexMatcher,
    path: &'a Path,
    found: &'a First<Match>,
    kept: Vec<Match>,
    /// The context of the match that comes next.
    before: Vec<Line>,
    room: usize,
    total: usize,
    is_binary: bool,
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if self.total == 0 && !self.found.is_full(|last| last.path.as_path() < self.path) {
            self.room = MAX_MATCHES;
        }
        self.total += 1;
        if self.kept.len() < self.room {
            let line = Line { number: found.line_number().unwrap_or(0), excerpt: excerpt(self.matcher, found.bytes()) };
            let before = std::mem::take(&mut self.before);
            self.kept.push(Match { path: self.path.to_owned(), line, before, after: Vec::new() });
        }
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        if self.total > self.kept.len() {
            return Ok(true);
        }
        let line = Line { number: context.line_number().unwrap_or(0), excerpt: excerpt(self.matcher, context.bytes()) };
        match (context.kind(), self.kept.last_mut()) {
            (SinkContextKind::After, Some(last)) => last.after.push(line),
            _ => self.before.push(line),
        }
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(false)
    }
}

/// The line, or the part of a long one around its first match.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> Excerpt {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.len() <= SHOWN_LINE_BYTES {
        return Excerpt { before: 0, text: String::from_utf8_lossy(line).into_owned(), after: 0 };
    }
    let boundary = |at: usize| at + line[at..].iter().take(3).take_while(|byte| **byte & 0xC0 == 0x80).count();
    let at = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = boundary(at.saturating_sub(SHOWN_LINE_BYTES / 4));
    let end = boundary((start + SHOWN_LINE_BYTES).min(line.len()));
    Excerpt { before: start, text: String::from_utf8_lossy(&line[start..end]).into_owned(), after: line.len() - end }
}

struct Cancellable<'a, R> {
    file: R,
    cancel: &'a CancelToken,
}

impl<R: Read> Read for Cancellable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() { Err(io::Error::other("cancelled")) } else { self.file.read(buffer) }
    }
}
