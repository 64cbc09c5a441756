//! Thinking that the server no longer takes back: the history before it has changed, or another server signed it.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use grump_core::{ModelInfo, Part, ProviderError, Request, ResponseStream, StreamEvent};
use serde_json::Value;

const COMPLAINTS: [&str; 3] = ["invalid signature", "invalid data", "cannot be modified"];

pub(crate) fn is_refused(error: &ProviderError) -> bool {
    let message = error.message().replace('`', "").to_lowercase();
    message.contains("bound to a different conversation")
        || message.contains("thinking") && COMPLAINTS.iter().any(|complaint| message.contains(complaint))
}

/// `request` without its thinking, if it has any.
pub(crate) fn remove(request: &Request, model: &ModelInfo, is_thinking: fn(&Value) -> bool) -> Option<Request> {
    let is_sent = |part: &Part| part.opaque_for(model).is_some_and(is_thinking);
    let mut request = request.clone();
    let mut has_changed = false;
    for message in Arc::make_mut(&mut request.messages) {
        if message.parts.iter().any(is_sent) {
            Arc::make_mut(message).parts.retain(|part| !is_sent(part));
            has_changed = true;
        }
    }
    has_changed.then_some(request)
}

pub(crate) fn note_dropped(reply: ResponseStream) -> ResponseStream {
    let note = |mut event| {
        if let StreamEvent::Done(response) = &mut event {
            response.dropped_reasoning = true;
        }
        event
    };
    reply.map_ok(note).boxed()
}
