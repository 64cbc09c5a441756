//! How much Claude may write and think.

use grump_core::{Effort, ModelInfo, ReasoningControl, Request};
use serde_json::{Value, json};

use crate::shaping;

/// Room for a long file and the thinking before it, without reserving most of a small window.
const DEFAULT_MAX_TOKENS: u32 = 32_000;
/// What Anthropic advises for the two highest efforts.
const LONG_THINKING_MAX_TOKENS: u32 = 64_000;
const UNLISTED_MAX_TOKENS: u32 = 8192;
const MIN_THINKING_BUDGET: u32 = 1024;

/// The output limit for a model whose id at Anthropic is `id`.
pub fn max_tokens(request: &Request, model: &ModelInfo, id: &str) -> u32 {
    if let Some(asked) = shaping::output_limit(request, model) {
        return asked;
    }
    let thinks_long = request.effort >= Some(Effort::XHigh);
    let wanted = if thinks_long { LONG_THINKING_MAX_TOKENS } else { DEFAULT_MAX_TOKENS };
    match model.max_output {
        Some(limit) => limit.min(wanted),
        // A Claude that the catalog lacks is most likely newer than it.
        None if id.starts_with("claude-") && !id.starts_with("claude-3") => wanted,
        None => UNLISTED_MAX_TOKENS,
    }
}

/// The value of `thinking` that has a summary sent.
pub fn shown_thinking() -> Value {
    json!({"type": "adaptive", "display": "summarized"})
}

/// Sets `thinking` and `output_config` in `settings`, for the request's effort.
pub fn set_thinking(settings: &mut Value, request: &Request, model: &ModelInfo, max_tokens: u32) {
    let control = model.reasoning.or_else(|| control_of_retired(&model.id));
    match request.effort.and_then(|effort| model.nearest_effort(effort)) {
        _ if control == Some(ReasoningControl::None) => {}
        Some(Effort::None) if model.reasons_by_default => settings["thinking"] = json!({"type": "disabled"}),
        Some(Effort::None) | None => {}
        Some(effort) if control == Some(ReasoningControl::Budget) => {
            let budget = shaping::reasoning_budget(effort).min(max_tokens / 4 * 3);
            if budget >= MIN_THINKING_BUDGET && !request.tool_choice.is_forced() {
                settings["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
            }
        }
        Some(effort) => {
            settings["thinking"] = shown_thinking();
            settings["output_config"]["effort"] = effort.max(Effort::Low).as_str().into();
        }
    }
}

/// The clouds still serve models that the catalog no longer describes.
fn control_of_retired(id: &str) -> Option<ReasoningControl> {
    let with_budget = ["claude-3-7", "sonnet-4-2025", "sonnet-4@", "opus-4-2025", "opus-4@", "opus-4-1-", "opus-4-1@"];
    if with_budget.iter().any(|name| id.contains(name)) {
        return Some(ReasoningControl::Budget);
    }
    id.contains("claude-3-").then_some(ReasoningControl::None)
}
