//! How a request differs from a recorded one.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde_json::{Map, Value};

use crate::scrub::MASK;

/// Anything shorter could be an ordinary word.
pub(crate) const MIN_KEY_BYTES: usize = 12;
const CHARS_BEFORE: usize = 40;
const CHARS_SHOWN: usize = 120;

pub(crate) struct Difference {
    /// How many values differ, and then how far the first of them agrees.
    pub(crate) distance: (usize, Reverse<usize>),
    pub(crate) first: String,
}

pub(crate) fn compare(recorded: &Value, requested: &Value) -> Difference {
    let mut count = 0;
    let mut first = None;
    let mut note = |path: &str, old, new| {
        count += 1;
        first.get_or_insert_with(|| (path.to_owned(), old, new));
    };
    walk(requested, Some(recorded), &mut "request".to_owned(), &mut |path, new, old| {
        if old.map(text) != Some(text(new)) {
            note(path, old, Some(new));
        }
    });
    walk(recorded, Some(requested), &mut "request".to_owned(), &mut |path, old, new| {
        if new.is_none() {
            note(path, Some(old), None);
        }
    });
    let Some((path, old, new)) = first else {
        return Difference { distance: (0, Reverse(0)), first: "holds this request under another name".to_owned() };
    };
    let [old, new] = [old, new].map(|leaf| leaf.map(text));
    let old = old.as_deref();
    let new = new.as_deref();
    let same = old.zip(new).map_or(0, |(old, new)| old.chars().zip(new.chars()).take_while(|(a, b)| a == b).count());
    let [old, new] = [old, new].map(|text| match text {
        Some(text) => {
            format!("{:?}", text.chars().skip(same.saturating_sub(CHARS_BEFORE)).take(CHARS_SHOWN).collect::<String>())
        }
        None => "nothing".to_owned(),
    });
    let first = format!("first differs at {}:\n  recorded:  {old}\n  requested: {new}", path.escape_debug());
    Difference { distance: (count, Reverse(same)), first }
}

/// What `requested` has where `recorded` has masks, if it differs in no other word.
pub(crate) fn unmasked(recorded: &Value, requested: &Value) -> Option<Vec<String>> {
    let [old, new] = [recorded, requested].map(|value| {
        let mut texts = Vec::new();
        walk(value, None, &mut String::new(), &mut |_, leaf, _| texts.push(text(leaf)));
        texts
    });
    let texts = (old.len() == new.len()).then(|| old.iter().zip(&new))?;
    let words = texts.flat_map(|(old, new)| old.split_whitespace().zip(new.split_whitespace()));
    let secret = |(old, new): (&str, &str)| {
        let (before, after) = old.split_once(MASK)?;
        let secret = new.strip_prefix(before)?.strip_suffix(after)?;
        (secret.len() >= MIN_KEY_BYTES).then(|| secret.to_owned())
    };
    words.filter(|(old, new)| old != new).map(secret).collect()
}

/// Visits each leaf of `value` with its path, and with the leaf that `other` has there. All share one `path`, since a
/// copy for each would cost the length of a key for every leaf below it.
fn walk<'a>(
    value: &'a Value,
    other: Option<&'a Value>,
    path: &mut String,
    visit: &mut impl FnMut(&str, &'a Value, Option<&'a Value>),
) {
    if is_leaf(value) {
        return visit(path, value, other.filter(|other| is_leaf(other)));
    }
    let mut enter = |step: String, inner, other| {
        path.push_str(&step);
        walk(inner, other, path, visit);
        path.truncate(path.len() - step.len());
    };
    // In some builds, keys keep the order in which they were written.
    let mut fields: Vec<_> = value.as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| *name);
    for (name, field) in fields {
        enter(format!(".{name}"), field, other.and_then(|other| other.get(name)));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        enter(format!("[{index}]"), item, other.and_then(|other| other.get(index)));
    }
}

fn is_leaf(value: &Value) -> bool {
    value.as_object().is_none_or(Map::is_empty) && value.as_array().is_none_or(Vec::is_empty)
}

fn text(leaf: &Value) -> Cow<'_, str> {
    leaf.as_str().map_or_else(|| leaf.to_string().into(), Cow::Borrowed)
}
