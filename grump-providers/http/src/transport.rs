//! Sending requests.

use std::sync::Arc;

use grump_core::field_order::Canonical;
use grump_core::{ProviderError, ProviderErrorKind, Request, ResponseStream};
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Url};
use secrecy::SecretString;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use crate::errors::{Context, from_status, network};
use crate::long_text::BytesAsText;
use crate::reply::{self, Body};
use crate::shaping::refusal;
use crate::spare::SpareBuffer;
use crate::{Decoder, Endpoint, OutgoingRequest, ReplyLimit, Service, client, headers};

/// The servers of those who define the protocols.
const VENDOR_HOSTS: [&str; 3] = ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"];
/// Each has a server of OpenAI's, for those whose data must stay there.
const OPENAI_REGIONS: [&str; 6] = ["us", "eu", "ae", "au", "in", "jp"];

/// The value of a `cache_control` field.
#[derive(Clone, Copy, Debug, Serialize)]
#[doc(hidden)]
pub struct CacheMarker {
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

/// A way to one server. Clones share their connections, which are opened on first use. It needs a Tokio runtime.
///
/// It applies the [`Endpoint`]'s credentials and its limits on time and size. It turns any failure into a
/// [`ProviderError`] of the right kind, with the delay that the server names and with no key in it. It follows no
/// redirect, and leaves retries to the caller.
#[derive(Clone)]
pub struct Transport(Arc<Shared>);

struct Shared {
    endpoint: Endpoint,
    base: Url,
    headers: HeaderMap,
    secrets: Arc<[SecretString]>,
    sends_key: bool,
    encodes_colons: bool,
    is_in_vendors_domain: bool,
    client: OnceCell<Client>,
    spare: SpareBuffer,
}

impl Transport {
    /// Checks the URL, the key and the headers. It does no I/O.
    pub fn new(mut endpoint: Endpoint, service: &Service) -> Result<Self, ProviderError> {
        if !service.has_keep_alives {
            endpoint.limits.silence = endpoint.limits.progress;
        }
        let base = service.base_url(&endpoint)?;
        let keys = headers::keys(&endpoint, &base);
        // A gateway may take its key under any name.
        let header_values = endpoint.headers.iter().map(|(_, value)| value.clone());
        Ok(Self(Arc::new(Shared {
            headers: headers::fixed(&endpoint, service)?,
            sends_key: !keys.is_empty() || endpoint.signer.is_some(),
            secrets: keys.into_iter().chain(header_values).collect(),
            encodes_colons: service.encodes_colons,
            is_in_vendors_domain: base
                .host_str()
                .zip(service.vendors_domain)
                .is_some_and(|(host, end)| host.ends_with(end)),
            client: OnceCell::new(),
            spare: SpareBuffer::default(),
            endpoint,
            base,
        })))
    }

    /// Whether the server should be asked to stream.
    pub fn is_streaming(&self) -> bool {
        self.0.endpoint.streaming
    }

    /// The marker for `request`, unless it should not be cached.
    #[doc(hidden)]
    pub fn cache_marker(&self, request: &Request) -> Option<CacheMarker> {
        let marker = CacheMarker { r#type: "ephemeral", ttl: self.caches_for_an_hour().then_some("1h") };
        (self.0.endpoint.prompt_caching && !request.is_one_off).then_some(marker)
    }

    /// Whether markers ask for the one-hour cache.
    #[doc(hidden)]
    pub fn caches_for_an_hour(&self) -> bool {
        self.0.endpoint.one_hour_cache
    }

    /// Whether the server is Anthropic's, Google's or OpenAI's own, and not one that stands in for it.
    #[doc(hidden)]
    pub fn is_vendors_own(&self) -> bool {
        let region = self.host().strip_suffix(".api.openai.com");
        self.0.is_in_vendors_domain
            || VENDOR_HOSTS.contains(&self.host())
            || region.is_some_and(|region| OPENAI_REGIONS.contains(&region))
    }

    /// The most that a reply may hold.
    #[doc(hidden)]
    pub fn reply_limit(&self) -> ReplyLimit {
        ReplyLimit(self.0.endpoint.limits.reply_bytes)
    }

    /// The server's host name.
    #[doc(hidden)]
    pub fn host(&self) -> &str {
        self.0.base.host_str().unwrap_or_default()
    }

    /// A model call's JSON body: the object `settings`, less its null fields and with the user's
    /// [extra fields](Endpoint::body_field), and then the conversation under `history_field`.
    ///
    /// Whatever `history` serialises as bytes must be UTF-8, and becomes a string.
    pub fn body(
        &self,
        mut settings: Value,
        history_field: &str,
        history: &impl Serialize,
    ) -> Result<Vec<u8>, ProviderError> {
        #[derive(Serialize)]
        struct Whole<'a, T> {
            #[serde(flatten)]
            settings: Canonical<'a>,
            #[serde(flatten)]
            history: std::collections::BTreeMap<&'a str, &'a T>,
        }
        if self.0.endpoint.body_fields.contains_key(history_field) {
            return Err(refusal(format!("the body field {history_field:?} holds the conversation and cannot be set")));
        }
        if let Some(settings) = settings.as_object_mut() {
            settings.retain(|_, value| !value.is_null());
            merge(settings, &self.0.endpoint.body_fields);
        }
        let whole = Whole { settings: Canonical(&settings), history: [(history_field, history)].into() };
        let mut json = serde_json::Serializer::with_formatter(self.0.spare.take(), BytesAsText);
        whole.serialize(&mut json).map_err(|error| refusal(format!("the request cannot be written: {error}")))?;
        Ok(json.into_inner())
    }

    /// Posts `body` to the base URL plus the segments `path`, and reads the reply with `decoder`. It may come as
    /// server-sent events or as one JSON document, whichever was asked for.
    pub async fn reply(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        body: Vec<u8>,
        decoder: impl Decoder + 'static,
        request: &Request,
    ) -> Result<ResponseStream, ProviderError> {
        let body = self.send(Method::POST, path, query, Some(body), self.is_streaming()).await?;
        // The vendors send reasoning apart, so a tag in their text is one that the user asked for.
        reply::decode(body, Box::new(decoder), !self.is_vendors_own(), request.streams_arguments).await
    }

    /// Posts JSON and reads JSON.
    pub async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &Value) -> Result<T, ProviderError> {
        self.send(Method::POST, path, &[], Some(body.to_string().into_bytes()), false).await?.json().await
    }

    /// Gets JSON.
    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T, ProviderError> {
        self.send(Method::GET, path, query, None, true).await?.json().await
    }

    async fn send(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Vec<u8>>,
        answers_at_once: bool,
    ) -> Result<Body, ProviderError> {
        let unsigned = self.outgoing(method, path, query, body);
        let Some(signer) = &self.0.endpoint.signer else { return self.exchange(unsigned, answers_at_once).await };
        let mut may_renew = true;
        loop {
            let mut request = unsigned.clone();
            signer.sign(&mut request).await?;
            match self.exchange(request.clone(), answers_at_once).await {
                Err(error) if error.kind() == ProviderErrorKind::Auth && may_renew && signer.renew(&request) => {
                    may_renew = false;
                }
                answered => return answered,
            }
        }
    }

    fn outgoing(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Vec<u8>>,
    ) -> OutgoingRequest {
        let mut url = self.0.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if self.0.encodes_colons {
            url.set_path(&url.path().replace(':', "%3A"));
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let mut headers = self.0.headers.clone();
        if body.is_some() {
            headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        OutgoingRequest { method, url, headers, body: body.map(|body| self.0.spare.lend(body)), secrets: Vec::new() }
    }

    async fn exchange(&self, request: OutgoingRequest, answers_at_once: bool) -> Result<Body, ProviderError> {
        let Shared { endpoint, base, secrets, .. } = &*self.0;
        let origin = request.url.origin();
        let client = self.0.client.get_or_try_init(|| client::of(endpoint, base)).await?;
        let mut sending = client.request(request.method, request.url).headers(request.headers);
        if let Some(body) = request.body {
            sending = sending.body(body);
        }
        let mut limits = endpoint.limits;
        if !answers_at_once {
            limits.silence = limits.progress;
        }
        let mut context = Context::new(secrets.clone(), request.secrets);
        let response = match tokio::time::timeout(limits.silence, sending.send()).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Err(context.finish(network(&origin.ascii_serialization(), error))),
            Err(_) => return Err(reply::stalled(limits.silence)),
        };
        context.note_headers(response.headers());
        if !response.status().is_success() {
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            let path = response.url().path().to_owned();
            let body = Body::new(response, limits, context.clone()).excerpt().await;
            return Err(context.finish(self.explain(from_status(status, &headers, &body), &path)));
        }
        Ok(Body::new(response, limits, context))
    }

    /// Adds what the server cannot know, or does not say.
    fn explain(&self, error: ProviderError, path: &str) -> ProviderError {
        let note = match (error.kind(), &self.0.endpoint.key_source) {
            (ProviderErrorKind::Auth, Some(source)) if !self.0.sends_key => {
                format!("no key was sent: set {source}")
            }
            (ProviderErrorKind::NotFound, _) => format!("the path was {path}"),
            _ => return error,
        };
        let message = format!("{} ({note})", error.message());
        error.with_message(message)
    }
}

impl std::fmt::Debug for Transport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transport").field("host", &self.host()).finish_non_exhaustive()
    }
}

fn merge(target: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (name, value) in extra {
        match (target.get_mut(name), value) {
            (Some(Value::Object(old)), Value::Object(new)) => merge(old, new),
            (Some(Value::Array(old)), Value::Array(new)) => old.extend_from_slice(new),
            (_, Value::Null) => {
                target.remove(name);
            }
            _ => {
                target.insert(name.clone(), value.clone());
            }
        }
    }
}
