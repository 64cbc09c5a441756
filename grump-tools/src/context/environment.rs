//! The date, the system, the folder and the state of its repository.

use std::fmt::Write;

use grump_core::{CancelToken, Clock, ToolContext, ToolError};
use jiff::tz::{Offset, TimeZone};

use crate::Workspace;
use crate::git::runner::{Git, records};
use crate::text::printable;

const MAX_PATHS: usize = 15;
const LATEST_COMMITS: &str = "-3";

/// It has no time of day, so that it seldom changes within a session.
pub async fn environment(workspace: &Workspace, clock: &dyn Clock) -> String {
    let mut text = String::new();
    if let Some(today) = today(clock) {
        _ = writeln!(text, "Date: {today}");
    }
    _ = writeln!(text, "System: {} on {}", std::env::consts::OS, std::env::consts::ARCH);
    _ = writeln!(text, "Workspace: {}", printable(workspace.root().as_os_str()));
    let top = workspace.unblock(&ToolContext::default(), |workspace, _| Ok(workspace.repository_top())).await;
    let Ok(Some(top)) = top else { return text + "Git: this is not a repository" };
    if top != workspace.root() {
        _ = writeln!(text, "It is a folder of the repository at {}", printable(top.as_os_str()));
    }
    text + &repository(workspace).await.unwrap_or_else(|_| "Git: its state cannot be read".to_owned())
}

fn today(clock: &dyn Clock) -> Option<String> {
    let now = clock.now();
    let zone = TimeZone::fixed(Offset::from_seconds(clock.utc_offset(now)).ok()?);
    Some(jiff::Timestamp::from_millisecond(now.unix_millis()).ok()?.to_zoned(zone).strftime("%A %Y-%m-%d").to_string())
}

/// Names and subjects are anybody's text, so they are quoted.
async fn repository(workspace: &Workspace) -> Result<String, ToolError> {
    let git = Git::reader(workspace.root(), &CancelToken::new()).await?;
    let (status, log) = tokio::join!(
        // Looking into a submodule's files would run its own filters.
        git.output(["status", "--porcelain", "-z", "--branch", "--no-renames", "--ignore-submodules=dirty", "--", "."]),
        git.output(["log", "-z", LATEST_COMMITS, "--format=%h %<(72,trunc)%s"]),
    );
    let status = status?;
    let mut lines = records(&status).map(String::from_utf8_lossy);
    let mut text = format!("Git branch: {:?}", lines.next().unwrap_or_default().trim_start_matches("## "));
    let changes: Vec<_> = lines.collect();
    _ = write!(text, "\nUncommitted when the user last wrote, apart from edits inside submodules: {}", changes.len());
    for change in changes.iter().take(MAX_PATHS) {
        _ = write!(text, "\n  {change:?}");
    }
    // A new repository has no log.
    if let Ok(log) = log {
        text += "\nLatest commits:";
        for commit in records(&log) {
            _ = write!(text, "\n  {:?}", String::from_utf8_lossy(commit).trim_end());
        }
    }
    Ok(text)
}
