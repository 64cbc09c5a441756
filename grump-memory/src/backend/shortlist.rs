//! Choosing candidates among numbered rows.

use crate::math::rarity;

/// The rows that best match. `postings` holds the rows that have each key.
pub(crate) fn by_keys(postings: &[Vec<i64>], total: u64, limit: usize) -> Vec<i64> {
    let weighed = postings.iter().flat_map(|rows| {
        let weight = rarity(rows.len() as u64, total) as f32;
        rows.iter().map(move |row| (*row, weight))
    });
    let mut scored: Vec<_> = weighed.collect();
    // Each list is already in order, so this sort only merges them.
    scored.sort_by_key(|(row, _)| *row);
    scored.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
        next.0 == kept.0
    });
    best(scored, limit)
}

/// The rows with the highest scores, and on a tie the later.
pub(super) fn best(mut scored: Vec<(i64, f32)>, limit: usize) -> Vec<i64> {
    if scored.len() > limit {
        scored.select_nth_unstable_by(limit, |a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    }
    scored.into_iter().take(limit).map(|(row, _)| row).collect()
}
