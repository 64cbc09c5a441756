//! The memory as a goal uses it.

use std::sync::Arc;

use grump_core::{MemoryError, MemoryStore, NewMemory, RecallQuery, Recalled, Scope, async_trait};

/// What is remembered goes to the whole project.
pub(super) struct ProjectMemory(pub(super) Arc<dyn MemoryStore>);

#[async_trait]
impl MemoryStore for ProjectMemory {
    async fn remember(&self, mut memory: NewMemory) -> Result<String, MemoryError> {
        memory.scope.session = None;
        // A goal is several runs. Each would leave a note, such as a plan that was never carried out.
        if memory.is_run_note { Ok(String::new()) } else { self.0.remember(memory).await }
    }

    async fn recall(&self, query: &RecallQuery) -> Result<Vec<Recalled>, MemoryError> {
        self.0.recall(query).await
    }

    async fn forget(&self, scope: &Scope, id: &str) -> Result<bool, MemoryError> {
        self.0.forget(scope, id).await
    }
}
