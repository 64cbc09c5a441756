//! How well each candidate matches a query. Nothing here reads a clock or a store.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::Settings;
use super::dialogue::{self, Place};
use super::matching::{Match, Matcher, is_akin};
use super::meaning::Meaning;
use super::query::Query;
use crate::backend::Candidates;
use crate::math::{dot, rarity};
use crate::record::Record;
use crate::terms;

const SATURATION: f32 = 1.2;
const LENGTH_DISCOUNT: f32 = 0.75;
const WEAK_TERM_WEIGHT: f64 = 0.5;
/// Outside a dialogue most memories that name a time do so in passing.
const LONE_TIME_SHARE: f64 = 1.0 / 3.0;
/// Closeness is scaled down until the best is this many deviations, so that it cannot drown the words.
const MAX_DEVIATIONS: f64 = 4.0;
/// The parts of a perfect BM25 score at which the best match counts as weak, and as sure.
const BY_WORDS: Range<f64> = 0.06..0.16;
/// The same with an embedder. Each deviation by which the closest memory passes the usual best adds to the part.
const BY_MEANING: Range<f64> = 0.08..0.18;
const USUAL_BEST_DEVIATIONS: f64 = 8.0;
const PART_PER_DEVIATION: f64 = 0.02;

/// How a candidate stands to the query.
#[derive(Clone, Copy, Default)]
pub(super) struct Relevance {
    /// From 0 to 1, as a share of the best candidate's.
    pub(super) value: f64,
    /// The set of the query's terms that it holds.
    pub(super) held: u64,
    /// Whether the query names its label.
    pub(super) is_labelled: bool,
    pub(super) is_in_dialogue: bool,
}

/// One result for each candidate, or none at all if nothing is related to the query.
#[derive(Default)]
pub(super) struct Relevances {
    pub(super) each: Vec<Relevance>,
    /// How good the best match is in itself, from 0 to 1.
    pub(super) confidence: f64,
}

pub(super) fn relevance(
    query: &Query,
    meaning: Option<&Meaning>,
    found: &Candidates,
    settings: &Settings,
) -> Relevances {
    let records: Vec<&Record> = found.records.iter().map(|(record, _)| record).collect();
    let mut matcher = Matcher::new(&query.terms);
    let matches: Vec<Match> = records.iter().map(|record| matcher.compare(record)).collect();
    let related = related(query, meaning, found, &matches, settings);
    if !related.contains(&true) {
        return Relevances::default();
    }
    let scorer = Scorer::new(query, found, &matches);
    let places = dialogue::arrange(&records);
    let windows = || places.iter().map(|place| &place.window);

    let own = scaled((0..records.len()).map(|position| scorer.bm25(&[(position, 1.0)], |found| &found.words)));
    let words = scaled(windows().map(|window| scorer.bm25(window, |found| &found.words)));
    let grams = scaled(windows().map(|window| scorer.bm25(window, |found| &found.grams)));
    let coverage = scaled(windows().map(|window| scorer.coverage(window)));
    let session = scorer.sessions(&places);
    let closeness = meaning.map(|meaning| closeness(meaning, found, &places));

    let exponents = records.iter().zip(&places).enumerate().map(|(position, (record, place))| {
        let question = place.previous.filter(|previous| records[*previous].memory.text.contains('?'));
        let (session, time_share) =
            if place.is_in_dialogue { (session[position], 1.0) } else { (own[position], LONE_TIME_SHARE) };
        let by_words = settings.own_weight * own[position]
            + settings.words_weight * words[position]
            + settings.coverage_weight * coverage[position]
            + settings.grams_weight * grams[position]
            + settings.session_weight * session
            + settings.answer_weight * question.map_or(0.0, |question| own[question])
            + settings.label_weight * f64::from(matches[position].is_labelled)
            + settings.time_weight * time_share * f64::from(query.asks_when && record.mentions_time);
        match &closeness {
            Some(closeness) => settings.words_beside_meaning * by_words + settings.meaning_weight * closeness[position],
            None => by_words,
        }
    });
    let exponents: Vec<f64> = exponents.collect();
    let best = exponents.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let each = (0..records.len()).map(|position| Relevance {
        value: if related[position] || places[position].is_in_dialogue {
            (exponents[position] - best).exp()
        } else {
            0.0
        },
        held: matches[position].held,
        is_labelled: matches[position].is_labelled,
        is_in_dialogue: places[position].is_in_dialogue,
    });
    let matched = windows().map(|window| scorer.part_of_perfect(window)).fold(0.0, f64::max);
    Relevances { each: each.collect(), confidence: confidence(matched, meaning, found) }
}

/// `matched` is the best candidate's part of a perfect score.
fn confidence(matched: f64, meaning: Option<&Meaning>, found: &Candidates) -> f64 {
    let along = |range: Range<f64>, value: f64| ((value - range.start) / (range.end - range.start)).clamp(0.0, 1.0);
    let vectors = found.records.iter().filter_map(|(_, vector)| vector.as_ref());
    let closest = meaning.and_then(|meaning| {
        vectors.map(|vector| meaning.deviations(dot(&meaning.vector, vector)).max(0.0)).reduce(f64::max)
    });
    match closest {
        Some(closest) => along(BY_MEANING, matched + PART_PER_DEVIATION * (closest - USUAL_BEST_DEVIATIONS)),
        None => along(BY_WORDS, matched),
    }
}

/// Whether each candidate has anything to do with the query. A score that is divided by the best cannot tell.
fn related(
    query: &Query,
    meaning: Option<&Meaning>,
    found: &Candidates,
    matches: &[Match],
    settings: &Settings,
) -> Vec<bool> {
    let telling: Vec<_> =
        query.terms.iter().enumerate().filter(|(_, term)| !query.has_topic || !terms::is_weak(term)).collect();
    let related = found.records.iter().zip(matches).map(|((record, vector), found)| {
        // A chance likeness may add to a score, but it must not be all that ties a query to the store.
        let mut held = telling.iter().filter(|(position, _)| found.held >> position & 1 == 1);
        let shares_a_word = held.any(|(_, term)| record.terms().any(|word| is_akin(word, term)));
        let is_then =
            !query.has_topic && query.period.as_ref().is_some_and(|period| period.contains(&record.memory.at));
        let is_close = |(meaning, vector): (&Meaning, &Vec<f32>)| {
            meaning.deviations(dot(&meaning.vector, vector)) >= settings.meaning_threshold
        };
        shares_a_word || is_then || meaning.zip(vector.as_ref()).is_some_and(is_close)
    });
    related.collect()
}

struct Scorer<'a> {
    weights: Vec<f32>,
    matches: &'a [Match],
    mean_length: f32,
}

impl<'a> Scorer<'a> {
    fn new(query: &Query, found: &Candidates, matches: &'a [Match]) -> Self {
        let weights =
            query.terms.iter().zip(&found.frequencies).zip(&query.stresses).map(|((term, holders), stress)| {
                let strength = if terms::is_weak(term) { WEAK_TERM_WEIGHT } else { 1.0 };
                (rarity(*holders, found.total) * stress * strength) as f32
            });
        let mean_length = matches.iter().map(|found| found.length).sum::<f32>() / matches.len() as f32;
        Self { weights: weights.collect(), matches, mean_length: mean_length.max(1.0) }
    }

    fn part_of_perfect(&self, window: &[(usize, f32)]) -> f64 {
        let perfect: f32 = self.weights.iter().sum();
        f64::from(self.bm25(window, |found| &found.words) / perfect.max(f32::MIN_POSITIVE))
    }

    fn bm25(&self, window: &[(usize, f32)], counts: fn(&Match) -> &Vec<f32>) -> f32 {
        let sum = |of: &dyn Fn(&Match) -> f32| {
            window.iter().map(|(position, share)| share * of(&self.matches[*position])).sum::<f32>()
        };
        let length = sum(&|found| found.length) / sum(&|_| self.mean_length);
        let damping = SATURATION * (1.0 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * length);
        self.saturate(|term| sum(&|found| counts(found)[term]), damping)
    }

    fn coverage(&self, window: &[(usize, f32)]) -> f32 {
        let mut held = 0;
        for (position, _) in window {
            held |= self.matches[*position].held;
        }
        self.weights.iter().enumerate().filter(|(term, _)| held >> term & 1 == 1).map(|(_, weight)| weight).sum()
    }

    /// Each candidate's dialogue as one document, as far as the candidates show it.
    fn sessions(&self, places: &[Place]) -> Vec<f64> {
        let sessions: Vec<_> = places.iter().map(|place| place.group).collect();
        let mut counts = HashMap::new();
        for (session, found) in sessions.iter().zip(self.matches) {
            let sums = counts.entry(session).or_insert_with(|| vec![0.0; self.weights.len()]);
            for (sum, count) in sums.iter_mut().zip(&found.words) {
                *sum += count;
            }
        }
        scaled(sessions.iter().map(|session| self.saturate(|term| counts[session][term], SATURATION)))
    }

    fn saturate(&self, count: impl Fn(usize) -> f32, damping: f32) -> f32 {
        self.weights
            .iter()
            .enumerate()
            .map(|(term, weight)| (weight, count(term)))
            .map(|(weight, count)| weight * count / (count + damping))
            .sum()
    }
}

/// How close each window's summed vectors are to the query. One with no vector counts as the average.
fn closeness(meaning: &Meaning, found: &Candidates, places: &[Place]) -> Vec<f64> {
    let cosines: Vec<Option<f32>> =
        found.records.iter().map(|(_, vector)| Some(dot(&meaning.vector, vector.as_ref()?))).collect();
    let mean = |values: &mut dyn Iterator<Item = (f32, f32)>| {
        let mut sum = 0.0;
        let mut shares = 0.0;
        for (cosine, share) in values {
            sum += cosine * share;
            shares += share;
        }
        (shares > 0.0).then(|| sum / shares)
    };
    let typical = mean(&mut cosines.iter().flatten().map(|cosine| (*cosine, 1.0)));
    let of_window = |place: &Place| {
        mean(&mut place.window.iter().filter_map(|(position, share)| Some((cosines[*position]?, *share))))
    };
    let deviations = |place| of_window(place).or(typical).map_or(0.0, |cosine| meaning.deviations(cosine));
    let all: Vec<f64> = places.iter().map(deviations).collect();
    let best = all.iter().copied().fold(MAX_DEVIATIONS, f64::max);
    all.into_iter().map(|deviations| deviations * MAX_DEVIATIONS / best).collect()
}

fn scaled(scores: impl Iterator<Item = f32>) -> Vec<f64> {
    let scores: Vec<f32> = scores.collect();
    let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    scores.into_iter().map(|score| f64::from(score / best)).collect()
}
