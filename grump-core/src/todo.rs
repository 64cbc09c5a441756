//! The model's to-do list.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wording::Wording;
use crate::{Origin, Part, Tool, ToolContext, ToolError, WordedText, tool};

/// Journals hold the list under this key.
const MEMO: &str = "grump:todos";
const MAX_TODOS: usize = 50;
const MAX_TEXT_CHARS: usize = 500;
const DESCRIPTION: &str = "Replaces your to-do list, which the user sees. Use it for a task of several steps: write \
    the list first, keep one item in progress, and mark each as completed when it is.";

/// An item of the model's [to-do list](todo_list).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct Todo {
    /// What is to be done, in a few words.
    #[serde(alias = "content")]
    pub text: String,
    /// How far it has got.
    #[serde(default)]
    pub status: TodoStatus,
}

/// How far a [`Todo`] has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[non_exhaustive]
pub enum TodoStatus {
    /// It is not begun.
    #[default]
    #[schemars(description = "")]
    Pending,
    /// It is being worked on.
    #[schemars(description = "")]
    InProgress,
    /// It is done.
    #[serde(alias = "done")]
    #[schemars(description = "")]
    Completed,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteTodos {
    /// The whole list, in order.
    todos: Vec<Todo>,
}

/// Makes the tool `write_todos`, with which the model keeps a list of up to 50 items. It needs no approval.
///
/// Each change is an [`Event::Todos`](crate::Event::Todos). The list is kept with the session, and lasts through compaction.
///
/// ```
/// # use grump_core as grump;
/// let agent = grump::Agent::builder(grump::ScriptedProvider::new()).tool(grump::todo_list()).build()?;
/// # Ok::<(), grump::BuildError>(())
/// ```
pub fn todo_list() -> impl Tool {
    tool("write_todos", DESCRIPTION, write).read_only().built_in()
}

async fn write(args: WriteTodos, cx: ToolContext) -> Result<WordedText, ToolError> {
    let is_unfit = |todo: &Todo| todo.text.trim().is_empty() || todo.text.chars().count() > MAX_TEXT_CHARS;
    if args.todos.len() > MAX_TODOS || args.todos.iter().any(is_unfit) {
        let problem = format!("A list has at most {MAX_TODOS} items, each of 1 to {MAX_TEXT_CHARS} characters.");
        return Err(ToolError::new(problem).built_in());
    }
    cx.set_memo(MEMO, serde_json::to_value(&args.todos)?);
    let completed = args.todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
    Ok(WordedText::from_note(format!("Saved: {completed} of {} completed.", args.todos.len())))
}

pub(crate) fn in_memos(memos: &BTreeMap<String, Value>) -> Option<Vec<Todo>> {
    Vec::deserialize(memos.get(MEMO)?).ok()
}

/// For a compacted history. Nothing, if all is done.
pub(crate) fn reminder(todos: &[Todo]) -> Option<Part> {
    if todos.iter().all(|todo| todo.status == TodoStatus::Completed) {
        return None;
    }
    let list = serde_json::to_string(todos).ok()?;
    let text = format!("Your to-do list, as you last wrote it: {list}\n\n");
    Some(Part::worded(text, Origin::Host, Wording::named("todos").quoting([list])))
}
