//! What one run of an eval came to.

use std::collections::HashMap;
use std::fmt;

use grump_core::Source;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::table::{self, Row, dollars, figure, mark, one_line};
use super::{Answer, EvalError};

const VERSION: u32 = 1;
const MAX_JSON_BYTES: usize = 256 * 1024 * 1024;

/// One run of an eval. It displays as a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    version: u32,
    /// The run's name.
    pub name: String,
    /// Every attempt, by case and then by repeat.
    pub attempts: Vec<Attempt>,
}

/// One attempt at one case. It displays as a line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The case's id.
    pub case: String,
    /// Which attempt this is, from 1.
    pub repeat: u32,
    /// One for each scorer, or none after an error.
    pub scores: Vec<Score>,
    /// Why there is no score.
    pub error: Option<String>,
    /// The agent's answer.
    pub output: Value,
    /// The tools that the model called.
    pub tools: Vec<String>,
    /// US dollars, if known, without a judge's. Unless the source is live, not all of it was spent.
    pub cost: Option<f64>,
    /// How long the agent took.
    pub seconds: f64,
    /// The least real source among the replies, a judge's too.
    pub source: Source,
}

/// One scorer's grade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// The scorer's name.
    pub scorer: String,
    /// From 0 to 1.
    pub value: f64,
    /// Why, if the scorer says.
    pub reason: Option<String>,
}

impl Attempt {
    /// The mean of its scores. None after an error.
    pub fn score(&self) -> Option<f64> {
        mean(self.scores.iter().map(|score| Some(score.value))).filter(|_| self.error.is_none())
    }

    pub(super) fn take(&mut self, answer: Answer) {
        Answer { output: self.output, tools: self.tools, cost: self.cost, source: self.source } = answer;
    }

    /// The error, or else the reason for the first score under 1.
    pub(super) fn note(&self) -> Option<&str> {
        let mut short = self.scores.iter().filter(|score| score.value < 1.0);
        self.error.as_deref().or_else(|| short.find_map(|score| score.reason.as_deref()))
    }
}

impl Report {
    pub(super) fn new(name: String, attempts: Vec<Attempt>) -> Self {
        Self { version: VERSION, name, attempts }
    }

    /// The mean score. None if any attempt is an error, since a mean of the rest would not compare.
    pub fn score(&self) -> Option<f64> {
        mean(self.attempts.iter().map(Attempt::score))
    }

    /// For a test: fails, with the table, unless the mean score is at least `minimum`. An error or a synthetic reply
    /// fails too.
    pub fn require(&self, minimum: f64) -> Result<(), EvalError> {
        let problem = match self.score() {
            None => format!("{} of {} attempts are errors", self.errors(), self.attempts.len()),
            _ if self.source() == Source::Synthetic => "some replies are synthetic".to_owned(),
            Some(score) if score >= minimum => return Ok(()),
            Some(score) => format!("the score is {score:.3}, and must be {minimum}"),
        };
        Err(EvalError::FallsShort(format!("{problem}\n{self}")))
    }

    /// As JSON, to keep and [compare](Self::compare) with a later run.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default()
    }

    /// Reads what [`to_json`](Self::to_json) wrote, up to 256 MiB.
    pub fn from_json(json: &str) -> Result<Self, EvalError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let unreadable = |why: String| EvalError::Data(format!("the report cannot be read: {why:.200}"));
        if json.len() > MAX_JSON_BYTES {
            return Err(unreadable("it is over the limit of 256 MiB".to_owned()));
        }
        let json = json.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Header>(json).map_err(|error| unreadable(error.to_string()))?.version {
            VERSION => serde_json::from_str(json).map_err(|error| unreadable(error.to_string())),
            version => Err(unreadable(format!("it has version {version}; update grump"))),
        }
    }

    pub(super) fn errors(&self) -> usize {
        self.attempts.iter().filter(|attempt| attempt.score().is_none()).count()
    }

    pub(super) fn source(&self) -> Source {
        self.attempts.iter().map(|attempt| attempt.source).max().unwrap_or_default()
    }

    /// Each case's attempts, in the order of the cases.
    pub(super) fn by_case(&self) -> Vec<(&str, Vec<&Attempt>)> {
        let mut places = HashMap::new();
        let mut cases: Vec<(&str, Vec<&Attempt>)> = Vec::new();
        for attempt in &self.attempts {
            let place = *places.entry(&attempt.case).or_insert(cases.len());
            if place == cases.len() {
                cases.push((&attempt.case, Vec::new()));
            }
            cases[place].1.push(attempt);
        }
        cases
    }

    /// The names and figures under a table.
    pub(super) fn totals(&self) -> [(&'static str, String); 4] {
        let has_run = |attempt: &&Attempt| attempt.error.is_none() || attempt.cost.is_some();
        let costs = self.attempts.iter().filter(has_run).map(|attempt| attempt.cost);
        let seconds: f64 = self.attempts.iter().map(|attempt| attempt.seconds).sum();
        [
            ("score", figure(self.score()) + mark(self.source())),
            ("errors", format!("{} of {}", self.errors(), self.attempts.len())),
            ("cost", dollars(costs.sum::<Option<f64>>().map(f64::abs))),
            ("time", format!("{seconds:.1} s")),
        ]
    }

    /// The heading, a row for each case, and the totals.
    pub(super) fn rows(&self) -> [Vec<Row>; 3] {
        let scores = self.attempts.iter().map(|attempt| &attempt.scores).max_by_key(|scores| scores.len());
        let scorers: Vec<&str> = scores.into_iter().flatten().map(|score| score.scorer.as_str()).collect();
        let heading = [self.name.as_str()].into_iter().chain(scorers.iter().copied()).map(str::to_owned).collect();
        let row = |(case, attempts): (&str, Vec<&Attempt>)| {
            let of_scorer =
                |at: usize| figure(mean(attempts.iter().map(|attempt| Some(attempt.scores.get(at)?.value))));
            let mut row: Row = [case.to_owned()].into_iter().chain((0..scorers.len().max(1)).map(of_scorer)).collect();
            let errors = attempts.iter().filter_map(|attempt| attempt.error.as_deref());
            row.extend(errors.chain(attempts.iter().filter_map(|attempt| attempt.note())).next().map(one_line));
            row
        };
        let totals = self.totals().map(|(name, figure)| vec![name.to_owned(), figure]);
        [vec![heading], self.by_case().into_iter().map(row).collect(), totals.into()]
    }
}

/// None if there are no values, or any is missing.
pub(super) fn mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let values: Vec<f64> = values.collect::<Option<_>>()?;
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        table::write(f, self.rows())
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} #{}: {}{}", one_line(&self.case), self.repeat, figure(self.score()), mark(self.source))?;
        self.note().map_or(Ok(()), |note| write!(f, " ({})", one_line(note)))
    }
}
