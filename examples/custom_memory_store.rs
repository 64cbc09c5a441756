//! A memory store of your own has three methods. The agent does the rest: it recalls before each prompt, holds the
//! results to the budget, and gives the model its memory tools.
#![allow(clippy::print_stdout)]

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};

use grump::{
    Agent, MemoryError, MemoryStore, NewMemory, RecallQuery, Recalled, Response, Scope, ScriptedProvider, async_trait,
};
use serde_json::json;
use tokio::sync::Mutex;

/// Recalls the notes that share the most words with the query.
#[derive(Default)]
struct Notebook {
    notes: Mutex<BTreeMap<(Scope, String), NewMemory>>,
    next_id: AtomicU64,
}

#[async_trait]
impl MemoryStore for Notebook {
    async fn remember(&self, memory: NewMemory) -> Result<String, MemoryError> {
        let id = memory.id.clone().unwrap_or_else(|| self.next_id.fetch_add(1, Ordering::Relaxed).to_string());
        self.notes.lock().await.insert((memory.scope.clone(), id.clone()), memory);
        Ok(id)
    }

    async fn recall(&self, query: &RecallQuery) -> Result<Vec<Recalled>, MemoryError> {
        let asked = words(&query.text);
        let mut found = Vec::new();
        for ((_, id), note) in self.notes.lock().await.iter().filter(|(_, note)| query.scope.sees(&note.scope)) {
            let mut memory = Recalled::new(id, &note.text);
            memory.relevance = words(&note.text).intersection(&asked).count() as f64 / asked.len().max(1) as f64;
            memory.score = memory.relevance;
            // Near enough for prose. A tokenizer would hold the budget exactly.
            memory.tokens = note.text.len().div_ceil(3);
            memory.at = Some(note.at);
            found.push(memory);
        }
        found.retain(|memory| memory.score > 0.0);
        found.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(found)
    }

    async fn forget(&self, scope: &Scope, id: &str) -> Result<bool, MemoryError> {
        let mut notes = self.notes.lock().await;
        Ok(scope.visible().into_iter().any(|scope| notes.remove(&(scope, id.to_owned())).is_some()))
    }
}

fn words(text: &str) -> HashSet<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 3).map(str::to_lowercase).collect()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    assert_eq!(grump::conformance::check_memory(Notebook::default()).await, []);

    println!("The model is scripted: it saves a fact, then repeats the system prompt of a new session.");
    let model = ScriptedProvider::new()
        .call("remember", json!({"text": "The staging server listens on port 8443."}))
        .text("Noted.")
        .respond(|request| Ok(Response::from_text(request.system_text())));
    let agent = Agent::builder(model).memory(Notebook::default()).build()?;

    for prompt in ["Remember that staging listens on port 8443.", "Which port does staging use?"] {
        println!("\n> {prompt}\n{}", agent.run(prompt).await?.text);
    }
    Ok(())
}
