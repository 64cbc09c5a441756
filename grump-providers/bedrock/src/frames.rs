//! Finds the events in `application/vnd.amazon.eventstream`.
//!
//! A frame is its length, the length of its headers, a checksum of those two, the headers, a payload, and a checksum
//! of it all. Numbers are big-endian.

use std::borrow::Cow;

use grump_core::{ProviderError, ProviderErrorKind};
use grump_http::{Frames, error_in_reply, too_large};
use serde_json::{Value, json};

const PRELUDE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 4;
const TEXT_HEADER: u8 = 7;

/// Gives each event as `{"NAME": PAYLOAD}`.
pub(crate) struct EventStream {
    buffer: Vec<u8>,
    /// Where the first frame that has not been read starts.
    start: usize,
    has_ended: bool,
    limit: usize,
}

struct Frame<'a> {
    headers: &'a [u8],
    payload: &'a [u8],
}

/// The headers that say what a frame is.
#[derive(Default)]
struct Label<'a> {
    message_type: &'a str,
    name: &'a str,
    error_message: &'a str,
}

impl EventStream {
    pub(crate) fn new(limit: usize) -> Self {
        Self { buffer: Vec::new(), start: 0, has_ended: false, limit }
    }

    fn next_frame(&mut self) -> Result<Option<Frame<'_>>, ProviderError> {
        let rest = &self.buffer[self.start..];
        let wait = || if self.has_ended && !rest.is_empty() { Err(ProviderError::unfinished()) } else { Ok(None) };
        let Some(prelude) = rest.get(..PRELUDE_BYTES) else { return wait() };
        let Some(lengths) = checked(prelude) else {
            return Err(unreadable("it is not Bedrock's event stream, so check the provider and the base URL"));
        };
        let (length, header_bytes) = (number(&lengths[..4]), number(&lengths[4..]));
        if length > self.limit {
            return Err(too_large("an event", self.limit, "max_event_bytes"));
        }
        let Some(frame) = rest.get(..length) else { return wait() };
        let content = checked(frame).and_then(|frame| frame.get(PRELUDE_BYTES..)?.split_at_checked(header_bytes));
        self.start += length;
        let (headers, payload) = content.ok_or_else(|| unreadable("an event is damaged"))?;
        Ok(Some(Frame { headers, payload }))
    }
}

impl Frames for EventStream {
    fn push(&mut self, chunk: Option<&[u8]>) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend_from_slice(chunk.unwrap_or_default());
        self.has_ended = chunk.is_none();
    }

    fn next(&mut self) -> Result<Option<Cow<'_, str>>, ProviderError> {
        let Some(Frame { headers, payload }) = self.next_frame()? else { return Ok(None) };
        let label = label(headers).ok_or_else(|| unreadable("an event's headers are damaged"))?;
        let payload = str::from_utf8(payload).map_err(|_| unreadable("it is not UTF-8"))?;
        match label.message_type {
            "exception" => Err(failure(label.name, payload)),
            "error" => Err(failure(label.name, label.error_message)),
            _ if payload.is_empty() => Ok(Some("".into())),
            _ => Ok(Some(format!("{{{}:{payload}}}", Value::from(label.name)).into())),
        }
    }
}

/// `bytes` without the checksum at their end, if that is right.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
    (crc32fast::hash(content) == u32::from_be_bytes(*checksum)).then_some(content)
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

/// Each header is a name with its length, the type of its value, and the value.
fn label(mut headers: &[u8]) -> Option<Label<'_>> {
    let mut label = Label::default();
    while let Some(name_bytes) = headers.split_off_first() {
        let name = headers.split_off(..usize::from(*name_bytes))?;
        let kind = *headers.split_off_first()?;
        let value_bytes = match kind {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | TEXT_HEADER => number(headers.split_off(..2)?),
            9 => 16,
            _ => return None,
        };
        let value = headers.split_off(..value_bytes)?;
        let field = match name {
            _ if kind != TEXT_HEADER => continue,
            b":message-type" => &mut label.message_type,
            b":event-type" | b":exception-type" | b":error-code" => &mut label.name,
            b":error-message" => &mut label.error_message,
            _ => continue,
        };
        *field = str::from_utf8(value).ok()?;
    }
    Some(label)
}

/// The error that the same exception would have been before the stream began.
fn failure(name: &str, report: &str) -> ProviderError {
    let status = match name.to_ascii_lowercase().trim_end_matches("exception") {
        "validation" => 400,
        "accessdenied" => 403,
        "resourcenotfound" => 404,
        "modeltimeout" => 408,
        "throttling" | "modelnotready" => 429,
        "serviceunavailable" => 503,
        _ => 500,
    };
    let fields: Value = serde_json::from_str(report).unwrap_or_default();
    let message = ["message", "Message", "originalMessage"].iter().find_map(|field| fields[field].as_str());
    error_in_reply(&json!({"message": message.unwrap_or(report), "status_code": status, "exception": name}))
}

fn unreadable(problem: &str) -> ProviderError {
    ProviderError::new(ProviderErrorKind::InvalidResponse, format!("cannot read what the server sent: {problem}"))
}
