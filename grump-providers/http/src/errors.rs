//! Turns every server's way of failing into one kind of error.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use grump_core::ProviderErrorKind::{self, *};
use grump_core::{ProviderError, Rejection};
use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::refusals;

const MAX_MESSAGE_CHARS: usize = 1000;
const MAX_BODY_CHARS: usize = 8000;
/// A shorter key is a placeholder, and striking it would garble ordinary words.
const MIN_SECRET_BYTES: usize = 6;
const REQUEST_ID_HEADERS: [&str; 5] =
    ["request-id", "x-request-id", "mistral-correlation-id", "x-amzn-requestid", "apim-request-id"];

/// Parts of codes that settle the kind whatever the status says, in order of precedence.
const DECISIVE_CODES: [(ProviderErrorKind, &[&str]); 4] = [
    (
        Quota,
        &[
            "insufficient_quota",
            "billing",
            "credit_balance",
            "spend_limit",
            "usage_limit",
            "payment_required",
            "perday",
        ],
    ),
    (ContextOverflow, &["context_length_exceeded", "exceed_context_size"]),
    (Auth, &["api_key_invalid", "invalid_api_key"]),
    (NotFound, &["model_not_found", "invalid_model"]),
];

/// The same, for servers that only say it in words.
const DECISIVE_PHRASES: [(ProviderErrorKind, &[&str]); 3] = [
    (Quota, &["credit balance is too low", "api usage limits", "insufficient balance", "enable billing"]),
    (
        ContextOverflow,
        &[
            "prompt is too long",
            "maximum context length",
            "maximum prompt length",
            "exceeded max context length",
            "exceeds the context window",
            "exceeds the available context size",
            "exceeds the maximum number of tokens allowed",
        ],
    ),
    (Auth, &["incorrect api key", "api key not valid", "invalid api key"]),
];

/// Parts of codes that stand in for the status, for an error inside a 200.
const STATUS_CODES: [(u16, &[&str]); 6] = [
    (529, &["overloaded", "unavailable"]),
    (429, &["rate_limit", "resource_exhausted"]),
    (401, &["authentication", "unauthenticated", "permission"]),
    (404, &["not_found"]),
    (500, &["server_error", "api_error"]),
    (400, &["invalid", "too_large", "failed_precondition", "policy"]),
];

/// Mistakes in the request that llama.cpp reports as a 500.
const PERMANENT_PHRASES: [&str; 5] =
    ["--jinja", "mmproj", "physical batch size", "cannot use both json_schema", "cannot make get request"];

/// What every error of one exchange needs.
#[derive(Clone)]
pub(crate) struct Context {
    secrets: Arc<[SecretString]>,
    request_id: Option<String>,
}

impl Context {
    pub(crate) fn new(mut secrets: Arc<[SecretString]>, signed_with: Vec<SecretString>) -> Self {
        if !signed_with.is_empty() {
            secrets = secrets.iter().cloned().chain(signed_with).collect();
        }
        Self { secrets, request_id: None }
    }

    pub(crate) fn note_headers(&mut self, headers: &HeaderMap) {
        self.request_id = REQUEST_ID_HEADERS.iter().find_map(|name| header(headers, name)).map(Into::into);
    }

    /// Adds the request id, strikes secrets, and only then shortens, so that no half of a key is left.
    pub(crate) fn finish(&self, mut error: ProviderError) -> ProviderError {
        let clean = |text: &str, max_chars: usize| {
            let mut text = text.to_owned();
            for secret in self.secrets.iter().map(ExposeSecret::expose_secret) {
                if secret.len() >= MIN_SECRET_BYTES {
                    text = text.replace(secret, "[key]");
                }
            }
            format!("{text:.max_chars$}")
        };
        if let Some(id) = self.request_id.as_deref().or(error.request_id()).map(|id| clean(id, MAX_MESSAGE_CHARS)) {
            error = error.with_request_id(id);
        }
        if let Some(body) = error.body().map(|body| clean(body, MAX_BODY_CHARS)) {
            error = error.with_body(body);
        }
        let headers = error.headers().map(|(name, value)| (name.to_owned(), clean(value, MAX_MESSAGE_CHARS)));
        let headers: Vec<_> = headers.collect();
        let message = clean(error.message(), MAX_MESSAGE_CHARS);
        error.with_headers(headers).with_message(message)
    }
}

pub(crate) fn network(what: &str, error: reqwest::Error) -> ProviderError {
    let error = error.without_url();
    let causes: Vec<_> = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source()).collect();
    let root = causes.last().map(ToString::to_string).unwrap_or_default();
    ProviderError::new(Network, format!("{what}: {root}")).with_retryable(!root.contains("certificate"))
}

/// An error of another crate and its sources, with any secret in them masked.
#[doc(hidden)]
pub fn with_causes(error: &dyn Error) -> String {
    format!("{:.MAX_MESSAGE_CHARS$}", grump_core::mask_secrets(&grump_core::failure::with_causes(error)))
}

/// For `what` that is past the limit that the [`Endpoint`](crate::Endpoint)'s `setting` gives.
#[doc(hidden)]
pub fn too_large(what: &str, limit: usize, setting: &str) -> ProviderError {
    let message = format!("{what} is over {limit} bytes; raise `Endpoint::{setting}` if that is expected");
    ProviderError::new(ProviderErrorKind::TooLarge, message)
}

pub(crate) fn not_utf8() -> ProviderError {
    ProviderError::new(ProviderErrorKind::InvalidResponse, "the reply is not UTF-8")
}

pub(crate) fn from_status(status: u16, headers: &HeaderMap, body: &str) -> ProviderError {
    let parsed = serde_json::from_str(body).unwrap_or_else(|_| Value::from(plain_text(body)));
    let mut error = classify(Some(status), &parsed).with_status(status).with_body(body);
    if let (300..400, Some(target)) = (status, header(headers, "location")) {
        error =
            error.with_message(format!("the server redirects to {target}; if you trust that, make it the base URL"));
    }
    if let Some(delay) = retry_after(headers) {
        error = error.with_retry_after(delay);
    }
    match header(headers, "x-should-retry") {
        Some("false") => error = error.with_retryable(false),
        Some("true") if !matches!(error.kind(), Quota | Auth | ContextOverflow) => error = error.with_retryable(true),
        _ => {}
    }
    let kept = headers.iter().filter(|(name, _)| !name.as_str().contains("cookie"));
    error.with_headers(kept.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned()))))
}

/// The failure that a server reported inside a successful response, given as an event or as its `error` object.
///
/// Its kind, and whether it is retried, come from the usual fields: `message`, `code`, `type` and `status`.
pub fn error_in_reply(body: &Value) -> ProviderError {
    classify(None, body).with_body(body.to_string())
}

fn classify(status: Option<u16>, body: &Value) -> ProviderError {
    let body = body.get(0).unwrap_or(body);
    let details = body.get("error").filter(|error| error.is_object()).unwrap_or(body);
    let message = message_of(body, details);
    let words = message.to_lowercase();
    let mut codes = String::new();
    collect_codes(details, &mut codes);

    let named = ["code", "status", "status_code"].iter().find_map(|field| {
        let number = details[field].as_u64().or_else(|| details[field].as_str()?.parse().ok())?;
        u16::try_from(number).ok().filter(|number| (400..600).contains(number))
    });
    let status = status.or(named).or_else(|| find(&STATUS_CODES, &codes)).unwrap_or(500);
    let kind = find(&DECISIVE_CODES, &codes).or_else(|| find(&DECISIVE_PHRASES, &words)).unwrap_or(match status {
        403 if details["metadata"]["reasons"].is_array() => InvalidRequest,
        401 | 403 => Auth,
        402 => Quota,
        404 => NotFound,
        408 => Timeout,
        429 => RateLimit,
        529 => Overloaded,
        503 if codes.contains("overloaded") || words.contains("overloaded") => Overloaded,
        _ if refusals::names_a_full_window(&words) => ContextOverflow,
        500.. => Server,
        _ if refusals::is_throttled(&words) => RateLimit,
        _ if refusals::is_too_long(&words) => ContextOverflow,
        _ => InvalidRequest,
    });

    let is_malformed_call = refusals::is_malformed_call(&codes) || refusals::is_malformed_call(&words);
    let mut error = ProviderError::new(kind, message);
    if status == 501 || status == 500 && PERMANENT_PHRASES.iter().any(|phrase| words.contains(phrase)) {
        error = error.with_retryable(false);
    } else if status == 409 || kind == InvalidRequest && is_malformed_call {
        error = error.with_retryable(true);
    }
    if !is_malformed_call && (matches!(kind, InvalidRequest | NotFound) || kind == Server && status == 500) {
        error = with_rejection(error, &words);
    }
    if kind == RateLimit && refusals::outgrows_the_rate(&words) {
        error = error.with_rejection(Some(Rejection::Size)).with_retryable(false);
    }
    if let Some(delay) = refusals::delay(&words).filter(|_| error.is_retryable()) {
        error = error.with_retry_after(delay);
    }
    let delays = details["details"].as_array().into_iter().flatten().filter_map(|detail| detail["retryDelay"].as_str());
    if let Some(delay) = delays.filter_map(|delay| seconds(delay.trim_end_matches('s'), 1.0)).next() {
        error = error.with_retry_after(delay);
    }
    match body["request_id"].as_str() {
        Some(id) => error.with_request_id(id),
        None => error,
    }
}

/// llama.cpp reports what it cannot take as a failure of its own, though the same request would fail again.
fn with_rejection(error: ProviderError, words: &str) -> ProviderError {
    match refusals::rejection(words) {
        Some(rejection) => error.with_rejection(Some(rejection)).with_retryable(false),
        None => error,
    }
}

fn message_of(body: &Value, details: &Value) -> String {
    let fields = [&details["message"], &details["Message"], &body["error"], &body["detail"], body];
    let message = match fields.into_iter().find(|field| !field.is_null()) {
        Some(Value::String(text)) if !text.trim().is_empty() => text.clone(),
        Some(Value::String(_)) | None => "the server gave no reason".to_owned(),
        Some(other) => other.to_string(),
    };
    // A gateway's own message says little; the upstream's is here.
    match details["metadata"]["raw"].as_str() {
        Some(upstream) => format!("{message}: {upstream}"),
        None => message,
    }
}

fn collect_codes(value: &Value, codes: &mut String) {
    const CODE_FIELDS: [&str; 7] = ["code", "type", "status", "reason", "error_code", "error_type", "quotaId"];
    match value {
        Value::Array(items) => {
            for item in items {
                collect_codes(item, codes);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                match field.as_str() {
                    Some(code) if CODE_FIELDS.contains(&name.as_str()) => codes.extend([&code.to_lowercase(), " "]),
                    _ => collect_codes(field, codes),
                }
            }
        }
        _ => {}
    }
}

fn find<T: Copy>(table: &[(T, &[&str])], text: &str) -> Option<T> {
    table.iter().find(|(_, marks)| marks.iter().any(|mark| text.contains(mark))).map(|(found, _)| *found)
}

/// A proxy's HTML page is mostly markup, and its title says it all.
fn plain_text(body: &str) -> &str {
    let title = body.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    title.map_or(body, |(title, _)| title).trim()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    header(headers, "retry-after-ms").and_then(|millis| seconds(millis, 0.001)).or_else(|| {
        let text = header(headers, "retry-after")?;
        seconds(text, 1.0).or_else(|| {
            let date = |text| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
            // The server's own clock, where it gives it, since ours may differ.
            let now = header(headers, "date").and_then(date).unwrap_or_else(jiff::Timestamp::now);
            Some(date(text)?.duration_since(now).try_into().unwrap_or_default())
        })
    })
}

fn seconds(number: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit).ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
