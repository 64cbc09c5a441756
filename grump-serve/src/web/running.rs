//! One run, from its start to its end, whoever is reading.

use std::sync::Arc;

use futures::StreamExt;
use grump_core::{AgentError, CancelToken, Decision, Event, EventStream, Message, Run};
use serde_json::json;

use super::feed::{self, CUT_OFF, Feed};
use super::hub::{Ask, Hub};
use super::live::Live;
use super::mark::{ClientTool, Mark, SETTING};
use super::refusal::Refusal;

const RESTARTING: &str = "The server is restarting. Reconnect to get the rest.";

pub(super) enum Work {
    /// With the key of the client's message.
    Prompt((Message, String)),
    Resume {
        replays: bool,
    },
}

/// A run that holds its session.
pub(super) struct Running {
    session: String,
    events: EventStream,
    pub(super) live: Arc<Live>,
    /// For the client that started it.
    pub(super) feed: Option<Feed>,
    /// What its readers are told if it is dropped before its end.
    if_dropped: Option<&'static str>,
}

impl Running {
    /// Nothing, if another process holds the session.
    pub(super) async fn start(
        hub: &Hub,
        ask: &Ask,
        work: Work,
        mut mark: Mark,
        turn: usize,
    ) -> Result<Option<Self>, Refusal> {
        let (run, earlier, is_replay) = match work {
            Work::Prompt((message, key)) => {
                mark.note_prompt(key, turn);
                (hub.agent.run(message).session(&ask.session).mode(ask.caller.mode), Vec::new(), false)
            }
            Work::Resume { replays } => {
                (hub.agent.resume(&ask.session), feed::latest_turn(&mut hub.follower(&ask.session)).await?, replays)
            }
        };
        let cancel = CancelToken::new();
        let run = set_up(run, hub, ask, mark).cancel_on(&cancel);
        if ask.gives_way {
            run.handle().stop();
        }
        let live = Arc::new(Live::new(turn, run.handle(), cancel, &earlier));
        let feed = live.read(is_replay).map(|batches| Feed { turn, is_replay, batches });

        let mut events = run.stream();
        match events.next().await {
            Some(Event::Finished(report)) => match report.error {
                Some(AgentError::Session(grump_core::SessionError::Busy(_))) => return Ok(None),
                Some(AgentError::Session(error)) => return Err(error.into()),
                _ => return Err(Refusal::invalid(ask.caller.audience.failure_of(&report))),
            },
            first => first.iter().for_each(|event| live.send(event)),
        }
        hub.registry.set_live(&ask.session, Some(live.clone()));
        Ok(Some(Self { session: ask.session.clone(), events, live, feed, if_dropped: Some(CUT_OFF) }))
    }

    /// A run that is cut off is dropped and not cancelled, so that its journal has no ending and the next start resumes it.
    pub(super) async fn drive(&mut self, hub: &Hub) {
        let cut_off = CancelToken::new();
        let handle = self.live.handle.clone();
        let mut is_cut_off = std::pin::pin!(async {
            hub.closed.cancelled().await;
            handle.cancel_between_writes(&cut_off);
            cut_off.cancelled().await;
        });
        let ending = loop {
            let event = tokio::select! {
                biased;
                () = &mut is_cut_off => None,
                event = self.events.next() => event,
            };
            match event {
                Some(Event::Finished(report)) => break Some(report),
                Some(event) => self.live.send(&event),
                None => break None,
            }
        };
        hub.registry.set_live(&self.session, None);
        self.if_dropped = ending.is_none().then_some(RESTARTING);
        let Some(mut report) = ending else { return };
        if let Some(error) = &report.error {
            tracing::error!(target: "grump", session = self.session, %error, "a run failed");
        }
        report.messages = Vec::new();
        self.live.send(&Event::Finished(report));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.if_dropped.into_iter().for_each(|reason| self.live.break_off(reason));
    }
}

fn set_up(mut run: Run, hub: &Hub, ask: &Ask, mut mark: Mark) -> Run {
    let Ask { caller, input, .. } = ask;
    mark.agent.clone_from(&hub.key);
    mark.has_state = caller.state.is_some();
    mark.is_owners = caller.is_owner();
    // A request that names no tools, such as one that reconnects, keeps those that calls may be waiting on.
    if !input.tools.is_empty() {
        mark.tools.clone_from(&input.tools);
    }
    if !mark.tools.is_empty() {
        run = run.tools(mark.tools.iter().map(ClientTool::to_tool));
    }
    if caller.is_owner() && !hub.agent.has_approver() {
        run = run.approver(Decision::Defer);
    }
    if let Some(give_state) = &caller.state {
        run = give_state(run);
    }
    run.scope(caller.scope_within(hub.agent.default_scope())).session_setting(SETTING, json!(mark)).detailed_events()
}
