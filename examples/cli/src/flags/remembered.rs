//! The flags that a session keeps, so that it goes on as it began.
//!
//! Its model, server, tools and restrictions are kept. What permits more is only noted, and must be given again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use grump::{Effort, Session};
use serde::{Deserialize, Serialize};

use crate::flags::gate::RememberedGate;

/// The name of the session's setting. It is part of the journal's format, as are the fields below.
pub const SETTING: &str = "grump_cli";
/// A longer part of a URL's path could be a key.
const MAX_SEGMENT_CHARS: usize = 12;
/// What follows these is a package or a module. What follows any other option could be a key.
const OPTIONS_BEFORE_NAMES: [&str; 3] = ["-y", "--yes", "-m"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    pub model: RememberedModel,
    pub gate: RememberedGate,
    pub tools: Option<Vec<String>>,
    pub mcp: Vec<Address>,
    /// One for each server, or none at all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mcp_variables: Vec<McpVariables>,
    /// Where the MCP servers' commands were written.
    pub folder: Option<PathBuf>,
    pub context_window: Option<u32>,
    pub no_memory: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_notes: bool,
    /// The name of the workspace's project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Where the workspace lies in its repository.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub place: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RememberedModel {
    /// `provider/id`.
    pub name: String,
    /// If the model came from one.
    pub profile: Option<String>,
    pub base_url: Option<Address>,
    /// Whether the server was not the provider's own, whatever said so.
    pub has_own_server: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub based_on: Option<String>,
    pub quirks: Option<String>,
    pub effort: Option<Effort>,
    pub max_output_tokens: Option<u32>,
    pub no_stream: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub one_hour_cache: bool,
    /// The names of the flags that added to each request.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extras: Vec<String>,
}

/// The names of the variables that one MCP server gets.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct McpVariables {
    pub token: Option<String>,
    pub passed: Vec<String>,
}

impl McpVariables {
    pub fn is_empty(&self) -> bool {
        self.token.is_none() && self.passed.is_empty()
    }
}

/// A server's URL or command line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    Kept(String),
    /// It may have held a key.
    Withheld,
}

impl Remembered {
    /// Nothing, if this command has not run the session since it began to keep flags.
    pub fn of(session: &Session) -> Result<Option<Self>> {
        let setting = session.settings.get(SETTING).map(Self::deserialize);
        setting.transpose().context("the session's flags cannot be read; give them again, with --forget-flags")
    }
}

/// A key can look like anything, so only what has no room for one is kept.
impl Address {
    pub fn of_url(url: &str) -> Self {
        Self::kept_if(is_plain_url(url.trim()), url)
    }

    /// A URL, or a command line whose files are in `folder`.
    pub fn of_mcp_server(server: &str, folder: &Path) -> Self {
        let words: Vec<_> = server.split_whitespace().collect();
        let is_plain = |(index, word): (usize, &&str)| {
            let before = index.checked_sub(1).map_or("", |before| words[before]);
            let is_value = before.starts_with('-') && !OPTIONS_BEFORE_NAMES.contains(&before);
            let is_program = index == 0 && !word.contains("://");
            is_program || folder.join(word).exists() || is_plain_url(word) || is_name(word) && !is_value
        };
        Self::kept_if(words.iter().enumerate().all(is_plain), server)
    }

    fn kept_if(is_plain: bool, text: &str) -> Self {
        if is_plain { Self::Kept(text.to_owned()) } else { Self::Withheld }
    }
}

/// A host, a port, and a path of short words and versions.
fn is_plain_url(url: &str) -> bool {
    let Some((_, rest)) = url.split_once("://") else { return false };
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let is_version = |segment: &str| {
        let number = segment.trim_end_matches(char::is_alphabetic).strip_prefix('v');
        number.is_some_and(|number| number.parse::<u8>().is_ok())
    };
    let is_plain = |segment: &str| segment.len() <= MAX_SEGMENT_CHARS && (is_name(segment) || is_version(segment));
    !host.contains(['@', '?', '#']) && path.split('/').all(is_plain)
}

/// An option, a package or a subcommand: no digits and no capitals.
fn is_name(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_lowercase() || "-_./@".contains(c))
}
