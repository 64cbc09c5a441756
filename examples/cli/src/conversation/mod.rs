//! `grump run` with no prompt, on a terminal.

mod commands;
mod editor;
mod keys;
mod memory;
mod slash;
mod spent;
mod turn;
mod typing;

use std::collections::VecDeque;

use anyhow::Result;
use grump::{Agent, CancelToken, Message, Mode, Outcome, Part, Role, Run};

use crate::flags::agent::AgentFlags;
use crate::flags::model::ModelFlags;
use crate::home::Home;
use crate::interrupt::{self, Interrupted, unless_cancelled};
use crate::status::Status;
use crate::terminal::events::summary;
use crate::terminal::output::{self, BOLD, PLAIN, StdoutError};
use crate::terminal::{advice, tty};
use editor::Editor;
use slash::Line;
use spent::Spent;

pub struct Conversation {
    agent: Agent,
    flags: AgentFlags,
    /// As it was before any `/model`, since going back to its provider is going back to its server.
    first_model: ModelFlags,
    session: Option<String>,
    /// They go with the first prompt.
    files: Vec<Part>,
    editor: Editor,
    /// Lines that were typed during a run and could not steer it.
    queue: VecDeque<String>,
    /// A line that was being typed when the run ended.
    unfinished: String,
    spent: Spent,
    /// That of the last run.
    status: Status,
    is_over: bool,
}

impl Conversation {
    pub async fn new(agent: Agent, flags: AgentFlags, session: Option<String>, files: Vec<Part>) -> Result<Self> {
        let home = Home::open()?;
        let earlier = match &session {
            Some(id) => home.session(id).await?,
            None => None,
        };
        output::note(format_args!(
            "Talking to {}. /help lists the commands, and Ctrl-D leaves.",
            agent.provider().info().name()
        ));
        if let Some(prompt) = earlier.as_ref().and_then(|session| session.prompts.last()) {
            output::note(format_args!("Your last prompt in this session: {}", summary(prompt)));
        }
        Ok(Self {
            agent,
            first_model: flags.model.clone(),
            flags,
            session,
            files,
            editor: Editor::new(home.path().join("history"))?,
            queue: VecDeque::new(),
            unfinished: String::new(),
            spent: Spent::of(earlier.as_ref()),
            status: Status::Completed,
            is_over: false,
        })
    }

    /// Ends with the status of the last run.
    pub async fn hold(mut self, cancel: &CancelToken) -> Result<Status> {
        interrupt::on_hangup(cancel)?;
        tty::remember();
        let ended = self.take_turns(cancel).await;
        tty::restore();
        self.stop_processes().await;
        self.advise().await;
        ended.map(|()| self.status)
    }

    async fn take_turns(&mut self, cancel: &CancelToken) -> Result<()> {
        while let Some(line) = self.next_line(cancel).await? {
            self.show_warnings();
            let done = match slash::parse(&line) {
                Line::Prompt if line.trim().is_empty() => Ok(()),
                Line::Prompt => self.prompt(&line, cancel).await,
                Line::Command(command, arguments) => self.obey(command, arguments, cancel).await,
                Line::Mistake(problem) => Err(anyhow::Error::msg(problem)),
            };
            match done {
                _ if cancel.is_cancelled() => return Err(Interrupted.into()),
                Err(error) if error.is::<StdoutError>() => return Err(error),
                Err(error) => output::error(format_args!("{error:#}")),
                Ok(()) => {}
            }
            self.show_warnings();
            // A further prompt would close the calls that a paused run waits on.
            if self.status == Status::Paused {
                break;
            }
        }
        Ok(())
    }

    async fn next_line(&mut self, cancel: &CancelToken) -> Result<Option<String>> {
        if let Some(line) = self.queue.pop_front() {
            output::line(BOLD, format_args!("\n» {}", summary(&line)));
            return Ok(Some(line));
        }
        if self.is_over {
            return Ok(None);
        }
        let prompt = match self.mode() {
            Mode::Build => "> ".to_owned(),
            mode => format!("{mode}> "),
        };
        output::line(PLAIN, "");
        let unfinished = std::mem::take(&mut self.unfinished);
        let line = unless_cancelled(cancel, self.editor.read(prompt, unfinished)).await??;
        line.iter().for_each(|line| self.editor.add_to_history(line));
        Ok(line)
    }

    async fn prompt(&mut self, text: &str, cancel: &CancelToken) -> Result<()> {
        let message = Message::new(Role::User, self.files.drain(..)).with(text);
        let mut run = self.agent.run(message).mode(self.mode());
        if let Some(session) = &self.session {
            run = run.session(session);
        }
        self.answer(run, cancel).await
    }

    async fn answer(&mut self, run: Run, cancel: &CancelToken) -> Result<()> {
        self.status = match self.watch(run, cancel).await?.outcome {
            // The user has dealt with that, and the conversation was not interrupted.
            Outcome::Cancelled => Status::Completed,
            outcome => outcome.into(),
        };
        Ok(())
    }

    fn mode(&self) -> Mode {
        self.flags.mode.unwrap_or_default()
    }

    async fn stop_processes(&self) {
        let processes = self.flags.lasting_processes();
        for process in processes.running() {
            output::note(format_args!("Stopping {}", summary(&process.command)));
        }
        processes.stop_all().await;
        self.show_warnings();
    }

    fn show_warnings(&self) {
        self.flags.lasting_processes().take_warnings().iter().for_each(output::warning);
    }

    /// A paused run has given its own advice.
    async fn advise(&self) {
        if let (Some(id), Some(sessions)) = (&self.session, self.agent.sessions())
            && self.status != Status::Paused
            && sessions.get(id).await.is_ok()
        {
            advice::advise_conversing(id, self.flags.project.workspace.as_deref());
        }
    }
}
