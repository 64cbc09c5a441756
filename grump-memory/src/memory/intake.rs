//! Turns what a caller gives into records.

use std::collections::{BTreeMap, HashMap, HashSet};

use grump_core::{MemoryError, MemoryOrigin, NewMemory, Scope, mask_secrets};
use sha2::{Digest, Sha256};

use super::{Memory, dates, factors, invalid, note};
use crate::backend::{Change, Select};
use crate::record::{Marks, MemoryStatus, Record, StoredMemory, blank_record};
use crate::work::compute;
use crate::{terms, tokens};

/// Hex digits in an id: few enough for a model to copy, and enough for millions of memories in a scope.
const ID_DIGITS: usize = 14;
const MAX_NAME_BYTES: usize = 256;

/// A checked memory that has not met the store yet.
#[derive(Clone)]
pub(super) struct Draft {
    pub(super) memory: StoredMemory,
    pub(super) has_salience: bool,
}

impl Draft {
    /// Checks a memory, masks its secrets and gives it an id.
    pub(super) fn new(given: NewMemory) -> Result<Self, MemoryError> {
        let length = given.text.trim().len();
        let limit = Memory::MAX_TEXT_BYTES;
        if length == 0 {
            return Err(invalid("the memory is empty; give it some text"));
        }
        if length > limit {
            return Err(invalid(format!(
                "the memory has {length} bytes, and the limit is {limit}; shorten or split it"
            )));
        }
        if given.salience.is_some_and(|salience| !(0.0..=1.0).contains(&salience)) {
            return Err(invalid("the salience must be from 0 to 1"));
        }
        if given
            .id
            .as_ref()
            .is_some_and(|id| id.trim().is_empty() || id.len() > MAX_NAME_BYTES || id.contains(char::is_control))
        {
            return Err(invalid(format!("an id must be 1 to {MAX_NAME_BYTES} bytes, with no control characters")));
        }
        let text = mask_secrets(given.text.trim()).into_owned();
        // Its export could not be imported.
        if text.len() > limit {
            return Err(invalid(format!(
                "with its secrets masked the memory has {} bytes, and the limit is {limit}; shorten or split it",
                text.len()
            )));
        }
        let memory = StoredMemory {
            id: given.id.unwrap_or_else(|| make_id(&given.scope, &text)),
            text,
            scope: given.scope,
            at: given.at,
            session: given.session,
            // A short decimal comes back from JSON as the very same float.
            salience: (given.salience.unwrap_or(0.0) * 1e9).round() / 1e9,
            pinned: given.pinned,
            is_rule: given.is_rule,
            origin: Some(if given.is_run_note { MemoryOrigin::RunNote } else { given.origin }),
            uses: 0,
            last_used: None,
            status: MemoryStatus::Live,
            marks: Marks { is_run_note: given.is_run_note, prompt_number: given.prompt_number, ..Marks::default() },
        };
        Ok(Self { memory, has_salience: given.salience.is_some() })
    }
}

/// The same text in the same scope gets the same id, so storing it twice, even at once, leaves one record.
pub(super) fn make_id(scope: &Scope, text: &str) -> String {
    let digest =
        Sha256::new().chain_update(serde_json::to_vec(scope).unwrap_or_default()).chain_update(text).finalize();
    format!("{digest:x}").chars().take(ID_DIGITS).collect()
}

impl Memory {
    /// The changes that add these memories, in order.
    pub(super) async fn additions(&self, drafts: Vec<Draft>) -> Result<Vec<Change>, MemoryError> {
        let mut by_scope = BTreeMap::<_, Vec<_>>::new();
        for draft in drafts {
            by_scope.entry(draft.memory.scope.clone()).or_default().push(draft);
        }
        let mut changes = Vec::new();
        for (scope, drafts) in by_scope {
            let mut records = self.records_of(&scope, drafts).await?;
            let mut vectors = Vec::new().into_iter();
            if let Some(semantics) = &self.semantics {
                // One first, so that a mismatch is found before a long job is paid for.
                let (first, rest) = records.split_at_mut(1);
                let mut made = semantics.embed_records(first).await?;
                self.check_embedder(&scope.visible(), &semantics.name(&made.concat())).await?;
                made.extend(semantics.embed_records(rest).await?);
                vectors = made.into_iter();
            }
            changes.extend(records.into_iter().map(|record| record.save(vectors.next())));
        }
        Ok(changes)
    }

    /// Measures the drafts of one scope, and places them after what it holds.
    pub(super) async fn records_of(&self, scope: &Scope, drafts: Vec<Draft>) -> Result<Vec<Record>, MemoryError> {
        let (measured, terms) = compute(move || {
            let measured = drafts.into_iter().map(|draft| Ok((measure(draft.memory)?, draft.has_salience)));
            let measured: Vec<_> = measured.collect::<Result<_, MemoryError>>()?;
            let terms: HashSet<_> = measured.iter().flat_map(|(record, _)| record.terms()).collect();
            let terms: Vec<String> = terms.into_iter().map(str::to_owned).collect();
            Ok::<_, MemoryError>((measured, terms))
        })
        .await??;
        let known = self.backend.known_keys(&scope.visible(), &terms).await?;
        let mut next_turns = HashMap::new();
        for session in measured.iter().filter_map(|(record, _)| record.memory.session.as_ref()) {
            if !next_turns.contains_key(session) {
                let last = self.backend.read(scope, Select::LastOfSession(session.clone())).await?;
                next_turns.insert(session.clone(), last.first().map_or(0, |record| record.turn.saturating_add(1)));
            }
        }
        let now = self.clock.now();
        compute(move || {
            let mut unseen: HashSet<String> =
                terms.into_iter().zip(known).filter(|(_, known)| !known).map(|(term, _)| term).collect();
            let place = |(mut record, has_salience): (Record, bool)| {
                record.received = Some(now);
                let new_terms = record.terms().filter(|term| unseen.remove(*term)).count();
                if let Some(next) = record.memory.session.as_ref().and_then(|session| next_turns.get_mut(session)) {
                    record.turn = std::mem::replace(next, next.saturating_add(1));
                }
                if !has_salience {
                    record.memory.salience = factors::estimate_salience(&record, new_terms);
                    record.memory.marks.has_estimated_salience = true;
                }
                record
            };
            measured.into_iter().map(place).collect()
        })
        .await
    }
}

pub(super) fn measure(memory: StoredMemory) -> Result<Record, MemoryError> {
    let tokens = tokens::count(&memory.text)?;
    let mentions_time = dates::mentions_time(&memory.text);
    let mut record = Record { tokens, mentions_time, ..blank_record(memory) };
    index(&mut record);
    Ok(record)
}

/// Works out the terms that a record is found by.
pub(super) fn index(record: &mut Record) {
    let StoredMemory { text, marks, .. } = &record.memory;
    let terms = if marks.is_run_note { terms::of(&note::without_labels(text)) } else { terms::of(text) };
    record.terms = terms.join(" ");
    record.label = if marks.is_run_note { 0 } else { terms::label_length(text) };
}
