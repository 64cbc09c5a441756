//! Puts a newer memory before an older one that it seems to update. Nothing here reads a clock or a store.

use std::collections::HashSet;

use foldhash::fast::RandomState;
use grump_core::MemoryOrigin;

use super::query::Query;
use super::rank::{RUNNER_UP, Ranked, Ranking};
use crate::terms;

/// How many of the best memories are compared.
const MAX_RIVALS: usize = 48;
/// Two memories speak of the same thing if they share this much of the shorter one's terms.
const RIVAL_OVERLAP: f64 = 0.6;
/// The least part of an older memory's relevance at which a newer one that says nearly the same may displace it.
const RIVAL_RELEVANCE: f64 = 0.05;
/// How many of the best memories may be outdone by a change, and among how many the change is looked for.
const MAX_CHANGED: usize = 3;
const MAX_CHANGES: usize = 10;
/// The least part of an older memory's relevance at which a newer one that tells of a change may come before it.
const CHANGE_RELEVANCE: f64 = 0.02;
/// A longer text nearly always has a word of change somewhere.
const MAX_CHANGE_TOKENS: usize = 150;
/// How many words on each side of a word of change say what has changed.
const CHANGE_REACH: usize = 6;

/// Words by which a text says that something is not as it was.
const CHANGES: &str = "adjusted anymore bumped changed decreased downgraded dropped extended increased instead longer \
    lowered migrated moved now postponed raised recently reduced renamed replaced rescheduled revised shortened \
    switched updated upgraded";

impl Ranking {
    /// Lowers the recency of each memory that a newer one restates, until it comes second.
    pub(super) fn demote_restated(&mut self) {
        let rivals = self.memories.len().min(MAX_RIVALS);
        let ranked = &mut self.memories[..rivals];
        ranked.sort_by_key(|ranked| std::cmp::Reverse(ranked.record.age_order()));
        let terms: Vec<HashSet<&str, RandomState>> =
            ranked.iter().map(|ranked| ranked.record.terms().skip(ranked.record.label).collect()).collect();
        let restates = |older: usize, newer: usize| {
            let (old, new) = (&ranked[older].relevance, &ranked[newer].relevance);
            let answers_as_much = old.held & !new.held == 0 && new.value >= RIVAL_RELEVANCE * old.value;
            answers_as_much && may_update(&ranked[older], &ranked[newer]) && are_alike(&terms[older], &terms[newer])
        };
        let pairs = (0..ranked.len()).flat_map(|older| (0..older).map(move |newer| (older, newer)));
        let pairs: Vec<_> = pairs.filter(|(older, newer)| restates(*older, *newer)).collect();
        for (older, newer) in pairs {
            self.put_after(older, newer);
        }
        self.sort();
    }

    /// Puts before each of the best memories a later one which says that what the query asks about has changed.
    pub(super) fn promote_changes(&mut self, query: &Query) {
        let rivals = self.memories.len().min(MAX_CHANGES);
        let changed: Vec<u64> = (self.memories[..rivals].iter())
            .map(|ranked| query.set_of(&changed_terms(&ranked.record.memory.text)))
            .collect();
        for older in 0..rivals.min(MAX_CHANGED) {
            let old = &self.memories[older];
            let updates = |newer: &usize| {
                let new = &self.memories[*newer];
                let shared = old.relevance.held & new.relevance.held;
                new.record.age_order() > old.record.age_order()
                    && may_update(old, new)
                    && !new.relevance.is_in_dialogue
                    && new.record.tokens.max(old.record.tokens) <= MAX_CHANGE_TOKENS
                    && new.relevance.value >= CHANGE_RELEVANCE * old.relevance.value
                    && changed[*newer] & shared != 0
                    && 2 * shared.count_ones() >= old.relevance.held.count_ones()
            };
            if let Some(newer) = (older + 1..rivals).find(updates) {
                let score = old.score();
                self.memories[newer].lift_to(score);
                self.put_after(older, newer);
            }
        }
        self.sort();
    }

    pub(super) fn put_after(&mut self, older: usize, newer: usize) {
        let excess = self.memories[older].score() / (self.memories[newer].score() * RUNNER_UP);
        self.memories[older].recency /= excess.max(1.0);
    }
}

fn may_update(old: &Ranked, new: &Ranked) -> bool {
    let is_document = old.record.memory.origin == Some(MemoryOrigin::Document);
    !is_document && (new.relevance.is_labelled || !old.relevance.is_labelled)
}

/// As "we deploy on Mondays" and "we deploy on Thursdays" are.
fn are_alike(one: &HashSet<&str, RandomState>, other: &HashSet<&str, RandomState>) -> bool {
    let shorter = one.len().min(other.len());
    let longer = one.len().max(other.len());
    let shared = || one.intersection(other).count() as f64;
    // Counting one term short lets a fact of two terms differ in one.
    shorter > 1 && longer <= 3 * shorter && shared() >= RIVAL_OVERLAP * (shorter - 1) as f64
}

/// The telling terms that stand near a word of change.
pub(super) fn changed_terms(text: &str) -> HashSet<String> {
    let words: Vec<_> = text.split_whitespace().collect();
    let is_change = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        CHANGES.split(' ').any(|change| change.eq_ignore_ascii_case(word))
    };
    let around = |at: usize| words[at.saturating_sub(CHANGE_REACH)..words.len().min(at + CHANGE_REACH + 1)].join(" ");
    (0..words.len()).filter(|at| is_change(words[*at])).flat_map(|at| terms::topical(&around(at))).collect()
}
