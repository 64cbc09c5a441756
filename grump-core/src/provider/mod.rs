//! What the loop needs from a model.

mod error;
pub(crate) mod files;
mod fit;
mod model;
mod pricing;
mod request;
mod response;
mod scripted;
mod sendable;
mod tools;

use async_trait::async_trait;
use auto_impl::auto_impl;
use futures::StreamExt;

pub use error::{ProviderError, ProviderErrorKind, Rejection};
pub use model::{ModelInfo, ReasoningControl};
pub use pricing::{LongPrompt, Pricing};
pub use request::{Effort, Request, ToolChoice};
pub use response::{Response, ResponseStream, RetryNotice, Source, StopReason, StreamEvent, Usage};
pub use scripted::ScriptedProvider;
pub use sendable::Sendable;
pub use tools::{ParseProviderToolError, ProviderCall, ProviderResult, ProviderTool, ProviderWork};

/// A model behind some transport.
///
/// ```
/// # use grump_core as grump;
/// use grump::{ModelInfo, Provider, ProviderError, Request, Response, ResponseStream, async_trait};
///
/// struct Parrot(ModelInfo);
///
/// #[async_trait]
/// impl Provider for Parrot {
///     fn info(&self) -> &ModelInfo {
///         &self.0
///     }
///
///     async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
///         let heard = request.messages_for(&self.0).last().map(|message| message.text()).unwrap_or_default();
///         Ok(Response::from_text(heard).into_stream())
///     }
/// }
/// ```
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Provider: Send + Sync {
    /// The model that answers.
    fn info(&self) -> &ModelInfo;

    /// Starts one reply: any number of deltas, then [`StreamEvent::Done`] or an error.
    ///
    /// Send [`Request::messages_for`] rather than the stored messages. Dropping the stream must end the call.
    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError>;

    /// One whole reply, collected from [`stream`](Self::stream).
    async fn complete(&self, request: &Request) -> Result<Response, ProviderError> {
        let mut stream = self.stream(request).await?;
        while let Some(event) = stream.next().await {
            if let StreamEvent::Done(response) = event? {
                return Ok(response.answered_by(self.info()));
            }
        }
        Err(ProviderError::unfinished())
    }
}

impl std::fmt::Debug for dyn Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Provider({})", self.info().name())
    }
}
