//! Takes secrets and local paths out of text, and puts this run's paths back in.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use grump_core::{Message, Part, Role, mask_secrets};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::history::Histories;
use crate::ids::{Ids, Numbered};

pub(crate) const MASK: &str = "[secret]";
/// Bounds the look-ups that one word takes.
const MAX_WORD_BYTES: usize = 128;

type Rule = Arc<dyn Fn(&str) -> String + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub(crate) workspace: Option<PathBuf>,
    pub(crate) secrets: Vec<String>,
    pub(crate) custom: Vec<Rule>,
    /// It depends on `custom`, so only clones that have the same share it.
    pub(crate) histories: Arc<Histories>,
    masks: Arc<Masks>,
}

/// What [`mask_secrets`] made of each text. It is slow, and each request repeats all the texts of the one before.
#[derive(Default)]
struct Masks(Mutex<HashMap<String, String>>);

impl Masks {
    fn apply(&self, text: String) -> String {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(masked) = known().get(&text) {
            return masked.clone();
        }
        let masked = mask_secrets(&text).into_owned();
        known().insert(text, masked.clone());
        masked
    }
}

/// The rules, made ready for one request.
pub(crate) struct Scrubber {
    pub(crate) ids: Ids,
    secrets: Vec<String>,
    custom: Vec<Rule>,
    masks: Arc<Masks>,
    /// Each spelling of a local value, the longest first, and its placeholder.
    hidden: Vec<(String, String)>,
    /// The same for ids that are one word. There may be thousands, so one pass finds them all.
    hidden_words: HashMap<String, String>,
    /// What each placeholder is played as.
    shown: HashMap<String, String>,
}

impl Scrubber {
    /// Blocks, to follow links.
    pub(crate) fn new(rules: &Rules, ids: Ids) -> Self {
        let mut shown = HashMap::new();
        let mut hidden = Vec::new();
        let mut hidden_words = HashMap::new();
        for Numbered { spelling, placeholder, id } in ids.all() {
            shown.insert(placeholder.clone(), spelling.clone());
            if !id.is_distinctive() {
                continue;
            }
            if spelling.len() <= MAX_WORD_BYTES && spelling.chars().all(continues) {
                hidden_words.entry(spelling.clone()).or_insert_with(|| placeholder.clone());
            } else {
                hidden.push((spelling.clone(), placeholder.clone()));
            }
        }
        for (folder, name) in [(rules.workspace.clone(), "<grump:workspace>"), (std::env::home_dir(), "<grump:home>")] {
            let forms = folder.as_deref().map(path_forms).unwrap_or_default();
            shown.extend(forms.first().map(|form| (name.to_owned(), form.clone())));
            hidden.extend(forms.iter().flat_map(|form| [form.clone(), escape(form)]).map(|form| (form, name.into())));
        }
        hidden.sort_by_key(|(form, _)| Reverse(form.len()));
        let secrets = rules.secrets.iter().map(|secret| secret.trim()).filter(|secret| !secret.is_empty());
        let mut secrets: Vec<_> = secrets.flat_map(|secret| [secret.to_owned(), escape(secret)]).collect();
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { ids, secrets, custom: rules.custom.clone(), masks: rules.masks.clone(), hidden, hidden_words, shown }
    }

    /// Two with the same fingerprint and the same rules of the user's make the same of any message.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.secrets, &self.hidden).hash(&mut hasher);
        for numbered in self.ids.all() {
            (&numbered.spelling, &numbered.placeholder).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// The text as it may be saved.
    pub(crate) fn scrub(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        let text = self.hidden.iter().fold(text, |text, (form, name)| replace_whole(&text, form, name));
        self.masks.apply(replace_words(text, &self.hidden_words))
    }

    /// The text as it is matched.
    pub(crate) fn normalize(&self, text: &str) -> String {
        self.apply_rules(self.scrub(text))
    }

    /// What the user's own rules make of the text.
    pub(crate) fn apply_rules(&self, text: String) -> String {
        self.custom.iter().fold(text, |text, rule| rule(&text))
    }

    /// Joins each run of text parts that hides something only when it is read as one.
    pub(crate) fn join_split_texts(&self, parts: &[Part]) -> Vec<Part> {
        let runs = parts.chunk_by(|a, b| a.as_text().is_some() && b.as_text().is_some());
        runs.flat_map(|run| {
            let texts = || run.iter().filter_map(Part::as_text);
            let whole: String = texts().collect();
            let is_split =
                run.len() > 1 && self.scrub(&whole) != texts().map(|text| self.scrub(text)).collect::<String>();
            if !is_split {
                return run.to_vec();
            }
            let mut joined = Part::from(whole);
            joined.citations = Message::new(Role::Assistant, run.to_vec()).citations();
            vec![joined]
        })
        .collect()
    }

    pub(crate) fn scrub_json(&self, value: &Value) -> Value {
        mask_json(value, &|text| self.scrub(text))
    }

    pub(crate) fn normalize_json(&self, value: &Value) -> Value {
        mask_json(value, &|text| self.normalize(text))
    }

    /// Saved text as it is played in this run.
    pub(crate) fn restore(&self, text: &str) -> String {
        let is_json = text.contains("<grump:") && serde_json::from_str::<IgnoredAny>(text).is_ok();
        let mut restored = String::new();
        for piece in text.split_inclusive('>') {
            let (before, name) = piece.split_at(piece.rfind('<').unwrap_or(0));
            match self.shown.get(name) {
                Some(value) if is_json => restored.extend([before, &escape(value)]),
                Some(value) => restored.extend([before, value]),
                None => restored.push_str(piece),
            }
        }
        restored
    }
}

fn path_forms(folder: &Path) -> Vec<String> {
    let forms = [std::path::absolute(folder), folder.canonicalize()].into_iter().flatten();
    // The root is part of every path.
    let forms = forms.filter(|form| form.parent().is_some());
    forms.map(|form| form.components().collect::<PathBuf>().to_string_lossy().into_owned()).collect()
}

/// As it is written inside a JSON string.
fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Leaves `/srv/app2` and `/old/srv/app` alone when it replaces `/srv/app`.
fn replace_whole(text: &str, form: &str, name: &str) -> String {
    let mut replaced = String::new();
    let mut copied = 0;
    for (at, _) in text.match_indices(form) {
        if is_start(&text[..at]) && !text[at + form.len()..].starts_with(continues) {
            replaced.extend([&text[copied..at], name]);
            copied = at + form.len();
        }
    }
    replaced + &text[copied..]
}

/// Does what [`replace_whole`] does, for all of `words` at once.
fn replace_words(text: String, words: &HashMap<String, String>) -> String {
    if words.is_empty() {
        return text;
    }
    let mut replaced = String::new();
    let mut copied = 0;
    let mut next = 0;
    for piece in text.split_inclusive(|c| !continues(c)) {
        let end = next + piece.trim_end_matches(|c| !continues(c)).len();
        let starts = next.max(end.saturating_sub(MAX_WORD_BYTES))..end;
        let mut starts = starts.filter(|at| text.get(..*at).is_some_and(is_start));
        if let Some((at, name)) = starts.find_map(|at| Some((at, words.get(&text[at..end])?))) {
            replaced.extend([&text[copied..at], name]);
            copied = end;
        }
        next += piece.len();
    }
    replaced + &text[copied..]
}

fn continues(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// Whether a path or an id can start after `before`.
fn is_start(before: &str) -> bool {
    !before.ends_with(continues) || ["\\n", "\\t", "-I", "-L"].iter().any(|end| before.ends_with(end))
}

fn mask_json(value: &Value, clean: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => clean(text).into(),
        Value::Array(items) => items.iter().map(|item| mask_json(item, clean)).collect(),
        Value::Object(fields) => (fields.iter())
            .map(|(name, field)| {
                let field = mask_json(field, clean);
                (clean(name), if is_named_secret(name, &field) { MASK.into() } else { field })
            })
            .collect(),
        other => other.clone(),
    }
}

/// Whether only the name gives the value away, as in `"password": "hunter2"`.
pub(crate) fn is_named_secret(name: &str, field: &Value) -> bool {
    let start = format!("\"{name}\": \"");
    let Some(text) = field.as_str().filter(|text| !text.contains('\n')) else { return false };
    let pair = format!("{start}{}\"", escape(text));
    let masked = mask_secrets(&pair);
    masked != pair && masked.ends_with(&format!("{MASK}\""))
}
