//! Opening a session, in whichever revision of the protocol the server speaks.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::IntoTransport;

use super::McpError;
use super::child::Child;
use super::client::Client;
use super::error::Failure;
use super::http::{self, Endpoint};
use super::launch::Launch;
use super::link::{Link, Use};
use super::server::Target;
use super::session::Session;

/// How long an old server may ignore `server/discover`.
const LONGEST_PROBE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Revision {
    /// Up to 2025-11-25, which begins with `initialize`.
    Old,
    /// 2026-07-28.
    New,
}

pub(super) async fn open(link: &Arc<Link>) -> Result<Session, McpError> {
    match &link.server.target {
        Target::Command { program, args } => {
            let (first, second) = Launch::plan(&link.server, program, args).await;
            let started = match (start(link, &first).await, second) {
                (Err(failed), Some(second)) if !matches!(failed.failure, Failure::Silent(_)) => {
                    start(link, &second).await.or(Err(failed))
                }
                (started, _) => started,
            };
            started.map_err(|Failed { failure, ending }| error(link, &failure, &format!("; {ending}")))
        }
        Target::Http(url) => {
            let endpoint = http::endpoint(link, url).await?;
            link.signed_in(|| reach(link, &endpoint)).await.map_err(|failure| error(link, &failure, ""))
        }
    }
}

fn error(link: &Link, failure: &Failure, ending: &str) -> McpError {
    let advice = if matches!(failure, Failure::Silent(_)) { "; check that it is an MCP server" } else { "" };
    link.error(failure, &format!("{failure}{advice}{ending}"))
}

struct Failed {
    failure: Failure,
    /// What became of the program.
    ending: String,
}

/// The old revision goes first, because old programs hang or exit on a first message that they do not know.
async fn start(link: &Arc<Link>, launch: &Launch) -> Result<Session, Failed> {
    match spawn(link, launch, Revision::Old).await {
        Err(failed) if matches!(failed.failure, Failure::Answered(_)) => {
            spawn(link, launch, Revision::New).await.or(Err(failed))
        }
        started => started,
    }
}

async fn spawn(link: &Arc<Link>, launch: &Launch, revision: Revision) -> Result<Session, Failed> {
    let (child, pipes) = Child::spawn(&link.server, launch).map_err(|error| Failed {
        failure: Failure::Other(format!("it did not start: {error}")),
        ending: "check the command and its folder".into(),
    })?;
    match greet(link, pipes, revision, link.server.timeout).await {
        Ok(service) => Ok(Session::new(service, Some(child))),
        Err(failure) => Err(Failed { failure, ending: child.stop().await }),
    }
}

async fn reach(link: &Arc<Link>, endpoint: &Endpoint) -> Result<Session, Failure> {
    let attempt = |revision, limit| async move {
        greet(link, endpoint.transport(), revision, limit).await.map(|service| Session::new(service, None))
    };
    let limit = link.server.timeout;
    if link.usage == Use::Everything
        && let settled @ (Ok(_) | Err(Failure::Challenged(_))) = attempt(Revision::New, limit.min(LONGEST_PROBE)).await
    {
        return settled;
    }
    match attempt(Revision::Old, limit).await {
        Err(refusal @ Failure::Answered(_)) => match attempt(Revision::New, limit).await {
            settled @ (Ok(_) | Err(Failure::Challenged(_))) => settled,
            Err(_) => Err(refusal),
        },
        outcome => outcome,
    }
}

async fn greet<E, A>(
    link: &Arc<Link>,
    transport: impl IntoTransport<RoleClient, E, A>,
    revision: Revision,
    limit: Duration,
) -> Result<RunningService<RoleClient, Client>, Failure>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let lifecycle = match revision {
        Revision::Old => ClientLifecycleMode::Initialize,
        Revision::New => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] },
    };
    let handshake = Box::pin(Client::new(link.clone()).serve_with_lifecycle(transport, lifecycle));
    tokio::time::timeout(limit, handshake).await.or(Err(Failure::Silent(limit)))?.map_err(|error| match error {
        ClientInitializeError::TransportError { error, .. } => http::failure(&*error.error),
        ClientInitializeError::ConnectionClosed(_) => {
            Failure::Other("it ended the connection before it was ready".into())
        }
        ClientInitializeError::JsonRpcError(error) => Failure::Answered(error),
        error => http::failure(&error),
    })
}
