//! Bearer tokens that expire.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use grump_core::{ProviderError, async_trait};
use secrecy::{ExposeSecret, SecretString};

use super::{OutgoingRequest, Renewed, Signer};
use crate::headers::last_word;

/// A bearer token, from a [`TokenSource`]. Its `Debug` form does not show it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Token {
    text: SecretString,
    end: Option<SystemTime>,
}

impl Token {
    /// A token that is used until a server refuses it.
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { text: text.as_ref().trim().into(), end: None }
    }

    /// Sets when it expires. The next is fetched a minute before that.
    pub fn expires_at(self, end: impl Into<SystemTime>) -> Self {
        Self { end: Some(end.into()), ..self }
    }

    /// The same, from now.
    pub fn expires_in(self, life: Duration) -> Self {
        Self { end: SystemTime::now().checked_add(life), ..self }
    }
}

/// Gives bearer tokens, such as those of Microsoft Entra or of your company's gateway. An async closure is one.
///
/// ```
/// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_http as http; } }
/// use std::time::Duration;
///
/// use grump::providers::http::{Endpoint, Token};
/// # async fn sign_in() -> Result<String, grump::ProviderError> { Ok(String::new()) }
///
/// let tokens = || async { Ok(Token::new(sign_in().await?).expires_in(Duration::from_secs(3600))) };
/// let endpoint = Endpoint::new().token_source(tokens);
/// ```
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// Gets a token, within a minute. You need no cache: this is called before the first request, and again only
    /// when the token nears its end or a server refuses it. Calls that are under way share one fetch.
    async fn token(&self) -> Result<Token, ProviderError>;
}

#[async_trait]
impl<F, Fetching> TokenSource for F
where
    F: Fn() -> Fetching + Send + Sync,
    Fetching: Future<Output = Result<Token, ProviderError>> + Send,
{
    async fn token(&self) -> Result<Token, ProviderError> {
        self().await
    }
}

pub(crate) struct Bearer(Renewed<SecretString>);

impl Bearer {
    pub(crate) fn new(source: Arc<dyn TokenSource>) -> Self {
        Self(Renewed::new(move || {
            let source = source.clone();
            async move { source.token().await.map(|token| (token.text, token.end)) }
        }))
    }
}

#[async_trait]
impl Signer for Bearer {
    async fn sign(&self, request: &mut OutgoingRequest) -> Result<(), ProviderError> {
        let token = self.0.get().await?;
        request.set_header("authorization", &format!("Bearer {}", token.expose_secret()))
    }

    fn renew(&self, refused: &OutgoingRequest) -> bool {
        let sent = refused.header("authorization").map(last_word);
        self.0.forget_if(|token| sent == Some(token.expose_secret()));
        true
    }
}
