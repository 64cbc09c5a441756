//! The tools of any [Model Context Protocol](https://modelcontextprotocol.io) server, over stdio or streamable HTTP.
//!
//! ```no_run
//! # mod grump { pub use {grump_core::*, grump_tools as tools}; }
//! use grump::{Agent, ScriptedProvider};
//! use grump::tools::mcp::{McpServer, McpServers};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = McpServer::parse("npx -y @modelcontextprotocol/server-everything")?.read_only(["echo"]);
//! let servers = McpServers::connect([server]).await?;
//! let agent = servers.add_to(Agent::builder(ScriptedProvider::new())).build()?;
//! # Ok(()) }
//! ```
//!
//! - Servers of the revision 2026-07-28 work, and so do those of the earlier ones.
//! - A tool is named `{label}__{tool}`. Where providers would refuse that, it is cleaned, cut and given a hash.
//! - A tool is mutating unless you list it in [`McpServer::read_only`]. The server's own hints are ignored.
//! - A message from the server may have 16 MiB; the model sees 50,000 bytes of a result's text and 8 of its pictures.
//! - If the server exits, its calls fail and the next call starts it again. A call that may have run is never resent.
//! - A command ends, with its process group, when its last tool is dropped or at [`stop_all`]. It runs in no sandbox.

mod child;
mod client;
mod connect;
mod connection;
mod error;
mod field;
mod handshake;
mod http;
mod launch;
mod link;
mod listing;
mod names;
mod oauth;
mod offer;
mod output;
mod post;
mod questions;
mod resources;
mod server;
mod servers;
mod session;
mod tool;
mod tool_list;
mod url;

pub use child::stop_all;
pub use error::McpError;
pub use oauth::OAuth;
pub use server::McpServer;
pub use servers::McpServers;
