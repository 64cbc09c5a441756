//! Google's access tokens, from the crate `gcp_auth`.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use gcp_auth::TokenProvider;
use grump_core::{ProviderError, ProviderErrorKind, async_trait};
use grump_http::{Token, TokenSource, with_causes};
use tokio::sync::OnceCell;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

/// Tokens for Vertex AI.
pub(super) struct GcpTokens(OnceCell<Arc<dyn TokenProvider>>);

impl GcpTokens {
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

#[cfg(test)]
mod tests {
    use grump_core::Request;
    use tokio::io::{AsyncBufReadExt, BufReader};

    use super::*;
    use crate::ProviderBuilder;

    #[tokio::test]
    async fn googles_tokens_authorise_vertex() {
        struct StandIn;

        #[async_trait]
        impl gcp_auth::TokenProvider for StandIn {
            async fn token(&self, scopes: &[&str]) -> Result<Arc<gcp_auth::Token>, gcp_auth::Error> {
                let token = serde_json::json!({"access_token": scopes.concat(), "expires_in": 3600});
                Ok(Arc::new(serde_json::from_value(token).unwrap()))
            }

            async fn project_id(&self) -> Result<Arc<str>, gcp_auth::Error> {
                Ok("p".into())
            }
        }
        let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let builder =
            ProviderBuilder::new("vertex/gemini-x").base_url(format!("http://{}", server.local_addr().unwrap()));
        let provider = builder
            .project("p")
            .endpoint(|endpoint| endpoint.token_source(GcpTokens(OnceCell::new_with(Some(Arc::new(StandIn))))))
            .build()
            .unwrap();
        tokio::spawn(async move { provider.complete(&Request::new("hi")).await });

        let mut lines = BufReader::new(server.accept().await.unwrap().0).lines();
        let mut head = Vec::new();
        while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
            head.push(line);
        }
        assert!(
            head.contains(&"authorization: Bearer https://www.googleapis.com/auth/cloud-platform".into()),
            "{head:?}"
        );
    }
}
