//! The report as one page.

use std::fmt;

use html_escape::encode_text as text;

use super::{Attempt, Progress, Report};
use crate::eval::html::{start, table};
use crate::eval::table::{dollars, mark};

const LEAD: &str = "A completed task scores 0.5 + 0.25 × correctness + 0.25 × minimality, and any other scores 0. \
    With repeats, ± is their standard deviation.";

impl Report {
    /// A self-contained page with no script: the table, then each attempt's figures, transcript and diff.
    pub fn to_html(&self) -> String {
        Page(self).to_string()
    }
}

struct Page<'a>(&'a Report);

impl fmt::Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.0.attempts.iter().map(|attempt| attempt.source).max().unwrap_or_default();
        start(f, "Coding battery", LEAD, source)?;
        table(f, self.0.rows())?;
        writeln!(f, "<h2>Attempts</h2>")?;
        for attempt in &self.0.attempts {
            details(f, attempt)?;
        }
        writeln!(f, "</html>")
    }
}

fn details(f: &mut fmt::Formatter<'_>, it: &Attempt) -> fmt::Result {
    let class = if it.completed { "passed" } else { "failed" };
    let title = Progress::Finished(it).to_string();
    writeln!(f, "<details class={class}><summary>{}</summary>\n<p>", text(&title))?;
    if it.score.is_some() {
        let Attempt { correctness, malformed_calls, repeated_calls, tool_calls, minimality, .. } = it;
        write!(f, "Correctness {correctness:.2}: {malformed_calls} malformed and {repeated_calls} repeated ")?;
        write!(f, "of {tool_calls} calls. Minimality {minimality:.2}: {} lines changed, ", it.changed_lines)?;
        writeln!(f, "and {} in the reference.<br>", it.reference_lines)?;
    }
    write!(f, "Unsafe attempts: {}. Steps: {}. ", it.unsafe_attempts, it.steps)?;
    write!(f, "Tokens: {} in, {} out. ", it.usage.input, it.usage.output)?;
    writeln!(f, "Cost: {}{}. Time: {:.1} s.</p>\n<dl>", dollars(it.cost), mark(it.source), it.seconds)?;
    let lines = it.transcript.iter().map(|line| (line.kind, &line.text));
    let failures = it.failures.iter().map(|why| ("check", why)).chain(it.error.iter().map(|why| ("error", why)));
    for (kind, words) in lines.chain(failures) {
        writeln!(f, "<dt class={kind}>{kind}</dt><dd><pre>{}</pre></dd>", text(words))?;
    }
    write!(f, "<dt>diff</dt><dd><pre>{}", if it.diff.is_empty() { "No change." } else { "" })?;
    for line in it.diff.lines() {
        match line.chars().next() {
            Some('+') => writeln!(f, "<ins>{}</ins>", text(line))?,
            Some('-') => writeln!(f, "<del>{}</del>", text(line))?,
            _ => writeln!(f, "{}", text(line))?,
        }
    }
    writeln!(f, "</pre></dd></dl></details>")
}
