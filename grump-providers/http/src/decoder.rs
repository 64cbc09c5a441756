//! What a protocol adds to the transport in order to read replies.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;

use grump_core::{ProviderError, ProviderErrorKind, ProviderWork, Response, StreamEvent, ToolCall};
use serde::de::{Deserialize, Deserializer, Visitor};

use crate::think::ThinkSplitter;

const USUAL_LABEL_BYTES: usize = 256;

/// Reads one reply in one protocol, for [`Transport::reply`](crate::Transport::reply).
///
/// A stream calls `event` for each event and then `finish`. A reply that is one document calls only `whole`.
/// An event that is named `error` fails the reply before the decoder sees it.
pub trait Decoder: Send {
    /// Takes the data of the stream's next event, and tells `sink` what it adds.
    fn event(&mut self, data: &str, sink: &mut Sink) -> Result<(), ProviderError>;

    /// The reply, once the stream has ended. If the end marker never came, give [`ProviderError::unfinished`], so
    /// that a stream that broke off is retried.
    fn finish(&mut self) -> Result<Response, ProviderError>;

    /// Reads a reply that came as one document.
    fn whole(&mut self, body: &str) -> Result<Response, ProviderError>;

    /// For a stream that is not of server-sent events: what finds its events, each of up to `limit` bytes.
    #[doc(hidden)]
    fn frames(&self, limit: usize) -> Box<dyn Frames> {
        Box::new(crate::events::Events::new(limit))
    }
}

/// Finds the events in a stream's bytes.
#[doc(hidden)]
pub trait Frames: Send {
    /// Takes more bytes, or nothing at their end.
    fn push(&mut self, chunk: Option<&[u8]>);

    /// The data of the next whole event. One that reports a failure is an error.
    fn next(&mut self) -> Result<Option<Cow<'_, str>>, ProviderError>;
}

/// Where a [`Decoder`] says what an event added. An event that adds nothing does not hold off the idle timeout.
#[derive(Debug, Default)]
pub struct Sink {
    pub(crate) deltas: VecDeque<StreamEvent>,
    pub(crate) kept: usize,
    pub(crate) ended: bool,
    pub(crate) splitter: ThinkSplitter,
    pub(crate) shows_arguments: bool,
}

impl Sink {
    /// More visible text, which is also added to `whole`.
    pub fn text<'a>(&mut self, whole: &mut String, piece: impl Into<Cow<'a, str>>) {
        let piece = piece.into();
        if !piece.is_empty() {
            self.hidden(whole, &piece);
            self.splitter.push(piece.into_owned(), &mut self.deltas);
        }
    }

    /// More reasoning, which is also added to `whole`.
    pub fn reasoning<'a>(&mut self, whole: &mut String, piece: impl Into<Cow<'a, str>>) {
        let piece = piece.into();
        if !piece.is_empty() {
            self.hidden(whole, &piece);
            self.deltas.push_back(StreamEvent::Reasoning(piece.into_owned()));
        }
    }

    /// More of the arguments of the call with this id and name, which is also added to `whole`.
    pub fn arguments(&mut self, whole: &mut String, piece: &str, id: &str, name: &str) {
        self.hidden(whole, piece);
        if self.shows_arguments && !piece.is_empty() {
            // A piece of arguments can be far shorter than the id that is copied for it.
            self.kept((id.len() + name.len()).saturating_sub(USUAL_LABEL_BYTES));
            self.deltas.push_back(StreamEvent::ToolArguments(ToolCall::new(id, name, piece)));
        }
    }

    /// The provider has called a tool of its own, or has its result.
    #[doc(hidden)]
    pub fn work(&mut self, work: &ProviderWork) {
        self.deltas.push_back(StreamEvent::ProviderWork(Box::new(work.clone())));
    }

    /// More of something that is not shown, such as a signature, which is added to `whole`.
    pub fn hidden(&mut self, whole: &mut String, piece: &str) {
        whole.push_str(piece);
        self.kept(piece.len());
    }

    /// The decoder keeps about this many more bytes, which count against the limit on a reply's size.
    pub fn kept(&mut self, bytes: usize) {
        self.kept = self.kept.saturating_add(bytes);
    }

    /// The end marker came, so no more events are read.
    pub fn end(&mut self) {
        self.ended = true;
    }
}

/// Reads JSON from a server, with an error that shows what came. The transport shortens it, once it has struck keys.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, ProviderError> {
    serde_json::from_str(json).map_err(|error| {
        let message = format!("cannot read what the server sent ({error}): {json}");
        ProviderError::new(ProviderErrorKind::InvalidResponse, message)
    })
}

/// A JSON string that is borrowed where it can be, and is empty for `null`. Mark such a field
/// `#[serde(borrow, default)]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct Text<'a>(Cow<'a, str>);

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(Cow::Borrowed(text))
    }
}

impl<'a> From<Text<'a>> for Cow<'a, str> {
    fn from(text: Text<'a>) -> Self {
        text.0
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(Cow::Owned(text))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextVisitor;

        impl<'de> Visitor<'de> for TextVisitor {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or null")
            }

            fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
                Ok(text.into())
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(text.to_owned().into())
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Text::default())
            }
        }

        deserializer.deserialize_any(TextVisitor)
    }
}
