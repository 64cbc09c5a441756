//! Sessions: an append-only journal, and the state that it folds into.

mod awaited;
mod calls;
mod deltas;
mod entry;
pub(crate) mod events;
mod fact;
mod files;
mod follow;
pub(crate) mod journals;
#[doc(hidden)]
pub mod legacy;
mod manage;
mod non_answer;
mod page;
mod repetition;
#[doc(hidden)]
pub mod rewind;
pub(crate) mod round;
mod spending;
mod state;
mod timeline;
mod try_approver;
mod view;

use std::hash::{BuildHasher, RandomState};

use async_trait::async_trait;
use auto_impl::auto_impl;
use serde::{Deserialize, Serialize};

pub use awaited::AwaitedCall;
pub(crate) use calls::{CallState, Round};
pub(crate) use deltas::Deltas;
pub use entry::Entry;
pub(crate) use fact::{
    AgentPath, Fact, FinishedCall, Fork, HandOff, History, Offer, Opening, Overrides, OwnCode, Refusal, Reply, Rewound,
    Setup,
};
pub use follow::Follower;
pub use manage::Sessions;
pub(crate) use non_answer::NonAnswer;
pub use page::{SessionQuery, SessionSummary};
pub(crate) use spending::Spending;
pub(crate) use state::{Next, State};
pub use try_approver::ChangedDecision;
pub use view::{Session, SessionStatus};

/// Joins a session's id and a call's into the id of a sub-agent's session.
const CHILD_SEPARATOR: &str = " > ";

pub(crate) fn new_session_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

pub(crate) fn child_session(parent: &str, call_id: &str) -> String {
    format!("{parent}{CHILD_SEPARATOR}{call_id}")
}

/// Whether `session` is that of the sub-agent on this call, or of one below it.
fn is_in_child(session: &str, parent: &str, call_id: &str) -> bool {
    let below = session.strip_prefix(&child_session(parent, call_id));
    below.is_some_and(|rest| rest.is_empty() || rest.starts_with(CHILD_SEPARATOR))
}

pub(crate) fn check_session_id(id: &str) -> Result<(), &'static str> {
    match id {
        _ if id.trim().is_empty() => Err("the session id is empty; give one, or leave it out to have one made"),
        // One that ends in " >" would hold the separator too early once a call's id is joined to it.
        _ if format!("{id} ").contains(CHILD_SEPARATOR) => {
            Err("\" > \" in a session id is kept for sub-agents; choose another id")
        }
        _ => Ok(()),
    }
}

/// Keeps journals, so that a session outlives its run and its process.
///
/// `grump-memory` has stores in memory, on SQLite and on Postgres.
///
/// A store treats an [`Entry`] as text: it keeps [`Entry::encode`] and gives back [`Entry::decode`]. Test yours with
/// [`check_sessions`](crate::conformance::check_sessions).
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait SessionStore: Send + Sync {
    /// A session's entries in order, or none if there is no such session. It needs no claim.
    async fn load(&self, session: &str) -> Result<Vec<Entry>, SessionError>;

    /// Takes the sole right to append to a session, or fails at once with [`SessionError::Busy`].
    ///
    /// The right must free itself when the claim is dropped and when its process dies.
    async fn claim(&self, session: &str) -> Result<Box<dyn Claim>, SessionError>;

    /// Whether anyone holds the session's claim. Asking must never make a claim fail.
    async fn is_claimed(&self, session: &str) -> Result<bool, SessionError>;

    /// Each session that has any entries, in any order.
    async fn list(&self) -> Result<Vec<ListedSession>, SessionError>;

    /// Erases a session's entries, if it has any, or fails with [`SessionError::Busy`] while it is claimed.
    async fn delete(&self, session: &str) -> Result<(), SessionError>;

    /// A session's entries after the first `count`. Override this to make following a long session cheap.
    async fn load_after(&self, session: &str, count: usize) -> Result<Vec<Entry>, SessionError> {
        Ok(self.load(session).await?.into_iter().skip(count).collect())
    }

    /// Each of a session's entries, or why it cannot be read. Override this so that one damaged entry hides no other.
    async fn load_each(&self, session: &str) -> Result<Vec<Result<Entry, SessionError>>, SessionError> {
        match self.load(session).await {
            Err(error @ SessionError::Damaged(_)) => Ok(vec![Err(error)]),
            entries => Ok(entries?.into_iter().map(Ok).collect()),
        }
    }

    /// The sessions that `query` asks for, by [`changed`](SessionSummary::changed) and then id, both descending. It
    /// takes no notice of claims, so none is [running](SessionStatus::Running).
    ///
    /// By default it reads every journal. Override it with an index, kept from each entry's [`scope`](Entry::scope) and
    /// [`status`](Entry::status).
    async fn summaries(&self, query: &SessionQuery) -> Result<Vec<SessionSummary>, SessionError> {
        let mut sessions = Vec::new();
        for ListedSession { id, .. } in self.list().await? {
            let entries = match self.load_each(&id).await {
                Err(SessionError::NewerVersion(_)) => Vec::new(),
                entries => entries?,
            };
            sessions.push(SessionSummary::of(id, entries.iter().flatten()));
        }
        Ok(query.select(sessions))
    }

    /// Clears the storage of any bytes that deleted sessions have left. It may be slow. By default it does nothing.
    async fn scrub(&self) -> Result<(), SessionError> {
        Ok(())
    }
}

/// A session in a store's [list](SessionStore::list).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListedSession {
    /// Its id.
    pub id: String,
    /// Its last entry, or why that cannot be read. So one damaged session does not hide the others.
    pub last: Result<Entry, SessionError>,
}

impl ListedSession {
    /// The session `id`, with what [`Entry::decode`] makes of its last entry.
    pub fn new(id: impl Into<String>, last: Result<Entry, SessionError>) -> Self {
        Self { id: id.into(), last }
    }
}

/// The sole right to append to one session.
#[async_trait]
pub trait Claim: Send {
    /// Adds an entry. Once this returns, the entry must survive the death of the process.
    async fn append(&mut self, entry: &Entry) -> Result<(), SessionError>;
}

#[async_trait]
impl<T: Claim + ?Sized> Claim for Box<T> {
    async fn append(&mut self, entry: &Entry) -> Result<(), SessionError> {
        (**self).append(entry).await
    }
}

/// Why a session cannot be read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SessionError {
    /// Another run holds the claim on the session with this id.
    #[error("the session {0:?} is busy in another run; wait for that to end, or use another session")]
    Busy(String),
    /// No session has this id.
    #[error("there is no session {0:?}")]
    NotFound(String),
    /// What was asked of a session cannot be done, for this reason.
    #[error("{0}")]
    Invalid(String),
    /// The journal has this format version, which is newer than this library.
    #[error("the journal has format version {0}, and this grump reads up to {max}; upgrade grump", max = entry::VERSION)]
    NewerVersion(u32),
    /// An entry cannot be read, for this reason.
    #[error("the journal is damaged: {0}; rescue what is sound with an export, and delete the session")]
    Damaged(String),
    /// The storage failed, for this reason.
    #[error("the session store failed: {0}")]
    Storage(String),
}
