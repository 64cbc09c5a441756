//! Checks that any [`Backend`] should pass, for those who write one.
//!
//! ```
//! # mod grump { pub use {grump_core::*, grump_memory as memory}; }
//! use grump::memory::backend::{InMemoryBackend, conformance};
//!
//! # #[tokio::main] async fn main() {
//! assert_eq!(conformance::check_backend(InMemoryBackend::new()).await, []);
//! # }
//! ```

mod searching;
mod storing;
mod trial;

use std::sync::Arc;

pub use grump_core::conformance::Failure;
use trial::Trial;

use super::Backend;

/// Runs every check and gives those that failed.
///
/// Each check writes only to new scopes of its own and erases them afterwards, so the backend need not be empty.
/// Nothing here sets a time limit, reopens the store or looks at its files.
#[must_use = "the backend passed only if this is empty"]
pub async fn check_backend(backend: impl Backend + 'static) -> Vec<Failure> {
    let backend: Arc<dyn Backend> = Arc::new(backend);
    let mut failures = Vec::new();
    macro_rules! run {
        ($($name:literal => $check:path,)*) => {$(
            let trial = Trial::new(backend.clone());
            let outcome = $check(&trial).await.and(trial.clean_up().await);
            failures.extend(outcome.err().map(|problem| Failure::new($name, problem.0)));
        )*};
    }
    run! {
        "compare and set" => storing::compare_and_set,
        "atomic commits" => storing::atomic_commits,
        "concurrent writers" => storing::concurrent_writers,
        "selects" => storing::selects,
        "odd text" => storing::odd_text,
        "erasure" => storing::erasure,
        "keys" => searching::keys,
        "vectors" => searching::vectors,
        "periods" => searching::periods,
        "neighbours" => searching::neighbours,
        "live only" => searching::live_only,
        "scopes" => searching::scopes,
        "recall" => searching::recall,
    }
    failures
}
