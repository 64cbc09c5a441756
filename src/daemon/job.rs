//! One stretch of work on one goal.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use grump_core::wording::Wording;
use grump_core::{
    Agent, AgentError, CancelToken, Event, Mode, Origin, Outcome, Part, Run, Session, SessionError, Sessions,
};
use grump_tools::{Shell, Workspace, Worktree};

use super::borrowing::Checkouts;
use super::guard::Guard;
use super::memory::ProjectMemory;
use super::phase::{self, Phase};
use super::prepare::Bench;
use super::spending::Meter;
use super::{CheckResult, CheckVerdict, Goal, GoalReport, Progress, Worker, disk, notes};
use crate::Coding;

const COMMAND_LIMIT: Duration = Duration::from_secs(600);
const SYSTEM_PROMPT: &str = "You work unattended, in a scratch copy of the project. Nobody can answer questions. \
    Do not commit: that is done for you. End by saying what you changed and what you learned about the project.";

/// Every error ends as the text of [`Progress::Error`].
pub(super) type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(super) struct Job<'a> {
    worker: &'a Worker,
    goal: &'a Goal,
    cancel: &'a CancelToken,
    tree: Worktree,
    temp: PathBuf,
    shell: Shell,
    agent: Agent,
    meter: Meter,
}

impl<'a> Job<'a> {
    pub(super) async fn open(worker: &'a Worker, goal: &'a Goal, cancel: &'a CancelToken) -> Result<Self> {
        goal.validate()?;
        let temp = worker.folders.temp(goal);
        disk::blocking(&temp, |path| disk::make_folder(path).map_err(disk::at(path))).await?;
        let tree = worker.folders.open(goal).await?;
        let workspace = disk::blocking(tree.workspace(), |path| Ok(Workspace::open(path))).await??;
        // Otherwise commands could write anywhere in /tmp, and the user's repository may be there.
        let mut shell = Shell::new(&workspace).timeout(COMMAND_LIMIT).temp_folder(&temp).plain_output(worker.is_full);
        for (name, value) in with_checkouts(goal, &tree, Checkouts::variables).await? {
            shell = match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        let shell = (worker.shell)(shell);
        let preset = if worker.is_full { Coding::full(workspace) } else { Coding::new(workspace).await? };
        let mut coding = for_goal(preset).shell(|_| shell.clone());
        if let Some(memory) = &worker.memory {
            coding = coding.memory(ProjectMemory(memory.clone()));
        }

        let meter = Meter { cap: worker.cap.clone(), refusal: Arc::default() };
        let unattended = Part::worded(SYSTEM_PROMPT, Origin::Host, Wording::named("unattended"));
        let builder = coding.agent(worker.provider.clone()).system_part(unattended).hook(meter.clone());
        let agent = (worker.agent)(builder)
            .approver(Guard::around(worker.approver.clone())?)
            .scope(notes::scope(goal))
            .sessions(worker.sessions.clone())
            .build()?;
        Ok(Self { worker, goal, cancel, tree, temp, shell, agent, meter })
    }

    pub(super) async fn advance(self) -> Result<Progress> {
        let id = self.goal.session();
        let allowed_repairs = self.worker.max_repairs.saturating_mul(self.goal.retries.saturating_add(1));
        let session = self.session().await;
        self.check_store(&session).await?;
        let has_started = match session {
            Err(SessionError::NotFound(_)) => false,
            session => session.map(|_| true)?,
        };
        if let Some(reason) = self.bench().prepare(has_started).await? {
            return Ok(if self.cancel.is_cancelled() {
                Progress::Interrupted
            } else {
                Progress::Failed { reason, report: None }
            });
        }
        while !self.cancel.is_cancelled() {
            let session = self.session().await;
            self.check_store(&session).await?;
            let run = match session {
                Err(SessionError::NotFound(_)) => self.agent.run(phase::first_prompt(self.goal)).mode(Mode::Plan),
                Err(error) => return Err(error.into()),
                Ok(session) => match Phase::of(self.goal, &session) {
                    Phase::Resume => self.agent.resume(&id),
                    Phase::Build => {
                        let run = self.agent.resume(&id).mode(Mode::Build);
                        if phase::tried_early(&session) {
                            // A run that has not started takes every message.
                            let _ = run.handle().steer_with(phase::redo_notice());
                        }
                        run
                    }
                    Phase::Retry(mode) => self.agent.run(phase::retry_prompt(self.goal)).mode(mode),
                    Phase::Stuck(outcome) => return Ok(gave_up(outcome)),
                    Phase::Check => {
                        let check = self.bench().check().await?;
                        if self.cancel.is_cancelled() {
                            break;
                        }
                        match check {
                            Some(check) if !check.passed && phase::repairs(&session) < allowed_repairs => {
                                self.agent.run(phase::repair_prompt(self.goal, &check))
                            }
                            check => return self.finish(session, check).await,
                        }
                    }
                },
            };
            if let Some(pause) = self.drive(run.session(&id)).await? {
                return Ok(pause);
            }
        }
        Ok(Progress::Interrupted)
    }

    /// Starting afresh in a worktree whose journal is elsewhere would do its work twice.
    async fn check_store(&self, session: &std::result::Result<Session, SessionError>) -> Result<()> {
        // Not among the temporary files, where a command could put a link in its place.
        let mark = self.temp.with_extension("journalled");
        match session {
            Ok(_) => disk::blocking(&mark, |path| std::fs::write(path, "").map_err(disk::at(path))).await?,
            Err(SessionError::NotFound(_)) if disk::blocking(&mark, |path| Ok(path.exists())).await? => {
                return Err(
                    "this goal's journal is not in this store; give every worker the same one, or add the goal again"
                        .into(),
                );
            }
            Err(_) => {}
        }
        Ok(())
    }

    async fn session(&self) -> std::result::Result<Session, SessionError> {
        Sessions::new(self.worker.sessions.clone()).get(&self.goal.session()).await
    }

    /// Gives nothing if the goal goes straight on.
    async fn drive(&self, run: Run) -> Result<Option<Progress>> {
        let mut events = run.cancel_on(self.cancel).stream();
        while let Some(event) = events.next().await {
            (self.worker.watcher)(self.goal, &event);
        }
        Ok(match events.finish().await {
            Ok(report) => match report.outcome {
                Outcome::Completed => None,
                Outcome::Paused => Some(Progress::Waiting(report.pending)),
                Outcome::Cancelled => Some(Progress::Interrupted),
                outcome => match Phase::of(self.goal, &self.session().await?) {
                    Phase::Build => None,
                    _ => Some(gave_up(outcome)),
                },
            },
            Err(error) => match (&error.cause, self.meter.refusal.get()) {
                (AgentError::Hook { .. }, Some(reason)) => Some(Progress::Held(reason.clone())),
                _ => return Err(error.into()),
            },
        })
    }

    fn bench(&self) -> Bench<'_> {
        let record = self.temp.with_extension("first-check");
        Bench { goal: self.goal, tree: &self.tree, shell: &self.shell, cancel: self.cancel, record }
    }

    /// Each step may be repeated after a crash. Work that fails its check is committed too, so that it can be read.
    async fn finish(self, session: Session, check: Option<CheckResult>) -> Result<Progress> {
        let repairs = phase::repairs(&session);
        let written = phase::written_files(&session);
        let check_before = self.bench().first_check().await?;
        let mut report = Box::new(GoalReport {
            branch: self.goal.branch.clone(),
            commit: self.tree.commit(&notes::commit_message(self.goal, &session.text, check.as_ref())).await?,
            changes: self.tree.changes().await?,
            verdict: check_before.as_ref().zip(check.as_ref()).map(|(before, after)| CheckVerdict::of(before, after)),
            check,
            check_before,
            text: session.text,
            usage: session.usage,
            cost: session.cost,
            worktree: Some(self.tree.workspace().to_owned()),
        });
        if report.check.as_ref().is_some_and(|check| !check.passed) {
            return Ok(Progress::Failed { reason: notes::failure(self.goal, &report, repairs), report: Some(report) });
        }
        let changes = report.changes.clone();
        if report.check.is_some()
            && let Some(borrowed) = with_checkouts(self.goal, &self.tree, move |both| both.borrowed(&changes)).await?
        {
            report.verdict = Some(CheckVerdict::Borrowed);
            return Ok(Progress::Failed { reason: notes::borrowed(&borrowed), report: Some(report) });
        }
        if let Some(memory) = &self.worker.memory
            && let Err(error) = memory.remember(notes::memory(self.goal, &report)).await
        {
            (self.worker.watcher)(self.goal, &Event::warning(format!("this goal was not remembered: {error}")));
        }
        // The goal is done even if tidying fails, and then the report names what is left.
        match self.worker.folders.discard(self.goal, self.tree, written).await {
            Some(reason) => {
                (self.worker.watcher)(self.goal, &Event::warning(format!("the worktree is kept: {reason}")))
            }
            None => report.worktree = None,
        }
        Ok(Progress::Done(report))
    }
}

/// The daemon commits by itself.
fn for_goal(coding: Coding) -> Coding {
    coding.without(|name| name == "git_commit")
}

/// The names of the tools that a goal can get with the full preset, which are the same in any folder.
#[doc(hidden)]
pub fn tool_names(folder: Workspace) -> Vec<String> {
    for_goal(Coding::full(folder)).tool_names()
}

async fn with_checkouts<T: Send + 'static>(
    goal: &Goal,
    tree: &Worktree,
    look: impl FnOnce(&Checkouts) -> T + Send + 'static,
) -> Result<T> {
    let goal = goal.clone();
    Ok(disk::blocking(tree.folder(), |tree| Ok(look(&Checkouts::new(goal, tree)))).await?)
}

fn gave_up(outcome: Outcome) -> Progress {
    Progress::Failed { reason: format!("the run was {outcome}"), report: None }
}
