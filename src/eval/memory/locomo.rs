//! Evidence recall on LoCoMo.

use std::collections::{BTreeMap, HashSet};

use grump_core::{ConsolidateOptions, MemoryStore, RecallQuery, Timestamp};
use serde::Serialize;
use serde_json::json;

use super::locomo_format::{self, Conversation, short_name};
use super::{DAY_MILLIS, MemoryEval, MemoryEvalError, mean, scope};

/// Conversations of the [LoCoMo](https://arxiv.org/abs/2402.17753) benchmark, from your own copy.
///
/// Each turn is a memory. Every question is asked a day after the last turn, and scores the share of its evidence
/// that is recalled within the budget.
///
/// ```no_run
/// use grump::eval::memory::{Locomo, MemoryEval};
/// use grump::memory::Memory;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let locomo = Locomo::new().read("locomo10", &std::fs::read_to_string("locomo10.json")?)?.only(["26", "41"])?;
/// println!("{:.3}", MemoryEval::new(Memory::in_memory).locomo(&locomo).await?.recall);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Locomo {
    conversations: Vec<Conversation>,
    budget: usize,
    consolidates: bool,
}

/// The score on [`Locomo`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LocomoReport {
    /// The mean share of a question's evidence that was recalled.
    pub recall: f64,
    /// How many questions were asked.
    pub questions: usize,
    /// How many were left out: those of category 5, and those with no evidence in their conversation.
    pub left_out: usize,
    /// The tokens that each recall could use.
    pub budget: usize,
    /// Whether the memory was consolidated first.
    pub consolidated: bool,
    /// The names of the conversations.
    pub conversations: Vec<String>,
    /// The same score for each category of question.
    pub categories: Vec<CategoryRecall>,
}

/// The score on one category of question.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CategoryRecall {
    /// Its number in the data.
    pub category: u8,
    /// How many questions it has.
    pub questions: usize,
    /// The mean share of their evidence that was recalled.
    pub recall: f64,
}

impl Locomo {
    /// No conversations yet, a budget of 1,500 tokens, and no consolidation.
    pub fn new() -> Self {
        Self { conversations: Vec::new(), budget: RecallQuery::DEFAULT_BUDGET, consolidates: false }
    }

    /// Adds the conversations in the published `locomo10.json`, or one in the flat form `{turns, questions}`. That
    /// has no name of its own, and is called `name`.
    pub fn read(mut self, name: &str, json: &str) -> Result<Self, MemoryEvalError> {
        let mut names: HashSet<_> = self.conversations.iter().map(|known| short_name(&known.name)).collect();
        for conversation in locomo_format::read(name, json).map_err(MemoryEvalError::Data)? {
            if !names.insert(short_name(&conversation.name)) {
                return Err(MemoryEvalError::Data(format!("{} is given twice; give it once", conversation.name)));
            }
            self.conversations.push(conversation);
        }
        Ok(self)
    }

    /// Keeps only these conversations, named as `conv-26` or `26`. An unknown name is an error.
    pub fn only(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, MemoryEvalError> {
        let names: Vec<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        if let Some(name) = names.iter().find(|name| !self.conversations.iter().any(|known| known.is_called(name))) {
            let known = self.names().join(", ");
            return Err(MemoryEvalError::Data(format!("there is no conversation {name:?}; choose from {known}")));
        }
        self.conversations.retain(|known| names.iter().any(|name| known.is_called(name)));
        Ok(self)
    }

    /// Sets the most tokens that a question may recall.
    pub fn budget(self, budget: usize) -> Self {
        Self { budget, ..self }
    }

    /// Sets whether the memory is consolidated before the questions.
    pub fn consolidate(self, consolidates: bool) -> Self {
        Self { consolidates, ..self }
    }

    fn names(&self) -> Vec<String> {
        self.conversations.iter().map(|conversation| conversation.name.clone()).collect()
    }
}

impl Default for Locomo {
    fn default() -> Self {
        Self::new()
    }
}

impl MemoryEval {
    /// Scores evidence recall, with a new memory for each conversation.
    pub async fn locomo(&self, locomo: &Locomo) -> Result<LocomoReport, MemoryEvalError> {
        let mut scores = BTreeMap::<u8, Vec<f64>>::new();
        for Conversation { turns, questions, .. } in &locomo.conversations {
            let Some(last) = turns.iter().map(|turn| turn.at).max() else { continue };
            let now = Timestamp::from_unix_millis(last.unix_millis() + DAY_MILLIS);
            let lines = turns.iter().map(|turn| {
                let text = format!("{}: {}", turn.speaker, turn.text);
                json!({"id": turn.id, "at": turn.at, "session": turn.session, "text": text})
            });
            let memory = self.memory_of(lines.collect::<Vec<_>>()).await?;
            if locomo.consolidates {
                let mut options = ConsolidateOptions::new(scope());
                options.now = now;
                memory.consolidate(&options).await?;
            }
            for asked in questions {
                let query = RecallQuery::new(&asked.question).scope(scope()).budget(locomo.budget).now(now).peek();
                let recalled = memory.recall(&query).await?;
                let found = recalled.iter().filter(|memory| asked.evidence.contains(&memory.id)).count();
                scores.entry(asked.category).or_default().push(found as f64 / asked.evidence.len() as f64);
            }
        }
        let all: Vec<_> = scores.values().flatten().copied().collect();
        if all.is_empty() {
            return Err(MemoryEvalError::Data("there is no question with evidence to score".into()));
        }
        let category = |(category, scores): (u8, Vec<f64>)| CategoryRecall {
            category,
            questions: scores.len(),
            recall: mean(&scores),
        };
        Ok(LocomoReport {
            recall: mean(&all),
            questions: all.len(),
            left_out: locomo.conversations.iter().map(|conversation| conversation.left_out).sum(),
            budget: locomo.budget,
            consolidated: locomo.consolidates,
            conversations: locomo.names(),
            categories: scores.into_iter().map(category).collect(),
        })
    }
}
