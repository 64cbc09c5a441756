//! `/memory`.

use anyhow::{Context, Result, ensure};
use grump::memory::MemoryStatus;
use grump::tools::{Project, Workspace};
use grump::{Agent, MemoryStore, NewMemory, RecallQuery, Scope};

use crate::home::Home;
use crate::terminal::events::summary;
use crate::terminal::output::{self, DIM, PLAIN};

const MAX_LISTED: usize = 20;

pub async fn execute(agent: &Agent, workspace: &Workspace, arguments: &str) -> Result<()> {
    let memory = agent.memory().context("the memory is off, because of --no-memory or a cassette")?;
    let scope = Scope::project(Project::of(workspace).await.name());
    let (action, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
    match (action.to_lowercase().as_str(), rest.trim()) {
        ("" | "list", "") => list(&scope).await?,
        ("add" | "rule" | "forget", "") => {
            anyhow::bail!("give /memory add TEXT, /memory rule TEXT or /memory forget ID")
        }
        (action @ ("add" | "rule"), text) => {
            let mut new = NewMemory::new(text).scope(scope);
            new.is_rule = action == "rule";
            output::note(format_args!("Remembered as {}.", memory.remember(new).await?));
        }
        ("forget", id) => {
            ensure!(memory.forget(&scope, id).await?, "there is no memory {id:?}; /memory lists them");
            output::note("Forgotten.");
        }
        _ => {
            let found = memory.recall(&RecallQuery::new(arguments).scope(scope).peek()).await?;
            found.iter().for_each(|memory| show(&memory.id, "", &memory.text));
            if found.is_empty() {
                output::note("Nothing is recalled for that.");
            }
        }
    }
    Ok(())
}

/// The rules, and then the newest.
async fn list(scope: &Scope) -> Result<()> {
    let mut memories = Home::open()?.memory().await?.list(scope).await?;
    memories.retain(|memory| memory.status == MemoryStatus::Live);
    memories.sort_by_key(|memory| std::cmp::Reverse((memory.is_rule, memory.at)));
    for memory in memories.iter().take(MAX_LISTED) {
        show(&memory.id, if memory.is_rule { "(rule) " } else { "" }, &memory.text);
    }
    match memories.len().saturating_sub(MAX_LISTED) {
        0 if memories.is_empty() => output::note("Nothing is remembered here yet. /memory add TEXT adds a fact."),
        0 => {}
        more => output::note(format_args!("And {more} more, which `grump memory list` shows.")),
    }
    Ok(())
}

fn show(id: &str, standing: &str, text: &str) {
    output::styled(DIM, format_args!("{id}  "));
    output::line(PLAIN, format_args!("{standing}{}", summary(text)));
}
