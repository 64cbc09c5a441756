//! What a case came to.

use grump_core::{Outcome, RunReport, Source};
use serde::Serialize;
use serde_json::Value;

use super::AnyError;

/// What the scorers look at.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Answer {
    /// The agent's text, or its typed answer as JSON.
    pub output: Value,
    /// The names of the tools that the model called, in order.
    pub tools: Vec<String>,
    /// US dollars, if known.
    pub cost: Option<f64>,
    /// The least real source among the replies.
    pub source: Source,
}

/// What an eval's function may give: a [`RunReport`], a typed answer with its report, a `String` or a JSON value.
pub trait IntoAnswer {
    /// An error makes the attempt an error.
    fn into_answer(self) -> Result<Answer, AnyError>;
}

impl IntoAnswer for Answer {
    fn into_answer(self) -> Result<Answer, AnyError> {
        Ok(self)
    }
}

impl IntoAnswer for Value {
    fn into_answer(self) -> Result<Answer, AnyError> {
        Ok(Answer { output: self, ..Answer::default() })
    }
}

impl IntoAnswer for String {
    fn into_answer(self) -> Result<Answer, AnyError> {
        Value::String(self).into_answer()
    }
}

/// A run that failed or was stopped from outside says nothing of the agent. One that met a limit is scored as it stands.
impl IntoAnswer for RunReport {
    fn into_answer(self) -> Result<Answer, AnyError> {
        if let Some(error) = self.error {
            return Err(error.into());
        }
        if matches!(self.outcome, Outcome::Cancelled | Outcome::Stopped) {
            return Err(format!("the run was {}", self.outcome).into());
        }
        let calls = self.messages.iter().flat_map(|message| message.tool_calls());
        let tools = calls.map(|call| call.name.clone()).collect();
        Ok(Answer { output: self.text.into(), tools, cost: self.cost, source: self.source })
    }
}

impl<T: Serialize> IntoAnswer for (T, RunReport) {
    fn into_answer(self) -> Result<Answer, AnyError> {
        // By way of text, which keeps an `f32` as short as it is.
        let output = serde_json::from_str(&serde_json::to_string(&self.0)?)?;
        Ok(Answer { output, ..self.1.into_answer()? })
    }
}
