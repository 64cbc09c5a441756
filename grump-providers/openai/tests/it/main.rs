#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs)]

mod chat;
mod chat_replies;
mod embedding;
mod listing;
mod replies;
mod responses;
mod schemas;
mod server;
mod transport;
