//! What a goal leaves behind in words: a commit message, one memory, and why it was parked.

use std::path::Path;

use grump_core::{NewMemory, Scope, mask_secrets};

use super::{CheckResult, CheckVerdict, Goal, GoalReport};

/// The project is the user's folder, and never the worktree, so that `grump run` and later goals see the same memories.
/// A session goes on only in its own scope, so narrowing it keeps any agent in that folder from resuming the goal.
pub(super) fn scope(goal: &Goal) -> Scope {
    Scope::folder(&goal.workspace).in_session(goal.session())
}

pub(super) fn commit_message(goal: &Goal, answer: &str, check: Option<&CheckResult>) -> String {
    let warning = if check.is_some_and(|check| !check.passed) { "The check fails.\n\n" } else { "" };
    format!("{}\n\n{warning}{}\n\nGrump-Goal: {}", brief(&goal.text, 72), brief(answer, 2000), goal.id)
}

/// Its id is the session's, so a goal that is finished twice is remembered once.
pub(super) fn memory(goal: &Goal, report: &GoalReport) -> NewMemory {
    let paths: Vec<_> = report.changes.iter().take(8).map(|change| change.path.as_str()).collect();
    let changed = match paths.join(", ") {
        paths if paths.is_empty() => "nothing".to_owned(),
        paths => format!("{}, on the branch {}", brief(&paths, 300), report.branch),
    };
    let check = goal.check.iter().zip(&report.check).map(|(command, check)| {
        format!("\nCheck: `{}` {}", brief(command, 100), if check.passed { "passed" } else { "failed" })
    });
    let check: String = check.collect();
    let asked = brief(&goal.text, 300);
    let answer = brief(&report.text, 500);
    let text = format!("Asked: {asked}\nChanged: {changed}{check}\nAnswer: {answer}");
    let mut memory = NewMemory::new(text).scope(scope(goal)).session(goal.session()).id(goal.session());
    memory.scope.session = None;
    memory.is_run_note = true;
    memory
}

pub(super) fn failure(goal: &Goal, report: &GoalReport, repairs: u32) -> String {
    let never_ran = report.verdict == Some(CheckVerdict::NeverRan);
    let problem = if never_ran { "never could run" } else { "still fails" };
    let mut reason = format!("the check {problem}; repairs tried: {repairs}");
    if goal.setup.is_none() && (never_ran || report.check_before == report.check) {
        reason += ". A worktree has no virtual environment or node_modules; if the check needs one, add the goal again \
            with a setup command";
    }
    reason
}

pub(super) fn borrowed(environment: &Path) -> String {
    format!(
        "the check passed, but {} leads to your own copy of the changed code, so that shows nothing about the branch; \
         add the goal again with a setup command that installs the project in the worktree",
        environment.display()
    )
}

fn brief(text: &str, max_chars: usize) -> String {
    let masked = mask_secrets(text);
    let words = masked.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(max_chars).collect()
}
