//! The model's own hands on its memory.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::MemoryAccess;
use super::entry::{self, ENTRY_TOKENS, MARGIN};
use crate::wording::{FORGET, Id, RECALL, REMEMBER};
use crate::{
    MemoryError, MemoryOrigin, MemoryStore, NewMemory, Preview, RecallQuery, Recalled, Tool, ToolContext, ToolError,
    WordedText, mask_secrets, tool,
};

const WHEN_TO_REMEMBER: &str = "Saves one fact for later sessions. Call it when the user states a lasting preference \
    or decision, corrects you, or says that something has changed, and when you find out something that was hard to \
    find. Do not save secrets, passing details, or what a file says. The result shows the nearest earlier memories.";
const RULES_ARE_FULL: &str =
    "not every rule fits the memory budget any more; forget or shorten some, or raise the budget";
const MAX_NEAREST: usize = 3;
/// One that is far less like the new fact than the nearest is not worth showing.
const NEAREST_RELEVANCE: f64 = 0.1;

#[derive(Deserialize, JsonSchema)]
struct Remember {
    /// One fact, written to make sense on its own.
    text: String,
    /// True only for an instruction that the user gave for every later session, as in "always use tabs". The user is asked to approve it.
    rule: Option<bool>,
    /// The ids of earlier memories that no longer hold because of this one.
    replaces: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct Recall {
    /// What to look for, in plain words.
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct Forget {
    /// The memory's id.
    id: String,
}

pub(crate) fn memory_tools(may_write: bool, has_others: bool) -> Vec<Arc<dyn Tool>> {
    let searches = if has_others {
        "Searches documents, and memories from earlier sessions."
    } else {
        "Searches memories from earlier sessions."
    };
    let recall = Arc::new(tool(RECALL, searches, recall).read_only().built_in());
    if !may_write {
        return vec![recall];
    }
    vec![
        Arc::new(tool(REMEMBER, WHEN_TO_REMEMBER, remember).preview(preview).built_in()),
        recall,
        Arc::new(tool(FORGET, "Erases one memory for good.", forget).built_in()),
    ]
}

/// Whether these arguments to `remember` cannot make a rule.
pub(crate) fn is_plain_fact(arguments: &Value) -> bool {
    matches!(arguments["rule"], Value::Null | Value::Bool(false))
}

fn preview(args: &Remember) -> Preview {
    if args.rule != Some(true) {
        return Preview::None;
    }
    let replaced = args.replaces.iter().flatten().map(|id| format!("\nIt replaces {id}."));
    Preview::Text(format!("A rule for every later session: {}{}", args.text, replaced.collect::<String>()))
}

async fn remember(args: Remember, cx: ToolContext) -> Result<WordedText, ToolError> {
    let (access, store) = own_store(&cx)?;
    let memory = NewMemory::new(mask_secrets(&args.text)).scope(access.scope.clone());
    let memory = NewMemory {
        origin: MemoryOrigin::Model,
        prompt_number: access.prompt_number,
        is_rule: args.rule.unwrap_or_default(),
        replaces: args.replaces.unwrap_or_default(),
        ..memory.at(access.clock.now()).session(&access.session)
    };
    let rules_before = if memory.is_rule { sent_rules(store, access).await } else { Vec::new() };
    let id = store.remember(memory.clone()).await.map_err(store_failed)?;
    let mut text = WordedText::default();
    text.stamp(format!("Remembered as {id}."), Id::Memory(id.clone()));

    // The memory is stored, so a failure here must not say otherwise.
    let query = RecallQuery { with_rules: false, ..access.query(memory.text).peek() };
    let (itself, mut nearest): (Vec<_>, Vec<_>) =
        store.recall(&query).await.unwrap_or_default().into_iter().partition(|found| found.id == id);
    if memory.is_rule && itself.iter().any(|stored| !stored.is_rule) {
        text.note(" This store keeps no rules, so it is a plain memory.");
    } else if memory.is_rule {
        let sent = sent_rules(store, access).await;
        let mut wanted = rules_before.iter().filter(|rule| !memory.replaces.contains(rule)).chain([&id]);
        if wanted.any(|rule| !sent.contains(rule)) {
            text.note(format!(" Tell the user that {RULES_ARE_FULL}."));
            cx.outbox.iter().for_each(|outbox| outbox.warn(RULES_ARE_FULL.to_owned()));
        }
    }
    nearest.retain(|found| found.origin != Some(MemoryOrigin::RunNote));
    let best = nearest.iter().map(|found| found.relevance).fold(0.0, f64::max);
    nearest.retain(|found| found.relevance >= NEAREST_RELEVANCE * best);
    nearest.truncate(MAX_NEAREST);
    fit(&mut nearest, access.budget);
    show_nearest(&mut text, &nearest, access);
    Ok(text)
}

/// The ids of the rules that a new session gets.
async fn sent_rules(store: &dyn MemoryStore, access: &MemoryAccess) -> Vec<String> {
    let recalled = store.recall(&access.query(String::new()).peek().in_prompt()).await.unwrap_or_default();
    recalled.into_iter().filter(|memory| memory.is_rule).map(|rule| rule.id).collect()
}

/// As stamps, since a recording must not depend on them.
fn show_nearest(text: &mut WordedText, nearest: &[Recalled], access: &MemoryAccess) {
    if nearest.is_empty() {
        return;
    }
    text.note(
        "\nThese earlier memories are the nearest. If it makes one untrue, call `remember` again with the same text \
         and that id in `replaces`.\n<memories>\n",
    );
    for memory in nearest {
        text.stamp(entry::render(memory, access.clock.as_ref()), Id::Shown(entry::id(memory)));
    }
    text.note("</memories>");
}

async fn recall(args: Recall, cx: ToolContext) -> Result<WordedText, ToolError> {
    let access = access_of(&cx)?;
    let query = RecallQuery { overhead: ENTRY_TOKENS, with_rules: false, ..access.query(args.query) };
    let mut answers = access.recall(&query).await;
    if let Some(error) = answers.errors.pop() {
        return Err(store_failed(error));
    }
    fit(&mut answers.memories, query.budget);
    if answers.memories.is_empty() {
        return Ok(WordedText::from_note("No memory matches."));
    }
    let mut text = WordedText::from_note("<memories>\n");
    for memory in &answers.memories {
        text.stamp(entry::heading(memory, access.clock.as_ref()), Id::Memory(entry::id(memory)));
        for (number, line) in entry::lines(memory).into_iter().enumerate() {
            if number > 0 {
                text.note(MARGIN);
            }
            text.content(line + "\n");
        }
    }
    text.note("</memories>");
    Ok(text)
}

async fn forget(args: Forget, cx: ToolContext) -> Result<WordedText, ToolError> {
    let (access, store) = own_store(&cx)?;
    if !store.forget(&access.viewpoint(), &args.id).await.map_err(store_failed)? {
        return Err(
            ToolError::new(format!("There is no memory {:?}. Use `recall` to find its id.", args.id)).built_in()
        );
    }
    Ok(WordedText::from_note("Forgotten."))
}

/// Holds any store to the budget.
fn fit(memories: &mut Vec<Recalled>, budget: usize) {
    let mut left = budget;
    memories.retain(|memory| {
        let remaining = left.checked_sub(entry::tokens(memory));
        left = remaining.unwrap_or(left);
        remaining.is_some()
    });
}

fn access_of(cx: &ToolContext) -> Result<&MemoryAccess, ToolError> {
    cx.state().ok_or_else(no_store)
}

fn own_store(cx: &ToolContext) -> Result<(&MemoryAccess, &dyn MemoryStore), ToolError> {
    let access = access_of(cx)?;
    Ok((access, access.own.as_deref().ok_or_else(no_store)?))
}

fn no_store() -> ToolError {
    ToolError::new("This agent has no memory store.").built_in()
}

fn store_failed(error: MemoryError) -> ToolError {
    ToolError::from(error).built_in()
}
