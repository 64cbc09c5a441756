//! The ids, dates and authors in version 1's texts, and how its recordings left them out.

use crate::wording::{Id, RECALL, REMEMBER};

pub(super) const DATE: &str = "<grump:date>";
const MEMORY_HEADING: &str = "## Relevant Memory (recalled within budget)\n";

/// The ids in a result of the tool named `tool`.
pub fn ids_in(tool: &str, text: &str) -> Vec<Id> {
    if !["git_commit", "git_log", REMEMBER, RECALL].contains(&tool) {
        return Vec::new();
    }
    let commits = text.lines().map_while(|line| match tool {
        "git_commit" => line.strip_prefix("Committed ")?.split(':').next(),
        "git_log" => Some(log_entry(line).map_or("", |(id, _)| id)),
        _ => None,
    });
    let commits = commits.filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let memories = text.lines().filter_map(|line| memory_id(tool, line));
    commits.map(|id| Id::Commit(id.to_owned())).chain(memories.map(|id| Id::Memory(id.to_owned()))).collect()
}

/// A result without the dates and authors of a log, and with a `placeholder` for each line that gives a memory's id.
pub fn steady_result(tool: &str, text: &str, placeholder: impl Fn(&Id) -> Option<String>) -> String {
    let steady = |line: &str| {
        if tool == "git_log" {
            let (id, subject) = log_entry(line)?;
            return Some(format!("{id} {DATE} <grump:author>: {subject}"));
        }
        placeholder(&Id::Memory(memory_id(tool, line)?.to_owned()))
    };
    let lines: Vec<String> = text.split('\n').map(|line| steady(line).unwrap_or_else(|| line.to_owned())).collect();
    lines.join("\n")
}

/// The text without its dates if it is a memory block, and else as it is.
pub fn undated(text: &str) -> String {
    if !text.starts_with(MEMORY_HEADING) {
        return text.to_owned();
    }
    let is_stamp = |line: &str| line.strip_prefix('[').and_then(|rest| rest.strip_suffix("]\n")).is_some_and(is_date);
    let stamp = format!("[{DATE}]\n");
    text.split_inclusive('\n').map(|line| if is_stamp(line) { &stamp } else { line }).collect()
}

pub(super) fn is_date(text: &str) -> bool {
    text == "undated" || text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).eq("0000-00-00".chars())
}

fn memory_id<'a>(tool: &str, line: &'a str) -> Option<&'a str> {
    match tool {
        REMEMBER => line.strip_prefix("Remembered as ")?.strip_suffix('.'),
        RECALL => {
            let (id, date) = line.strip_prefix("[id ")?.strip_suffix(']')?.rsplit_once(", ")?;
            is_date(date).then_some(id)
        }
        _ => None,
    }
}

/// The id and subject in `ID DATE AUTHOR: SUBJECT`.
fn log_entry(line: &str) -> Option<(&str, &str)> {
    let (id, rest) = line.split_once(' ')?;
    let (date, rest) = rest.split_once(' ')?;
    is_date(date).then_some((id, rest.split_once(": ")?.1))
}
