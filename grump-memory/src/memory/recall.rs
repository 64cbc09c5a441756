//! Answering a query, and counting what it used.

use grump_core::{MemoryError, RecallQuery, Recalled, Scope, Timestamp, mask_secrets};

use super::meaning::Meaning;
use super::query::{MAX_TERMS, Query};
use super::rank::{self, Ranked, Ranking};
use super::{Memory, dialogue};
use crate::backend::Search;
use crate::record::RULE_KEY;
use crate::work::compute;

/// How many candidates a backend is asked for: enough to fill the budget with memories of a dozen tokens.
const CANDIDATES: std::ops::RangeInclusive<usize> = 150..=5000;
const SHORT_MEMORY_TOKENS: usize = 12;
/// A recalled memory counts as used if it is at least this relevant. The rest only filled the budget.
const USED_RELEVANCE: f64 = 0.25;

impl Memory {
    pub(super) async fn answer(&self, asked: &RecallQuery) -> Result<Vec<Recalled>, MemoryError> {
        let scopes = asked.scope.visible();
        let mut query = Query::new(asked);
        if query.terms.len() > MAX_TERMS {
            let counted = self.backend.search(Search::by_keys(scopes.clone(), query.terms.clone(), 1)).await?;
            query.keep_rarest(&counted.frequencies, counted.total);
        }
        let meaning = self.meaning_of(&query, &scopes).await?;
        let keys = [query.terms.as_slice(), &[RULE_KEY.to_owned()]].concat();
        let mut known = self.backend.known_keys(&scopes, &keys).await?;
        let has_rules = known.pop() == Some(true);
        let rules = if has_rules && asked.with_rules { self.standing_rules(asked).await? } else { Vec::new() };

        let search = Search {
            scopes,
            keys: query.keys(&known),
            vector: meaning.as_ref().map(|meaning| meaning.vector.clone()),
            period: query.period.clone(),
            limit: (asked.budget / SHORT_MEMORY_TOKENS).clamp(*CANDIDATES.start(), *CANDIDATES.end()),
            reach: dialogue::REACH,
            max_holders: None,
        };
        let found = self.backend.search(search).await?;
        let (question, settings) = (asked.clone(), self.settings.clone());
        let (mut ranking, query) =
            compute(move || (Ranking::new(&question, &query, meaning.as_ref(), found, &settings), query)).await?;
        self.add_followers(&mut ranking, asked, &query).await?;

        ranking.memories.retain(|ranked| rules.iter().all(|rule| rule.memory != ranked.record.memory));
        let spent: usize = rules.iter().map(|rule| rule.tokens + asked.overhead).sum();
        ranking.pack(asked.budget - spent, asked.overhead, &self.settings);
        // Wording is weak evidence, so it changes the order and never what is recalled.
        if query.period.is_none() {
            ranking.promote_changes(&query);
        }
        let packed = ranking.memories;
        let recalled = rules.iter().map(rank::recalled).chain(packed.iter().map(Ranked::to_recalled)).collect();
        if !asked.peek {
            self.count_uses(packed, asked.now).await;
        }
        Ok(recalled)
    }

    async fn meaning_of(&self, query: &Query, scopes: &[Scope]) -> Result<Option<Meaning>, MemoryError> {
        let Some(semantics) = self.semantics.as_ref().filter(|_| !query.is_blank) else { return Ok(None) };
        let meaning = semantics.meaning(&mask_secrets(&query.text)).await?;
        self.check_embedder(scopes, &semantics.name(&meaning.vector)).await?;
        Ok(Some(meaning))
    }

    async fn count_uses(&self, recalled: Vec<Ranked>, now: Timestamp) {
        let used = recalled.into_iter().filter(|ranked| ranked.relevance.value >= USED_RELEVANCE).map(|ranked| {
            let mut record = ranked.record;
            record.memory.uses = record.memory.uses.saturating_add(1);
            record.memory.last_used = record.memory.last_used.max(Some(now));
            record.save(None)
        });
        let used: Vec<_> = used.collect();
        // If another writer got to one of them first, or the disk is full, this use goes uncounted.
        if !used.is_empty()
            && let Err(error) = self.backend.commit(used).await
        {
            tracing::warn!(%error, "a recall's uses were not counted");
        }
    }
}
