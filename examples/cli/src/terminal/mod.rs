//! All that is read from the user or shown to them.

pub mod advice;
pub mod events;
pub mod footer;
pub mod goal;
pub mod input;
pub mod output;
pub mod questions;
pub mod reply;
pub mod results;
pub mod sources;
pub mod transcript;
pub mod tty;
