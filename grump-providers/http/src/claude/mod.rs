//! What Claude needs on every protocol that serves it.

mod aliases;
mod settings;
mod stale_thinking;

pub use aliases::Aliases;
use grump_core::{ModelInfo, ProviderError, Request, ResponseStream};
use serde_json::Value;
pub use settings::{max_tokens, set_thinking, shown_thinking};

/// Sends `request`, and again without its thinking if the server no longer takes that back. `is_thinking` knows the
/// protocol's opaque data. `send` must apply the request's [`Aliases`], which this undoes in the reply.
pub async fn reply<Sent>(
    request: &Request,
    model: &ModelInfo,
    is_thinking: fn(&Value) -> bool,
    send: impl Fn(Request) -> Sent,
) -> Result<ResponseStream, ProviderError>
where
    Sent: Future<Output = Result<ResponseStream, ProviderError>>,
{
    let reply = match send(request.clone()).await {
        Err(error) if stale_thinking::is_refused(&error) => {
            let repaired = stale_thinking::remove(request, model, is_thinking).ok_or(error)?;
            stale_thinking::note_dropped(send(repaired).await?)
        }
        reply => reply?,
    };
    Ok(Aliases::of(request).restore(reply))
}
