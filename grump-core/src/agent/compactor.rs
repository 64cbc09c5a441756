//! When to compact, and compaction's model calls and journal entry.

use super::journal::Journal;
use super::member::Member;
use super::model::Model;
use super::toolbox::Toolbox;
use crate::compaction::{Cut, Summarizing, Window, cheap_limit, input_limit};
use crate::provider::files::files_in;
use crate::session::{Fact, State};
use crate::tokens::Meter;
use crate::{AgentError, Attachment, ModelInfo, ProviderError, ProviderErrorKind, StopReason};

/// The most room for a history that is compacted on request. About half of it is used.
const REQUESTED_ROOM: u64 = 24_000;

/// Keeps one agent's requests within its window.
pub(super) struct Compactor {
    window: Window,
    is_on: bool,
}

/// Why the history is as it was.
type Problem = String;

impl Compactor {
    /// A window that the host has set comes before the price.
    pub(super) fn new(member: &Member) -> Self {
        let model = member.provider.info();
        let chosen = member.settings.context_window;
        let mut window = Window::new(input_limit(model, chosen));
        if chosen.is_none() {
            window.prefer_at_most(cheap_limit(model));
        }
        Self { window, is_on: member.settings.compacts }
    }

    pub(super) fn is_due(&mut self, state: &State, tools: &Toolbox, model: &ModelInfo) -> bool {
        // The server has not counted the latest message, and will get a note for each file that the model cannot take.
        let latest = state.messages.last().into_iter().flat_map(|message| &message.parts).flat_map(files_in);
        let unsent: u64 = latest.filter(|file| !model.takes(file)).map(Attachment::tokens).sum();
        let meter = Meter { estimate: state.meter.estimate.saturating_sub(unsent), ..state.meter };
        self.window.set_prefix(&state.system, tools.tokens);
        // A paused turn can only go on as it is.
        self.is_on && state.stop() != Some(StopReason::Pause) && self.window.is_filling(meter)
    }

    pub(super) fn note_accepted(&mut self) {
        self.window.note_accepted();
    }

    /// The request may still fit, so a failure is only a warning.
    pub(super) async fn compact_early(&mut self, model: &Model<'_>, journal: &mut Journal) -> Result<(), AgentError> {
        if let Err(problem) = self.compact(model, journal).await?
            && !model.cancel.is_cancelled()
            && self.window.is_near_limit(journal.state().meter)
        {
            journal
                .outbox()
                .warn(format!("the history is close to the model's limit, and was not compacted: {problem}"));
        }
        Ok(())
    }

    pub(super) async fn compact_on_request(
        &mut self,
        model: &Model<'_>,
        journal: &mut Journal,
    ) -> Result<(), AgentError> {
        let state = journal.state();
        let free = (state.meter.estimate / 2).min(REQUESTED_ROOM);
        let room = (state.request_tokens() + free).min(self.window.rooms()[0]);
        let compacted = match Cut::new(state, room) {
            Some(cut) => self.summarize(cut, model, journal).await?,
            None => Err("it is too short to gain from a summary".to_owned()),
        };
        if let Err(problem) = compacted {
            journal.outbox().warn(format!("the history was not compacted: {problem}"));
        }
        Ok(())
    }

    /// After this the loop calls the model again, or ends the run for its own reason.
    pub(super) async fn recover_from_overflow(
        &mut self,
        error: ProviderError,
        model: &Model<'_>,
        journal: &mut Journal,
    ) -> Result<(), AgentError> {
        if !self.is_on {
            return Err(error.into());
        }
        let problem = if self.window.note_overflow(journal.state().meter) {
            match self.compact(model, journal).await? {
                Err(problem) if !model.cancel.is_cancelled() && !model.budget.is_out_of_money() => problem,
                _ => return Ok(()),
            }
        } else {
            "it is too long even when compacted".to_owned()
        };
        let message = format!("{}; compacting did not help: {problem}", error.message());
        Err(error.with_message(message).into())
    }

    async fn compact(&mut self, model: &Model<'_>, journal: &mut Journal) -> Result<Result<(), Problem>, AgentError> {
        self.window.postpone_compaction(journal.state().meter);
        let Some(cut) = self.window.rooms().into_iter().find_map(|room| Cut::new(journal.state(), room)) else {
            return Ok(Err(
                "the system prompt, the tools and the request fill the window; shorten them, or use a larger model"
                    .into(),
            ));
        };
        self.summarize(cut, model, journal).await
    }

    async fn summarize(
        &mut self,
        cut: Cut,
        model: &Model<'_>,
        journal: &mut Journal,
    ) -> Result<Result<(), Problem>, AgentError> {
        let light = model.member.settings.summarizer.as_ref();
        let limit = light.and_then(|light| input_limit(light.info(), None)).or(self.window.limit());
        let summarizer = light.unwrap_or(&model.member.provider);
        let limit = limit.into_iter().chain(cheap_limit(summarizer.info())).min();
        let mut summarizing =
            Summarizing::new(&cut.old, self.window.estimated(limit.unwrap_or(u64::MAX)), cut.summary_tokens);
        while let Some(request) = summarizing.request() {
            if model.budget.is_out_of_money() {
                return Ok(Err("the cost limit was reached".to_owned()));
            }
            match model.aside(&**summarizer, request, journal).await {
                Ok(Some(response)) => {
                    if let Err(problem) = summarizing.take(&response) {
                        // Each try has been paid for, so the next waits until the server refuses a request.
                        if summarizing.was_cut_off() {
                            self.window.postpone_until_refused();
                        }
                        return Ok(Err(format!("{} {problem}", summarizer.info().name())));
                    }
                }
                Ok(None) => return Ok(Err("the run was cancelled".to_owned())),
                Err(AgentError::Provider(error)) => {
                    let may_fit = error.is_overflow() && summarizing.narrow();
                    // A recording holds the summary that was cut off, and what followed from it.
                    let is_settled = error.kind() == ProviderErrorKind::Local && summarizing.settle();
                    if !may_fit && !is_settled {
                        return Ok(Err(format!("the summary failed: {error}")));
                    }
                }
                Err(error) => return Err(error),
            }
        }
        journal.record(Fact::Compacted(cut.join(summarizing.summary()))).await?;
        self.window.postpone_compaction(journal.state().meter);
        Ok(Ok(()))
    }
}
