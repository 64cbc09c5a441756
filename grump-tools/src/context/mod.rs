//! What the coding preset tells a model about where it is.

mod environment;
mod instructions;

pub use environment::environment;
pub use instructions::{instructions_from_above, with_folder_instructions};
