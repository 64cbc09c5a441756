//! Figures and tables as text.

use std::fmt;

use grump_core::Source;

pub(super) type Row = Vec<String>;

/// One very long name does not widen every row.
const MAX_PADDING: usize = 200;
const MAX_NOTE_CHARS: usize = 120;

/// Writes a heading, rows and totals in columns.
pub(super) fn write(f: &mut fmt::Formatter<'_>, [heading, body, totals]: [Vec<Row>; 3]) -> fmt::Result {
    let mut rows = [heading, body, vec![Row::new()], totals].concat();
    for cell in rows.iter_mut().flatten() {
        *cell = cell.replace(char::is_control, " ");
    }
    let width = |at: usize| rows.iter().filter_map(|row| row.get(at)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    for row in rows {
        let padded = |(cell, width): (&String, &usize)| format!("{cell:0$}", MAX_PADDING.min(*width));
        let cells: Vec<_> = row.iter().zip(&widths).map(padded).collect();
        writeln!(f, "{}", cells.join("   ").trim_end())?;
    }
    Ok(())
}

/// A model's text, made fit for a terminal.
pub(super) fn one_line(text: &str) -> String {
    text.chars().take(MAX_NOTE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

pub(super) fn figure(score: Option<f64>) -> String {
    score.map_or("error".into(), |score| format!("{score:.2}"))
}

pub(super) fn dollars(cost: Option<f64>) -> String {
    cost.map_or("unknown".into(), |cost| format!("${cost:.4}"))
}

/// What reports put beside a figure that no live model earned.
pub(super) fn mark(source: Source) -> &'static str {
    match source {
        Source::Live => "",
        Source::Exact => " [replayed]",
        Source::Borrowed => " [replayed from another model or settings]",
        _ => " [synthetic]",
    }
}
