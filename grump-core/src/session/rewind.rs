//! Taking a conversation back, and what a host needs in order to take back the rest.

use std::collections::HashMap;

use serde_json::Value;

use super::manage::{entry, not_found};
use super::timeline::Timeline;
use super::{Entry, Fact, FinishedCall, Rewound, State, child_session};
use crate::{Claim, Outcome, ResultKind, Scope, SessionError, Sessions, ToolCall, prompts};

/// A rewind that is about to be made. No run can take the session meanwhile.
pub struct HeldRewind {
    claim: Box<dyn Claim>,
    rewound: Rewound,
    pub taken: Taken,
}

/// The undoing of a rewind that is about to be made.
pub struct HeldUndo {
    claim: Box<dyn Claim>,
    outcome: Option<Outcome>,
    /// What comes back.
    pub taken: Taken,
    /// As it was given to [`HeldRewind::commit`].
    pub host: Value,
}

/// What happened from a prompt on.
#[derive(Debug, Default)]
pub struct Taken {
    pub scope: Scope,
    pub prompts: Vec<String>,
    session: String,
    /// As `NewMemory::prompt_number` counts, for the first of them.
    prompt_number: u32,
    /// That of the first.
    pub checkpoint: Option<String>,
    /// The oldest first.
    pub changes: Vec<Changed>,
    /// Those that were approved and started, or that a sub-agent took up.
    pub calls: Vec<ToolCall>,
    sub_agent_sessions: Vec<String>,
}

/// The checkpoints around some calls.
#[derive(Debug)]
pub struct Changed {
    pub call_ids: Vec<String>,
    pub before: String,
    pub after: String,
}

impl Sessions {
    /// Takes the conversation back to before the user's `prompt`, counted from 1, or else their latest. It gives the
    /// words of the prompts that are taken back. The next run goes on from there, under the same id.
    ///
    /// What tools did stays done, and memories stay; `grump::rewind` takes back files and memories too. The journal
    /// keeps every entry, so this erases nothing.
    ///
    /// ```
    /// # use grump_core as grump;
    /// # async fn example(sessions: grump::Sessions, agent: grump::Agent) -> Result<(), Box<dyn std::error::Error>> {
    /// // Answer the latest prompt again.
    /// let prompts = sessions.rewind("chat", None).await?;
    /// agent.run(&prompts[0]).session("chat").await?;
    /// # Ok(()) }
    /// ```
    pub async fn rewind(&self, id: &str, prompt: Option<usize>) -> Result<Vec<String>, SessionError> {
        let mut held = self.hold_to_rewind(id, prompt).await?;
        held.commit(Value::Null).await?;
        Ok(held.taken.prompts)
    }

    #[doc(hidden)]
    pub async fn hold_to_rewind(&self, id: &str, prompt: Option<usize>) -> Result<HeldRewind, SessionError> {
        let (claim, mut entries) = self.hold_whole(id).await?;
        let mut timeline = Timeline::of(&entries);
        let to = place_of(prompt, &timeline, &entries)?;
        let taken = Taken::of(id, &timeline.take_from(to), &entries);

        entries.truncate(to);
        let then = State::of(entries);
        let close = |call: &ToolCall| {
            let mut finished = FinishedCall::of_loop(call, ResultKind::Interrupted, prompts::REWOUND);
            finished.late_note = Some(prompts::late_result(call, &finished.result));
            finished
        };
        let closed: Vec<_> = then.open_calls().map(|(call, _)| close(call)).collect();
        let outcome = then.outcome.filter(|ended| *ended != Outcome::Paused && closed.is_empty());
        let rewound = Rewound { to, outcome: outcome.unwrap_or(Outcome::Stopped), closed, host: Value::Null };
        Ok(HeldRewind { claim, rewound, taken })
    }

    #[doc(hidden)]
    pub async fn hold_to_undo_rewind(&self, id: &str) -> Result<HeldUndo, SessionError> {
        let (claim, mut entries) = self.hold_whole(id).await?;
        let latest = Timeline::of(&entries).undoable.pop();
        let Some((cut, Fact::Rewound(rewound))) = latest.as_ref().map(|cut| (cut, &entries[cut.place].fact)) else {
            return Err(invalid("there is no rewind to undo; that can be done only until the session goes on"));
        };
        let host = rewound.host.clone();
        let taken = Taken::of(id, &cut.taken, &entries);
        entries.truncate(cut.place);
        Ok(HeldUndo { claim, outcome: State::of(entries).outcome, taken, host })
    }

    async fn hold_whole(&self, id: &str) -> Result<(Box<dyn Claim>, Vec<Entry>), SessionError> {
        if id.contains(super::CHILD_SEPARATOR) {
            return Err(invalid("that is a sub-agent's session; rewind the one that it belongs to"));
        }
        let claim = self.0.claim(id).await?;
        let entries = self.0.load(id).await?;
        if entries.is_empty() {
            return Err(not_found(id));
        }
        Ok((claim, entries))
    }
}

/// Where the user's prompt of this number stands in the journal.
fn place_of(prompt: Option<usize>, timeline: &Timeline, entries: &[Entry]) -> Result<usize, SessionError> {
    let is_prompt = |place: &&usize| match &entries[**place].fact {
        Fact::Forked(fork) => !fork.history.request.is_empty(),
        fact => is_from_user(fact),
    };
    let places: Vec<_> = timeline.standing.iter().filter(is_prompt).copied().collect();
    if places.is_empty() {
        return Err(invalid("the session has no prompt left to take back"));
    }
    let number = prompt.unwrap_or(places.len());
    let Some(place) = number.checked_sub(1).and_then(|index| places.get(index)) else {
        return Err(invalid(format!("the session has no prompt {number}; choose one from 1 to {}", places.len())));
    };
    if matches!(entries[*place].fact, Fact::Forked(_)) {
        return Err(invalid("that prompt came with the fork; rewind the session that it was forked from"));
    }
    Ok(*place)
}

fn is_from_user(fact: &Fact) -> bool {
    matches!(fact, Fact::Prompt { goes_on: false, .. })
}

impl Taken {
    /// Whether that prompt of that session is among these, or was a task that they gave to a sub-agent.
    pub fn includes(&self, session: &str, prompt_number: u32) -> bool {
        if session == self.session {
            return prompt_number >= self.prompt_number;
        }
        let is_within = |agent: &String| session == agent || session.starts_with(&child_session(agent, ""));
        prompt_number > 0 && self.sub_agent_sessions.iter().any(is_within)
    }

    fn of(session: &str, places: &[usize], entries: &[Entry]) -> Self {
        let first = places.first().copied().unwrap_or_default();
        let earlier_prompts = entries[..first].iter().filter(|entry| is_from_user(&entry.fact)).count();
        let mut taken = Self {
            scope: entries.iter().find_map(Entry::scope).cloned().unwrap_or_default(),
            session: session.to_owned(),
            prompt_number: u32::try_from(earlier_prompts + 1).unwrap_or(u32::MAX),
            ..Self::default()
        };
        let replies = entries.iter().filter_map(|entry| match &entry.fact {
            Fact::Reply(reply) => Some(&reply.message),
            _ => None,
        });
        let mut calls: HashMap<_, _> =
            replies.flat_map(|reply| reply.tool_calls()).map(|call| (&call.id, call.clone())).collect();
        for place in places {
            match &entries[*place].fact {
                Fact::Prompt { message, goes_on: false, checkpoint, .. } => {
                    if taken.prompts.is_empty() {
                        taken.checkpoint.clone_from(checkpoint);
                    }
                    taken.prompts.push(message.own_words());
                }
                Fact::Changed { call_ids, before, after } => {
                    taken.changes.push(Changed {
                        call_ids: call_ids.clone(),
                        before: before.clone(),
                        after: after.clone(),
                    });
                }
                Fact::CallStarted { call_id, arguments } => {
                    let Some(mut call) = calls.remove(call_id) else { continue };
                    if let Some(edited) = arguments {
                        call.arguments = edited.to_string();
                    }
                    taken.calls.push(call);
                }
                Fact::Delegated { call_id } => {
                    let Some(call) = calls.remove(call_id) else { continue };
                    taken.calls.push(call);
                    taken.sub_agent_sessions.push(child_session(session, call_id));
                }
                _ => {}
            }
        }
        taken
    }
}

impl HeldRewind {
    /// `host` comes back when the rewind is undone.
    pub async fn commit(&mut self, host: Value) -> Result<(), SessionError> {
        self.claim.append(&entry(Fact::Rewound(Box::new(Rewound { host, ..self.rewound.clone() })))).await
    }
}

impl HeldUndo {
    pub async fn commit(&mut self) -> Result<(), SessionError> {
        self.claim.append(&entry(Fact::RewindUndone { outcome: self.outcome })).await
    }
}

impl std::fmt::Debug for HeldRewind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HeldRewind").finish_non_exhaustive()
    }
}

impl std::fmt::Debug for HeldUndo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HeldUndo").finish_non_exhaustive()
    }
}

fn invalid(problem: impl Into<String>) -> SessionError {
    SessionError::Invalid(problem.into())
}
