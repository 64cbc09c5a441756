//! One conversation with a server.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use grump_core::ToolContext;
use rmcp::model::{
    ClientRequest, CustomRequest, ProgressNotificationParam, ServerPeerInfo, ServerResult, SubscriptionFilter,
};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService, Subscription};
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};

use super::child::Child;
use super::client::Client;
use super::error::Failure;
use super::{http, post};

/// How long an answer that was written just before the server's exit has to arrive.
const LAST_ANSWER: Duration = Duration::from_millis(250);
/// For how long progress keeps a call alive.
const LONGEST_PROGRESS: Duration = Duration::from_secs(3600);

pub(super) struct Session {
    service: RunningService<RoleClient, Client>,
    child: Option<Child>,
    is_broken: AtomicBool,
}

impl Session {
    pub(super) fn new(service: RunningService<RoleClient, Client>, child: Option<Child>) -> Self {
        Self { service, child, is_broken: AtomicBool::new(false) }
    }

    fn peer(&self) -> Option<Arc<ServerPeerInfo>> {
        self.service.peer_info()
    }

    pub(super) fn reported_name(&self) -> String {
        self.peer().and_then(|peer| Some(peer.server_info.as_ref()?.name.clone())).unwrap_or_default()
    }

    pub(super) fn instructions(&self) -> String {
        self.peer().and_then(|peer| peer.instructions.clone()).unwrap_or_default()
    }

    pub(super) fn declares_tools(&self) -> bool {
        self.peer().is_some_and(|peer| peer.capabilities.tools.is_some())
    }

    pub(super) fn declares_resources(&self) -> bool {
        self.peer().is_some_and(|peer| peer.capabilities.resources.is_some())
    }

    /// Whether it speaks the revision of 2026-07-28, in which a server announces nothing unasked.
    pub(super) fn is_stateless(&self) -> bool {
        self.peer().is_some_and(|peer| !peer.protocol_version.has_initialize())
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_broken.load(Ordering::Relaxed)
            || self.service.is_transport_closed()
            || self.child.as_ref().is_some_and(Child::has_exited)
    }

    /// Asks a stateless server to announce changes to its tools, if it can.
    pub(super) async fn listen(&self, limit: Duration) -> Option<Subscription> {
        let can_announce = self.peer()?.capabilities.tools.as_ref()?.list_changed?;
        if !can_announce || !self.is_stateless() {
            return None;
        }
        let filter = SubscriptionFilter::builder().tools_list_changed().build();
        let subscription = timeout(limit, self.service.listen(filter)).await.ok()?.ok()?;
        (subscription.acknowledged().tools_list_changed == Some(true)).then_some(subscription)
    }

    /// Sends a request once, and bears silence for `patience`. Dropping the future tells the server to stop.
    pub(super) async fn request(
        &self,
        method: &str,
        params: &Value,
        patience: Duration,
        cx: &ToolContext,
    ) -> Result<Value, Failure> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params.clone())));
        Err(match (self.exchange(request, patience, cx).await, &self.child) {
            (Ok(result), _) => return serde_json::to_value(result).map_err(|error| http::failure(&error)),
            (Err(ServiceError::TransportClosed | ServiceError::TransportSend(_)), Some(child)) => {
                self.is_broken.store(true, Ordering::Relaxed);
                Failure::Other(child.stop().await)
            }
            (Err(ServiceError::TransportClosed), None) => {
                Failure::Other("the connection ended before the answer".into())
            }
            (Err(ServiceError::TransportSend(error)), None) => http::failure(&*error.error),
            (Err(ServiceError::McpError(error)), _) => Failure::Answered(error),
            (Err(ServiceError::Timeout { timeout }), _) => Failure::Silent(timeout),
            (Err(ServiceError::ResponseTooLarge { .. }), _) => Failure::Other(post::too_long()),
            (Err(error), _) => http::failure(&error),
        })
    }

    async fn exchange(
        &self,
        request: ClientRequest,
        patience: Duration,
        cx: &ToolContext,
    ) -> Result<ServerResult, ServiceError> {
        let client = self.service.service();
        let _open = client.open_requests.enter();
        let mut reports = client.progress.subscribe();
        let mut questions = client.open_questions.watch();
        let too_late = || ServiceError::Timeout { timeout: patience };
        let sending = self.service.send_cancellable_request(request, PeerRequestOptions::no_options());
        let handle = timeout(patience, sending).await.map_err(|_| too_late())??;
        let mut pending = CancelOnDrop(None);
        let handle = pending.0.insert(handle);

        let started = Instant::now();
        let mut silence = pin!(sleep(patience));
        // A process that left the server's group can hold the pipe open after the server is gone.
        let mut gone = pin!(async {
            match &self.child {
                Some(child) => child.exited().then(|_| sleep(LAST_ANSWER)).await,
                None => std::future::pending().await,
            }
        });
        let answer = loop {
            let is_asking = *questions.borrow() > 0;
            tokio::select! {
                biased;
                _ = questions.changed() => silence.set(sleep(patience)),
                report = reports.recv() => {
                    if let Some(report) = report.ok().filter(|report| report.progress_token == handle.progress_token) {
                        cx.progress(progress_text(&report));
                        if started.elapsed() < LONGEST_PROGRESS {
                            silence.set(sleep(patience));
                        }
                    }
                }
                answer = &mut handle.rx => break answer.ok(),
                () = &mut gone => break None,
                () = &mut silence, if !is_asking => return Err(too_late()),
            }
        };
        pending.0 = None;
        answer.unwrap_or(Err(ServiceError::TransportClosed))
    }
}

struct CancelOnDrop(Option<RequestHandle<RoleClient>>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn(request.cancel(None));
        }
    }
}

fn progress_text(report: &ProgressNotificationParam) -> String {
    let total = report.total.map(|total| format!("/{total}")).unwrap_or_default();
    let message = report.message.as_ref().map(|message| format!(" {message}")).unwrap_or_default();
    format!("{}{total}{message}", report.progress)
}
