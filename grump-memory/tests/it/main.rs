#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs)]
// Some helpers serve only the tests for one system.
#![cfg_attr(not(target_os = "linux"), allow(unused))]

/// Runs each named function of the calling module against an in-memory store and a SQLite one.
macro_rules! on_both_stores {
    ($in_memory:expr, $open:path, [$($behaviour:ident),* $(,)?]) => {
        mod in_memory {
            use super::*;
            $(#[tokio::test] async fn $behaviour() { super::$behaviour($in_memory).await })*
        }
        mod sqlite {
            use super::*;
            $(#[tokio::test] async fn $behaviour() {
                let folder = tempfile::tempdir().unwrap();
                super::$behaviour($open(folder.path().join("store.db")).await.unwrap()).await
            })*
        }
    };
}

mod agent;
mod backends;
mod claims;
mod consolidation;
#[cfg(feature = "documents")]
mod documents;
mod embedders;
mod files;
mod keeping;
#[cfg(feature = "local-embedder")]
mod local;
mod memory;
mod notes;
#[cfg(feature = "postgres")]
mod postgres;
mod processes;
mod properties;
mod recall;
mod rules;
mod sessions;
mod support;
mod transfer;
mod updates;
