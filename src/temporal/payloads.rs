//! What Temporal keeps of a goal. It is small and masked, and calls and their diffs stay in the journal.

use grump_core::{ApprovalRequest, mask_secrets};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::daemon::{GoalReport, GoalStatus, Progress};

/// The key of a workflow's [`Record`] in its memo, which can be read while no worker is up.
pub(super) const MEMO: &str = "goal";
const MAX_TEXT_BYTES: usize = 8_000;
const MAX_CHANGES: usize = 1_000;

/// A workflow's input and state. The status carries the format's version.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(super) status: GoalStatus,
    /// How often it has waited for a decision.
    pub(super) pauses: u32,
}

/// A decision that holds for these calls at this pause, and for nothing later.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(super) pause: u32,
    /// The [`fingerprint`] of each.
    pub(super) calls: Vec<String>,
    /// Why not, for a denial.
    #[serde(default)]
    pub(super) reason: String,
}

/// An accepted decision on these calls, on its way to the journal.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CallDecision {
    pub(super) session: String,
    pub(super) calls: Vec<String>,
    pub(super) decision: grump_core::Decision,
}

pub(super) fn fingerprint(request: &ApprovalRequest) -> String {
    let mut value = serde_json::json!(request);
    // A workflow's history may hold fingerprints of requests that had no scope.
    if let Some(fields) = value.as_object_mut() {
        fields.remove("scope");
    }
    value.sort_all_objects();
    format!("{:x}", Sha256::digest(value.to_string()))
}

pub(super) fn slim(mut progress: Progress) -> Progress {
    match &mut progress {
        Progress::Waiting(pending) => pending.clear(),
        Progress::Held(reason) | Progress::Error(reason) => *reason = excerpt(reason),
        Progress::Failed { reason, report } => {
            *reason = excerpt(reason);
            if let Some(report) = report {
                slim_report(report);
            }
        }
        Progress::Done(report) => slim_report(report),
        Progress::Interrupted => {}
    }
    progress
}

fn slim_report(report: &mut GoalReport) {
    report.text = excerpt(&report.text);
    for check in report.check.iter_mut().chain(&mut report.check_before) {
        check.output = excerpt(&check.output);
    }
    if report.changes.len() > MAX_CHANGES {
        report.text += &format!("\n[{} files changed, and the first {MAX_CHANGES} are listed]", report.changes.len());
        report.changes.truncate(MAX_CHANGES);
    }
}

/// The start and the end, with keys masked.
pub(super) fn excerpt(text: &str) -> String {
    let text = mask_secrets(text);
    if text.len() <= MAX_TEXT_BYTES {
        return text.into();
    }
    let start = text.floor_char_boundary(MAX_TEXT_BYTES / 2);
    let end = text.floor_char_boundary(text.len() - MAX_TEXT_BYTES / 2);
    format!("{}\n[{} bytes left out]\n{}", &text[..start], end - start, &text[end..])
}
