//! Tells grump's own words from everyone else's, so that they can be improved without breaking a recording.

mod id;
mod meaning;
mod repeat;

use std::ops::Not;

use serde::{Deserialize, Serialize};

pub use id::Id;
pub use meaning::Normalize;
pub use repeat::Repeat;

pub const REMEMBER: &str = "remember";
pub const RECALL: &str = "recall";
pub const FORGET: &str = "forget";
pub const MEMORY_TOOLS: [&str; 3] = [REMEMBER, RECALL, FORGET];

/// The name of the instructions that a project's `AGENTS.md` gives.
pub const PROJECT_INSTRUCTIONS: &str = "project";
/// The name of the daemon's prompt after a failed check.
pub const REPAIR_PROMPT: &str = "repair";
/// The name of the daemon's prompt after a run that got stuck.
pub const RETRY_PROMPT: &str = "retry";

/// What a recording has in place of a schema that grump gave to a tool of the user's.
pub const OWN_SCHEMA: &str = "<grump:schema>";

/// Marks a text as grump's, and says what it means apart from how it is put.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wording {
    /// Which text it is. Journals and recordings hold the name, so it never changes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The pieces of it that come from elsewhere, such as the text of each memory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quoted: Vec<String>,
    /// The order of `quoted` means nothing.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_unordered: bool,
    /// Texts in it that have wordings of their own, such as the results that a summariser reads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excerpts: Vec<Excerpt>,
    /// If there are notes, only they are grump's, and the rest of the text is the user's. They are in its order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<Vec<String>>,
    /// The pieces that are different in each run, such as a commit's id, date and author, in the order of the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stamps: Vec<String>,
    /// The ids that it gives, which a model may use later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<Id>,
    /// It was cut to fit a window, so only its opening counts.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_cut: bool,
    /// It depends on the machine or the day, so recordings and summaries leave it out.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_unrecorded: bool,
    /// All of the text is the user's, and a repeat of it was left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
}

/// A text that stands inside another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    pub wording: Wording,
}

impl Excerpt {
    /// With no `wording`, all of the text is the user's.
    pub(crate) fn new(text: impl Into<String>, wording: Option<&Wording>) -> Self {
        Self { text: text.into(), wording: wording.cloned().unwrap_or_else(Wording::of_content) }
    }
}

impl Wording {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    #[must_use]
    pub fn quoting(mut self, pieces: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.quoted.extend(pieces.into_iter().map(Into::into));
        self
    }

    /// For a text that is the user's, until notes are added.
    pub(crate) fn of_content() -> Self {
        Self { notes: Some(Vec::new()), ..Self::default() }
    }

    pub(crate) fn unordered(self) -> Self {
        Self { is_unordered: true, ..self }
    }

    /// Declares a note that follows all the others. A text that is all grump's needs none.
    pub(crate) fn add_note(&mut self, note: impl Into<String>) {
        if let Some(notes) = &mut self.notes {
            notes.push(note.into());
        }
    }
}

/// The first words of `text` on one line. Secrets are masked first, since half of one is not recognised.
pub fn shorten(text: &str, max_chars: usize) -> String {
    let line = text.split_whitespace().take(max_chars).collect::<Vec<_>>().join(" ");
    let line = crate::mask_secrets(&line).into_owned();
    let Some((end, _)) = line.char_indices().nth(max_chars) else { return line };
    let cut = line[..end].rfind(' ').filter(|space| *space > end / 2).unwrap_or(end);
    format!("{}…", &line[..cut])
}
