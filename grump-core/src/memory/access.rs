//! One run's way into its stores.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use tracing::field::Empty;
use tracing::{Instrument, info_span};

use crate::{Clock, MemoryError, MemoryOrigin, MemoryStore, RecallQuery, Recalled, Scope};

#[derive(Clone)]
pub(crate) struct MemoryAccess {
    /// The one that is written to.
    pub(crate) own: Option<Arc<dyn MemoryStore>>,
    pub(crate) read_only: Vec<Arc<dyn MemoryStore>>,
    pub(crate) scope: Scope,
    pub(crate) session: String,
    pub(crate) prompt_number: u32,
    pub(crate) budget: usize,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) gave_documents: Arc<AtomicBool>,
}

/// What the stores answered. One that fails does not hide the others.
pub(crate) struct Answers {
    pub(crate) memories: Vec<Recalled>,
    pub(crate) errors: Vec<MemoryError>,
}

impl MemoryAccess {
    pub(crate) fn query(&self, text: String) -> RecallQuery {
        let now = self.clock.now();
        let query = RecallQuery::new(text).scope(self.viewpoint()).budget(self.budget).now(now);
        RecallQuery { utc_offset: self.clock.utc_offset(now), ..query }
    }

    /// Rules first. Scores from different stores cannot be compared, so the stores then take turns.
    pub(crate) async fn recall(&self, query: &RecallQuery) -> Answers {
        let span = info_span!(
            target: "grump", "retrieval",
            otel.name = "retrieval memory",
            gen_ai.operation.name = "retrieval",
            gen_ai.data_source.id = "memory",
            grump.recall.memories = Empty,
            grump.recall.tokens = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        );
        let answers = self.ask_each(query).instrument(span.clone()).await;
        let tokens = answers.memories.iter().fold(0_usize, |sum, memory| sum.saturating_add(memory.tokens));
        span.record("grump.recall.memories", answers.memories.len() as i64)
            .record("grump.recall.tokens", tokens as i64);
        if !answers.errors.is_empty() {
            span.record("error.type", "memory_error").record("otel.status_code", "ERROR");
        }
        answers
    }

    async fn ask_each(&self, query: &RecallQuery) -> Answers {
        let peek = query.clone().peek();
        let asked = self.read_only.iter().map(|store| store.recall(&peek));
        let asked = asked.chain(self.own.iter().map(|store| store.recall(query)));
        let mut placed = Vec::new();
        let mut errors = Vec::new();
        for answer in join_all(asked).await {
            match answer {
                Ok(memories) => placed.extend(memories.into_iter().enumerate()),
                Err(error) => errors.push(error),
            }
        }
        placed.sort_by_key(|(place, memory)| (!(query.with_rules && memory.is_rule), *place));
        if placed.iter().any(|(_, memory)| memory.origin == Some(MemoryOrigin::Document)) {
            self.gave_documents.store(true, Ordering::Relaxed);
        }
        Answers { memories: placed.into_iter().map(|(_, memory)| memory).collect(), errors }
    }

    pub(crate) fn has_given_documents(&self) -> bool {
        self.gave_documents.load(Ordering::Relaxed)
    }

    /// A run also sees what was stored for its session alone.
    pub(super) fn viewpoint(&self) -> Scope {
        match self.scope.session {
            Some(_) => self.scope.clone(),
            None => self.scope.clone().in_session(&self.session),
        }
    }
}
