//! The limits and prices of models that grump has no entry of its own for. `scripts/prices.py` writes the list.
//!
//! A program looks up one model or two, so only those rows are ever parsed.

use std::sync::{LazyLock, OnceLock};

use crate::CatalogEntry;

/// Sorted by name.
static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let lines = include_str!("prices.tsv").lines().filter(|line| !line.starts_with('#'));
    lines
        .filter_map(|line| line.split_once('\t'))
        .map(|(name, facts)| Row { name, facts, entry: OnceLock::new() })
        .collect()
});

struct Row {
    /// `provider/id`.
    name: &'static str,
    /// The other fields of an entry, in JSON.
    facts: &'static str,
    entry: OnceLock<Option<Box<CatalogEntry>>>,
}

impl Row {
    fn entry(&self) -> Option<&CatalogEntry> {
        let read = || {
            let (provider, id) = self.name.split_once('/')?;
            let mut fields: serde_json::Map<_, _> = serde_json::from_str(self.facts).ok()?;
            fields.extend([("provider".to_owned(), provider.into()), ("id".to_owned(), id.into())]);
            serde_json::from_value(fields.into()).ok()
        };
        self.entry.get_or_init(read).as_deref()
    }
}

pub(crate) fn find(provider: &str, id: &str) -> Option<&'static CatalogEntry> {
    let name = format!("{provider}/{id}");
    ROWS[ROWS.binary_search_by_key(&name.as_str(), |row| row.name).ok()?].entry()
}

pub(crate) fn all() -> impl Iterator<Item = &'static CatalogEntry> {
    ROWS.iter().filter_map(Row::entry)
}
