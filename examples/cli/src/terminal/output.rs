//! Writes all but previews and questions to standard output and standard error. It escapes all that it is given.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use grump::tools::terminal::{escape, escape_json};

use super::footer;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output")]
pub struct StdoutError(#[from] io::Error);

impl StdoutError {
    /// Whether the reader has left, as `head` does. That needs no message.
    pub fn is_closed_pipe(&self) -> bool {
        self.0.kind() == io::ErrorKind::BrokenPipe
    }
}

/// Writes part of the command's result.
pub fn text(text: &str) -> Result<(), StdoutError> {
    write_stdout(&escape(text))
}

/// Writes one whole line of the command's result.
pub fn row(line: impl Display) -> Result<(), StdoutError> {
    text(&(line.to_string().replace('\n', " ") + "\n"))
}

/// Writes a model's or a file's text behind a bar, so that no line of it can pass for the command's own.
pub fn quote(indent: &str, text: &str) -> Result<(), StdoutError> {
    for line in text.split_terminator('\n') {
        row(format_args!("{indent}│ {line}"))?;
    }
    Ok(())
}

/// Writes a line of JSON as part of the command's result.
pub fn json(value: &impl serde::Serialize) -> Result<()> {
    Ok(write_stdout(&(escape_json(&serde_json::to_string(value)?) + "\n"))?)
}

fn write_stdout(text: &str) -> Result<(), StdoutError> {
    if footer::hold(PLAIN, text) {
        return Ok(());
    }
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    Ok(stdout.flush()?)
}

/// Writes to standard error, in colour if that is a terminal and `NO_COLOR` is not set.
pub fn styled(style: Style, text: impl Display) {
    let text = escape(&text.to_string());
    if !footer::hold(style, &text) {
        // There is nowhere left to report a failure.
        let _ = anstream::stderr().write_all(format!("{style}{text}{style:#}").as_bytes());
    }
}

pub fn line(style: Style, text: impl Display) {
    styled(style, text);
    styled(PLAIN, "\n");
}

pub fn note(text: impl Display) {
    line(DIM, text);
}

pub fn warning(text: impl Display) {
    styled(YELLOW.bold(), "warning: ");
    line(PLAIN, text);
}

pub fn error(text: impl Display) {
    styled(RED.bold(), "error: ");
    line(PLAIN, text);
}

/// Moves past the `^C` that a terminal echoes.
pub fn end_interrupted_line() {
    if io::stderr().is_terminal() && !footer::is_open() {
        line(PLAIN, "");
    }
}
