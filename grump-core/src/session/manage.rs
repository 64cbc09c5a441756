//! What can be done with stored sessions, with no agent and no model.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use super::{CHILD_SEPARATOR, Entry, Fact, History, State, check_session_id, child_session, new_session_id};
use crate::{
    ApprovalRequest, Decision, Follower, ListedSession, Outcome, Session, SessionError, SessionStore, Timestamp,
    ToolResult,
};

const FORKED: &str = "This session was forked before the call had a result. It may have run in the original.";

/// Lists, shows, decides, forks, exports and deletes the sessions of a store, from any process.
///
/// ```
/// # use grump_core as grump;
/// # use grump::*;
/// # async fn example(store: impl SessionStore + 'static, agent: Agent) -> Result<(), Box<dyn std::error::Error>> {
/// let sessions = Sessions::new(store);
/// for session in sessions.waiting().await? {
///     for request in &session.pending {
///         sessions.decide(request, Decision::Allow).await?;
///     }
///     agent.resume(session.id).scope(session.scope).await?;
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Sessions(Arc<dyn SessionStore>);

impl Sessions {
    /// Works on `store`.
    pub fn new(store: impl SessionStore + 'static) -> Self {
        Self(Arc::new(store))
    }

    /// The sessions' ids, the most recently written first. Those of sub-agents are left out.
    pub async fn ids(&self) -> Result<Vec<String>, SessionError> {
        Ok(self.latest().await?.into_iter().map(|listed| listed.id).collect())
    }

    /// The sessions that have calls waiting for a decision, the most recently written first.
    ///
    /// One that is damaged or newer than this library cannot be decided, and is left out. [`get`](Self::get) says why.
    pub async fn waiting(&self) -> Result<Vec<Session>, SessionError> {
        let mut waiting = Vec::new();
        for ListedSession { id, last } in self.latest().await? {
            let Ok(last) = last else { continue };
            if matches!(last.fact, Fact::RunEnded { outcome: Outcome::Completed | Outcome::Cancelled }) {
                continue;
            }
            match self.get(&id).await {
                Err(SessionError::NotFound(_) | SessionError::Damaged(_) | SessionError::NewerVersion(_)) => {}
                session => waiting.extend(Some(session?).filter(|session| !session.pending.is_empty())),
            }
        }
        Ok(waiting)
    }

    /// One session.
    pub async fn get(&self, id: &str) -> Result<Session, SessionError> {
        let (mut session, state, delegated) = self.read(id).await?;
        for call_id in delegated {
            let child = match Box::pin(self.get(&child_session(id, &call_id))).await {
                Err(SessionError::NotFound(_)) => continue,
                child => child?,
            };
            session.add_spending(&child);
            if state.open_calls().any(|(call, _)| call.id == call_id) {
                session.pending.extend(child.pending);
            }
        }
        Ok(session)
    }

    /// Decides a call that waits. It takes effect when the session is [resumed](crate::Agent::resume).
    ///
    /// The decision is bound to `request`: if the call no longer waits with just that preview, this is an error.
    pub async fn decide(&self, request: &ApprovalRequest, decision: Decision) -> Result<(), SessionError> {
        // A sub-agent runs only inside its top session, which may be running or may have moved on without it.
        let top = request.session.split_once(CHILD_SEPARATOR).map(|(top, _)| top);
        let _top_claim = match top {
            Some(top) => Some(self.0.claim(top).await?),
            None => None,
        };
        let mut claim = self.0.claim(&request.session).await?;
        if !self.get(top.unwrap_or(&request.session)).await?.pending.contains(request) {
            let problem = format!(
                "the call {:?} was decided already, or has changed; look at the session again",
                request.call_id
            );
            return Err(SessionError::Invalid(problem));
        }
        let fact = Fact::Decided { call_id: request.call_id.clone(), decision, preview: request.preview.clone() };
        claim.append(&Entry::new(Timestamp::now(), fact)).await
    }

    /// Starts a new session, named `to` or else at random, from the history of another, and gives its id.
    ///
    /// Calls that have no result yet are closed in the copy, so that none can run in both.
    pub async fn fork(&self, from: &str, to: Option<&str>) -> Result<String, SessionError> {
        let to = to.map_or_else(new_session_id, str::to_owned);
        check_session_id(&to).map_err(|problem| SessionError::Invalid(problem.to_owned()))?;
        let (_, mut state, _) = self.read(from).await?;
        let entry = |fact| Entry::new(Timestamp::now(), fact);
        let closed: Vec<_> = state.open_calls().map(|(call, _)| ToolResult::error(call, FORKED)).collect();
        closed.into_iter().for_each(|result| state.apply(entry(Fact::CallFinished(result))));

        let mut claim = self.0.claim(&to).await?;
        if !self.0.load(&to).await?.is_empty() {
            return Err(SessionError::Invalid(format!("there is a session {to:?} already; choose another id")));
        }
        let State { scope, system, mode, messages, request, stop, recalled, outcome, .. } = state;
        let history = History { messages: Arc::unwrap_or_clone(messages), request };
        claim
            .append(&entry(Fact::Forked { from: from.to_owned(), scope, system, mode, history, stop, recalled }))
            .await?;
        claim
            .append(&entry(Fact::RunEnded {
                outcome: outcome.filter(|ended| *ended != Outcome::Paused).unwrap_or(Outcome::Stopped),
            }))
            .await?;
        Ok(to)
    }

    /// The whole journal, as one versioned JSON value a line.
    pub async fn export(&self, id: &str) -> Result<String, SessionError> {
        let entries = Some(self.0.load(id).await?).filter(|entries| !entries.is_empty());
        entries.ok_or_else(|| not_found(id))?.iter().map(|entry| Ok(entry.encode()? + "\n")).collect()
    }

    /// Erases a session and those of its sub-agents. One that is running is [busy](SessionError::Busy).
    pub async fn delete(&self, id: &str) -> Result<(), SessionError> {
        let ids: Vec<_> = self.0.list().await?.into_iter().map(|listed| listed.id).collect();
        if !ids.iter().any(|known| known == id) {
            return Err(not_found(id));
        }
        // Sub-agents go first: any that were left would be taken up by a new session under the same id.
        let claim = self.0.claim(id).await?;
        let children = child_session(id, "");
        for child in ids.iter().filter(|known| known.starts_with(&children)) {
            self.0.delete(child).await?;
        }
        drop(claim);
        self.0.delete(id).await
    }

    /// Reads a session's events from its start, while a run in any process adds to them.
    pub fn follow(&self, id: impl Into<String>) -> Follower {
        Follower::new(self.0.clone(), id.into())
    }

    async fn latest(&self) -> Result<Vec<ListedSession>, SessionError> {
        let mut sessions = self.0.list().await?;
        sessions.retain(|listed| !listed.id.contains(CHILD_SEPARATOR));
        sessions.sort_by_cached_key(|listed| (Reverse(listed.last.as_ref().ok().map(Entry::at)), listed.id.clone()));
        Ok(sessions)
    }

    /// A session without its sub-agents, its state, and the calls that sub-agents took up.
    async fn read(&self, id: &str) -> Result<(Session, State, Vec<String>), SessionError> {
        // In this order, a run that ends in between is not taken for one that was killed.
        let is_claimed = self.0.is_claimed(id).await?;
        let entries = self.0.load(id).await?;
        let delegated = entries.iter().filter_map(|entry| match &entry.fact {
            Fact::Delegated { call_id } => Some(call_id.clone()),
            _ => None,
        });
        let mut seen = HashSet::new();
        let delegated = delegated.filter(|call_id| seen.insert(call_id.clone())).collect();
        let (session, state) = Session::fold(id, entries, is_claimed).ok_or_else(|| not_found(id))?;
        Ok((session, state, delegated))
    }
}

impl std::fmt::Debug for Sessions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sessions").finish_non_exhaustive()
    }
}

fn not_found(id: &str) -> SessionError {
    SessionError::NotFound(id.to_owned())
}
