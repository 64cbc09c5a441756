//! Showing a running command's output without flooding whoever watches.

use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use grump_core::ToolContext;

use super::screen::Screen;

const MAX_EVENT_BYTES: usize = 2000;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Each event lengthens the pause, so ten minutes of output make about 340.
const SLOWING: Duration = Duration::from_millis(10);

/// The latest output that has not been reported.
pub(super) struct Progress {
    pending: Mutex<Vec<u8>>,
    is_plain: bool,
}

impl Progress {
    pub(super) fn new(is_plain: bool) -> Self {
        Self { pending: Mutex::default(), is_plain }
    }

    pub(super) fn push(&self, bytes: &[u8]) {
        let mut pending = self.pending();
        pending.extend_from_slice(bytes);
        let excess = pending.len().saturating_sub(MAX_EVENT_BYTES);
        let broken = pending[excess..].iter().take(3).take_while(|byte| **byte & 0xC0 == 0x80).count();
        pending.drain(..excess + broken);
    }

    pub(super) async fn report(&self, cx: &ToolContext) -> Infallible {
        let mut pause = FIRST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let mut pending = self.pending();
            let unfinished = pending.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            let whole = pending.len() - unfinished;
            if whole > 0 {
                let bytes: Vec<_> = pending.drain(..whole).collect();
                cx.progress(if self.is_plain {
                    Screen::render(&bytes)
                } else {
                    String::from_utf8_lossy(&bytes).into()
                });
                pause += SLOWING;
            }
        }
    }

    fn pending(&self) -> MutexGuard<'_, Vec<u8>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
