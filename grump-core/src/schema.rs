//! Holds answers and arguments to their whole JSON Schema, whatever the provider was able to enforce.

use boon::{Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use regex::Regex;
use serde_json::{Map, Value};

use crate::field_order::visit;
use crate::tool::check_fields;

const LOCATION: &str = "urn:grump:schema";
const MAX_PROBLEMS: usize = 5;
/// Other formats mean different things to the libraries that write them, so they are only hints.
const CHECKED_FORMATS: [&str; 6] = ["date", "date-time", "email", "ipv4", "ipv6", "uuid"];
const REMARKS: [&str; 4] = ["$schema", "default", "description", "title"];

/// Who wrote a schema.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Written {
    #[default]
    ByHand,
    /// Serde then reads the value too, and knows what the schema does not: a field's aliases, and that a set drops repeats.
    ByDerive,
}

pub(crate) enum Verdict {
    Fits,
    /// What is wrong with the value, for whoever wrote it.
    Breaks(String),
    /// What is wrong with the schema.
    Unchecked(String),
}

/// `null` for a field that is not required counts as no field, since strict servers make a model write it.
pub(crate) fn check(schema: &Value, written: Written, value: &Value) -> Verdict {
    // Loading the validator takes milliseconds and megabytes, which most tools have no need of.
    if is_flat(schema) && value.is_object() && check_fields(schema, value).is_ok() {
        return Verdict::Fits;
    }
    let (schemas, index) = match compile(schema, false).or_else(|_| compile(schema, true)) {
        Ok(compiled) => compiled,
        Err(problem) => return Verdict::Unchecked(problem),
    };
    let Err(first) = schemas.validate(value, index) else { return Verdict::Fits };
    let mut lean = value.clone();
    for error in leaves(&first) {
        remove_if_null(&mut lean, &error.instance_location.to_string());
    }
    let Err(error) = schemas.validate(&lean, index) else { return Verdict::Fits };
    match problems(&error, written).as_slice() {
        [] => Verdict::Fits,
        problems => Verdict::Breaks(describe(problems)),
    }
}

/// How `value` breaks `schema`, if it does. The error is what is wrong with the schema.
#[doc(hidden)]
pub fn schema_problem(schema: &Value, value: &Value) -> Result<Option<String>, String> {
    match check(schema, Written::ByHand, value) {
        Verdict::Fits => Ok(None),
        Verdict::Breaks(problem) => Ok(Some(problem)),
        Verdict::Unchecked(why) => Err(why),
    }
}

/// Whether it says no more than which fields are required, and their types.
fn is_flat(schema: &Value) -> bool {
    let has_only = |node: &Value, keywords: &[&str]| {
        let is_listed = |keyword: &String| keywords.iter().chain(&REMARKS).any(|listed| listed == keyword);
        node.as_object().is_some_and(|node| node.keys().all(is_listed))
    };
    let mut fields = schema["properties"].as_object().into_iter().flat_map(Map::values);
    has_only(schema, &["properties", "required", "type"]) && fields.all(|field| has_only(field, &["type"]))
}

/// With `is_lenient`, the keywords that cannot be checked here are left out, so that the others still hold.
fn compile(schema: &Value, is_lenient: bool) -> Result<(Schemas, SchemaIndex), String> {
    let mut schema = schema.clone();
    visit(&mut schema, &mut |node| {
        // OpenAPI's way to allow null.
        if node.get("nullable") == Some(&Value::Bool(true))
            && let Some(kind @ Value::String(_)) = node.get_mut("type")
        {
            *kind = Value::from_iter([kind.take(), "null".into()]);
        }
        // To those who write Rust or Python, this is a letter of any script.
        if let Some(Value::String(pattern)) = node.get_mut("pattern") {
            let pieces = pattern.split(r"\\").map(|piece| piece.replace(r"\w", r"[\p{L}\p{M}\p{N}_]"));
            *pattern = pieces.collect::<Vec<_>>().join(r"\\");
        }
        node.retain(|keyword, value| match (keyword.as_str(), value.as_str()) {
            ("format", Some(format)) => CHECKED_FORMATS.contains(&format),
            ("pattern", Some(pattern)) if is_lenient => Regex::new(pattern).is_ok(),
            ("$ref", Some(target)) if is_lenient => target.starts_with('#'),
            ("$schema", _) => !is_lenient,
            ("required" | "exclusiveMinimum" | "exclusiveMaximum", _) if is_lenient => !value.is_boolean(),
            _ => true,
        });
    });
    let mut compiler = Compiler::new();
    // The default loader reads files.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.enable_format_assertions();
    let mut schemas = Schemas::new();
    let problem = |error| format!("{:.300}", format!("{error:#}"));
    compiler.add_resource(LOCATION, schema).map_err(problem)?;
    let index = compiler.compile(LOCATION, &mut schemas).map_err(problem)?;
    Ok((schemas, index))
}

fn leaves<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> Vec<&'e ValidationError<'s, 'v>> {
    if error.causes.is_empty() { vec![error] } else { error.causes.iter().flat_map(leaves).collect() }
}

fn remove_if_null(value: &mut Value, pointer: &str) {
    if let Some((parent, name)) = pointer.rsplit_once('/')
        && value.pointer(pointer).is_some_and(Value::is_null)
        && let Some(Value::Object(fields)) = value.pointer_mut(parent)
    {
        fields.remove(&name.replace("~1", "/").replace("~0", "~"));
    }
}

/// What is really wrong. Of several forms that a value may have, only the nearest count.
fn problems<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>, written: Written) -> Vec<&'e ValidationError<'s, 'v>> {
    if error.causes.is_empty() {
        return if is_excused(&error.kind, written) { Vec::new() } else { vec![error] };
    }
    if !matches!(error.kind, ErrorKind::AnyOf | ErrorKind::OneOf(_)) {
        return error.causes.iter().flat_map(|cause| problems(cause, written)).collect();
    }
    // Forms are told apart by the very fields that a derived schema is excused.
    let forms: Vec<_> = error.causes.iter().map(|form| problems(form, Written::ByHand)).collect();
    let distance = |form: &Vec<&ValidationError<'_, '_>>| {
        let depth = error.instance_location.tokens.len();
        (form.iter().map(|problem| misfit(problem, depth)).max(), form.len())
    };
    let nearest = forms.iter().map(distance).min();
    forms.into_iter().filter(|form| Some(distance(form)) == nearest).flatten().collect()
}

/// How surely a problem shows that the value at `depth` is of another form.
fn misfit(problem: &ValidationError<'_, '_>, depth: usize) -> u8 {
    match (&problem.kind, problem.instance_location.tokens.len().saturating_sub(depth)) {
        (ErrorKind::Type { .. }, 0) => 3,
        (ErrorKind::Const { .. } | ErrorKind::Enum { .. }, 0 | 1) => 2,
        (ErrorKind::Required { .. } | ErrorKind::AdditionalProperties { .. }, 0) => 1,
        _ => 0,
    }
}

fn is_excused(problem: &ErrorKind<'_, '_>, written: Written) -> bool {
    match problem {
        ErrorKind::Required { .. } | ErrorKind::AdditionalProperties { .. } | ErrorKind::UniqueItems { .. } => {
            written == Written::ByDerive
        }
        // In binary, 19.99 is no multiple of 0.01.
        ErrorKind::MultipleOf { got, want } => got.as_f64().zip(want.as_f64()).is_some_and(|(got, want)| {
            let times = got / want;
            (times - times.round()).abs() <= 4.0 * f64::EPSILON * times.abs()
        }),
        _ => false,
    }
}

fn describe(problems: &[&ValidationError<'_, '_>]) -> String {
    let lines = problems.iter().take(MAX_PROBLEMS).map(|problem| {
        let path = problem.instance_location.to_string().trim_start_matches('/').replace('/', ".");
        let rule = match &problem.kind {
            ErrorKind::Maximum { got, want } => format!("{got} is over the maximum of {want}"),
            ErrorKind::Minimum { got, want } => format!("{got} is under the minimum of {want}"),
            other => format!("{:.200}", other.to_string()),
        };
        if path.is_empty() { rule } else { format!("`{path:.200}`: {rule}") }
    });
    lines.collect::<Vec<_>>().join("; ")
}
