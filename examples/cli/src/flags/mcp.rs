//! The flags that add MCP servers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use grump::tools::mcp::McpServer;
use grump::tools::terminal::TerminalApprover;
use grump::{AgentBuilder, Provider, Session, Tool};

use crate::flags::remembered::{Address, Remembered};
use crate::status::UsageError;
use crate::terminal::output;

const WITHHELD: &str = "an MCP server of this session was not stored, since it may name a key; give --mcp again";

#[derive(clap::Args, Clone)]
pub struct McpFlags {
    /// Also offer the tools of this MCP server: a command line or a URL. Repeatable
    #[arg(long, value_name = "COMMAND")]
    mcp: Vec<String>,
    /// Where the servers start, if not in the current folder.
    #[arg(skip)]
    folder: Option<PathBuf>,
}

/// The servers, once they are connected.
pub struct Servers(Vec<Arc<dyn Tool>>);

impl McpFlags {
    /// Takes the session's servers, unless others were named.
    pub fn resume(&mut self, earlier: Remembered, session: &Session) -> Result<()> {
        if !self.mcp.is_empty() {
            return Ok(());
        }
        self.folder = earlier.folder.filter(|folder| folder.is_dir());
        for server in earlier.mcp {
            match server {
                Address::Kept(server) => self.mcp.push(server),
                Address::Withheld if session.is_ready || !session.pending.is_empty() => {
                    return Err(UsageError(format!("{WITHHELD}, or --forget-flags to go on without it")).into());
                }
                Address::Withheld => output::warning(WITHHELD),
            }
        }
        Ok(())
    }

    /// Fills only the fields about servers.
    pub fn to_remember(&self) -> Remembered {
        let folder = self.folder.clone().or_else(|| std::env::current_dir().ok());
        let address = |server: &String| Address::of_mcp_server(server, folder.as_deref().unwrap_or(Path::new("")));
        Remembered {
            mcp: self.mcp.iter().map(address).collect(),
            // JSON holds only a path that is text.
            folder: folder.filter(|folder| !self.mcp.is_empty() && folder.to_str().is_some()),
            ..Remembered::default()
        }
    }

    pub async fn connect(&self, _workspace: &Path, _terminal: Option<TerminalApprover>) -> Result<Servers> {
        let mut servers = Vec::new();
        for text in &self.mcp {
            let server = McpServer::parse(text).map_err(|error| UsageError(error.to_string()))?;
            servers.push(match &self.folder {
                Some(folder) => server.current_dir(folder),
                None => server,
            });
        }
        Ok(Servers(McpServer::connect_all(servers).await?))
    }
}

impl Servers {
    pub fn tool_names(&self) -> Vec<String> {
        self.0.iter().map(|tool| tool.spec().name.clone()).collect()
    }

    pub fn add_to<P: Provider>(self, agent: AgentBuilder<P>) -> AgentBuilder<P> {
        agent.tools(self.0)
    }
}
