//! Keeping the first results in sorted order, whichever thread finds them first.

use std::collections::BinaryHeap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use grump_core::WordedText;

use crate::text::printable_path;

pub(super) struct First<T> {
    limit: usize,
    state: Mutex<State<T>>,
}

struct State<T> {
    kept: BinaryHeap<T>,
    total: usize,
}

impl<T: Ord> First<T> {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::new(State { kept: BinaryHeap::new(), total: 0 }) }
    }

    pub(super) fn add(&self, item: T) {
        self.add_some_of(1, [item]);
    }

    /// Counts `total` results, of which only `items` could be among the first.
    pub(super) fn add_some_of(&self, total: usize, items: impl IntoIterator<Item = T>) {
        let mut state = self.lock();
        state.total += total;
        for item in items {
            state.kept.push(item);
            if state.kept.len() > self.limit {
                state.kept.pop();
            }
        }
    }

    /// Whether there is no room for something that sorts after the last item kept, as `is_before` tells.
    pub(super) fn is_full(&self, is_before: impl FnOnce(&T) -> bool) -> bool {
        let state = self.lock();
        state.kept.len() == self.limit && state.kept.peek().is_some_and(is_before)
    }

    /// The first results, and how many there were in all.
    pub(super) fn finish(self) -> (Vec<T>, usize) {
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        (state.kept.into_sorted_vec(), state.total)
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl First<PathBuf> {
    /// A line that names the paths, if there are any.
    pub(super) fn note(self, heading: &str) -> Option<WordedText> {
        let (paths, total) = self.finish();
        Self::name(heading, &paths, total)
    }

    /// The same for the first `paths` of `total`.
    pub(super) fn name(heading: &str, paths: &[PathBuf], total: usize) -> Option<WordedText> {
        let names: Vec<_> = paths.iter().map(|path| printable_path(path)).collect();
        let more = if total > names.len() { format!(" and {} more", total - names.len()) } else { String::new() };
        (total > 0).then(|| WordedText::from_note(format!("[{heading}: {}{more}.]", names.join(", "))))
    }
}
