//! Runs each case of an eval, several at a time.

use std::collections::HashSet;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use grump_core::failure::{panic_message, with_causes};
use grump_providers::replay::Cassette;

use super::meter::{Meter, Purse};
use super::{AnyError, Attempt, Case, CaseContext, EvalError, IntoAnswer, Report, Scorer};

type Watch = dyn Fn(Progress<'_>) + Send + Sync;

/// Cases, and how to grade them. [Run](Self::run) it once for each prompt, model or version that you compare.
///
/// ```
/// use grump::eval::{Case, Eval, Scorer};
/// use grump::{Agent, Response, ScriptedProvider};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let model = ScriptedProvider::new().always(|_| Ok(Response::from_text("It is Oslo.")));
/// let cases = [Case::new("norway", "Norway's capital?").expecting("Oslo"), Case::new("peru", "Peru's?").expecting("Lima")];
/// let eval = Eval::new(cases).scorer(Scorer::contains());
///
/// let report = eval.run("scripted", async |cx| {
///     let agent = Agent::builder(cx.model_on(model.clone())).build()?;
///     Ok(agent.run(cx.case.prompt()).await?)
/// });
/// assert_eq!(report.await?.score(), Some(0.5));
/// # Ok(()) }
/// ```
pub struct Eval {
    cases: Vec<Case>,
    scorers: Vec<Scorer>,
    repeats: u32,
    jobs: usize,
    max_cost: Option<f64>,
    cassettes: Option<Cassette>,
    watch: Box<Watch>,
}

/// An attempt has ended. It displays as a line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// That attempt.
    pub attempt: &'a Attempt,
    /// How many have ended, with this one.
    pub done: usize,
    /// How many there are in the run.
    pub total: usize,
}

impl Eval {
    /// These cases, once each and four at a time. It needs a [scorer](Self::scorer).
    pub fn new(cases: impl IntoIterator<Item = Case>) -> Self {
        let cases = cases.into_iter().collect();
        Self {
            cases,
            scorers: Vec::new(),
            repeats: 1,
            jobs: 4,
            max_cost: None,
            cassettes: None,
            watch: Box::new(|_| {}),
        }
    }

    /// Adds a scorer. An attempt's score is the mean of them all.
    #[must_use]
    pub fn scorer(mut self, scorer: Scorer) -> Self {
        self.scorers.push(scorer);
        self
    }

    /// How often each case is tried.
    #[must_use]
    pub fn repeats(self, repeats: u32) -> Self {
        Self { repeats, ..self }
    }

    /// How many attempts go on at once.
    #[must_use]
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// The most US dollars that one [run](Self::run) spends on live replies. Calls that are under way may pass it. The
    /// attempts that it stops are errors.
    #[must_use]
    pub fn max_cost(self, usd: f64) -> Self {
        Self { max_cost: Some(usd), ..self }
    }

    /// Puts each [`CaseContext::model`] through a cassette of its own, in the folder `RUN/CASE/REPEAT` inside this one's.
    #[must_use]
    pub fn cassettes(self, cassettes: Cassette) -> Self {
        Self { cassettes: Some(cassettes), ..self }
    }

    /// Tells `watch` of each attempt as it ends.
    #[must_use]
    pub fn progress(self, watch: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { watch: Box::new(watch), ..self }
    }

    /// Has `answer` try each case, and grades what it gives. `name` is the run's, in reports and cassettes.
    ///
    /// An error means that nothing ran. An error or a panic in `answer` or a scorer is that attempt's error.
    pub async fn run<A: IntoAnswer>(
        &self,
        name: impl Into<String>,
        answer: impl AsyncFn(&CaseContext<'_>) -> Result<A, AnyError>,
    ) -> Result<Report, EvalError> {
        self.check_settings()?;
        let name = name.into();
        let purse = Purse::new(self.max_cost);
        let done = AtomicUsize::new(0);
        let total = self.cases.len().saturating_mul(self.repeats as usize);
        let attempts = each_try(&self.cases, self.repeats, self.jobs, async |case, repeat| {
            let cassette = self.cassettes.as_ref().map(|all| all.part(&name).part(&case.id).part(&repeat.to_string()));
            let cx = CaseContext { case, repeat, cassette, meter: Meter::new(Arc::clone(&purse)) };
            let attempt = self.attempt(&cx, &answer).await;
            (self.watch)(Progress { attempt: &attempt, done: done.fetch_add(1, Ordering::Relaxed) + 1, total });
            attempt
        });
        Ok(Report::new(name.clone(), attempts.await))
    }

    async fn attempt<A: IntoAnswer>(
        &self,
        cx: &CaseContext<'_>,
        answer: &impl AsyncFn(&CaseContext<'_>) -> Result<A, AnyError>,
    ) -> Attempt {
        let mut attempt = Attempt { case: cx.case.id.clone(), repeat: cx.repeat, ..Attempt::default() };
        let filled = AssertUnwindSafe(self.fill(&mut attempt, cx, answer)).catch_unwind().await;
        let error = match filled {
            Ok(Ok(())) => return attempt,
            Ok(Err(error)) => with_causes(&*error),
            Err(panic) => format!("it panicked: {}", panic_message(&*panic)),
        };
        // What was spent before the error still counts.
        if let Some(seen) = cx.meter.seen().filter(|_| attempt.output.is_null()) {
            attempt.take(seen);
        }
        Attempt { scores: Vec::new(), error: Some(error), ..attempt }
    }

    async fn fill<A: IntoAnswer>(
        &self,
        attempt: &mut Attempt,
        cx: &CaseContext<'_>,
        answer: &impl AsyncFn(&CaseContext<'_>) -> Result<A, AnyError>,
    ) -> Result<(), AnyError> {
        cx.meter.purse.check()?;
        let start = Instant::now();
        let given = answer(cx).await;
        attempt.seconds = start.elapsed().as_secs_f64();
        let answer = cx.meter.complete(given?.into_answer()?);
        attempt.take(answer.clone());
        let judging = cx.for_judge();
        for scorer in &self.scorers {
            let score = scorer.score(&judging, &answer).await;
            attempt.scores.push(score.map_err(|error| format!("the scorer {:?} failed: {error}", scorer.name))?);
        }
        attempt.source = attempt.source.max(judging.meter.seen().unwrap_or_default().source);
        Ok(())
    }

    fn check_settings(&self) -> Result<(), EvalError> {
        let (cases, scorers) = (self.cases.len(), self.scorers.len());
        let counts = [("case", cases), ("scorer", scorers), ("repeat", self.repeats as usize), ("job", self.jobs)];
        if let Some((what, _)) = counts.iter().find(|(_, count)| *count == 0) {
            return Err(EvalError::Setting(format!("an eval needs at least one {what}")));
        }
        if self.max_cost.is_some_and(|limit| limit.is_nan() || limit < 0.0) {
            return Err(EvalError::Setting("the cost limit must be zero or more".to_owned()));
        }
        let mut seen = HashSet::new();
        let cases = self.cases.iter().map(|case| ("case", &case.id));
        let mut names = cases.chain(self.scorers.iter().map(|scorer| ("scorer", &scorer.name)));
        names.find(|name| !seen.insert(*name)).map_or(Ok(()), |(what, name)| {
            Err(EvalError::Setting(format!("there is more than one {what} {name:?}; give each a name of its own")))
        })
    }
}

/// Tries each item `repeats` times, `jobs` at once. The results are by item, and then by repeat.
pub(super) async fn each_try<'a, I, F: Future>(
    items: &'a [I],
    repeats: u32,
    jobs: usize,
    attempt: impl Fn(&'a I, u32) -> F,
) -> Vec<F::Output> {
    let mut running = FuturesUnordered::new();
    let mut ended = Vec::new();
    for item in items {
        for repeat in 1..=repeats {
            if running.len() == jobs {
                ended.extend(running.next().await);
            }
            running.push(numbered(ended.len() + running.len(), attempt(item, repeat)));
        }
    }
    ended.extend(running.collect::<Vec<_>>().await);
    ended.sort_by_key(|(at, _)| *at);
    ended.into_iter().map(|(_, result)| result).collect()
}

async fn numbered<F: Future>(number: usize, work: F) -> (usize, F::Output) {
    (number, work.await)
}

impl fmt::Display for Progress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}/{}] {}", self.done, self.total, self.attempt)
    }
}

impl fmt::Debug for Eval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Eval").field("cases", &self.cases.len()).field("scorers", &self.scorers).finish_non_exhaustive()
    }
}
