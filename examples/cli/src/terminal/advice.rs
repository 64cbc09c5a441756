//! Commands that the user is advised to run, written so that they can be pasted into a shell.

use std::borrow::Cow;
use std::path::Path;

use super::output;

pub fn advise_resuming(session: &str) {
    output::note(format_args!("To go on: grump resume {}", operand(session)));
}

pub fn advise_deciding(session: &str) {
    output::note("On a terminal, resuming asks you. Or approve (or deny) first:");
    output::note(format_args!("  grump sessions approve {}", operand(session)));
}

/// `workspace` is the one that a flag gave.
pub fn advise_conversing(session: &str, workspace: Option<&Path>) {
    let workspace = workspace.map(|folder| option("--workspace", &folder.to_string_lossy())).unwrap_or_default();
    output::note(format_args!("To go on: grump run{}{workspace}", option("--session", session)));
}

fn operand(word: &str) -> String {
    format!("{}{}", if word.starts_with('-') { "-- " } else { "" }, quoted(word))
}

fn option(flag: &str, value: &str) -> String {
    format!(" {flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(value))
}

/// Only a NUL cannot be quoted, and no argument can hold one.
fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}
