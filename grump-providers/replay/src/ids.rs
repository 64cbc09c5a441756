//! The ids that tools put into a conversation, each with a placeholder that is the same in every run.

use std::collections::HashMap;

use grump_core::wording::Id;
use grump_core::{Content, Part, Request, ToolCall, legacy};
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Ids {
    /// In order of appearance.
    all: Vec<Numbered>,
    /// Where each kind and spelling is in `all`.
    positions: HashMap<(&'static str, String), usize>,
}

/// One spelling of an id.
pub(crate) struct Numbered {
    pub(crate) spelling: String,
    pub(crate) placeholder: String,
    pub(crate) id: Id,
}

impl Ids {
    /// The ids that the tools declared, in the parts that count.
    pub(crate) fn of(request: &Request, counts: impl Fn(&Part) -> bool) -> Self {
        let system: Vec<Part> = request.system_parts().collect();
        let mut ids: Vec<Id> =
            system.iter().chain(parts(request)).filter(|part| counts(part)).flat_map(declared).collect();
        // An id that is of two kinds goes by the first.
        ids.sort_by_key(|id| matches!(id, Id::Shown(_)));
        Self::numbered(ids.into_iter())
    }

    /// The ids that version 1 would have found.
    pub(crate) fn of_version_1(request: &Request) -> Self {
        Self::numbered(parts(request).flat_map(undeclared))
    }

    fn numbered(ids: impl Iterator<Item = Id>) -> Self {
        let mut numbered = Self::default();
        let mut counts: HashMap<&str, usize> = HashMap::new();
        for id in ids {
            for spelling in id.spellings() {
                numbered.positions.entry((id.kind(), spelling.to_owned())).or_insert_with(|| {
                    let count = counts.entry(id.kind()).or_default();
                    *count += 1;
                    let placeholder = format!("<grump:{}-{count}>", id.kind());
                    numbered.all.push(Numbered { spelling: spelling.to_owned(), placeholder, id: id.clone() });
                    numbered.all.len() - 1
                });
            }
        }
        numbered
    }

    pub(crate) fn all(&self) -> &[Numbered] {
        &self.all
    }

    pub(crate) fn placeholder(&self, id: &Id) -> Option<String> {
        let position = self.positions.get(&(id.kind(), id.as_str().to_owned()))?;
        Some(self.all[*position].placeholder.clone())
    }

    /// With a placeholder for each argument that is known to be an id.
    pub(crate) fn steady_arguments(&self, call: &ToolCall, mut arguments: Value) -> Value {
        for numbered in &self.all {
            if let Some((tool, name)) = numbered.id.argument()
                && tool == call.name
                && let Some(argument) = arguments.get_mut(name)
                && *argument == numbered.spelling
            {
                *argument = numbered.placeholder.as_str().into();
            }
        }
        arguments
    }
}

fn parts(request: &Request) -> impl Iterator<Item = &Part> {
    request.messages.iter().flat_map(|message| &message.parts)
}

/// A hook may have taken an id out of the text, and a stored history may declare none.
fn declared(part: &Part) -> Vec<Id> {
    let (text, wording) = match &part.content {
        Content::ToolResult(result) => (result.text.as_str(), result.wording.as_deref()),
        _ => (part.as_text().unwrap_or_default(), part.wording()),
    };
    let ids = wording.into_iter().flat_map(|wording| &wording.ids);
    let shown: Vec<Id> = ids.filter(|id| text.contains(id.as_str())).cloned().collect();
    if shown.is_empty() { undeclared(part) } else { shown }
}

fn undeclared(part: &Part) -> Vec<Id> {
    match &part.content {
        Content::ToolResult(result) => legacy::ids_in(&result.name, &result.text),
        _ => Vec::new(),
    }
}
