//! One call to the model.

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use futures::StreamExt;
use tracing::Instrument;

use super::driver::{Driver, Step};
use crate::outbox::Outbox;
use crate::session::{Fact, Spending};
use crate::{
    AgentError, Event, Provider, ProviderError, ProviderErrorKind, Request, Response, Role, StreamEvent, ToolChoice,
};

/// Deltas that may wait for the watcher before the reply stops being read.
const MAX_BACKLOG: usize = 64;

impl Driver {
    pub(super) async fn call_model(&mut self) -> Step {
        self.outbox.flush().await;
        let request = Request {
            system: self.state.system.clone(),
            messages: self.state.messages.clone(),
            tool_choice: match &self.run.tool_choice {
                choice if choice.is_forced() && self.spent.steps > 0 => ToolChoice::Auto,
                choice => choice.clone(),
            },
            output_schema: self.run.output.as_ref().map(|rule| rule.schema.clone()),
            ..self.run.settings.template.clone()
        };
        let response = match self.ask(self.run.provider.clone(), request, true).await {
            Ok(Some(response)) => response,
            Ok(None) => return Ok(Continue(())),
            Err(AgentError::Provider(error)) if error.kind() == ProviderErrorKind::ContextOverflow => {
                return self.recover_from_overflow(error).await.map(Continue);
            }
            Err(error) => return Err(error),
        };
        self.window.note_fit();
        let spent = Spending { steps: 1, ..Spending::of(&response) };
        let Response { mut message, stop, .. } = response;
        message.role = Role::Assistant;
        self.state.name_calls(&mut message);

        let message = Arc::new(message);
        self.spent += spent;
        self.record(Fact::Reply { message: message.clone(), stop, spent }).await?;
        self.outbox.send(spent.event(message.model.clone().unwrap_or_default()));
        for call in message.tool_calls() {
            self.outbox.send(Event::ToolCall(call.clone()));
        }
        Ok(Continue(()))
    }

    /// Takes a request through the hooks and the model. It gives nothing if the run is cancelled.
    pub(super) async fn ask(
        &mut self,
        provider: Arc<dyn Provider>,
        mut request: Request,
        is_watched: bool,
    ) -> Result<Option<Response>, AgentError> {
        let (cancel, spans) = (&self.run.cancel, self.run.settings.spans);
        cancel
            .guard(self.hooks.before_model(&mut request))
            .await
            .transpose()
            .map_err(|reason| AgentError::Hook { reason })?;
        if cancel.is_cancelled() {
            return Ok(None);
        }
        let span = spans.chat(&self.session, provider.info(), &request);
        let reply = relay(provider.as_ref(), request, is_watched.then_some(&self.outbox)).instrument(span.clone());
        let reply = cancel.guard(reply).await.transpose().inspect_err(|error| spans.fail(&span, error))?;
        let Some(mut response) = reply else { return Ok(None) };
        spans.end_chat(&span, &response);
        drop(span);
        match cancel.guard(self.hooks.after_model(&mut response)).await {
            Some(Ok(())) => Ok(Some(response)),
            dropped => {
                self.pay_for(&response).await?;
                dropped.transpose().map(|_| None).map_err(|reason| AgentError::Hook { reason })
            }
        }
    }

    /// Counts a reply that is no part of the conversation.
    pub(super) async fn pay_for(&mut self, response: &Response) -> Result<(), AgentError> {
        let spent = Spending::of(response);
        self.spent += spent;
        let model = response.message.model.clone().unwrap_or_default();
        self.outbox.send(spent.event(model.clone()));
        self.record(Fact::Spent { model, spent }).await
    }
}

/// Passes deltas on to the watcher, if there is one, and gives the whole reply.
async fn relay(provider: &dyn Provider, request: Request, watcher: Option<&Outbox>) -> Result<Response, ProviderError> {
    let mut stream = provider.stream(&request).await?;
    while let Some(event) = stream.next().await {
        let event = match event? {
            StreamEvent::Text(text) => Event::Text { text },
            StreamEvent::Reasoning(text) => Event::Reasoning { text },
            StreamEvent::Retry(notice) => Event::Retry(notice),
            StreamEvent::Done(response) => return Ok(response.answered_by(provider.info())),
        };
        if let Some(outbox) = watcher
            && outbox.send(event) >= MAX_BACKLOG
        {
            outbox.flush().await;
        }
    }
    Err(ProviderError::unfinished())
}
