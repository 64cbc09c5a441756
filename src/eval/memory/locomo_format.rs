//! Reads LoCoMo as it is published, or in a flat form with one conversation to a file.

use std::collections::{BTreeSet, HashMap};

use grump_core::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

/// These questions have no answer in the conversation.
const ADVERSARIAL: u8 = 5;
const MAX_ID_BYTES: usize = 256;

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Conversation {
    #[serde(skip)]
    pub(super) name: String,
    pub(super) turns: Vec<Turn>,
    pub(super) questions: Vec<Question>,
    #[serde(skip)]
    pub(super) left_out: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Turn {
    pub(super) id: String,
    pub(super) session: u32,
    pub(super) at: Timestamp,
    pub(super) speaker: String,
    pub(super) text: String,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Question {
    pub(super) question: String,
    pub(super) category: u8,
    #[serde(default)]
    pub(super) evidence: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Sample {
    sample_id: String,
    conversation: Map<String, Value>,
    qa: Vec<Question>,
}

#[derive(Deserialize)]
struct PublishedTurn {
    dia_id: String,
    speaker: String,
    #[serde(default)]
    text: String,
    blip_caption: Option<String>,
}

pub(super) fn read(name: &str, json: &str) -> Result<Vec<Conversation>, String> {
    let json = json.trim_start_matches('\u{feff}');
    let not_locomo = |error| format!("this is not LoCoMo's JSON: {error}");
    let conversations: Vec<Conversation> = if json.trim_start().starts_with('[') {
        let samples: Vec<Sample> = serde_json::from_str(json).map_err(not_locomo)?;
        samples.into_iter().map(Sample::flatten).collect::<Result<_, _>>()?
    } else {
        vec![Conversation { name: name.to_owned(), ..serde_json::from_str(json).map_err(not_locomo)? }]
    };
    // Each question that cites a turn gets a copy of its id.
    if conversations.iter().flat_map(|conversation| &conversation.turns).any(|turn| turn.id.len() > MAX_ID_BYTES) {
        return Err(format!("a turn's id is longer than {MAX_ID_BYTES} bytes"));
    }
    Ok(conversations.into_iter().map(Conversation::repaired).collect())
}

impl Sample {
    fn flatten(self) -> Result<Conversation, String> {
        let mut turns = Vec::new();
        for (key, value) in &self.conversation {
            let Some(session) = key.strip_prefix("session_").and_then(|number| number.parse().ok()) else { continue };
            let fault = |fault| format!("{key} of {}: {fault}", self.sample_id);
            let time = self.conversation.get(&format!("{key}_date_time")).and_then(Value::as_str).and_then(time_of);
            let at = time.ok_or_else(|| fault(format!("{key}_date_time must be like \"1:05 pm on 3 May, 2023\"")))?;
            for turn in Vec::<PublishedTurn>::deserialize(value).map_err(|error| fault(error.to_string()))? {
                let caption = turn.blip_caption.filter(|caption| !caption.is_empty());
                let photo = caption.map(|caption| format!(" [photo: {caption}]")).unwrap_or_default();
                let text = format!("{}{photo}", turn.text.trim());
                turns.push(Turn { id: turn.dia_id, session, at, speaker: turn.speaker, text });
            }
        }
        turns.sort_by_key(|turn| turn.session);
        Ok(Conversation { name: self.sample_id, turns, questions: self.qa, left_out: 0 })
    }
}

impl Conversation {
    pub(super) fn is_called(&self, name: &str) -> bool {
        short_name(&self.name) == short_name(name)
    }

    /// Keeps the questions that can be scored, with their evidence as the ids of turns.
    fn repaired(mut self) -> Self {
        let ids: HashMap<_, _> = self.turns.iter().map(|turn| (normal_id(&turn.id), &turn.id)).collect();
        for asked in &mut self.questions {
            let cited = asked.evidence.iter().flat_map(|joined| joined.split([' ', ';', ',']));
            asked.evidence = cited.filter_map(|id| ids.get(&normal_id(id)).map(|id| (*id).clone())).collect();
        }
        let given = self.questions.len();
        self.questions.retain(|asked| asked.category != ADVERSARIAL && !asked.evidence.is_empty());
        Self { left_out: given - self.questions.len(), ..self }
    }
}

/// The same for `conv-26` and `26`.
pub(super) fn short_name(name: &str) -> String {
    name.trim().to_lowercase().trim_start_matches("conv-").to_owned()
}

/// The same for `D3:5`, `D:3:5` and `D3:05`.
fn normal_id(id: &str) -> Vec<&str> {
    let numbers = id.trim_start_matches(['D', 'd', ':']).split(':');
    numbers.map(|number| number.trim_start_matches('0')).collect()
}

/// The data names no time zone, so it is taken as UTC.
fn time_of(text: &str) -> Option<Timestamp> {
    let time = jiff::civil::DateTime::strptime("%I:%M %p on %d %B, %Y", text.trim()).ok()?;
    Some(Timestamp::from_unix_millis(jiff::tz::Offset::UTC.to_timestamp(time).ok()?.as_millisecond()))
}
