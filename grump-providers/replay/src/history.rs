//! A request's messages as they are matched. Each request repeats the one before, so each message is worked out once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use grump_core::Message;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::key::canonical_text;
use crate::request::{self, Form};
use crate::scrub::Scrubber;

/// The hash of a message and of all before it.
pub(crate) type HistoryId = [u8; 32];

/// One message in its place.
pub(crate) struct Link {
    pub(crate) message: Value,
    pub(crate) id: HistoryId,
    /// It has read the request's JSON up to the end of this message.
    pub(crate) hasher: Sha256,
}

/// The links that have been made, by the address of their message.
#[derive(Default)]
pub(crate) struct Histories(Mutex<HashMap<(usize, Form), Known>>);

struct Known {
    /// Keeps the address from being used for another message.
    _message: Weak<Message>,
    /// The scrubber's fingerprint, and what came before.
    made_with: (u64, Option<HistoryId>),
    /// A message with nothing that counts has none.
    link: Option<Arc<Link>>,
}

impl Histories {
    pub(crate) fn links(&self, messages: &[Arc<Message>], form: Form, scrubber: &Scrubber) -> Vec<Arc<Link>> {
        let fingerprint = scrubber.fingerprint();
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut links: Vec<Arc<Link>> = Vec::new();
        for message in messages {
            let place = (Arc::as_ptr(message).addr(), form);
            let made_with = (fingerprint, links.last().map(|link| link.id));
            let link = match all.get(&place).filter(|known| known.made_with == made_with) {
                Some(known) => known.link.clone(),
                None => {
                    let link = request::message(message, form, scrubber).map(|json| Link::new(json, links.last()));
                    all.insert(place, Known { _message: Arc::downgrade(message), made_with, link: link.clone() });
                    link
                }
            };
            links.extend(link);
        }
        links
    }
}

impl Link {
    fn new(mut message: Value, previous: Option<&Arc<Self>>) -> Arc<Self> {
        message.sort_all_objects();
        let mut hasher = previous.map_or_else(start, |link| link.hasher.clone().chain_update(","));
        hasher.update(canonical_text(&message));
        Arc::new(Self { message, id: hasher.clone().finalize().into(), hasher })
    }
}

/// A request's JSON starts with its messages, since its keys are sorted.
pub(crate) fn start() -> Sha256 {
    Sha256::new_with_prefix(r#"{"messages":["#)
}
