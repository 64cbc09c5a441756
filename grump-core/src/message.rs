//! The message model: ordered, typed parts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::citation::citations_in;
use crate::wording::Wording;
use crate::{Attachment, Citation, Image, Mode, ModelInfo, ProviderCall, ProviderWork, ToolResult};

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
        let mut parts: Vec<_> = parts.into_iter().map(Into::into).collect();
        // Most have one part, and a history is kept for long.
        parts.shrink_to_fit();
        Self { role, parts, model: None }
    }

    /// A user's text.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, [text.into()])
    }

    /// A model's text.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, [text.into()])
    }

    /// Adds a part at the end, such as an [`Image`] or an [`Attachment`].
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

    /// The files that are attached to it, without those in tool results.
    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.parts.iter().filter_map(|part| match &part.content {
            Content::Attachment(file) => Some(&**file),
            _ => None,
        })
    }

    /// The citations, with their spans in [`text`](Self::text).
    pub fn citations(&self) -> Vec<Citation> {
        citations_in(self.parts.iter())
    }

    /// The calls that the provider ran itself, in order.
    pub fn provider_calls(&self) -> impl Iterator<Item = &ProviderCall> {
        self.parts.iter().filter_map(|part| match part.provider_work.as_deref()? {
            ProviderWork::Call(call) => Some(call),
            ProviderWork::Result(_) => None,
        })
    }

    /// A prompt without the memories, instructions and notice of a mode that rode on it.
    pub(crate) fn own_words(&self) -> String {
        let own = self.parts.iter().filter(|part| matches!(part.origin, Origin::Author | Origin::Host));
        own.filter_map(Part::as_text).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn is_bound(&self) -> bool {
        self.parts.iter().any(Part::has_opaque)
    }

    /// Without reasoning and signatures, which are bound to all that came before them.
    pub(crate) fn unbound(&self) -> Self {
        let is_bound = |part: &Part| matches!(part.content, Content::Reasoning(_) | Content::Opaque);
        let parts = self.parts.iter().filter(|part| !is_bound(part) || part.provider_work.is_some());
        Self { role: self.role, parts: parts.map(Part::without_opaque).collect(), model: self.model.clone() }
    }
}

/// The parts of all `messages`, in order.
pub(crate) fn parts_of(messages: &[Arc<Message>]) -> impl DoubleEndedIterator<Item = &Part> + Clone {
    messages.iter().flat_map(|message| &message.parts)
}

/// The text parts of all `messages`, joined.
pub(crate) fn text_of(messages: &[Arc<Message>]) -> String {
    parts_of(messages).filter_map(Part::as_text).collect()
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// What the part says.
    pub content: Content,
    /// The sources for its text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
    /// For [opaque](Content::Opaque) content: the work of a provider's tool that it stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_work: Option<Box<ProviderWork>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opaque: Option<Box<Opaque>>,
    #[serde(default, skip_serializing_if = "Origin::is_author")]
    origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wording: Option<Box<Wording>>,
}

/// Two are equal if a model would see the same, whoever put them there.
impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content && self.opaque == other.opaque && self.provider_work == other.provider_work
    }
}

/// Who put a [`Part`] into its message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The message's own author: the user, the model, or the tool of a result.
    #[default]
    Author,
    /// The memory, which recalled it.
    Memory,
    /// A change to this mode.
    Mode(Mode),
    /// [Instructions](crate::Run::instructions) that are new or have changed.
    Instructions,
    /// The program around the model, as with a summary or a warning that it repeats itself.
    Host,
}

impl Origin {
    fn is_author(&self) -> bool {
        *self == Self::Author
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Opaque {
    issuer: String,
    data: Value,
}

impl Part {
    /// Attaches data, such as a signature, that must go back to `issuer` unchanged and to no other model.
    #[must_use]
    pub fn with_opaque(mut self, issuer: &ModelInfo, mut data: Value) -> Self {
        // So that it goes back as the same bytes with or without `serde_json/preserve_order`.
        data.sort_all_objects();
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

    /// Who put it there. A front end shows only what is the [author's](Origin::Author).
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// A text that grump wrote.
    #[doc(hidden)]
    pub fn worded(text: impl Into<String>, origin: Origin, wording: Wording) -> Self {
        Self { origin, wording: Some(Box::new(wording)), ..Self::from(text.into()) }
    }

    #[doc(hidden)]
    pub fn wording(&self) -> Option<&Wording> {
        self.wording.as_deref()
    }

    #[doc(hidden)]
    pub fn is_unrecorded(&self) -> bool {
        self.wording().is_some_and(|wording| wording.is_unrecorded)
    }

    pub(crate) fn with_origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    pub(crate) fn is_instructions_named(&self, name: &str) -> bool {
        self.origin == Origin::Instructions && self.wording().is_some_and(|wording| wording.name == name)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn without_opaque(&self) -> Self {
        Self {
            content: self.content.clone(),
            citations: self.citations.clone(),
            provider_work: self.provider_work.clone(),
            opaque: None,
            origin: self.origin,
            wording: self.wording.clone(),
        }
    }

    pub(crate) fn opaque_bytes(&self) -> usize {
        self.opaque.as_ref().map_or(0, |opaque| crate::weight(&opaque.data))
    }

    pub(crate) fn has_opaque(&self) -> bool {
        self.opaque.is_some()
    }
}

impl<C: Into<Content>> From<C> for Part {
    fn from(content: C) -> Self {
        Self {
            content: content.into(),
            citations: Vec::new(),
            provider_work: None,
            opaque: None,
            origin: Origin::Author,
            wording: None,
        }
    }
}

impl From<ProviderWork> for Part {
    fn from(work: ProviderWork) -> Self {
        Self { provider_work: Some(Box::new(work)), ..Content::Opaque.into() }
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
    /// Nothing but the part's opaque data, such as a block from a tool that the [provider ran](Part::provider_work) itself.
    Opaque,
    /// A document or a recording.
    Attachment(Box<Attachment>),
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

impl From<Attachment> for Content {
    fn from(file: Attachment) -> Self {
        Self::Attachment(Box::new(file))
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
