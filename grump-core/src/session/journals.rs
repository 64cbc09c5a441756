//! A session and its sub-agents' sessions, taken out of their store.
#![allow(missing_docs, reason = "only the hidden `harness` exports these")]

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::files::Files;
use super::manage::not_found;
use super::timeline::Timeline;
use super::{Entry, Fact, Reply, State, child_session};
use crate::{Message, Part, Request, Response, Role, SessionError, Sessions, Source};

/// What was rewound is left out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Journals {
    pub(crate) id: String,
    pub(crate) journals: BTreeMap<String, Vec<Entry>>,
}

/// One model call, as far as a journal holds it: the request has no tools or settings.
#[derive(Debug)]
pub struct Exchange {
    pub step: u32,
    pub request: Request,
    pub response: Response,
}

impl Journals {
    pub async fn load(sessions: &Sessions, id: &str) -> Result<Self, SessionError> {
        let mut journals = BTreeMap::new();
        let mut unread = vec![id.to_owned()];
        while let Some(session) = unread.pop() {
            let entries = standing(sessions.0.load(&session).await?);
            for entry in &entries {
                if let Fact::Delegated { call_id } = &entry.fact {
                    unread.push(child_session(&session, call_id));
                }
            }
            if !entries.is_empty() {
                journals.insert(session, entries);
            }
        }
        if journals.is_empty() {
            return Err(not_found(id));
        }
        Ok(Self { id: id.to_owned(), journals })
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        let mut exchanges = Vec::new();
        for entries in self.journals.values() {
            let mut state = State::default();
            for Entry { fact, .. } in entries {
                if let Fact::Reply(reply) = fact {
                    let mut request = state.as_request();
                    if let Some(nudge) = &reply.nudge {
                        Arc::make_mut(&mut request.messages).push(Arc::new(Message::new(Role::User, [nudge.clone()])));
                    }
                    exchanges.push(Exchange { step: state.steps + 1, request, response: response_of(reply) });
                }
                state.apply(fact.clone());
            }
        }
        exchanges
    }
}

fn response_of(reply: &Reply) -> Response {
    Response {
        message: Message::clone(&reply.message),
        stop: reply.stop,
        usage: reply.spent.usage,
        cost: reply.spent.cost,
        source: reply.spent.source.max(Source::Exact),
        stop_detail: reply.stop_detail.clone(),
        dropped_reasoning: false,
    }
}

fn standing(entries: Vec<Entry>) -> Vec<Entry> {
    let times: Vec<_> = entries.iter().map(Entry::at).collect();
    let (mut all_files, mut kept_files) = (Files::default(), Files::default());
    let mut kept = Vec::new();
    for ((mut fact, stands), at) in Timeline::of(&entries).marking(entries).zip(times) {
        all_files.fill_in(&mut fact);
        match fact {
            _ if !stands => {}
            Fact::Rewound(rewound) => {
                kept.extend(rewound.closed.into_iter().map(|call| Entry::new(at, Fact::CallFinished(Box::new(call)))));
            }
            Fact::Changed { .. } => {}
            mut fact => {
                leave_out_private(&mut fact);
                let mut whole = fact.clone();
                kept_files.leave_out_known(&mut fact);
                kept_files.fill_in(&mut whole);
                kept.push(Entry::new(at, fact));
            }
        }
    }
    kept
}

/// A host's settings may name its servers, and a signature is of no use once its text is masked.
fn leave_out_private(fact: &mut Fact) {
    match fact {
        Fact::Prompt { setup: Some(setup), .. } | Fact::Reconfigured { setup, .. } => setup.settings.clear(),
        Fact::Forked(fork) => fork.setup.settings.clear(),
        Fact::Reply(reply) => {
            let parts = &mut Arc::make_mut(&mut reply.message).parts;
            *parts = parts.iter().map(Part::without_opaque).collect();
        }
        _ => {}
    }
}
