#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs)]
// Some helpers serve only the tests for one system.
#![cfg_attr(not(target_os = "linux"), allow(unused))]

#[cfg(all(feature = "eval", target_os = "linux"))]
mod battery;
mod bedrock_streams;
mod billing;
mod bounds;
#[cfg(unix)]
mod cassette_samples;
mod chat_streams;
mod clouds;
mod coding;
#[cfg(unix)]
mod context;
#[cfg(unix)]
mod crashes;
#[cfg(all(unix, feature = "daemon"))]
mod daemon;
#[cfg(all(unix, feature = "daemon"))]
mod daemon_git;
#[cfg(all(unix, feature = "daemon"))]
mod daemon_support;
mod endings;
#[cfg(feature = "eval")]
mod evals;
mod faults;
mod field_order;
mod files;
mod formats;
mod keys;
mod long_run;
#[cfg(feature = "eval")]
mod memory_eval;
mod mutations;
mod open_transport;
mod outside_providers;
mod patience;
mod provider_tools;
mod recorded_embeddings;
mod recorded_sessions;
mod refusals;
mod stuck;
// A user's program, which never changes.
#[rustfmt::skip]
#[allow(clippy::print_stdout)]
mod released;
mod replay;
mod resending;
mod retries;
#[cfg(unix)]
mod rewind;
mod round_trip;
mod sampling;
mod scenarios;
#[cfg(feature = "eval")]
mod smoke;
mod streams;
mod strict;
mod strict_schemas;
mod support;
mod sweeps;
mod think_tags;
mod tool_attribute;
mod vendor_variables;
#[cfg(feature = "web")]
mod web;
