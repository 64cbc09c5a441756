//! What a goal's check shows, going by its runs before and after the work.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CheckResult;

/// A shell's codes for a program that it may not run, and one that it cannot find.
const CANNOT_RUN: [i32; 2] = [126, 127];

/// What a goal's check shows, going by its runs before and after the work.
///
/// ```
/// use grump::daemon::CheckVerdict;
///
/// assert_eq!(CheckVerdict::Fixed.to_string(), "failed before, passes now");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CheckVerdict {
    /// It failed before the work, and passes now.
    Fixed,
    /// It passed before the work too, so it does not show that the goal was reached.
    StillPasses,
    /// It could not run before the work, and passes now.
    NowRuns,
    /// It passed before the work, and fails now.
    Broken,
    /// It passed neither time.
    StillFails,
    /// Both times the shell could not find or run a program. The goal may need a [set-up](super::Goal::setup).
    NeverRan,
    /// It passed with an environment that leads to the user's own copy of changed code, so the pass does not count.
    Borrowed,
}

impl CheckVerdict {
    pub(super) fn of(before: &CheckResult, after: &CheckResult) -> Self {
        let ran = |check: &CheckResult| !check.exit_code.is_some_and(|code| CANNOT_RUN.contains(&code));
        match (before.passed, after.passed) {
            (true, true) => Self::StillPasses,
            (true, false) => Self::Broken,
            (false, true) if ran(before) => Self::Fixed,
            (false, true) => Self::NowRuns,
            (false, false) if ran(before) || ran(after) => Self::StillFails,
            (false, false) => Self::NeverRan,
        }
    }
}

impl fmt::Display for CheckVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fixed => "failed before, passes now",
            Self::StillPasses => "passed before, and still passes",
            Self::NowRuns => "could not run before, passes now",
            Self::Broken => "passed before, fails now",
            Self::StillFails => "failed before, and still fails",
            Self::NeverRan => "never could run",
            Self::Borrowed => "may have tested your checkout, and not the branch",
        })
    }
}
