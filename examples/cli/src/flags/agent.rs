//! The flags of every command that runs the agent.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use grump::tools::terminal::TerminalApprover;
use grump::tools::{Processes, Project};
use grump::wording::MEMORY_TOOLS;
use grump::{Agent, Mode, ProviderTool, Scope, Session, Tool, ask_user};

use crate::flags::gate::{Approve, GateFlags};
use crate::flags::limits::{LimitFlags, dollars};
use crate::flags::mcp::McpFlags;
use crate::flags::model::{ModelFlags, through};
use crate::flags::preset::PresetFlags;
use crate::flags::project::ProjectFlags;
use crate::flags::remembered::{self, Remembered};
use crate::home::Home;
use crate::projects::{self, ByProject};
use crate::status::UsageError;
use crate::terminal::{input, output, questions};

#[derive(clap::Args, Clone)]
pub struct AgentFlags {
    #[command(flatten)]
    pub project: ProjectFlags,
    /// Only plan, only ask questions and specify, or do the work. A new prompt's default is `build`
    #[arg(long, value_name = "plan|spec|build")]
    pub mode: Option<Mode>,
    /// Offer only these built-in tools. `remember`, `recall` and `forget` come together: naming one offers all three
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    #[command(flatten)]
    mcp: McpFlags,
    /// Let the provider run `web_search`, `web_fetch` or `code_execution`, which the gate does not see. Repeatable
    #[arg(long, value_name = "NAME")]
    provider_tool: Vec<ProviderTool>,
    /// That of a session whose folder has moved, which it keeps.
    #[arg(skip)]
    earlier_scope: Option<Scope>,
    #[command(flatten)]
    preset: PresetFlags,
    #[command(flatten)]
    limits: LimitFlags,
    /// Stop before the next model call once the run has cost this much
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Recall nothing and remember nothing
    #[arg(long)]
    no_memory: bool,
    /// Leave no note of a run in the memory
    #[arg(long)]
    no_notes: bool,
    /// Use the memory even with a cassette, where it is off so that a run replays the same
    #[arg(long, conflicts_with = "no_memory")]
    memory: bool,
    /// Go on with a session under these flags alone, and not with the model, tools and restrictions that it ran with
    #[arg(long)]
    forget_flags: bool,
    /// Print an event a line, as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[arg(skip)]
    lasting: Arc<Lasting>,
}

/// What every agent of these flags shares, so that a conversation can change its model.
#[derive(Default)]
struct Lasting {
    terminal: OnceLock<TerminalApprover>,
    processes: OnceLock<Processes>,
}

impl AgentFlags {
    /// For a run that goes on: the session's own flags hold wherever these say nothing.
    pub fn resume(&mut self, session: &Session) -> Result<()> {
        let Some(earlier) = self.take_model_and_gate_of(session)? else { return Ok(()) };
        self.tools = self.tools.take().or(earlier.tools.clone());
        self.limits.context_window = self.limits.context_window.or(earlier.context_window);
        self.no_memory |= earlier.no_memory && !self.memory;
        self.no_notes |= earlier.no_notes;
        self.mcp.resume(earlier, session)
    }

    /// For a new prompt: the session keeps its model and its gate, and the user is told of other limits that end.
    pub fn continue_with(&mut self, session: &Session) -> Result<()> {
        let Some(earlier) = self.take_model_and_gate_of(session)? else { return Ok(()) };
        let mut dropped = Vec::new();
        if earlier.no_memory && !self.no_memory && !self.memory {
            dropped.push("--no-memory");
        }
        if earlier.no_notes && !self.no_notes {
            dropped.push("--no-notes");
        }
        if earlier.tools.is_some() && self.tools.is_none() {
            dropped.push("--tools");
        }
        if !dropped.is_empty() {
            output::warning(format_args!(
                "this session ran with {}, and this prompt runs without",
                dropped.join(" and ")
            ));
        }
        Ok(())
    }

    /// Lets a session whose folder is gone go on in the same repository, or in a workspace that the user names.
    pub async fn follow_move(&mut self, session: &Session) -> Result<()> {
        let is_ours = session.scope == Scope::project(session.scope.project.clone().unwrap_or_default());
        let folder = session.scope.project.as_deref().map(Path::new);
        let Some(gone) = folder.filter(|folder| is_ours && folder.is_absolute() && !folder.exists()) else {
            return Ok(());
        };
        let workspace = self.project.workspace()?;
        let here = Project::of(&workspace).await;
        let earlier = Remembered::of(session).ok().flatten().unwrap_or_default();
        let is_same_project =
            earlier.project.is_some_and(|name| name == here.name() || here.earlier_names().contains(&name));
        // Its calls were approved for one folder of one worktree.
        let is_same_place = is_same_project && earlier.place == here.place;
        if !is_same_place && self.project.workspace.is_none() {
            let problem =
                format!("this session's folder, {}, is gone; give its new place with --workspace", gone.display());
            return Err(UsageError(problem).into());
        }
        output::note(format_args!(
            "{} is gone, so the session goes on in {}.",
            gone.display(),
            workspace.root().display()
        ));
        self.project.workspace = Some(workspace.root().to_owned());
        self.earlier_scope = Some(session.scope.clone());
        Ok(())
    }

    /// Gives the rest of what the session has kept.
    fn take_model_and_gate_of(&mut self, session: &Session) -> Result<Option<Remembered>> {
        if self.forget_flags {
            return Ok(None);
        }
        let mut earlier = Remembered::of(session)?;
        match (&mut earlier, &session.model) {
            (Some(earlier), _) => {
                self.model.fill_from(std::mem::take(&mut earlier.model))?;
                self.gate.fill_from(std::mem::take(&mut earlier.gate));
            }
            (None, Some(model)) => self.model.stay_with_provider_of(model)?,
            (None, None) => {}
        }
        Ok(earlier)
    }

    fn to_remember(&self, project: &Project) -> Result<Remembered> {
        Ok(Remembered {
            model: self.model.to_remember()?,
            gate: self.gate.to_remember(),
            tools: self.tools.clone(),
            context_window: self.limits.context_window,
            no_memory: self.no_memory,
            no_notes: self.no_notes,
            project: Some(project.name().to_owned()),
            place: project.place.clone(),
            ..self.mcp.to_remember()
        })
    }

    /// Has the background processes of agents that are built from now on outlive their runs.
    pub fn lasting_processes(&self) -> &Processes {
        self.lasting.processes.get_or_init(Processes::new)
    }

    pub async fn agent(&self) -> Result<Agent> {
        self.build(false).await
    }

    /// Its user is not at the terminal, so what it would ask there waits for them.
    pub async fn served_agent(&self) -> Result<Agent> {
        self.build(true).await
    }

    async fn build(&self, is_served: bool) -> Result<Agent> {
        let home = Home::open()?;
        let workspace = self.project.workspace()?.protect(home.path());
        let project = Project::of(&workspace).await;
        let root = workspace.root().to_owned();
        let rules = questions::kept_rules(&home, &project).await;
        let terminal = self.lasting.terminal.get_or_init(|| questions::approver(&workspace, rules)).clone();
        let gate = if is_served { self.gate.deferring() } else { self.gate.clone() };
        let approver = gate.approver(Approve::Ask, &terminal)?.within(&workspace);
        let cassette = self.model.cassette(workspace.root())?;
        let has_memory = self.memory || !self.no_memory && cassette.is_none();

        let mut coding = self.gate.confine(self.preset.coding(workspace, &home).await);
        if !is_served {
            coding = coding.tool(asking(terminal.clone()));
        }
        let mut known_tools = coding.tool_names();
        if let Some(names) = &self.tools {
            coding = coding.only(checked(names, &known_tools, has_memory)?);
        }
        let provider = self.model.provider(cassette.clone())?;
        // A server may list more tools to a client that can ask the user, and a recording must replay with no terminal.
        let servers = self.mcp.connect(&root, Some(terminal).filter(|_| !is_served && cassette.is_none())).await?;
        known_tools.extend(servers.tool_names());
        self.gate.check_allowed_tools(&known_tools)?;
        let summarizer = self.model.summarizer(cassette.clone())?;
        if has_memory {
            let memory = self.project.memory(&home, |builder| through(cassette, builder)).await?;
            let scope = projects::adopt(&memory, &project).await?;
            projects::point_to_stranded(&memory, &project, &root).await?;
            coding = coding.memory(ByProject { memory, only: Some(scope) });
        }

        let builder = (servers.add_to(coding.agent(provider)).approver(approver))
            .memory_notes(!self.no_notes)
            .sessions(home.sessions().await?)
            .session_setting(remembered::SETTING, serde_json::to_value(self.to_remember(&project)?)?);
        let mut builder = self.model.shape(self.limits.bound(builder));
        for tool in &self.provider_tool {
            builder = builder.provider_tool(tool.clone());
        }
        if let Some(scope) = &self.earlier_scope {
            builder = builder.scope(scope.clone());
        }
        if let Some(usd) = self.max_cost {
            builder = builder.max_cost(usd);
        }
        if let Some(light) = summarizer {
            builder = builder.summarizer(light);
        }
        if let Some(processes) = self.lasting.processes.get() {
            builder = builder.state(processes.clone());
        }
        Ok(builder.build()?)
    }
}

/// The names in `--tools`.
fn checked(names: &[String], valid: &[String], has_memory: bool) -> Result<Vec<String>, UsageError> {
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

fn asking(terminal: TerminalApprover) -> Arc<dyn Tool> {
    Arc::new(ask_user(move |question, _| {
        let terminal = terminal.clone();
        async move { if input::is_interactive() { terminal.ask(&question).await } else { None } }
    }))
}
