//! The subcommands, one to a module.

mod acp;
pub mod allowed;
mod ask;
mod cassettes;
mod daemon;
mod eval;
mod mcp;
mod memory;
mod models;
mod resume;
mod run;
mod serve;
mod sessions;

use anyhow::Result;
use clap::CommandFactory;
use grump::CancelToken;

pub use sessions::rewind::RewindCommand;

use crate::Cli;
use crate::status::Status;
use crate::terminal::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make one model call, with no tools or memory
    Ask(ask::Ask),
    /// Run the agent on a prompt, or hold a conversation
    Run(run::Run),
    /// Go on with a paused, failed or interrupted run
    Resume(resume::Resume),
    /// Serve the agent on a local page, to `useChat` and to AG-UI clients
    Serve(serve::Serve),
    /// Serve the agent to an editor, over the Agent Client Protocol
    Acp(acp::AcpCommand),
    /// Serve the project's memory to an MCP client
    Mcp(mcp::Mcp),
    /// Look at, follow, decide, fork, rewind, record and delete sessions
    Sessions(sessions::SessionsCommand),
    /// Add to, search and tidy what is remembered about a project
    Memory(memory::MemoryCommand),
    /// List or forget what runs in a project without a question
    Allowed(allowed::Allowed),
    /// Queue goals, and work them unattended on scratch branches
    Daemon(daemon::DaemonCommand),
    /// Score a model, an endpoint or the memory
    Eval(eval::Eval),
    /// Convert cassettes, and remove unused recordings
    Cassettes(cassettes::Cassettes),
    /// List the known models, or check the keys
    Models(models::Models),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub async fn execute(self, cancel: &CancelToken) -> Result<Status> {
        match self {
            Self::Acp(command) => command.execute(cancel).await,
            Self::Mcp(command) => command.execute(cancel).await,
            Self::Serve(command) => command.execute(cancel).await,
            Self::Allowed(command) => command.execute().await,
            Self::Ask(command) => command.execute(cancel).await,
            Self::Run(command) => command.execute(cancel).await,
            Self::Cassettes(command) => command.execute(cancel).await,
            Self::Completions { shell } => completions(shell),
            Self::Daemon(command) => command.execute(cancel).await,
            Self::Eval(command) => command.execute(cancel).await,
            Self::Memory(command) => command.execute(cancel).await,
            Self::Models(command) => command.execute(cancel).await,
            Self::Resume(command) => command.execute(cancel).await,
            Self::Sessions(command) => command.execute(cancel).await,
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "grump", &mut script);
    output::text(&String::from_utf8(script)?)?;
    Ok(Status::Completed)
}

fn session_id(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("a session's id cannot be blank") } else { Ok(text.to_owned()) }
}
