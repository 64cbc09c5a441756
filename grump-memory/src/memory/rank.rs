//! Orders candidates and fits them to a budget. Nothing here reads a clock or a store.

use grump_core::{MemoryOrigin, RecallQuery, Recalled};

use super::meaning::Meaning;
use super::query::Query;
use super::relevance::{Relevance, relevance};
use super::{Settings, factors};
use crate::backend::Candidates;
use crate::record::Record;

/// What comes second to a memory has this much of its score.
pub(super) const RUNNER_UP: f64 = 0.99;

pub(super) struct Ranked {
    pub(super) record: Record,
    pub(super) relevance: Relevance,
    pub(super) recency: f64,
    pub(super) salience: f64,
}

pub(super) struct Ranking {
    /// Best first.
    pub(super) memories: Vec<Ranked>,
    /// How good the best match is in itself, from 0 to 1.
    confidence: f64,
}

impl Ranking {
    pub(super) fn new(
        asked: &RecallQuery,
        query: &Query,
        meaning: Option<&Meaning>,
        mut found: Candidates,
        settings: &Settings,
    ) -> Self {
        // Sums of floats depend on their order, and backends promise none.
        found.records.sort_by_cached_key(|(record, _)| record.age_order());
        let relevances = relevance(query, meaning, &found, settings);
        let least = settings.min_relevance.max(f64::MIN_POSITIVE);
        let relevant = found.records.into_iter().zip(relevances.each).filter(|(_, relevance)| relevance.value >= least);
        let memories = relevant.map(|((record, _), relevance)| Ranked::new(record, relevance, asked, query, settings));
        let mut ranking = Self { memories: memories.collect(), confidence: relevances.confidence };
        ranking.sort();
        if query.period.is_none() {
            ranking.demote_restated();
        }
        ranking
    }

    /// Highest first, and on a tie the newer.
    pub(super) fn sort(&mut self) {
        // The bits of floats that are not negative are in the same order as the floats.
        self.memories.sort_by_cached_key(|ranked| {
            std::cmp::Reverse((ranked.score().max(0.0).to_bits(), ranked.record.age_order()))
        });
    }

    /// Keeps each memory, in order, that fits what is left of `budget`. A weak match gets only a part of it.
    pub(super) fn pack(&mut self, budget: usize, overhead: usize, settings: &Settings) {
        let cost = |ranked: &Ranked| ranked.record.tokens.checked_add(overhead);
        // The best memory is not left out for being long.
        let best = self.memories.first().and_then(cost).filter(|cost| *cost <= budget);
        let least = settings.weak_match_budget.max(best.unwrap_or(0)).min(budget);
        let withheld = (budget - least) as f64 * (1.0 - self.confidence);
        let mut left = budget.saturating_sub(withheld as usize).max(least);
        self.memories.retain(|ranked| {
            let remaining = cost(ranked).and_then(|cost| left.checked_sub(cost));
            left = remaining.unwrap_or(left);
            remaining.is_some()
        });
    }
}

impl Ranked {
    pub(super) fn new(
        record: Record,
        relevance: Relevance,
        asked: &RecallQuery,
        query: &Query,
        settings: &Settings,
    ) -> Self {
        let memory = &record.memory;
        // A document is as true as on the day that it was added.
        let recency = match memory.origin {
            Some(MemoryOrigin::Document) => 1.0,
            _ => factors::recency(memory.at, query.period.as_ref(), asked.now, settings),
        };
        Self { recency, salience: factors::salience(memory, relevance.is_in_dialogue), relevance, record }
    }

    pub(super) fn score(&self) -> f64 {
        self.relevance.value * self.recency * self.salience
    }

    /// Raises its relevance until it has this score, as far as relevance goes.
    pub(super) fn lift_to(&mut self, score: f64) {
        let needed = score / (self.recency * self.salience);
        self.relevance.value = self.relevance.value.max(needed.min(1.0));
    }

    pub(super) fn to_recalled(&self) -> Recalled {
        let mut recalled = recalled(&self.record);
        recalled.relevance = self.relevance.value;
        recalled.recency = self.recency;
        recalled.salience = self.salience;
        recalled.score = self.score();
        recalled
    }
}

/// With a score and factors of 1.
pub(super) fn recalled(record: &Record) -> Recalled {
    let memory = &record.memory;
    let mut recalled = Recalled::new(&memory.id, &memory.text);
    recalled.tokens = record.tokens;
    recalled.at = Some(memory.at);
    recalled.session = memory.session.clone();
    recalled.origin = memory.origin.or(memory.marks.is_run_note.then_some(MemoryOrigin::RunNote));
    recalled.is_rule = memory.is_rule;
    recalled
}
