//! Which of a query's terms a memory holds, whole or in part.

use foldhash::{HashMap, HashMapExt};

use crate::record::Record;
use crate::terms::{self, GRAM};

/// A word with less than this share of a term's grams is no match for it.
const MIN_SHARE: f32 = 0.3;
/// With this share, or as the start of a longer word, it is taken for the same thing.
const SAME_SHARE: f32 = 0.6;
/// Unrelated words rarely start with this many letters in common.
const TELLING_START: usize = 6;
const ABBREVIATIONS: [&str; 11] =
    ["admin", "auth", "cert", "conf", "impl", "init", "param", "perf", "prod", "repo", "sync"];

pub(super) struct Matcher<'a> {
    terms: &'a [String],
    gram_counts: Vec<f32>,
    holders: HashMap<[char; GRAM], Vec<usize>>,
    /// Candidates repeat their words, so each is compared once.
    seen: HashMap<&'a str, Vec<WordMatch>>,
}

#[derive(Clone, Copy)]
struct WordMatch {
    term: usize,
    share: f32,
    is_exact: bool,
    is_same: bool,
}

/// One memory against the query. The sets have a bit for each of the query's terms.
pub(super) struct Match {
    /// How often it has each term.
    pub(super) words: Vec<f32>,
    /// The same, counting each word by its share of the term's grams.
    pub(super) grams: Vec<f32>,
    pub(super) length: f32,
    /// The terms that it has, perhaps misspelt or lengthened.
    pub(super) held: u64,
    /// Whether the query has every term of its leading label.
    pub(super) is_labelled: bool,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(terms: &'a [String]) -> Self {
        let mut holders = HashMap::<_, Vec<_>>::new();
        for (position, term) in terms.iter().enumerate() {
            for gram in terms::grams(term) {
                holders.entry(gram).or_default().push(position);
            }
        }
        let gram_counts = terms.iter().map(|term| terms::grams(term).count() as f32).collect();
        Self { terms, gram_counts, holders, seen: HashMap::with_capacity(4096) }
    }

    pub(super) fn compare(&mut self, record: &'a Record) -> Match {
        let zeros = vec![0.0; self.terms.len()];
        let mut found =
            Match { words: zeros.clone(), grams: zeros, length: 0.0, held: 0, is_labelled: record.label > 0 };
        for (position, word) in record.terms().enumerate() {
            let Self { terms, gram_counts, holders, seen } = self;
            let matches = seen.entry(word).or_insert_with(|| compare_word(word, terms, gram_counts, holders));
            for WordMatch { term, share, is_exact, is_same } in matches.iter().copied() {
                found.words[term] += f32::from(is_exact);
                found.grams[term] += share;
                found.held |= u64::from(is_same) << term;
            }
            found.is_labelled &= position >= record.label || matches.iter().any(|word| word.is_exact);
            found.length += 1.0;
        }
        found
    }
}

fn compare_word(
    word: &str,
    terms: &[String],
    gram_counts: &[f32],
    holders: &HashMap<[char; GRAM], Vec<usize>>,
) -> Vec<WordMatch> {
    if word.chars().nth(1).is_none() {
        let exact = |term| WordMatch { term, share: 1.0, is_exact: true, is_same: true };
        return Vec::from_iter(terms.iter().position(|term| term == word).map(exact));
    }
    let mut shared: Vec<usize> = terms::grams(word).filter_map(|gram| holders.get(&gram)).flatten().copied().collect();
    shared.sort_unstable();
    let matches = shared.chunk_by(|a, b| a == b).map(|hits| {
        let term = hits[0];
        let text = terms[hits[0]].as_str();
        let share = (hits.len() as f32 / gram_counts[term]).min(1.0);
        // Codes and numbers that are nearly the same are different things.
        let is_word = !text.contains(char::is_numeric);
        let is_same =
            word == text || is_word && (share >= SAME_SHARE || shortens(word, text) || is_misspelt(word, text));
        WordMatch { term, share: if is_same { share.max(MIN_SHARE) } else { share }, is_exact: word == text, is_same }
    });
    matches.filter(|word| word.share >= MIN_SHARE).collect()
}

/// As `auth` shortens `authentication`.
fn shortens(word: &str, term: &str) -> bool {
    word.len() >= GRAM && term.starts_with(word)
}

/// Whether two long words differ only in two neighbouring letters.
fn is_misspelt(word: &str, term: &str) -> bool {
    let common = |pairs: &mut dyn Iterator<Item = (char, char)>| pairs.take_while(|(a, b)| a == b).count();
    let agreeing =
        common(&mut word.chars().zip(term.chars())) + common(&mut word.chars().rev().zip(term.chars().rev()));
    let longest = word.chars().count().max(term.chars().count());
    agreeing > GRAM && longest <= agreeing + 2
}

/// Whether a likeness of two terms can be more than chance, as that of `port` and `portugal` cannot.
pub(super) fn is_akin(word: &str, term: &str) -> bool {
    // Only English is stemmed, so other scripts need the loose match.
    if word == term || !term.is_ascii() || term.len() >= GRAM && word.contains(term) {
        return true;
    }
    let start = word.bytes().zip(term.bytes()).take_while(|(a, b)| a == b).count();
    let is_slip = match (&word.as_bytes()[start..], &term.as_bytes()[start..]) {
        ([a, b, left @ ..], [c, d, right @ ..]) if (a, b) == (d, c) && left == right => true,
        (left, right) => {
            left.get(1..) == right.get(1..) || left.get(1..) == Some(right) || right.get(1..) == Some(left)
        }
    };
    start >= TELLING_START
        || is_slip && term.len() >= TELLING_START
        || start == word.len() && ABBREVIATIONS.contains(&word)
}
