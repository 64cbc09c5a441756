//! `grump cassettes`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use grump::CancelToken;
use grump::providers::replay::Tidying;

use crate::interrupt::unless_cancelled;
use crate::status::Status;
use crate::terminal::output;

#[derive(clap::Args)]
pub struct Cassettes {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run the tests, convert what they play to today's format, and remove the recordings that they do not
    Tidy {
        /// A cassette, or a folder of them. One that no test plays from is left as it is
        dir: PathBuf,
        /// Say what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// What runs every test that uses them
        #[arg(last = true, default_values = ["cargo", "test"])]
        command: Vec<OsString>,
    },
}

impl Cassettes {
    pub async fn execute(self, cancel: &CancelToken) -> Result<Status> {
        let Action::Tidy { dir, dry_run, command } = self.action;
        if !dir.is_dir() {
            bail!("there is no folder {}", dir.display());
        }
        let tidying = Tidying::new()?;
        let (program, arguments) = command.split_first().context("give the command that runs the tests")?;
        let mut tests = tokio::process::Command::new(program);
        tests.args(arguments).envs([tidying.variable()]).env("GRUMP_CASSETTE_MODE", "replay").kill_on_drop(true);
        let status = unless_cancelled(cancel, tests.status()).await?;
        if !status.with_context(|| format!("cannot run {}", program.display()))?.success() {
            bail!("the tests failed, so nothing was changed");
        }
        let cassettes = tidying.cassettes(&dir)?;
        if cassettes.is_empty() {
            bail!(
                "no test played a recorded request in {}, so nothing was changed; a recorded session needs no tidying",
                dir.display()
            );
        }
        for cassette in cassettes {
            if !dry_run {
                cassette.apply()?;
            }
            let (folder, kept, removed) = (cassette.folder.display(), cassette.kept.len(), cassette.removed.len());
            let verb = if dry_run { "would be" } else { "were" };
            output::row(format_args!("{folder}: {kept} in use; {removed} unused or replaced {verb} removed."))?;
        }
        Ok(Status::Completed)
    }
}
