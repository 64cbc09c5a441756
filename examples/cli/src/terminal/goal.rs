//! Shows a daemon's goal.

use anyhow::Result;
use grump::ApprovalRequest;
use grump::daemon::{Cleaned, GoalReport, GoalState, GoalStatus};

use super::output;

pub fn show(status: &GoalStatus, json: bool) -> Result<()> {
    let GoalStatus { goal, state, .. } = status;
    if json {
        let mut line = serde_json::to_value(status)?;
        line["id"] = goal.id.clone().into();
        return output::json(&line);
    }
    output::row(format_args!("{}  {state:9}  {:.100}", goal.id, goal.text))?;
    match state {
        GoalState::Waiting { pending, .. } => pending.iter().try_for_each(show_request),
        GoalState::Held { reason, .. } => detail(&format!("{reason} (see --max-daily-cost and --max-daily-tokens)")),
        GoalState::Retrying { reason, at, .. } => detail(&format!("next try at {at}, after: {reason}")),
        GoalState::Parked { reason, report, .. } => {
            let (cause, output) = reason.split_once('\n').unwrap_or((reason, ""));
            detail(cause)?;
            if !output.is_empty() {
                quote(output)?;
            }
            report.as_deref().map_or(Ok(()), show_report)
        }
        GoalState::Done { report, .. } => show_report(report),
        _ => Ok(()),
    }
}

pub fn show_cleaned(cleaned: &Cleaned, json: bool) -> Result<()> {
    if json {
        return output::json(cleaned);
    }
    let outcome = if cleaned.kept.is_some() { "kept" } else { "removed" };
    output::row(format_args!("{}  {outcome:9}  {}", cleaned.id, cleaned.worktree.display()))?;
    cleaned.kept.as_deref().map_or(Ok(()), detail)
}

fn show_request(request: &ApprovalRequest) -> Result<()> {
    detail(&format!("{}{}:", request.tool, if request.effect.is_protected() { ", on a protected path" } else { "" }))?;
    quote(&request.describe())
}

fn show_report(report: &GoalReport) -> Result<()> {
    detail(&format!("branch {}{}", report.branch, if report.changes.is_empty() { ", with no changes" } else { "" }))?;
    for change in &report.changes {
        let lines = change.added.zip(change.removed).map(|(added, removed)| format!("+{added} -{removed}"));
        detail(&format!("  {}  {}", change.path, lines.as_deref().unwrap_or("binary")))?;
    }
    if let Some(check) = &report.check {
        let alone = if check.passed { "passed" } else { "failed" };
        detail(&format!("check {}", report.verdict.map_or(alone.to_owned(), |verdict| verdict.to_string())))?;
        if !check.passed {
            quote(&check.output)?;
        }
    }
    let cost = report.cost.map_or("price unknown".into(), |usd| format!("${usd:.4}"));
    detail(&format!("{} tokens in, {} out, {cost}", report.usage.input, report.usage.output))?;
    if let Some(folder) = &report.worktree {
        detail(&format!("worktree kept in {}; `grump daemon clean` removes it", folder.display()))?;
    }
    quote(&report.text)
}

fn detail(line: &str) -> Result<()> {
    Ok(output::row(format_args!("    {line}"))?)
}

fn quote(text: &str) -> Result<()> {
    Ok(output::quote("    ", text)?)
}
