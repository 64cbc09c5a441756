//! The two ends of a run: taking up the session and its prompt, and leaving a memory.

use std::sync::Arc;

use super::driver::Driver;
use super::note::run_note;
use crate::memory::{blocks_in, fit_to_budget, recall_query, render, shows};
use crate::session::{Fact, Opening, check_session_id};
use crate::{AgentError, Content, Event, Message, Mode, NewMemory, Outcome, Recalled, Role, SessionError};

const GO_ON: &str = "Go on.";

impl Driver {
    pub(super) async fn begin(&mut self) -> Result<(), AgentError> {
        let prompt = self.run.prompt.take();
        prompt.as_ref().map_or(Ok(()), check_prompt)?;
        self.check_cost_limit()?;
        self.open_session().await?;
        let is_new = self.state.messages.is_empty();
        if is_new && prompt.is_none() {
            return Err(SessionError::NotFound(self.session.clone()).into());
        }
        if !is_new && !self.run.history.is_empty() {
            return Err(invalid("a stored session has its own history; drop `history`, or use a new session id"));
        }
        if !is_new && self.state.scope != self.run.scope {
            return Err(invalid(&match &self.state.scope.project {
                Some(project) if self.state.scope.user == self.run.scope.user && self.state.scope.session.is_none() => {
                    format!(
                        "the session belongs to the project {project:?}; continue it there, in the scope that it began in"
                    )
                }
                _ => "the session belongs to another scope; give the run the `scope` that it began in".to_owned(),
            }));
        }
        self.outbox.send(Event::Started { session: self.session.clone() });
        // A sub-agent that has begun goes on from where it was.
        match (prompt.filter(|_| is_new || !self.run.is_delegated), self.run.mode) {
            (Some(prompt), mode) => self.take_prompt(prompt, mode.unwrap_or_default(), false).await,
            (None, Some(mode)) if mode != self.state.mode => self.take_prompt(Message::user(GO_ON), mode, true).await,
            (None, _) => Ok(()),
        }
    }

    async fn take_prompt(&mut self, mut message: Message, mode: Mode, goes_on: bool) -> Result<(), AgentError> {
        let is_new = self.state.messages.is_empty();
        self.close_round("the user sent a new message first").await?;

        let recalled = self.recall(&message).await;
        let brought = self.run.history.iter().flat_map(|message| &message.parts).rev();
        let told = brought.filter_map(|part| Mode::of_notice(part.as_text()?)).next().unwrap_or(self.state.mode);
        message.parts.splice(..0, (mode != told).then(|| mode.notice().into()));
        let mut block = (!recalled.is_empty()).then(|| render(&recalled));
        if !is_new || !self.run.history.is_empty() {
            // The system prompt is fixed by now, and changing it would spoil the provider's cache.
            message.parts.splice(..0, block.take().map(|block| (block + "\n\n").into()));
        }
        let opening = is_new.then(|| Opening {
            scope: self.run.scope.clone(),
            system: self.run.settings.template.system.iter().cloned().chain(block).collect(),
            history: std::mem::take(&mut self.run.history),
        });
        self.record(Fact::Prompt { opening, message: Arc::new(message), mode, recalled, goes_on }).await
    }

    pub(super) async fn take_steering(&mut self) -> Result<(), AgentError> {
        for text in self.run.steering.take() {
            self.record(Fact::Steered { text: text.clone() }).await?;
            self.outbox.send(Event::UserMessage { text });
        }
        Ok(())
    }

    pub(super) async fn end(&mut self, outcome: Outcome) -> Result<(), AgentError> {
        // A message that came too late for this run is kept for the next.
        self.run.steering.close();
        self.take_steering().await?;
        // Resuming a session that has nothing left to do leaves no trace.
        if self.state.outcome == Some(outcome) {
            return Ok(());
        }
        if outcome == Outcome::Completed
            && let Some(memory) = &self.memory
            && let Some(note) = run_note(&self.state)
            && let note = (NewMemory { is_run_note: true, ..memory.memory(note) })
            && let Some(Err(error)) = self.run.cancel.guard(memory.store.remember(note)).await
        {
            self.warn(format!("this run was not remembered: {error}"));
        }
        self.record(Fact::RunEnded { outcome }).await
    }

    fn check_cost_limit(&self) -> Result<(), AgentError> {
        let model = self.run.provider.info();
        match self.run.allowance.max_cost {
            Some(limit) if limit.is_nan() || limit < 0.0 => Err(invalid("the cost limit must be zero or more")),
            Some(_) if model.pricing.is_none() => Err(invalid(&format!(
                "the price of {} is unknown, so a cost limit cannot be kept; add its price to the catalog, or drop the limit",
                model.name()
            ))),
            _ => Ok(()),
        }
    }

    async fn open_session(&mut self) -> Result<(), AgentError> {
        if !self.run.is_delegated {
            check_session_id(&self.session).map_err(invalid)?;
        }
        match &self.run.allowance.sessions {
            Some(store) => {
                // Claim first, so that nobody appends between the reading and our own writing.
                self.claim = Some(store.claim(&self.session).await?);
                store.load(&self.session).await?.into_iter().for_each(|entry| self.state.apply(entry));
                Ok(())
            }
            None if self.run.session.is_some() && !self.run.is_delegated => {
                Err(invalid("a session id needs a session store; give the agent one with `sessions`"))
            }
            None => Ok(()),
        }
    }

    /// Memories that bear on the prompt and are not yet before the model.
    async fn recall(&mut self, prompt: &Message) -> Vec<Recalled> {
        let Some(memory) = &self.memory else { return Vec::new() };
        let query = recall_query(memory.query(prompt.text()));
        let mut memories = match self.run.cancel.guard(memory.store.recall(&query)).await {
            Some(Ok(memories)) => memories,
            Some(Err(error)) => {
                self.warn(format!("nothing was recalled: {error}"));
                Vec::new()
            }
            None => Vec::new(),
        };
        let is_continued = !self.state.messages.is_empty();
        let brought: Vec<_> = blocks_in(&self.run.history).collect();
        memories.retain(|memory| {
            let is_in_history = is_continued && memory.session.as_ref() == Some(&self.session);
            let is_shown = self.state.recalled.iter().any(|shown| shown.id == memory.id)
                || brought.iter().any(|block| shows(block, memory));
            !is_in_history && !is_shown
        });
        // JSON has no form for these, and a journal that held one could not be read again.
        for Recalled { score, relevance, recency, salience, .. } in &mut memories {
            [score, relevance, recency, salience]
                .into_iter()
                .filter(|value| !value.is_finite())
                .for_each(|value| *value = 0.0);
        }
        fit_to_budget(&mut memories, &query);
        if !memories.is_empty() {
            self.outbox.send(Event::Recalled { memories: memories.clone() });
        }
        memories
    }
}

fn check_prompt(prompt: &Message) -> Result<(), AgentError> {
    if prompt.role != Role::User {
        return Err(invalid("a prompt must be a user message; put the model's earlier turns in `history`"));
    }
    let has_image = prompt.parts.iter().any(|part| matches!(part.content, Content::Image(_)));
    if !has_image && prompt.text().trim().is_empty() {
        return Err(invalid("the prompt is empty; give it text or an image"));
    }
    Ok(())
}

fn invalid(reason: &str) -> AgentError {
    AgentError::InvalidRun { reason: reason.to_owned() }
}
