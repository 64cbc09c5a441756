//! Finding the events in a server-sent stream.
//!
//! Nearly every event has one `data` line, which is lent straight from the buffer. Only one with several goes to
//! `eventsource-stream`, and only as whole, valid lines: that parser copies each event several times, has no size
//! limit, panics on a byte-order mark, and takes quadratic time over a line that comes in pieces.

use std::borrow::Cow;
use std::convert::Infallible;
use std::ops::Range;

use eventsource_stream::Eventsource;
use futures::{FutureExt, StreamExt, stream};
use grump_core::ProviderError;

use crate::Frames;
use crate::errors::{error_in_reply, not_utf8, too_large};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(crate) struct Events {
    buffer: Vec<u8>,
    /// Where the first line that has not been read starts.
    line_start: usize,
    /// How far that line is known to have no end.
    searched: usize,
    /// The `data` lines of the event so far, with the field's name.
    data: Vec<Range<usize>>,
    is_error: bool,
    after_carriage_return: bool,
    limit: usize,
}

impl Events {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            buffer: Vec::new(),
            line_start: 0,
            searched: 0,
            data: Vec::new(),
            is_error: false,
            after_carriage_return: false,
            limit,
        }
    }
}

impl Frames for Events {
    fn push(&mut self, chunk: Option<&[u8]>) {
        // Some servers leave the blank line off their last event.
        let chunk = chunk.unwrap_or(b"\n\n");
        let used = self.event_start();
        if used > 0 {
            self.buffer.drain(..used);
            self.line_start -= used;
            self.searched -= used;
            for line in &mut self.data {
                *line = line.start - used..line.end - used;
            }
        }
        self.buffer.extend_from_slice(chunk);
    }

    fn next(&mut self) -> Result<Option<Cow<'_, str>>, ProviderError> {
        while let Some(range) = self.next_line()? {
            match &self.buffer[range.clone()] {
                [] if self.data.is_empty() => self.is_error = false,
                [] => return self.take_event().map(Some),
                [b'd', b'a', b't', b'a'] | [b'd', b'a', b't', b'a', b':', ..] => self.data.push(range),
                [b'e', b'v', b'e', b'n', b't', b':', name @ ..] => self.is_error = name.trim_ascii() == b"error",
                // Servers and proxies report a failure in mid-stream on lines that the format says to skip.
                [b'e', b'r', b'r', b'o', b'r', b':', report @ ..] | report @ [b'{', ..] => {
                    return Err(reported(text(report)?));
                }
                [b':', ..] => {}
                other => _ = text(other)?,
            }
        }
        Ok(None)
    }
}

impl Events {
    fn next_line(&mut self) -> Result<Option<Range<usize>>, ProviderError> {
        if self.searched < self.buffer.len()
            && std::mem::take(&mut self.after_carriage_return)
            && self.buffer[self.searched] == b'\n'
        {
            self.searched += 1;
            self.line_start = self.searched;
        }
        let end = memchr::memchr2(b'\n', b'\r', &self.buffer[self.searched..]).map(|offset| self.searched + offset);
        self.searched = end.unwrap_or(self.buffer.len());
        if self.searched - self.event_start() > self.limit {
            return Err(too_large("an event", self.limit, "max_event_bytes"));
        }
        let Some(end) = end else { return Ok(None) };
        let mut start = self.line_start;
        self.line_start = end + 1;
        self.searched = end + 1;
        self.after_carriage_return = self.buffer[end] == b'\r';
        while self.buffer[start..end].starts_with(BYTE_ORDER_MARK) {
            start += BYTE_ORDER_MARK.len();
        }
        Ok(Some(start..end))
    }

    fn take_event(&mut self) -> Result<Cow<'_, str>, ProviderError> {
        let data = match self.data.as_slice() {
            [only] => Cow::Borrowed(text(&self.buffer[only.clone()])?.get("data:".len()..).unwrap_or_default()),
            several => Cow::Owned(joined(
                several.iter().map(|line| text(&self.buffer[line.clone()])).collect::<Result<_, _>>()?,
            )),
        };
        self.data.clear();
        let is_error = std::mem::take(&mut self.is_error);
        if is_error && !data.trim().is_empty() { Err(reported(&data)) } else { Ok(data) }
    }

    fn event_start(&self) -> usize {
        self.data.first().map_or(self.line_start, |line| line.start)
    }
}

fn joined(lines: Vec<&str>) -> String {
    let lines = lines.into_iter().chain([""]).map(|line| Ok::<_, Infallible>(format!("{line}\n")));
    let event = stream::iter(lines).eventsource().next().now_or_never().flatten();
    event.and_then(Result::ok).map(|event| event.data).unwrap_or_default()
}

fn text(bytes: &[u8]) -> Result<&str, ProviderError> {
    str::from_utf8(bytes).map_err(|_| not_utf8())
}

fn reported(report: &str) -> ProviderError {
    error_in_reply(&serde_json::from_str(report).unwrap_or_else(|_| report.trim().into()))
}
