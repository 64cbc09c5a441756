//! The HTTP routes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::StreamExt;
use grump_core::Event;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::bodies::{AgUiBody, VercelBody};
use super::caller::Caller;
use super::feed::{Batches, CUT_OFF};
use super::hub::{Ask, Hub};
use super::input::Input;
use super::refusal::Refusal;
use crate::vercel::history::{self, reply_id};
use crate::{AgUiStream, VercelStream};

/// Proxies end a connection that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// A larger body is read off the runtime's threads.
const SMALL_BODY_BYTES: usize = 256 << 10;

pub(super) fn router<S>(hub: Arc<Hub>) -> Router<S> {
    Router::new()
        .route("/api/chat", post(vercel_chat))
        .route("/api/chat/{chat}", get(vercel_history))
        .route("/api/chat/{chat}/stream", get(vercel_reconnect))
        .route("/api/chat/{chat}/stop", post(stop))
        .route("/ag-ui", post(ag_ui_run))
        .route("/ag-ui/{chat}/stop", post(stop))
        .with_state(hub)
}

/// The host may nest the routes under parameters of its own.
#[derive(Deserialize)]
struct InPath {
    chat: String,
}

struct Identified(Caller);

impl FromRequestParts<Arc<Hub>> for Identified {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, hub: &Arc<Hub>) -> Result<Self, Refusal> {
        let refusal = |status: StatusCode| Refusal::new(status, status.canonical_reason().unwrap_or("refused"));
        let mut caller = (hub.settings.identify)(request.clone()).await.map_err(refusal)?;
        if caller.is_nobody() {
            return Err(refusal(StatusCode::UNAUTHORIZED));
        }
        caller.audience.shows_errors = hub.settings.shows_errors;
        Ok(Self(caller))
    }
}

async fn vercel_chat(
    State(hub): State<Arc<Hub>>,
    Identified(caller): Identified,
    request: Request,
) -> Result<Response, Refusal> {
    let read = |body: VercelBody| Ok((body.id.clone(), body.into_input()));
    let (chat, (input, continued)) = read_json(&hub, request, read).await?;
    vercel_stream(hub, caller, &chat, input, continued).await
}

async fn vercel_reconnect(
    State(hub): State<Arc<Hub>>,
    Identified(caller): Identified,
    Path(InPath { chat }): Path<InPath>,
) -> Result<Response, Refusal> {
    vercel_stream(hub, caller, &chat, Input::default(), None).await
}

async fn vercel_stream(
    hub: Arc<Hub>,
    caller: Caller,
    chat: &str,
    input: Input,
    continued: Option<Value>,
) -> Result<Response, Refusal> {
    let session = caller.session_id(chat, hub.agent.default_scope())?;
    let audience = caller.audience.clone();
    let Some(feed) = hub.ask(Ask::new(caller, session.clone(), input)).await? else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let stream = match continued {
        Some(message) => VercelStream::continuing(&message, audience),
        None => VercelStream::new(&reply_id(feed.turn), audience),
    };
    let mut response = respond(hub, session, feed.batches, Protocol::Vercel(stream));
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    Ok(response)
}

async fn vercel_history(
    State(hub): State<Arc<Hub>>,
    Identified(caller): Identified,
    Path(InPath { chat }): Path<InPath>,
) -> Result<Response, Refusal> {
    let session = hub.read(&caller, &caller.session_id(&chat, hub.agent.default_scope())?).await?;
    let messages = session.map(|session| history::messages(&session, &caller.audience)).unwrap_or_default();
    Ok(([(CACHE_CONTROL, "no-store")], Json(messages)).into_response())
}

async fn ag_ui_run(
    State(hub): State<Arc<Hub>>,
    Identified(caller): Identified,
    request: Request,
) -> Result<Response, Refusal> {
    let (input, body) = read_json(&hub, request, |body: AgUiBody| Ok((body.to_input()?, body))).await?;
    let session = caller.session_id(&body.thread_id, hub.agent.default_scope())?;
    let stream =
        AgUiStream::new(&body.thread_id, &format!("{:.200}", body.run_id), body.messages, caller.audience.clone());
    let feed = hub.ask(Ask::new(caller, session.clone(), input)).await?.ok_or_else(Refusal::no_such_chat)?;
    let stream = if feed.is_replay { stream.replaying() } else { stream };
    Ok(respond(hub, session, feed.batches, Protocol::AgUi(stream)))
}

async fn stop(
    State(hub): State<Arc<Hub>>,
    Identified(caller): Identified,
    Path(InPath { chat }): Path<InPath>,
) -> Result<Json<Value>, Refusal> {
    let was_running = hub.stop(&caller, &caller.session_id(&chat, hub.agent.default_scope())?).await?;
    Ok(Json(json!({"stopped": was_running})))
}

/// Another site's form cannot send this content type, so a cookie is safe to go by.
async fn read_json<B: DeserializeOwned + 'static, T: Send + 'static>(
    hub: &Hub,
    request: Request,
    read: fn(B) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the body as application/json"));
    }
    let limit = hub.settings.max_body_bytes;
    let bytes = to_bytes(request.into_body(), limit).await.map_err(|_| {
        let reason =
            format!("the body is over {limit} bytes, or broke off; send smaller files, or only the last message");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
    })?;
    let is_small = bytes.len() <= SMALL_BODY_BYTES;
    let parse = move || match serde_json::from_slice(&bytes) {
        Ok(body) => read(body),
        Err(error) => Err(Refusal::invalid(format!("the body cannot be read: {:.200}", error.to_string()))),
    };
    if is_small { parse() } else { tokio::task::spawn_blocking(parse).await.map_err(|_| Refusal::closing())? }
}

enum Protocol {
    Vercel(VercelStream),
    AgUi(AgUiStream),
}

impl Protocol {
    fn write(&mut self, batch: &Result<Vec<Event>, &str>, is_last: bool) -> String {
        let values: Vec<_> = match (&mut *self, batch) {
            (Self::Vercel(stream), Ok(events)) => events.iter().flat_map(|event| stream.push(event)).collect(),
            (Self::AgUi(stream), Ok(events)) => events.iter().flat_map(|event| stream.push(event)).collect(),
            (Self::Vercel(stream), Err(reason)) => stream.break_off(reason),
            (Self::AgUi(stream), Err(reason)) => stream.break_off(reason),
        };
        let done = (is_last && matches!(self, Self::Vercel(_))).then(|| "data: [DONE]\n\n".to_owned());
        values.iter().map(|value| format!("data: {value}\n\n")).chain(done).collect()
    }
}

fn respond(hub: Arc<Hub>, session: String, mut batches: Batches, mut protocol: Protocol) -> Response {
    let body = async_stream::stream! {
        let mut next_sign = tokio::time::Instant::now() + KEEP_ALIVE;
        loop {
            let batch = tokio::select! {
                biased;
                batch = batches.next() => batch.unwrap_or(Err(CUT_OFF)),
                () = tokio::time::sleep_until(next_sign) => {
                    next_sign += KEEP_ALIVE;
                    yield ":\n\n".to_owned();
                    continue;
                }
            };
            let is_finished = matches!(batch.as_deref(), Ok([.., Event::Finished(_)]));
            let is_last = is_finished || batch.is_err();
            if is_finished {
                hub.registry.note_read(&session);
            }
            let text = protocol.write(&batch, is_last);
            if !text.is_empty() {
                yield text;
            }
            if is_last {
                break;
            }
        }
    };
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-store"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(body.map(Ok::<_, Infallible>))).into_response()
}
