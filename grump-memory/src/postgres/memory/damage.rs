//! Records that cannot be read.

use super::read::record;
use super::scope_key::ScopeKey;
use crate::postgres::connections::Connections;
use crate::postgres::error::Result;
use crate::work::compute;

/// The number and the name of each.
pub(super) async fn find(connections: &Connections, scope: ScopeKey) -> Result<Vec<(i64, String)>> {
    let select = "SELECT record, number, id FROM grump.records WHERE scope = $1";
    let rows = connections.query(select, &[&scope.0.as_slice()]).await?;
    compute(move || {
        let mut damaged = Vec::new();
        for row in &rows {
            if record(row)?.is_none() {
                let number: i64 = row.try_get(1)?;
                let digest: &[u8] = row.try_get(2)?;
                // The table has only the id's digest, so the id is sought in what is left of the record.
                let id = row.try_get::<_, &str>(0)?.split('"').find(|piece| scope.name(piece) == digest);
                damaged.push((number, id.map_or_else(|| format!("row-{number}"), str::to_owned)));
            }
        }
        Ok(damaged)
    })
    .await?
}

pub(super) async fn erase(connections: &Connections, scope: ScopeKey, names: &[String]) -> Result<()> {
    let damaged = find(connections, scope).await?;
    let numbers: Vec<_> = damaged.iter().filter(|(_, name)| names.contains(name)).map(|(number, _)| number).collect();
    let erase = "WITH erased AS (DELETE FROM grump.records WHERE number = ANY ($1) RETURNING live),
        unindexed AS (DELETE FROM grump.postings WHERE number = ANY ($1))
        UPDATE grump.scopes SET live = live - (SELECT count(*) FROM erased WHERE erased.live) WHERE scope = $2";
    connections.query(erase, &[&numbers, &scope.0.as_slice()]).await?;
    super::write::forget_empty_scopes(connections).await
}
