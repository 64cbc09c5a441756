//! A history as plain text, which any model can read whatever tools it has.

use std::ops::Range;
use std::sync::Arc;

use super::clip::clip;
use crate::wording::{Excerpt, Wording};
use crate::{AttachmentSource, Content, Message, Part, Role};

/// The most of one call's arguments or result that the summariser reads.
const MAX_PART_BYTES: usize = 16_000;

#[derive(Default)]
pub(super) struct Record {
    pub(super) text: String,
    entries: Vec<Entry>,
}

struct Entry {
    /// Where its label starts.
    start: usize,
    body: Range<usize>,
    wording: Wording,
}

impl Record {
    pub(super) fn of(messages: &[Arc<Message>]) -> Self {
        let mut record = Self::default();
        for message in messages {
            for part in message.parts.iter().filter(|part| !part.is_unrecorded()) {
                record.add(message.role, part);
            }
        }
        record
    }

    /// What `piece` has of each entry that begins in it.
    pub(super) fn excerpts(&self, piece: Range<usize>) -> Vec<Excerpt> {
        let mut excerpts = Vec::new();
        for entry in self.entries.iter().filter(|entry| piece.contains(&entry.start) && entry.body.start < piece.end) {
            let text = &self.text[entry.body.start..entry.body.end.min(piece.end)];
            let mut excerpt = Excerpt::new(text, Some(&entry.wording));
            excerpt.wording.is_cut |= entry.body.end > piece.end;
            excerpts.push(excerpt);
        }
        excerpts
    }

    fn add(&mut self, role: Role, part: &Part) {
        let (label, body) = match &part.content {
            Content::Text(text) => {
                let speaker = if role == Role::User { "User" } else { "Agent" };
                (format!("[{speaker}] "), Excerpt::new(text, part.wording()))
            }
            Content::ToolCall(call) => {
                (format!("[Call to {}] ", call.name), clip(&call.arguments, None, MAX_PART_BYTES))
            }
            Content::ToolResult(result) => {
                let kind = if result.is_error { "Error" } else { "Result" };
                (format!("[{kind} of {}] ", result.name), clip(&result.text, result.wording.as_deref(), MAX_PART_BYTES))
            }
            Content::Image(_) => ("[A picture]".to_owned(), Excerpt::new("", None)),
            Content::Attachment(file) => {
                let text = if let AttachmentSource::Text(text) = file.source() { text } else { "" };
                (format!("[The file {:?}] ", file.name()), clip(text, None, MAX_PART_BYTES))
            }
            Content::Reasoning(_) | Content::Opaque => match &part.provider_work {
                Some(work) => ("[Agent] ".to_owned(), Excerpt::new(work.retold().trim(), None)),
                None => return,
            },
        };
        let start = self.text.len();
        self.push_escaped(&label);
        let body_start = self.text.len();
        self.push_escaped(&body.text);
        self.entries.push(Entry { start, body: body_start..self.text.len(), wording: body.wording });
        self.text.push('\n');
    }

    fn push_escaped(&mut self, text: &str) {
        for (index, piece) in text.split("</record").enumerate() {
            if index > 0 {
                self.text += "&lt;/record";
            }
            self.text += piece;
        }
    }
}
