//! What can be done with stored sessions, with no agent and no model.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::files::Files;
use super::{CHILD_SEPARATOR, Entry, Fact, FinishedCall, State, check_session_id, child_session, new_session_id};
use crate::tool::check_shape;
use crate::{
    ApprovalRequest, Claim, Decision, Follower, ListedSession, Mode, Outcome, ResultKind, Scope, Session, SessionError,
    SessionQuery, SessionStatus, SessionStore, SessionSummary, Timestamp, ToolCall, ToolError, ToolOutput, ToolResult,
    prompts,
};

/// Lists, shows, answers, forks, exports and deletes the sessions of a store, from any process.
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
pub struct Sessions(pub(super) Arc<dyn SessionStore>);

impl Sessions {
    /// Works on `store`.
    pub fn new(store: impl SessionStore + 'static) -> Self {
        Self(Arc::new(store))
    }

    /// The sessions' ids, the most recently written first. Those of sub-agents are left out.
    pub async fn ids(&self) -> Result<Vec<String>, SessionError> {
        Ok(self.latest().await?.into_iter().map(|listed| listed.id).collect())
    }

    /// A page of sessions, the latest first. It is the last if it has fewer than the query's limit. Those of sub-agents
    /// are left out. On SQLite and Postgres it reads no journal. A session whose run begins or ends while you page
    /// moves to the first page.
    ///
    /// ```
    /// # use grump_core as grump;
    /// # use grump::*;
    /// # async fn example(sessions: Sessions) -> Result<(), SessionError> {
    /// let query = SessionQuery::default().scope(Scope::global().for_user("42")).limit(20);
    /// let first = sessions.page(&query).await?;
    /// if let Some(last) = first.last() {
    ///     let second = sessions.page(&query.after(last)).await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn page(&self, query: &SessionQuery) -> Result<Vec<SessionSummary>, SessionError> {
        let mut asked = query.clone();
        if asked.status == Some(SessionStatus::Running) {
            asked.status = Some(SessionStatus::Interrupted);
        }
        let mut page = Vec::new();
        loop {
            let stored = self.0.summaries(&asked).await?;
            let is_last = stored.len() < asked.limit;
            if let Some(last) = stored.last() {
                // Each turn asks for more, so a store with no index is read only a few times.
                asked = asked.after(last).limit(stored.len().saturating_mul(2));
            }
            for mut session in stored.into_iter().filter(|session| !session.is_of_sub_agent()) {
                if session.status == SessionStatus::Interrupted && self.0.is_claimed(&session.id).await? {
                    session.status = SessionStatus::Running;
                }
                if query.status.is_none_or(|status| status == session.status) && page.len() < query.limit {
                    page.push(session);
                }
            }
            if is_last || page.len() == query.limit {
                return Ok(page);
            }
        }
    }

    /// The sessions that have calls waiting for a decision or a result, the most recently written first.
    ///
    /// One that is damaged or newer than this library cannot be decided, and is left out. [`get`](Self::get) says why.
    pub async fn waiting(&self) -> Result<Vec<Session>, SessionError> {
        self.with_open_calls(|session| !session.pending.is_empty() || !session.awaited.is_empty()).await
    }

    /// The sessions that have been answered and not yet [resumed](crate::Agent::resume), the most recently written
    /// first. One is left out while what was approved stands behind a call that still waits.
    pub async fn ready(&self) -> Result<Vec<Session>, SessionError> {
        self.with_open_calls(|session| session.is_ready).await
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
            let Some(round) = state.round_of(&call_id) else { continue };
            let may_go_on = session.status != SessionStatus::Running && (!round.is_parked || state.mode == Mode::Build);
            session.is_ready |= child.is_ready && may_go_on;
            session.pending.extend(child.pending);
            session.awaited.extend(child.awaited);
        }
        Ok(session)
    }

    /// Decides a call that waits. It takes effect when the session is [resumed](crate::Agent::resume).
    ///
    /// The decision is bound to `request`: if the call no longer waits with just that preview and scope, this is an error.
    pub async fn decide(&self, request: &ApprovalRequest, decision: Decision) -> Result<(), SessionError> {
        if let Decision::Edit(arguments) = &decision {
            check_shape(arguments)
                .map_err(|problem| SessionError::Invalid(format!("the edit is refused. {problem}")))?;
        }
        let mut held = self.hold(&request.session).await?;
        // A request that was saved by the first release has no scope.
        let is_own = request.scope.is_default() || request.scope == held.top.scope;
        if !is_own || !held.top.pending.contains(request) {
            let problem = format!(
                "the call {:?} was decided already, or has changed; look at the session again",
                request.call_id
            );
            return Err(SessionError::Invalid(problem));
        }
        held.claim.append(&entry(Fact::deciding(request.clone(), decision))).await
    }

    /// Gives a call that [waits for one](crate::ToolOutput::later) its result. The model gets it when the session is
    /// [resumed](crate::Agent::resume). The two ids are those of the [`AwaitedCall`](crate::AwaitedCall), which the tool
    /// also had in its [context](crate::ToolContext).
    ///
    /// Only the first result counts; another is [invalid](SessionError::Invalid). While a run holds the session, as it
    /// does for a moment after the tool returns, it is [busy](SessionError::Busy): try again.
    ///
    /// ```
    /// # use grump_core as grump;
    /// # async fn example(sessions: grump::Sessions, agent: grump::Agent) -> Result<(), Box<dyn std::error::Error>> {
    /// let report = agent.run("Where am I?").session("chat").await?;
    /// for call in &report.awaited {
    ///     sessions.supply(&call.session, &call.call_id, Ok("Oslo".into())).await?;
    /// }
    /// agent.resume("chat").await?;
    /// # Ok(()) }
    /// ```
    pub async fn supply(
        &self,
        session: &str,
        call_id: &str,
        result: Result<ToolOutput, ToolError>,
    ) -> Result<(), SessionError> {
        let mut held = self.hold(session).await?;
        let Some(awaited) = held.top.awaited.iter().find(|call| call.session == session && call.call_id == call_id)
        else {
            let problem = format!("the call {call_id:?} does not wait for a result; it may have one, or be closed");
            return Err(SessionError::Invalid(problem));
        };
        let call = ToolCall::new(call_id, &awaited.tool, "");
        let mut result = match result {
            Ok(output) if output.comes_later => {
                return Err(SessionError::Invalid("a supplied result cannot be `ToolOutput::later`".to_owned()));
            }
            Ok(output) => ToolResult::success(&call, output),
            Err(error) => ToolResult::of_error(&call, error),
        };
        result.drop_unreadable_data();
        let known = if result.attachments.is_empty() { Files::default() } else { self.read(session).await?.1.files };
        let mut supplied = Fact::Supplied(Box::new(result));
        known.leave_out_known(&mut supplied);
        held.claim.append(&entry(supplied)).await
    }

    /// Starts a new session, named `to` or else at random, from the history of another, and gives its id.
    ///
    /// Calls that have no result yet are closed in the copy, so that none can run in both.
    pub async fn fork(&self, from: &str, to: Option<&str>) -> Result<String, SessionError> {
        let to = to.map_or_else(new_session_id, str::to_owned);
        check_session_id(&to).map_err(|problem| SessionError::Invalid(problem.to_owned()))?;
        let (session, mut state, _) = self.read(from).await?;
        let outcome = state.outcome.filter(|ended| *ended != Outcome::Paused && state.open_calls().next().is_none());
        let open: Vec<_> = state.open_calls().map(|(call, _)| call.clone()).collect();
        let mut late_results: Vec<_> = session.late_results.into_values().collect();
        for call in open {
            let finished = FinishedCall::of_loop(&call, ResultKind::Interrupted, prompts::FORKED);
            if state.round_of(&call.id).is_some_and(|round| round.is_parked) {
                late_results.push(finished.result.clone());
            }
            state.apply(state.finishing(&call, finished));
        }

        let mut claim = self.0.claim(&to).await?;
        if !self.0.load(&to).await?.is_empty() {
            return Err(SessionError::Invalid(format!("there is a session {to:?} already; choose another id")));
        }
        let mut forked = Fact::Forked(Box::new(state.into_fork(from, late_results)));
        Files::default().leave_out_known(&mut forked);
        claim.append(&entry(forked)).await?;
        let outcome = outcome.unwrap_or(Outcome::Stopped);
        claim.append(&entry(Fact::RunEnded { outcome, has_parked_calls: false })).await?;
        Ok(to)
    }

    /// The whole journal, as one versioned JSON value a line. One that is damaged can be [rescued](Self::rescue).
    pub async fn export(&self, id: &str) -> Result<String, SessionError> {
        let entries = Some(self.0.load(id).await?).filter(|entries| !entries.is_empty());
        entries.ok_or_else(|| not_found(id))?.iter().map(|entry| Ok(entry.encode()? + "\n")).collect()
    }

    /// Each line of the [export](Self::export), without its line break, or why that entry cannot be read.
    pub async fn rescue(&self, id: &str) -> Result<Vec<Result<String, SessionError>>, SessionError> {
        let entries = Some(self.0.load_each(id).await?).filter(|entries| !entries.is_empty());
        Ok(entries.ok_or_else(|| not_found(id))?.into_iter().map(|entry| entry?.encode()).collect())
    }

    /// Erases a session and those of its sub-agents. One that is running is [busy](SessionError::Busy).
    pub async fn delete(&self, id: &str) -> Result<(), SessionError> {
        let ids: BTreeSet<_> = self.0.list().await?.into_iter().map(|listed| listed.id).collect();
        if !ids.contains(id) {
            return Err(not_found(id));
        }
        self.delete_family(id, &ids).await
    }

    /// Erases every session whose scope this one [contains](Scope::contains), and says how many there were.
    ///
    /// If one is running, the others are erased and then it is [busy](SessionError::Busy).
    pub async fn delete_all(&self, scope: &Scope) -> Result<usize, SessionError> {
        let sessions = self.0.summaries(&SessionQuery::default().scope(scope.clone()).limit(usize::MAX)).await?;
        let ids: BTreeSet<_> = sessions.into_iter().map(|session| session.id).collect();
        let mut busy = None;
        let mut count = 0;
        for id in &ids {
            let top = id.split_once(CHILD_SEPARATOR).map(|(top, _)| top);
            if top.is_some_and(|top| ids.contains(top)) {
                continue;
            }
            match self.delete_family(id, &ids).await {
                Err(error @ SessionError::Busy(_)) => busy = Some(error),
                deleted => deleted?,
            }
            count += usize::from(top.is_none());
        }
        self.0.scrub().await?;
        busy.map_or(Ok(count), Err)
    }

    /// Reads a session's events from its start, while a run in any process adds to them.
    pub fn follow(&self, id: impl Into<String>) -> Follower {
        Follower::new(self.0.clone(), id.into())
    }

    async fn delete_family(&self, id: &str, ids: &BTreeSet<String>) -> Result<(), SessionError> {
        // Sub-agents go first: any that were left would be taken up by a new session under the same id.
        let claim = self.0.claim(id).await?;
        let children = child_session(id, "");
        let later = ids.range(children.clone()..);
        for child in Vec::from_iter(later.take_while(|known| known.starts_with(&children))) {
            self.0.delete(child).await?;
        }
        drop(claim);
        self.0.delete(id).await
    }

    async fn with_open_calls(&self, is_wanted: fn(&Session) -> bool) -> Result<Vec<Session>, SessionError> {
        let mut wanted = Vec::new();
        for ListedSession { id, last } in self.latest().await? {
            let Ok(last) = last else { continue };
            if let Fact::RunEnded { outcome: Outcome::Completed | Outcome::Cancelled, has_parked_calls: false } =
                last.fact
            {
                continue;
            }
            match self.get(&id).await {
                Ok(session) if is_wanted(&session) => wanted.push(session),
                Ok(_) | Err(SessionError::NotFound(_) | SessionError::Damaged(_) | SessionError::NewerVersion(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(wanted)
    }

    /// Takes the right to answer a call of `session`.
    async fn hold(&self, session: &str) -> Result<Held, SessionError> {
        // A sub-agent runs only inside its top session, which may be running or may have moved on without it.
        let top = session.split_once(CHILD_SEPARATOR).map(|(top, _)| top);
        let _top_claim = match top {
            Some(top) => Some(self.0.claim(top).await?),
            None => None,
        };
        let claim = self.0.claim(session).await?;
        Ok(Held { top: self.get(top.unwrap_or(session)).await?, claim, _top_claim })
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

struct Held {
    top: Session,
    claim: Box<dyn Claim>,
    _top_claim: Option<Box<dyn Claim>>,
}

pub(super) fn entry(fact: Fact) -> Entry {
    Entry::new(Timestamp::now(), fact)
}

pub(super) fn not_found(id: &str) -> SessionError {
    SessionError::NotFound(id.to_owned())
}
