use std::sync::Arc;

use grump_core::{Request, async_trait};
use grump_providers::{GcpTokens, ProviderBuilder};
use tokio::io::{AsyncBufReadExt, BufReader};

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
    let builder = ProviderBuilder::new("vertex/gemini-x").base_url(format!("http://{}", server.local_addr().unwrap()));
    let provider =
        builder.project("p").endpoint(|endpoint| endpoint.token_source(GcpTokens::new(StandIn))).build().unwrap();
    tokio::spawn(async move { provider.complete(&Request::new("hi")).await });

    let mut lines = BufReader::new(server.accept().await.unwrap().0).lines();
    let mut head = Vec::new();
    while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
        head.push(line);
    }
    assert!(head.contains(&"authorization: Bearer https://www.googleapis.com/auth/cloud-platform".into()), "{head:?}");
}
