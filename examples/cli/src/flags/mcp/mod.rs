//! The flags that add MCP servers.

mod given;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use grump::tools::mcp::{McpError, McpServer, McpServers, OAuth};
use grump::tools::terminal::TerminalApprover;
use grump::{AgentBuilder, Provider, Session};

use self::given::{Given, GivenServers};
use crate::flags::remembered::{Address, Remembered};
use crate::home::Home;
use crate::status::UsageError;
use crate::terminal::{input, output};

const WITHHELD: &str = "an MCP server of this session was not stored, since it may name a key; give --mcp again";
/// In the data folder.
const TOKENS: &str = "mcp-tokens";

#[derive(clap::Args, Clone)]
pub struct McpFlags {
    #[command(flatten)]
    servers: GivenServers,
    /// If an MCP server wants a sign-in, print its address and wait, even with no terminal
    #[arg(long)]
    mcp_sign_in: bool,
    /// Where the servers' commands were written, if not in the current folder.
    #[arg(skip)]
    folder: Option<PathBuf>,
}

/// The servers, once they are connected. Clones share the connections.
#[derive(Clone)]
pub struct Servers {
    servers: McpServers,
    tool_names: Vec<String>,
}

impl McpFlags {
    /// Takes the session's servers, unless others were named.
    pub fn resume(&mut self, earlier: Remembered, session: &Session) -> Result<()> {
        if !self.servers.0.is_empty() {
            return Ok(());
        }
        self.folder = earlier.folder.filter(|folder| folder.is_dir());
        let mut variables = earlier.mcp_variables.into_iter();
        for server in earlier.mcp {
            let variables = variables.next().unwrap_or_default();
            match server {
                Address::Kept(text) => self.servers.0.push(Given { text, variables }),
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
        let (servers, folder) = (&self.servers.0, self.folder());
        let address = |given: &Given| Address::of_mcp_server(&given.text, folder.as_deref().unwrap_or(Path::new("")));
        let has_variables = servers.iter().any(|given| !given.variables.is_empty());
        Remembered {
            mcp: servers.iter().map(address).collect(),
            mcp_variables: servers.iter().filter(|_| has_variables).map(|given| given.variables.clone()).collect(),
            // JSON holds only a path that is text.
            folder: folder.filter(|folder| !servers.is_empty() && folder.to_str().is_some()),
            ..Remembered::default()
        }
    }

    fn folder(&self) -> Option<PathBuf> {
        self.folder.clone().or_else(|| std::env::current_dir().ok())
    }

    /// The servers may ask the user things at `terminal`.
    pub async fn connect(&self, workspace: &Path, terminal: Option<TerminalApprover>) -> Result<Servers> {
        let folder = self.folder().unwrap_or_else(|| workspace.to_owned());
        let mut servers = Vec::new();
        for given in &self.servers.0 {
            let mut server = given.server()?.start_in(workspace, &folder);
            if server.url().is_some() && given.variables.token.is_none() {
                server = server.oauth(self.oauth()?);
            }
            if let Some(terminal) = terminal.clone().filter(|_| input::is_interactive()) {
                server = asking(server, terminal);
            }
            servers.push(server);
        }
        let servers = match McpServers::connect(servers).await {
            Err(error @ McpError::SignIn { .. }) if self.can_sign_in() => bail!("{error}; or give --mcp-token-env"),
            Err(error @ McpError::SignIn { .. }) => {
                bail!("{error}; run this once at a terminal or with --mcp-sign-in, or give --mcp-token-env")
            }
            connected => connected?,
        };
        let tool_names = servers.tools().await.iter().map(|tool| tool.spec().name.clone()).collect();
        Ok(Servers { servers, tool_names })
    }

    fn can_sign_in(&self) -> bool {
        self.mcp_sign_in || input::is_interactive()
    }

    fn oauth(&self) -> Result<OAuth> {
        let show = |address: &str| output::note(format_args!("An MCP server wants you to sign in. Open {address}"));
        let oauth = if self.can_sign_in() { OAuth::in_browser(show) } else { OAuth::unattended() };
        Ok(oauth.keep_in(Home::open()?.path().join(TOKENS)))
    }
}

fn asking(server: McpServer, terminal: TerminalApprover) -> McpServer {
    server.ask_user(move |question| {
        let terminal = terminal.clone();
        async move { terminal.ask(&question).await }
    })
}

impl Servers {
    /// Those that they had at the start.
    pub fn tool_names(&self) -> Vec<String> {
        self.tool_names.clone()
    }

    pub fn add_to<P: Provider>(self, agent: AgentBuilder<P>) -> AgentBuilder<P> {
        self.servers.add_to(agent)
    }
}
