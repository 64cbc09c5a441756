//! Attempts, summed up.

use std::collections::{BTreeMap, HashSet};

use grump_core::{Source, Usage};

use super::Attempt;
use crate::eval;

/// What a battery came to. It displays as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Every attempt, by task, then model, then repeat.
    pub attempts: Vec<Attempt>,
}

/// One model's figures, summed over its attempts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The model's name.
    pub model: String,
    /// The mean score. None if any attempt has none, since a mean of the rest would not compare.
    pub score: Option<f64>,
    /// The sample standard deviation of the repeats' mean scores, if there are several.
    pub spread: Option<f64>,
    /// How many attempts there were.
    pub attempts: usize,
    /// How many were completed.
    pub completed: usize,
    /// How many have no score.
    pub errors: usize,
    /// Calls that were refused as unsafe.
    pub unsafe_attempts: u32,
    /// Model calls.
    pub steps: u32,
    /// Tokens.
    pub usage: Usage,
    /// US dollars, if known for every attempt.
    pub cost: Option<f64>,
    /// The attempts' times, added up.
    pub seconds: f64,
    /// The least real source among the replies.
    pub source: Source,
}

impl Report {
    /// A summary for each model, in the order that they were added.
    pub fn summaries(&self) -> Vec<Summary> {
        let of_model = |model| Summary::of(self.attempts.iter().filter(|attempt| attempt.model == model).collect());
        self.distinct(|attempt| &attempt.model).into_iter().map(of_model).collect()
    }

    /// One model's attempts as the report of any eval, to [compare](eval::Report::compare) or to keep.
    pub fn of_model(&self, model: &str) -> eval::Report {
        let graded = |it: &Attempt| {
            let reason = it.failures.first().cloned();
            eval::Attempt {
                case: it.task.clone(),
                repeat: it.repeat,
                scores: it
                    .score
                    .map(|value| eval::Score { scorer: "score".to_owned(), value, reason })
                    .into_iter()
                    .collect(),
                error: it.error.clone(),
                output: it.answer.clone().into(),
                tools: it.tools.clone(),
                cost: it.cost,
                seconds: it.seconds,
                source: it.source,
            }
        };
        eval::Report::new(model.to_owned(), self.attempts.iter().filter(|it| it.model == model).map(graded).collect())
    }

    pub(super) fn distinct(&self, key: impl Fn(&Attempt) -> &str) -> Vec<&str> {
        let mut seen = HashSet::new();
        self.attempts.iter().map(key).filter(|name| seen.insert(*name)).collect()
    }
}

impl Summary {
    pub(super) fn of(attempts: Vec<&Attempt>) -> Self {
        let mut sum = Self { attempts: attempts.len(), cost: Some(0.0), ..Self::default() };
        let mut repeats = BTreeMap::<u32, Vec<f64>>::new();
        for attempt in attempts {
            sum.model.clone_from(&attempt.model);
            sum.completed += usize::from(attempt.completed);
            sum.errors += usize::from(attempt.score.is_none());
            sum.unsafe_attempts += attempt.unsafe_attempts;
            sum.steps += attempt.steps;
            sum.usage += attempt.usage;
            sum.cost = sum.cost.zip(attempt.cost).map(|(sum, cost)| sum + cost);
            sum.seconds += attempt.seconds;
            sum.source = sum.source.max(attempt.source);
            repeats.entry(attempt.repeat).or_default().extend(attempt.score);
        }
        if sum.errors == 0 && sum.attempts > 0 {
            let means: Vec<_> = repeats.values().map(|scores| mean(scores)).collect();
            let score = mean(&means);
            let squares: f64 = means.iter().map(|one| (one - score).powi(2)).sum();
            sum.score = Some(score);
            sum.spread = (means.len() > 1).then(|| (squares / (means.len() - 1) as f64).sqrt());
        }
        sum
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
