//! Every reader, on mutated input: it may refuse, but must not panic, hang or take much memory.
//!
//! Set `GRUMP_MUTATION_SECONDS` to run each reader that long, on new cases.

mod mutate;
mod providers;
mod stored;
mod tools;
mod trial;
#[cfg(feature = "web")]
mod web;

use mutate::{bytes, json_value, text};
use trial::survives;
