//! How a goal moves from state to state, in the local queue and in a fleet alike.

use grump_core::Timestamp;

use super::disk::Version;
use super::{DaemonError, Goal, GoalState, GoalStatus, Progress};

/// The wait after each error in a row. One more error parks the goal.
const BACK_OFF_MINUTES: [i64; 3] = [1, 5, 25];

impl GoalStatus {
    pub(crate) fn queued(goal: Goal) -> Self {
        Self { version: Version::FIRST, goal, state: GoalState::Queued, failures: 0 }
    }

    /// Readies it for the user's retry, and gives its next state.
    pub(crate) fn renew(&mut self) -> Result<GoalState, DaemonError> {
        match self.state {
            GoalState::Parked { .. } | GoalState::Cancelled | GoalState::Retrying { .. } => {
                let is_parked = matches!(self.state, GoalState::Parked { .. });
                self.goal.retries = self.goal.retries.saturating_add(is_parked.into());
                self.failures = 0;
                Ok(GoalState::Queued)
            }
            _ => Err(wrong_state(self, "retry")),
        }
    }
}

pub(crate) fn wrong_state(status: &GoalStatus, verb: &str) -> DaemonError {
    DaemonError::WrongState(format!("the goal {} is {}, so there is nothing to {verb}", status.goal.id, status.state))
}

/// A goal's next state, and its count of errors in a row.
pub(crate) fn after(progress: Progress, failures: u32, now: Timestamp) -> (GoalState, u32) {
    match progress {
        Progress::Waiting(pending) => (GoalState::Waiting { pending }, 0),
        Progress::Held(reason) => (GoalState::Held { reason }, failures),
        Progress::Interrupted => (GoalState::Queued, failures),
        Progress::Failed { reason, report } => (GoalState::Parked { reason, report }, 0),
        Progress::Done(report) => (GoalState::Done { report }, 0),
        Progress::Error(reason) => {
            let state = match BACK_OFF_MINUTES.get(failures as usize) {
                Some(minutes) => GoalState::Retrying {
                    reason,
                    at: Timestamp::from_unix_millis(now.unix_millis() + minutes * 60_000),
                },
                None => GoalState::Parked { reason, report: None },
            };
            (state, failures.saturating_add(1))
        }
    }
}
