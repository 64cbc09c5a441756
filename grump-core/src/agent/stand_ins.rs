//! Sub-agents and hand-offs as the model sees them: tools, which the loop itself carries out.

use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Parts;
use super::toolbox::{Slot, SlotKind};
use crate::tool::schema_of;
use crate::{FnTool, Preview, ToolError, tool};

#[derive(Deserialize, JsonSchema)]
struct Task {
    /// The whole task. The other agent sees nothing else of this conversation.
    task: String,
}

#[derive(Deserialize, JsonSchema)]
struct Transfer {
    /// Why, in a few words.
    #[expect(dead_code, reason = "the receiver reads it in the history")]
    reason: Option<String>,
}

/// The user names and describes a sub-agent or a hand-off, but the words in its schema are grump's.
#[doc(hidden)]
pub fn is_stand_in_schema(schema: &Value) -> bool {
    static SCHEMAS: LazyLock<[Value; 2]> = LazyLock::new(|| [schema_of::<Task>(), schema_of::<Transfer>()]);
    SCHEMAS.contains(schema)
}

/// The preview of a call is its task.
pub(super) fn sub_agent(name: String, description: String, agent: Parts) -> Slot {
    let tool = stand_in::<Task>(name, description).preview(|args| Preview::Text(args.task.clone()));
    Slot { tool: Arc::new(tool), kind: SlotKind::SubAgent(agent) }
}

pub(super) fn hand_off(name: String, description: String) -> Slot {
    let tool = stand_in::<Transfer>(format!("transfer_to_{name}"), description);
    Slot { tool: Arc::new(tool), kind: SlotKind::HandOff(name) }
}

pub(super) fn hand_back() -> Slot {
    let description = "Gives the conversation back to the agent that passed it to you. \
        Use it when the user wants something that is not your job.";
    let tool = stand_in::<Transfer>("transfer_back".to_owned(), description.to_owned()).built_in();
    Slot { tool: Arc::new(tool), kind: SlotKind::HandBack }
}

/// It needs no approval, since the other agent's own calls pass the gate one by one.
fn stand_in<A: DeserializeOwned + JsonSchema>(name: String, description: String) -> FnTool<A> {
    tool(name, description, |_: A, _| async { Err::<(), _>(ToolError::new("Only the loop can call this.")) })
        .read_only()
}
