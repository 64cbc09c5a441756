//! How a scope, and the names in it, appear in the indexes.

use grump_core::Scope;

use crate::backend::scope_name;
use crate::digest::{digest, half};

/// A scope's digest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ScopeKey(pub(super) [u8; 16]);

impl ScopeKey {
    pub(super) fn of(scope: &Scope) -> Self {
        Self(digest(&[], &scope_name(scope)))
    }

    /// The digest of an id or another name in this scope.
    pub(super) fn name(self, name: &str) -> Vec<u8> {
        digest(&self.0, name).into()
    }

    /// A key as the index holds it, apart from the same key in other scopes.
    pub(super) fn key(self, key: &str) -> i64 {
        half(digest(&self.0, key)).cast_signed()
    }
}
