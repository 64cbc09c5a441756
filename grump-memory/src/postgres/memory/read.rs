//! Reading records.

use std::collections::HashMap;

use grump_core::Scope;
use tokio_postgres::Row;

use super::scope_key::ScopeKey;
use crate::backend::{Record, Select};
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

/// The record in a row's first column, unless it is damaged.
pub(super) fn record(row: &Row) -> Result<Option<Record>> {
    Ok(Record::decode_unless_damaged(row.try_get(0)?)?)
}
