//! Describing and checking a tool's arguments.

mod unknown;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

use crate::ToolError;

/// Reads a call's arguments as `A`. A mistake is an error that names the field.
///
/// ```
/// # use grump_core as grump;
/// #[derive(Debug, serde::Deserialize)]
/// struct Page {
///     limit: u32,
/// }
///
/// let error = grump::parse_arguments::<Page>(&serde_json::json!({"limit": "ten"})).unwrap_err();
/// assert!(error.to_string().contains("`limit`"));
/// ```
pub fn parse_arguments<'a, A: Deserialize<'a>>(args: &'a Value) -> Result<A, ToolError> {
    serde_path_to_error::deserialize(args).map_err(|error| match error.path().iter().len() {
        0 => ToolError::malformed(format!("Invalid arguments: {:.300}", error.inner().to_string())),
        _ => ToolError::malformed(format!("Invalid argument `{}`: {:.300}", error.path(), error.inner().to_string())),
    })
}

/// Nested types are written in place, because small models and some servers do not follow references.
pub(crate) fn schema_of<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    schema.to_value()
}

/// Well inside the depth at which JSON stops being read, so a journal entry that holds the value can be decoded.
pub(crate) const MAX_DEPTH: usize = 100;

pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// What any tool's arguments must be.
pub(crate) fn check_shape(args: &Value) -> Result<(), String> {
    if !args.is_object() {
        return Err("The arguments must be a JSON object.".to_owned());
    }
    if depth(args) > MAX_DEPTH {
        return Err(format!("The arguments are nested more than {MAX_DEPTH} deep."));
    }
    Ok(())
}

pub(crate) fn check_fields(schema: &Value, args: &Value) -> Result<(), ToolError> {
    let required: Vec<&str> = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if let Some(missing) = required.iter().find(|name| args.get(name).is_none()) {
        return Err(ToolError::malformed(format!("Invalid arguments: missing field `{missing}`")));
    }
    for (name, value) in args.as_object().into_iter().flatten() {
        let expected = &schema["properties"][name]["type"];
        let types = expected.as_array().map_or(std::slice::from_ref(expected), Vec::as_slice);
        let is_omitted = value.is_null() && !required.contains(&name.as_str());
        if !is_omitted && !types.iter().any(|kind| has_type(value, kind)) {
            return Err(ToolError::malformed(format!("Invalid argument `{name}`: expected the type {expected}")));
        }
    }
    Ok(())
}

fn has_type(value: &Value, kind: &Value) -> bool {
    match kind.as_str() {
        Some("string") => value.is_string(),
        Some("integer") => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        Some("null") => value.is_null(),
        _ => true,
    }
}
