//! Shows a run as it happens.

use anyhow::{Result, bail};
use futures::StreamExt;
use grump::tools::terminal::show_preview;
use grump::{AgentError, Event, Outcome, ProviderErrorKind, Run, RunReport, ToolCall};
use serde_json::json;

use super::advice::advise_deciding;
pub use super::advice::advise_resuming;
use super::output::{self, BOLD, PLAIN, YELLOW};
use super::reply::{ReplyPrinter, describe_usage};
use super::results::{ResultPrinter, show_todos};
use super::{footer, sources};
use crate::interrupt::Interrupted;
use crate::status::error_json;

const MAX_SUMMARY_CHARS: usize = 120;

/// Drives `run` to its end. Standard output gets the model's text, or every event as JSON; the rest goes to standard
/// error either way.
pub async fn watch(run: Run, json: bool) -> Result<RunReport> {
    let mut printer = EventPrinter::new(json);
    let mut events = run.stream();
    while let Some(event) = events.next().await {
        printer.show(&event)?;
        if let Event::Finished(report) = event {
            return Ok(*report);
        }
    }
    bail!("the run ended without a report")
}

/// Prints the events of one run.
#[derive(Default)]
pub struct EventPrinter {
    json: bool,
    /// A conversation shows progress, the user's messages and the ending in its own way.
    is_in_conversation: bool,
    has_text: bool,
    reply: ReplyPrinter,
    results: ResultPrinter,
}

impl EventPrinter {
    pub fn new(json: bool) -> Self {
        Self { json, ..Self::default() }
    }

    pub fn in_conversation(json: bool) -> Self {
        Self { json, is_in_conversation: true, ..Self::default() }
    }

    pub fn show(&mut self, event: &Event) -> Result<()> {
        if self.json {
            output::json(event)?;
        }
        match event {
            Event::Text { .. } | Event::Reasoning { .. } if self.json => {}
            Event::Text { text, .. } => {
                self.has_text = true;
                self.reply.text(text)?;
            }
            Event::Reasoning { text, .. } => self.reply.reasoning(text),
            Event::Citation(_) => {}
            Event::UserMessage { .. } if self.is_in_conversation => {}
            Event::ToolProgress { .. } if footer::is_open() => {}
            Event::ApprovalRequested(request) => {
                self.reply.end_line();
                self.results.expect(request);
            }
            Event::ToolCall(call) => {
                self.reply.end_line();
                self.results.announce(call);
            }
            Event::ToolResult(result) => {
                self.reply.end_line();
                self.results.show(result);
            }
            Event::Retry(notice) => self.reply.retry(notice),
            Event::Finished(report) => {
                // A resumed session may have had its answer already.
                let is_unseen = !self.json && !self.has_text && !self.is_in_conversation;
                if is_unseen && report.outcome == Outcome::Completed {
                    self.reply.text(&report.text)?;
                }
                self.reply.end_line();
                sources::show(&report.citations);
                show_outcome(report);
                if !self.is_in_conversation {
                    show_ending(report);
                }
            }
            event => {
                self.reply.end_line();
                show_progress(event);
            }
        }
        Ok(())
    }
}

/// Keeps the promise that the last line of JSON is `finished`, for a run that never began.
pub fn report_failed_start(error: &anyhow::Error, session: Option<&str>, json: bool) {
    if json {
        let outcome = if error.is::<Interrupted>() { Outcome::Cancelled } else { Outcome::Failed };
        let error = error_json(error);
        // The error itself matters more than a failure to write it here, and goes to standard error next.
        let _ = output::json(
            &json!({"type": "finished", "outcome": outcome, "session": session, "text": "", "error": error}),
        );
    }
}

fn show_progress(event: &Event) {
    match event {
        Event::Recalled { memories, .. } => {
            output::note(format_args!("recalled {}", count(memories.len(), "memory", "memories")));
        }
        Event::UserMessage { text, .. } => output::line(BOLD, format_args!("> {}", summary(text))),
        Event::Compacted { before, after, .. } => {
            output::note(format_args!("compacted the history from {before} messages to {after}"));
        }
        Event::ProviderCall(call) => sources::show_call(call),
        Event::ProviderResult(result) => sources::show_result(result),
        Event::ToolProgress { text, .. } => output::note(format_args!("  {}", summary(text))),
        Event::Todos { todos, .. } => show_todos(todos),
        Event::CallsClosed { call_ids, .. } => {
            output::note(format_args!(
                "this prompt closed {}",
                count(call_ids.len(), "call that waited", "calls that waited")
            ));
        }
        Event::Rewound { .. } => output::note("the session was rewound"),
        Event::Warning { message, .. } => output::warning(message),
        _ => {}
    }
}

/// What a call is about, and otherwise all its arguments.
pub fn describe_arguments(call: &ToolCall) -> String {
    let arguments = call.parsed_arguments().unwrap_or_default();
    let subject: Vec<_> = ["command", "pattern", "path"].iter().filter_map(|name| arguments[name].as_str()).collect();
    match arguments["todos"].as_array() {
        _ if !subject.is_empty() => subject.join(" "),
        Some(todos) => count(todos.len(), "item", "items"),
        None => call.arguments.clone(),
    }
}

/// The start of `text`, on one line.
pub fn summary(text: &str) -> String {
    let line = text.split_whitespace().take(MAX_SUMMARY_CHARS).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_SUMMARY_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

fn show_outcome(report: &RunReport) {
    match (&report.error, report.outcome) {
        (Some(error), _) => output::error(error),
        (None, Outcome::Completed) => {}
        // A journal keeps the outcome, and not the error.
        (None, Outcome::Failed) => output::error("the run failed; the process that drove it was told why"),
        (None, outcome) => {
            output::line(YELLOW, format_args!("The run was {outcome}."));
        }
    }
    for request in &report.pending {
        output::line(PLAIN, format_args!("{} waits for a decision:", request.tool));
        footer::clear();
        // There is nowhere left to report a failure.
        let _ = show_preview(request);
    }
}

fn show_ending(report: &RunReport) {
    // The session is missing, busy or unreadable, so there is nothing to offer.
    if !matches!(report.error, None | Some(AgentError::Provider(_))) {
        return;
    }
    output::note(format_args!("{} · session {}", describe_spending(report), report.session));
    if can_resume(report) {
        advise_resuming(&report.session);
    }
    if report.outcome == Outcome::Paused {
        advise_deciding(&report.session);
    }
}

pub fn describe_spending(report: &RunReport) -> String {
    let steps = count(report.steps as usize, "step", "steps");
    format!("{steps} · {}", describe_usage(report.usage, report.cost, report.source))
}

pub fn can_resume(report: &RunReport) -> bool {
    match &report.error {
        // Resuming does not mend such a thing as a missing recording.
        Some(AgentError::Provider(error)) => error.kind() != ProviderErrorKind::Local,
        Some(_) => false,
        None => matches!(
            report.outcome,
            Outcome::Paused
                | Outcome::Cancelled
                | Outcome::Stopped
                | Outcome::StepLimit
                | Outcome::Failed
                | Outcome::NoAnswer
        ),
    }
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
