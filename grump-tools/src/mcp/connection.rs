//! What a server's tools share: a session that is replaced when it ends.

use std::sync::Arc;
use std::time::Duration;

use grump_core::{ToolContext, ToolError};
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use super::error::Failure;
use super::link::Link;
use super::session::Session;
use super::{handshake, questions};

/// How often a server may ask for more before it answers one call.
const MOST_ROUNDS: usize = 20;
/// The wait before a server that asked for nothing is called again.
const PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Connection {
    pub(super) link: Arc<Link>,
    session: Mutex<Arc<Session>>,
}

impl Connection {
    pub(super) fn new(link: Arc<Link>, session: Arc<Session>) -> Self {
        Self { link, session: Mutex::new(session) }
    }

    /// The session, unless it is over or being replaced.
    pub(super) fn current(&self) -> Option<Arc<Session>> {
        self.session.try_lock().ok().map(|session| session.clone()).filter(|session| !session.is_over())
    }

    /// The session, opened again if need be.
    pub(super) async fn live(&self) -> Result<Arc<Session>, ToolError> {
        let mut session = self.session.lock().await;
        if session.is_over() {
            let opened = handshake::open(&self.link).await;
            *session = Arc::new(opened.map_err(|error| ToolError::new(format!("The call was not sent: {error}")))?);
            self.link.note_change();
        }
        Ok(session.clone())
    }

    /// A stateless server puts its questions in a result, and gets the request again with the answers.
    /// `first` is an object.
    pub(super) async fn request(
        &self,
        session: &Session,
        method: &str,
        first: &Value,
        cx: &ToolContext,
    ) -> Result<Value, Failure> {
        let mut params = first.clone();
        for _ in 0..MOST_ROUNDS {
            let result = self.link.signed_in(|| session.request(method, &params, self.link.server.timeout, cx)).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            params = first.clone();
            if let Some(state) = result.get("requestState") {
                params["requestState"] = state.clone();
            }
            match result["inputRequests"].as_object().filter(|requests| !requests.is_empty()) {
                Some(requests) => params["inputResponses"] = self.answers(requests).await?,
                None => tokio::time::sleep(PAUSE).await,
            }
        }
        Err(Failure::Other(format!("the server still wanted more after {MOST_ROUNDS} rounds")))
    }

    async fn answers(&self, requests: &Map<String, Value>) -> Result<Value, Failure> {
        if let Some(other) = requests.values().find(|request| request["method"] != "elicitation/create") {
            return Err(Failure::Other(format!("the server needs {}, which is not offered", other["method"])));
        }
        if self.link.server.user.is_none() {
            return Err(Failure::Other("the server has a question for the user, who cannot be asked here".into()));
        }
        let mut answers = Map::new();
        for (key, request) in requests {
            answers.insert(key.clone(), questions::ask(&self.link, &request["params"]).await.into_json());
        }
        Ok(answers.into())
    }
}
