//! Why an eval did not run, or did not pass.

use std::fmt;

/// Why an eval did not run, or did not pass. What goes wrong in one case is that [attempt's](super::Attempt::error).
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum EvalError {
    /// A data set or a saved report cannot be read, for this reason.
    #[error("{0}")]
    Data(String),
    /// The eval is set up wrongly, in this way.
    #[error("{0}")]
    Setting(String),
    /// A report [falls short](super::Report::require), in this way.
    #[error("{0}")]
    FallsShort(String),
}

// A failing test prints this, and a table needs its lines.
impl fmt::Debug for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
