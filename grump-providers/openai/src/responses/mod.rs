//! The Responses protocol.

mod decode;
mod input;
mod items;
mod request;

use grump_core::{ModelInfo, Provider, ProviderError, Request, ResponseStream, async_trait};
use grump_http::{Endpoint, Transport};

use crate::{Quirks, presets};

/// A model on OpenAI, or on any other server that speaks Responses.
///
/// The server stores nothing. Reasoning comes encrypted, stays in the conversation and goes back with each request.
/// A request that sets an effort also asks for a summary of the reasoning.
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
}

impl OpenAiResponses {
    /// Checks the endpoint's settings. It does no I/O.
    pub fn new(model: ModelInfo, endpoint: Endpoint) -> Result<Self, ProviderError> {
        let (transport, preset) = presets::connect(&model, endpoint)?;
        Ok(Self { model, quirks: &preset.quirks, transport })
    }

    /// The JSON that would be sent for `request`.
    pub fn request_body(&self, request: &Request) -> Result<Vec<u8>, ProviderError> {
        request::body(request, self)
    }
}

#[async_trait]
impl Provider for OpenAiResponses {
    fn info(&self) -> &ModelInfo {
        &self.model
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        let decoder = decode::ResponsesDecoder::new(self.model.clone());
        self.transport.reply(&["responses"], &[], self.request_body(request)?, decoder).await
    }
}
