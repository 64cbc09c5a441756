//! Trying an approver on the calls of a stored session.

use std::collections::HashMap;
use std::mem::discriminant;

use super::journals::Journals;
use super::{Entry, Fact};
use crate::{ApprovalRequest, Approver, Decision, SessionError, Sessions};

/// A call that an approver [would decide otherwise](Sessions::try_approver).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChangedDecision {
    /// The call, with the preview that it had then.
    pub request: ApprovalRequest,
    /// What the approver said then. For a call that it deferred, this is not what a person decided later.
    pub then: Decision,
    /// What the approver says now.
    pub now: Decision,
}

impl Sessions {
    /// Asks `approver` about each call that needed approval in a session and its sub-agents, and gives those that it
    /// decides otherwise. Two refusals are the same whatever their reasons. No tool runs, and nothing is stored.
    ///
    /// ```no_run
    /// # use grump_core as grump;
    /// # async fn compare(sessions: grump::Sessions, stricter: impl grump::Approver) -> Result<(), grump::SessionError> {
    /// for id in sessions.ids().await? {
    ///     for changed in sessions.try_approver(&id, &stricter).await? {
    ///         println!("{}: {:?}, and now {:?}", changed.request.describe(), changed.then, changed.now);
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn try_approver(&self, id: &str, approver: &impl Approver) -> Result<Vec<ChangedDecision>, SessionError> {
        let mut changed = Vec::new();
        for (session, entries) in Journals::load(self, id).await?.journals {
            for (request, then) in decisions(&session, &entries) {
                let now = approver.review(&request).await;
                let is_same =
                    discriminant(&then) == discriminant(&now) && (then == now || !matches!(now, Decision::Edit(_)));
                if !is_same {
                    changed.push(ChangedDecision { request, then, now });
                }
            }
        }
        Ok(changed)
    }
}

/// The first word on each call that was asked about, in the order of asking.
fn decisions(session: &str, entries: &[Entry]) -> Vec<(ApprovalRequest, Decision)> {
    let scope = entries.iter().find_map(Entry::scope).cloned().unwrap_or_default();
    let mut calls = HashMap::new();
    let mut decisions = Vec::new();
    for entry in entries {
        let (call_id, effect, preview, decision) = match &entry.fact {
            Fact::Reply(reply) => {
                calls.extend(reply.message.tool_calls().map(|call| (&call.id, call)));
                continue;
            }
            Fact::Deferred(request) => (&request.call_id, Some(request.effect), &request.preview, &Decision::Defer),
            Fact::Decided { call_id, decision, preview, effect } => (call_id, *effect, preview, decision),
            _ => continue,
        };
        let Some(call) = calls.remove(call_id) else { continue };
        let mut request =
            ApprovalRequest::new(&call.name, call.parsed_arguments().unwrap_or_default(), preview.clone());
        request.session = session.to_owned();
        request.call_id.clone_from(call_id);
        request.effect = effect.unwrap_or(request.effect);
        request.scope = scope.clone();
        decisions.push((request, decision.clone()));
    }
    decisions
}
