//! Finding records.

use std::collections::{BTreeSet, HashMap};

use grump_core::Scope;
use tokio_postgres::Row;

use super::scope_key::ScopeKey;
use crate::backend::{Candidates, Record, Search, Select};
use crate::postgres::connections::Connections;
use crate::postgres::error::Result;
use crate::work::compute;

/// More records than this are decoded off the runtime's threads.
const FEW: usize = 32;

pub(super) async fn select(connections: &Connections, scope: ScopeKey, select: Select) -> Result<Vec<Record>> {
    let sql = |condition| format!("SELECT record FROM grump.records WHERE {condition}");
    let rows = match select {
        Select::All => connections.query(&sql("scope = $1"), &[&scope.0.as_slice()]).await,
        Select::Ids(ids) => {
            let ids = compute(move || Vec::from_iter(ids.iter().map(|id| scope.name(id)))).await?;
            connections.query(&sql("id = ANY ($1)"), &[&ids]).await
        }
        Select::MergedInto(id) => connections.query(&sql("merged_into = $1"), &[&scope.name(&id)]).await,
        Select::LastOfSession(session) => {
            connections.query(&sql("session = $1 ORDER BY turn DESC LIMIT 1"), &[&scope.name(&session)]).await
        }
        Select::EmbeddedByOther(name) => {
            // Two ranges, since `<>` would read the whole scope.
            let other = sql("scope = $1 AND embedder < $2
                UNION ALL SELECT record FROM grump.records WHERE scope = $1 AND embedder > $2 LIMIT 1");
            connections.query(&other, &[&scope.0.as_slice(), &scope.name(&name)]).await
        }
    }?;
    let is_few = rows.len() <= FEW;
    let decode = move || rows.iter().map(record).filter_map(Result::transpose).collect();
    if is_few { decode() } else { compute(decode).await? }
}

pub(super) async fn vectors(connections: &Connections, scope: ScopeKey) -> Result<HashMap<String, Vec<f32>>> {
    let select = "SELECT record, vector::real[] FROM grump.records JOIN grump.vectors USING (number) WHERE scope = $1";
    let rows = connections.query(select, &[&scope.0.as_slice()]).await?;
    compute(move || {
        let mut vectors = HashMap::new();
        for row in &rows {
            if let Some(record) = record(row)? {
                vectors.insert(record.memory.id, row.try_get(1)?);
            }
        }
        Ok(vectors)
    })
    .await?
}

pub(super) async fn known_keys(connections: &Connections, scopes: &[Scope], keys: &[String]) -> Result<Vec<bool>> {
    let known = "SELECT EXISTS (SELECT FROM grump.postings WHERE key = ANY ($1[first:first + $2 - 1]))
        FROM generate_series(1, cardinality($1::bigint[]), $2::integer) AS first ORDER BY first";
    let scopes = distinct(scopes);
    if scopes.is_empty() {
        return Ok(vec![false; keys.len()]);
    }
    let width = i32::try_from(scopes.len()).unwrap_or(i32::MAX);
    let keys = keys.to_vec();
    let indexed = compute(move || indexed(&scopes, &keys)).await?;
    connections.query(known, &[&indexed, &width]).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

pub(super) async fn scopes(connections: &Connections) -> Result<Vec<Scope>> {
    let names = "SELECT name FROM grump.scopes AS listed,
        LATERAL (SELECT FROM grump.records WHERE scope = listed.scope LIMIT 1) AS held";
    let mut scopes = Vec::new();
    for row in connections.query(names, &[]).await? {
        match serde_json::from_str(row.try_get(0)?) {
            Ok(scope) => scopes.push(scope),
            Err(error) => tracing::warn!(%error, "a scope whose name is damaged is skipped"),
        }
    }
    Ok(scopes)
}

pub(super) async fn search(connections: &Connections, search: &Search, pgvector: Option<&str>) -> Result<Candidates> {
    let scopes = distinct(&search.scopes);
    let (start, end) = search.period.as_ref().map_or((0, 0), |span| (span.start.unix_millis(), span.end.unix_millis()));
    let limit = i64::try_from(search.limit).unwrap_or(i64::MAX);
    let reach = i64::from(u32::try_from(search.reach).unwrap_or(u32::MAX));
    let max_holders = search.max_holders.map(u64::cast_signed);
    let digests = Vec::from_iter(scopes.iter().map(|scope| &scope.0[..]));
    let keys = indexed(&scopes, &search.keys);
    let rows = connections
        .query(&search_sql(pgvector), &[&digests, &keys, &limit, &start, &end, &reach, &search.vector, &max_holders])
        .await?;
    compute(move || {
        let mut found = Candidates::default();
        for row in &rows {
            match row.try_get::<_, Option<i64>>(2)? {
                Some(total) => {
                    found.total = total.cast_unsigned();
                    found.frequencies = row.try_get::<_, Vec<i64>>(3)?.into_iter().map(i64::cast_unsigned).collect();
                }
                None => {
                    let vector = row.try_get(1)?;
                    found.records.extend(record(row)?.map(|record| (record, vector)));
                }
            }
        }
        Ok(found)
    })
    .await?
}

/// Every vector of the scopes is compared, so the result is exact and the dimension is free.
fn search_sql(pgvector: Option<&str>) -> String {
    let (nearest, vector) = match pgvector {
        None => ("SELECT 0 WHERE $7::real[] IS NOT NULL".to_owned(), "NULL"),
        Some(schema) => (
            format!(
                "SELECT number FROM grump.records AS held, LATERAL (
                    SELECT vector OPERATOR({schema}.<#>) (SELECT $7::real[]::{schema}.vector) AS distance
                    FROM grump.vectors WHERE number = held.number LIMIT 1
                ) AS compared
                WHERE scope = ANY ($1) AND live ORDER BY distance, number DESC LIMIT $3"
            ),
            "(SELECT vector::real[] FROM grump.vectors WHERE number = fetched.number)",
        ),
    };
    include_str!("search.sql").replace("{vector}", vector).replace("{nearest}", &nearest)
}

fn distinct(scopes: &[Scope]) -> Vec<ScopeKey> {
    Vec::from_iter(scopes.iter().map(ScopeKey::of).collect::<BTreeSet<_>>())
}

/// The keys as the index holds them: the first in each of the scopes, then the second, and so on.
fn indexed(scopes: &[ScopeKey], keys: &[String]) -> Vec<i64> {
    keys.iter().flat_map(|key| scopes.iter().map(|scope| scope.key(key))).collect()
}

/// The record in a row's first column, unless it is damaged.
pub(super) fn record(row: &Row) -> Result<Option<Record>> {
    Ok(Record::decode_unless_damaged(row.try_get(0)?)?)
}
