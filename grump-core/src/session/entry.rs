//! The journal's stored format.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Fact, SessionStatus, legacy};
use crate::{Scope, SessionError, Timestamp};

pub(super) const VERSION: u32 = 2;

/// One record of a session's journal. One of an earlier version is brought up to date as it is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredEntry")]
pub struct Entry {
    version: u32,
    at: Timestamp,
    pub(crate) fact: Fact,
}

#[derive(Deserialize)]
struct StoredEntry {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    at: Timestamp,
    fact: Fact,
}

impl From<StoredEntry> for Entry {
    fn from(mut stored: StoredEntry) -> Self {
        if stored.version < VERSION {
            legacy::upgrade(&mut stored.fact);
        }
        Self::new(stored.at, stored.fact)
    }
}

/// For a store that keeps entries as JSON values, and so does not call [`Entry::decode`].
fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        version if version > VERSION => Err(serde::de::Error::custom(SessionError::NewerVersion(version))),
        version => Ok(version),
    }
}

impl Entry {
    pub(crate) fn new(at: Timestamp, fact: Fact) -> Self {
        Self { version: VERSION, at, fact }
    }

    /// When it was written.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// The session's scope, if this is its first entry.
    pub fn scope(&self) -> Option<&Scope> {
        match &self.fact {
            Fact::Prompt { opening, .. } => opening.as_ref().map(|opening| &opening.scope),
            Fact::Forked(fork) => Some(&fork.scope),
            _ => None,
        }
    }

    /// Where a session stands that has this as its last entry and no claim, unless the entry leaves that as it was.
    pub fn status(&self) -> Option<SessionStatus> {
        match self.fact {
            Fact::Decided { .. } | Fact::Supplied(_) => None,
            Fact::RunEnded { outcome, .. } => Some(SessionStatus::Ended(outcome)),
            Fact::Rewound(ref rewound) => Some(SessionStatus::Ended(rewound.outcome)),
            Fact::RewindUndone { outcome: Some(outcome) } => Some(SessionStatus::Ended(outcome)),
            _ => Some(SessionStatus::Interrupted),
        }
    }

    /// The entry as one line of JSON, which names its format version.
    pub fn encode(&self) -> Result<String, SessionError> {
        serde_json::to_string(self).map_err(|error| SessionError::Storage(error.to_string()))
    }

    /// Reads what [`encode`](Self::encode) wrote, in this version of grump or an earlier one.
    pub fn decode(line: &str) -> Result<Self, SessionError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let damaged = |error: serde_json::Error| SessionError::Damaged(format!("{:.200}", error.to_string()));
        match serde_json::from_str::<Header>(line).map_err(damaged)?.version {
            version if version > VERSION => Err(SessionError::NewerVersion(version)),
            _ => serde_json::from_str(line).map_err(damaged),
        }
    }
}
