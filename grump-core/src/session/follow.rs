//! Watching a run through its journal.

use std::sync::Arc;

use super::{Entry, Fact, Spending, State};
use crate::memory::own_words;
use crate::{ApprovalRequest, Content, Event, Outcome, SessionError, SessionStore};

/// A session's events, read from its journal. Text comes a whole reply at a time, and each run that ended gives an
/// [`Event::Finished`], whose report leaves the messages to [`Sessions::get`](crate::Sessions::get).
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
    spent: Spending,
    /// What a sub-agent waits for.
    delegated: Vec<ApprovalRequest>,
}

impl Follower {
    pub(super) fn new(store: Arc<dyn SessionStore>, session: String) -> Self {
        Self { store, session, read: 0, state: State::default(), spent: Spending::default(), delegated: Vec::new() }
    }

    /// The events since the last call, which may be none. Nothing, once all are given and no run holds the session.
    pub async fn poll(&mut self) -> Result<Option<Vec<Event>>, SessionError> {
        let is_live = self.store.is_claimed(&self.session).await?;
        let entries = self.store.load_after(&self.session, self.read).await?;
        if entries.is_empty() && !is_live {
            return if self.read == 0 { Err(SessionError::NotFound(self.session.clone())) } else { Ok(None) };
        }
        self.read += entries.len();
        Ok(Some(entries.into_iter().flat_map(|entry| self.take(entry)).collect()))
    }

    fn take(&mut self, entry: Entry) -> Vec<Event> {
        let mut events = Vec::new();
        match &entry.fact {
            Fact::Prompt { message, recalled, .. } => {
                events.push(Event::UserMessage { text: own_words(message) });
                events.extend((!recalled.is_empty()).then(|| Event::Recalled { memories: recalled.clone() }));
            }
            Fact::Steered { text } => events.push(Event::UserMessage { text: text.clone() }),
            Fact::Reply { message, spent, .. } => {
                self.spent += *spent;
                events.extend(message.parts.iter().filter_map(|part| match &part.content {
                    Content::Text(text) if !text.is_empty() => Some(Event::Text { text: text.clone() }),
                    Content::Reasoning(text) if !text.is_empty() => Some(Event::Reasoning { text: text.clone() }),
                    _ => None,
                }));
                events.push(spent.event(message.model.clone().unwrap_or_default()));
                events.extend(message.tool_calls().cloned().map(Event::ToolCall));
            }
            Fact::Spent { model, spent } => {
                self.spent += *spent;
                events.push(spent.event(model.clone()));
            }
            Fact::Returned { model, spent, pending } => {
                self.spent += *spent;
                events.extend((*spent != Spending::default()).then(|| spent.event(model.clone())));
                events.extend(pending.iter().map(|request| Event::ApprovalRequested(Box::new(request.clone()))));
                self.delegated.clone_from(pending);
            }
            Fact::Deferred(request) => events.push(Event::ApprovalRequested(Box::new(request.clone()))),
            Fact::Decided { call_id, decision, .. } => {
                events.push(Event::ApprovalDecided { call_id: call_id.clone(), decision: decision.clone() });
            }
            Fact::CallFinished(result) => events.push(Event::ToolResult(result.clone())),
            Fact::Compacted(history) => {
                events.push(Event::Compacted { before: self.state.messages.len(), after: history.messages.len() })
            }
            Fact::RunEnded { outcome } => {
                let mut report = self.state.report(self.session.clone(), *outcome, std::mem::take(&mut self.spent));
                report.text = self.state.answer();
                report.pending.extend(self.delegated.drain(..).filter(|_| *outcome == Outcome::Paused));
                events.push(Event::Finished(Box::new(report)));
            }
            Fact::Forked { .. }
            | Fact::Delegated { .. }
            | Fact::CallStarted { .. }
            | Fact::LoopWarning { .. }
            | Fact::Correction { .. } => {}
        }
        self.state.apply(entry);
        events
    }
}

impl std::fmt::Debug for Follower {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Follower").field("session", &self.session).finish_non_exhaustive()
    }
}
