//! Signing in to a server. rmcp does the discovery, the registration and the exchanges.

mod login;
mod redirect;
mod store;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) use login::Login;

/// How to sign in to an MCP server that asks for it. Tokens are renewed without the user where the server allows.
///
/// ```no_run
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::tools::mcp::{McpServer, McpServers, OAuth};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let oauth = OAuth::in_browser(|address| eprintln!("Sign in at {address}")).keep_in("tokens");
/// let servers = McpServers::connect([McpServer::http("https://example.com/mcp").oauth(oauth)]).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    grant: Grant,
    folder: Option<PathBuf>,
    client: Option<Client>,
    metadata_url: Option<String>,
    issuer: Option<String>,
    port: u16,
}

type Show = dyn Fn(&str) + Send + Sync;

#[derive(Clone)]
enum Grant {
    Browser(Arc<Show>),
    Unattended,
    ClientCredentials { id: String, secret: String },
}

#[derive(Clone)]
struct Client {
    id: String,
    secret: Option<String>,
}

impl OAuth {
    /// The user signs in with a browser on this machine, within five minutes. `show` gets the address to open, and
    /// must not block. The browser comes back to a port on `127.0.0.1`.
    pub fn in_browser(show: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self::new(Grant::Browser(Arc::new(show)))
    }

    /// Uses and renews the tokens that are [kept](Self::keep_in), and fails where the user would have to sign in.
    pub fn unattended() -> Self {
        Self::new(Grant::Unattended)
    }

    /// The program signs in as itself, with no user.
    pub fn client_credentials(id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self::new(Grant::ClientCredentials { id: id.into(), secret: secret.into() })
    }

    fn new(grant: Grant) -> Self {
        Self { grant, folder: None, client: None, metadata_url: None, issuer: None, port: 0 }
    }

    /// Keeps each server's tokens in a file in this folder, which on Unix only its owner can read. Otherwise they last
    /// as long as the connection. To sign out, delete the file.
    pub fn keep_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// A client that you have registered. Otherwise one is registered for each sign-in.
    pub fn client(mut self, id: impl Into<String>, secret: Option<&str>) -> Self {
        self.client = Some(Client { id: id.into(), secret: secret.map(str::to_owned) });
        self
    }

    /// The address of your client's metadata document, which is its id with servers that support that.
    pub fn client_metadata_url(mut self, url: impl Into<String>) -> Self {
        self.metadata_url = Some(url.into());
        self
    }

    /// Refuses any other authorization server. Without it, a client's secret goes to whichever the MCP server names.
    pub fn issuer(mut self, issuer: impl Into<String>) -> Self {
        self.issuer = Some(issuer.into());
        self
    }

    /// The port in `http://127.0.0.1:{port}/callback`, for a client that was registered with one. The default is any.
    pub fn redirect_port(mut self, port: u16) -> Self {
        self.port = port;
        self
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("folder", &self.folder).finish_non_exhaustive()
    }
}
