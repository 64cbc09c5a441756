//! Checks that any [`Provider`] should pass, for those who write one. [`check_memory`] and [`check_sessions`]
//! do the same for a [memory store](crate::MemoryStore) and a [session store](crate::SessionStore).
//!
//! [`check_provider`] hands you some [`Reply`]s. Have your own fake server give them in its protocol, one for each request,
//! and return a provider that talks to it.
//!
//! ```
//! # use grump_core as grump;
//! use grump::conformance::{Reply, check_provider};
//! use grump::{ProviderError, ScriptedProvider};
//!
//! # #[tokio::main] async fn main() {
//! let failures = check_provider(async |replies: Vec<Reply>| {
//!     replies.into_iter().fold(ScriptedProvider::new(), |model, reply| match reply.breaks_off {
//!         true => model.fail(ProviderError::unfinished()),
//!         false => model.reply(reply.response),
//!     })
//! });
//! assert_eq!(failures.await, []);
//! # }
//! ```
//!
//! The checks see only what the provider returns. Whether its requests are right is for your server to judge.

mod memory;
mod provider;
mod sessions;

use std::fmt;

pub use memory::{check_memory, check_tenants};
pub use sessions::check_sessions;

use crate::{Provider, Response};

type Checked = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// What the server must answer to one request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The text, calls, stop reason and usage to send. Call ids are the server's to choose.
    pub response: Response,
    /// Whether the server closes the reply after the text, with no stop reason and no end marker.
    pub breaks_off: bool,
}

/// A check that a provider or a store did not pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The check's name.
    pub check: &'static str,
    /// What it did, and what it should have done.
    pub problem: String,
}

impl Failure {
    /// For a suite of your own.
    pub fn new(check: &'static str, problem: impl Into<String>) -> Self {
        Self { check, problem: problem.into() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.check, self.problem)
    }
}

/// Runs every check, each on a new provider from `serve`, and gives those that failed.
///
/// The checks cover text and its deltas, parallel calls, usage, stop reasons, a reply that breaks off, and an agent's
/// tool round. The server should refuse a request for which it has no reply left. Nothing here sets a time limit.
#[must_use = "the provider passed only if this is empty"]
pub async fn check_provider<P: Provider + 'static>(mut serve: impl AsyncFnMut(Vec<Reply>) -> P) -> Vec<Failure> {
    let whole = |response| Reply { response, breaks_off: false };
    let mut outcomes = Vec::new();
    for (name, response) in provider::samples() {
        let provider = serve(vec![whole(response.clone()); 2]).await;
        outcomes.push((name, provider::reads(&provider, &response).await));
    }
    let provider = serve(vec![Reply { response: Response::from_text("The answer is "), breaks_off: true }]).await;
    outcomes.push(("broken reply", provider::fails(&provider).await));
    let provider = serve(provider::tool_round().map(whole).into()).await;
    outcomes.push(("agent", provider::drives_an_agent(provider).await));
    failures(outcomes)
}

fn failures<E: fmt::Display>(outcomes: impl IntoIterator<Item = (&'static str, Result<(), E>)>) -> Vec<Failure> {
    outcomes.into_iter().filter_map(|(check, outcome)| Some(Failure::new(check, outcome.err()?.to_string()))).collect()
}

fn same<T: PartialEq + fmt::Debug>(what: &str, got: T, wanted: T) -> Checked {
    if got == wanted {
        return Ok(());
    }
    Err(format!("{what} is {:.300}, and should be {:.300}", format!("{got:?}"), format!("{wanted:?}")).into())
}
