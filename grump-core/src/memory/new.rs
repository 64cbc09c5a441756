//! What a store is given.

use serde::{Deserialize, Serialize};

use crate::{Scope, Timestamp};

/// Something to remember.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NewMemory {
    /// The fact.
    pub text: String,
    /// Who may recall it.
    pub scope: Scope,
    /// When it was learned.
    pub at: Timestamp,
    /// The session that it came from. This does not limit who recalls it; the scope does.
    pub session: Option<String>,
    /// An id of your own, unique in the scope. With none, the store makes one.
    pub id: Option<String>,
    /// How much it matters, from 0 to 1. With none, the store estimates that.
    pub salience: Option<f64>,
    /// Whether it stays however old and unused it gets.
    pub pinned: bool,
    /// Whether it is the note that a finished run leaves, rather than a single fact.
    pub is_run_note: bool,
    /// Who it comes from.
    pub origin: MemoryOrigin,
    /// Whether it is a standing [rule](Self::rule).
    pub is_rule: bool,
    /// The ids of memories in the same scope that no longer hold because of it.
    pub replaces: Vec<String>,
    /// Which of its session's prompts it came from, from 1 and counting those that were rewound. 0 is none.
    #[doc(hidden)]
    pub prompt_number: u32,
}

/// Where a memory came from. The model is told, so that it can weigh one against another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryOrigin {
    /// A person, or the host program.
    User,
    /// The model.
    Model,
    /// The note that a finished run left.
    RunNote,
    /// A passage of a document.
    Document,
}

impl NewMemory {
    /// A memory of now, in the default scope.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            scope: Scope::default(),
            at: Timestamp::now(),
            session: None,
            id: None,
            salience: None,
            pinned: false,
            is_run_note: false,
            origin: MemoryOrigin::User,
            is_rule: false,
            replaces: Vec::new(),
            prompt_number: 0,
        }
    }

    /// Sets who may recall it.
    #[must_use]
    pub fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// Sets when it was learned.
    #[must_use]
    pub fn at(self, at: Timestamp) -> Self {
        Self { at, ..self }
    }

    /// Sets the session that it came from.
    #[must_use]
    pub fn session(self, session: impl Into<String>) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    /// Sets an id of your own.
    #[must_use]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Sets how much it matters, from 0 to 1.
    #[must_use]
    pub fn salience(self, salience: f64) -> Self {
        Self { salience: Some(salience), ..self }
    }

    /// Makes it stay however old and unused it gets.
    #[must_use]
    pub fn pinned(self) -> Self {
        Self { pinned: true, ..self }
    }

    /// Makes it a standing rule, which is recalled whatever the query, and which the model is told to follow.
    #[must_use]
    pub fn rule(self) -> Self {
        Self { is_rule: true, ..self }
    }
}
