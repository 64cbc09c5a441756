//! One initialised conversation with a server.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use grump_core::ToolContext;
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, Implementation, ProgressNotificationParam, ProtocolVersion,
    ServerResult,
};
use rmcp::service::{ClientInitializeError, NotificationContext, PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceError, ServiceExt};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::broadcast;

use super::child::Child;
use super::server::Target;
use super::{McpError, McpServer, http};
use crate::clip::clip;

/// How long an answer that was written just before the server's exit has to arrive.
const LAST_ANSWER: Duration = Duration::from_millis(250);
const PROGRESS_BACKLOG: usize = 32;
const LONGEST_PROGRESS: usize = 1000;

pub(super) struct Session {
    service: RunningService<RoleClient, Client>,
    child: Option<Child>,
    is_broken: AtomicBool,
}

impl Session {
    pub(super) async fn open(server: &McpServer) -> Result<Self, McpError> {
        let client = Client(broadcast::Sender::new(PROGRESS_BACKLOG));
        let (handshake, child) = match &server.target {
            Target::Command { program, args } => {
                let (child, pipes) = Child::spawn(server, program, args).map_err(|error| {
                    server.failure(&format!("it did not start: {error}; check the command and its folder"))
                })?;
                (client.serve(pipes).boxed(), Some(child))
            }
            Target::Http(url) => (client.serve(http::transport(server, url).await?).boxed(), None),
        };
        let reason = match tokio::time::timeout(server.timeout, handshake).await {
            Ok(Ok(service)) => return Ok(Self { service, child, is_broken: AtomicBool::new(false) }),
            Ok(Err(ClientInitializeError::TransportError { error, .. })) => describe(&*error.error),
            Ok(Err(ClientInitializeError::ConnectionClosed(_))) => "it ended the connection before it was ready".into(),
            Ok(Err(error)) => describe(&error),
            Err(_) => format!("no answer within {:?}; check that it is an MCP server", server.timeout),
        };
        Err(server.failure(&match child {
            Some(child) => format!("{reason}; {}", child.stop().await),
            None => reason,
        }))
    }

    pub(super) fn reported_name(&self) -> String {
        self.service.peer_info().and_then(|peer| Some(peer.server_info.as_ref()?.name.clone())).unwrap_or_default()
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_broken.load(Ordering::Relaxed)
            || self.service.is_transport_closed()
            || self.child.as_ref().is_some_and(Child::has_exited)
    }

    /// Sends a request once. Dropping the future tells the server to stop.
    pub(super) async fn request(&self, request: ClientRequest, cx: &ToolContext) -> Result<Value, String> {
        let reason = match (self.exchange(request, cx).await, &self.child) {
            (Ok(result), _) => return serde_json::to_value(result).map_err(|error| error.to_string()),
            (Err(ServiceError::TransportClosed | ServiceError::TransportSend(_)), Some(child)) => {
                self.is_broken.store(true, Ordering::Relaxed);
                child.stop().await
            }
            (Err(ServiceError::TransportClosed), None) => "the connection ended before the answer".into(),
            (Err(ServiceError::TransportSend(error)), None) => describe(&*error.error),
            (Err(ServiceError::McpError(error)), _) => format!("the server answered {error}"),
            (Err(ServiceError::ResponseTooLarge { max_line_length, .. }), _) => {
                format!("the answer is over {} MiB; ask for less", max_line_length >> 20)
            }
            (Err(error), _) => describe(&error),
        };
        Err(reason)
    }

    async fn exchange(&self, request: ClientRequest, cx: &ToolContext) -> Result<ServerResult, ServiceError> {
        let mut reports = self.service.service().0.subscribe();
        let handle = self.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let mut pending = CancelOnDrop(None);
        let handle = pending.0.insert(handle);
        // A process that left the server's group can hold the pipe open after the server is gone.
        let mut gone = std::pin::pin!(async {
            match &self.child {
                Some(child) => child.exited().then(|_| tokio::time::sleep(LAST_ANSWER)).await,
                None => std::future::pending().await,
            }
        });
        let answer = loop {
            tokio::select! {
                biased;
                report = reports.recv() => {
                    if let Some(report) = report.ok().filter(|report| report.progress_token == handle.progress_token) {
                        cx.progress(progress_text(&report));
                    }
                }
                answer = &mut handle.rx => break answer.ok(),
                () = &mut gone => break None,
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

/// Offers the server nothing (no sampling, roots or questions), and passes its progress on.
struct Client(broadcast::Sender<ProgressNotificationParam>);

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("grump", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(&self, mut report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        report.message = report.message.map(|message| clip(message.as_bytes(), LONGEST_PROGRESS));
        // This fails only when no call is waiting.
        let _ = self.0.send(report);
    }
}

fn progress_text(report: &ProgressNotificationParam) -> String {
    let total = report.total.map(|total| format!("/{total}")).unwrap_or_default();
    let message = report.message.as_ref().map(|message| format!(" {message}")).unwrap_or_default();
    format!("{}{total}{message}", report.progress)
}

fn describe(error: &(dyn Error + 'static)) -> String {
    http::describe(error).unwrap_or_else(|| super::error::with_causes(error))
}
