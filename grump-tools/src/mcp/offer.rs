//! What one connected server offers the model.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use grump_core::{Effect, Tool};
use tokio::sync::Mutex;

use super::connection::Connection;
use super::link::{Link, Use};
use super::resources::{self, ListResources, ReadResource};
use super::session::Session;
use super::tool::{self, McpTool};
use super::tool_list::ToolList;
use super::{McpError, names};

pub(super) struct Offer {
    pub(super) label: String,
    pub(super) instructions: String,
    connection: Arc<Connection>,
    has_resources: bool,
    /// The tools that it began with. Recordings leave out the others, since the moment at which those come varies.
    first_names: BTreeSet<String>,
    list: Mutex<ToolList>,
}

impl Offer {
    pub(super) fn new(label: String, link: Arc<Link>, session: Session, list: ToolList) -> Result<Self, McpError> {
        let has_resources = link.usage == Use::Everything && session.declares_resources();
        let is_known = |name: &str| list.tools.contains_key(name) || has_resources && name == resources::READ;
        if let Some(unknown) = link.server.read_only.iter().find(|name| !is_known(name)) {
            let known: Vec<_> = list.tools.keys().collect();
            let reason = format!("{label} has no tool {unknown:?} to treat as read-only; it has {known:?}");
            return Err(McpError::Invalid(link.server.explain(&reason)));
        }
        link.label.get_or_init(|| label.clone());
        Ok(Self {
            label,
            instructions: link.server.scrub(&session.instructions()),
            connection: Arc::new(Connection::new(link, Arc::new(session))),
            has_resources,
            first_names: list.tools.keys().cloned().collect(),
            list: Mutex::new(list),
        })
    }

    /// A server that has ended keeps its tools, since a call starts it again.
    pub(super) async fn refresh(&self) {
        if let Some(session) = self.connection.current() {
            self.list.lock().await.refresh(&self.connection.link, &session).await;
        }
    }

    pub(super) async fn tools(&self) -> Vec<Arc<dyn Tool>> {
        let mut taken = HashSet::new();
        let mut name_for = |remote_name: &str| {
            let name = names::tool_name(&self.label, remote_name, |name| taken.contains(name));
            taken.insert(name.clone());
            name
        };
        let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
        for (remote_name, listed) in &self.list.lock().await.tools {
            let mut spec = tool::spec(name_for(remote_name), remote_name, listed);
            spec.is_unrecorded = !self.first_names.contains(remote_name);
            tools.push(Arc::new(McpTool {
                spec,
                remote_name: remote_name.clone(),
                effect: self.effect_of(remote_name),
                connection: self.connection.clone(),
            }));
        }
        if self.has_resources {
            let (list, read) = (name_for(resources::LIST), name_for(resources::READ));
            tools.push(Arc::new(ListResources::new(list, &self.label, &self.connection)));
            tools.push(Arc::new(ReadResource::new(
                read,
                &self.label,
                &self.connection,
                self.effect_of(resources::READ),
            )));
        }
        tools
    }

    fn effect_of(&self, remote_name: &str) -> Effect {
        if self.connection.link.server.read_only.contains(remote_name) { Effect::ReadOnly } else { Effect::Mutating }
    }
}
