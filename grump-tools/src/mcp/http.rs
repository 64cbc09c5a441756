//! The streamable HTTP transport.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use grump_core::ToolError;
use grump_core::failure::with_causes;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Client, redirect};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::{BoxedSseResponse, ExponentialBackoff};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};

use super::error::{Challenge, Failure};
use super::link::Link;
use super::post::Post;
use super::{McpError, url};

/// Attempts to resume a broken event stream, which does not resend the call. By default there is no end to them.
const MOST_RESUMPTIONS: usize = 2;

/// The transport resends a call in one case only: the server has lost the session, so the call did not run.
pub(super) async fn endpoint(link: &Arc<Link>, url: &str) -> Result<Endpoint, McpError> {
    let server = &link.server;
    let url = url::parse(url)?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    let mut backoff = ExponentialBackoff::default();
    backoff.max_times = Some(MOST_RESUMPTIONS);
    config.retry_config = Arc::new(backoff);
    for (name, value) in &server.headers {
        let name = HeaderName::try_from(name)
            .map_err(|_| McpError::Invalid("a header's name must be one word, with no colon".into()))?;
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| McpError::Invalid(format!("the header {name} holds a line break or control character")))?;
        value.set_sensitive(true);
        config.custom_headers.insert(name, value);
    }
    // A kept connection that the server has closed would fail a call that cannot be tried again.
    let mut builder = Client::builder().redirect(redirect::Policy::none()).pool_max_idle_per_host(0);
    if url::is_loopback(&url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    // Building reads the system's certificates from disk.
    let client = tokio::task::spawn_blocking(|| builder.build().map_err(ToolError::from))
        .await
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(|error| server.failure(&error.to_string()))?;
    Ok(Endpoint { http: Http { client, link: link.clone() }, config })
}

pub(super) struct Endpoint {
    http: Http,
    config: StreamableHttpClientTransportConfig,
}

impl Endpoint {
    pub(super) fn transport(&self) -> StreamableHttpClientTransport<Http> {
        StreamableHttpClientTransport::with_client(self.http.clone(), self.config.clone())
    }
}

#[derive(Clone)]
pub(super) struct Http {
    client: Client,
    link: Arc<Link>,
}

impl Http {
    async fn token(&self) -> Option<String> {
        self.link.login.as_ref()?.token().await
    }
}

pub(super) type Headers = HashMap<HeaderName, HeaderValue>;
pub(super) type Sent<T> = Result<T, StreamableHttpError<reqwest::Error>>;

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<StreamableHttpPostResponse> {
        let token = self.token().await.or(token);
        let JsonRpcMessage::Request(request) = &message else {
            return self.client.post_message(uri, message, session, token, headers).await.map_err(without_url);
        };
        let post =
            Post { client: &self.client, uri: &uri, session: session.as_deref(), token: token.as_deref(), headers };
        let response = post.send(request).await.map_err(without_url);
        if matches!(response, Err(StreamableHttpError::SessionExpired)) {
            self.link.note_change();
        }
        response
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<()> {
        self.client.delete_session(uri, session, self.token().await.or(token), headers).await.map_err(without_url)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<BoxedSseResponse> {
        self.client
            .get_stream(uri, session, last_event, self.token().await.or(token), headers)
            .await
            .map_err(without_url)
    }
}

/// rmcp logs errors, and a URL may hold a key.
fn without_url(error: StreamableHttpError<reqwest::Error>) -> StreamableHttpError<reqwest::Error> {
    match error {
        StreamableHttpError::Client(error) => StreamableHttpError::Client(error.without_url()),
        other => other,
    }
}

/// What an error of any transport means.
pub(super) fn failure(error: &(dyn Error + 'static)) -> Failure {
    let challenged = |header: &str, wants_scope| Failure::Challenged(Challenge { header: header.into(), wants_scope });
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => {
            Failure::Other(format!("the request failed: {}", with_causes(error.source().unwrap_or(error))))
        }
        Some(StreamableHttpError::AuthRequired(refusal)) => challenged(&refusal.www_authenticate_header, false),
        Some(StreamableHttpError::InsufficientScope(refusal)) => challenged(&refusal.www_authenticate_header, true),
        Some(StreamableHttpError::UnexpectedServerResponse(answer)) => Failure::Other(answer.to_string()),
        Some(StreamableHttpError::SessionExpired) => Failure::Other("the server lost its new session too".into()),
        _ => Failure::Other(with_causes(error)),
    }
}
