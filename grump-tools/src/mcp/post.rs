//! One request over HTTP. rmcp's own client hides the status, on which it depends whether a call may be sent again.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Client, Response, StatusCode};
use rmcp::model::{ClientRequest, JsonRpcMessage, JsonRpcRequest, ServerJsonRpcMessage};
use rmcp::transport::auth::WWWAuthenticateParams;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, InsufficientScopeError, StreamableHttpError, StreamableHttpPostResponse,
};
use serde::Serialize;
use serde_json::json;
use sse_stream::SseStream;

use super::http::{Headers, Sent};

const LONGEST_MESSAGE: usize = 16 << 20;
const SESSION: &str = "mcp-session-id";

pub(super) struct Post<'a> {
    pub(super) client: &'a Client,
    pub(super) uri: &'a str,
    pub(super) session: Option<&'a str>,
    pub(super) token: Option<&'a str>,
    pub(super) headers: Headers,
}

impl Post<'_> {
    pub(super) async fn send(&self, request: &JsonRpcRequest<ClientRequest>) -> Sent<StreamableHttpPostResponse> {
        let response = self.post(request).await?;
        self.check_access(&response)?;
        let status = response.status();
        let session = header(&response, SESSION).map(str::to_owned);
        let kind = header(&response, CONTENT_TYPE.as_str()).unwrap_or_default().to_ascii_lowercase();
        if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        if status.is_success() && kind.starts_with("text/event-stream") {
            return Ok(StreamableHttpPostResponse::Sse(events(response), session));
        }

        let mut body = body(response).await?;
        if let Some(token) = self.token.filter(|token| !status.is_success() && !token.is_empty()) {
            body = body.replace(token, "[hidden]");
        }
        let message = serde_json::from_str::<ServerJsonRpcMessage>(&body).ok();
        let quotes_id =
            matches!(&message, Some(JsonRpcMessage::Error(error)) if error.id.as_ref() == Some(&request.id));
        if self.is_session_lost(status, quotes_id).await {
            return Err(StreamableHttpError::SessionExpired);
        }
        let fault = match message {
            // Servers often refuse a request without quoting its id. rmcp would drop that, and the call would wait.
            Some(JsonRpcMessage::Error(refusal)) => {
                let refusal = JsonRpcMessage::error(refusal.error, Some(request.id.clone()));
                return Ok(StreamableHttpPostResponse::Json(refusal, session));
            }
            Some(message) if status.is_success() => return Ok(StreamableHttpPostResponse::Json(message, session)),
            _ if status.is_success() => format!("the answer is not an MCP message; its type is {kind:?}"),
            _ if status.is_redirection() => format!("redirects are not followed, so give the final URL: HTTP {status}"),
            _ => format!("HTTP {status}: {body}"),
        };
        Err(StreamableHttpError::UnexpectedServerResponse(fault.into()))
    }

    async fn post(&self, message: &impl Serialize) -> Sent<Response> {
        let mut request = self.client.post(self.uri).header(ACCEPT, "text/event-stream, application/json");
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(session) = self.session {
            request = request.header(SESSION, session);
        }
        if let Some(token) = self.token {
            request = request.bearer_auth(token);
        }
        Ok(request.json(message).send().await?)
    }

    fn check_access(&self, response: &Response) -> Sent<()> {
        let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let challenge = challenges.collect::<Vec<_>>().join(", ");
        match response.status() {
            StatusCode::UNAUTHORIZED => Err(StreamableHttpError::AuthRequired(AuthRequiredError::new(challenge))),
            StatusCode::FORBIDDEN => match WWWAuthenticateParams::parse(&challenge, response.url()) {
                wanted if wanted.is_insufficient_scope() => {
                    Err(StreamableHttpError::InsufficientScope(InsufficientScopeError::new(challenge, wanted.scope)))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// The protocol says 404, and many servers give 400. A 400 that quotes the request's id may be about a call that
    /// ran, so a ping has to be turned away too.
    async fn is_session_lost(&self, status: StatusCode, quotes_id: bool) -> bool {
        match status {
            _ if self.session.is_none() => false,
            StatusCode::BAD_REQUEST if quotes_id => {
                let pong = self.post(&json!({"jsonrpc": "2.0", "id": "session-check", "method": "ping"})).await;
                pong.is_ok_and(|pong| matches!(pong.status(), StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND))
            }
            _ => matches!(status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND),
        }
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

async fn body(mut response: Response) -> Sent<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > LONGEST_MESSAGE {
            return Err(StreamableHttpError::UnexpectedServerResponse(too_long().into()));
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn events(response: Response) -> BoxedSseResponse {
    let since_last_event = Arc::new(AtomicUsize::new(0));
    let counter = since_last_event.clone();
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        let length = counter.fetch_add(chunk.len(), Ordering::Relaxed) + chunk.len();
        if length > LONGEST_MESSAGE { Err(io::Error::other(too_long())) } else { Ok(chunk) }
    });
    let events = SseStream::from_bytes_stream(chunks);
    events
        .inspect(move |event| {
            if event.is_ok() {
                since_last_event.store(0, Ordering::Relaxed)
            }
        })
        .boxed()
}

pub(super) fn too_long() -> String {
    format!("the answer is over {} MiB; ask for less", LONGEST_MESSAGE >> 20)
}
