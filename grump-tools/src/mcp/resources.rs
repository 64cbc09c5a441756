//! The tools through which the model finds and reads a server's resources.

use std::sync::Arc;

use grump_core::wording::shorten;
use grump_core::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait};
use serde_json::{Value, json};

use super::connection::Connection;
use super::error::Failure;
use super::listing::Listing;
use super::output::{LONGEST_TEXT, Unpacked};

pub(super) const LIST: &str = "list_resources";
pub(super) const READ: &str = "read_resource";
const MOST_DESCRIPTION_CHARS: usize = 300;

/// Recordings from before these tools were offered still replay.
fn unrecorded(name: String, description: String, parameters: Value) -> ToolSpec {
    let mut spec = ToolSpec::new(name, description, parameters);
    spec.is_unrecorded = true;
    spec
}

pub(super) struct ListResources {
    spec: ToolSpec,
    connection: Arc<Connection>,
}

impl ListResources {
    pub(super) fn new(name: String, label: &str, connection: &Arc<Connection>) -> Self {
        let description = format!("List the documents and data that the MCP server {label} has, with their URIs.");
        let containing = json!({"type": "string", "description": "Only those whose line has this text, in any case."});
        let parameters =
            json!({"type": "object", "properties": {"containing": containing}, "additionalProperties": false});
        Self { spec: unrecorded(name, description, parameters), connection: connection.clone() }
    }

    async fn list(&self, method: &str, field: &str) -> Result<Vec<Value>, ToolError> {
        let (link, session) = (&self.connection.link, self.connection.live().await?);
        match link.signed_in(|| Listing::read(&session, method, field, link.server.timeout)).await {
            Ok(listing) => Ok(listing.items),
            // A server may have only one of the two lists.
            Err(Failure::Answered(error)) if error.code == rmcp::model::ErrorCode::METHOD_NOT_FOUND => Ok(Vec::new()),
            Err(failure) => Err(failed(&self.connection, &failure)),
        }
    }
}

#[async_trait]
impl Tool for ListResources {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// Nothing that the model wrote reaches the server.
    fn effect(&self, _args: &Value) -> Effect {
        Effect::ReadOnly
    }

    async fn call(&self, args: Value, _cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let templates = self.list("resources/templates/list", "resourceTemplates").await?;
        let resources = self.list("resources/list", "resources").await?;
        let wanted = args["containing"].as_str().unwrap_or_default().to_lowercase();
        let lines: Vec<String> = templates.iter().chain(&resources).filter_map(line).collect();
        let found: Vec<&String> = lines.iter().filter(|line| line.to_lowercase().contains(&wanted)).collect();

        let mut text = WordedText::default();
        for (shown, line) in found.iter().enumerate() {
            if text.as_str().len() + line.len() > LONGEST_TEXT {
                text.note(format!("[{} more; narrow the list with `containing`.]", found.len() - shown));
                break;
            }
            text.content(format!("{line}\n"));
        }
        if found.is_empty() {
            text.note(format!("[None found. The server lists {}.]", lines.len()));
        }
        text.trim_end();
        Ok(text.into())
    }
}

fn line(listed: &Value) -> Option<String> {
    let address = match listed["uri"].as_str() {
        Some(uri) => uri.to_owned(),
        None => format!("{} (a template)", listed["uriTemplate"].as_str()?),
    };
    let details = ["name", "mimeType", "description"].into_iter().filter_map(|key| listed[key].as_str());
    let details = details.filter(|text| !text.is_empty()).map(|text| shorten(text, MOST_DESCRIPTION_CHARS));
    Some([address].into_iter().chain(details).collect::<Vec<_>>().join(" | "))
}

fn failed(connection: &Connection, failure: &Failure) -> ToolError {
    ToolError::new(format!("The resources were not read: {}", connection.link.server.explain(&failure.to_string())))
}

pub(super) struct ReadResource {
    spec: ToolSpec,
    effect: Effect,
    connection: Arc<Connection>,
}

impl ReadResource {
    pub(super) fn new(name: String, label: &str, connection: &Arc<Connection>, effect: Effect) -> Self {
        let description = format!("Read a resource of the MCP server {label}.");
        let properties = json!({
            "uri": {"type": "string", "description": "From its list or a link. Fill in a template's braces."},
            "offset": {"type": "integer", "minimum": 0, "description": "The byte at which to go on with a long text."},
        });
        let parameters =
            json!({"type": "object", "properties": properties, "required": ["uri"], "additionalProperties": false});
        Self { spec: unrecorded(name, description, parameters), effect, connection: connection.clone() }
    }
}

#[async_trait]
impl Tool for ReadResource {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, _args: &Value) -> Effect {
        self.effect
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let uri = args["uri"].as_str().ok_or_else(|| ToolError::new("Give the resource's `uri`."))?;
        let session = self.connection.live().await?;
        let result = (self.connection.request(&session, "resources/read", &json!({"uri": uri}), cx).await)
            .map_err(|failure| failed(&self.connection, &failure))?;
        let contents = result["contents"].as_array().into_iter().flatten();
        let blocks: Vec<Value> = contents.map(|resource| json!({"type": "resource", "resource": resource})).collect();
        let Unpacked { parts, images, files } = Unpacked::new(&blocks, &self.connection.link.server);
        let offset = args["offset"].as_u64().map_or(0, |offset| offset.try_into().unwrap_or(usize::MAX));
        let mut output = ToolOutput::from(page(&parts.join("\n"), offset));
        (output.images, output.attachments) = (images, files);
        Ok(output)
    }
}

fn page(text: &str, offset: usize) -> WordedText {
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + LONGEST_TEXT);
    let mut page = WordedText::from_content(&text[start..end]);
    if start == end {
        page.note(format!("[Nothing there. The resource has {} bytes.]", text.len()));
    } else if end < text.len() {
        page.note(format!("\n[{} bytes more; go on with offset {end}.]", text.len() - end));
    }
    page
}
