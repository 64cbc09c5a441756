//! Shows what calls came to: diffs, the end of a command's output, and the to-do list.

use std::collections::HashMap;

use grump::tools::terminal::show_preview;
use grump::{ApprovalRequest, Preview, ResultKind, Todo, TodoStatus, ToolCall, ToolResult};
use serde_json::Value;

use super::events::{count, describe_arguments, summary};
use super::output::{self, BOLD, CYAN, DIM, PLAIN, RED};
use super::{footer, questions};

const MAX_DIFF_LINES: usize = 200;
const MAX_OUTPUT_LINES: usize = 10;
const MAX_LINE_CHARS: usize = 300;

/// Keeps each call's preview until its result comes.
#[derive(Default)]
pub struct ResultPrinter {
    requests: HashMap<String, ApprovalRequest>,
    /// What each call of the round is about, by its id.
    subjects: HashMap<String, String>,
    /// The call whose line is the last on the screen.
    latest: String,
}

impl ResultPrinter {
    pub fn announce(&mut self, call: &ToolCall) {
        let subject = summary(&describe_arguments(call));
        output::styled(CYAN, format_args!("→ {}", summary(&call.name)));
        output::line(PLAIN, format_args!(" {subject}"));
        self.subjects.insert(call.id.clone(), subject);
        self.latest.clone_from(&call.id);
    }

    pub fn expect(&mut self, request: &ApprovalRequest) {
        self.requests.insert(request.call_id.clone(), request.clone());
    }

    pub fn show(&mut self, result: &ToolResult) {
        let request = self.requests.remove(&result.call_id);
        let was_shown = questions::take_shown(&result.call_id);
        let data = result.data.as_deref().unwrap_or(&Value::Null);
        let ending = describe_ending(data);
        let is_command = request.as_ref().is_some_and(|request| matches!(request.preview, Preview::Command(_)));
        let has_run = matches!(result.kind(), ResultKind::Ran | ResultKind::Failed);
        let has_output = ending.is_some() || data["process"].is_string() || is_command && has_run;
        let subject = self.subjects.remove(&result.call_id).filter(|_| self.latest != result.call_id);
        let has_diff =
            !was_shown && request.as_ref().is_some_and(|request| matches!(request.preview, Preview::Diff(_)));
        if has_output || has_diff || result.is_error {
            self.latest.clear();
            if let Some(subject) = subject {
                output::note(format_args!("← {} {subject}", summary(&result.name)));
            }
        }
        if has_output {
            show_end(&result.text);
        }
        if result.is_error {
            let problem = ending.unwrap_or_else(|| if has_output { "failed".into() } else { summary(&result.text) });
            output::line(RED, format_args!("✗ {}: {problem}", summary(&result.name)));
        } else if let Some(request) = request.filter(|_| !was_shown && result.edited_arguments.is_none()) {
            show_diff(request);
        }
    }
}

/// How a command ended, if `data` is a command's.
fn describe_ending(data: &Value) -> Option<String> {
    let code = data["exit_code"].as_i64().map(|code| format!("exit code {code}"));
    let signal = data["signal"].as_i64().map(|signal| format!("ended by signal {signal}"));
    code.or(signal).or_else(|| (data["timed_out"] == true).then(|| "timed out".to_owned()))
}

fn show_end(text: &str) {
    let lines: Vec<_> = text.trim_end().lines().collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(MAX_OUTPUT_LINES));
    if !earlier.is_empty() {
        output::note("  …");
    }
    for line in last {
        match line.char_indices().nth(MAX_LINE_CHARS) {
            Some((end, _)) => output::note(format_args!("  │ {}…", &line[..end])),
            None => output::note(format_args!("  │ {line}")),
        }
    }
}

fn show_diff(mut request: ApprovalRequest) {
    let Preview::Diff(diff) = &mut request.preview else { return };
    let left_out = diff.lines().count().saturating_sub(MAX_DIFF_LINES);
    *diff = diff.split_inclusive('\n').take(MAX_DIFF_LINES).collect();
    footer::clear();
    // There is nowhere left to report a failure.
    let _ = show_preview(&request);
    if left_out > 0 {
        output::note(format_args!("  … and {}", count(left_out, "more line", "more lines")));
    }
}

pub fn show_todos(todos: &[Todo]) {
    for todo in todos {
        let (style, mark) = match todo.status {
            TodoStatus::Completed => (DIM, 'x'),
            TodoStatus::InProgress => (BOLD, '~'),
            _ => (PLAIN, ' '),
        };
        output::line(style, format_args!("  [{mark}] {}", summary(&todo.text)));
    }
}
