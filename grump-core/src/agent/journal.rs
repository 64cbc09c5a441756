//! A run's claim, state and outbox: the one way to record what happens.

use std::sync::Arc;

use super::harness::Probe;
use super::report::Ending;
use crate::outbox::Outbox;
use crate::session::events::{Audience, EventBuilder};
use crate::session::{Deltas, Fact, FinishedCall, State};
use crate::{AgentError, Claim, Clock, Entry, Event, Outcome, RunReport, SessionStore, ToolCall};

pub(super) struct Journal {
    session: String,
    /// Only with a session store.
    claim: Option<Box<dyn Claim>>,
    state: State,
    clock: Arc<dyn Clock>,
    events: EventBuilder,
    outbox: Outbox,
    pub(super) probe: Option<Arc<dyn Probe>>,
}

impl Journal {
    pub(super) fn new(session: String, clock: Arc<dyn Clock>, outbox: Outbox, is_detailed: bool) -> Self {
        let events = EventBuilder::new(session.clone(), Audience::Live, is_detailed);
        Self { session, claim: None, state: State::default(), clock, events, outbox, probe: None }
    }

    pub(super) async fn open(&mut self, store: &dyn SessionStore) -> Result<(), AgentError> {
        // Claim first, so that nobody appends between the reading and our own writing.
        self.claim = Some(store.claim(&self.session).await?);
        self.state = State::of(store.load(&self.session).await?);
        Ok(())
    }

    pub(super) fn session(&self) -> &str {
        &self.session
    }

    pub(super) fn state(&self) -> &State {
        &self.state
    }

    pub(super) fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    /// Whether a later run can take up what this one leaves open.
    pub(super) fn is_stored(&self) -> bool {
        self.claim.is_some()
    }

    /// Whether this run has had a reply, or a sub-agent of its has.
    pub(super) fn has_stepped(&self) -> bool {
        self.events.spent().steps > 0
    }

    /// The only way that the state changes: the store first, then the fold, then the watcher.
    pub(super) async fn record(&mut self, mut fact: Fact) -> Result<(), AgentError> {
        self.events.count(&fact);
        self.state.files.leave_out_known(&mut fact);
        let entry = Entry::new(self.clock.now(), fact);
        if let Some(claim) = &mut self.claim {
            if let Some(probe) = &self.probe {
                probe.before_entry().await;
            }
            claim.append(&entry).await?;
            if let Some(probe) = &self.probe {
                probe.after_entry(&self.session, &entry).await;
            }
        }
        let events = self.events.apply(entry.fact, &mut self.state);
        self.send(events);
        Ok(())
    }

    pub(super) async fn finish_call(&mut self, call: &ToolCall, mut finished: FinishedCall) -> Result<(), AgentError> {
        finished.result.drop_unreadable_data();
        self.record(self.state.finishing(call, finished)).await
    }

    /// Tells the watcher that the next reply is being asked for.
    pub(super) fn begin_step(&mut self) {
        let events = self.events.begin_step(self.state.steps.saturating_add(1));
        self.send(events);
    }

    /// What makes the events of the next reply's text.
    pub(super) fn deltas(&self) -> Deltas {
        self.events.deltas(&self.state)
    }

    /// Tells the watcher that the latest reply's calls are being worked on, unless it knows.
    pub(super) fn continue_step(&mut self) {
        let events = self.events.begin_step(self.state.steps);
        self.send(events);
    }

    pub(super) fn into_ending(mut self, ended: Result<Outcome, AgentError>) -> Ending {
        let events = self.events.end_step();
        self.send(events);
        let report = self.events.report(&self.state, *ended.as_ref().unwrap_or(&Outcome::Failed));
        let replies = self.state.latest_replies().to_vec();
        let messages = Arc::unwrap_or_clone(self.state.messages);
        Ending { report: RunReport { error: ended.err(), messages, ..report }, replies }
    }

    fn send(&self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.outbox.send(event);
        }
    }
}
