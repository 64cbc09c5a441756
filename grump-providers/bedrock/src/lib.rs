//! Amazon Bedrock's Converse protocol for grump.
//!
//! Most programs get this provider from `grump::provider("bedrock/us.anthropic.claude-sonnet-4-6")`, which adds the
//! model's limits and prices, the region and credentials from the environment, and retries.

mod blocks;
mod decode;
mod family;
mod frames;
mod request;
#[cfg(feature = "aws")]
mod signer;
mod turns;

/// The crate whose credentials an [`AwsSigner`] takes.
#[cfg(feature = "aws")]
#[doc(no_inline)]
pub use aws_credential_types as aws;
use grump_core::{FileSupport, ModelInfo, Provider, ProviderError, Request, ResponseStream, async_trait};
pub use grump_http::Endpoint;
use grump_http::claude::{self, Aliases};
use grump_http::{Service, Transport, shaping};
#[cfg(feature = "aws")]
pub use signer::AwsSigner;

use crate::family::Family;
#[doc(hidden)]
pub use crate::family::anthropics_id;

/// A model behind `Converse` and `ConverseStream`. Its id may be that of a model or an inference profile, or an ARN.
///
/// ```
/// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_bedrock as bedrock; } }
/// use grump::ModelInfo;
/// use grump::providers::bedrock::{Bedrock, Endpoint};
///
/// let model = ModelInfo::new("bedrock", "us.amazon.nova-2-lite-v1:0");
/// let nova = Bedrock::new(model, "us-east-1", Endpoint::new().api_key("a Bedrock API key"))?;
/// # Ok::<(), grump::ProviderError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Bedrock {
    model: ModelInfo,
    /// The id that says which model it is.
    base_id: String,
    family: Family,
    transport: Transport,
}

impl Bedrock {
    /// Checks the endpoint's settings. It does no I/O. The endpoint's base URL, if it has one, replaces the region's.
    pub fn new(model: ModelInfo, region: &str, endpoint: Endpoint) -> Result<Self, ProviderError> {
        let service = Service::new(format!("https://{}", host(region)?), "").encoding_colons();
        let model = model.with_file_support(FileSupport { inline: &["application/pdf"], by_url: &[] });
        let transport = Transport::new(endpoint, &service)?;
        Ok(Self { base_id: model.id.clone(), family: Family::of(&model.id), model, transport })
    }

    /// Shapes requests for the model with this id, where its own is an ARN that does not name it.
    #[must_use]
    pub fn based_on(self, id: impl Into<String>) -> Self {
        let base_id = id.into();
        Self { family: Family::of(&base_id), base_id, ..self }
    }

    /// The JSON that would be sent for `request`.
    pub fn request_body(&self, request: &Request) -> Result<Vec<u8>, ProviderError> {
        if self.family.is_claude() {
            request::body(&Aliases::of(request).apply(request), self)
        } else {
            request::body(request, self)
        }
    }

    async fn send(&self, request: Request) -> Result<ResponseStream, ProviderError> {
        let call = if self.transport.is_streaming() { "converse-stream" } else { "converse" };
        let decoder = decode::ConverseDecoder::new(self.model.clone());
        let body = self.request_body(&request)?;
        self.transport.reply(&["model", &self.model.id, call], &[], body, decoder, &request).await
    }
}

#[async_trait]
impl Provider for Bedrock {
    fn info(&self) -> &ModelInfo {
        &self.model
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        if !self.family.is_claude() {
            return self.send(request.clone()).await;
        }
        // Only reasoning has opaque data here.
        claude::reply(request, &self.model, |_| true, |request| self.send(request)).await
    }
}

fn host(region: &str) -> Result<String, ProviderError> {
    if region.is_empty() || !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(shaping::refusal(format!("{region:?} is not a region; write it as in us-east-1")));
    }
    let domain = match region.split('-').next() {
        Some("cn") => "amazonaws.com.cn",
        Some("eusc") => "amazonaws.eu",
        _ => "amazonaws.com",
    };
    Ok(format!("bedrock-runtime.{region}.{domain}"))
}
