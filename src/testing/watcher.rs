//! Watches one trial of a sweep, and makes its mishap happen.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use grump_core::harness::Probe;
use grump_core::{CancelToken, Entry, ModelInfo, Provider, ProviderError, Request, Response, ResponseStream};
use grump_core::{ToolCall, async_trait};

use super::faults::Fault;

/// Entries and model calls are counted from 1.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mishap {
    None,
    CrashBefore(usize),
    CrashAfter(usize),
    Fault(usize, Fault),
}

impl fmt::Display for Mishap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("no mishap"),
            Self::CrashBefore(entry) => write!(f, "a crash just before journal entry {entry}"),
            Self::CrashAfter(entry) => write!(f, "a crash just after journal entry {entry}"),
            Self::Fault(call, fault) => write!(f, "{fault} in model call {call}"),
        }
    }
}

pub(super) struct Watcher {
    mishap: Mishap,
    /// Cancelled when the process would have died.
    pub(super) crash: CancelToken,
    seen: Mutex<Seen>,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) entries: usize,
    pub(super) model_calls: usize,
    /// What the store has acknowledged, by session.
    pub(super) stored: BTreeMap<String, Vec<Entry>>,
    /// How often each mutating tool ran with each set of arguments.
    pub(super) mutations: BTreeMap<(String, String), usize>,
    pub(super) is_resumed: bool,
    /// A reply that a crash took is given again, so that a script or a recording stays in step.
    replies: Vec<(Request, Response)>,
}

impl Watcher {
    pub(super) fn new(mishap: Mishap) -> Arc<Self> {
        Arc::new(Self { mishap, crash: CancelToken::new(), seen: Mutex::default() })
    }

    pub(super) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Never returns once the crash is due, not even to a sub-agent that works beside the one that met it.
    async fn crash_if(&self, is_due: bool) {
        if !self.seen().is_resumed && (is_due || self.crash.is_cancelled()) {
            self.crash.cancel();
            std::future::pending::<()>().await;
        }
    }
}

#[async_trait]
impl Probe for Watcher {
    async fn before_entry(&self) {
        let number = self.seen().entries + 1;
        self.crash_if(matches!(self.mishap, Mishap::CrashBefore(due) if due == number)).await;
    }

    async fn after_entry(&self, session: &str, entry: &Entry) {
        let number = {
            let mut seen = self.seen();
            seen.stored.entry(session.to_owned()).or_default().push(entry.clone());
            seen.entries += 1;
            seen.entries
        };
        self.crash_if(matches!(self.mishap, Mishap::CrashAfter(due) if due == number)).await;
    }

    fn before_mutation(&self, call: &ToolCall) {
        let mut arguments = call.parsed_arguments().unwrap_or_default();
        arguments.sort_all_objects();
        *self.seen().mutations.entry((call.name.clone(), arguments.to_string())).or_default() += 1;
    }

    fn wrap(self: Arc<Self>, provider: Arc<dyn Provider>) -> Arc<dyn Provider> {
        Arc::new(WatchedModel { watcher: self, provider })
    }
}

struct WatchedModel {
    watcher: Arc<Watcher>,
    provider: Arc<dyn Provider>,
}

#[async_trait]
impl Provider for WatchedModel {
    fn info(&self) -> &ModelInfo {
        self.provider.info()
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        {
            let mut seen = self.watcher.seen();
            seen.model_calls += 1;
            if let Mishap::Fault(due, fault) = self.watcher.mishap
                && due == seen.model_calls
            {
                return fault.play();
            }
            let is_same =
                |(earlier, _): &&(Request, _)| earlier.system == request.system && earlier.messages == request.messages;
            if let Some((_, reply)) = seen.replies.iter().rfind(is_same).filter(|_| seen.is_resumed) {
                return Ok(reply.clone().into_stream());
            }
        }
        let reply = self.provider.complete(request).await?;
        self.watcher.seen().replies.push((request.clone(), reply.clone()));
        Ok(reply.into_stream())
    }
}
