//! Memory and session stores for grump.
//!
//! [`Memory`] keeps what an agent learns, and recalls it in later sessions. [`SqliteSessions`] and
//! [`InMemorySessions`] keep journals, so that a session can be continued. All need a tokio runtime.
//!
//! ```
//! # mod grump { pub use {grump_core::*, grump_memory as memory}; }
//! use grump::{Agent, ScriptedProvider};
//! use grump::memory::{Memory, SqliteSessions};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let temporary = tempfile::tempdir()?;
//! # let folder = temporary.path();
//! let agent = Agent::builder(ScriptedProvider::new().text("Noted."))
//!     .memory(Memory::open(folder.join("memory.db")).await?)
//!     .sessions(SqliteSessions::open(folder.join("sessions.db")).await?)
//!     .build()?;
//! agent.run("We deploy on Thursdays.").session("planning").await?;
//! # Ok(()) }
//! ```

pub mod backend;
mod digest;
mod erase;
mod files;
#[cfg(feature = "local-embedder")]
mod local_embedder;
mod math;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod record;
mod sessions;
mod sqlite_file;
mod sqlite_group;
#[cfg(target_os = "linux")]
mod sqlite_guard;
mod terms;
mod tokens;
mod work;

pub use erase::{EraseError, Erased, erase_owner};
#[cfg(feature = "local-embedder")]
pub use local_embedder::LocalEmbedder;
#[doc(hidden)]
pub use memory::StatusChange;
#[cfg(feature = "documents")]
pub use memory::{Documents, Synced};
pub use memory::{Imported, Memory, Settings};
#[cfg(feature = "postgres")]
pub use postgres::{Postgres, PostgresError};
pub use record::{MemoryStatus, StoredMemory};
pub use sessions::{InMemorySessions, SqliteSessions};
