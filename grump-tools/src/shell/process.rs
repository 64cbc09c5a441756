//! One command that the model can come back to.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use grump_core::CancelToken;
use tokio::time::sleep;

use super::log::{Log, find};
use super::screen::Screen;
use crate::process::Ending;

const POLL: Duration = Duration::from_millis(50);

/// A background process, or a finished command whose output was cut.
pub(super) struct Process {
    pub(super) number: u64,
    pub(super) command: String,
    /// Asks it to end.
    pub(super) stop: CancelToken,
    ended: CancelToken,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) screen: Screen,
    pub(super) log: Log,
    /// How far the model has read.
    pub(super) read_to: usize,
    pub(super) ending: Option<Ending>,
    /// What the model has yet to be told, besides the output.
    pub(super) notes: BTreeSet<String>,
}

impl Process {
    pub(super) fn new(number: u64, command: &str) -> Self {
        let (stop, ended) = (CancelToken::new(), CancelToken::new());
        Self { number, command: command.to_owned(), stop, ended, state: Mutex::default() }
    }

    pub(super) fn id(&self) -> String {
        format!("p{}", self.number)
    }

    pub(super) fn push(&self, bytes: &[u8]) {
        let mut state = self.state();
        let text = state.screen.push(bytes);
        state.log.push(&text);
    }

    pub(super) fn add_notes(&self, notes: Vec<String>) {
        self.state().notes.extend(notes);
    }

    /// Only the first ending counts.
    pub(super) fn end(&self, ending: Ending) {
        let mut state = self.state();
        let text = state.screen.finish();
        state.log.push(&text);
        state.ending.get_or_insert(ending);
        self.ended.cancel();
    }

    pub(super) fn is_running(&self) -> bool {
        !self.ended.is_cancelled()
    }

    pub(super) async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Waits until the output from `offset` on holds `wanted`.
    pub(super) async fn printed(&self, wanted: &str, mut offset: usize) {
        while !self.has_printed(wanted, &mut offset) {
            sleep(POLL).await;
        }
    }

    /// Moves `offset` past what need not be searched again.
    pub(super) fn has_printed(&self, wanted: &str, offset: &mut usize) -> bool {
        let state = self.settled();
        let text = state.log.since(*offset).1.to_owned() + &state.screen.unfinished();
        *offset = state.log.end().saturating_sub(wanted.len()).max(*offset);
        find(&text, wanted).is_some()
    }

    /// The state, with every whole line in the log.
    pub(super) fn settled(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        let text = state.screen.settle();
        state.log.push(&text);
        state
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
