//! All that is read from the user or shown to them.

pub mod events;
pub mod goal;
pub mod input;
pub mod output;
pub mod questions;
pub mod reply;
pub mod sources;
pub mod transcript;
