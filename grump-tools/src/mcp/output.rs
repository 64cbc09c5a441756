//! From a call's result to what the model sees.

use base64::prelude::{BASE64_STANDARD, Engine};
use grump_core::wording::{Repeat, Wording};
use grump_core::{Attachment, Image, ToolError, ToolOutput};
use serde_json::Value;

use super::McpServer;
use crate::clip::clip;

pub(super) const LONGEST_TEXT: usize = 50_000;
const MOST_IMAGES: usize = 8;
const MOST_FILES: usize = 4;

/// Blocks of content, taken apart.
pub(super) struct Unpacked {
    /// Each block's text, or the words that stand in its place.
    pub(super) parts: Vec<String>,
    pub(super) images: Vec<Image>,
    pub(super) files: Vec<Attachment>,
}

impl Unpacked {
    pub(super) fn new(blocks: &[Value], server: &McpServer) -> Self {
        let (mut images, mut files) = (Vec::new(), Vec::new());
        let mut parts = Vec::new();
        for block in blocks {
            parts.push(match file_in(block).filter(|_| server.attaches_files) {
                Some((name, base64)) => attach_file(name, base64, &mut files),
                None => describe(block, &mut images),
            });
        }
        Self { parts, images, files }
    }
}

pub(super) fn read(result: &Value, server: &McpServer) -> Result<ToolOutput, ToolError> {
    let blocks = match &result["content"] {
        Value::Array(blocks) => blocks.as_slice(),
        Value::Null => &[],
        other => std::slice::from_ref(other),
    };
    let Unpacked { mut parts, images, files } = Unpacked::new(blocks, server);
    let data = &result["structuredContent"];
    // Servers are meant to repeat the data as text, and the model needs it once.
    let is_shown = data.is_null() || parts.iter().any(|part| is_json_of(part, data));
    let is_repeat = !is_shown && wraps(data, blocks);
    if !is_shown && !is_repeat {
        parts.push(data.to_string());
    }
    let text = parts.join("\n");
    let repeat = is_repeat.then(|| Repeat::find(&text, data)).flatten();
    let bounded = |text: &str, if_empty: &str| match text.trim() {
        "" => if_empty.to_owned(),
        _ => clip(text.as_bytes(), LONGEST_TEXT),
    };
    if result["isError"] == true {
        return Err(ToolError::new(bounded(&server.scrub(&text), "The tool failed and gave no reason.")));
    }
    let mut output = ToolOutput::from(bounded(&text, "The tool returned nothing."));
    for image in images {
        output = output.with_image(image);
    }
    output.attachments = files;
    Ok(if repeat.is_some() { output.worded(Wording { repeat, ..Wording::default() }) } else { output })
}

fn is_json_of(text: &str, data: &Value) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|json| json == *data)
}

/// Whether `data` is one field that holds the blocks again. SDKs wrap in this way whatever is not an object.
fn wraps(data: &Value, blocks: &[Value]) -> bool {
    let Some(wrapped) = data.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next())
    else {
        return false;
    };
    let is_same = |(item, block): (&Value, &Value)| {
        let text = text(block, "text");
        item == block || !text.trim().is_empty() && (item == text || is_json_of(text, item))
    };
    let is_whole = matches!(blocks, [only] if is_same((wrapped, only)));
    let items = wrapped.as_array().filter(|items| !items.is_empty() && items.len() == blocks.len());
    is_whole || items.is_some_and(|items| items.iter().zip(blocks).all(is_same))
}

/// The name and the bytes of a recording or a PDF.
fn file_in(block: &Value) -> Option<(&str, &str)> {
    let resource = &block["resource"];
    let kind = text(resource, "mimeType");
    match text(block, "type") {
        "audio" => Some(("audio", text(block, "data"))),
        "resource" if kind == "application/pdf" || kind.starts_with("audio/") => {
            Some((text(resource, "uri").rsplit('/').next()?, resource["blob"].as_str()?))
        }
        _ => None,
    }
}

fn attach_file(name: &str, base64: &str, files: &mut Vec<Attachment>) -> String {
    if files.len() == MOST_FILES {
        return format!("[File left out: a result holds at most {MOST_FILES}]");
    }
    match decode(base64).map(|bytes| Attachment::from_bytes(name, &bytes)) {
        Some(Ok(file)) => {
            let mark = format!("[File {}]", file.name());
            files.push(file);
            mark
        }
        Some(Err(error)) => format!("[File left out: {error}]"),
        None => "[File left out: it is not Base64]".to_owned(),
    }
}

/// Some encoders wrap their lines.
fn decode(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(base64.split_ascii_whitespace().collect::<String>()).ok()
}

fn describe(block: &Value, images: &mut Vec<Image>) -> String {
    let resource = &block["resource"];
    match text(block, "type") {
        "text" => text(block, "text").to_owned(),
        "image" => attach(text(block, "data"), images),
        "audio" => format!("[Audio left out: {}]", text(block, "mimeType")),
        "resource_link" => {
            let link =
                format!("[Link to {}: {}] {}", text(block, "name"), text(block, "uri"), text(block, "description"));
            link.trim_end().to_owned()
        }
        "resource" => {
            let content = match (resource["text"].as_str(), text(resource, "mimeType")) {
                (Some(content), _) => content.to_owned(),
                (None, kind) if kind.starts_with("image/") => attach(text(resource, "blob"), images),
                (None, kind) => format!("[Binary content left out: {kind}]"),
            };
            format!("[Resource {}]\n{content}", text(resource, "uri"))
        }
        _ => block.to_string(),
    }
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

/// Adds the picture if providers will take it, and returns the words that stand in its place.
fn attach(base64: &str, images: &mut Vec<Image>) -> String {
    if images.len() == MOST_IMAGES {
        return format!("[Picture left out: a result holds at most {MOST_IMAGES}]");
    }
    match decode(base64).map(|bytes| Image::from_bytes(&bytes)) {
        Some(Ok(image)) => {
            images.push(image);
            format!("[Picture {}]", images.len())
        }
        Some(Err(error)) => format!("[Picture left out: {error}]"),
        None => "[Picture left out: it is not Base64]".to_owned(),
    }
}
