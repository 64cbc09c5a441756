//! A stored session as a cassette: its journals in one file, with secrets and local paths taken out.

mod diff;
mod replay;

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use grump_core::harness::{Exchange, Journals};
use grump_core::{Message, ProviderError, Request, Response};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::difference::MIN_KEY_BYTES;
use crate::error::local;
use crate::file::{self, End};
use crate::ids::Ids;
use crate::key::Key;
use crate::reply;
use crate::request::Form;
use crate::scrub::{MASK, Rules, Scrubber, is_named_secret};
pub use replay::{ReplayError, SessionReplay};

const FILE_NAME: &str = "session.json";
const KEY_ENDINGS: [&str; 4] = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"];

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    session: Value,
}

pub(crate) struct RecordedSession {
    exchanges: Vec<Exchange>,
    /// Where each request is in `exchanges`, by its key.
    places: HashMap<String, usize>,
}

impl RecordedSession {
    /// Blocks.
    fn write(folder: &Path, journals: &Journals, rules: &Rules) -> Result<(), ProviderError> {
        let scrubber = Scrubber::new(&with_own_keys(rules), Ids::default());
        let mut session = file::to_json(journals)?;
        rewrite_texts(&mut session, &|text| scrub_text(text, &scrubber));
        Journals::deserialize(&session)
            .map_err(|_| local("a secret is so short that masking it spoils the session"))?;
        file::write(folder, FILE_NAME, &Stored { version: file::VERSION, session })
    }

    /// Blocks.
    pub(crate) fn read(folder: &Path, rules: &Rules) -> Result<Option<Self>, ProviderError> {
        let Some(journals) = read_journals(folder, rules)? else { return Ok(None) };
        let exchanges = journals.exchanges();
        let mut places = HashMap::new();
        for (place, exchange) in exchanges.iter().enumerate() {
            places.entry(key(&exchange.request, rules).content).or_insert(place);
        }
        Ok(Some(Self { exchanges, places }))
    }

    /// The reply that the session got to this request. Blocks.
    pub(crate) fn answer(&self, request: &Request, rules: &Rules) -> Result<Response, ProviderError> {
        let today = key(request, rules);
        let Some(exchange) = self.places.get(&today.content).map(|place| &self.exchanges[*place]) else {
            return Err(local(self.explain_miss(request, &today, rules)));
        };
        let mut response = exchange.response.clone();
        response.message = translate(&response.message, &key(&exchange.request, rules), &today)?;
        Ok(response)
    }

    /// Compares with the request that agrees for longest, and of those with the closest in length.
    fn explain_miss(&self, request: &Request, today: &Key, rules: &Rules) -> String {
        let closeness = |(_, recorded): &(&Exchange, Key)| {
            let shared = recorded.links().iter().zip(today.links()).take_while(|(a, b)| a.id == b.id).count();
            (usize::MAX - shared, recorded.links().len().abs_diff(today.links().len()))
        };
        let keyed = self.exchanges.iter().map(|exchange| (exchange, key(&exchange.request, rules)));
        match keyed.min_by_key(closeness) {
            Some((exchange, recorded)) => {
                let difference = diff::first(&recorded, today, request, true).unwrap_or_default();
                format!("the recorded session differs at step {}: {difference}", exchange.step)
            }
            None => "the recorded session has no reply".to_owned(),
        }
    }
}

/// With this run's paths. Blocks.
fn read_journals(folder: &Path, rules: &Rules) -> Result<Option<Journals>, ProviderError> {
    let path = folder.join(FILE_NAME);
    if !path.exists() {
        return Ok(None);
    }
    let Stored { mut session, .. } = file::read_json(&path)?;
    let scrubber = Scrubber::new(rules, Ids::default());
    rewrite_texts(&mut session, &|text| scrubber.restore(text));
    serde_json::from_value(session).map(Some).map_err(|error| file::damaged(&path, &error))
}

fn key(request: &Request, rules: &Rules) -> Key {
    Key::of_request(request, Form::Session, Value::Null, &with_own_keys(rules))
}

/// No provider is at hand to name its keys, so they are known by their variables' names.
fn with_own_keys(rules: &Rules) -> Rules {
    static KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_key = |name: &str| KEY_ENDINGS.iter().any(|end| name.ends_with(end)) || name.contains("_BEARER_");
        variables.filter(|(name, value)| is_key(name) && value.len() >= MIN_KEY_BYTES).map(|(_, value)| value).collect()
    });
    let mut rules = rules.clone();
    rules.secrets.extend_from_slice(&KEYS);
    rules
}

/// A reply that names a commit or a memory of the recording, with today's id for it.
fn translate(message: &Message, recorded: &Key, today: &Key) -> Result<Message, ProviderError> {
    let mut response = Response::from_text("");
    response.message = message.clone();
    let saved = reply::scrub(reply::as_take(response), &recorded.scrubber)?;
    match reply::restore(saved, &today.scrubber).end {
        End::Reply(response) => Ok(response.message),
        End::Failed(error) | End::Broke(error) => Err(error),
    }
}

/// A call's arguments are JSON inside a text, and must still be JSON afterwards.
fn scrub_text(text: &str, scrubber: &Scrubber) -> String {
    let clean = scrubber.scrub(text);
    let is_spoilt = clean != text && serde_json::from_str::<Value>(&clean).is_err();
    match is_spoilt.then(|| serde_json::from_str::<Value>(text)) {
        Some(Ok(mut json)) if json.is_object() || json.is_array() => {
            rewrite_texts(&mut json, &|text| scrub_text(text, scrubber));
            json.to_string()
        }
        _ => clean,
    }
}

/// The names of fields too, which hold sessions' ids and paths.
fn rewrite_texts(value: &mut Value, rewrite: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = rewrite(text),
        Value::Number(number) if rewrite(&number.to_string()) == MASK => *value = MASK.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_texts(item, rewrite)),
        Value::Object(fields) => {
            for (name, mut field) in std::mem::take(fields) {
                if is_named_secret(&name, &field) {
                    field = MASK.into();
                }
                // The bytes of a picture or a file would not survive a mask.
                if name != "base64" {
                    rewrite_texts(&mut field, rewrite);
                }
                fields.insert(rewrite(&name), field);
            }
        }
        _ => {}
    }
}
