//! The cases of a data set, and their file.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::EvalError;

/// One input, and what should come of it.
///
/// ```
/// use grump::eval::Case;
///
/// let in_code = Case::new("capital", "What is the capital of Norway?").expecting("Oslo");
/// let line = r#"{"id": "capital", "input": "What is the capital of Norway?", "expected": "Oslo"}"#;
/// assert_eq!(Case::parse_jsonl(line)?, [in_code]);
/// # Ok::<(), grump::eval::EvalError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// Its name in reports, and that of its cassette. In a file, it is the line's number unless it is given.
    #[serde(default, deserialize_with = "text_or_number")]
    pub id: String,
    /// What the agent is given: a prompt, or any JSON.
    pub input: Value,
    /// The right answer, for the scorers that need one.
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub expected: Option<Value>,
    /// The tools that should be called, for [`Scorer::tools`](super::Scorer::tools).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// Any other fields of its line.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Case {
    /// The most bytes in a data set: 64 MiB.
    pub const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;

    /// A case with nothing expected.
    pub fn new(id: impl Into<String>, input: impl Into<Value>) -> Self {
        Self { id: id.into(), input: input.into(), expected: None, tools: None, other: Map::new() }
    }

    /// Sets the right answer.
    #[must_use]
    pub fn expecting(self, expected: impl Into<Value>) -> Self {
        Self { expected: Some(expected.into()), ..self }
    }

    /// Sets the tools that should be called.
    #[must_use]
    pub fn calling(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tools: Some(tools.into_iter().map(Into::into).collect()), ..self }
    }

    /// The input as a prompt: its text, or else its JSON.
    pub fn prompt(&self) -> String {
        text_of(&self.input).into_owned()
    }

    /// Reads a file with one JSON object on each line. It blocks.
    pub fn from_jsonl(path: impl AsRef<Path>) -> Result<Vec<Self>, EvalError> {
        let path = path.as_ref();
        let mut text = String::new();
        let read = File::open(path).and_then(|file| file.take(Self::MAX_FILE_BYTES + 1).read_to_string(&mut text));
        let cases = read.map_err(|error| EvalError::Data(error.to_string())).and_then(|_| Self::parse_jsonl(&text));
        cases.map_err(|error| EvalError::Data(format!("cannot read the cases in {}: {error}", path.display())))
    }

    /// Reads the text of such a file. Blank lines are passed over.
    pub fn parse_jsonl(text: &str) -> Result<Vec<Self>, EvalError> {
        if text.len() as u64 > Self::MAX_FILE_BYTES {
            return Err(EvalError::Data("the data set is over the limit of 64 MiB; split it".to_owned()));
        }
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let read = |(line, number): (&str, usize)| {
            let mut case: Self = serde_json::from_str(line).map_err(|error| {
                let problem = format!("{:.200}", error.to_string().replace("at line 1 ", "at "));
                EvalError::Data(format!("line {number} must be a JSON object with an `input`: {problem}"))
            })?;
            if case.id.trim().is_empty() {
                case.id = number.to_string();
            }
            Ok(case)
        };
        lines.filter(|(line, _)| !line.trim().is_empty()).map(read).collect()
    }
}

pub(super) fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

fn text_or_number<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let id = Option::<Value>::deserialize(deserializer)?;
    Ok(id.map(|id| text_of(&id).into_owned()).unwrap_or_default())
}

/// `null` can be the right answer.
fn even_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
