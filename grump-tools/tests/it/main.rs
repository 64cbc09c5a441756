#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs)]
// Some helpers serve only the tests for one system.
#![cfg_attr(not(target_os = "linux"), allow(unused))]

#[cfg(unix)]
mod boundary;
mod editing;
#[cfg(unix)]
mod git;
#[cfg(feature = "mcp")]
mod mcp;
mod policy;
#[cfg(unix)]
mod projects;
mod protected;
mod reading;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(unix)]
mod saving;
mod search;
#[cfg(target_os = "linux")]
mod shell;
mod staleness;
mod support;
#[cfg(all(unix, feature = "terminal"))]
mod terminal;
mod writing;
