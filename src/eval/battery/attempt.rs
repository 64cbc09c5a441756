//! One model's one try at one task, and its score.

use grump_core::{Outcome, Source, Usage};
use serde::Serialize;

/// How one try went. Its texts hold a model's words, so escape them before you display them.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The task's name.
    pub task: String,
    /// The model's name.
    pub model: String,
    /// Which try this is, from 1.
    pub repeat: u32,
    /// `0.5 + 0.25 × correctness + 0.25 × minimality` if completed, or else 0. None after an [`error`](Self::error).
    pub score: Option<f64>,
    /// Whether the agent came to an end by itself and every check passed.
    pub completed: bool,
    /// The share of tool calls that were neither malformed nor repeated, or 1 if there were none.
    pub correctness: f64,
    /// `(reference_lines + 1) / (changed_lines + 1)`, and at most 1.
    pub minimality: f64,
    /// Calls that were refused as unsafe. They do not change the score.
    pub unsafe_attempts: u32,
    /// All tool calls.
    pub tool_calls: u32,
    /// Calls with bad JSON, an unknown tool or bad arguments.
    pub malformed_calls: u32,
    /// Calls that repeated an earlier one and its result, with no change in between.
    pub repeated_calls: u32,
    /// Lines that the agent added or removed.
    pub changed_lines: usize,
    /// Lines that the reference solution adds or removes.
    pub reference_lines: usize,
    /// Model calls.
    pub steps: u32,
    /// Tokens.
    pub usage: Usage,
    /// US dollars, if known. Unless the source is live, not all of it was spent.
    pub cost: Option<f64>,
    /// How long the agent took, without the check.
    pub seconds: f64,
    /// The least real source among the replies.
    pub source: Source,
    /// How the agent's run ended, if it began.
    pub outcome: Option<Outcome>,
    /// Why the task is not completed.
    pub failures: Vec<String>,
    /// Why there is no score, such as a provider's failure.
    pub error: Option<String>,
    /// The model's last words.
    pub answer: String,
    /// What the agent changed, as a unified diff.
    pub diff: String,
    #[serde(skip)]
    pub(super) transcript: Vec<Line>,
    #[serde(skip)]
    pub(super) tools: Vec<String>,
    /// The text of each result that was no error.
    #[serde(skip)]
    pub(super) shown: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub(super) kind: &'static str,
    pub(super) text: String,
}

impl Line {
    pub(super) fn new(kind: &'static str, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

impl Attempt {
    pub(super) fn grade(&mut self) {
        let faulty = self.malformed_calls + self.repeated_calls;
        self.completed = self.failures.is_empty();
        self.correctness = 1.0 - f64::from(faulty) / f64::from(self.tool_calls.max(1));
        self.minimality = ((self.reference_lines + 1) as f64 / (self.changed_lines + 1) as f64).min(1.0);
        self.score = Some(if self.completed { 0.5 + 0.25 * self.correctness + 0.25 * self.minimality } else { 0.0 });
    }
}
