//! `grump sessions rewind`, and the conversation's `/undo`.

use std::path::Path;

use anyhow::{Context, Result};
use grump::rewind::{Rewind, RewindError, RewindPlan};
use grump::tools::{FileAction, Project, RewoundFile, Workspace};
use grump::wording::shorten;
use grump::{Scope, Sessions, ToolCall};

use crate::commands::session_id;
use crate::flags::remembered::Remembered;
use crate::home::Home;
use crate::projects;
use crate::terminal::{input, output};

const MAX_ROWS: usize = 20;
const MAX_CHARS: usize = 100;
const WITHOUT_FILES: &str = "the files cannot be rewound (--keep-files rewinds the rest)";
const GROUPS: [(FileAction, &str); 6] = [
    (FileAction::Restore, "Files that are restored:"),
    (FileAction::Delete, "Files that are deleted:"),
    (FileAction::KeepEdited, "Files that stay as they are, since you or another program edited them afterwards:"),
    (FileAction::KeepUnrelated, "Files that stay as they are, since only you or another program changed them:"),
    (FileAction::KeepUnsaved, "Files that cannot be taken back, since they are ignored, protected or too large:"),
    (FileAction::KeepOnlyCopy, "New files that stay, since they may be ignored or protected ones that were moved:"),
];

#[derive(clap::Args, Default)]
pub struct RewindCommand {
    /// The session's id
    #[arg(value_parser = session_id)]
    pub session: String,
    /// The number of your prompt, from 1. By default it is the last
    #[arg(long, value_name = "N")]
    pub to: Option<usize>,
    /// Undo the latest rewind. That is possible until the session goes on
    #[arg(long, conflicts_with_all = ["to", "all_changes"])]
    pub undo: bool,
    /// Take back every change to the files since that prompt, your own edits too
    #[arg(long)]
    pub all_changes: bool,
    /// Leave the files as they are
    #[arg(long, conflicts_with = "all_changes")]
    pub keep_files: bool,
    /// Only show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask first. With no terminal it never asks
    #[arg(long, short)]
    pub yes: bool,
    /// Advice then names the conversation's commands.
    #[arg(skip)]
    pub is_in_conversation: bool,
}

impl RewindCommand {
    /// Gives the words of the prompts that went or came back. There are none if nothing was done.
    pub async fn execute(self, json: bool) -> Result<Vec<String>> {
        let plan = self.plan().await?;
        if json {
            output::json(&plan)?
        } else {
            self.show(&plan)?
        }
        if self.dry_run || !self.is_confirmed(json).await? {
            output::note("Nothing was changed.");
            return Ok(Vec::new());
        }
        let prompts = plan.prompts.clone();
        if self.undo {
            plan.apply().await.context("the rewind is not undone yet; mend this and try again")?;
            output::note("The rewind is undone.");
        } else {
            let undo = if self.is_in_conversation { "/redo" } else { "--undo" };
            plan.apply().await.with_context(|| format!("the rewind is not complete; {undo} takes back what it did"))?;
            output::note(format_args!("Rewound. Until the session goes on, {undo} brings it all back."));
        }
        Ok(prompts)
    }

    async fn plan(&self) -> Result<RewindPlan> {
        let home = Home::open()?;
        let sessions = Sessions::new(home.sessions().await?);
        let session = sessions.get(&self.session).await?;
        anyhow::ensure!(
            session.scope.session.is_none(),
            "that is a goal's session, whose work is on a branch of its own"
        );
        let memory = home.memory().await?;
        let mut rewind = Rewind::new(sessions, &self.session).memory(memory.clone());

        let folder = session.scope.project.as_deref().map(Path::new).filter(|folder| folder.is_absolute());
        match folder.map(Workspace::open) {
            Some(Ok(workspace)) => {
                rewind = rewind.memory_scope(projects::adopt(&memory, &Project::of(&workspace).await).await?);
                if !self.keep_files {
                    rewind = rewind.files(home.checkpoints(&workspace));
                }
            }
            Some(Err(error)) if !self.keep_files => return Err(error).context(WITHOUT_FILES),
            _ => {
                if let Some(project) = Remembered::of(&session)?.and_then(|remembered| remembered.project) {
                    rewind = rewind.memory_scope(Scope::project(project));
                }
            }
        }
        if let Some(prompt) = self.to {
            rewind = rewind.to(prompt);
        }
        if self.all_changes {
            rewind = rewind.all_changes();
        }
        match if self.undo { rewind.plan_undo().await } else { rewind.plan().await } {
            Err(RewindError::Files(error)) => Err(error).context(WITHOUT_FILES),
            plan => Ok(plan?),
        }
    }

    async fn is_confirmed(&self, json: bool) -> Result<bool> {
        if self.yes || json || !input::is_interactive() {
            return Ok(true);
        }
        let answer = input::line("Go ahead? [y/N] ").await?.unwrap_or_default();
        Ok(["y", "yes"].iter().any(|yes| answer.trim().eq_ignore_ascii_case(yes)))
    }

    fn show(&self, plan: &RewindPlan) -> Result<()> {
        let heading = if self.undo { "Prompts that come back:" } else { "Prompts that are taken back:" };
        group(heading, plan.prompts.iter().map(|prompt| shorten(prompt, MAX_CHARS)))?;
        for (action, heading) in GROUPS {
            let files = plan.files.iter().filter(|file| file.action == action);
            group(heading, files.map(|file| describe_file(file, &plan.lasting_calls)))?;
        }
        for (comes_back, heading) in [(false, "Memories that are archived:"), (true, "Memories that come back:")] {
            let memories = plan.memories.iter().filter(|memory| memory.comes_back == comes_back);
            group(heading, memories.map(|memory| format!("{}  {}", memory.id, shorten(&memory.text, MAX_CHARS))))?;
        }
        let heading =
            "Not undone: what these calls did to anything else, such as commits, ignored files or other machines:";
        group(heading, plan.lasting_calls.iter().map(describe))?;
        if !self.undo && plan.files.iter().any(|file| file.action == FileAction::KeepEdited) {
            output::note("--all-changes would also take back the files that stay, with your edits.");
        }
        Ok(())
    }
}

/// The user can tell whether they changed it themselves while a command ran, and no checkpoint can.
fn describe_file(file: &RewoundFile, lasting_calls: &[ToolCall]) -> String {
    let is_taken_back = matches!(file.action, FileAction::Restore | FileAction::Delete);
    match lasting_calls.iter().find(|call| is_taken_back && file.calls.contains(&call.id)) {
        Some(call) => format!("{}  (changed, by anyone, during {})", file.path.display(), describe(call)),
        None => file.path.display().to_string(),
    }
}

fn describe(call: &ToolCall) -> String {
    let arguments = call.parsed_arguments().unwrap_or_default();
    let subject = ["command", "path", "message"].into_iter().find_map(|name| arguments[name].as_str());
    format!("{} {}", call.name, shorten(subject.unwrap_or(&call.arguments), MAX_CHARS))
}

fn group(heading: &str, rows: impl Iterator<Item = String>) -> Result<()> {
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        output::row(heading)?;
    }
    for row in rows.iter().take(MAX_ROWS) {
        output::row(format_args!("  {row}"))?;
    }
    if rows.len() > MAX_ROWS {
        output::row(format_args!("  and {} more, which --json lists", rows.len() - MAX_ROWS))?;
    }
    Ok(())
}
