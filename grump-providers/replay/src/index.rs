//! Finding recordings of version 1, whose names depend on the words that grump had then.
//!
//! One fits a request if each of its pieces has the same meaning or the very same words. The second way covers words
//! that cannot be told from the user's any more, because a hook or a rule has rewritten them.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use grump_core::legacy;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::file::{self, Recording};
use crate::key::Keys;
use crate::recalled::Facts;
use crate::scrub::Scrubber;

/// The recordings of version 1 in a folder.
pub(crate) struct Index {
    outlines: Vec<(String, Outline)>,
    /// Whether any file is of version 1, or cannot be read and so may be.
    pub(crate) is_needed: bool,
}

/// As much of a request as it takes to compare it.
struct Outline {
    pieces: Vec<Piece>,
    /// The same, with what was recalled taken out.
    other_pieces: Vec<Piece>,
    facts: Facts,
    tools: BTreeSet<String>,
}

/// Whether other memories were recalled, how many pieces are put differently, and how many tools only one side has.
type Distance = (bool, usize, usize);

/// The hashes of one piece.
struct Piece {
    meaning: u64,
    verbatim: u64,
}

impl Index {
    /// Blocks. A file that cannot be read is passed over, since a miss names it.
    pub(crate) fn read(folder: &Path, scrubber: &Scrubber) -> Self {
        let mut index = Self { outlines: Vec::new(), is_needed: false };
        for name in file::list(folder).unwrap_or_default() {
            let recording = file::read::<IgnoredAny>(&folder.join(&name)).ok();
            index.is_needed |= recording.as_ref().is_none_or(Recording::is_version_1);
            if let Some(Recording { request, .. }) = recording.filter(Recording::is_version_1) {
                index.outlines.push((name, Outline::new(&upgraded(&request, scrubber), &request)));
            }
        }
        index
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.outlines.binary_search_by_key(&name, |(known, _)| known).is_ok()
    }

    /// The files that fit, sorted. Of several requests that mean the same, only those of the one most like this.
    pub(crate) fn find(&self, keys: &Keys) -> Vec<String> {
        if self.outlines.is_empty() {
            return Vec::new();
        }
        let wanted = Outline::new(&keys.meaning.request(), &keys.verbatim().request());
        let distance = |name: &str, outline: &Outline| {
            if keys.verbatim().names(name) { Some((false, 0, 0)) } else { outline.distance(&wanted) }
        };
        let fitting: Vec<(&String, Distance)> =
            self.outlines.iter().filter_map(|(name, outline)| Some((name, distance(name, outline)?))).collect();
        let least = fitting.iter().map(|(_, distance)| *distance).min();
        fitting.into_iter().filter(|(_, distance)| Some(*distance) == least).map(|(name, _)| name.clone()).collect()
    }
}

impl Outline {
    fn new(meaning: &Value, verbatim: &Value) -> Self {
        let (mut other_meaning, mut other_verbatim) = (meaning.clone(), verbatim.clone());
        Self {
            pieces: pieces(meaning, verbatim),
            facts: Facts::take(&mut other_meaning, &mut other_verbatim),
            other_pieces: pieces(&other_meaning, &other_verbatim),
            tools: items(&verbatim["tools"]).iter().map(|tool| tool["name"].to_string()).collect(),
        }
    }

    /// Nothing unless `other` fits.
    fn distance(&self, other: &Self) -> Option<Distance> {
        let tools = self.tools.symmetric_difference(&other.tools).count();
        if let Some(reworded) = reworded(&self.pieces, &other.pieces) {
            return Some((false, reworded, tools));
        }
        let reworded = reworded(&self.other_pieces, &other.other_pieces)?;
        self.facts.fit(&other.facts).then_some((true, reworded, tools))
    }
}

fn pieces(meaning: &Value, verbatim: &Value) -> Vec<Piece> {
    let hash = |request: &Value, pointer: &str| {
        let mut hasher = DefaultHasher::new();
        (pointer, request.pointer(pointer)).hash(&mut hasher);
        hasher.finish()
    };
    let piece = |pointer: &String| Piece { meaning: hash(meaning, pointer), verbatim: hash(verbatim, pointer) };
    pointers(verbatim).iter().map(piece).collect()
}

/// How many pieces are put differently, if all mean the same.
fn reworded(own: &[Piece], theirs: &[Piece]) -> Option<usize> {
    let differing = || own.iter().zip(theirs).filter(|(a, b)| a.verbatim != b.verbatim);
    (own.len() == theirs.len() && differing().all(|(a, b)| a.meaning == b.meaning)).then(|| differing().count())
}

/// A request of version 1, in a form that differs from the meaning in `keys` only where it does not fit.
pub(crate) fn comparable(recorded: &Value, keys: &Keys) -> Value {
    let mut request = upgraded(recorded, &keys.meaning.scrubber);
    let (meaning, verbatim) = (keys.meaning.request(), keys.verbatim().request());
    for pointer in pointers(recorded) {
        if recorded.pointer(&pointer) == verbatim.pointer(&pointer)
            && let Some(piece) = request.pointer_mut(&pointer)
            && let Some(meaning) = meaning.pointer(&pointer)
        {
            piece.clone_from(meaning);
        }
    }
    request
}

fn upgraded(recorded: &Value, scrubber: &Scrubber) -> Value {
    let mut request = recorded.clone();
    legacy::upgrade_request(&mut request, &|words| scrubber.apply_rules(words.to_owned()));
    request
}

/// Where the pieces of a request are: each part and role of its messages, and each other field.
fn pointers(request: &Value) -> Vec<String> {
    let fields = request.as_object().into_iter().flatten().filter(|(name, _)| *name != "messages");
    let mut pointers: Vec<String> = fields.map(|(name, _)| format!("/{name}")).collect();
    pointers.sort();
    for (position, message) in items(&request["messages"]).iter().enumerate() {
        pointers.push(format!("/messages/{position}/role"));
        pointers.extend((0..items(&message["parts"]).len()).map(|part| format!("/messages/{position}/parts/{part}")));
    }
    pointers
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
