//! Changing records, many in each statement.
//!
//! Writers lock records in the order of their ids and counts last, so those of one scope rarely wait for each other.

use std::collections::{BTreeMap, HashMap};

use deadpool_postgres::Transaction;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::run;
use super::scope_key::ScopeKey;
use crate::backend::{Change, Record, scope_name};
use crate::postgres::connections::Connections;
use crate::postgres::error::Result;
use crate::record::RULE_KEY;
use crate::work::compute;

/// Changes in a statement, which keeps it far below the protocol's 1 GB.
const BATCH: usize = 1000;

const LOCK: &str =
    "SELECT id, number, revision, live, terms FROM grump.records WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE";
const COLUMNS: &str = "scope, id, revision, live, at, session, turn, merged_into, embedder, terms, record";
const GIVEN: &str = "unnest($1::bytea[], $2::bytea[], $3::bigint[], $4::boolean[], $5::bigint[], $6::bytea[], \
    $7::bigint[], $8::bytea[], $9::bytea[], $10::bytea[], $11::text[])";
const COUNT: &str = "INSERT INTO grump.scopes SELECT * FROM unnest($1::bytea[], $2::text[], $3::bigint[])
    ON CONFLICT (scope) DO UPDATE SET live = scopes.live + excluded.live";

/// A change, and what is known of the record that it meets.
struct Step {
    change: Change,
    scope: ScopeKey,
    id: Vec<u8>,
    /// The record's row, once it has one.
    number: Option<i64>,
    /// The [digest](Self::keys_digest) of the keys that the index has for it.
    indexed: Option<Vec<u8>>,
}

impl Step {
    fn new(change: Change) -> Self {
        let scope = ScopeKey::of(&change.scope);
        Self { id: scope.name(&change.id), scope, change, number: None, indexed: None }
    }

    /// It changes whenever the record's keys do.
    fn keys_digest(&self, record: &Record) -> Vec<u8> {
        if record.memory.is_rule {
            return self.scope.name(&format!("{} {RULE_KEY}", record.terms));
        }
        self.scope.name(&record.terms)
    }

    fn live_record(&self) -> Option<&Record> {
        self.change.record.as_ref().filter(|record| record.is_live())
    }
}

pub(super) async fn commit(connections: &Connections, changes: Vec<Change>, pgvector: Option<&str>) -> Result<bool> {
    let erases = changes.iter().any(|change| change.record.is_none());
    let mut steps = compute(move || Vec::from_iter(changes.into_iter().map(Step::new))).await?;
    let mut client = connections.pooled().await?;
    let transaction = client.transaction().await?;
    if !lock(&transaction, &mut steps).await? {
        return Ok(false);
    }
    let gains = gains(&steps);
    let mut steps = steps.into_iter().peekable();
    while steps.peek().is_some() {
        let mut batch = Vec::from_iter(steps.by_ref().take(BATCH));
        if !store(&transaction, &mut batch).await? {
            return Ok(false);
        }
        index(&transaction, batch, pgvector).await?;
    }
    if !gains.is_empty() {
        let (scopes, names, gains): (Vec<_>, Vec<_>, Vec<_>) =
            gains.into_iter().map(|(scope, (name, gain))| (scope.0.to_vec(), name, gain)).collect();
        run(&transaction, COUNT, &[&scopes, &names, &gains]).await?;
    }
    if erases {
        forget_empty_scopes_in(&transaction).await?;
    }
    transaction.commit().await?;
    Ok(true)
}

pub(super) async fn forget_empty_scopes(connections: &Connections) -> Result<()> {
    let mut client = connections.pooled().await?;
    let transaction = client.transaction().await?;
    forget_empty_scopes_in(&transaction).await?;
    Ok(transaction.commit().await?)
}

/// A scope's name may be a person's. The rows are locked first, so that the second statement sees every record that
/// another writer has counted. One that has yet to count adds the row again.
async fn forget_empty_scopes_in(transaction: &Transaction<'_>) -> Result<()> {
    let rows = run(transaction, "SELECT scope FROM grump.scopes WHERE live = 0 FOR UPDATE SKIP LOCKED", &[]).await?;
    let scopes: Vec<_> = by_id(&rows)?.into_keys().collect();
    let delete = "DELETE FROM grump.scopes AS listed
        WHERE scope = ANY ($1) AND NOT EXISTS (SELECT FROM grump.records WHERE scope = listed.scope)";
    run(transaction, delete, &[&scopes]).await.map(drop)
}

/// Locks the records that exist, and says whether all are as expected.
async fn lock(transaction: &Transaction<'_>, steps: &mut [Step]) -> Result<bool> {
    let rows = run(transaction, LOCK, &[&Vec::from_iter(steps.iter().map(|step| &step.id))]).await?;
    let rows = by_id(&rows)?;
    for step in steps {
        let row = rows.get(step.id.as_slice());
        if row.map(|row| row.try_get(2).map(i64::cast_unsigned)).transpose()? != step.change.expected {
            return Ok(false);
        }
        if let Some(row) = row {
            step.number = row.try_get(1)?;
            step.indexed = row.try_get::<_, bool>(3)?.then_some(row.try_get(4)?);
        }
    }
    Ok(true)
}

/// For each scope that may be new or whose count of live records changes, its name and that change.
fn gains(steps: &[Step]) -> BTreeMap<ScopeKey, (String, i64)> {
    let mut gains = BTreeMap::new();
    for step in steps {
        let gain = i64::from(step.live_record().is_some()) - i64::from(step.indexed.is_some());
        if gain != 0 || step.number.is_none() {
            gains.entry(step.scope).or_insert_with(|| (scope_name(&step.change.scope), 0)).1 += gain;
        }
    }
    gains
}

/// Erases, replaces and adds records. Gives `false` if another writer added one of them first.
async fn store(transaction: &Transaction<'_>, steps: &mut [Step]) -> Result<bool> {
    let erased: Vec<_> =
        steps.iter().filter(|step| step.change.record.is_none()).filter_map(|step| step.number).collect();
    if !erased.is_empty() {
        run(transaction, "DELETE FROM grump.records WHERE number = ANY ($1)", &[&erased]).await?;
    }
    let kept = steps.iter().filter_map(|step| Some((step, step.change.record.as_ref()?)));
    let (replaced, added): (Vec<_>, Vec<_>) = kept.partition(|(step, _)| step.number.is_some());
    let replace = format!(
        "UPDATE grump.records SET ({COLUMNS}) = ROW (given.*) FROM {GIVEN} AS given ({COLUMNS})
         WHERE records.id = given.id AND records.id = ANY ($2)"
    );
    write(transaction, &replace, &replaced).await?;
    // Numbered in the order given, since ties go to later additions.
    let add = format!(
        "WITH numbered AS MATERIALIZED (
            SELECT nextval('grump.records_number_seq'), * FROM {GIVEN} AS given ({COLUMNS})
         )
         INSERT INTO grump.records (number, {COLUMNS}) SELECT * FROM numbered ORDER BY id
         ON CONFLICT (id) DO NOTHING RETURNING id, number"
    );
    let rows = write(transaction, &add, &added).await?;
    let are_all_added = rows.len() == added.len();
    let rows = by_id(&rows)?;
    for step in steps {
        if let Some(row) = rows.get(step.id.as_slice()) {
            step.number = row.try_get(1)?;
        }
    }
    Ok(are_all_added)
}

/// Runs a statement that takes the records as [`GIVEN`].
async fn write(transaction: &Transaction<'_>, sql: &str, records: &[(&Step, &Record)]) -> Result<Vec<Row>> {
    if records.is_empty() {
        return Ok(Vec::new());
    }
    fn column<T>(records: &[(&Step, &Record)], value: impl Fn(&Step, &Record) -> T) -> Vec<T> {
        records.iter().map(|(step, record)| value(step, record)).collect()
    }
    let names =
        |name: fn(&Record) -> Option<&str>| column(records, |step, record| Some(step.scope.name(name(record)?)));
    let values: [&(dyn ToSql + Sync); 11] = [
        &column(records, |step, _| step.scope.0.to_vec()),
        &column(records, |step, _| step.id.clone()),
        &column(records, |_, record| record.revision().cast_signed()),
        &column(records, |_, record| record.is_live()),
        &column(records, |_, record| record.memory().at.unix_millis()),
        &names(|record| record.memory().session.as_deref()),
        &column(records, |_, record| record.turn().cast_signed()),
        &names(Record::merged_into),
        &names(Record::embedder),
        &column(records, |step, record| step.keys_digest(record)),
        &column(records, |_, record| record.encode()),
    ];
    run(transaction, sql, &values).await
}

/// What changes in the tables of postings and vectors.
#[derive(Default)]
struct Indexing {
    removed: Vec<i64>,
    /// Keys, and the record that each is of.
    postings: (Vec<i64>, Vec<i64>),
    /// Records, and the vector of each as text.
    vectors: (Vec<i64>, Vec<String>),
}

impl Indexing {
    fn of(steps: &[Step]) -> Self {
        let mut indexing = Self::default();
        for (step, number) in steps.iter().filter_map(|step| Some((step, step.number?))) {
            let live = step.live_record();
            if live.map(|record| step.keys_digest(record)) != step.indexed {
                if step.indexed.is_some() {
                    indexing.removed.push(number);
                }
                let (keys, numbers) = &mut indexing.postings;
                for key in live.map(Record::keys).unwrap_or_default() {
                    keys.push(step.scope.key(&key));
                    numbers.push(number);
                }
            }
            if step.change.record.is_some()
                && let Some(vector) = &step.change.vector
            {
                let (numbers, vectors) = &mut indexing.vectors;
                numbers.push(number);
                vectors.push(format!("{vector:?}"));
            }
        }
        indexing
    }
}

async fn index(transaction: &Transaction<'_>, steps: Vec<Step>, pgvector: Option<&str>) -> Result<()> {
    let Indexing { removed, postings, vectors } = compute(move || Indexing::of(&steps)).await?;
    if !removed.is_empty() {
        run(transaction, "DELETE FROM grump.postings WHERE number = ANY ($1)", &[&removed]).await?;
    }
    if !postings.0.is_empty() {
        let add = "INSERT INTO grump.postings SELECT * FROM unnest($1::bigint[], $2::bigint[])";
        run(transaction, add, &[&postings.0, &postings.1]).await?;
    }
    if let Some(schema) = pgvector {
        let set = format!(
            "INSERT INTO grump.vectors SELECT * FROM unnest($1::bigint[], $2::text[]::{schema}.vector[])
             ON CONFLICT (number) DO UPDATE SET vector = excluded.vector"
        );
        run(transaction, &set, &[&vectors.0, &vectors.1]).await?;
    }
    Ok(())
}

/// Rows by their first column.
fn by_id(rows: &[Row]) -> Result<HashMap<&[u8], &Row>> {
    rows.iter().map(|row| Ok((row.try_get(0)?, row))).collect()
}
