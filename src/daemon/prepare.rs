//! What happens in a worktree before the model starts: the set-up, and the first run of the check.

use std::path::PathBuf;

use grump_core::{CancelToken, mask_secrets};
use grump_tools::{Shell, Worktree};
use serde::{Deserialize, Serialize};

use super::disk::{self, Version};
use super::job::Result;
use super::{CheckResult, Goal};

const SHOWN_SETUP_BYTES: usize = 2000;

#[derive(Serialize, Deserialize)]
struct FirstCheck {
    version: Version,
    check: CheckResult,
}

/// A goal's worktree, with the shell that runs in it.
pub(super) struct Bench<'a> {
    pub(super) goal: &'a Goal,
    pub(super) tree: &'a Worktree,
    pub(super) shell: &'a Shell,
    /// Ends a command, which then counts as failed.
    pub(super) cancel: &'a CancelToken,
    /// Holds the first check. It is not among the temporary files, where a command could change it.
    pub(super) record: PathBuf,
}

impl Bench<'_> {
    /// Does what is not done yet, and starts over after a crash. Gives the reason, if the work cannot start.
    pub(super) async fn prepare(&self, has_started: bool) -> Result<Option<String>> {
        let needs_check = !has_started && self.goal.check.is_some() && self.first_check().await?.is_none();
        let earlier_setup = self.tree.set_up_result().await?;
        let needs_setup = self.goal.setup.is_some() && earlier_setup != Some(true);
        if !needs_check && !needs_setup {
            return Ok(None);
        }
        // After a failed set-up, the user may have mended something here.
        if earlier_setup != Some(false) {
            self.tree.reset().await?;
        }
        if let Some(command) = &self.goal.setup {
            let setup = self.run(command).await?;
            if setup.passed || !self.cancel.is_cancelled() {
                self.tree.mark_set_up(setup.passed).await?;
            }
            if !setup.passed {
                return Ok(Some(setup_failure(&setup)));
            }
        }
        // What it builds from the old code must not be there for the model, the commit or the next check to find.
        if needs_check
            && let Some(check) = self.tree.without_trace(self.check()).await??
            && !self.cancel.is_cancelled()
        {
            let record = FirstCheck { version: Version::FIRST, check };
            disk::blocking(&self.record, move |path| disk::write(path, &record)).await?;
        }
        Ok(None)
    }

    pub(super) async fn check(&self) -> Result<Option<CheckResult>> {
        let Some(command) = &self.goal.check else { return Ok(None) };
        Ok(Some(self.run(command).await?))
    }

    pub(super) async fn first_check(&self) -> Result<Option<CheckResult>> {
        Ok(disk::blocking(&self.record, disk::read::<FirstCheck>).await?.map(|record| record.check))
    }

    async fn run(&self, command: &str) -> Result<CheckResult> {
        let ran = tokio::select! {
            ran = self.shell.run(command) => ran?,
            () = self.cancel.cancelled() => return Ok(CheckResult { passed: false, exit_code: None, output: String::new() }),
        };
        Ok(CheckResult { passed: ran.success(), exit_code: ran.exit_code, output: mask_secrets(&ran.text).into() })
    }
}

fn setup_failure(setup: &CheckResult) -> String {
    let ending = setup.exit_code.map_or("timed out or was killed".into(), |code| format!("exited with {code}"));
    let output = setup.output.trim_end();
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(SHOWN_SETUP_BYTES))..];
    format!("the setup command {ending}, so the work did not start\n{end}").trim_end().to_owned()
}
