//! From descriptions of servers to their tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;
use grump_core::Tool;

use super::link::{Link, Use};
use super::offer::Offer;
use super::session::Session;
use super::tool_list::ToolList;
use super::{McpError, McpServer, handshake, names};

impl McpServer {
    /// Starts or reaches the server, and returns its tools sorted by name. They work while this Tokio runtime does.
    ///
    /// The list is read once. For its changes, and the server's instructions and resources, see
    /// [`McpServers`](super::McpServers).
    pub async fn connect(self) -> Result<Vec<Arc<dyn Tool>>, McpError> {
        Self::connect_all([self]).await
    }

    /// Connects several servers at once, or none if one fails. The tools' names are distinct and do not depend on
    /// the order: servers that report the same name each get a hash of their command or URL after it.
    pub async fn connect_all(servers: impl IntoIterator<Item = Self>) -> Result<Vec<Arc<dyn Tool>>, McpError> {
        Ok(tools_of(&connect(servers.into_iter().collect(), Use::FirstTools).await?).await)
    }
}

/// A running server that has no label yet.
struct Reached {
    link: Arc<Link>,
    session: Session,
    list: ToolList,
}

impl Reached {
    async fn new(link: Arc<Link>) -> Result<Self, McpError> {
        let session = handshake::open(&link).await?;
        let list = (ToolList::read(&link, &session).await)
            .map_err(|failure| link.error(&failure, &format!("its tools could not be listed: {failure}")))?;
        Ok(Self { link, session, list })
    }

    fn label(&self) -> String {
        self.link.server.name.clone().unwrap_or_else(|| names::default_label(&self.session.reported_name()))
    }
}

/// Sorted by label.
pub(super) async fn connect(servers: Vec<McpServer>, usage: Use) -> Result<Vec<Offer>, McpError> {
    let mut links = Vec::new();
    for server in servers {
        server.check()?;
        links.push(Arc::new(Link::new(server, usage)?));
    }
    let reached = try_join_all(links.into_iter().map(Reached::new)).await?;
    let wanted: Vec<String> = reached.iter().map(Reached::label).collect();
    let mut offers = BTreeMap::new();
    for (Reached { link, session, list }, own) in reached.into_iter().zip(&wanted) {
        let is_shared = link.server.name.is_none() && wanted.iter().filter(|other| *other == own).count() > 1;
        let label = if is_shared { format!("{own}-{}", names::hash(&link.server.identity())) } else { own.clone() };
        if offers.contains_key(&label) {
            return Err(McpError::DuplicateName(own.clone()));
        }
        offers.insert(label.clone(), Offer::new(label, link, session, list)?);
    }
    Ok(offers.into_values().collect())
}

/// Sorted by name.
pub(super) async fn tools_of(offers: &[Offer]) -> Vec<Arc<dyn Tool>> {
    let mut tools = Vec::new();
    for offer in offers {
        tools.extend(offer.tools().await);
    }
    tools.sort_by(|a, b| a.spec().name.cmp(&b.spec().name));
    tools
}
