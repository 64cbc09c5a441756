//! What a battery tells its watcher.

use std::fmt;

use super::Attempt;
use crate::eval::table::mark;

/// Something that happened in a battery. It displays as a line, which may hold a model's text.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// An attempt begins.
    #[non_exhaustive]
    Started {
        /// The task's name.
        task: &'a str,
        /// The model's name.
        model: &'a str,
        /// Which try this is, from 1.
        repeat: u32,
    },
    /// The model asked for a tool.
    #[non_exhaustive]
    Called {
        /// The task's name.
        task: &'a str,
        /// The model's name.
        model: &'a str,
        /// Which try this is, from 1.
        repeat: u32,
        /// The name that the model used.
        tool: &'a str,
    },
    /// An attempt is over.
    Finished(&'a Attempt),
}

impl fmt::Display for Progress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { task, model, repeat } => write!(f, "{task} #{repeat}, {model}: started"),
            Self::Called { task, model, repeat, tool } => {
                write!(f, "{task} #{repeat}, {model}: {:.60}", tool.escape_debug().to_string())
            }
            Self::Finished(Attempt { task, model, repeat, score, error, source, failures, .. }) => {
                write!(f, "{task} #{repeat}, {model}: ")?;
                match score {
                    Some(score) => write!(f, "{score:.2}{}", mark(*source))?,
                    None => write!(f, "error: {}", error.as_deref().unwrap_or_default())?,
                }
                failures.first().and_then(|failure| failure.lines().next()).map_or(Ok(()), |why| write!(f, " ({why})"))
            }
        }
    }
}
