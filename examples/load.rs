//! The agent that `tests/bench/compare.py` measures beside its peers: `load PORT anthropic|openai MODEL [AGENTS]`.
//!
//! With the feature `memory`, `LOAD_SESSIONS` and `LOAD_MEMORY` name SQLite files for it to use.
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::sync::Arc;

use futures::StreamExt;
use grump::providers::ProviderBuilder;
use grump::{Agent, AgentBuilder, Event, Outcome, Provider};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [port, protocol, model, rest @ ..] = args.as_slice() else {
        return Err("usage: load PORT anthropic|openai MODEL [AGENTS]".into());
    };
    let agents: usize = rest.first().map_or(Ok(1), |count| count.parse())?;
    let vendor = if protocol == "openai" { "openai-chat" } else { protocol };
    let provider =
        ProviderBuilder::new(format!("{vendor}/{model}")).base_url(format!("http://127.0.0.1:{port}")).api_key("fake");

    let echo = grump::tool("echo", "Returns 4 KB.", |Echo { text: _text }, _| async { Ok("r".repeat(4096)) });
    let builder = Agent::builder(provider.build()?).tool(echo.read_only()).max_steps(250).context_window(u32::MAX);
    let agent = with_stores(builder).await?;

    let runs = futures::future::try_join_all((0..agents).map(|_| tokio::spawn(watch(agent.clone())))).await?;
    let finished: Vec<usize> = runs.into_iter().flatten().collect();
    println!("ok={}/{agents} text_bytes={}", finished.len(), finished.iter().sum::<usize>());
    Ok(())
}

#[cfg(feature = "memory")]
async fn with_stores(mut builder: AgentBuilder<Arc<dyn Provider>>) -> Result<Agent, Box<dyn Error>> {
    if let Some(path) = std::env::var_os("LOAD_SESSIONS") {
        builder = builder.sessions(grump::memory::SqliteSessions::open(path).await?);
    }
    Ok(match std::env::var_os("LOAD_MEMORY") {
        Some(path) => builder.memory(grump::memory::Memory::open(path).await?).build()?.erase(),
        None => builder.build()?,
    })
}

#[cfg(not(feature = "memory"))]
async fn with_stores(builder: AgentBuilder<Arc<dyn Provider>>) -> Result<Agent, Box<dyn Error>> {
    Ok(builder.build()?)
}

/// Reads every event, and gives the bytes of text if the run completed.
async fn watch(agent: Agent) -> Option<usize> {
    let mut events = agent.run("go").stream();
    let mut bytes = 0;
    while let Some(event) = events.next().await {
        match event {
            Event::Text { text, .. } => bytes += text.len(),
            Event::Finished(report) if report.outcome == Outcome::Completed => return Some(bytes),
            _ => {}
        }
    }
    None
}
