//! The flags of every command that runs the agent.

use std::sync::Arc;

use anyhow::Result;
use grump::providers::ProviderBuilder;
use grump::tools::mcp::McpServer;
use grump::tools::terminal::TerminalApprover;
use grump::wording::MEMORY_TOOLS;
use grump::{Agent, AgentBuilder, Coding, Mode, Tool, ask_user};

use crate::flags::gate::{Approve, GateFlags};
use crate::flags::limits::{LimitFlags, dollars};
use crate::flags::model::ModelFlags;
use crate::flags::project::ProjectFlags;
use crate::home::Home;
use crate::status::UsageError;
use crate::terminal::input;

#[derive(clap::Args)]
pub struct AgentFlags {
    #[command(flatten)]
    pub project: ProjectFlags,
    /// Only plan, only ask questions and specify, or do the work. A new prompt's default is `build`
    #[arg(long, value_name = "plan|spec|build")]
    pub mode: Option<Mode>,
    /// Offer only these built-in tools. `remember`, `recall` and `forget` come together: naming one offers all three
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Also offer the tools of this MCP server: a command line or a URL. Repeatable
    #[arg(long, value_name = "COMMAND")]
    mcp: Vec<String>,
    #[command(flatten)]
    limits: LimitFlags,
    /// Stop before the next model call once the run has cost this much
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Recall nothing and remember nothing
    #[arg(long)]
    no_memory: bool,
    /// Use the memory even with a cassette, where it is off so that a run replays the same
    #[arg(long, conflicts_with = "no_memory")]
    memory: bool,
    /// Print an event a line, as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl AgentFlags {
    pub async fn agent(&self) -> Result<Agent> {
        let home = Home::open()?;
        let workspace = self.project.workspace()?.protect(home.path());
        let terminal = TerminalApprover::new().within(&workspace);
        let approver = self.gate.approver(Approve::Ask, &terminal)?.within(&workspace);
        let cassette = self.model.cassette(workspace.root())?;
        let has_memory = self.memory || !self.no_memory && cassette.is_none();
        let coding = Coding::new(workspace).await?.shell(|shell| self.gate.shell(shell));
        let asking = asking(terminal);
        let built_in = [coding.tools(), vec![asking.clone()]].concat();
        let offered = self.offered(&built_in, has_memory)?;
        let provider = self.model.provider(cassette.clone())?;
        let mcp_tools = self.mcp_tools().await?;
        self.gate.check_allowed_tools(&[built_in, mcp_tools.clone()].concat())?;

        let mut builder = (coding.only(offered.clone()).agent(provider))
            .tools(offered.contains(&asking.spec().name).then_some(asking))
            .tools(mcp_tools)
            .approver(approver)
            .sessions(home.sessions().await?);
        builder = self.model.shape(self.limits.bound(builder));
        builder = self.max_cost.into_iter().fold(builder, AgentBuilder::max_cost);
        builder = self.model.summarizer(cassette.clone())?.into_iter().fold(builder, AgentBuilder::summarizer);
        if !has_memory {
            return Ok(builder.build()?);
        }
        let memory =
            self.project.memory(&home, |builder| cassette.into_iter().fold(builder, ProviderBuilder::cassette)).await?;
        let offers_memory_tools = offered.iter().any(|name| MEMORY_TOOLS.contains(&name.as_str()));
        Ok(builder.memory(memory).memory_tools(offers_memory_tools).build()?.erase())
    }

    /// The names in `--tools`, or else all of them.
    fn offered(&self, tools: &[Arc<dyn Tool>], has_memory: bool) -> Result<Vec<String>, UsageError> {
        let valid: Vec<_> =
            tools.iter().map(|tool| tool.spec().name.clone()).chain(MEMORY_TOOLS.map(String::from)).collect();
        let Some(names) = &self.tools else { return Ok(valid) };
        let names: Vec<_> = names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        if let Some(unknown) = names.iter().find(|name| !valid.contains(name)) {
            return Err(UsageError(format!("there is no tool {unknown:?}; --tools takes {}", valid.join(", "))));
        }
        match names.iter().find(|name| !has_memory && MEMORY_TOOLS.contains(&name.as_str())) {
            Some(name) => {
                Err(UsageError(format!("the tool {name:?} needs a memory, which --no-memory or a cassette turns off")))
            }
            None => Ok(names),
        }
    }

    async fn mcp_tools(&self) -> Result<Vec<Arc<dyn Tool>>> {
        let servers =
            self.mcp.iter().map(|server| McpServer::parse(server).map_err(|error| UsageError(error.to_string())));
        Ok(McpServer::connect_all(servers.collect::<Result<Vec<_>, _>>()?).await?)
    }
}

fn asking(terminal: TerminalApprover) -> Arc<dyn Tool> {
    Arc::new(ask_user(move |question, _| {
        let terminal = terminal.clone();
        async move { if input::is_interactive() { terminal.ask(&question).await } else { None } }
    }))
}
