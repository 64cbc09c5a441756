//! Arguments that a built-in tool does not have.

use serde_json::Value;

use crate::wording::Wording;
use crate::{Effect, ToolError, ToolOutput, ToolSpec};

/// Models add these from habit, and what a call changes does not depend on them.
const REMARKS: [&str; 5] = ["description", "explanation", "justification", "reason", "timeout"];
const MAX_NAMED: usize = 5;

/// What the model must be told about the arguments that a call went without.
#[doc(hidden)]
#[derive(Debug)]
pub struct Ignored {
    note: Option<String>,
}

struct Unknown<'a> {
    name: &'a str,
    nearest: Option<&'a str>,
    /// The names that its object can have.
    known: Vec<&'a str>,
}

impl ToolSpec {
    /// Refuses a change that has an argument which this built-in tool lacks, since it would not be the change that
    /// was meant. Any other call goes ahead, and its result must say what was ignored.
    #[doc(hidden)]
    pub fn check_names(&self, args: &Value, effect: Effect) -> Result<Ignored, ToolError> {
        let unknown = if self.is_built_in() { find(&self.parameters, args) } else { Vec::new() };
        let Some(first) = unknown.first() else { return Ok(Ignored { note: None }) };
        let names: Vec<_> = unknown.iter().take(MAX_NAMED).map(Unknown::describe).collect();
        let more = if unknown.len() > MAX_NAMED { " and more" } else { "" };
        let known = if first.known.is_empty() { "none".to_owned() } else { format!("`{}`", first.known.join("`, `")) };
        let problem = format!("{} has no argument {}{more}. It takes {known}.", self.name, names.join(" or "));
        if effect.mutates() && unknown.iter().any(|unknown| !REMARKS.contains(&unknown.name)) {
            return Err(ToolError::malformed(format!("Invalid arguments, so nothing was done: {problem}")));
        }
        Ok(Ignored { note: Some(format!("\n[Ignored: {problem}]")) })
    }
}

impl Ignored {
    pub fn add_to(&self, result: Result<ToolOutput, ToolError>) -> Result<ToolOutput, ToolError> {
        let mut output = result.map_err(|error| self.add_to_error(error))?;
        if let Some(note) = &self.note {
            output.text.push_str(note);
            output.wording.get_or_insert_with(|| Wording::of_content().into()).add_note(note);
        }
        Ok(output)
    }

    pub fn add_to_error(&self, mut error: ToolError) -> ToolError {
        if let Some(note) = &self.note {
            error.message.push_str(note);
            error.wording.get_or_insert_with(|| Wording::of_content().into()).add_note(note);
        }
        error
    }
}

impl Unknown<'_> {
    fn describe(&self) -> String {
        let name = self.name.escape_debug().to_string();
        match self.nearest {
            Some(nearest) => format!("`{name:.60}` (did you mean `{nearest}`?)"),
            None => format!("`{name:.60}`"),
        }
    }
}

/// A null stands for no argument.
fn find<'a>(schema: &'a Value, value: &'a Value) -> Vec<Unknown<'a>> {
    if let (Some(rule), Value::Array(items)) = (schema.get("items"), value) {
        return items.iter().flat_map(|item| find(rule, item)).collect();
    }
    let (Some(rules), Some(fields)) = (schema["properties"].as_object(), value.as_object()) else { return Vec::new() };
    let mut unknown = Vec::new();
    for (name, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
        if let Some(rule) = rules.get(name) {
            unknown.extend(find(rule, field));
            continue;
        }
        let known: Vec<_> = rules.keys().map(String::as_str).collect();
        let nearest = known.iter().copied().find(|known| value[known].is_null() && is_near(name, known));
        unknown.push(Unknown { name, nearest, known });
    }
    unknown
}

/// Whether one holds the other, as with `file_path` and `path`, or they differ by a slip in one place.
fn is_near(written: &str, known: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let (written, known) = (letters(written), letters(known));
    let is_same = |(one, other): &(u8, u8)| one == other;
    let same_start = written.bytes().zip(known.bytes()).take_while(is_same).count();
    let same_end = written.bytes().rev().zip(known.bytes().rev()).take_while(is_same).count();
    let is_slip = same_start + same_end + 2 >= written.len().max(known.len());
    written.len() > 2 && (written.contains(&known) || known.contains(&written) || is_slip)
}
