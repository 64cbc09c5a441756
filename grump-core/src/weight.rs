//! How much memory JSON takes, for the crates that must bound it.

use serde_json::Value;

/// About how many bytes `value` holds, with all that is nested in it.
#[doc(hidden)]
pub fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(fields) => fields.iter().map(|(name, field)| name.len() + weight(field)).sum(),
            _ => 0,
        }
}
