//! An agent behind HTTP routes.

mod background;
mod bodies;
mod caller;
mod feed;
mod hub;
mod input;
mod live;
mod mark;
mod refusal;
mod registry;
mod routes;
mod running;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::request::Parts;
pub use caller::Caller;
use futures::FutureExt;
use futures::future::BoxFuture;
use grump_core::{Agent, ApprovalRequest, CancelToken, Decision, MemoryStore, Provider, Session, SessionError};
pub(crate) use hub::Hub;
pub(crate) use refusal::Refusal;
use serde_json::json;
use tokio_util::task::TaskTracker;

use crate::ServeError;
use crate::calls::digest;

type Identify = dyn Fn(Parts) -> BoxFuture<'static, Result<Caller, StatusCode>> + Send + Sync;
type RestoreState = dyn Fn(Session) -> BoxFuture<'static, Option<caller::State>> + Send + Sync;

/// Serves an agent to `useChat` at `/api/chat`, and to AG-UI clients at `/ag-ui`. Clones are cheap.
///
/// A run goes on when its client leaves, and the session's journal alone says what has happened.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_serve as serve}; }
/// use axum::http::{StatusCode, request::Parts};
/// use grump::serve::{Caller, Web};
///
/// # async fn user_of(_: &Parts) -> Option<String> { None }
/// async fn identify(request: Parts) -> Result<Caller, StatusCode> {
///     user_of(&request).await.map(Caller::user).ok_or(StatusCode::UNAUTHORIZED)
/// }
///
/// async fn serve(agent: grump::Agent) -> Result<(), Box<dyn std::error::Error>> {
///     let web = Web::builder(agent, identify).start()?;
///     Ok(axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, web.router()).await?)
/// }
/// ```
#[derive(Clone)]
pub struct Web(pub(crate) Arc<Hub>);

/// The settings of a [`Web`].
#[must_use]
pub struct WebBuilder {
    agent: Agent,
    settings: Settings,
}

struct Settings {
    identify: Box<Identify>,
    restore_state: Option<Box<RestoreState>>,
    shows_errors: bool,
    max_body_bytes: usize,
    max_open_runs: usize,
}

impl Web {
    /// `identify` says whom each request is from, or refuses it with a status. It is called before the body is read.
    pub fn builder<Fut>(
        agent: Agent<impl Provider + 'static, impl MemoryStore + 'static>,
        identify: impl Fn(Parts) -> Fut + Send + Sync + 'static,
    ) -> WebBuilder
    where
        Fut: Future<Output = Result<Caller, StatusCode>> + Send + 'static,
    {
        let settings = Settings {
            identify: Box::new(move |request| identify(request).boxed()),
            restore_state: None,
            shows_errors: false,
            max_body_bytes: 32 << 20,
            max_open_runs: 8,
        };
        WebBuilder { agent: agent.erase(), settings }
    }

    /// The routes, to merge or nest into your own router of axum 0.8.
    pub fn router<S>(&self) -> Router<S> {
        routes::router(self.0.clone())
    }

    /// Decides a call for someone other than its user, such as a member of staff, and resumes its run in the background.
    /// If the user is chatting, it waits up to a minute for that answer to end.
    pub async fn decide(&self, request: &ApprovalRequest, decision: Decision) -> Result<(), SessionError> {
        self.0.decide(request, decision).await
    }

    /// Resumes a session in the background, once you have [supplied](grump_core::Sessions::supply) a result to it.
    pub async fn resume(&self, session: &str) -> Result<(), SessionError> {
        self.0.resume(self.0.sessions.get(session).await?).await;
        Ok(())
    }

    /// Refuses new runs, and gives those under way `grace` to end. The rest are cut off, and resume at the next start.
    ///
    /// An approved call that is running is never cut off, so this can take longer than `grace`.
    pub async fn shutdown(&self, grace: Duration) {
        self.0.closing.cancel();
        self.0.tasks.close();
        let drained = tokio::time::timeout(grace, self.0.tasks.wait()).await;
        self.0.closed.cancel();
        if drained.is_err() {
            self.0.tasks.wait().await;
        }
    }
}

impl WebBuilder {
    /// Sends clients warnings, and the text of errors from providers, stores, hooks and tools. By default they learn only
    /// that something failed.
    pub fn show_errors(mut self, is_on: bool) -> Self {
        self.settings.shows_errors = is_on;
        self
    }

    /// Sets the most bytes in a request's body. The default is 32 MiB.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_body_bytes = bytes;
        self
    }

    /// Sets the most runs that one user has under way or waiting in this process. The default is 8.
    pub fn max_open_runs(mut self, runs: usize) -> Self {
        self.settings.max_open_runs = runs;
        self
    }

    /// Gives the [state](Caller::state) for a run that resumes with no request. Without it, a session that had state
    /// waits until its user connects.
    pub fn restore_state<T, Fut>(mut self, restore: impl Fn(Session) -> Fut + Send + Sync + 'static) -> Self
    where
        T: Any + Clone + Send + Sync,
        Fut: Future<Output = Option<T>> + Send + 'static,
    {
        let restore = move |session| restore(session).map(|value| value.map(caller::state_of)).boxed();
        self.settings.restore_state = Some(Box::new(restore));
        self
    }

    /// Starts the server's work, which begins with resuming the runs that an earlier one left. Call it within a Tokio runtime.
    pub fn start(self) -> Result<Web, ServeError> {
        let runtime = tokio::runtime::Handle::try_current().map_err(std::io::Error::other)?;
        let Self { agent, settings } = self;
        let hub = Arc::new(Hub {
            sessions: agent.sessions().ok_or(ServeError::NoSessions)?,
            key: format!("{:.16}", digest(&json!([agent.name(), agent.default_scope()]))),
            agent,
            settings,
            registry: Arc::default(),
            tasks: TaskTracker::new(),
            closing: CancelToken::new(),
            closed: CancelToken::new(),
        });
        let recovering = hub.clone();
        runtime.spawn(async move {
            if let Err(error) = recovering.recover().await {
                tracing::error!(target: "grump", %error, "unfinished runs cannot be listed");
            }
        });
        Ok(Web(hub))
    }
}

impl fmt::Debug for Web {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Web").field(&self.0.agent).finish()
    }
}

impl fmt::Debug for WebBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebBuilder").field("agent", &self.agent).finish_non_exhaustive()
    }
}
