//! What a call is looked up by, and the file name that follows from it.

use std::sync::{Arc, OnceLock};

use grump_core::{ModelInfo, Request, TextKind};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::history::{self, Link};
use crate::ids::Ids;
use crate::request::{self, Form};
use crate::scrub::{Rules, Scrubber};

const KEY_DIGITS: usize = 16;

/// A call's keys.
pub(crate) struct Keys {
    pub(crate) meaning: Key,
    verbatim: OnceLock<Key>,
    /// What `verbatim` is made from. A call to an embedder has only the one key.
    call: Option<(Request, Rules)>,
}

pub(crate) struct Key {
    /// The hash of the request, with which `file_name` starts.
    pub(crate) content: String,
    pub(crate) file_name: String,
    /// What only an exact match shares.
    pub(crate) settings: Value,
    /// The request without its messages.
    pub(crate) fields: Value,
    /// A call to an embedder has none.
    links: Option<Vec<Arc<Link>>>,
    /// What made the request, and so what a reply is saved and played with.
    pub(crate) scrubber: Scrubber,
}

impl Keys {
    pub(crate) fn of_request(request: &Request, model: &ModelInfo, rules: &Rules) -> Self {
        let settings =
            json!({"model": model.name(), "effort": request.effort, "max_output_tokens": request.max_output_tokens});
        let meaning = Key::of_request(request, Form::Meaning, settings, rules);
        Self { meaning, verbatim: OnceLock::new(), call: Some((request.clone(), rules.clone())) }
    }

    pub(crate) fn of_texts(texts: &[String], kind: TextKind, model: &ModelInfo, rules: &Rules) -> Self {
        let scrubber = Scrubber::new(rules, Ids::default());
        let texts: Vec<String> = texts.iter().map(|text| scrubber.normalize(text)).collect();
        let meaning = Key::new(json!({"embed": texts, "kind": kind}), None, json!({"model": model.name()}), scrubber);
        Self { meaning, verbatim: OnceLock::new(), call: None }
    }

    /// The key that version 1 would have given it.
    pub(crate) fn verbatim(&self) -> &Key {
        let Some((request, rules)) = &self.call else { return &self.meaning };
        self.verbatim.get_or_init(|| Key::of_request(request, Form::Verbatim, self.meaning.settings.clone(), rules))
    }

    /// The scrubber that numbers ids as the file `name` does.
    pub(crate) fn scrubber_for(&self, name: &str) -> &Scrubber {
        let is_version_1 = !self.meaning.names(name) && self.verbatim().names(name);
        if is_version_1 { &self.verbatim().scrubber } else { &self.meaning.scrubber }
    }
}

impl Key {
    pub(crate) fn of_request(request: &Request, form: Form, settings: Value, rules: &Rules) -> Self {
        let ids = match form {
            Form::Verbatim => Ids::of_version_1(request),
            Form::Meaning => Ids::of(request, |_| true),
            Form::Session => Ids::of(request, |part| form.counts(part)),
        };
        let scrubber = Scrubber::new(rules, ids);
        let links = rules.histories.links(&request.messages, form, &scrubber);
        Self::new(request::fields(request, form, &scrubber), Some(links), settings, scrubber)
    }

    fn new(mut fields: Value, links: Option<Vec<Arc<Link>>>, mut settings: Value, scrubber: Scrubber) -> Self {
        for value in [&mut fields, &mut settings] {
            // A field that a later version adds then changes no key until it is set.
            if let Some(fields) = value.as_object_mut() {
                fields.retain(|_, field| !field.is_null());
            }
            value.sort_all_objects();
        }
        let content = match &links {
            Some(links) => hash_with_messages(&canonical_text(&fields), links.last()),
            None => hash(&fields),
        };
        Self { file_name: format!("{content}-{}.json", hash(&settings)), content, settings, fields, links, scrubber }
    }

    pub(crate) fn links(&self) -> &[Arc<Link>] {
        self.links.as_deref().unwrap_or_default()
    }

    /// The whole request. It costs a copy of every message.
    pub(crate) fn request(&self) -> Value {
        let mut request = self.fields.clone();
        if let Some(links) = &self.links {
            request["messages"] = links.iter().map(|link| link.message.clone()).collect();
        }
        request
    }

    /// The name of this request with the settings of the file `other`.
    pub(crate) fn name_beside(&self, other: &str) -> String {
        format!("{}{}", self.content, &other[KEY_DIGITS..])
    }

    /// The names that it would have had with fewer messages, the longest first, and how many.
    pub(crate) fn earlier_names(&self, name: &str) -> impl Iterator<Item = (usize, String)> {
        let fields = canonical_text(&self.fields);
        let earlier = self.links().iter().enumerate().rev().skip(1);
        earlier.map(move |(at, link)| (at + 1, hash_with_messages(&fields, Some(link)) + &name[KEY_DIGITS..]))
    }

    /// Whether the file `name` is of this request, with any settings.
    pub(crate) fn names(&self, name: &str) -> bool {
        name.starts_with(&self.content)
    }

    /// Whether the file `name` has these settings, with any request.
    pub(crate) fn shares_settings_with(&self, name: &str) -> bool {
        name.ends_with(&self.file_name[KEY_DIGITS..])
    }
}

pub(crate) fn is_file_name(name: &str) -> bool {
    let is_key = |key: &str| key.len() == KEY_DIGITS && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.strip_suffix(".json").and_then(|keys| keys.split_once('-')).is_some_and(|(a, b)| is_key(a) && is_key(b))
}

fn hash(value: &Value) -> String {
    digits(Sha256::new_with_prefix(canonical_text(value)))
}

/// What [`hash`] gives for the whole request.
fn hash_with_messages(fields: &str, last: Option<&Arc<Link>>) -> String {
    let hasher = last.map_or_else(history::start, |link| link.hasher.clone());
    digits(hasher.chain_update("],").chain_update(fields.trim_start_matches('{')))
}

fn digits(hasher: Sha256) -> String {
    let mut digits = format!("{:x}", hasher.finalize());
    digits.truncate(KEY_DIGITS);
    digits
}

/// `value` has sorted keys.
pub(crate) fn canonical_text(value: &Value) -> String {
    canonical(value.clone()).to_string()
}

/// Fractions go by their bits, since libraries differ in how they print them.
fn canonical(value: Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => json!({"$f64": number.as_f64().map(f64::to_bits)}),
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, canonical(field))).collect(),
        other => other,
    }
}
