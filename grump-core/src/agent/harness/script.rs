//! What came from outside the loop in a recorded session, handed out as a replay asks for it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Journals;
use super::calls::RecordedCalls;
use super::replay::{Comparer, Stopped};
use super::store::ScratchStore;
use crate::session::{Fact, Overrides, State};
use crate::{AgentError, CancelToken, Entry, Request, SessionStore, Source};

pub(in crate::agent) struct Script {
    pub(super) id: String,
    pub(super) store: ScratchStore,
    pub(super) calls: HashMap<String, RecordedCalls>,
    pub(super) runs_tools: bool,
    /// Ends every run at the first difference.
    pub(super) cancel: CancelToken,
    comparer: Arc<dyn Comparer>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// What is left, for each session.
    cues: HashMap<String, VecDeque<Cue>>,
    steps: HashMap<String, u32>,
    difference: Option<Stopped>,
}

/// A fact that the loop cannot make by itself.
#[derive(Clone)]
pub(super) struct Cue {
    pub(super) fact: Fact,
    /// Whether the recorded run had ended before it.
    pub(super) starts_run: bool,
    pub(super) overrides: Overrides,
    /// How the session stood before it.
    before: Request,
}

impl Script {
    /// Also gives the recorded session as it stood in the end.
    pub(super) fn new(recorded: Journals, runs_tools: bool, comparer: Arc<dyn Comparer>) -> (Self, State) {
        let store = ScratchStore::default();
        let mut progress = Progress::default();
        let mut calls = HashMap::new();
        let mut end = State::default();
        for (session, entries) in recorded.journals {
            let is_top = session == recorded.id;
            if let Some(fork) = entries.first().filter(|entry| matches!(entry.fact, Fact::Forked(_))) {
                store.add(&session, fork.clone());
            }
            let (cues, recorded_calls, state) = read(entries, is_top);
            progress.cues.insert(session.clone(), cues);
            calls.insert(session, recorded_calls);
            if is_top {
                end = state;
            }
        }
        let progress = Mutex::new(progress);
        (Self { id: recorded.id, store, calls, runs_tools, cancel: CancelToken::new(), comparer, progress }, end)
    }

    pub(in crate::agent) fn store(&self) -> Arc<dyn SessionStore> {
        Arc::new(self.store.clone())
    }

    /// The cue that the next run is for. A prompt is taken, and any other is left for that run to take.
    pub(super) fn begin_run(&self) -> Option<Cue> {
        let mut progress = self.progress();
        let cues = progress.cues.get_mut(&self.id)?;
        // Answers from outside may come before a prompt.
        let at = cues.iter().position(|cue| !is_answer(&cue.fact)).unwrap_or(0);
        if matches!(cues.get(at)?.fact, Fact::Prompt { .. }) {
            return cues.remove(at).map(|cue| Cue { starts_run: true, ..cue });
        }
        let starts_run = cues.front()?.starts_run;
        for cue in cues.iter_mut().take(at + 1) {
            cue.starts_run = false;
        }
        cues.get(at).map(|cue| Cue { starts_run, ..cue.clone() })
    }

    /// A decision or a result that came from outside before this run.
    pub(in crate::agent) fn take_answer(&self, session: &str) -> Option<Fact> {
        self.take_if(session, |cue| is_answer(&cue.fact)).map(|cue| cue.fact)
    }

    /// Whether a decision on this call of the top session comes between two later runs.
    pub(super) fn has_answer_for(&self, id: &str) -> bool {
        let is_for_it = |cue: &Cue| matches!(&cue.fact, Fact::Decided { call_id, .. } if call_id == id);
        self.progress().cues.get(&self.id).is_some_and(|cues| cues.iter().any(is_for_it))
    }

    /// What the user added, a validator said or a summary replaced at this point.
    pub(in crate::agent) fn take_addition(&self, session: &str, state: &State) -> Result<Option<Fact>, AgentError> {
        let is_due = |cue: &Cue| match cue.fact {
            Fact::Steered { .. } | Fact::Correction { .. } => !cue.starts_run,
            Fact::Compacted(_) => !cue.starts_run && state.round().is_none(),
            _ => false,
        };
        let Some(cue) = self.take_if(session, is_due) else { return Ok(None) };
        if matches!(cue.fact, Fact::Compacted(_)) {
            self.compare(session, &cue.before, &state.as_request(), None)?;
        }
        Ok(Some(cue.fact))
    }

    /// The recorded reply, if the session stands as it stood then. There is none where the recorded run had ended.
    pub(in crate::agent) fn take_reply(&self, session: &str, state: &State) -> Result<Option<Fact>, AgentError> {
        let is_due = |cue: &Cue| matches!(cue.fact, Fact::Reply(_)) && !cue.starts_run;
        let Some(Cue { fact: Fact::Reply(mut reply), before, .. }) = self.take_if(session, is_due) else {
            return Ok(None);
        };
        self.compare(session, &before, &state.as_request(), Some(Arc::make_mut(&mut reply.message)))?;
        reply.spent.source = reply.spent.source.max(Source::Exact);
        *self.progress().steps.entry(session.to_owned()).or_default() += 1;
        Ok(Some(Fact::Reply(reply)))
    }

    pub(super) fn compare(
        &self,
        session: &str,
        recorded: &Request,
        today: &Request,
        reply: Option<&mut crate::Message>,
    ) -> Result<(), AgentError> {
        self.comparer.compare(recorded, today, reply).map_err(|difference| {
            self.differ(session, difference);
            AgentError::invalid("the replay differs from its recording")
        })
    }

    /// Only the first difference is kept.
    pub(super) fn differ(&self, session: &str, difference: String) {
        let mut progress = self.progress();
        let step = progress.steps.get(session).map_or(1, |steps| steps + 1);
        progress.difference.get_or_insert(Stopped::Differs { session: session.to_owned(), step, difference });
        self.cancel.cancel();
    }

    pub(super) fn take_difference(&self) -> Option<Stopped> {
        self.progress().difference.take()
    }

    fn take_if(&self, session: &str, is_due: impl FnOnce(&Cue) -> bool) -> Option<Cue> {
        self.progress().cues.get_mut(session)?.pop_front_if(|cue| is_due(cue))
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_answer(fact: &Fact) -> bool {
    matches!(fact, Fact::Decided { .. } | Fact::Supplied(_))
}

/// A sub-agent's runs are started by its caller, so they are played as one.
fn read(entries: Vec<Entry>, is_top: bool) -> (VecDeque<Cue>, RecordedCalls, State) {
    let mut cues = VecDeque::new();
    let mut calls = RecordedCalls::default();
    let mut state = State::default();
    let mut has_ended = false;
    for Entry { mut fact, .. } in entries {
        state.files.fill_in(&mut fact);
        let is_from_outside = is_top && is_answer(&fact) && state.outcome.is_some();
        calls.note(&fact);
        let is_cue = match fact {
            Fact::Prompt { .. } => is_top,
            Fact::Reply(_) | Fact::Steered { .. } | Fact::Correction { .. } | Fact::Compacted(_) => true,
            _ => is_from_outside,
        };
        has_ended |= is_top && matches!(fact, Fact::RunEnded { .. });
        let before = is_cue.then(|| state.as_request());
        state.apply(fact.clone());
        if let Some(before) = before {
            let starts_run = std::mem::take(&mut has_ended);
            cues.push_back(Cue { fact, starts_run, overrides: state.setup.overrides.clone(), before });
        }
    }
    (cues, calls, state)
}
