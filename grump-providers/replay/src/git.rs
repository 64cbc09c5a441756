//! The commit ids, dates and authors that the git tools put into a conversation.

use std::collections::HashSet;

use grump_core::{Request, ToolResult};

use crate::memory::is_date;

/// The digits of an id as git shortens it.
const SHORT_DIGITS: usize = 7;

/// Each commit id that the git tools gave, and its placeholder, in the order in which they first appear.
pub(crate) fn commit_ids(request: &Request) -> Vec<(String, String)> {
    let (mut ids, mut seen) = (Vec::new(), HashSet::new());
    for result in request.messages.iter().flat_map(|message| message.tool_results()) {
        // A model may shorten an id before any log shows it that way.
        ids.extend(ids_in(result).flat_map(|id| [id, &id[..SHORT_DIGITS]]).filter(|id| seen.insert(*id)));
    }
    ids.iter().zip(1..).map(|(id, number)| ((*id).to_owned(), format!("<grump:commit-{number}>"))).collect()
}

fn ids_in(result: &ToolResult) -> impl Iterator<Item = &str> {
    let ids = result.text.lines().map_while(|line| match result.name.as_str() {
        "git_commit" => line.strip_prefix("Committed ")?.split(':').next(),
        "git_log" => Some(log_entry(line).map_or("", |(id, _)| id)),
        _ => None,
    });
    ids.filter(|id| id.len() >= SHORT_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A tool's output, without the dates and authors if it is a log.
pub(crate) fn steady_result(tool: &str, text: String) -> String {
    if tool != "git_log" {
        return text;
    }
    let steady = |line: &str| match log_entry(line) {
        Some((id, subject)) => format!("{id} <grump:date> <grump:author>: {subject}"),
        None => line.to_owned(),
    };
    text.split_inclusive('\n').map(steady).collect()
}

/// The id and subject in `ID DATE AUTHOR: SUBJECT`.
fn log_entry(line: &str) -> Option<(&str, &str)> {
    let (id, rest) = line.split_once(' ')?;
    let (date, rest) = rest.split_once(' ')?;
    is_date(date).then_some((id, rest.split_once(": ")?.1))
}
