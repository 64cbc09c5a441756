//! What the tests share: a loopback server, and replies in each protocol.

pub mod converse;
pub mod folder;
mod protocol;
mod server;
mod turn;
mod wire;

use futures::StreamExt;
use grump::{Agent, AgentBuilder, Provider, ProviderError, Request, Response, RunReport, StreamEvent, ToolResult};
use grump::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};
pub use protocol::{Protocol, sse};
use serde_json::Value;
pub use server::{Ending, Received, Reply, Server};
pub use turn::Turn;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Echo {
    pub text: String,
}

/// An agent whose tool `echo` gives its text back.
pub fn echoing<P: Provider + 'static>(provider: P) -> AgentBuilder<P> {
    let echo = grump::tool("echo", "Gives its text back.", |args: Echo, _| async move { Ok(args.text) });
    Agent::builder(provider).system("Be brief.").tool(echo.read_only())
}

/// Every tool result of a run's session, in order.
pub fn results(report: &RunReport) -> Vec<&ToolResult> {
    report.messages.iter().flat_map(|message| message.tool_results()).collect()
}

/// Every event of one reply, up to and including its error.
pub async fn events(provider: &dyn Provider) -> Vec<Result<StreamEvent, ProviderError>> {
    match provider.stream(&Request::new("hi")).await {
        Ok(stream) => stream.collect().await,
        Err(error) => vec![Err(error)],
    }
}

/// What a provider that never retries makes of `reply`.
pub async fn read(protocol: Protocol, reply: Reply) -> Result<Response, ProviderError> {
    let server = Server::replying([reply]).await;
    protocol.builder(&server).max_retries(0).build().unwrap().complete(&Request::new("hi")).await
}

/// A tool of any schema, which gives its arguments back.
pub struct Shaped(pub ToolSpec);

#[async_trait]
impl Tool for Shaped {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn effect(&self, _: &Value) -> Effect {
        Effect::ReadOnly
    }

    async fn call(&self, args: Value, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        Ok(args.into())
    }
}
