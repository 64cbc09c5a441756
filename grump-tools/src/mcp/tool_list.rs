//! A server's list of tools, and knowing when it is out of date.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::FutureExt;
use rmcp::model::ErrorCode;
use rmcp::service::Subscription;
use serde_json::Value;
use tokio::time::Instant;

use super::error::Failure;
use super::link::{Link, Use};
use super::listing::Listing;
use super::session::Session;

/// How long a run waits for what it can do without.
const SHORT_WAIT: Duration = Duration::from_secs(10);
/// How long a list stays in use after it could not be read again.
const AFTER_FAILURE: Duration = Duration::from_secs(30);

pub(super) struct ToolList {
    /// By the server's own names.
    pub(super) tools: BTreeMap<String, Value>,
    expires: Option<Instant>,
    announcements: Option<Subscription>,
}

impl ToolList {
    pub(super) async fn read(link: &Link, session: &Session) -> Result<Self, Failure> {
        link.signed_in(|| Self::read_within(link, session, link.server.timeout)).await
    }

    async fn read_within(link: &Link, session: &Session, limit: Duration) -> Result<Self, Failure> {
        // Listening comes first, so that no change falls between the two.
        let announcements = match link.usage {
            Use::Everything => session.listen(limit.min(SHORT_WAIT)).await,
            Use::FirstTools => None,
        };
        link.take_change();
        // Some servers have tools that they do not declare.
        let has_others_only = !session.declares_tools() && session.declares_resources();
        let limit = if has_others_only { limit.min(SHORT_WAIT) } else { limit };
        let listing = match Listing::read(session, "tools/list", "tools", limit).await {
            Err(Failure::Answered(error)) if error.code == ErrorCode::METHOD_NOT_FOUND || !session.declares_tools() => {
                Listing::default()
            }
            Err(Failure::Silent(_) | Failure::Other(_)) if has_others_only && !session.is_over() => Listing::default(),
            listing => listing?,
        };
        let mut tools = BTreeMap::new();
        for tool in listing.items {
            if let Some(name) = tool["name"].as_str() {
                tools.entry(name.to_owned()).or_insert(tool);
            }
        }
        let lasts = listing.lasts.filter(|_| session.is_stateless() && announcements.is_none());
        Ok(Self { tools, expires: lasts.and_then(|lasts| Instant::now().checked_add(lasts)), announcements })
    }

    /// Reads the list again if it is out of date. One that cannot be read stays as it was.
    pub(super) async fn refresh(&mut self, link: &Link, session: &Session) {
        // The end of the announcements counts as one, since others may have been missed.
        let is_announced = self.announcements.as_mut().is_some_and(|stream| stream.next().now_or_never().is_some());
        let has_expired = self.expires.is_some_and(|expires| expires <= Instant::now());
        if !(link.take_change() || is_announced || has_expired) {
            return;
        }
        // Set first, so that a reading that is cancelled is made again.
        self.expires = Some(Instant::now());
        self.announcements = None;
        match Self::read_within(link, session, link.server.timeout.min(SHORT_WAIT)).await {
            Ok(list) => *self = list,
            Err(_) => self.expires = Some(Instant::now() + AFTER_FAILURE),
        }
    }
}
