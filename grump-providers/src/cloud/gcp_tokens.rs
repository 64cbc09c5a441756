//! Google's access tokens, from the crate `gcp_auth`.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use gcp_auth::TokenProvider;
use grump_core::{ProviderError, ProviderErrorKind, async_trait};
use grump_http::{Token, TokenSource, with_causes};
use tokio::sync::OnceCell;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

/// Tokens for Vertex AI. It is hidden so that the version of `gcp_auth` is no part of the API.
#[doc(hidden)]
pub struct GcpTokens(OnceCell<Arc<dyn TokenProvider>>);

impl GcpTokens {
    /// Takes its tokens from `provider`.
    pub fn new(provider: impl TokenProvider + 'static) -> Self {
        Self(OnceCell::new_with(Some(Arc::new(provider))))
    }

    /// Looks for the default credentials at the first request.
    pub(super) fn from_environment() -> Self {
        Self(OnceCell::new())
    }
}

#[async_trait]
impl TokenSource for GcpTokens {
    async fn token(&self) -> Result<Token, ProviderError> {
        let provider = self.0.get_or_try_init(gcp_auth::provider).await.map_err(unusable)?;
        let token = provider.token(&[SCOPE]).await.map_err(unusable)?;
        let end = UNIX_EPOCH + Duration::from_secs(token.expires_at().as_second().try_into().unwrap_or(0));
        Ok(Token::new(token.as_str()).expires_at(end))
    }
}

fn unusable(error: gcp_auth::Error) -> ProviderError {
    let advice = "run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS to a service account's key, or set CLOUDSDK_AUTH_ACCESS_TOKEN";
    let message = format!("no Google credentials ({}); {advice}", with_causes(&error));
    let is_passing = matches!(error, gcp_auth::Error::Http(..) | gcp_auth::Error::Other(..));
    ProviderError::new(ProviderErrorKind::Auth, message).with_retryable(is_passing)
}

impl fmt::Debug for GcpTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GcpTokens").finish_non_exhaustive()
    }
}
