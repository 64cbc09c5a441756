//! Watching a run through its journal.

use std::sync::Arc;

use super::State;
use super::events::{Audience, EventBuilder};
use super::timeline::Timeline;
use crate::{Event, SessionError, SessionStore, Timestamp};

/// A session's events, read from its journal. Text comes a whole reply at a time, and each run that ended gives an
/// [`Event::Finished`], whose report leaves the messages to [`Sessions::get`](crate::Sessions::get). What a rewind
/// has taken back by the time that it is read is left out.
///
/// ```
/// # use grump_core as grump;
/// # async fn example(sessions: grump::Sessions) -> Result<(), grump::SessionError> {
/// let mut follower = sessions.follow("nightly");
/// while let Some(events) = follower.poll().await? {
///     events.iter().for_each(|event| println!("{event:?}"));
///     tokio::time::sleep(std::time::Duration::from_millis(200)).await;
/// }
/// # Ok(()) }
/// ```
pub struct Follower {
    store: Arc<dyn SessionStore>,
    session: String,
    read: usize,
    state: State,
    builder: EventBuilder,
}

impl Follower {
    pub(super) fn new(store: Arc<dyn SessionStore>, session: String) -> Self {
        let builder = EventBuilder::new(session.clone(), Audience::Follower, false);
        Self { store, session, read: 0, state: State::default(), builder }
    }

    /// Adds the starts and ends of steps, ids for text, and refusals, as
    /// [`Run::detailed_events`](crate::Run::detailed_events) gives them. A sub-agent's events are in its own session.
    #[must_use]
    pub fn detailed_events(mut self) -> Self {
        self.builder.is_detailed = true;
        self
    }

    /// The events since the last call, which may be none. Nothing, once all are given and no run holds the session.
    pub async fn poll(&mut self) -> Result<Option<Vec<Event>>, SessionError> {
        Ok(self.poll_with_times().await?.map(|events| events.into_iter().map(|(_, event)| event).collect()))
    }

    /// Each event has the time of its entry.
    #[doc(hidden)]
    pub async fn poll_with_times(&mut self) -> Result<Option<Vec<(Timestamp, Event)>>, SessionError> {
        let is_live = self.store.is_claimed(&self.session).await?;
        let entries = self.store.load_after(&self.session, self.read).await?;
        if entries.is_empty() && !is_live {
            return if self.read == 0 { Err(SessionError::NotFound(self.session.clone())) } else { Ok(None) };
        }
        // A rewind needs all that came before it. It is loaded first, so that a failure loses no entry.
        let has_rewind = entries.iter().any(|entry| entry.fact.is_about_rewind());
        let whole = if has_rewind { self.store.load(&self.session).await? } else { Vec::new() };
        let standing = Timeline::of(&whole).standing;
        let mut events = Vec::new();
        for entry in entries {
            let stands = !has_rewind || standing.binary_search(&self.read).is_ok();
            self.read += 1;
            let at = entry.at();
            if entry.fact.is_about_rewind() {
                self.state = State::of(whole.iter().take(self.read).cloned().collect());
                events.push((at, Event::Rewound {}));
                continue;
            }
            self.builder.count(&entry.fact);
            let told = self.builder.apply(entry.fact, &mut self.state);
            events.extend(told.into_iter().filter(|_| stands).map(|event| (at, event)));
        }
        Ok(Some(events))
    }
}

impl std::fmt::Debug for Follower {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Follower").field("session", &self.session).finish_non_exhaustive()
    }
}
