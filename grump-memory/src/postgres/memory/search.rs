//! Finding the candidates for a query.

use std::collections::BTreeSet;

use deadpool_postgres::Transaction;
use futures::future::try_join;
use grump_core::Scope;
use tokio_postgres::{IsolationLevel, Row};

use super::read::record;
use super::run;
use super::scope_key::ScopeKey;
use crate::backend::{Candidates, Search, shortlist};
use crate::postgres::connections::Connections;
use crate::postgres::error::Result;
use crate::work::compute;

/// $1 holds each key in each scope, and $2 is the number of scopes.
const KNOWN: &str = "SELECT EXISTS (SELECT FROM grump.postings WHERE key = ANY ($1[first:first + $2 - 1]))
    FROM generate_series(1, cardinality($1::bigint[]), $2::integer) AS first ORDER BY first";
/// The same, and $3 is the most rows to give for a key, or null.
const HOLDERS: &str =
    "SELECT ARRAY(SELECT number FROM grump.postings WHERE key = ANY ($1[first:first + $2 - 1]) LIMIT $3)
    FROM generate_series(1, cardinality($1::bigint[]), $2::integer) AS first ORDER BY first";
const TOTAL: &str = "SELECT coalesce(sum(live), 0)::bigint FROM grump.scopes WHERE scope = ANY ($1)";

/// Distinct scopes, of which there is at least one.
struct Scopes(Vec<ScopeKey>);

impl Scopes {
    fn of(scopes: &[Scope]) -> Option<Self> {
        let distinct: BTreeSet<_> = scopes.iter().map(ScopeKey::of).collect();
        (!distinct.is_empty()).then(|| Self(Vec::from_iter(distinct)))
    }

    fn count(&self) -> i32 {
        i32::try_from(self.0.len()).unwrap_or(i32::MAX)
    }

    fn digests(&self) -> Vec<&[u8]> {
        self.0.iter().map(|scope| &scope.0[..]).collect()
    }

    /// The keys as the index holds them: the first in each scope, then the second, and so on.
    fn keys(&self, keys: &[String]) -> Vec<i64> {
        keys.iter().flat_map(|key| self.0.iter().map(|scope| scope.key(key))).collect()
    }
}

pub(super) async fn known_keys(connections: &Connections, scopes: &[Scope], keys: &[String]) -> Result<Vec<bool>> {
    let Some(scopes) = Scopes::of(scopes) else { return Ok(vec![false; keys.len()]) };
    let count = scopes.count();
    let keys = keys.to_vec();
    let keys = compute(move || scopes.keys(&keys)).await?;
    connections.query(KNOWN, &[&keys, &count]).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

/// The keys' holders are weighed here, which costs far less than grouping them in the server.
pub(super) async fn search(connections: &Connections, search: &Search, pgvector: Option<&str>) -> Result<Candidates> {
    let Some(scopes) = Scopes::of(&search.scopes) else {
        return Ok(Candidates::new(0, vec![0; search.keys.len()], Vec::new()));
    };
    let mut client = connections.pooled().await?;
    // One snapshot, so that the counts and the records are of the same moment.
    let snapshot = client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().await?;
    let (total, holders) = try_join(total(&snapshot, &scopes), holders(&snapshot, &scopes, search)).await?;
    let (limit, max_holders) = (search.limit, search.max_holders);
    let (frequencies, best) = compute(move || weigh(&holders, total, limit, max_holders)).await??;
    let rows = candidates(&snapshot, &scopes, &best, search, pgvector).await?;
    snapshot.commit().await?;
    drop(client);

    compute(move || {
        let mut records = Vec::with_capacity(rows.len());
        for row in &rows {
            if let Some(record) = record(row)? {
                records.push((record, row.try_get(1)?));
            }
        }
        Ok(Candidates::new(total, frequencies, records))
    })
    .await?
}

async fn total(snapshot: &Transaction<'_>, scopes: &Scopes) -> Result<u64> {
    let row = snapshot.query_one(&snapshot.prepare_cached(TOTAL).await?, &[&scopes.digests()]).await?;
    Ok(row.try_get::<_, i64>(0)?.cast_unsigned())
}

async fn holders(snapshot: &Transaction<'_>, scopes: &Scopes, search: &Search) -> Result<Vec<Row>> {
    let most = search.max_holders.map(|most| most.cast_signed().saturating_add(1));
    run(snapshot, HOLDERS, &[&scopes.keys(&search.keys), &scopes.count(), &most]).await
}

/// How many hold each key, and the numbers of the records that match best.
fn weigh(holders: &[Row], total: u64, limit: usize, max_holders: Option<u64>) -> Result<(Vec<u64>, Vec<i64>)> {
    let mut postings = holders.iter().map(|row| Ok(row.try_get(0)?)).collect::<Result<Vec<Vec<i64>>>>()?;
    let frequencies = postings.iter().map(|numbers| numbers.len() as u64).collect();
    postings.retain(|numbers| max_holders.is_none_or(|most| numbers.len() as u64 <= most));
    Ok((frequencies, shortlist::by_keys(&postings, total, limit)))
}

async fn candidates(
    snapshot: &Transaction<'_>,
    scopes: &Scopes,
    best: &[i64],
    search: &Search,
    pgvector: Option<&str>,
) -> Result<Vec<Row>> {
    if best.is_empty() && search.period.is_none() && search.vector.is_none() {
        return Ok(Vec::new());
    }
    let (start, end) = search.period.as_ref().map_or((0, 0), |span| (span.start.unix_millis(), span.end.unix_millis()));
    let limit = i64::try_from(search.limit).unwrap_or(i64::MAX);
    let reach = i64::from(u32::try_from(search.reach).unwrap_or(u32::MAX));
    let sql = candidates_sql(pgvector);
    run(snapshot, &sql, &[&scopes.digests(), &best, &limit, &start, &end, &reach, &search.vector]).await
}

/// Every vector of the scopes is compared, so the result is exact and the dimension is free.
fn candidates_sql(pgvector: Option<&str>) -> String {
    let (nearest, vector) = match pgvector {
        None => ("SELECT 0 WHERE $7::real[] IS NOT NULL".to_owned(), "NULL::real[]"),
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
    include_str!("candidates.sql").replace("{vector}", vector).replace("{nearest}", &nearest)
}
