//! The client that the official MCP conformance suite drives. `.ci/mcp-conformance` runs it.
//!
//! It connects to the URL in its last argument, plays a user who agrees to everything, and calls the tools.

use std::env;
use std::error::Error;

use grump_core::{Question, ToolContext};
use grump_tools::mcp::{McpServer, McpServers, OAuth};
use serde_json::{Value, json};

/// The suite expects this id, and nothing fetches it.
const CLIENT_METADATA: &str = "https://conformance-test.local/client-metadata.json";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = env::args().next_back().ok_or("give the server's URL")?;
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context = env::var("MCP_CONFORMANCE_CONTEXT").map_or(Ok(Value::Null), |text| serde_json::from_str(&text))?;

    let server = McpServer::http(url).name("suite").oauth(oauth(&scenario, &context)).ask_user(agree);
    let tools = McpServers::connect([server]).await?.tools().await;
    let find = |name: &str| tools.iter().find(|tool| tool.spec().name == format!("suite__{name}"));
    for tool in &tools {
        let name = tool.spec().name.trim_start_matches("suite__");
        let given = context["toolCalls"].as_array().into_iter().flatten().find(|call| call["name"] == name);
        let arguments = match (given, name) {
            (Some(call), _) => call["arguments"].clone(),
            (None, "add_numbers") => json!({"a": 19, "b": 23}),
            (None, "read_resource") => json!({"uri": "file:///path/to/file%20name.txt"}),
            (None, "json_schema_echo") => {
                json!({"schema": find("json_schema_2020_12_tool").ok_or("a tool is missing")?.spec().parameters})
            }
            (None, _) => json!({}),
        };
        // The suite judges by what it was sent, and has tools that only fail.
        let _ = tool.call(arguments, &ToolContext::default()).await;
    }
    Ok(())
}

fn oauth(scenario: &str, context: &Value) -> OAuth {
    // The suite's sign-in page sends the browser straight back.
    let browser = OAuth::in_browser(|address| drop(tokio::spawn(reqwest::get(address.to_owned()))));
    match (context["client_id"].as_str(), context["client_secret"].as_str()) {
        (Some(id), Some(secret)) if scenario == "auth/client-credentials-basic" => {
            OAuth::client_credentials(id, secret)
        }
        (Some(id), secret) => browser.client(id, secret),
        (None, _) => browser.client_metadata_url(CLIENT_METADATA),
    }
}

/// Says yes, and leaves every other field to its default.
async fn agree(asked: Question) -> Option<String> {
    let has_default = asked.question.contains("[default: ");
    asked.choices.into_iter().next().filter(|_| !has_default)
}
