//! A recalled fact brings along later ones about the same rare thing, which may update it without matching the query.

use std::collections::{BTreeSet, HashMap, HashSet};

use grump_core::{MemoryError, MemoryOrigin, RecallQuery};

use super::Memory;
use super::outdated::changed_terms;
use super::query::Query;
use super::rank::{RUNNER_UP, Ranked, Ranking};
use super::relevance::Relevance;
use crate::backend::Search;
use crate::record::Record;
use crate::terms;

/// How many of the best memories may bring others, and how many each may bring.
const LEADERS: usize = 3;
const FOLLOWERS: usize = 2;
const MIN_LEADER_RELEVANCE: f64 = 0.25;
/// A longer text is about too many things.
const MAX_FACT_TOKENS: usize = 60;
/// A term that more memories hold names a topic, and not one thing.
const MAX_HOLDERS: u64 = 5;
const CANDIDATES: usize = 40;

impl Memory {
    pub(super) async fn add_followers(
        &self,
        ranking: &mut Ranking,
        asked: &RecallQuery,
        query: &Query,
    ) -> Result<(), MemoryError> {
        let leads = |(_, ranked): &(usize, &Ranked)| {
            is_fact(&ranked.record)
                && !ranked.relevance.is_in_dialogue
                && ranked.relevance.value >= MIN_LEADER_RELEVANCE
        };
        let leaders: Vec<_> = ranking.memories.iter().enumerate().take(LEADERS).filter(leads).collect();
        let keys: BTreeSet<_> =
            leaders.iter().flat_map(|(_, leader)| things(&leader.record)).map(str::to_owned).collect();
        if keys.is_empty() || query.period.is_some() {
            return Ok(());
        }
        let keys = Vec::from_iter(keys);
        let search = Search::by_keys(asked.scope.visible(), keys.clone(), CANDIDATES);
        let found = self.backend.search(Search { max_holders: Some(MAX_HOLDERS), ..search }).await?;
        let holders: HashMap<&str, u64> = keys.iter().map(String::as_str).zip(found.frequencies).collect();
        let candidates: Vec<_> = found.records.into_iter().map(|(record, _)| record).filter(is_fact).collect();
        let mut brought = Vec::new();
        for (position, leader) in leaders {
            let followers = followers(&leader.record, &candidates, &holders);
            brought.extend(followers.into_iter().map(|follower| (position, follower)));
        }
        for (leader, Follower { record, tells_of_change }) in brought {
            let score = ranking.memories[leader].score() * RUNNER_UP;
            let follower = ranking.position_of(record).unwrap_or(ranking.memories.len());
            if follower == ranking.memories.len() {
                ranking.memories.push(Ranked::new(record.clone(), Relevance::default(), asked, query, &self.settings));
            }
            ranking.memories[follower].lift_to(score);
            if tells_of_change {
                ranking.put_after(leader, follower);
            }
        }
        ranking.sort();
        Ok(())
    }
}

impl Ranking {
    fn position_of(&self, record: &Record) -> Option<usize> {
        let wanted = (&record.memory.scope, &record.memory.id);
        self.memories.iter().position(|ranked| (&ranked.record.memory.scope, &ranked.record.memory.id) == wanted)
    }
}

struct Follower<'a> {
    record: &'a Record,
    tells_of_change: bool,
}

/// The latest facts that share with `leader` a rare name, or a rare word of which they say that it has changed.
fn followers<'a>(leader: &Record, candidates: &'a [Record], holders: &HashMap<&str, u64>) -> Vec<Follower<'a>> {
    let is_rare = |term: &&str| holders.get(term).is_some_and(|count| *count <= MAX_HOLDERS);
    let rare: Vec<_> = things(leader).filter(is_rare).collect();
    let names = names(&leader.memory.text);
    let mut followers = Vec::new();
    for record in candidates.iter().filter(|record| record.age_order() > leader.age_order()) {
        let shared: Vec<_> = things(record).filter(|term| rare.contains(term)).collect();
        if shared.is_empty() {
            continue;
        }
        let changed = changed_terms(&record.memory.text);
        let tells_of_change = shared.iter().any(|term| changed.contains(*term));
        if tells_of_change || shared.iter().any(|term| names.contains(*term)) {
            followers.push(Follower { record, tells_of_change });
        }
    }
    followers.sort_by_key(|follower| std::cmp::Reverse((follower.tells_of_change, follower.record.age_order())));
    followers.truncate(FOLLOWERS);
    followers
}

fn is_fact(record: &Record) -> bool {
    let is_document = record.memory.origin == Some(MemoryOrigin::Document);
    record.tokens <= MAX_FACT_TOKENS && !record.memory.marks.is_run_note && !is_document
}

fn things(record: &Record) -> impl Iterator<Item = &str> {
    record.terms().skip(record.label).filter(|term| !terms::is_weak(term))
}

/// The terms of the words that have a capital inside the sentence, a digit, or the marks of code.
fn names(text: &str) -> HashSet<String> {
    let is_name = |(position, word): &(usize, &str)| {
        let inside = if *position == 0 { &word[word.ceil_char_boundary(1)..] } else { word };
        inside.contains(|c: char| c.is_uppercase() || c.is_numeric() || "_/`".contains(c))
    };
    text.split_whitespace().enumerate().filter(is_name).flat_map(|(_, word)| terms::of(word)).collect()
}
