//! Taking back what a session's prompts left. Nothing is erased, so that it can be undone.

use std::collections::HashSet;

use grump_core::held::Taken;
use grump_core::{MemoryError, Scope};
use serde::{Deserialize, Serialize};

use super::{Memory, retrying};
use crate::backend::Select;
use crate::record::{MemoryStatus, Record};

/// A journal holds these, so they have no text: that must go when the memory is forgotten.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StatusChange {
    pub id: String,
    pub from: MemoryStatus,
    pub to: MemoryStatus,
}

#[doc(hidden)]
impl Memory {
    /// What takes back the memories that the `prompts` of a session made.
    pub async fn changes_to_rewind(&self, scope: &Scope, prompts: &Taken) -> Result<Vec<StatusChange>, MemoryError> {
        let is_taken = |record: &&Record| {
            let session = record.memory.session.as_deref();
            session.is_some_and(|session| prompts.includes(session, record.memory.marks.prompt_number))
        };
        let records = self.records(scope).await?;
        let taken: HashSet<_> = records.iter().filter(is_taken).map(|record| &record.memory.id).collect();
        let mut changes = Vec::new();
        for memory in records.iter().map(|record| &record.memory) {
            let to = match &memory.status {
                MemoryStatus::Archived => continue,
                _ if taken.contains(&memory.id) => MemoryStatus::Archived,
                MemoryStatus::Merged(by) | MemoryStatus::Superseded(by) if taken.contains(by) => MemoryStatus::Live,
                _ => continue,
            };
            changes.push(StatusChange { id: memory.id.clone(), from: memory.status.clone(), to });
        }
        Ok(changes)
    }

    /// Makes the changes at once, but for those whose memory is gone or has changed since.
    pub async fn change_statuses(&self, scope: &Scope, wanted: &[StatusChange]) -> Result<(), MemoryError> {
        if wanted.is_empty() {
            return Ok(());
        }
        retrying(|| async {
            let ids = wanted.iter().map(|change| change.id.clone()).collect();
            let mut changes = Vec::new();
            for mut record in self.backend.read(scope, Select::Ids(ids)).await? {
                let fits =
                    |change: &&StatusChange| change.id == record.memory.id && change.from == record.memory.status;
                let Some(change) = wanted.iter().find(fits) else { continue };
                record.memory.status = change.to.clone();
                record.retired_by = (!record.is_live()).then_some(Record::REPLACED);
                changes.push(record.save(None));
            }
            Ok(self.backend.commit(changes).await?.then_some(()))
        })
        .await
    }
}
