//! Anthropic's Messages protocol for grump.
//!
//! Most programs get this provider from `grump::provider("claude-opus-4-8")`, which adds the model's limits and
//! prices, the key from the environment, and retries.

mod citations;
mod decode;
mod models;
mod request;
mod server_tools;
mod turns;
mod usage;

use grump_core::{FileSupport, ModelInfo, Provider, ProviderError, Request, ResponseStream, async_trait};
pub use grump_http::Endpoint;
use grump_http::claude::{self, Aliases};
use grump_http::{Service, Transport};

/// A model behind the Messages protocol, version `2023-06-01`. It never sends a temperature or top-p, which current models
/// refuse.
///
/// ```
/// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_anthropic as anthropic; } }
/// use grump::providers::anthropic::{Anthropic, Endpoint};
/// use grump::ModelInfo;
///
/// let claude = Anthropic::new(ModelInfo::new("anthropic", "claude-opus-4-8"), Endpoint::new().api_key("key"))?;
/// # Ok::<(), grump::ProviderError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Anthropic {
    model: ModelInfo,
    transport: Transport,
    is_on_vertex: bool,
}

impl Anthropic {
    /// Checks the endpoint's settings. It does no I/O.
    pub fn new(model: ModelInfo, endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Service::new("https://api.anthropic.com", "v1")
            .key_header("x-api-key")
            .with_keep_alives()
            .header("anthropic-version", "2023-06-01");
        // Servers that stand in for Anthropic's may pass over a document, so other models get its text in the message.
        let inline: &[_] =
            if model.id.contains("claude") { &["application/pdf", "text/"] } else { &["application/pdf"] };
        let model = model.with_file_support(FileSupport { inline, by_url: &["application/pdf"] });
        Ok(Self { model, transport: Transport::new(endpoint, &service)?, is_on_vertex: false })
    }

    /// Claude on Vertex AI, where the endpoint's exact base URL ends in `/publishers/anthropic`.
    #[doc(hidden)]
    pub fn on_vertex(model: ModelInfo, endpoint: Endpoint) -> Result<Self, ProviderError> {
        let transport = Transport::new(endpoint, &Service::new("", "").with_keep_alives())?;
        let model = model.with_file_support(FileSupport { inline: &["application/pdf", "text/"], by_url: &[] });
        Ok(Self { model, transport, is_on_vertex: true })
    }

    /// The JSON that would be sent for `request`.
    pub fn request_body(&self, request: &Request) -> Result<Vec<u8>, ProviderError> {
        request::body(&Aliases::of(request).apply(request), self)
    }

    async fn send(&self, request: Request) -> Result<ResponseStream, ProviderError> {
        let decoder = decode::MessagesDecoder::new(self.model.clone(), self.transport.caches_for_an_hour());
        let body = self.request_body(&request)?;
        if !self.is_on_vertex {
            return self.transport.reply(&["messages"], &[], body, decoder, &request).await;
        }
        let method = if self.transport.is_streaming() { "streamRawPredict" } else { "rawPredict" };
        self.transport.reply(&["models", &format!("{}:{method}", self.model.id)], &[], body, decoder, &request).await
    }
}

#[async_trait]
impl Provider for Anthropic {
    fn info(&self) -> &ModelInfo {
        &self.model
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        claude::reply(request, &self.model, request::is_thinking, |request| self.send(request)).await
    }
}
