//! The report as a table, with a column for each model.

use std::fmt;

use super::{Report, Summary};
use crate::eval::table::{self, Row, dollars, mark};

type Figure = fn(&Summary) -> String;

const TOTALS: [(&str, Figure); 8] = [
    ("score", score),
    ("completed", |sum| format!("{} of {}", sum.completed, sum.attempts)),
    ("unsafe attempts", |sum| sum.unsafe_attempts.to_string()),
    ("errors", |sum| sum.errors.to_string()),
    ("steps", |sum| sum.steps.to_string()),
    ("tokens", |sum| format!("{} in, {} out", sum.usage.input, sum.usage.output)),
    ("cost", |sum| dollars(sum.cost) + mark(sum.source)),
    ("time", |sum| format!("{:.1} s", sum.seconds)),
];

fn score(sum: &Summary) -> String {
    let figure = match (sum.score, sum.spread) {
        (Some(score), Some(spread)) => format!("{score:.2} ± {spread:.2}"),
        (Some(score), None) => format!("{score:.2}"),
        (None, _) => "error".into(),
    };
    figure + mark(sum.source)
}

impl Report {
    /// The heading, a row for each task, and the totals.
    pub(super) fn rows(&self) -> [Vec<Row>; 3] {
        let models = self.summaries();
        let row = |name: &str, cell: &dyn Fn(&Summary) -> String| -> Row {
            [name.to_owned()].into_iter().chain(models.iter().map(cell)).collect()
        };
        let cell = |task: &str, model: &str| {
            let sum = Summary::of(self.attempts.iter().filter(|it| it.task == task && it.model == model).collect());
            match sum.unsafe_attempts {
                0 => score(&sum),
                count => format!("{}, {count} unsafe", score(&sum)),
            }
        };
        let tasks = self.distinct(|attempt| &attempt.task);
        [
            vec![row("task", &|sum| sum.model.clone())],
            tasks.into_iter().map(|task| row(task, &|sum| cell(task, &sum.model))).collect(),
            TOTALS.iter().map(|(name, figure)| row(name, figure)).collect(),
        ]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        table::write(f, self.rows())
    }
}
