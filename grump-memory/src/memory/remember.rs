//! Storing one memory, or reinforcing it if it is known, and retiring those that it replaces.

use std::collections::BTreeSet;

use grump_core::{FinishedRun, MemoryError, MemoryOrigin, NewMemory};

use super::consolidate::UPKEEP_ID;
use super::intake::Draft;
use super::{Memory, id_is_taken, invalid, note, retrying};
use crate::backend::Select;
use crate::record::{MemoryStatus, Record, StoredMemory};

const MAX_REPLACED: usize = 100;

impl Memory {
    pub(super) async fn add_or_reinforce(&self, mut memory: NewMemory) -> Result<String, MemoryError> {
        let replaces = BTreeSet::from_iter(std::mem::take(&mut memory.replaces));
        if replaces.len() > MAX_REPLACED {
            return Err(invalid(format!("one memory may replace at most {MAX_REPLACED} others")));
        }
        self.store(Draft::new(memory)?, replaces).await
    }

    pub(super) async fn leave_note(&self, run: &FinishedRun) -> Result<(), MemoryError> {
        let Some(text) = note::of(run) else { return Ok(()) };
        let draft_of = |fact| Draft::new(NewMemory::new(fact).scope(run.scope.clone())).ok();
        let mut facts: Vec<_> = note::facts_of(run).filter_map(draft_of).collect();
        if !facts.is_empty() {
            self.use_earlier_ids(&run.scope, facts.iter_mut().collect()).await?;
        }
        let mut note = Draft::new(run.note(&text))?;
        note.memory.marks.links = facts.into_iter().map(|fact| fact.memory.id).collect();
        self.store(note, BTreeSet::new()).await.map(drop)
    }

    async fn store(&self, mut draft: Draft, mut replaces: BTreeSet<String>) -> Result<String, MemoryError> {
        self.use_earlier_ids(&draft.memory.scope.clone(), vec![&mut draft]).await?;
        replaces.remove(&draft.memory.id);
        let attempt = || self.try_store(&draft, &replaces);
        if attempt().await?.is_none() {
            let _turn = self.retry_queue.lock().await;
            // It is more often another writer that is in the way than a damaged record, which is slow to look for.
            if attempt().await?.is_none() {
                self.erase_if_damaged(&draft.memory.scope, |name| name == draft.memory.id).await?;
                retrying(attempt).await?;
            }
        }
        // The memory is stored, so a failure here must not say otherwise. The next pass makes up for it.
        if let Err(error) = self.keep_up(&draft.memory.scope).await {
            tracing::warn!(%error, "the daily consolidation failed");
        }
        Ok(draft.memory.id)
    }

    async fn try_store(&self, draft: &Draft, replaces: &BTreeSet<String>) -> Result<Option<()>, MemoryError> {
        let told = &draft.memory;
        let outdated = self.to_be_replaced(told, replaces).await?;
        let mut changes = match self.backend.read(&told.scope, Select::Ids(vec![told.id.clone()])).await?.pop() {
            None => self.additions(vec![draft.clone()]).await?,
            Some(known) if known.memory.text != told.text => return Err(id_is_taken(&told.id)),
            Some(mut known) => {
                known.received = known.received.max(Some(self.clock.now()));
                reinforce(&mut known.memory, draft);
                vec![known.save(None)]
            }
        };
        for mut old in outdated {
            if let Some(new) = &mut changes[0].record {
                inherit(&mut new.memory, &old.memory, draft);
            }
            old.memory.status = MemoryStatus::Superseded(told.id.clone());
            old.retired_by = Some(Record::REPLACED);
            changes.push(old.save(None));
        }
        Ok(self.backend.commit(changes).await?.then_some(()))
    }

    /// Those of `ids` that are still in use.
    async fn to_be_replaced(&self, told: &StoredMemory, ids: &BTreeSet<String>) -> Result<Vec<Record>, MemoryError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut records = self.backend.read(&told.scope, Select::Ids(ids.iter().cloned().collect())).await?;
        records.retain(|record| record.memory.id != UPKEEP_ID);
        if let Some(id) = ids.iter().find(|id| records.iter().all(|record| record.memory.id != **id)) {
            return Err(invalid(format!(
                "nothing was stored, because this scope has no memory {id:.100} to replace; leave that id out. \
                 One that a wider scope shares can only be forgotten"
            )));
        }
        records.retain(|record| matches!(record.memory.status, MemoryStatus::Live | MemoryStatus::Archived));
        let is_unapproved = told.origin == Some(MemoryOrigin::Model) && !told.is_rule;
        if let Some(pinned) = records.iter().find(|record| record.memory.pinned && is_unapproved) {
            let id = &pinned.memory.id;
            return Err(invalid(format!(
                "nothing was stored, because {id} is pinned; leave that id out, or forget it"
            )));
        }
        match records.iter().find(|record| record.memory.is_rule && !told.is_rule) {
            Some(rule) => Err(invalid(format!(
                "nothing was stored, because {} is a rule, which only another rule can replace",
                rule.memory.id
            ))),
            None => Ok(records),
        }
    }
}

fn reinforce(memory: &mut StoredMemory, draft: &Draft) {
    let told = &draft.memory;
    let is_live = memory.status == MemoryStatus::Live;
    // A fact that holds again may now supersede the one that replaced it.
    memory.marks.is_judged &= is_live;
    // The uses of a merged memory went to its survivor, and come back with the next merge.
    let was_merged = matches!(memory.status, MemoryStatus::Merged(_));
    memory.uses = if was_merged { 0 } else { memory.uses.saturating_add(1) };
    // A plain fact needs no approval, so it must not bring back a rule that was replaced.
    memory.is_rule = told.is_rule || memory.is_rule && is_live;
    if !is_live && told.marks.prompt_number > 0 {
        memory.session.clone_from(&told.session);
        memory.marks.prompt_number = told.marks.prompt_number;
    } else if memory.session != told.session {
        // It no longer rests on one prompt, so rewinding that must leave it.
        memory.marks.prompt_number = 0;
    }
    memory.status = MemoryStatus::Live;
    memory.at = memory.at.max(told.at);
    memory.pinned |= told.pinned;
    memory.marks.links.extend(told.marks.links.iter().cloned());
    if draft.has_salience {
        memory.salience = told.salience;
        memory.marks.has_estimated_salience = false;
    }
}

/// A correction matters as much as what it corrects.
fn inherit(new: &mut StoredMemory, old: &StoredMemory, draft: &Draft) {
    new.pinned |= old.pinned;
    if !draft.has_salience && old.salience > new.salience {
        new.salience = old.salience;
        new.marks.has_estimated_salience = old.marks.has_estimated_salience;
    }
}
