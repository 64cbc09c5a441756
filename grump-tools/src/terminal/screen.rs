//! Writes to standard error, escaping all that it is given.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use grump_core::{ApprovalRequest, Preview};

use super::escape;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const WARNING: Style = AnsiColor::Yellow.on_default();

pub(super) fn write(style: Style, text: &str) -> io::Result<()> {
    anstream::stderr().write_all(format!("{style}{}{style:#}", escape(text)).as_bytes())
}

/// Writes a line of the model's text behind a margin, so that it cannot pass for a prompt.
pub(super) fn quote(style: Style, line: &str) -> io::Result<()> {
    write(DIM, "  │ ")?;
    write(style, line)?;
    write(PLAIN, "\n")
}

/// Shows all that a call would do on standard error, escaped. It is in colour on a terminal, unless `NO_COLOR` is set.
pub fn show_preview(request: &ApprovalRequest) -> io::Result<()> {
    let is_diff = matches!(&request.preview, Preview::Diff(diff) if !diff.is_empty());
    let mut is_in_hunk = false;
    request.describe().split_terminator('\n').try_for_each(|line| {
        is_in_hunk |= line.starts_with("@@");
        let style = match line.chars().next() {
            _ if !is_diff => PLAIN,
            _ if !is_in_hunk => BOLD,
            Some('@') => AnsiColor::Cyan.on_default(),
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            _ => PLAIN,
        };
        quote(style, line)
    })
}
