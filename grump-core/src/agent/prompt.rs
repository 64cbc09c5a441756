//! A prompt, and all that rides on it.

use std::sync::Arc;

use super::member::Member;
use crate::message::parts_of;
use crate::outbox::Outbox;
use crate::session::{Fact, Opening, Setup, State, legacy};
use crate::{AgentError, CancelToken, Content, Message, Mode, Origin, Part, Role, prompts};

pub(super) struct Prompt {
    pub(super) message: Message,
    /// For a new session.
    pub(super) history: Vec<Arc<Message>>,
    pub(super) mode: Mode,
    /// It only changes the mode.
    pub(super) goes_on: bool,
    pub(super) setup: Setup,
    /// The calls that still waited, and were closed for it.
    pub(super) closed: Vec<String>,
    pub(super) checkpoint: Option<String>,
}

impl Prompt {
    /// Adds memories, changed instructions and the notice of a new mode.
    pub(super) async fn into_fact(
        self,
        member: &Member,
        state: &State,
        cancel: &CancelToken,
        outbox: &Outbox,
    ) -> Result<Fact, AgentError> {
        let Self { mut message, mut history, mode, goes_on, setup, closed, checkpoint } = self;
        legacy::upgrade_history(&mut history);
        let is_new = state.messages.is_empty();
        let instructions = member.instructions(outbox).await?;
        let recalled = match &member.recall {
            Some(recall) => recall.for_prompt(&message, state, &history, cancel, outbox).await,
            None => Vec::new(),
        };

        let mut system = if is_new { instructions.system() } else { Vec::new() };
        let mut riders = Vec::new();
        if let Some(recall) = member.recall.as_ref().filter(|_| !recalled.is_empty()) {
            // Once there is a history, changing the system prompt would spoil the provider's cache.
            if is_new && history.is_empty() {
                system.push(recall.block().render(&recalled, ""));
            } else {
                riders.push(recall.block().render(&recalled, "\n\n"));
            }
        }
        if is_new {
            riders.extend(instructions.changes(system.iter().chain(parts_of(&history))));
        } else if !goes_on || setup.overrides.instructions != state.setup.overrides.instructions {
            riders.extend(instructions.changes(state.told()));
        }
        if mode != mode_told_in(&history).unwrap_or(state.mode) {
            riders.push(prompts::mode_notice(mode));
        }
        message.parts.splice(..0, riders);

        let opening =
            is_new.then(|| Box::new(Opening { scope: member.hooks.cx.scope.clone(), system: system.into(), history }));
        let setup = (setup != state.setup).then(|| Box::new(setup));
        Ok(Fact::Prompt { opening, message: Arc::new(message), mode, recalled, goes_on, setup, closed, checkpoint })
    }
}

fn mode_told_in(history: &[Arc<Message>]) -> Option<Mode> {
    parts_of(history).rev().map(Part::origin).find_map(|origin| match origin {
        Origin::Mode(mode) => Some(mode),
        _ => None,
    })
}

pub(super) fn check_prompt(prompt: &Message) -> Result<(), AgentError> {
    if prompt.role != Role::User {
        return Err(AgentError::invalid("a prompt must be a user message; put the model's earlier turns in `history`"));
    }
    let has_file = prompt.parts.iter().any(|part| matches!(part.content, Content::Image(_) | Content::Attachment(_)));
    if !has_file && prompt.text().trim().is_empty() {
        return Err(AgentError::invalid("the prompt is empty; give it text or an image"));
    }
    Ok(())
}
