//! A report or a comparison as one page.

use std::fmt::{self, Write};

use grump_core::Source;
use html_escape::encode_text as text;

use super::case::text_of;
use super::report::mean;
use super::table::{Row, one_line};
use super::{Attempt, CaseChange, Comparison, Report};

const ROW_HEIGHT: usize = 18;
/// Where the scores 0 and 1 are drawn.
const AXIS: (f64, f64) = (200.0, 680.0);

impl Report {
    /// A self-contained page with no script: a chart, the table, and each attempt's answer and grades.
    pub fn to_html(&self) -> String {
        let point = |(case, attempts): (&str, Vec<&Attempt>)| {
            let score = mean(attempts.into_iter().map(Attempt::score));
            CaseChange { case: case.to_owned(), before: score, after: score }
        };
        let points: Vec<_> = self.by_case().into_iter().map(point).collect();
        let page = fmt::from_fn(|f| {
            start(f, &self.name, "Each dot is a case's mean score.", self.source())?;
            chart(f, &points)?;
            table(f, self.rows())?;
            attempts(f, self)?;
            writeln!(f, "</html>")
        });
        page.to_string()
    }
}

impl Comparison {
    /// A self-contained page with no script: the difference, a chart, the table, and both runs' answers and grades.
    pub fn to_html(&self) -> String {
        let Self { before, after, .. } = self;
        let page = fmt::from_fn(|f| {
            let lead =
                format!("{} A ring is a case's score in {}, and a dot in {}.", self.verdict(), before.name, after.name);
            start(f, &format!("{} and {}", before.name, after.name), &lead, before.source().max(after.source()))?;
            chart(f, &self.cases)?;
            table(f, self.rows())?;
            attempts(f, before)?;
            attempts(f, after)?;
            writeln!(f, "</html>")
        });
        page.to_string()
    }
}

pub(super) fn start(f: &mut impl Write, title: &str, lead: &str, source: Source) -> fmt::Result {
    f.write_str(include_str!("head.html"))?;
    writeln!(f, "<title>{0}</title>\n<h1>{0}</h1>\n<p>{1}</p>", text(title), text(lead))?;
    if source != Source::Live {
        writeln!(f, "<p class=notice>Figures marked replayed or synthetic are not a live model's score.</p>")?;
    }
    Ok(())
}

pub(super) fn table(f: &mut impl Write, parts: [Vec<Row>; 3]) -> fmt::Result {
    writeln!(f, "<table>")?;
    for (part, rows) in ["thead", "tbody", "tfoot"].into_iter().zip(parts) {
        writeln!(f, "<{part}>")?;
        for row in rows {
            let cells: String = row.iter().map(|cell| format!("<td>{}</td>", text(cell))).collect();
            writeln!(f, "<tr>{cells}</tr>")?;
        }
        writeln!(f, "</{part}>")?;
    }
    writeln!(f, "</table>")
}

/// A line for each case, from its score before to its score after.
fn chart(f: &mut impl Write, cases: &[CaseChange]) -> fmt::Result {
    let x = |score: f64| AXIS.0 + (AXIS.1 - AXIS.0) * score;
    let height = (cases.len() + 2) * ROW_HEIGHT;
    writeln!(f, r#"<svg viewBox="0 0 760 {height}" role="img" aria-label="Scores by case">"#)?;
    for tick in [0.0, 0.25, 0.5, 0.75, 1.0] {
        writeln!(
            f,
            r#"<text x="{0}" y="12" text-anchor="middle">{tick}</text><line x1="{0}" x2="{0}" y1="18" y2="{height}"/>"#,
            x(tick)
        )?;
    }
    for (case, row) in cases.iter().zip(2..) {
        let y = row * ROW_HEIGHT;
        writeln!(f, r#"<text x="0" y="{y}" dy="4">{}</text>"#, text(&format!("{:.28}", one_line(&case.case))))?;
        match case.before.zip(case.after) {
            Some((before, after)) if before != after => {
                let class = if after > before { "up" } else { "down" };
                writeln!(f, r#"<line class="{class}" x1="{:.1}" x2="{:.1}" y1="{y}" y2="{y}"/>"#, x(before), x(after))?;
            }
            Some(_) => {}
            None => writeln!(f, r#"<text class="error" x="695" y="{y}" dy="4">no score</text>"#)?,
        }
        for (class, radius, score) in [("before", 6, case.before), ("after", 4, case.after)] {
            if let Some(score) = score {
                writeln!(f, r#"<circle class="{class}" cx="{:.1}" cy="{y}" r="{radius}"/>"#, x(score))?;
            }
        }
    }
    writeln!(f, "</svg>")
}

fn attempts(f: &mut impl Write, report: &Report) -> fmt::Result {
    writeln!(f, "<h2>Attempts of {}</h2>", text(&report.name))?;
    for attempt in &report.attempts {
        let class = if attempt.score() == Some(1.0) { "passed" } else { "failed" };
        writeln!(f, "<details class={class}><summary>{}</summary><dl>", text(&attempt.to_string()))?;
        let mut lines = vec![("output", text_of(&attempt.output).into_owned()), ("tools", attempt.tools.join(", "))];
        for score in &attempt.scores {
            lines.push((&score.scorer, format!("{:.2} {}", score.value, score.reason.as_deref().unwrap_or_default())));
        }
        lines.extend(attempt.error.clone().map(|error| ("error", error)));
        for (name, words) in lines.iter().filter(|(_, words)| !words.is_empty()) {
            writeln!(f, "<dt>{}</dt><dd><pre>{}</pre></dd>", text(name), text(words))?;
        }
        writeln!(f, "</dl></details>")?;
    }
    Ok(())
}
