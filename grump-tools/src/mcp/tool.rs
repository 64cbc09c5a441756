//! One tool of a server.

use std::sync::Arc;

use grump_core::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};
use serde_json::{Map, Value, json};

use super::connection::Connection;
use super::error::Failure;
use super::{McpServer, output};
use crate::clip::clip;

const LONGEST_DESCRIPTION: usize = 8000;

pub(super) struct McpTool {
    pub(super) spec: ToolSpec,
    pub(super) remote_name: String,
    pub(super) effect: Effect,
    pub(super) connection: Arc<Connection>,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, _args: &Value) -> Effect {
        self.effect
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Value::Object(args) = args else { return Err(ToolError::new("The arguments must be a JSON object.")) };
        let params = json!({"name": self.remote_name, "arguments": args});
        let (server, session) = (&self.connection.link.server, self.connection.live().await?);
        match self.connection.request(&session, "tools/call", &params, cx).await {
            Ok(result) => output::read(&result, server),
            Err(failure) => Err(failed(&failure, server)),
        }
    }
}

fn failed(failure: &Failure, server: &McpServer) -> ToolError {
    const UNSURE: &str = "The MCP call failed, and may or may not have taken effect";
    let reason = server.explain(&failure.to_string());
    ToolError::new(match failure {
        Failure::Challenged(_) | Failure::SignIn(_) => format!("The MCP server turned the call away: {reason}"),
        Failure::Silent(_) => format!("{UNSURE}: {reason}, so it was told to stop"),
        Failure::Answered(_) | Failure::Other(_) => format!("{UNSURE}: {reason}"),
    })
}

pub(super) fn spec(name: String, remote_name: &str, listed: &Value) -> ToolSpec {
    let mut descriptions = ["description", "title"].into_iter().filter_map(|key| listed[key].as_str());
    let description = descriptions.find(|text| !text.trim().is_empty()).unwrap_or(remote_name);
    ToolSpec::new(name, clip(description.as_bytes(), LONGEST_DESCRIPTION), object_schema(&listed["inputSchema"]))
}

/// Arguments are an object in MCP, whatever the schema says.
fn object_schema(listed: &Value) -> Value {
    let mut schema = listed.as_object().cloned().unwrap_or_default();
    schema.insert("type".into(), "object".into());
    if !schema.get("properties").is_some_and(Value::is_object) {
        schema.insert("properties".into(), Map::new().into());
    }
    if !schema.get("required").is_some_and(Value::is_array) {
        schema.remove("required");
    }
    schema.into()
}
