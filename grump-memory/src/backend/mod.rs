//! Where a [`Memory`](crate::Memory) keeps its records.
//!
//! A [`Backend`] only keeps records and yields candidates. Ranking, packing and consolidation are the engine's, so
//! they are the same on every backend.

pub mod conformance;
mod in_memory;
pub(crate) mod shortlist;
mod sqlite;

use std::collections::HashMap;
use std::ops::Range;

use auto_impl::auto_impl;
use grump_core::{MemoryError, Scope, Timestamp, async_trait};
pub use in_memory::InMemoryBackend;
pub use sqlite::SqliteBackend;

pub use crate::record::Record;

/// Keeps [`Record`]s, each under its scope and id, and finds them again.
///
/// A record is stored as [`Record::encode`] and indexed by what its methods give. Only [live](Record::is_live) records
/// take part in [`search`](Self::search) and [`known_keys`](Self::known_keys).
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Backend: Send + Sync {
    /// Makes all of the changes, or none and gives `false` if any record is not as its change expects.
    /// No two changes are to the same record.
    async fn commit(&self, changes: Vec<Change>) -> Result<bool, MemoryError>;

    /// The records of exactly this scope that `select` asks for, in any order.
    async fn read(&self, scope: &Scope, select: Select) -> Result<Vec<Record>, MemoryError>;

    /// The candidates for a query.
    async fn search(&self, search: Search) -> Result<Candidates, MemoryError>;

    /// For each key, whether any live record in these scopes has it.
    async fn known_keys(&self, scopes: &[Scope], keys: &[String]) -> Result<Vec<bool>, MemoryError>;

    /// Every scope that holds a record.
    async fn scopes(&self) -> Result<Vec<Scope>, MemoryError>;

    /// The vectors of exactly this scope, by their records' ids. Without this, memories that move lose their vectors.
    async fn vectors(&self, _scope: &Scope) -> Result<HashMap<String, Vec<f32>>, MemoryError> {
        Ok(HashMap::new())
    }

    /// The records of exactly this scope that cannot be decoded, which every other read skips. Each is named by its id
    /// if that is known. A record in a newer format is not damaged, and fails the read.
    async fn damaged(&self, _scope: &Scope) -> Result<Vec<String>, MemoryError> {
        Ok(Vec::new())
    }

    /// Erases those of the [damaged](Self::damaged) records that have these names.
    async fn erase_damaged(&self, _scope: &Scope, _names: &[String]) -> Result<(), MemoryError> {
        Ok(())
    }

    /// Clears the storage of any bytes that erased records have left. It may be slow.
    async fn scrub(&self) -> Result<(), MemoryError> {
        Ok(())
    }
}

/// One record's addition, replacement or erasure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// The record's scope.
    pub scope: Scope,
    /// The record's id.
    pub id: String,
    /// The [revision](Record::revision) that must be stored now, or nothing if there must be no such record.
    pub expected: Option<u64>,
    /// What to store. With nothing, the record and its vector are erased for good, from every index.
    pub record: Option<Record>,
    /// The record's new vector, of unit length. With nothing, any vector that it has stays.
    pub vector: Option<Vec<f32>>,
}

/// Which records to [read](Backend::read), live or not.
///
/// This is exhaustive, so that a backend cannot overlook a case. A new way to read will be a new method.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Select {
    /// All of them.
    All,
    /// Those with these ids.
    Ids(Vec<String>),
    /// Those that were [merged into](Record::merged_into) the one with this id.
    MergedInto(String),
    /// The one with the highest [turn](Record::turn) in this session, if there is any.
    LastOfSession(String),
    /// Any one that has an [embedder](Record::embedder) other than this, if there is any.
    EmbeddedByOther(String),
}

/// What to [search](Backend::search) for. The candidates are all of these, each record once:
///
/// - the `limit` records that best match `keys`, where rarer keys count for more and ties go to later additions;
/// - the `limit` records whose vectors have the greatest dot product with `vector`;
/// - the `limit` latest records of `period`;
/// - the records in the same scope and session as any of those, up to `reach` turns away.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// The scopes to search.
    pub scopes: Vec<Scope>,
    /// Distinct [keys](Record::keys).
    pub keys: Vec<String>,
    /// The query's vector, of unit length.
    pub vector: Option<Vec<f32>>,
    /// The time that the query names.
    pub period: Option<Range<Timestamp>>,
    /// How many records to take in each way.
    pub limit: usize,
    /// How many turns of context to take on each side.
    pub reach: u64,
    /// A backend may stop counting a key once more records than this have it, and leave it out of the match.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub(crate) max_holders: Option<u64>,
}

impl Search {
    /// By keys alone, with no context.
    pub(crate) fn by_keys(scopes: Vec<Scope>, keys: Vec<String>, limit: usize) -> Self {
        Self { scopes, keys, vector: None, period: None, limit, reach: 0, max_holders: None }
    }
}

/// What a [search](Backend::search) found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Candidates {
    /// The number of live records in the scopes.
    pub total: u64,
    /// For each key, the number of those that have it.
    pub frequencies: Vec<u64>,
    /// The candidates in any order, each with its vector if it has one and the search had one.
    pub records: Vec<(Record, Option<Vec<f32>>)>,
}

impl Candidates {
    /// See the fields.
    pub fn new(total: u64, frequencies: Vec<u64>, records: Vec<(Record, Option<Vec<f32>>)>) -> Self {
        Self { total, frequencies, records }
    }
}

/// A scope as one text, for a key.
pub(crate) fn scope_name(scope: &Scope) -> String {
    serde_json::to_string(scope).unwrap_or_default()
}
