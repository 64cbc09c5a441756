//! The model's way to ask the user something.

use std::sync::Arc;

use futures::lock::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, ToolContext, WordedText, tool};

const NO_ANSWER: &str =
    "Nobody answered. Go on with your best assumption and say what it is, or end with the question.";

/// What the model asks through [`ask_user`]. It is the model's text, so escape it before you display it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Question {
    /// One question.
    pub question: String,
    /// Likely answers, if there are a few.
    #[serde(default)]
    pub choices: Vec<String>,
}

impl Question {
    /// A question with these likely answers, of which there may be none.
    pub fn new(question: impl Into<String>, choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { question: question.into(), choices: choices.into_iter().map(Into::into).collect() }
    }
}

/// Makes the tool `ask_user`, whose questions `answer` gets one at a time. It gives nothing if nobody answers.
///
/// Clones take turns with each other, so give each user a tool of their own.
///
/// ```
/// # use grump_core as grump;
/// let ask = grump::ask_user(|asked, _cx| async move { asked.choices.first().cloned() });
/// ```
pub fn ask_user<F, Fut>(answer: F) -> FnTool<Question>
where
    F: Fn(Question, ToolContext) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Option<String>> + Send + 'static,
{
    let answer = Arc::new(Mutex::new(answer));
    let ask = move |question: Question, cx: ToolContext| {
        let answer = answer.clone();
        async move {
            let turn = answer.lock().await;
            let answered = turn(question, cx).await.filter(|text| !text.trim().is_empty());
            Ok(answered.map_or_else(|| WordedText::from_note(NO_ANSWER), WordedText::from_content))
        }
    };
    tool("ask_user", "Ask the user a clarifying question that you cannot answer by looking.", ask)
        .read_only()
        .built_in()
}
