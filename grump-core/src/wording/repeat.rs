//! A result's data that only says its text again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How to make the data from the text. The model gets the text alone, but recordings hold the data after it, as they
/// did when the model got both. The data itself is not kept, since a hook may hide things in the text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeat {
    /// The data's only field.
    field: String,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Form {
    Text,
    Lines,
    Json,
    JsonList,
}

impl Repeat {
    /// Nothing, if `data` cannot be made from `text`.
    pub fn find(text: &str, data: &Value) -> Option<Self> {
        let field = data.as_object()?.keys().next()?;
        let forms = [Form::Text, Form::Lines, Form::Json, Form::JsonList].into_iter();
        forms.map(|form| Self { field: field.clone(), form }).find(|repeat| repeat.data(text) == *data)
    }

    pub(super) fn after(&self, text: &str) -> String {
        format!("{text}\n{}", self.data(text))
    }

    fn data(&self, text: &str) -> Value {
        let value: Value = match self.form {
            Form::Text => text.into(),
            Form::Lines => text.split('\n').collect(),
            Form::Json => serde_json::from_str(text).unwrap_or_default(),
            Form::JsonList => {
                serde_json::Deserializer::from_str(text).into_iter::<Value>().map_while(Result::ok).collect()
            }
        };
        json!({&self.field: value})
    }
}
