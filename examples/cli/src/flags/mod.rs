//! The flags that several commands share.

pub mod agent;
pub mod attach;
pub mod embedder;
pub mod extras;
pub mod gate;
pub mod limits;
pub mod mcp;
pub mod model;
pub mod preset;
pub mod project;
pub mod remembered;
