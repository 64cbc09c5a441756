//! Unified diffs for approvers.

use std::time::Duration;

use similar::TextDiff;

use crate::text::decode;

/// Past this the diff is still right, though longer than it need be.
const DEADLINE: Duration = Duration::from_millis(300);

pub(crate) fn unified(path: &str, before: &[u8], after: &[u8]) -> String {
    let before = decode(before);
    let after = decode(after);
    // Split here, because the library would also end a line at a lone carriage return.
    let before: Vec<_> = before.split_inclusive('\n').collect();
    let after: Vec<_> = after.split_inclusive('\n').collect();
    let diff = TextDiff::configure().timeout(DEADLINE).newline_terminated(true).diff_slices(&before, &after);
    format!("--- a/{path}\n+++ b/{path}\n{}", diff.unified_diff())
}
