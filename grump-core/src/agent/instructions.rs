//! The system prompt, and the instructions in it that can change while a session goes on.
//!
//! A session keeps the system prompt that it began with, so that the provider's cache stays warm. Instructions that
//! have changed ride on the next user's turn.

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::hook::contain;
use crate::outbox::Outbox;
use crate::wording::Wording;
use crate::{AgentError, HookContext, HookError, Origin, Part};

const CURRENT_NAME: &str = "current";
const CURRENT_HEADING: &str = "Current instructions:";

pub(super) type Computed = Arc<dyn Fn(&HookContext) -> String + Send + Sync>;
pub(super) type Reader = Arc<dyn Fn() -> BoxFuture<'static, Result<String, HookError>> + Send + Sync>;
/// Gives a text, and warnings about what is missing from it.
pub(super) type UnrecordedReader = Arc<dyn Fn() -> BoxFuture<'static, (String, Vec<String>)> + Send + Sync>;

/// One piece of an agent's system prompt.
pub(super) enum Block {
    Fixed(Part),
    /// Read again for each prompt. `fallback` is what a new session gets if that fails.
    Read {
        name: &'static str,
        heading: &'static str,
        reader: Reader,
        fallback: String,
    },
    /// Read again for each prompt, and no part of a recording.
    Unrecorded {
        name: &'static str,
        heading: &'static str,
        reader: UnrecordedReader,
    },
}

#[derive(Default)]
pub(super) struct SystemPrompt {
    pub(super) blocks: Vec<Block>,
    pub(super) computed: Vec<Computed>,
}

/// The system prompt as it stands now.
pub(super) struct Resolved<'a>(Vec<Piece<'a>>);

enum Piece<'a> {
    Fixed(&'a Part),
    Changing(Instructions),
}

struct Instructions {
    name: &'static str,
    heading: &'static str,
    text: String,
    /// It could not be read, so what the model was told before still holds.
    is_fallback: bool,
    is_unrecorded: bool,
}

impl SystemPrompt {
    /// `computed` has its own, after those of the agents that handed the conversation on.
    pub(super) async fn resolve(
        &self,
        computed: &[Computed],
        of_run: &[String],
        cx: &HookContext,
        outbox: &Outbox,
    ) -> Result<Resolved<'_>, AgentError> {
        let mut pieces = Vec::new();
        for block in &self.blocks {
            pieces.push(match block {
                Block::Fixed(part) => Piece::Fixed(part),
                Block::Read { name, heading, reader, fallback } => {
                    let read = reader().await;
                    if let Err(error) = &read {
                        outbox.warn(format!("the instructions stay as they were: {error}"));
                    }
                    let is_fallback = read.is_err();
                    let text = read.unwrap_or_else(|_| fallback.clone());
                    Piece::Changing(Instructions { name, heading, text, is_fallback, is_unrecorded: false })
                }
                Block::Unrecorded { name, heading, reader } => {
                    let (text, warnings) = reader().await;
                    for warning in warnings {
                        outbox.warn(warning);
                    }
                    Piece::Changing(Instructions { name, heading, text, is_fallback: false, is_unrecorded: true })
                }
            });
        }
        let mut texts = Vec::new();
        for compute in computed {
            texts.push(contain(async { Ok(compute(cx)) }).await.map_err(AgentError::of_hook)?);
        }
        texts.extend_from_slice(of_run);
        texts.retain(|text| !text.trim().is_empty());
        let text = texts.join("\n\n");
        pieces.push(Piece::Changing(Instructions {
            name: CURRENT_NAME,
            heading: CURRENT_HEADING,
            text,
            is_fallback: false,
            is_unrecorded: false,
        }));
        Ok(Resolved(pieces))
    }
}

impl Resolved<'_> {
    pub(super) fn system(&self) -> Vec<Part> {
        let mut system = Vec::new();
        for piece in &self.0 {
            match piece {
                Piece::Fixed(part) => system.push((*part).clone()),
                Piece::Changing(instructions) if instructions.text.is_empty() => {}
                Piece::Changing(instructions) => {
                    system.push(instructions.part(format!("{}\n\n{}", instructions.heading, instructions.text)));
                }
            }
        }
        system
    }

    /// What the model must be told, given all that it was `told` so far, the oldest first.
    pub(super) fn changes<'a>(&self, told: impl DoubleEndedIterator<Item = &'a Part> + Clone) -> Vec<Part> {
        let mut changes = Vec::new();
        for piece in &self.0 {
            let Piece::Changing(instructions) = piece else { continue };
            let latest = told.clone().rfind(|part| part.is_instructions_named(instructions.name));
            let known = latest.and_then(Part::wording).and_then(|wording| wording.quoted.first());
            if !instructions.is_fallback && known.map_or("", String::as_str) != instructions.text {
                changes.push(instructions.change());
            }
        }
        changes
    }
}

impl Instructions {
    fn change(&self) -> Part {
        let text = if self.text.is_empty() { "(None any more.)" } else { &self.text };
        let text = text.replace("</instructions", "&lt;/instructions");
        self.part(format!(
            "<instructions>This replaces all that stood under the same heading before.\n\n{}\n\n{text}</instructions>\n\n",
            self.heading
        ))
    }

    fn part(&self, text: String) -> Part {
        let wording = Wording { is_unrecorded: self.is_unrecorded, ..Wording::named(self.name) };
        Part::worded(text, Origin::Instructions, wording.quoting([&self.text]))
    }
}
