//! Runs the built command against a scripted server on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs)]
// Some helpers serve only the tests for one system.
#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod ask;
mod attach;
#[cfg(target_os = "linux")]
mod battery;
mod compaction;
#[cfg(unix)]
mod daemon;
mod evals;
mod extras;
#[cfg(unix)]
mod fleet;
#[cfg(unix)]
mod gate;
mod harness;
#[cfg(unix)]
mod interactive;
mod memory;
mod models;
mod moves;
mod postgres;
mod remembered;
mod replay;
mod run;
mod server;
mod sessions;
