//! A stand-in for a model, for tests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    FileSupport, ModelInfo, Provider, ProviderError, ProviderErrorKind, Request, Response, ResponseStream, StopReason,
    ToolCall,
};

type Step = Box<dyn FnOnce(&Request) -> Result<Response, ProviderError> + Send>;
type Rule = Arc<dyn Fn(&Request) -> Result<Response, ProviderError> + Send + Sync>;

/// Plays a script of replies, one for each request, and keeps the requests.
///
/// Clones share the script, so keep one to look at what the agent sent. A request past the end of the script fails, unless
/// there is an answer for [all of them](Self::always).
///
/// ```
/// # use grump_core as grump;
/// use grump::{Agent, ScriptedProvider};
/// use serde_json::json;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let model = ScriptedProvider::new().call("weather", json!({"city": "Oslo"})).text("I have no such tool.");
/// let report = Agent::builder(model.clone()).build()?.run("Is it cold?").await?;
/// assert_eq!(report.steps, 2);
/// assert!(model.requests()[1].messages[2].tool_results().all(|result| result.is_error));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct ScriptedProvider {
    info: ModelInfo,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    always: Option<Rule>,
    requests: Vec<Request>,
}

impl ScriptedProvider {
    /// An empty script, under the name `scripted/scripted`.
    pub fn new() -> Self {
        Self {
            info: ModelInfo::new("scripted", "scripted").with_file_support(FileSupport::ALL),
            script: Arc::default(),
        }
    }

    /// Poses as this model.
    #[must_use]
    pub fn with_info(mut self, info: ModelInfo) -> Self {
        self.info = info.with_file_support(FileSupport::ALL);
        self
    }

    /// Next, answers with this text.
    #[must_use]
    pub fn text(self, text: impl Into<String>) -> Self {
        self.reply(Response::from_text(text))
    }

    /// Next, calls one tool.
    #[must_use]
    pub fn call(self, tool: &str, arguments: Value) -> Self {
        self.calls([(tool, arguments)])
    }

    /// Next, calls several tools in one turn.
    #[must_use]
    pub fn calls<'a>(self, calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(tool, arguments)| ToolCall::new("", tool, arguments.to_string()));
        self.reply(Response::new(calls, StopReason::ToolCalls))
    }

    /// Next, gives this reply.
    #[must_use]
    pub fn reply(self, response: Response) -> Self {
        self.respond(|_| Ok(response))
    }

    /// Next, fails.
    #[must_use]
    pub fn fail(self, error: ProviderError) -> Self {
        self.respond(|_| Err(error))
    }

    /// Next, answers with whatever `step` makes of the request.
    #[must_use]
    pub fn respond(self, step: impl FnOnce(&Request) -> Result<Response, ProviderError> + Send + 'static) -> Self {
        self.script().steps.push_back(Box::new(step));
        self
    }

    /// Answers each request that comes once the rest of the script is played, with whatever `answer` makes of it.
    /// Runs that share the model at the same time need this, since their requests come in any order.
    ///
    /// ```
    /// # use grump_core as grump;
    /// use grump::{Response, ScriptedProvider};
    ///
    /// let echo = ScriptedProvider::new().always(|request| Ok(Response::from_text(request.messages[0].text())));
    /// ```
    #[must_use]
    pub fn always(self, answer: impl Fn(&Request) -> Result<Response, ProviderError> + Send + Sync + 'static) -> Self {
        self.script().always = Some(Arc::new(answer));
        self
    }

    /// The requests so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.script().requests.clone()
    }

    /// How many replies have not been played.
    pub fn remaining(&self) -> usize {
        self.script().steps.len()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for ScriptedProvider {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for ScriptedProvider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ScriptedProvider").field("remaining", &self.remaining()).finish_non_exhaustive()
    }
}

#[async_trait]
impl Provider for ScriptedProvider {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        let (step, number) = {
            let mut script = self.script();
            script.requests.push(request.clone());
            let always = script.always.clone().map(|answer| Box::new(move |request: &Request| answer(request)) as Step);
            (script.steps.pop_front().or(always), script.requests.len())
        };
        let step = step.ok_or_else(|| {
            let message = format!("the scripted model has no reply for request {number}; add one to the script");
            ProviderError::new(ProviderErrorKind::InvalidRequest, message)
        })?;
        Ok(step(request)?.into_stream())
    }
}
