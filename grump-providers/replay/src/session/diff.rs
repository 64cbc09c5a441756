//! Where a conversation leaves the recorded one, for a person to read.

use grump_core::Request;
use serde_json::Value;
use similar::TextDiff;

use crate::difference;
use crate::key::Key;

const MAX_LINES: usize = 40;
/// A diff of longer lines hides the change.
const MAX_LINE_BYTES: usize = 300;

/// What differs first, and its diff. `today` is the key of `request`.
pub(super) fn first(recorded: &Key, today: &Key, request: &Request, with_system: bool) -> Option<String> {
    let [old, new] = [recorded, today].map(|key| &key.fields["system"]);
    if with_system && old != new {
        return Some(format!("the system prompt has changed\n{}", diff(old, new)));
    }
    let (old, new) = (recorded.links(), today.links());
    if old.last().map(|link| link.id) == new.last().map(|link| link.id) {
        return None;
    }
    let at = old.iter().zip(new).take_while(|(old, new)| old.id == new.id).count();
    let [old, new] = [old, new].map(|links| links.get(at).map_or(&Value::Null, |link| &link.message["parts"]));
    let count = [old, new].into_iter().filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0);
    let part = (0..count).find(|part| old[part] != new[part]).unwrap_or(0);
    let (old, new) = (&old[part], &new[part]);
    let what = match old["result"].as_str().or(new["result"].as_str()) {
        _ if old.is_null() => "the conversation goes on past the recording".to_owned(),
        _ if new.is_null() => format!("message {} is missing, or a part of it", at + 1),
        Some(tool) => format!("the result of {} has changed", tool.escape_debug()),
        None => format!("message {} has changed", at + 1),
    };
    // A key leaves out why a call did not run, which is what the reader needs most.
    let results = request.messages.iter().flat_map(|message| message.tool_results());
    let failure =
        results.filter(|result| new["is_error"] == true && result.is_error && new["result"] == result.name).last();
    let why = failure.map(|result| format!("; it fails now: {:.300}", printable(&today.scrubber.scrub(&result.text))));
    Some(format!("{what}{}\n{}", why.unwrap_or_default(), diff(old, new)))
}

fn diff(old: &Value, new: &Value) -> String {
    let has_other_text = old["text"] != new["text"] && old["is_error"] == new["is_error"];
    let [old_text, new_text] = [old, new].map(|value| lines(if has_other_text { &value["text"] } else { value }));
    let diff = TextDiff::from_lines(&old_text, &new_text);
    let diff = diff.unified_diff().context_radius(2).header("recorded", "now").to_string();
    if diff.is_empty() || diff.lines().any(|line| line.len() > MAX_LINE_BYTES) {
        return format!("it {}", difference::compare(old, new).first.replacen("request", "part", 1));
    }
    let mut shown: Vec<String> = diff.lines().take(MAX_LINES).map(printable).collect();
    if diff.lines().nth(MAX_LINES).is_some() {
        shown.push("…".to_owned());
    }
    shown.join("\n")
}

/// JSON gets a line for each field.
fn lines(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => match serde_json::from_str::<Value>(text) {
            Ok(json) if json.is_object() || json.is_array() => format!("{json:#}\n"),
            _ => format!("{text}\n"),
        },
        other => format!("{other:#}\n"),
    }
}

fn printable(line: &str) -> String {
    let escaped = |c: char| if c.is_control() && c != '\t' { c.escape_debug().to_string() } else { c.to_string() };
    line.chars().map(escaped).collect()
}
