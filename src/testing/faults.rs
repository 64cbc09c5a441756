//! The ways in which a call to a model goes wrong.

use std::fmt;

use futures::{StreamExt, stream};
use grump_core::{ProviderError, ProviderErrorKind, ResponseStream, StreamEvent, ToolCall};

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// The server answers with this status, and no stream.
    Status(ProviderErrorKind, u16),
    Unreachable,
    /// The stream fails after some text.
    BreaksInText(ProviderErrorKind),
    /// The stream ends with no word of it, in the middle of a call's arguments.
    EndsInArguments,
}

pub(super) const FAULTS: [Fault; 9] = [
    Fault::Status(ProviderErrorKind::Auth, 401),
    Fault::Status(ProviderErrorKind::RateLimit, 429),
    Fault::Status(ProviderErrorKind::Server, 500),
    Fault::Status(ProviderErrorKind::Overloaded, 529),
    Fault::Unreachable,
    Fault::BreaksInText(ProviderErrorKind::Network),
    Fault::BreaksInText(ProviderErrorKind::Timeout),
    Fault::BreaksInText(ProviderErrorKind::InvalidResponse),
    Fault::EndsInArguments,
];

impl Fault {
    /// What a provider gives when it has run out of retries.
    pub(super) fn play(self) -> Result<ResponseStream, ProviderError> {
        let error = |kind| ProviderError::new(kind, format!("the fault sweep made this up: {self}"));
        let events = match self {
            Self::Status(kind, status) => return Err(error(kind).with_status(status)),
            Self::Unreachable => return Err(error(ProviderErrorKind::Network)),
            Self::BreaksInText(kind) => vec![Ok(StreamEvent::Text("Half a sent".into())), Err(error(kind))],
            Self::EndsInArguments => vec![Ok(StreamEvent::ToolArguments(ToolCall::new("cut", "cut", r#"{"half": "#)))],
        };
        Ok(stream::iter(events).boxed())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(_, status) => write!(f, "status {status}"),
            Self::Unreachable => f.write_str("no connection"),
            Self::BreaksInText(kind) => write!(f, "a stream that fails ({kind:?})"),
            Self::EndsInArguments => f.write_str("a stream that ends in a call's arguments"),
        }
    }
}
