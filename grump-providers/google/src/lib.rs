//! Google's Gemini protocol for grump.
//!
//! Most programs get this provider from `grump::provider("google/gemini-3.8-flash")`, which adds the model's limits
//! and prices, the key from the environment, and retries.

mod contents;
mod decode;
mod embed;
mod grounding;
mod models;
mod request;
mod server_tools;

pub use embed::GoogleEmbedder;
use grump_core::{FileSupport, ModelInfo, Provider, ProviderError, Request, ResponseStream, async_trait};
pub use grump_http::Endpoint;
use grump_http::{Service, Transport};

const KEY_HEADER: &str = "x-goog-api-key";
const FILES: FileSupport =
    FileSupport { inline: &["application/pdf", "audio/"], by_url: &["application/pdf", "audio/", "text/"] };

/// A model behind the `generateContent` protocol, version `v1beta`.
///
/// ```
/// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_google as google; } }
/// use grump::ModelInfo;
/// use grump::providers::google::{Endpoint, Google};
///
/// let gemini = Google::new(ModelInfo::new("google", "gemini-3.8-flash"), Endpoint::new().api_key("key"))?;
/// # Ok::<(), grump::ProviderError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Google {
    model: ModelInfo,
    transport: Transport,
    is_on_vertex: bool,
}

impl Google {
    /// Checks the endpoint's settings. It does no I/O.
    pub fn new(model: ModelInfo, endpoint: Endpoint) -> Result<Self, ProviderError> {
        Ok(Self { model: model.with_file_support(FILES), transport: transport(endpoint)?, is_on_vertex: false })
    }

    /// Gemini on Vertex AI, where the endpoint's exact base URL ends in `/publishers/google`.
    #[doc(hidden)]
    pub fn on_vertex(model: ModelInfo, endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Service::new("", "").key_header(KEY_HEADER).vendors_domain(".googleapis.com");
        let transport = Transport::new(endpoint, &service)?;
        Ok(Self { model: model.with_file_support(FILES), transport, is_on_vertex: true })
    }

    /// The JSON that would be sent for `request`.
    pub fn request_body(&self, request: &Request) -> Result<Vec<u8>, ProviderError> {
        request::body(request, self)
    }

    /// The server's models that can converse or embed, with their limits. It fails on a bad key, so it checks one.
    pub async fn list_models(&self) -> Result<Vec<ModelInfo>, ProviderError> {
        models::list(&self.transport, &self.model.provider).await
    }
}

#[async_trait]
impl Provider for Google {
    fn info(&self) -> &ModelInfo {
        &self.model
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        let (method, query): (_, &[_]) = if self.transport.is_streaming() {
            ("streamGenerateContent", &[("alt", "sse")])
        } else {
            ("generateContent", &[])
        };
        let call = format!("{}:{method}", models::bare_id(&self.model.id));
        let decoder = decode::ContentDecoder::new(self.model.clone());
        self.transport.reply(&["models", &call], query, self.request_body(request)?, decoder, request).await
    }
}

fn transport(endpoint: Endpoint) -> Result<Transport, ProviderError> {
    let service = Service::new("https://generativelanguage.googleapis.com", "v1beta").key_header(KEY_HEADER);
    Transport::new(endpoint, &service)
}
