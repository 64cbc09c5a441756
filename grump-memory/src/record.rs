//! A memory as it is stored.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use grump_core::{MemoryError, MemoryErrorKind, MemoryOrigin, Scope, Timestamp};
use serde::{Deserialize, Deserializer, Serialize};

use crate::backend::Change;
use crate::terms;

/// The newest format of a record, and of an exported line. It also covers how `terms` are made.
pub(crate) const VERSION: u32 = 2;
/// What rules are found by. No term has its first character.
pub(crate) const RULE_KEY: &str = "§rule";

/// A memory, with its strength and history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredMemory {
    /// Its id, which is unique in its scope.
    pub id: String,
    /// The fact.
    pub text: String,
    /// Who may recall it.
    pub scope: Scope,
    /// When it was learned, or last told again.
    pub at: Timestamp,
    /// The session that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// How much it mattered when it was written, from 0 to 1. Use adds to this in ranking.
    pub salience: f64,
    /// Whether it stays however old and unused it gets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: bool,
    /// Whether it is a standing [rule](grump_core::NewMemory::rule).
    #[serde(default, rename = "rule", skip_serializing_if = "is_default")]
    pub is_rule: bool,
    /// Who it came from, if that was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<MemoryOrigin>,
    /// How often it was recalled or told again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uses: u32,
    /// When it was last recalled or restored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_used: Option<Timestamp>,
    /// Whether it can be recalled, and if not, why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: MemoryStatus,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) marks: Marks,
}

impl StoredMemory {
    /// The oldest format that holds it. A release that knows no rules must not take one for a plain memory.
    pub(crate) fn format_version(&self) -> u32 {
        if self.is_rule { VERSION } else { 1 }
    }
}

/// Whether a memory can be recalled. One that cannot can be [restored](crate::Memory::restore).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryStatus {
    /// It can.
    #[default]
    Live,
    /// It faded, the store was over its cap, or the prompt that it came from was rewound.
    Archived,
    /// It says the same as the memory with this id.
    Merged(String),
    /// The memory with this id replaced it.
    Superseded(String),
}

/// What the engine needs to know of a memory's past.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Marks {
    pub(crate) is_run_note: bool,
    pub(crate) is_judged: bool,
    /// Someone undid its merging or superseding, so that is not done again.
    pub(crate) is_restored: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_estimated_salience: bool,
    /// The ids of the facts that a note's run stored, or of a document's passages.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) links: BTreeSet<String>,
    /// Which prompt of its session brought it into use, if one did and nothing else has told it since.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) prompt_number: u32,
}

/// A memory and what the engine worked out from it, as a [`Backend`](crate::backend::Backend) keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(deserialize_with = "known_version")]
    pub(crate) version: u32,
    pub(crate) memory: StoredMemory,
    pub(crate) revision: u64,
    /// Orders memories with the same time by when they were written.
    pub(crate) serial: u64,
    pub(crate) turn: u64,
    pub(crate) tokens: usize,
    /// Its terms in order, with spaces between.
    pub(crate) terms: String,
    /// How many of the first terms are its leading label.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) label: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) mentions_time: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) embedder: Option<String>,
    /// When the store got it, or was last told it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) received: Option<Timestamp>,
    /// The serial of the consolidation that took it out of use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) retired_by: Option<u64>,
    /// On a scope's record of upkeep: the projects that moved here, under whose names ids were made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) earlier_projects: Vec<String>,
}

impl Record {
    /// As [`retired_by`](Self::retired_by): a newer memory replaced it or it was rewound, so no undoing of a consolidation concerns it.
    pub(crate) const REPLACED: u64 = 0;

    /// The memory, which has the record's scope, id, session and time.
    pub fn memory(&self) -> &StoredMemory {
        &self.memory
    }

    /// A number that changes with every change to the record.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Its place among the records of its scope and session.
    pub fn turn(&self) -> u64 {
        self.turn
    }

    /// Whether it can be recalled.
    pub fn is_live(&self) -> bool {
        self.memory.status == MemoryStatus::Live
    }

    /// The id of the record that it was merged into.
    pub fn merged_into(&self) -> Option<&str> {
        match &self.memory.status {
            MemoryStatus::Merged(id) => Some(id),
            _ => None,
        }
    }

    /// The name of the embedder that made its vector, if it has one.
    pub fn embedder(&self) -> Option<&str> {
        self.embedder.as_deref()
    }

    /// What it is found by: distinct words with no white space, ASCII punctuation or upper case, to be matched exactly.
    pub fn keys(&self) -> Vec<String> {
        let keys = self.terms().flat_map(|term| [Some(term.to_owned()), terms::head_key(term), terms::tail_key(term)]);
        let rule = self.memory.is_rule.then(|| RULE_KEY.to_owned());
        Vec::from_iter(keys.flatten().chain(rule).collect::<BTreeSet<_>>())
    }

    /// The record as JSON.
    pub fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(json: &str) -> Result<Self, MemoryError> {
        serde_json::from_str(json).map_err(|error| match serde_json::from_str(json) {
            Ok(Header { version }) if version > VERSION => {
                MemoryError::new(MemoryErrorKind::NewerVersion, newer(version))
            }
            _ => MemoryError::new(MemoryErrorKind::Storage, format!("a memory is damaged: {error}")),
        })
    }

    /// Gives nothing for one that is damaged, so that it hides no other.
    pub(crate) fn decode_unless_damaged(json: &str) -> Result<Option<Self>, MemoryError> {
        match Self::decode(json) {
            Err(error) if error.kind() == MemoryErrorKind::Storage => {
                tracing::warn!("a damaged memory is skipped; `Memory::damaged` names it");
                Ok(None)
            }
            record => record.map(Some),
        }
    }

    /// The first release noted this only in the serial.
    pub(crate) fn received(&self) -> Timestamp {
        self.received.unwrap_or(Timestamp::from_unix_millis((self.serial / 1000).cast_signed()))
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = &str> + Clone {
        self.terms.split_ascii_whitespace()
    }

    /// Sorts older before newer.
    pub(crate) fn age_order(&self) -> (Timestamp, u64) {
        (self.memory.at, self.serial)
    }

    /// The change that stores this record, whether it is new or was read and then altered.
    pub(crate) fn save(mut self, vector: Option<Vec<f32>>) -> Change {
        let change = self.erase();
        self.version = self.memory.format_version();
        // A record that is erased and added again starts from a new serial, so it never repeats a revision.
        self.revision = self.revision.max(self.serial).wrapping_add(1);
        Change { record: Some(self), vector, ..change }
    }

    pub(crate) fn erase(&self) -> Change {
        let expected = Some(self.revision).filter(|revision| *revision > 0);
        Change { scope: self.memory.scope.clone(), id: self.memory.id.clone(), expected, record: None, vector: None }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        version if version > VERSION => Err(serde::de::Error::custom(newer(version))),
        version => Ok(version),
    }
}

fn newer(version: u32) -> String {
    format!("a memory has format version {version}, and this grump reads up to {VERSION}; upgrade grump")
}

pub(crate) fn blank_record(memory: StoredMemory) -> Record {
    Record {
        version: memory.format_version(),
        memory,
        revision: 0,
        serial: next_serial(),
        turn: 0,
        tokens: 0,
        terms: String::new(),
        label: 0,
        mentions_time: false,
        embedder: None,
        received: None,
        retired_by: None,
        earlier_projects: Vec::new(),
    }
}

/// Microseconds, nudged so that they always rise within a process.
pub(crate) fn next_serial() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_max(Timestamp::now().unix_millis().unsigned_abs() * 1000, Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}
