//! The message model: ordered, typed parts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Image, ModelInfo, ToolOutput};

/// Who a message is from. Tool results are the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The person or program that drives the agent.
    User,
    /// The model.
    Assistant,
}

/// One turn of a conversation.
///
/// ```
/// # use grump_core as grump;
/// use grump::{Message, Role};
///
/// let message = Message::user("What is in src?");
/// assert_eq!((message.role, message.text().as_str()), (Role::User, "What is in src?"));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// What it holds, in order.
    pub parts: Vec<Part>,
    /// The [name](ModelInfo::name) of the model that wrote it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl Message {
    /// A message of these parts.
    pub fn new(role: Role, parts: impl IntoIterator<Item = impl Into<Part>>) -> Self {
        Self { role, parts: parts.into_iter().map(Into::into).collect(), model: None }
    }

    /// A user's text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, [text.into()])
    }

    /// A model's text.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, [text.into()])
    }

    /// Adds a part at the end, such as an [`Image`].
    #[must_use]
    pub fn with(mut self, part: impl Into<Part>) -> Self {
        self.parts.push(part.into());
        self
    }

    /// The text parts, joined.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect()
    }

    /// The reasoning parts, joined.
    pub fn reasoning(&self) -> String {
        self.parts
            .iter()
            .filter_map(|part| match &part.content {
                Content::Reasoning(text) => Some(text.as_str()),
                _ => None,
            })
            .collect()
    }

    /// The tool calls, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match &part.content {
            Content::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// The tool results, in order.
    pub fn tool_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts.iter().filter_map(|part| match &part.content {
            Content::ToolResult(result) => Some(result),
            _ => None,
        })
    }
}

/// The text parts of all `messages`, joined.
pub(crate) fn text_of(messages: &[Arc<Message>]) -> String {
    messages.iter().flat_map(|message| &message.parts).filter_map(Part::as_text).collect()
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::user(text)
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::user(text)
    }
}

impl From<&String> for Message {
    fn from(text: &String) -> Self {
        Self::user(text)
    }
}

/// A piece of a message, and any data that the model attached to it for its own later use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// What the part says.
    pub content: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opaque: Option<Box<Opaque>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Opaque {
    issuer: String,
    data: Value,
}

impl Part {
    /// Attaches data, such as a signature, that must go back to `issuer` unchanged and to no other model.
    #[must_use]
    pub fn with_opaque(mut self, issuer: &ModelInfo, data: Value) -> Self {
        self.opaque = Some(Box::new(Opaque { issuer: issuer.name(), data }));
        self
    }

    /// The attached data, if `model` is the one that issued it.
    pub fn opaque_for(&self, model: &ModelInfo) -> Option<&Value> {
        self.opaque.as_ref().filter(|opaque| model.has_name(&opaque.issuer)).map(|opaque| &opaque.data)
    }

    /// The text, if this is a text part.
    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn has_opaque(&self) -> bool {
        self.opaque.is_some()
    }
}

impl<C: Into<Content>> From<C> for Part {
    fn from(content: C) -> Self {
        Self { content: content.into(), opaque: None }
    }
}

/// What a [`Part`] says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Visible text.
    Text(String),
    /// A picture.
    Image(Image),
    /// The model's reasoning or a summary of it. It is empty when the provider only sent a signature.
    Reasoning(String),
    /// The model asks for a tool.
    ToolCall(ToolCall),
    /// What a tool call came to.
    ToolResult(ToolResult),
    /// Nothing but the part's opaque data, such as a block from a tool that the provider ran itself.
    Opaque,
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Image> for Content {
    fn from(image: Image) -> Self {
        Self::Image(image)
    }
}

impl From<ToolCall> for Content {
    fn from(call: ToolCall) -> Self {
        Self::ToolCall(call)
    }
}

impl From<ToolResult> for Content {
    fn from(result: ToolResult) -> Self {
        Self::ToolResult(result)
    }
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result. A provider may leave it empty; the agent makes it unique in the session.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    /// A call whose `arguments` are JSON text.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }

    /// The arguments as a value. No text at all, and `null`, mean `{}`.
    pub fn parsed_arguments(&self) -> Result<Value, serde_json::Error> {
        match self.arguments.trim() {
            "" | "null" => Ok(Value::Object(serde_json::Map::new())),
            text => serde_json::from_str(text),
        }
    }
}

/// What one [`ToolCall`] came to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    pub call_id: String,
    /// The tool's name.
    pub name: String,
    /// The output, or what went wrong.
    pub text: String,
    /// Pictures that go with the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Whether the call failed, was refused or did not run.
    #[serde(default)]
    pub is_error: bool,
}

impl ToolResult {
    /// `call` succeeded.
    pub fn success(call: &ToolCall, output: impl Into<ToolOutput>) -> Self {
        let ToolOutput { text, images } = output.into();
        Self { call_id: call.id.clone(), name: call.name.clone(), text, images, is_error: false }
    }

    /// `call` failed, was refused or did not run.
    pub fn error(call: &ToolCall, message: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::success(call, message.into()) }
    }
}
