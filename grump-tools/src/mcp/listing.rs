//! Reading a list that comes in pages.

use std::collections::HashSet;
use std::time::Duration;

use grump_core::ToolContext;
use serde_json::{Value, json};

use super::error::Failure;
use super::session::Session;

const MOST_PAGES: usize = 1000;
const MOST_LIST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Listing {
    /// Plain JSON, so that one odd item does not cost the others.
    pub(super) items: Vec<Value>,
    /// How long the server says that it holds.
    pub(super) lasts: Option<Duration>,
}

impl Listing {
    /// `field` is where a page has its items.
    pub(super) async fn read(session: &Session, method: &str, field: &str, limit: Duration) -> Result<Self, Failure> {
        let pages = all_pages(session, method, field, limit);
        tokio::time::timeout(limit, pages).await.unwrap_or(Err(Failure::Silent(limit)))
    }
}

async fn all_pages(session: &Session, method: &str, field: &str, limit: Duration) -> Result<Listing, Failure> {
    let mut listing = Listing::default();
    let mut cursors = HashSet::new();
    let mut bytes = 0;
    let mut params = json!({});
    while cursors.len() < MOST_PAGES {
        let page = session.request(method, &params, limit, &ToolContext::default()).await?;
        bytes += page.to_string().len();
        if bytes > MOST_LIST_BYTES {
            break;
        }
        let items = page[field].as_array().ok_or_else(|| Failure::Other("the answer holds no list".into()))?;
        listing.items.extend_from_slice(items);
        listing.lasts = page["ttlMs"].as_u64().map(Duration::from_millis).into_iter().chain(listing.lasts).min();
        match page["nextCursor"].as_str() {
            Some(cursor) if cursors.insert(cursor.to_owned()) => params = json!({"cursor": cursor}),
            // A cursor that comes round again leads only to pages that were read.
            _ => return Ok(listing),
        }
    }
    Err(Failure::Other(format!("the list passes {MOST_PAGES} pages or {} MiB", MOST_LIST_BYTES >> 20)))
}
