//! An MCP server for an agent's tools, and for the agent itself.

mod calls;
mod handler;

use std::sync::Arc;
use std::{fmt, io};

use grump_core::{Agent, Approver, Decision, MemoryStore, Provider};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::ServeError;

/// Offers an agent's tools, the agent itself, or both to an MCP client. Each call passes the agent's hooks and its approver.
///
/// The client's user is asked about a call that the agent [defers](Decision::Defer), for which it needs a session store.
///
/// ```no_run
/// # mod grump { pub use {grump_core::*, grump_serve as serve}; }
/// # async fn example(agent: grump::Agent) -> Result<(), grump::serve::ServeError> {
/// grump::serve::McpService::new(agent).tools().agent("ask_support", "Answers a question about an order.").stdio().await
/// # }
/// ```
#[must_use]
pub struct McpService {
    agent: Agent,
    offers_tools: bool,
    /// The name and the description of the agent as a tool.
    itself: Option<(String, String)>,
    if_nobody_to_ask: Arc<dyn Approver>,
}

impl McpService {
    /// A server for `agent`. It offers nothing until you add the agent's [`tools`](Self::tools), or the [`agent`](Self::agent) as one tool.
    pub fn new(agent: Agent<impl Provider + 'static, impl MemoryStore + 'static>) -> Self {
        let refusal =
            Decision::deny("this needs approval, and the MCP client cannot ask its user (it has no elicitation)");
        Self { agent: agent.erase(), offers_tools: false, itself: None, if_nobody_to_ask: Arc::new(refusal) }
    }

    /// Offers the agent's tools, sub-agents and memory tools, but not those of a toolset. Its own model is not called for them.
    pub fn tools(self) -> Self {
        Self { offers_tools: true, ..self }
    }

    /// Offers the agent as a tool that takes a `prompt`, and gives the answer of a new session.
    pub fn agent(self, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { itself: Some((name.into(), description.into())), ..self }
    }

    /// Decides a deferred call when the client has no way to ask its user. By default it is denied.
    pub fn if_nobody_to_ask(self, approver: impl Approver + 'static) -> Self {
        Self { if_nobody_to_ask: Arc::new(approver), ..self }
    }

    /// Serves on standard input and output, to which nothing else may then write.
    pub async fn stdio(self) -> Result<(), ServeError> {
        self.serve(tokio::io::stdin(), tokio::io::stdout()).await
    }

    /// Serves until the input ends.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), ServeError> {
        let running = match handler::Handler(self).serve((input, output)).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            running => running.map_err(io::Error::other)?,
        };
        running.waiting().await.map_err(io::Error::other)?;
        Ok(())
    }
}

impl fmt::Debug for McpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpService").field("agent", &self.agent).finish_non_exhaustive()
    }
}
