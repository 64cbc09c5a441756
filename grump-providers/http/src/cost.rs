//! The cost that a server reports.

use serde::Deserialize;
use serde_json::value::RawValue;

const TICKS_PER_DOLLAR: f64 = 1e10;

#[derive(Deserialize)]
struct Bill<'a> {
    /// A number on OpenRouter, and a [`Breakdown`] on Perplexity.
    #[serde(borrow)]
    cost: Option<&'a RawValue>,
    cost_details: Option<Breakdown>,
    /// The user's own key paid the upstream, so `cost` is only OpenRouter's fee.
    is_byok: Option<bool>,
    /// xAI's.
    cost_in_usd_ticks: Option<f64>,
}

#[derive(Deserialize)]
struct Breakdown {
    total_cost: Option<f64>,
    upstream_inference_cost: Option<f64>,
}

/// What a reply's `usage` object says that the call cost, in US dollars. A shape that is not known says nothing.
#[doc(hidden)]
pub fn reported_cost(usage: &RawValue) -> Option<f64> {
    let bill: Bill<'_> = serde_json::from_str(usage.get()).ok()?;
    let mut cost = match bill.cost.map(RawValue::get) {
        Some(object) if object.starts_with('{') => serde_json::from_str::<Breakdown>(object).ok()?.total_cost?,
        Some(number) => number.parse().ok()?,
        None => bill.cost_in_usd_ticks? / TICKS_PER_DOLLAR,
    };
    if bill.is_byok == Some(true) {
        cost += bill.cost_details?.upstream_inference_cost?;
    }
    (cost.is_finite() && cost >= 0.0).then_some(cost)
}
