//! What a server sends unasked: progress, changes, and questions in the old revision.

use std::sync::Arc;

use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationCapability, Implementation,
    ProgressNotificationParam, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use tokio::sync::{broadcast, watch};

use super::link::Link;
use super::questions::{self, Reply};
use crate::clip::clip;

const PROGRESS_BACKLOG: usize = 32;
const LONGEST_PROGRESS: usize = 1000;

/// Offers the server no sampling or roots.
pub(super) struct Client {
    link: Arc<Link>,
    pub(super) progress: broadcast::Sender<ProgressNotificationParam>,
    pub(super) open_requests: Count,
    pub(super) open_questions: Count,
}

impl Client {
    pub(super) fn new(link: Arc<Link>) -> Self {
        let progress = broadcast::Sender::new(PROGRESS_BACKLOG);
        Self { link, progress, open_requests: Count::default(), open_questions: Count::default() }
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        if self.link.server.user.is_some() {
            let both = ElicitationCapability::new().with_form(Default::default()).with_url(Default::default());
            capabilities.elicitation = Some(both);
        }
        ClientConfig::new(capabilities, Implementation::new("grump", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_progress(&self, mut report: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        report.message = report.message.map(|message| clip(message.as_bytes(), LONGEST_PROGRESS));
        // This fails only when no call is waiting.
        let _ = self.progress.send(report);
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.link.note_change();
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        cx: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let unreadable = |error: serde_json::Error| ErrorData::internal_error(error.to_string(), None);
        let request = serde_json::to_value(request).map_err(unreadable)?;
        let _asking = self.open_questions.enter();
        let mut requests = self.open_requests.watch();
        let reply = tokio::select! {
            biased;
            // With no call under way, the user is busy with something else.
            _ = requests.wait_for(|open| *open == 0) => Reply::Cancel,
            () = cx.ct.cancelled() => Reply::Cancel,
            reply = questions::ask(&self.link, &request) => reply,
        };
        serde_json::from_value(reply.into_json()).map_err(unreadable)
    }
}

/// How many of something are under way.
#[derive(Default)]
pub(super) struct Count(watch::Sender<usize>);

pub(super) struct Counted<'a>(&'a Count);

impl Count {
    pub(super) fn enter(&self) -> Counted<'_> {
        self.0.send_modify(|count| *count += 1);
        Counted(self)
    }

    pub(super) fn watch(&self) -> watch::Receiver<usize> {
        self.0.subscribe()
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}
