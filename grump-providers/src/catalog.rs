//! The facts about known models.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use grump_core::{ModelInfo, Pricing, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Tier, price_list};

const VERSION: u64 = 1;
const MAX_FILE_BYTES: usize = 8 * 1024 * 1024;
const MAX_DIMENSIONS: u32 = 65_536;

static BUILT_IN: LazyLock<Catalog> = LazyLock::new(|| {
    let empty = Catalog { entries: Arc::default() };
    empty.clone().extend_from_json(include_str!("models.json")).unwrap_or(empty)
});

/// Limits, prices, abilities and retirements of known models. The default is the built-in list. Clones are cheap.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_providers::{self as providers, provider}}; }
/// let mine = r#"{"models": [{"provider": "ollama", "id": "qwen3", "pricing": {"input": 0, "output": 0}}]}"#;
/// let catalog = grump::providers::Catalog::default().extend_from_json(mine)?;
/// assert!(catalog.find("ollama", "qwen3").is_some());
/// # Ok::<(), grump::providers::CatalogError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Catalog {
    entries: Arc<Vec<CatalogEntry>>,
}

/// One model in a [`Catalog`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CatalogEntry {
    /// Its name, limits, abilities and prices. [`info_at`](Self::info_at) takes a change of price into account.
    #[serde(flatten)]
    pub info: ModelInfo,
    /// The kind of work for which a [`Router`](crate::Router) may pick it.
    pub tier: Option<Tier>,
    /// When its prices change, and to what.
    #[serde(default)]
    pub price_changes: Vec<PriceChange>,
    /// When it stops being served.
    pub retires: Option<Timestamp>,
    /// It is no longer served, whatever `retires` says.
    #[serde(default)]
    pub retired: bool,
    /// The id that its provider names as its successor.
    pub replacement: Option<String>,
}

/// A model's prices from some time on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PriceChange {
    /// When they take effect.
    pub at: Timestamp,
    /// The prices.
    pub pricing: Pricing,
}

impl CatalogEntry {
    /// The model, with the prices that hold at `now`.
    pub fn info_at(&self, now: Timestamp) -> ModelInfo {
        let mut info = self.info.clone();
        if let Some(change) = self.price_changes.iter().filter(|change| change.at <= now).max_by_key(|change| change.at)
        {
            info.pricing = Some(change.pricing.clone());
        }
        info
    }

    /// Whether it is no longer served at `now`.
    pub fn is_retired(&self, now: Timestamp) -> bool {
        self.retired || self.retires.is_some_and(|at| at <= now)
    }
}

impl Default for Catalog {
    fn default() -> Self {
        BUILT_IN.clone()
    }
}

impl Catalog {
    /// The built-in list, extended by `models.json` in the [data folder](crate::data_folder) if there is one.
    #[cfg(feature = "profiles")]
    pub fn load() -> Result<Self, CatalogError> {
        let Some(path) = crate::data_folder().map(|folder| folder.join("models.json")).filter(|path| path.exists())
        else {
            return Ok(Self::default());
        };
        crate::environment::read_within(&path, MAX_FILE_BYTES)
            .map_err(|error| CatalogError(error.to_string()))
            .and_then(|json| Self::default().extend_from_json(&json))
            .map_err(|CatalogError(problem)| CatalogError(format!("{}: {problem}", path.display())))
    }

    /// grump's own models and then yours, in the order in which they were added. The price list's are not among them.
    pub fn entries(&self) -> &[CatalogEntry] {
        &self.entries
    }

    /// The [entries](Self::entries), and then the other models of the public price list, which have only limits and prices.
    pub fn all(&self) -> impl Iterator<Item = &CatalogEntry> {
        let others = price_list::all().filter(|entry| self.find_own(&entry.info.provider, &entry.info.id).is_none());
        self.entries.iter().chain(others.map(|entry| -> &CatalogEntry { entry }))
    }

    /// The entry for a model, or else its row in the price list. A dated snapshot, such as
    /// `claude-haiku-4-5-20251001`, finds its family's.
    pub fn find(&self, provider: &str, id: &str) -> Option<&CatalogEntry> {
        let listed = |id: &str| price_list::find(provider, id);
        self.find_own(provider, id).or_else(|| listed(id)).or_else(|| listed(without_date(id)?))
    }

    pub(crate) fn find_own(&self, provider: &str, id: &str) -> Option<&CatalogEntry> {
        let exact = |id: &str| self.entries.iter().find(|entry| entry.info.provider == provider && entry.info.id == id);
        exact(id).or_else(|| exact(without_date(id)?))
    }

    /// Adds the models of a JSON file of up to 8 MiB. For a model that is already listed, the fields that are given
    /// replace its own. The format is in the manual's page on providers.
    pub fn extend_from_json(mut self, json: &str) -> Result<Self, CatalogError> {
        #[derive(Deserialize)]
        struct File {
            version: Option<u64>,
            #[serde(default)]
            models: Value,
        }
        if json.len() > MAX_FILE_BYTES {
            return Err(CatalogError(format!("the file is over {MAX_FILE_BYTES} bytes")));
        }
        let file: File = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| CatalogError(format!("it is not a JSON object with a list `models`: {error}")))?;
        if let Some(version) = file.version.filter(|version| *version > VERSION) {
            return Err(CatalogError(format!(
                "it has format version {version}, and this grump reads {VERSION}; upgrade grump"
            )));
        }
        let Value::Array(models) = file.models else { return Err(CatalogError("it has no list `models`".into())) };
        let entries = Arc::make_mut(&mut self.entries);
        let positions: HashMap<_, _> = entries.iter().map(|entry| entry.info.name()).zip(0..).collect();
        let mut given = HashSet::new();
        for (mut model, number) in models.into_iter().zip(1..) {
            if let Some(Value::String(provider)) = model.get_mut("provider") {
                *provider = provider.trim().to_lowercase();
            }
            if let Some(Value::String(id)) = model.get_mut("id") {
                *id = id.trim().to_owned();
            }
            let name = format!("{}/{}", model["provider"].as_str().unwrap_or("?"), model["id"].as_str().unwrap_or("?"));
            let position = positions.get(&name).copied();
            let listed = || name.split_once('/').and_then(|(provider, id)| price_list::find(provider, id));
            let entry = read_entry(model, position.map(|position| &entries[position]).or_else(listed))
                .map_err(|problem| CatalogError(format!("model {number} ({name}): {problem}")))?;
            match position {
                _ if !given.insert(name.clone()) => return Err(CatalogError(format!("{name} is given twice"))),
                Some(position) => entries[position] = entry,
                None => entries.push(entry),
            }
        }
        Ok(self)
    }
}

fn read_entry(given: Value, known: Option<&CatalogEntry>) -> Result<CatalogEntry, String> {
    let Value::Object(given) = given else { return Err("it is not an object".into()) };
    let fields_of = |entry: &CatalogEntry| match serde_json::to_value(entry) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    };
    let mut fields = known.map(fields_of).unwrap_or_default();
    if given.contains_key("pricing") {
        fields.remove("price_changes");
    }
    fields.extend(given.clone());
    let entry = CatalogEntry::deserialize(Value::Object(fields)).map_err(|error| match unreadable_field(&given) {
        Some(field) => format!("in `{field}`: {error}"),
        None => error.to_string(),
    })?;
    let valid = fields_of(&entry);
    if let Some(unknown) = given.keys().find(|field| !valid.contains_key(*field)) {
        let valid: Vec<_> = valid.keys().map(String::as_str).collect();
        return Err(format!("unknown field `{unknown}`; the fields are {}", valid.join(", ")));
    }
    if entry.info.provider.is_empty() || entry.info.id.is_empty() {
        return Err("`provider` and `id` cannot be empty".into());
    }
    if entry.info.dimensions > Some(MAX_DIMENSIONS) {
        return Err(format!("`dimensions` is over {MAX_DIMENSIONS}"));
    }
    let prices = entry.info.pricing.iter().chain(entry.price_changes.iter().map(|change| &change.pricing));
    if prices.into_iter().any(is_negative) { Err("a price is below zero".into()) } else { Ok(entry) }
}

/// The field at fault, if it is just one, since serde does not name a field of a flattened struct.
fn unreadable_field(given: &Map<String, Value>) -> Option<&String> {
    let mut unreadable = given.keys().filter(|field| {
        let mut alone = serde_json::json!({"provider": "", "id": ""});
        alone[field.as_str()] = given[*field].clone();
        CatalogEntry::deserialize(alone).is_err()
    });
    unreadable
        .next()
        .filter(|_| unreadable.next().is_none() && given.contains_key("id") && given.contains_key("provider"))
}

fn is_negative(pricing: &Pricing) -> bool {
    let rates =
        [Some(pricing.input), Some(pricing.output), pricing.cache_read, pricing.cache_write, pricing.web_searches];
    rates.into_iter().flatten().any(|rate| rate < 0.0)
        || pricing.long_prompt.iter().any(|long| is_negative(&long.pricing))
}

/// `id` without a final `-20251001` or `-2025-10-01`.
fn without_date(id: &str) -> Option<&str> {
    let (family, date) = id.split_at(id.find("-20")?);
    let is_date = date.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
        && date.bytes().filter(u8::is_ascii_digit).count() == 8;
    is_date.then_some(family)
}

/// Why a catalog file cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the model catalog cannot be read: {0}")]
pub struct CatalogError(String);
