//! One run of the conversation: its events on the screen, and the user's messages to it.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use futures::StreamExt;
use grump::{CancelToken, Event, Outcome, Run, RunHandle, RunReport};
use tokio::time::MissedTickBehavior;

use super::Conversation;
use super::slash::{self, Line};
use super::typing::{TICK, Typing};
use crate::interrupt::Catch;
use crate::terminal::events::{EventPrinter, can_resume, describe_spending, summary};
use crate::terminal::output::{self, BOLD};
use crate::terminal::{advice, footer};

/// What is known while a run goes on.
struct Turn {
    handle: RunHandle,
    printer: EventPrinter,
    typing: Typing,
    /// Messages that the run has accepted and not yet journalled.
    steering: VecDeque<String>,
    /// The latest line of a running tool.
    progress: Option<String>,
}

impl Conversation {
    /// Drives `run` to its end. Ctrl-C cancels only the run, and `cancel` is for the whole conversation.
    pub(super) async fn watch(&mut self, run: Run, cancel: &CancelToken) -> Result<RunReport> {
        let interrupt = Catch::new();
        let mut turn = Turn {
            handle: run.handle(),
            printer: EventPrinter::in_conversation(self.flags.json),
            typing: Typing::start(&std::mem::take(&mut self.unfinished)),
            steering: VecDeque::new(),
            progress: None,
        };
        let mut events = run.cancel_on(&interrupt.0).stream();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let report = loop {
            tokio::select! {
                () = cancel.cancelled(), if !interrupt.0.is_cancelled() => interrupt.0.cancel(),
                _ = ticks.tick() => self.attend_to_keys(&mut turn),
                event = events.next() => {
                    let event = event.context("the run ended without a report")?;
                    self.show(&event, &mut turn)?;
                    if let Event::Finished(report) = event {
                        break *report;
                    }
                }
            }
        };

        let (late, leftover) = turn.typing.finish().await;
        late.iter().for_each(|message| self.editor.add_to_history(message));
        self.queue.extend(turn.steering.into_iter().chain(late));
        self.unfinished = leftover.text;
        self.is_over |= leftover.is_ended && self.unfinished.is_empty();
        self.show_ending(&report, cancel);
        Ok(report)
    }

    fn show(&mut self, event: &Event, turn: &mut Turn) -> Result<()> {
        match event {
            Event::Started { session, .. } => self.session = Some(session.clone()),
            Event::Usage { usage, cost, source, .. } => self.spent.add(*usage, *cost, *source),
            Event::UserMessage { .. } => drop(turn.steering.pop_front()),
            Event::ToolProgress { text, .. } => {
                let last_line = text.lines().rfind(|line| !line.trim().is_empty());
                turn.progress = last_line.map(summary).or(turn.progress.take());
            }
            Event::ToolResult(_) => turn.progress = None,
            _ => {}
        }
        turn.printer.show(event)
    }

    fn attend_to_keys(&mut self, turn: &mut Turn) {
        if let Some(message) = turn.typing.poll() {
            self.editor.add_to_history(&message);
            let is_prompt = matches!(slash::parse(&message), Line::Prompt);
            // A message that follows a command may depend on it.
            let is_steering = is_prompt && self.queue.is_empty() && turn.handle.steer(&message);
            if !turn.typing.is_in_question() {
                let fate = if is_steering { "goes with the next step" } else { "waits for the run's end" };
                footer::interject(|| {
                    output::styled(BOLD, format_args!("» {}", summary(&message)));
                    output::note(format_args!("  ({fate})"));
                });
            }
            if is_steering { turn.steering.push_back(message) } else { self.queue.push_back(message) }
        }
        let activity = turn.progress.as_deref().unwrap_or("Ctrl-C interrupts, typing steers");
        turn.typing.draw(&format!("working · {} · {activity}", self.spent));
    }

    fn show_ending(&self, report: &RunReport, cancel: &CancelToken) {
        output::note(format_args!("{} · {}", describe_spending(report), self.spent));
        if report.outcome == Outcome::Paused {
            advice::advise_resuming(&report.session);
            advice::advise_deciding(&report.session);
        } else if can_resume(report) && !cancel.is_cancelled() {
            output::note("Say what to do next, or /resume to go on with that.");
        }
    }
}
