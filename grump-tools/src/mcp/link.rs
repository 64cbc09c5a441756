//! What outlasts a server's sessions.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::error::Failure;
use super::oauth::Login;
use super::{McpError, McpServer};

/// One renewal or sign-in for a token, and one more for a scope that it turns out to lack.
const MOST_SIGN_INS: usize = 2;

/// How much of a server its caller takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// The tools that it has at its start.
    FirstTools,
    Everything,
}

pub(super) struct Link {
    pub(super) server: McpServer,
    pub(super) usage: Use,
    pub(super) login: Option<Login>,
    /// Known once all servers have answered.
    pub(super) label: OnceLock<String>,
    has_changed: AtomicBool,
}

impl Link {
    pub(super) fn new(server: McpServer, usage: Use) -> Result<Self, McpError> {
        let login = server.oauth.clone().zip(server.url()).map(|(oauth, url)| Login::new(oauth, url)).transpose()?;
        Ok(Self { server, usage, login, label: OnceLock::new(), has_changed: AtomicBool::new(false) })
    }

    /// The server's tools may no longer be those that it listed.
    pub(super) fn note_change(&self) {
        self.has_changed.store(true, Ordering::Relaxed);
    }

    pub(super) fn take_change(&self) -> bool {
        self.has_changed.swap(false, Ordering::Relaxed)
    }

    /// Makes an attempt, and another whenever the server turns it away for want of a token that can be had.
    pub(super) async fn signed_in<T, Fut>(&self, attempt: impl Fn() -> Fut) -> Result<T, Failure>
    where
        Fut: Future<Output = Result<T, Failure>>,
    {
        let Some(login) = &self.login else { return attempt().await };
        let mut sign_ins = 0;
        loop {
            let edition = login.edition();
            let challenge = match attempt().await {
                Err(Failure::Challenged(challenge)) => challenge,
                outcome => return outcome,
            };
            if sign_ins == MOST_SIGN_INS {
                return Err(Failure::SignIn(format!("it refuses the token of a new sign-in ({})", challenge.header)));
            }
            login.meet(&challenge, edition, sign_ins == 0).await.map_err(Failure::SignIn)?;
            sign_ins += 1;
        }
    }

    pub(super) fn error(&self, failure: &Failure, reason: &str) -> McpError {
        match failure {
            Failure::SignIn(_) => McpError::SignIn { server: self.server.shown(), reason: self.server.explain(reason) },
            _ => self.server.failure(reason),
        }
    }
}
