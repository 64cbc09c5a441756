//! A request as a file holds it: without all that varies between runs.

use grump_core::wording::OWN_SCHEMA;
use grump_core::{
    Attachment, AttachmentSource, Content, Image, Message, Origin, Part, Request, ToolChoice, ToolResult, ToolSpec,
    is_stand_in_schema, legacy,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::scrub::Scrubber;

/// What counts in a request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// All but grump's own words.
    Meaning,
    /// Those too, as in version 1.
    Verbatim,
    /// The meaning of what a journal holds. Memories are left out, since a test does not have the store.
    Session,
}

impl Form {
    pub(crate) fn counts(self, part: &Part) -> bool {
        !part.is_unrecorded() && (self != Self::Session || part.origin() != Origin::Memory)
    }
}

/// Nothing, if no part of it counts.
pub(crate) fn message(message: &Message, form: Form, scrubber: &Scrubber) -> Option<Value> {
    Writer { form, scrubber }.message(message)
}

/// All but the messages.
pub(crate) fn fields(request: &Request, form: Form, scrubber: &Scrubber) -> Value {
    let writer = Writer { form, scrubber };
    if form == Form::Session {
        return json!({"system": writer.system(request)});
    }
    let mut tools: Vec<&ToolSpec> = request.tools.iter().collect();
    tools.retain(|tool| !tool.is_unrecorded && (form == Form::Verbatim || !tool.is_built_in()));
    tools.sort_by_key(|tool| &tool.name);
    json!({
        "system": writer.system(request),
        "tools": tools.into_iter().map(|each| writer.tool(each)).collect::<Vec<_>>(),
        "tool_choice": Some(&request.tool_choice).filter(|choice| **choice != ToolChoice::Auto),
        "output_schema": request.output_schema.as_deref().map(|schema| scrubber.normalize_json(schema)),
        "temperature": request.temperature,
        "top_p": request.top_p,
        "seed": request.seed,
        "stop_sequences": Some(&request.stop_sequences).filter(|sequences| !sequences.is_empty()),
        "provider_tools": (!request.provider_tools.is_empty()).then(|| scrubber.normalize_json(&json!(request.provider_tools))),
    })
}

struct Writer<'a> {
    form: Form,
    scrubber: &'a Scrubber,
}

impl Writer<'_> {
    /// Neighbouring blocks of the user's are one text, since a secret or a rule may span them.
    fn system(&self, request: &Request) -> String {
        let blocks: Vec<Part> = request.system_parts().filter(|block| self.form.counts(block)).collect();
        let is_plain = |block: &Part| self.form == Form::Verbatim || block.wording().is_none();
        let mut texts = Vec::new();
        for run in blocks.chunk_by(|a, b| is_plain(a) && is_plain(b)) {
            let text = run.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n\n");
            texts.push(self.meaning(&run[0], &text).unwrap_or_else(|| self.scrubber.normalize(&text)));
        }
        if texts.is_empty() { self.scrubber.normalize("") } else { texts.join("\n\n") }
    }

    fn tool(&self, tool: &ToolSpec) -> Value {
        let parameters = if self.form == Form::Meaning && is_stand_in_schema(&tool.parameters) {
            OWN_SCHEMA.into()
        } else {
            self.scrubber.normalize_json(&tool.parameters)
        };
        json!({"name": tool.name, "description": self.scrubber.normalize(&tool.description), "parameters": parameters})
    }

    fn message(&self, message: &Message) -> Option<Value> {
        let parts = self.scrubber.join_split_texts(&message.parts);
        let parts: Vec<Value> = parts.iter().filter_map(|each| self.part(each)).collect();
        (!parts.is_empty()).then(|| json!({"role": message.role, "parts": parts}))
    }

    fn part(&self, part: &Part) -> Option<Value> {
        let scrubber = self.scrubber;
        Some(match &part.content {
            Content::Reasoning(_) | Content::Opaque => return None,
            Content::Text(text) if text.trim().is_empty() || !self.form.counts(part) => return None,
            Content::Text(text) => {
                let text = legacy::undated(text);
                json!({"text": self.meaning(part, &text).unwrap_or_else(|| scrubber.normalize(&text))})
            }
            Content::Image(each) => json!({"image": image(each)}),
            Content::Attachment(file) => self.file(file),
            Content::ToolCall(call) => {
                let arguments = match call.parsed_arguments() {
                    Ok(arguments) => scrubber.normalize_json(&scrubber.ids.steady_arguments(call, arguments)),
                    Err(_) => scrubber.normalize(&call.arguments).into(),
                };
                json!({"call": call.name, "arguments": arguments})
            }
            Content::ToolResult(result) => {
                let images: Vec<String> = result.images.iter().map(image).collect();
                let mut written = json!({"result": result.name, "text": self.result(result), "images": images, "is_error": result.is_error});
                if self.form == Form::Session && result.is_error {
                    written["kind"] = json!(result.kind());
                }
                if !result.attachments.is_empty() {
                    written["files"] = result.attachments.iter().map(|file| self.file(file)).collect();
                }
                written
            }
            other => scrubber.normalize_json(&json!(other)),
        })
    }

    /// Only a hash, so that a cassette holds no copy of it. Text hashes the same whatever a checkout does to its line ends.
    fn file(&self, file: &Attachment) -> Value {
        let hash = match file.source() {
            AttachmentSource::Base64(data) => Sha256::digest(data),
            AttachmentSource::Text(text) | AttachmentSource::Url(text) => {
                Sha256::digest(self.scrubber.normalize(&text.replace("\r\n", "\n")))
            }
        };
        json!({"file": self.scrubber.normalize(file.name()), "content": format!("{} {hash:x}", file.media_type())})
    }

    fn meaning(&self, part: &Part, text: &str) -> Option<String> {
        let wording = part.wording().filter(|_| self.form != Form::Verbatim)?;
        Some(wording.meaning(text, &|text| self.scrubber.normalize(text)))
    }

    /// A stored history declares no stamps, and a hook may have changed those that a tool declared.
    fn result(&self, result: &ToolResult) -> String {
        let steady = |text: &str| legacy::steady_result(&result.name, text, |id| self.scrubber.ids.placeholder(id));
        match result.wording.as_deref().filter(|_| self.form != Form::Verbatim) {
            Some(wording) => wording.meaning(&result.text, &|text| self.scrubber.normalize(&steady(text))),
            None => self.scrubber.normalize(&steady(&result.text)),
        }
    }
}

fn image(image: &Image) -> String {
    format!("{} {:x}", image.media_type(), Sha256::digest(image.base64()))
}
