//! Listing, restoring and erasing.

use grump_core::{MemoryError, Scope};

use super::consolidate::UPKEEP_ID;
use super::{Memory, retrying};
use crate::backend::Select;
use crate::record::{MemoryStatus, Record, StoredMemory};
use crate::work::compute;

impl Memory {
    /// Every memory that `scope` sees, live or not, narrowest scope first and then in the order of writing.
    pub async fn list(&self, scope: &Scope) -> Result<Vec<StoredMemory>, MemoryError> {
        let mut memories = Vec::new();
        for scope in scope.visible() {
            memories.extend(self.records(&scope).await?.into_iter().map(|record| record.memory));
        }
        Ok(memories)
    }

    /// Makes an archived, merged or superseded memory live again, and says whether `scope` sees one with this id.
    ///
    /// It counts as just used, and one that was merged or superseded never is again.
    pub async fn restore(&self, scope: &Scope, id: &str) -> Result<bool, MemoryError> {
        retrying(|| async {
            let Some(mut record) = self.find(scope, id).await? else { return Ok(Some(false)) };
            self.revive(&mut record);
            Ok(self.backend.commit(vec![record.save(None)]).await?.then_some(true))
        })
        .await
    }

    /// [Restores](Self::restore) all that the latest consolidation archived, merged or superseded in the scopes that
    /// `scope` sees, and says how many that is. Each further call undoes the one before. Distilled facts stay.
    ///
    /// What the first release took out of use, or was imported as such, counts as the earliest consolidation.
    pub async fn undo_consolidation(&self, scope: &Scope) -> Result<usize, MemoryError> {
        retrying(|| async {
            let mut retired = Vec::new();
            for scope in scope.visible() {
                retired.extend(self.records(&scope).await?.into_iter().filter(|record| !record.is_live()));
            }
            retired.retain(|record| record.retired_by != Some(Record::REPLACED));
            let latest = retired.iter().filter_map(|record| record.retired_by).max();
            let mut changes = Vec::new();
            for mut record in retired.into_iter().filter(|record| record.retired_by == latest) {
                self.revive(&mut record);
                changes.push(record.save(None));
            }
            let count = changes.len();
            Ok(self.backend.commit(changes).await?.then_some(count))
        })
        .await
    }

    /// The ids of the memories in exactly this scope that are damaged. Recall, lists and exports skip them.
    /// [`forget`](grump_core::MemoryStore::forget) erases one, and storing or importing it again replaces it.
    pub async fn damaged(&self, scope: &Scope) -> Result<Vec<String>, MemoryError> {
        self.backend.damaged(scope).await
    }

    /// Erases every memory of this scope and of its sessions for good, and says how many there were. Wider scopes
    /// and other projects are untouched. [`erase_owner`](crate::erase_owner) erases all of a user.
    pub async fn forget_all(&self, scope: &Scope) -> Result<usize, MemoryError> {
        self.erase_scopes(|other| other == scope || other.project == scope.project && other.sees(scope)).await
    }

    pub(crate) async fn erase_all_of(&self, owner: &Scope) -> Result<usize, MemoryError> {
        let count = self.erase_scopes(|scope| owner.contains(scope)).await?;
        self.backend.scrub().await.map(|()| count)
    }

    async fn erase_scopes(&self, is_doomed: impl Fn(&Scope) -> bool) -> Result<usize, MemoryError> {
        let mut damaged = 0;
        for scope in self.backend.scopes().await?.into_iter().filter(&is_doomed) {
            damaged += self.erase_if_damaged(&scope, |_| true).await?;
        }
        retrying(|| async {
            let mut records = Vec::new();
            for scope in self.backend.scopes().await?.into_iter().filter(&is_doomed) {
                records.extend(self.backend.read(&scope, Select::All).await?);
            }
            let count = damaged + records.iter().filter(|record| record.memory.id != UPKEEP_ID).count();
            Ok(self.backend.commit(records.iter().map(Record::erase).collect()).await?.then_some(count))
        })
        .await
    }

    pub(super) async fn erase_if_damaged(
        &self,
        scope: &Scope,
        is_doomed: impl Fn(&str) -> bool,
    ) -> Result<usize, MemoryError> {
        let mut names = self.backend.damaged(scope).await?;
        names.retain(|name| is_doomed(name));
        if !names.is_empty() {
            self.backend.erase_damaged(scope, &names).await?;
        }
        Ok(names.len())
    }

    fn revive(&self, record: &mut Record) {
        record.retired_by = None;
        let memory = &mut record.memory;
        memory.marks.is_restored |= !matches!(memory.status, MemoryStatus::Live | MemoryStatus::Archived);
        memory.status = MemoryStatus::Live;
        memory.last_used = memory.last_used.max(Some(self.clock.now()));
    }

    /// The memories of exactly this scope, in the order of writing.
    pub(super) async fn records(&self, scope: &Scope) -> Result<Vec<Record>, MemoryError> {
        let mut records = self.backend.read(scope, Select::All).await?;
        compute(move || {
            records.retain(|record| record.memory.id != UPKEEP_ID);
            records.sort_by_cached_key(|record| record.serial);
            records
        })
        .await
    }

    /// The memory with this id in the narrowest scope that has one.
    pub(super) async fn find(&self, scope: &Scope, id: &str) -> Result<Option<Record>, MemoryError> {
        for scope in scope.visible().into_iter().filter(|_| id != UPKEEP_ID) {
            if let Some(record) = self.backend.read(&scope, Select::Ids(vec![id.to_owned()])).await?.pop() {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}
