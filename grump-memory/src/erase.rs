//! Erasing all that is stored of someone.

use grump_core::{MemoryError, Scope, SessionError, Sessions};

use crate::Memory;

/// How much [`erase_owner`] erased.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Erased {
    /// The sessions, not counting those of their sub-agents.
    pub sessions: usize,
    /// The memories, live or not.
    pub memories: usize,
}

/// Why [`erase_owner`] did not finish. Calling it again erases what is left.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EraseError {
    /// The scope names nobody.
    #[error("the scope has no user and no tenant; give one, as in `Scope::global().for_user(id)`")]
    NoOwner,
    /// The scope names a project or a session, so it is only a part of what its owner has.
    #[error(
        "the scope has a project or a session; start from `Scope::global()`, or use `Memory::forget_all` for one project"
    )]
    TooNarrow,
    /// A session could not be erased. One that is running is [busy](SessionError::Busy): stop its run first.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The memories could not be erased.
    #[error(transparent)]
    Memory(#[from] MemoryError),
}

/// Erases every session and memory whose scope `owner` [contains](Scope::contains): all of a user, or all of a tenant
/// with its users. Their names go too.
///
/// SQLite writes its files anew, which takes time in proportion to them. While another program is reading one, the
/// old bytes stay until this store is next used or the file is next opened.
/// Postgres deletes the rows, and reuses their space after its next vacuum.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_memory as memory}; }
/// use grump::memory::{InMemorySessions, Memory, erase_owner};
/// use grump::{Scope, Sessions};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (sessions, memory) = (Sessions::new(InMemorySessions::new()), Memory::in_memory());
/// let erased = erase_owner(&Scope::global().for_tenant("7").for_user("42"), &sessions, &memory).await?;
/// assert_eq!(erased.sessions, 0);
/// # Ok(()) }
/// ```
pub async fn erase_owner(owner: &Scope, sessions: &Sessions, memory: &Memory) -> Result<Erased, EraseError> {
    if owner.user.is_none() && owner.tenant.is_none() {
        return Err(EraseError::NoOwner);
    }
    if owner.project.is_some() || owner.session.is_some() {
        return Err(EraseError::TooNarrow);
    }
    // Sessions go first, since a run that ends leaves a memory.
    let sessions = sessions.delete_all(owner).await;
    let memories = memory.erase_all_of(owner).await?;
    Ok(Erased { sessions: sessions?, memories })
}
