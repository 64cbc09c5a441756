//! How a model call fails.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A failed model call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Details {
    kind: ProviderErrorKind,
    message: String,
    retryable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    request_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rejection: Option<Rejection>,
}

/// The part of a request that a server would not take, which an agent can repair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Rejection {
    /// The model takes none.
    Pictures,
    /// One of its pictures, or their number.
    Picture,
    /// It has too many bytes.
    Size,
    /// A tool's schema.
    ToolSchema {
        /// The tool's place in the list, if the server says.
        index: Option<usize>,
    },
}

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProviderErrorKind {
    /// The key is missing, wrong or not allowed to do this.
    Auth,
    /// Too many requests for now.
    RateLimit,
    /// The credit or a long-term quota is spent.
    Quota,
    /// The service is too busy.
    Overloaded,
    /// The prompt is longer than the model's window.
    ContextOverflow,
    /// The request was refused as it stands.
    InvalidRequest,
    /// There is no such model or path.
    NotFound,
    /// The server failed.
    Server,
    /// The connection could not be made, or it broke.
    Network,
    /// The reply made no progress for too long.
    Timeout,
    /// The reply could not be read, or ended before it was finished.
    InvalidResponse,
    /// The reply passed a size limit.
    TooLarge,
    /// Something on this machine is missing or wrong, such as a program, a file or a recording.
    Local,
}

impl ProviderError {
    /// An error that is worth retrying if its kind usually is.
    pub fn new(kind: ProviderErrorKind, message: impl Into<String>) -> Self {
        use ProviderErrorKind::{InvalidResponse, Network, Overloaded, RateLimit, Server, Timeout};
        Self(Box::new(Details {
            kind,
            message: message.into(),
            retryable: matches!(kind, RateLimit | Overloaded | Server | Network | Timeout | InvalidResponse),
            status: None,
            request_id: None,
            retry_after_ms: None,
            headers: Vec::new(),
            body: None,
            rejection: None,
        }))
    }

    /// A stream ended before its end marker.
    pub fn unfinished() -> Self {
        Self::new(ProviderErrorKind::InvalidResponse, "the reply ended before it was finished")
    }

    /// Replaces the message.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.message = message.into();
        self
    }

    /// Sets the HTTP status.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Sets the server's id for the request.
    #[must_use]
    pub fn with_request_id(mut self, id: impl Into<String>) -> Self {
        self.0.request_id = Some(id.into());
        self
    }

    /// Sets the wait that the server asked for.
    #[must_use]
    pub fn with_retry_after(mut self, delay: Duration) -> Self {
        self.0.retry_after_ms = Some(u64::try_from(delay.as_millis()).unwrap_or(u64::MAX));
        self
    }

    /// Says whether another try could succeed, whatever the kind.
    #[must_use]
    pub fn with_retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = retryable;
        self
    }

    /// Sets the response's headers, which must hold no secret.
    #[must_use]
    pub fn with_headers(mut self, headers: impl IntoIterator<Item = (String, String)>) -> Self {
        self.0.headers = headers.into_iter().collect();
        self
    }

    /// Sets the response's body, which must hold no secret.
    #[must_use]
    pub fn with_body(mut self, body: impl Into<String>) -> Self {
        self.0.body = Some(body.into());
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_rejection(mut self, rejection: Option<Rejection>) -> Self {
        self.0.rejection = rejection;
        self
    }

    pub(crate) fn rejection(&self) -> Option<Rejection> {
        if self.status() == Some(413) { Some(Rejection::Size) } else { self.0.rejection }
    }

    /// Whether the request was turned down on this machine, as by a cassette or a script.
    #[doc(hidden)]
    pub fn is_from_no_server(&self) -> bool {
        let has_server_spoken = self.status().is_some() || self.body().is_some();
        !has_server_spoken && matches!(self.kind(), ProviderErrorKind::Local | ProviderErrorKind::InvalidRequest)
    }

    /// Whether a shorter history would help.
    pub(crate) fn is_overflow(&self) -> bool {
        self.kind() == ProviderErrorKind::ContextOverflow || self.rejection() == Some(Rejection::Size)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ProviderErrorKind {
        self.0.kind
    }

    /// The server's own words, or ours if it gave none.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The HTTP status.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The server's id for the request, for its support desk.
    pub fn request_id(&self) -> Option<&str> {
        self.0.request_id.as_deref()
    }

    /// The wait that the server asked for.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after_ms.map(Duration::from_millis)
    }

    /// Whether the same request could succeed on another try.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// The failed response's headers, with names in lower case. Cookies are not kept.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The start of the failed response's body.
    pub fn body(&self) -> Option<&str> {
        self.0.body.as_deref()
    }
}

impl fmt::Display for ProviderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cause, advice) = match self.kind() {
            ProviderErrorKind::Auth => ("the provider refused the key", "check the API key"),
            ProviderErrorKind::RateLimit => ("rate limited", ""),
            ProviderErrorKind::Quota => ("out of credit or quota", "check the account's billing and limits"),
            ProviderErrorKind::Overloaded => ("the provider is overloaded", ""),
            ProviderErrorKind::ContextOverflow => ("the prompt is too long", "shorten it or use a larger model"),
            ProviderErrorKind::InvalidRequest => ("the request was refused", ""),
            ProviderErrorKind::NotFound => ("not found", "check the model id and the base URL"),
            ProviderErrorKind::Server => ("the provider failed", ""),
            ProviderErrorKind::Network => ("network failure", "check the base URL and that the server is up"),
            ProviderErrorKind::Timeout => ("timed out", "raise the idle timeout if the model is just slow"),
            ProviderErrorKind::InvalidResponse => ("bad reply", ""),
            ProviderErrorKind::TooLarge => ("the reply is too large", ""),
            ProviderErrorKind::Local => return f.write_str(self.message()),
        };
        write!(f, "{cause}: {}", self.message())?;
        if let Some(status) = self.status() {
            write!(f, " [HTTP {status}]")?;
        }
        if let Some(id) = self.request_id() {
            write!(f, " [request {id}]")?;
        }
        if let Some(delay) = self.retry_after() {
            write!(f, " [retry after {} s]", delay.as_secs_f64())?;
        }
        if !advice.is_empty() {
            write!(f, " ({advice})")?;
        }
        Ok(())
    }
}

impl std::error::Error for ProviderError {}
