//! What the checks share.

use std::fmt::Debug;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

use grump_core::{MemoryError, Scope, Timestamp};

use crate::backend::{Backend, Change, Record, Search, Select};
use crate::record::blank_record;
use crate::{MemoryStatus, StoredMemory};

pub(super) struct Problem(pub(super) String);
pub(super) type Outcome<T = ()> = Result<T, Problem>;

impl From<MemoryError> for Problem {
    fn from(error: MemoryError) -> Self {
        Self(format!("it failed: {error}"))
    }
}

pub(super) fn expect<T: PartialEq<U> + Debug, U: Debug>(what: &str, found: T, wanted: U) -> Outcome {
    if found == wanted { Ok(()) } else { Err(Problem(format!("{what}: found {found:?}, expected {wanted:?}"))) }
}

/// One check's backend, and a scope whose user nobody else has.
pub(super) struct Trial {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) scope: Scope,
}

impl Trial {
    pub(super) fn new(backend: Arc<dyn Backend>) -> Self {
        let user = format!("conformance-{:x}", RandomState::new().hash_one(Timestamp::now().unix_millis()));
        Self { backend, scope: Scope::project("shop").for_user(user) }
    }

    /// A record that is not stored yet, whose terms are the words of `text`.
    pub(super) fn record(&self, id: &str, text: &str) -> Record {
        let memory = StoredMemory {
            id: id.to_owned(),
            text: text.to_owned(),
            scope: self.scope.clone(),
            at: Timestamp::from_unix_millis(0),
            session: None,
            salience: 0.5,
            pinned: false,
            is_rule: false,
            origin: None,
            uses: 0,
            last_used: None,
            status: MemoryStatus::Live,
            marks: Default::default(),
        };
        Record { terms: text.to_owned(), ..blank_record(memory) }
    }

    pub(super) fn turn(&self, id: &str, text: &str, session: &str, turn: u64) -> Record {
        with(Record { turn, ..self.record(id, text) }, |memory| memory.session = Some(session.to_owned()))
    }

    pub(super) async fn commit(&self, changes: impl IntoIterator<Item = Change>) -> Outcome {
        expect("a commit with no conflict", self.backend.commit(Vec::from_iter(changes)).await?, true)
    }

    pub(super) async fn save(&self, records: impl IntoIterator<Item = Record>) -> Outcome {
        self.commit(Vec::from_iter(records.into_iter().map(|record| record.save(None)))).await
    }

    pub(super) async fn get(&self, id: &str) -> Outcome<Record> {
        let mut records = self.backend.read(&self.scope, Select::Ids(vec![id.to_owned()])).await?;
        records.pop().ok_or_else(|| Problem(format!("the stored record {id:?} cannot be read")))
    }

    /// The ids that a read gives, in order, with spaces between.
    pub(super) async fn read(&self, select: Select) -> Outcome<String> {
        Ok(ids(self.backend.read(&self.scope, select).await?))
    }

    /// The same for a search.
    pub(super) async fn found(&self, search: Search) -> Outcome<String> {
        Ok(ids(self.backend.search(search).await?.records.into_iter().map(|(record, _)| record)))
    }

    pub(super) async fn counts(&self, search: Search) -> Outcome<(u64, Vec<u64>)> {
        let found = self.backend.search(search).await?;
        Ok((found.total, found.frequencies))
    }

    pub(super) async fn knows(&self, keys: &str) -> Outcome<Vec<bool>> {
        let Search { scopes, keys, .. } = self.search(keys);
        Ok(self.backend.known_keys(&scopes, &keys).await?)
    }

    pub(super) fn search(&self, keys: &str) -> Search {
        let keys = keys.split_whitespace().map(str::to_owned).collect();
        Search::by_keys(vec![self.scope.clone()], keys, 100)
    }

    /// A search by keys, vector, period and context at once.
    pub(super) fn search_every_way(&self, keys: &str) -> Search {
        Search { vector: Some(vec![1.0, 0.0]), period: period(0..1), reach: 2, ..self.search(keys) }
    }

    pub(super) async fn own_scopes(&self) -> Outcome<Vec<Scope>> {
        let is_own = |scope: &Scope| {
            scope.user.as_ref().zip(self.scope.user.as_ref()).is_some_and(|(user, own)| user.starts_with(own))
        };
        let mut scopes: Vec<_> = self.backend.scopes().await?.into_iter().filter(is_own).collect();
        scopes.sort();
        Ok(scopes)
    }

    pub(super) async fn clean_up(&self) -> Outcome {
        for scope in self.own_scopes().await? {
            let records = self.backend.read(&scope, Select::All).await?;
            // A faulty read must not cost anyone else a record.
            let own: Vec<_> = records.iter().filter(|record| record.memory.scope == scope).map(Record::erase).collect();
            self.commit(own).await?;
        }
        Ok(())
    }
}

pub(super) fn with(mut record: Record, edit: impl FnOnce(&mut StoredMemory)) -> Record {
    edit(&mut record.memory);
    record
}

pub(super) fn period(millis: Range<i64>) -> Option<Range<Timestamp>> {
    Some(Timestamp::from_unix_millis(millis.start)..Timestamp::from_unix_millis(millis.end))
}

fn ids(records: impl IntoIterator<Item = Record>) -> String {
    let mut ids: Vec<_> = records.into_iter().map(|record| record.memory.id).collect();
    ids.sort();
    ids.join(" ")
}
