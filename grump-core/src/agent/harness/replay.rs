//! Plays a recorded session through an agent, run by run.

use std::sync::Arc;

use super::Journals;
use super::script::{Cue, Script};
use crate::session::{Fact, Overrides, State};
use crate::{Agent, Message, Origin, Outcome, Request, Run, RunError, RunReport};

/// Says whether a conversation is still the recorded one.
pub trait Comparer: Send + Sync {
    /// The error tells a person what differs. `reply` is the recorded one, and gets today's ids.
    fn compare(&self, recorded: &Request, today: &Request, reply: Option<&mut Message>) -> Result<(), String>;
}

pub struct Replay {
    pub agent: Agent,
    pub runs_tools: bool,
    pub each_run: Box<dyn Fn(Run) -> Run + Send + Sync>,
}

#[derive(Debug)]
pub enum Stopped {
    Differs { session: String, step: u32, difference: String },
    Failed(RunError),
}

impl Replay {
    pub async fn play(self, recorded: Journals, comparer: Arc<dyn Comparer>) -> Result<Vec<RunReport>, Stopped> {
        let (script, end) = Script::new(recorded, self.runs_tools, comparer);
        let script = Arc::new(script);
        let mut reports: Vec<RunReport> = Vec::new();
        while let Some(cue) = script.begin_run() {
            if let Some(last) = reports.last().filter(|_| !cue.starts_run) {
                script.differ(&script.id, format!("the run was {} where the recorded one went on", last.outcome));
                break;
            }
            let mut run = (self.each_run)(self.run_for(cue).session(&script.id).scope(end.scope.clone()));
            run.harness.script = Some(script.clone());
            let ended = run.cancel_on(&script.cancel).await;
            script.take_difference().map_or(Ok(()), Err)?;
            reports.push(ended.map_err(Stopped::Failed)?);
        }
        match reports.last() {
            Some(last) => compare_ends(&script, &end, last),
            None => script.differ(&script.id, "the recording has no run to play".to_owned()),
        }
        reports.retain(|report| report.steps > 0);
        script.take_difference().map_or(Ok(reports), Err)
    }

    fn run_for(&self, cue: Cue) -> Run {
        let mut run = Run::new(self.agent.parts(), None);
        if let Fact::Prompt { opening, message, mode, goes_on, .. } = cue.fact {
            let mut message = Arc::unwrap_or_clone(message);
            // Today's agent adds its own.
            message.parts.retain(|part| matches!(part.origin(), Origin::Author | Origin::Host));
            run.prompt = (!goes_on).then_some(message);
            run.mode = Some(mode);
            run.history = opening.map(|opening| opening.history).unwrap_or_default();
        }
        // The recording has the corrections of a typed answer, and a replay costs nothing.
        let Overrides { instructions, only_tools, max_steps, .. } = cue.overrides;
        run.overrides = Overrides { instructions, only_tools, max_steps, ..Overrides::default() };
        run
    }
}

/// The last round's results have no reply after them.
fn compare_ends(script: &Script, recorded: &State, last: &RunReport) {
    // A round that a crash left open is closed in the replay. One that waits must wait again.
    let count = if recorded.outcome == Some(Outcome::Paused) { usize::MAX } else { recorded.messages.len() };
    let recorded = recorded.as_request();
    let messages = last.messages.iter().take(count).cloned().collect();
    let today = Request { messages: Arc::new(messages), ..recorded.clone() };
    _ = script.compare(&script.id, &recorded, &today, None);
}

impl std::fmt::Debug for Replay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Replay").field(&self.agent).finish()
    }
}
