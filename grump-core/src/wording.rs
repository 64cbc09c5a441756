//! What the loop tells a model, where grump's other crates must recognise it. Journals and cassettes hold these words,
//! so they are part of those formats.

use crate::Mode;

pub const REMEMBER: &str = "remember";
pub const RECALL: &str = "recall";
pub const FORGET: &str = "forget";
pub const MEMORY_TOOLS: [&str; 3] = [REMEMBER, RECALL, FORGET];

/// The first line of a block of memories.
pub const MEMORY_HEADING: &str = "## Relevant Memory (recalled within budget)\n";
/// An id and a full stop follow.
pub const REMEMBERED: &str = "Remembered as ";

pub(crate) const UNKNOWN_TOOL: &str = "There is no tool named";
pub(crate) const THE_ARGUMENTS: &str = "The arguments";
pub(crate) const INVALID_ARGUMENT: &str = "Invalid argument";
/// How the complaints about a call's form begin.
pub const MALFORMED: [&str; 3] = [UNKNOWN_TOOL, THE_ARGUMENTS, INVALID_ARGUMENT];

pub fn refused_in(mode: Mode) -> String {
    format!("nothing may change in {mode} mode")
}
