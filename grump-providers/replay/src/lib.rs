//! Recorded, replayed and synthetic model replies for testing grump agents.
//!
//! A [`Cassette`] wraps any provider or embedder. One model's recording answers for every other model, and each
//! reply's [`Source`](grump_core::Source) says whether it was live, exact, borrowed or synthetic.
//!
//! ```
//! # mod grump { pub use grump_core::*; pub mod providers { pub use grump_replay as replay; } }
//! use grump::{ModelInfo, Provider, Request, ScriptedProvider, Source};
//! use grump::providers::replay::{Cassette, CassetteMode};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (folder, request) = (tempfile::tempdir()?, Request::new("Say hello."));
//! let model = ScriptedProvider::new().text("Hello.");
//! Cassette::new(folder.path(), CassetteMode::Record).wrap(model).complete(&request).await?;
//!
//! let player = Cassette::new(folder.path(), CassetteMode::Replay).player(ModelInfo::new("any", "model"));
//! let reply = player.complete(&request).await?;
//! assert_eq!((reply.message.text().as_str(), reply.source), ("Hello.", Source::Borrowed));
//! # Ok(()) }
//! ```
//!
//! The content key hashes the messages, system text, tools, tool choice, output schema and sampling settings. The exact key
//! adds the model, effort and output limit. Both ignore grump's own words and tools, reasoning, opaque data, call
//! ids, JSON key order, the dates and ids of memories and commits, secrets, and the paths of the workspace and the
//! home folder.

mod cassette;
mod chain;
mod copy;
mod cuts;
mod difference;
mod embedder;
mod engine;
mod error;
mod failure;
mod file;
mod history;
mod ids;
mod index;
mod key;
mod miss;
mod mode;
mod provider;
mod recalled;
mod reply;
mod request;
mod schema;
mod scrub;
mod session;
mod synth;
mod tape;

pub use cassette::Cassette;
#[doc(hidden)]
pub use copy::{Tidied, Tidying};
pub use mode::{CassetteMode, ParseCassetteModeError};
pub use session::{ReplayError, SessionReplay};
