//! The user's settings for reaching a server.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use crate::auth::Bearer;
use crate::{Signer, TokenSource};

const MIB: usize = 1024 * 1024;

/// Where a provider's server is, and how to talk to it. Its `Debug` form shows no key, URL or header value.
///
/// ```
/// # mod grump { pub use grump_http as providers; }
/// use std::time::Duration;
///
/// let endpoint = grump::providers::Endpoint::new().base_url("http://localhost:8080").idle_timeout(Duration::from_secs(30));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Endpoint {
    pub(crate) base_url: Option<SecretString>,
    pub(crate) add_version: bool,
    pub(crate) api_key: Option<SecretString>,
    /// The key goes in `authorization`, whatever header the protocol has for it.
    pub(crate) is_bearer: bool,
    pub(crate) key_header: Option<&'static str>,
    pub(crate) key_source: Option<String>,
    pub(crate) signer: Option<Arc<AssertUnwindSafe<Box<dyn Signer>>>>,
    pub(crate) client: Option<OwnClient>,
    pub(crate) headers: Vec<(String, SecretString)>,
    pub(crate) body_fields: Map<String, Value>,
    pub(crate) streaming: bool,
    pub(crate) prompt_caching: bool,
    pub(crate) one_hour_cache: bool,
    pub(crate) connect_timeout: Duration,
    pub(crate) limits: Limits,
}

#[derive(Clone)]
pub(crate) struct OwnClient(pub(crate) Arc<AssertUnwindSafe<reqwest::Client>>);

// The client's own form shows its default headers.
impl std::fmt::Debug for OwnClient {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Client")
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The longest wait for the next byte of a stream.
    pub(crate) silence: Duration,
    /// The longest wait for more of the reply, however many keep-alives come.
    pub(crate) progress: Duration,
    pub(crate) event_bytes: usize,
    pub(crate) reply_bytes: usize,
}

impl Endpoint {
    /// The provider's own server, with no key.
    pub fn new() -> Self {
        Self {
            base_url: None,
            add_version: true,
            api_key: None,
            is_bearer: false,
            key_header: None,
            key_source: None,
            signer: None,
            client: None,
            headers: Vec::new(),
            body_fields: Map::new(),
            streaming: true,
            prompt_caching: true,
            one_hour_cache: false,
            connect_timeout: Duration::from_secs(10),
            limits: Limits {
                silence: Duration::from_secs(300),
                progress: Duration::from_secs(600),
                event_bytes: 64 * MIB,
                reply_bytes: 64 * MIB,
            },
        }
    }

    /// Sets the key. It travels in a header and is struck from errors.
    pub fn api_key(mut self, key: impl AsRef<str>) -> Self {
        self.api_key = Some(key.as_ref().trim()).filter(|key| !key.is_empty()).map(Into::into);
        self.is_bearer = false;
        self
    }

    /// Sets the key, which is sent as a bearer token on any protocol.
    pub fn bearer_token(self, token: impl AsRef<str>) -> Self {
        Self { is_bearer: true, ..self.api_key(token) }
    }

    /// Sends bearer tokens from `source`. No key is then taken from the environment.
    ///
    /// A request whose token is refused is sent once more, with a new one. Clones share the token.
    pub fn token_source(self, source: impl TokenSource + 'static) -> Self {
        self.signer(Bearer::new(Arc::new(source)))
    }

    /// Has `signer` authorise each request, in place of any token source. No key is then taken from the environment.
    pub fn signer(self, signer: impl Signer + 'static) -> Self {
        Self { signer: Some(Arc::new(AssertUnwindSafe(Box::new(signer)))), ..self }
    }

    /// Sends through your own client of reqwest 0.13, for a proxy, a private authority or a client certificate.
    ///
    /// Its settings replace [`connect_timeout`](Self::connect_timeout). Turn off its redirects, which would carry
    /// a key's header to another host.
    #[cfg(feature = "reqwest")]
    pub fn reqwest_client(self, client: reqwest::Client) -> Self {
        Self { client: Some(OwnClient(Arc::new(AssertUnwindSafe(client)))), ..self }
    }

    /// Sends a key that is no bearer token in this header, in place of the protocol's.
    #[doc(hidden)]
    pub fn key_header(self, name: &'static str) -> Self {
        Self { key_header: Some(name), ..self }
    }

    /// Names where a key would come from, such as a variable, for the error when a server wants one and none is set.
    #[doc(hidden)]
    pub fn key_source(mut self, source: impl Into<String>) -> Self {
        self.key_source = Some(source.into());
        self
    }

    /// Sets the server. A version segment, such as `/v1`, is added if the path has none, unless it is a call's whole
    /// URL, such as one that ends in `/chat/completions`.
    pub fn base_url(mut self, url: impl AsRef<str>) -> Self {
        self.base_url = Some(url.as_ref().trim().into());
        self.add_version = true;
        self
    }

    /// Sets the server, for one whose paths have no version segment.
    pub fn exact_base_url(self, url: impl AsRef<str>) -> Self {
        Self { add_version: false, ..self.base_url(url) }
    }

    /// Sets the server as [`base_url`](Self::base_url) does, unless one is set.
    pub fn default_base_url(self, url: impl AsRef<str>) -> Self {
        if self.has_base_url() { self } else { self.base_url(url) }
    }

    /// Adds a header to every request, in place of any of the same name. Its value is struck from errors.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into().into()));
        self
    }

    /// Adds a header, unless one of the same name is set.
    #[doc(hidden)]
    pub fn default_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        // The last of a name wins.
        self.headers.insert(0, (name.into(), value.into().into()));
        self
    }

    /// Adds a top-level field to the body of every model call. An object is merged into one of the same name, a
    /// list is added to one, `null` removes the field, and any other value replaces it.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.body_fields.insert(name.into(), value.into());
        self
    }

    /// Sets whether the server is asked to stream, which is the default, or for one whole reply.
    pub fn streaming(mut self, streaming: bool) -> Self {
        self.streaming = streaming;
        self
    }

    /// Sets whether prompts are marked for caching where that takes markers. By default they are.
    pub fn prompt_caching(mut self, caching: bool) -> Self {
        self.prompt_caching = caching;
        self
    }

    /// Sets whether Claude keeps a cached prompt for an hour, and not the default five minutes.
    ///
    /// A write then costs twice the input price, not 1.25 times, so it pays where turns are over five minutes apart.
    pub fn one_hour_cache(mut self, one_hour: bool) -> Self {
        self.one_hour_cache = one_hour;
        self
    }

    /// Sets how long connecting may take. The default is 10 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Sets how long a reply may make no progress. Keep-alives are not progress, and nor is part of a body that is not
    /// streamed.
    ///
    /// The default is 10 minutes, since a model may think unseen for that long. A stream on the Messages protocol,
    /// which has keep-alives, gets 5 minutes if it is wholly silent.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        // Far longer would overflow a deadline.
        let timeout = timeout.min(Duration::from_secs(365 * 24 * 3600));
        self.limits = Limits { silence: timeout, progress: timeout, ..self.limits };
        self
    }

    /// Sets the most bytes in one event of a stream. The default is 64 MiB.
    pub fn max_event_bytes(mut self, bytes: usize) -> Self {
        self.limits.event_bytes = bytes;
        self
    }

    /// Sets the most bytes in a reply's content, or in a body that is not streamed. The default is 64 MiB.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.limits.reply_bytes = bytes;
        self
    }

    /// Whether there is a key that is no bearer token.
    #[doc(hidden)]
    pub fn has_plain_key(&self) -> bool {
        self.api_key.is_some() && !self.is_bearer
    }

    /// Whether the user has said how it is authorised: by a key, a [source](Self::key_source) for one, or a signer.
    #[doc(hidden)]
    pub fn has_credentials(&self) -> bool {
        self.api_key.is_some() || self.key_source.is_some() || self.signer.is_some()
    }

    /// Whether a header that is set looks as if it holds a key.
    #[doc(hidden)]
    pub fn has_key_header(&self) -> bool {
        self.headers.iter().any(|(name, _)| crate::headers::is_secret(name))
    }

    /// The [idle timeout](Self::idle_timeout), if one was set.
    #[doc(hidden)]
    pub fn chosen_idle_timeout(&self) -> Option<Duration> {
        Some(self.limits.progress).filter(|progress| *progress == self.limits.silence)
    }

    /// The base URL as it was set. It may hold a key.
    #[doc(hidden)]
    pub fn chosen_base_url(&self) -> Option<&str> {
        self.base_url.as_ref().map(ExposeSecret::expose_secret)
    }

    /// Whether a server other than the provider's own is set.
    #[doc(hidden)]
    pub fn has_base_url(&self) -> bool {
        self.base_url.is_some()
    }
}

impl Default for Endpoint {
    fn default() -> Self {
        Self::new()
    }
}
