//! Moving on to another provider.

use std::sync::Arc;
use std::time::Duration;

use grump_core::{ModelInfo, Provider, ProviderError, Request, ResponseStream, async_trait};

use crate::retry::attempts;
use crate::router::runs_only_when_named;

/// Asks the next provider when one fails, for any reason and even in mid-stream. Every call starts from the first.
///
/// Each move is announced as a retry, the reply names the model that gave it, and if all fail the error is the last
/// one's. A provider's own retries come first.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_providers::{self as providers, provider}}; }
/// use grump::{Provider, Request, ScriptedProvider};
///
/// # #[tokio::main] async fn main() -> Result<(), grump::ProviderError> {
/// let failing = ScriptedProvider::new();
/// let provider = grump::providers::Fallback::new(failing).or(ScriptedProvider::new().text("Here."));
/// assert_eq!(provider.complete(&Request::new("Anyone?")).await?.message.text(), "Here.");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Fallback {
    first: Arc<dyn Provider>,
    others: Vec<Arc<dyn Provider>>,
}

impl Fallback {
    /// Starts with `first`.
    pub fn new(first: impl Provider + 'static) -> Self {
        Self { first: Arc::new(first), others: Vec::new() }
    }

    /// Adds the provider to ask next. A Fable model is left out: it runs only as a first choice.
    #[must_use]
    pub fn or(mut self, next: impl Provider + 'static) -> Self {
        if !runs_only_when_named(next.info()) {
            self.others.push(Arc::new(next));
        }
        self
    }
}

#[async_trait]
impl Provider for Fallback {
    fn info(&self) -> &ModelInfo {
        self.first.info()
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        let mut others = self.others.clone().into_iter();
        Ok(attempts(request.clone(), self.first.clone(), move |_, _| Some((others.next()?, Duration::ZERO))))
    }
}
