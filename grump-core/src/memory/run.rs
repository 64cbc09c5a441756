//! A completed run, as a store is told of it.

use serde_json::Value;

use crate::{MemoryOrigin, NewMemory, Scope, Timestamp, mask_secrets};

/// What was asked, done and answered in a run. Its texts may hold secrets, which [`note`](Self::note) masks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FinishedRun {
    /// Whose memory it goes to.
    pub scope: Scope,
    /// The session's id.
    pub session: String,
    pub(crate) prompt_number: u32,
    /// When it ended.
    pub at: Timestamp,
    /// The words of its prompt.
    pub prompt: String,
    /// The session's last few prompts before that, latest first. A prompt such as "go ahead" means nothing without them.
    pub earlier_prompts: Vec<String>,
    /// The calls that ran without an error, in order.
    pub calls: Vec<MadeCall>,
    /// The answer on one line, without the sentences that only repeat what was recalled.
    pub answer: String,
    /// Whether the session has shown the model a document.
    pub had_documents: bool,
}

/// A call to a tool that ran without an error.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MadeCall {
    /// The tool's name.
    pub name: String,
    /// The arguments that it ran with.
    pub arguments: Value,
    /// Whether it may have changed something.
    pub is_mutating: bool,
}

impl FinishedRun {
    /// The memory that keeps `text` as this run's note.
    pub fn note(&self, text: &str) -> NewMemory {
        let memory = NewMemory::new(mask_secrets(text)).scope(self.scope.clone()).at(self.at).session(&self.session);
        NewMemory { is_run_note: true, origin: MemoryOrigin::RunNote, prompt_number: self.prompt_number, ..memory }
    }
}
