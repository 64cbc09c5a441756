//! The Responses protocol.

mod decode;
mod input;
mod items;
mod request;
mod server_tools;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use grump_core::{FileSupport, ModelInfo, Provider, ProviderError, Request, ResponseStream, async_trait};
use grump_http::{Endpoint, Transport};

use crate::{Quirks, presets};

/// A model on OpenAI, or on any other server that speaks Responses.
///
/// The server stores nothing. Reasoning comes encrypted, stays in the conversation and goes back with each request.
/// A request that sets an effort also asks for a summary of the reasoning, until the server refuses to give one.
///
/// ```
/// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_openai as openai; } }
/// use grump::{ModelInfo, Request};
/// use grump::providers::openai::{Endpoint, OpenAiResponses};
///
/// let model = OpenAiResponses::new(ModelInfo::new("openai", "gpt-5.4"), Endpoint::new().api_key("sk-..."))?;
/// let body = model.request_body(&Request::new("Hello"))?;
/// assert!(String::from_utf8_lossy(&body).contains(r#""store":false"#));
/// # Ok::<(), grump::ProviderError>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAiResponses {
    model: ModelInfo,
    quirks: &'static Quirks,
    transport: Transport,
    /// Cleared once the server refuses, as OpenAI does for an organisation that is not verified.
    asks_for_summary: Arc<AtomicBool>,
}

impl OpenAiResponses {
    /// Checks the endpoint's settings. It does no I/O.
    pub fn new(model: ModelInfo, endpoint: Endpoint) -> Result<Self, ProviderError> {
        let (transport, preset) = presets::connect(&model, endpoint)?;
        let pdf: &[_] = if preset.quirks.no_files { &[] } else { &["application/pdf"] };
        let model = model.with_file_support(FileSupport { inline: pdf, by_url: pdf });
        Ok(Self { model, quirks: &preset.quirks, transport, asks_for_summary: Arc::new(AtomicBool::new(true)) })
    }

    /// For a server that runs OpenAI's own models, at an address that does not show it.
    #[doc(hidden)]
    #[must_use]
    pub fn with_openais_quirks(self) -> Self {
        Self { quirks: presets::PRESETS.get("openai").map_or(self.quirks, |preset| &preset.quirks), ..self }
    }

    /// The JSON that would be sent for `request`.
    pub fn request_body(&self, request: &Request) -> Result<Vec<u8>, ProviderError> {
        request::body(request, self, self.asks_for_summary.load(Ordering::Relaxed))
    }

    async fn send(&self, request: &Request, with_summary: bool) -> Result<ResponseStream, ProviderError> {
        let decoder = decode::ResponsesDecoder::new(self.model.clone());
        self.transport.reply(&["responses"], &[], request::body(request, self, with_summary)?, decoder, request).await
    }
}

#[async_trait]
impl Provider for OpenAiResponses {
    fn info(&self) -> &ModelInfo {
        &self.model
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        let with_summary = self.asks_for_summary.load(Ordering::Relaxed);
        match self.send(request, with_summary).await {
            Err(error) if with_summary && request.effort.is_some() && refuses_summary(&error) => {
                self.asks_for_summary.store(false, Ordering::Relaxed);
                self.send(request, false).await
            }
            reply => reply,
        }
    }
}

fn refuses_summary(error: &ProviderError) -> bool {
    let names_it = |text: &str| text.contains("reasoning.summary") || text.contains("reasoning summaries");
    !error.is_retryable() && (names_it(error.message()) || error.body().is_some_and(names_it))
}
