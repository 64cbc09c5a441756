//! Memory and sessions in a Postgres database, which many machines may share.

mod address;
mod claim;
mod connections;
mod error;
mod memory;
mod migrations;
mod sessions;
mod tls;

use std::fmt;
use std::sync::Arc;

use connections::Connections;
pub use error::PostgresError;
use grump_core::SessionStore;
use sha2::{Digest, Sha256};

use crate::Memory;
use crate::backend::Backend;

/// A Postgres database, of version 14 or later, that keeps memory and sessions. Clones share a pool of connections.
///
/// ```no_run
/// # mod grump { pub use {grump_core::*, grump_memory as memory}; }
/// use grump::{Agent, ScriptedProvider};
/// use grump::memory::Postgres;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let postgres = Postgres::connect("postgres://grump@db.example.com/agents?sslmode=verify-full").await?;
/// let agent = Agent::builder(ScriptedProvider::new().text("Noted."))
///     .memory(postgres.memory())
///     .sessions(postgres.sessions())
///     .build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Postgres(Arc<Connections>);

impl Postgres {
    /// Connects, and creates or upgrades the tables in the schema `grump`. Many processes may do so at once.
    ///
    /// The URL is `postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE&…`. As in `psql`, `sslmode` is `disable`,
    /// `prefer` (the default), `require`, `verify-ca` or `verify-full`, and `sslrootcert` is a PEM file or `system`.
    /// `pool_size` (8) limits the pool. The password appears in no error.
    pub async fn connect(url: &str) -> Result<Self, PostgresError> {
        let connections = Connections::new(address::Address::parse(url)?).await?;
        migrations::upgrade(&connections).await?;
        Ok(Self(Arc::new(connections)))
    }

    /// The memory in this database. With an embedder it needs the pgvector extension.
    pub fn memory(&self) -> Memory {
        Memory::new(self.backend())
    }

    /// What keeps the records of [`memory`](Self::memory).
    pub fn backend(&self) -> impl Backend + Clone + fmt::Debug + use<> {
        memory::Records::new(self.clone())
    }

    /// The sessions in this database.
    ///
    /// Each claim has a connection of its own, outside the pool. If that is lost, the session is free and the claim
    /// can never append again.
    pub fn sessions(&self) -> impl SessionStore + Clone + fmt::Debug + use<> {
        sessions::Journals(self.clone())
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").field("at", &self.0.place).finish_non_exhaustive()
    }
}

/// Stands for a name in an index, which can hold neither NUL nor a long text. `within` is empty or another digest.
fn digest(within: &[u8], name: &str) -> [u8; 16] {
    let hash = Sha256::new().chain_update(within).chain_update(name).finalize();
    std::array::from_fn(|position| hash[position])
}

/// The first half of a digest.
fn half(digest: [u8; 16]) -> u64 {
    (u128::from_be_bytes(digest) >> 64) as u64
}
