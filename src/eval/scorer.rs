//! The ways to grade an answer.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use grump_core::{Provider, schema_problem};
use grump_providers::{ProviderBuilder, SetupError};
use serde_json::Value;

use super::case::text_of;
use super::{Answer, AnyError, Case, CaseContext, Score, judge};

/// A figure from 0 to 1, and why it is not 1.
pub(super) type Grade = (f64, Option<String>);
type Judge = dyn Fn(&CaseContext<'_>) -> Result<Arc<dyn Provider>, SetupError> + Send + Sync;
type Rule = dyn Fn(&Case, &Answer) -> Result<Grade, AnyError> + Send + Sync;

/// Grades an answer from 0 to 1. One that lacks what it needs, such as an expected answer, makes the attempt an error.
pub struct Scorer {
    pub(super) name: String,
    kind: Kind,
}

enum Kind {
    Rule(Box<Rule>),
    Judge { model: Box<Judge>, rubric: String },
}

impl Scorer {
    /// Your own rule, which gives a `bool` or a figure from 0 to 1.
    ///
    /// ```
    /// use grump::eval::Scorer;
    ///
    /// let is_short = Scorer::new("short", |_case, answer| Ok(answer.output.to_string().len() < 200));
    /// ```
    pub fn new<S: Into<f64>>(
        name: impl Into<String>,
        rule: impl Fn(&Case, &Answer) -> Result<S, AnyError> + Send + Sync + 'static,
    ) -> Self {
        Self::rule(name, move |case, answer| Ok((rule(case, answer)?.into(), None)))
    }

    /// The output is the expected one. Space around a text does not count, 7 equals 7.0, and a text is read as JSON if
    /// anything but a text is expected.
    pub fn equals() -> Self {
        Self::rule("equals", |case, answer| {
            let expected = expected(case)?;
            let is_equal = is_equal(expected, &read_like(expected, &answer.output));
            Ok(passed_if(is_equal, || format!("expected {expected}")))
        })
    }

    /// The share of what is expected that the output holds: a text, in any letter case; each item of a list; or each
    /// field of an object, with an equal value.
    pub fn contains() -> Self {
        Self::rule("contains", |case, answer| {
            let expected = expected(case)?;
            let output = read_like(expected, &answer.output);
            let holds = |item: &Value| holds(&output, item);
            let found: Vec<(String, bool)> = match expected {
                Value::Object(fields) => {
                    let has = |name, field| output.get(name).is_some_and(|other| is_equal(field, other));
                    fields.iter().map(|(name, field)| (format!("{name}: {field}"), has(name, field))).collect()
                }
                Value::Array(items) => items.iter().map(|item| (item.to_string(), holds(item))).collect(),
                one => vec![(one.to_string(), holds(one))],
            };
            if found.is_empty() || text_of(expected).trim().is_empty() {
                return Err("the case expects nothing, which any answer contains".into());
            }
            let missing: Vec<&str> = found.iter().filter(|(_, is_found)| !is_found).map(|(what, _)| &**what).collect();
            let share = 1.0 - missing.len() as f64 / found.len() as f64;
            Ok((share, (!missing.is_empty()).then(|| format!("lacks {}", missing.join(", ")))))
        })
    }

    /// The output is JSON that fits this schema, such as `schemars::schema_for!(Invoice)`.
    pub fn schema(schema: impl Into<Value>) -> Self {
        let schema = schema.into();
        Self::rule("schema", move |_, answer| {
            let output = read_like(&Value::Null, &answer.output);
            let problem = schema_problem(&schema, &output).map_err(|why| format!("the schema is not valid: {why}"))?;
            Ok((f64::from(problem.is_none()), problem))
        })
    }

    /// The model called each of the case's [`tools`](Case::tools), in any order, and no other.
    pub fn tools() -> Self {
        Self::rule("tools", |case, answer| {
            let wanted: BTreeSet<_> = case.tools.as_ref().ok_or("the case has no `tools`")?.iter().collect();
            let called: BTreeSet<_> = answer.tools.iter().collect();
            Ok(passed_if(wanted == called, || format!("called {called:?}, and not {wanted:?}")))
        })
    }

    /// The answer cost at most this many US dollars.
    pub fn max_cost(usd: f64) -> Self {
        Self::rule("max_cost", move |_, answer| {
            let cost = answer.cost.ok_or("the cost is unknown; add the model's price to the catalog")?;
            Ok(passed_if(cost <= usd, || format!("cost ${cost:.4}")))
        })
    }

    /// `model` says whether the answer meets `rubric`. It sees the input, the output and any expected answer. Its calls
    /// go through the eval's cassettes and count towards its cost limit.
    pub fn judge(model: ProviderBuilder, rubric: impl Into<String>) -> Self {
        Self::judged(Box::new(move |cx| cx.model(&model)), rubric.into())
    }

    /// The same as [`judge`](Self::judge), on a provider of your own.
    pub fn judge_on(provider: impl Provider + 'static, rubric: impl Into<String>) -> Self {
        let provider = Arc::new(provider);
        Self::judged(Box::new(move |cx| Ok(cx.model_on(provider.clone()))), rubric.into())
    }

    fn judged(model: Box<Judge>, rubric: String) -> Self {
        Self { name: "judge".to_owned(), kind: Kind::Judge { model, rubric } }
    }

    /// Gives it another name in reports.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    fn rule(
        name: impl Into<String>,
        rule: impl Fn(&Case, &Answer) -> Result<Grade, AnyError> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), kind: Kind::Rule(Box::new(rule)) }
    }

    pub(super) async fn score(&self, cx: &CaseContext<'_>, answer: &Answer) -> Result<Score, AnyError> {
        let (value, reason) = match &self.kind {
            Kind::Rule(rule) => rule(cx.case, answer)?,
            Kind::Judge { model, rubric } => judge::grade(model(cx)?, rubric, cx.case, answer).await?,
        };
        if !(0.0..=1.0).contains(&value) {
            return Err(format!("it gave {value}, and a score is from 0 to 1").into());
        }
        Ok(Score { scorer: self.name.clone(), value, reason })
    }
}

impl fmt::Debug for Scorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scorer").field(&self.name).finish()
    }
}

fn expected(case: &Case) -> Result<&Value, &'static str> {
    case.expected.as_ref().ok_or("the case has no `expected`")
}

fn passed_if(is_passed: bool, why_not: impl FnOnce() -> String) -> Grade {
    (f64::from(is_passed), (!is_passed).then(why_not))
}

/// A text is read as JSON, unless a text is expected.
fn read_like(expected: &Value, output: &Value) -> Value {
    let json = output.as_str().filter(|_| !expected.is_string()).and_then(|text| serde_json::from_str(text).ok());
    json.unwrap_or_else(|| output.clone())
}

/// Texts are looked for in the values, and not in the names of fields.
fn holds(output: &Value, item: &Value) -> bool {
    match output {
        _ if is_equal(output, item) => true,
        Value::Array(items) => items.iter().any(|inner| holds(inner, item)),
        Value::Object(fields) => fields.values().any(|inner| holds(inner, item)),
        Value::String(text) => text.to_lowercase().contains(&text_of(item).to_lowercase()),
        other => text_of(other) == text_of(item),
    }
}

fn is_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a.trim() == b.trim(),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| is_equal(a, b)))
        }
        _ => a == b,
    }
}
