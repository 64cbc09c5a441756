//! Why a server's tools cannot be had.

use std::fmt;
use std::time::Duration;

use rmcp::ErrorData;

/// Why an MCP server cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum McpError {
    /// The description of the server is at fault.
    #[error("the MCP server is set up wrongly: {0}")]
    Invalid(String),
    /// The server did not start, could not be reached or did not list its tools.
    #[error("cannot use the MCP server `{server}`: {reason}")]
    #[non_exhaustive]
    Connect {
        /// Its label, program or host.
        server: String,
        /// What happened, with the end of its error output.
        reason: String,
    },
    /// The server wants a sign-in, and its [`OAuth`](super::OAuth) gave no token that it accepts.
    #[error("cannot use the MCP server `{server}`: {reason}")]
    #[non_exhaustive]
    SignIn {
        /// Its label or host.
        server: String,
        /// What went wrong with the sign-in, or that nobody was there for one.
        reason: String,
    },
    /// Two servers would have this label.
    #[error("two MCP servers are both called {0:?}; remove one, or give each its own name")]
    DuplicateName(String),
}

/// Why a request or a handshake came to nothing. Its text may still hold secrets.
pub(super) enum Failure {
    /// The server wants a token, or a better one, and did not act on the request.
    Challenged(Challenge),
    /// OAuth gave no token that the server accepts.
    SignIn(String),
    Answered(ErrorData),
    Silent(Duration),
    Other(String),
}

pub(super) struct Challenge {
    /// `WWW-Authenticate`, which may be empty.
    pub(super) header: String,
    /// The token is good, but not for this.
    pub(super) wants_scope: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Challenged(Challenge { wants_scope: false, .. }) => {
                write!(f, "HTTP 401; give a token that the server accepts")
            }
            Self::Challenged(Challenge { header, .. }) => {
                write!(f, "HTTP 403; the token does not permit this ({header})")
            }
            Self::Answered(error) => write!(f, "the server answered {error}"),
            Self::Silent(limit) => write!(f, "no answer within {limit:?}"),
            Self::SignIn(reason) | Self::Other(reason) => f.write_str(reason),
        }
    }
}
