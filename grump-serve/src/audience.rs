//! What the person at the other end may see and decide.

use std::fmt;
use std::sync::Arc;

use grump_core::{AgentError, ApprovalRequest, ResultKind, RunReport, ToolResult};

type Rule = dyn Fn(&ApprovalRequest) -> bool + Send + Sync;

/// What a stream's reader may see and decide. By default that is no approval and no error's own words.
#[derive(Clone, Default)]
#[must_use]
pub struct Audience {
    approves: Option<Arc<Rule>>,
    pub(crate) shows_errors: bool,
}

impl Audience {
    /// The reader is asked about the calls that `rule` accepts. Of the others they learn only that they wait.
    pub fn approves(self, rule: impl Fn(&ApprovalRequest) -> bool + Send + Sync + 'static) -> Self {
        Self { approves: Some(Arc::new(rule)), ..self }
    }

    /// Whether the reader gets warnings, and the text of errors from providers, stores, hooks and tools.
    pub fn show_errors(self, is_on: bool) -> Self {
        Self { shows_errors: is_on, ..self }
    }

    pub(crate) fn may_decide(&self, request: &ApprovalRequest) -> bool {
        self.approves.as_ref().is_some_and(|rule| rule(request))
    }

    /// An error may quote a database or a sub-agent's provider, and a denial may hold what staff wrote for the model.
    pub(crate) fn text_of<'a>(&self, result: &'a ToolResult) -> &'a str {
        match result.kind() {
            _ if self.shows_errors => &result.text,
            ResultKind::Failed => "The tool failed.",
            ResultKind::Refused(_) => "The call was not allowed.",
            _ => &result.text,
        }
    }

    pub(crate) fn failure_of(&self, report: &RunReport) -> String {
        match &report.error {
            // These words are grump's own, such as that the model cannot take a file.
            Some(error @ AgentError::InvalidRun { .. }) => error.to_string(),
            Some(error) if self.shows_errors => error.to_string(),
            _ => "The assistant could not answer. Try again.".to_owned(),
        }
    }
}

impl fmt::Debug for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Audience").field("shows_errors", &self.shows_errors).finish_non_exhaustive()
    }
}
