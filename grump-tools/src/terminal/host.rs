//! A program that uses the terminal between the questions.

use grump_core::ApprovalRequest;

/// Lets a program that reads keys during a run [share](super::TerminalApprover::sharing) the terminal with the
/// approver. The methods are called on a thread of the approver's own, for one question at a time.
#[doc(hidden)]
pub trait TerminalHost: Send + Sync {
    /// A question is coming. Block until you have stopped reading, and have put the terminal in its line mode.
    fn pause(&self) {}

    /// The question is over, or was withdrawn. Each `pause` has one of these.
    fn resume(&self) {}

    /// The user was shown this call's preview.
    fn shown(&self, _request: &ApprovalRequest) {}

    /// The user typed this before a question, or as a line that is no answer to it. Each finished line ends with a
    /// newline. Say whether you keep it, since it is otherwise dropped.
    fn typed(&self, _text: &str) -> bool {
        false
    }
}

/// Stands in where there is no host.
pub(super) struct NoHost;

impl TerminalHost for NoHost {}
