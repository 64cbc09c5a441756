//! Authorising a request by what it holds.

use std::fmt;

use bytes::Bytes;
use grump_core::{ProviderError, async_trait};
use reqwest::header::HeaderMap;
use reqwest::{Method, Url};
use secrecy::SecretString;

use crate::headers;

/// Authorises each request just before it is sent, for a server that wants more than a key.
///
/// ```
/// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_http as http; } }
/// use grump::providers::http::{Endpoint, OutgoingRequest, Signer};
/// use grump::{ProviderError, async_trait};
/// # fn hmac(_: &str, _: &[u8]) -> String { String::new() }
///
/// struct Gateway;
///
/// #[async_trait]
/// impl Signer for Gateway {
///     async fn sign(&self, request: &mut OutgoingRequest) -> Result<(), ProviderError> {
///         let signature = hmac(request.url(), request.body());
///         request.set_header("x-signature", &signature)
///     }
/// }
///
/// let endpoint = Endpoint::new().signer(Gateway);
/// ```
#[async_trait]
pub trait Signer: Send + Sync {
    /// Sets the request's headers. It is called again for each retry. An error fails the call, and nothing is sent.
    async fn sign(&self, request: &mut OutgoingRequest) -> Result<(), ProviderError>;

    /// The server has refused this request's credentials. If you have dropped them and may get better ones, say so,
    /// and the request is signed and sent once more. By default it is not.
    fn renew(&self, _refused: &OutgoingRequest) -> bool {
        false
    }
}

/// A request as it will be sent. Its `Debug` form shows only the method.
#[derive(Clone)]
pub struct OutgoingRequest {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Bytes>,
    /// What a signer has added that no error may show.
    pub(crate) secrets: Vec<SecretString>,
}

impl OutgoingRequest {
    /// `GET` or `POST`.
    pub fn method(&self) -> &str {
        self.method.as_str()
    }

    /// The whole URL, percent-encoded.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Its headers, with names in lower case. The client adds `host`, `accept` and `content-length` later.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
    }

    /// The value of one header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body, which is empty for a `GET`.
    pub fn body(&self) -> &[u8] {
        self.body.as_deref().unwrap_or_default()
    }

    /// Sets a header, in place of any of the same name. Its value is struck from errors.
    pub fn set_header(&mut self, name: &str, value: &str) -> Result<(), ProviderError> {
        self.secrets.push(headers::last_word(value).into());
        headers::insert(&mut self.headers, name, value)
    }

    /// For credentials that also say where the server is.
    #[doc(hidden)]
    pub fn set_host(&mut self, host: &str) -> Result<(), ProviderError> {
        self.url.set_host(Some(host)).map_err(|_| crate::shaping::refusal(format!("{host:?} is not a host name")))
    }
}

impl fmt::Debug for OutgoingRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OutgoingRequest").field("method", &self.method).finish_non_exhaustive()
    }
}

impl fmt::Debug for dyn Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Signer")
    }
}
