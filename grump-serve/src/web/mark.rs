//! What a session keeps, so that any process can go on with it.

use grump_core::{Part, Session, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::calls::{BrowserTool, digest};
use crate::vercel::history::{is_prompt, prompt_id};

/// The name of the session's setting. It is part of the journal's format, as are the fields below.
pub(super) const SETTING: &str = "grump_web";
const KEPT_PROMPTS: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Mark {
    /// Tells apart the agents that share a store.
    pub(super) agent: String,
    /// The keys of the client's latest messages, so that one that is sent again is not taken again.
    prompts: Vec<String>,
    /// The number of the last of those among the session's prompts.
    turn: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_state: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_owners: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) tools: Vec<ClientTool>,
}

/// A tool that the client declares and runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ClientTool {
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Value,
}

impl Mark {
    /// Nothing, for a session that did not begin on the web.
    pub(super) fn of(session: &Session) -> Option<Self> {
        Self::deserialize(session.settings.get(SETTING)?).ok()
    }

    /// Forgets the prompts that a rewind has taken from a session that now has so many.
    fn keep_turns(&mut self, turns: usize) {
        self.prompts.truncate(self.prompts.len().saturating_sub(self.turn.saturating_sub(turns)));
    }

    pub(super) fn note_prompt(&mut self, key: String, turn: usize) {
        self.keep_turns(turn.saturating_sub(1));
        self.turn = turn;
        self.prompts.push(key);
        self.prompts.drain(..self.prompts.len().saturating_sub(KEPT_PROMPTS));
    }
}

/// The keys of the session's latest prompts, as a client sent them and as its history gives them back.
pub(super) fn known_prompts(session: &Session) -> Vec<String> {
    let conversation = session.conversation();
    let prompts = Vec::from_iter(conversation.iter().filter(|message| is_prompt(message)).zip(1..));
    let latest = prompts.iter().rev().take(KEPT_PROMPTS);
    let as_stored = latest.map(|(message, turn)| prompt_key(&prompt_id(*turn).into(), &message.parts));
    let mut mark = Mark::of(session).unwrap_or_default();
    mark.keep_turns(prompts.len());
    mark.prompts.into_iter().chain(as_stored).collect()
}

/// An edited message keeps its id, so its text counts too.
pub(super) fn prompt_key(id: &Value, parts: &[Part]) -> String {
    let texts = Vec::from_iter(parts.iter().filter_map(Part::as_text));
    format!("{:.16}", digest(&json!([id, texts])))
}

impl ClientTool {
    pub(super) fn to_tool(&self) -> BrowserTool {
        let mut parameters = self.parameters.as_object().cloned().unwrap_or_default();
        parameters.entry("type").or_insert_with(|| "object".into());
        BrowserTool(ToolSpec::new(&self.name, &self.description, parameters.into()))
    }
}
