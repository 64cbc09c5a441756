//! Writes the conversation, borrowing its text. Turns must alternate, and start with the user's.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use grump_core::{Attachment, AttachmentSource, Image, Message, ModelInfo, Part, Role, Sendable, ToolResult};
use grump_http::shaping;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::family::Family;

const OPENING: &str = "(The conversation starts here.)";
/// The model's turn between results and what cannot stand beside them.
const BRIDGE: &str = "(I have the results.)";
const MAX_NAME_CHARS: usize = 64;

/// What decides how a conversation is written.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub(crate) model: &'a ModelInfo,
    pub(crate) family: Family,
    /// Without tools, the server refuses calls and results, so they are retold as text.
    pub(crate) has_tools: bool,
    pub(crate) cites: bool,
    pub(crate) cache_point: Option<CachePoint>,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct CachePoint {
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

impl CachePoint {
    pub(crate) fn new(for_an_hour: bool) -> Self {
        Self { r#type: "default", ttl: for_an_hour.then_some("1h") }
    }
}

#[derive(Serialize)]
pub(crate) struct Turn<'a> {
    role: Role,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Block<'a> {
    Text(Cow<'a, str>),
    Image {
        format: &'a str,
        source: Source<'a>,
    },
    Document {
        format: &'static str,
        name: String,
        source: Source<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        citations: Option<Enabled>,
    },
    ReasoningContent(Reasoning<'a>),
    ToolUse {
        tool_use_id: &'a str,
        name: Cow<'a, str>,
        input: Cow<'a, RawValue>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
    },
    CachePoint(CachePoint),
}

#[derive(Serialize)]
struct Source<'a> {
    bytes: &'a str,
}

#[derive(Serialize)]
struct Enabled {
    enabled: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Reasoning<'a> {
    ReasoningText { text: &'a str, signature: &'a str },
    RedactedContent(&'a str),
}

pub(crate) fn of<'a>(history: &'a [Arc<Message>], shape: Shape<'a>) -> Vec<Turn<'a>> {
    let mut writer = Writer { shape, turns: Vec::with_capacity(history.len()), document_names: HashMap::new() };
    let cached = shaping::cache_points(history);
    for (position, message) in history.iter().enumerate() {
        writer.message(message);
        if cached.contains(&Some(position)) {
            writer.mark_end();
        }
    }
    writer.turns
}

struct Writer<'a> {
    shape: Shape<'a>,
    turns: Vec<Turn<'a>>,
    /// How often each has been used, since no two documents may have one name.
    document_names: HashMap<String, usize>,
}

impl<'a> Writer<'a> {
    fn message(&mut self, message: &'a Message) {
        // What cannot go inside a result follows the last of them.
        let mut loose = Vec::new();
        for part in &message.parts {
            if let Some(block) = self.block(part, &mut loose) {
                self.push(message.role, block);
            }
        }
        for block in loose {
            self.push(message.role, block);
        }
    }

    fn push(&mut self, role: Role, block: Block<'a>) {
        let holds_results =
            self.turns.last().is_some_and(|last| matches!(last.content.first(), Some(Block::ToolResult { .. })));
        if role == Role::User && holds_results && !self.fits_beside_results(&block) {
            self.turns.push(Turn { role: Role::Assistant, content: vec![text(BRIDGE)] });
        }
        if self.turns.is_empty() && role == Role::Assistant {
            self.turns.push(Turn { role: Role::User, content: vec![text(OPENING)] });
        }
        // A turn with a document must have text too.
        let label = match &block {
            Block::Document { name, .. } => Some(text(format!("The document {name}:"))),
            _ => None,
        };
        let blocks = label.into_iter().chain([block]);
        match self.turns.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.extend(blocks),
            None => self.turns.push(Turn { role, content: blocks.collect() }),
        }
    }

    fn fits_beside_results(&self, block: &Block<'_>) -> bool {
        match block {
            Block::ToolResult { .. } => true,
            Block::Document { .. } => false,
            _ => self.shape.family != Family::Other,
        }
    }

    /// A point cannot follow a document or reasoning, and Nova takes one only in a turn with no calls or results.
    fn mark_end(&mut self) {
        let (Some(point), Some(last)) = (self.shape.cache_point, self.turns.last_mut()) else { return };
        let is_of_tool = |block: &Block<'_>| matches!(block, Block::ToolUse { .. } | Block::ToolResult { .. });
        if self.shape.family == Family::Nova && last.content.iter().any(is_of_tool) {
            return;
        }
        let may_precede = |block: &Block<'_>| !matches!(block, Block::Document { .. } | Block::ReasoningContent(_));
        let position = last.content.iter().rposition(may_precede);
        if let Some(position) = position.filter(|at| !matches!(last.content[*at], Block::CachePoint(_))) {
            last.content.insert(position + 1, Block::CachePoint(point));
        }
    }

    fn block(&mut self, part: &'a Part, loose: &mut Vec<Block<'a>>) -> Option<Block<'a>> {
        let has_tools = self.shape.has_tools;
        match part.sendable() {
            Sendable::Text(words) => (!words.trim().is_empty()).then(|| text(words)),
            Sendable::Image(picture) => Some(image(picture)),
            Sendable::Attachment(file) => self.document(file),
            Sendable::Reasoning(text) => {
                let own = part.opaque_for(self.shape.model)?;
                Some(Block::ReasoningContent(match own["redacted"].as_str() {
                    Some(data) => Reasoning::RedactedContent(data),
                    None => Reasoning::ReasoningText { text, signature: own["signature"].as_str()? },
                }))
            }
            Sendable::ToolCall(call) if has_tools => Some(Block::ToolUse {
                tool_use_id: &call.id,
                name: legal_tool_name(&call.name),
                input: shaping::object_arguments(call),
            }),
            Sendable::ToolCall(call) => Some(text(format!("[I called {} with {}]", call.name, call.arguments))),
            Sendable::ToolResult(result) => Some(self.result(result, loose)),
            Sendable::Opaque => None,
        }
    }

    fn result(&mut self, result: &'a ToolResult, loose: &mut Vec<Block<'a>>) -> Block<'a> {
        let Shape { family, has_tools, .. } = self.shape;
        let has_status = has_tools && family != Family::Other;
        let words = if has_status { result.text.as_str().into() } else { shaping::result_text(result) };
        let mut inside = Vec::new();
        let pictures = result.images.iter().map(image);
        if has_status {
            inside.extend(pictures)
        } else {
            loose.extend(pictures)
        }
        let documents = result.attachments.iter().filter_map(|file| self.document(file));
        if has_tools && family.is_claude() {
            inside.extend(documents)
        } else {
            loose.extend(documents)
        }
        if !has_tools {
            return text(format!("[The result of {}:]\n{words}", result.name));
        }
        inside.insert(0, text(words));
        let status = (has_status && result.is_error).then_some("error");
        Block::ToolResult { tool_use_id: &result.call_id, content: inside, status }
    }

    /// Any other file has been fitted to the model as text.
    fn document(&mut self, file: &'a Attachment) -> Option<Block<'a>> {
        let AttachmentSource::Base64(bytes) = file.source() else { return None };
        let words: Vec<_> =
            file.name().split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem = if words.is_empty() { "file".to_owned() } else { format!("{:.MAX_NAME_CHARS$}", words.join("-")) };
        let uses = self.document_names.entry(stem.clone()).or_default();
        *uses += 1;
        let name = if *uses == 1 { stem } else { format!("{stem} ({uses})") };
        let citations = self.shape.cites.then_some(Enabled { enabled: true });
        Some(Block::Document { format: "pdf", name, source: Source { bytes }, citations })
    }
}

fn text<'a>(words: impl Into<Cow<'a, str>>) -> Block<'a> {
    Block::Text(words.into())
}

fn image(picture: &Image) -> Block<'_> {
    Block::Image {
        format: picture.media_type().trim_start_matches("image/"),
        source: Source { bytes: picture.base64() },
    }
}

/// A model may call a tool by a name that the server would refuse in every later request.
fn legal_tool_name(name: &str) -> Cow<'_, str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    match name {
        "" => "unnamed".into(),
        _ if name.len() <= MAX_NAME_CHARS && name.chars().all(is_allowed) => name.into(),
        _ => name.chars().map(|c| if is_allowed(c) { c } else { '_' }).take(MAX_NAME_CHARS).collect(),
    }
}
