//! Two runs, case by case.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use super::report::mean;
use super::table::{self, Row, figure};
use super::{Attempt, Report};

/// Student's t for 95%, on both sides, from 1 degree of freedom.
const T_95: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

/// How a later run [differs](Report::compare) from an earlier one. It displays as a table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The mean change in score, over the cases that both runs scored.
    pub difference: Option<f64>,
    /// Its 95% interval, if there are two such cases or more. Unless it leaves out 0, the change may be chance.
    pub interval: Option<(f64, f64)>,
    /// Each case of either run.
    pub cases: Vec<CaseChange>,
    /// The earlier run.
    pub before: Report,
    /// The later run.
    pub after: Report,
}

/// One case's mean score in two runs. There is none where a run erred on it, or did not have it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CaseChange {
    /// The case's id.
    pub case: String,
    /// In the earlier run.
    pub before: Option<f64>,
    /// In the later run.
    pub after: Option<f64>,
}

impl CaseChange {
    pub(super) fn change(&self) -> Option<f64> {
        Some(self.after? - self.before?)
    }
}

impl Report {
    /// Sets a later run beside this one, case by case.
    pub fn compare(&self, after: &Self) -> Comparison {
        let score = |attempts: Vec<&Attempt>| mean(attempts.into_iter().map(Attempt::score));
        let mut cases: Vec<CaseChange> = Vec::new();
        let mut places = HashMap::new();
        for (case, attempts) in self.by_case() {
            places.insert(case, cases.len());
            cases.push(CaseChange { case: case.to_owned(), before: score(attempts), after: None });
        }
        for (case, attempts) in after.by_case() {
            match places.get(case) {
                Some(place) => cases[*place].after = score(attempts),
                None => cases.push(CaseChange { case: case.to_owned(), before: None, after: score(attempts) }),
            }
        }
        let changes: Vec<f64> = cases.iter().filter_map(CaseChange::change).collect();
        let difference = mean(changes.iter().copied().map(Some));
        let interval = difference.and_then(|difference| interval(&changes, difference));
        Comparison { difference, interval, cases, before: self.clone(), after: after.clone() }
    }
}

/// The paired t interval. A few cases that happen to agree would make it far too narrow, so their spread counts as at
/// least that of one case that went from 0 to 1.
fn interval(changes: &[f64], mean: f64) -> Option<(f64, f64)> {
    let freedom = changes.len().checked_sub(1).filter(|freedom| *freedom > 0)?;
    let squares: f64 = changes.iter().map(|change| (change - mean).powi(2)).sum();
    let standard_error = (squares.max(1.0) / freedom as f64 / changes.len() as f64).sqrt();
    // Past the table, this is within 0.5% of t.
    let t = T_95.get(freedom - 1).copied().unwrap_or(1.96 + 2.6 / freedom as f64);
    Some(((mean - t * standard_error).max(-1.0), (mean + t * standard_error).min(1.0)))
}

impl Comparison {
    /// As JSON, with both reports.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default()
    }

    /// The heading, a row for each case, and the totals.
    pub(super) fn rows(&self) -> [Vec<Row>; 3] {
        let [before, after] =
            [&self.before, &self.after].map(|run| run.by_case().into_iter().collect::<HashMap<_, _>>());
        let row = |it: &CaseChange| {
            let cell = |run: &HashMap<&str, _>, score| {
                if run.contains_key(&*it.case) { figure(score) } else { "absent".into() }
            };
            let change = it.change().filter(|change| *change != 0.0).map(|change| format!("{change:+.2}"));
            vec![it.case.clone(), cell(&before, it.before), cell(&after, it.after), change.unwrap_or_default()]
        };
        let totals = self.before.totals().into_iter().zip(self.after.totals());
        [
            vec![["case", &self.before.name, &self.after.name, "change"].map(str::to_owned).into()],
            self.cases.iter().map(row).collect(),
            totals.map(|((name, before), (_, after))| vec![name.to_owned(), before, after]).collect(),
        ]
    }

    /// The difference and its interval, in a sentence.
    pub fn verdict(&self) -> String {
        let Some(difference) = self.difference else { return "No case has a score in both runs.".to_owned() };
        let compared = self.cases.iter().filter_map(CaseChange::change).count();
        let is_lopsided = self.cases.iter().any(|case| case.before.is_some() != case.after.is_some());
        let (before, after) = (self.before.errors(), self.after.errors());
        let sureness = match self.interval {
            _ if is_lopsided && before + after > 0 => {
                format!("that proves nothing, since the first run has {before} errors and the second {after}")
            }
            Some((low, high)) if low > 0.0 => format!("95% interval {low:+.2} to {high:+.2}: better"),
            Some((low, high)) if high < 0.0 => format!("95% interval {low:+.2} to {high:+.2}: worse"),
            Some((low, high)) => format!("95% interval {low:+.2} to {high:+.2}: this may be chance"),
            None => "too few for an interval".to_owned(),
        };
        format!("The score changed by {difference:+.2} on {compared} of {} cases; {sureness}.", self.cases.len())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        table::write(f, self.rows())?;
        writeln!(f, "\n{}", self.verdict())
    }
}
