//! Turns text into the terms that it is found by.

use std::collections::HashSet;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// A term is cut to this, which leaves a hash or a long name unique.
const MAX_TERM_CHARS: usize = 48;
const MAX_LABEL_WORDS: usize = 3;
pub(crate) const GRAM: usize = 4;

/// Words that say nothing of a topic.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about after again all also am an and any are as at be because been before being both but by can could did do \
     does doing each for from had has have having he her here him his how i if im in into is it its ive just let me \
     more most my no nor not of on once only or other our out over please she should so some such tell than that the \
     their them then there these they this those through to too until up us very was we weve were what when where \
     which while who whom why will with would you youll youre youve your"
        .split_whitespace()
        .collect()
});

/// Words that are found in every topic. They count in ranking, but alone they do not make a memory related.
static WEAK_TERMS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    of("always anything answer ask back bad best better big come day different done dont easy else even ever every \
        everything explain far find first get give go good great happen help keep kind know last like little long look \
        lot make many maybe mean much need never new next nice now often ok old one people put really remember right \
        said same say see show something still sure take thank thing think three time today try two use want way well \
        work year yes")
    .into_iter()
    .collect()
});

/// Words of greeting, thanks and assent.
static COURTESIES: LazyLock<HashSet<String>> = LazyLock::new(|| {
    of("afternoon ahead alright appreciate awesome brilliant bye cheers continue cool evening excellent fine glad \
        goodbye hello hey hi later lgtm lovely morning night nope noted okay perfect proceed sorry sound thx understood \
        welcome yeah yep")
    .into_iter()
    .collect()
});

/// Common verbs whose past a stemmer cannot undo.
const IRREGULAR: [(&str, &str); 36] = [
    ("began", "begin"),
    ("begun", "begin"),
    ("bought", "buy"),
    ("broke", "break"),
    ("broken", "break"),
    ("brought", "bring"),
    ("built", "build"),
    ("came", "come"),
    ("caught", "catch"),
    ("chose", "choose"),
    ("chosen", "choose"),
    ("felt", "feel"),
    ("found", "find"),
    ("froze", "freeze"),
    ("gave", "give"),
    ("given", "give"),
    ("gone", "go"),
    ("got", "get"),
    ("hung", "hang"),
    ("kept", "keep"),
    ("lost", "lose"),
    ("made", "make"),
    ("met", "meet"),
    ("paid", "pay"),
    ("ran", "run"),
    ("saw", "see"),
    ("seen", "see"),
    ("sent", "send"),
    ("spent", "spend"),
    ("taken", "take"),
    ("threw", "throw"),
    ("took", "take"),
    ("went", "go"),
    ("won", "win"),
    ("written", "write"),
    ("wrote", "write"),
];

/// The terms of a text, in order and with repeats.
///
/// Parts that touch, as in `parseHttpHeader`, `parse_http_header` or `src/lib.rs`, also give each neighbouring pair
/// joined. So every spelling of a name has the same terms, and a script without spaces is indexed by its bigrams.
pub(crate) fn of(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let stem = |word: &str| {
        let word = IRREGULAR.binary_search_by_key(&word, |(past, _)| past).map_or(word, |found| IRREGULAR[found].1);
        stemmer.stem(&word[..word.char_indices().nth(MAX_TERM_CHARS).map_or(word.len(), |(end, _)| end)]).into_owned()
    };
    let mut terms = Vec::new();
    for chunk in plain(text).split_whitespace() {
        let parts = parts(chunk);
        terms.extend(parts.iter().filter(|part| !STOP_WORDS.contains(part.as_str())).map(|part| stem(part)));
        terms.extend(parts.windows(2).map(|pair| stem(&pair.concat())));
    }
    terms
}

/// The text without accents, with one kind of apostrophe, and with `C++` and `C#` told apart from `C`.
fn plain(text: &str) -> String {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    let mut text: String = if text.is_ascii() {
        text.to_owned()
    } else {
        text.nfkd().filter(|c| !is_accent(c)).map(|c| if c == '’' { '\'' } else { c }).collect()
    };
    let names = [("C++", "cpp"), ("c++", "cpp"), ("C#", "csharp"), ("c#", "csharp"), ("F#", "fsharp")];
    for (name, word) in names {
        if text.contains(name) {
            text = text.replace(name, word);
        }
    }
    text
}

fn parts(chunk: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for word in chunk.unicode_words() {
        let word = word.strip_suffix("'s").unwrap_or(word).replace('\'', "");
        let word = if word.is_ascii() { word.to_snake_case() } else { word.to_lowercase() };
        // A vowel sign makes a word of whatever it follows, even a control character.
        let is_break = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric();
        parts.extend(word.split(is_break).filter(|part| !part.is_empty()).map(str::to_owned));
    }
    parts
}

/// How many of a text's first terms are a label such as `error:`.
pub(crate) fn label_length(text: &str) -> usize {
    let label = text.split_once(": ").map_or("", |(label, _)| label);
    let is_label = label.split_whitespace().nth(MAX_LABEL_WORDS).is_none() && !label.contains('\n');
    if is_label { of(label).len() } else { 0 }
}

pub(crate) fn is_weak(term: &str) -> bool {
    let is_one_letter = term.chars().nth(1).is_none();
    is_one_letter || WEAK_TERMS.contains(term)
}

/// The terms that say what a text is about. Small talk has none.
pub(crate) fn topical(text: &str) -> HashSet<String> {
    of(text).into_iter().filter(|term| !is_weak(term) && !COURTESIES.contains(term)).collect()
}

/// A term's first gram as a key. With [`tail_key`], it finds words that are longer, shorter or misspelt.
pub(crate) fn head_key(term: &str) -> Option<String> {
    let (last, _) = term.char_indices().nth(GRAM - 1).filter(|_| !term.starts_with(char::is_numeric))?;
    Some(format!("‹{}", &term[..term.ceil_char_boundary(last + 1)]))
}

pub(crate) fn tail_key(term: &str) -> Option<String> {
    let is_long = term.chars().nth(GRAM + 1).is_some() && !term.ends_with(char::is_numeric);
    let (start, _) = term.char_indices().nth_back(GRAM - 1).filter(|_| is_long)?;
    Some(format!("{}›", &term[start..]))
}

/// The character grams of a term, whose two ends count as characters.
pub(crate) fn grams(term: &str) -> impl Iterator<Item = [char; GRAM]> {
    let mut rest = term.chars().chain(std::iter::once(' '));
    let mut gram = [' ', ' ', rest.next().unwrap_or(' '), rest.next().unwrap_or(' ')];
    std::iter::from_fn(move || {
        gram = [gram[1], gram[2], gram[3], rest.next()?];
        Some(gram)
    })
}
