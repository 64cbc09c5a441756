//! Work off the runtime's threads.

use std::fmt;

use grump_core::{MemoryError, MemoryErrorKind};

/// Runs work that would hold up the runtime's threads.
pub(crate) async fn compute<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Result<T, MemoryError> {
    tokio::task::spawn_blocking(job).await.map_err(failure)
}

pub(crate) fn failure(cause: impl fmt::Display) -> MemoryError {
    MemoryError::new(MemoryErrorKind::Storage, format!("the memory store failed: {cause}"))
}
