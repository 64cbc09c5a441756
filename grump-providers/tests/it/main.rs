#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs)]

mod catalog;
mod embedding;
mod profiles;
mod rate_limit;
mod routing;
