//! Which model plays which role.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::cloud::Cloud;
use crate::environment::{self, read_within, variables};
use crate::{ProviderBuilder, SetupError, Vendor, data_folder};

const VERSION: i64 = 1;
const MAX_FILE_BYTES: usize = 1024 * 1024;
const DEFAULT_ROLE: &str = "default";
const CLAUDE_CLI: &str = "claude_cli";

/// Maps roles, such as `main`, `light` and `judge`, to models. The entry `default` serves any role that is not listed.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_providers::{self as providers, provider}}; }
/// let toml = r#"
///     default = "claude-opus-4-8"
///     light = { provider = "ollama", model = "qwen3" }
/// "#;
/// let profile = grump::providers::Profile::parse(toml, &["main", "light"])?;
/// assert_eq!(profile.role("light")?.info()?.name(), "ollama/qwen3");
/// # Ok::<(), grump::providers::SetupError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    /// The path of its file, or the name of a built-in one.
    origin: Option<PathBuf>,
    roles: BTreeMap<String, ProviderBuilder>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    provider: Option<String>,
    model: String,
    base_url: Option<String>,
    key_variable: Option<String>,
    quirks: Option<String>,
    region: Option<String>,
    project: Option<String>,
    based_on: Option<String>,
    #[serde(default)]
    one_hour_cache: bool,
}

impl Profile {
    /// Loads a profile that must serve each of `roles`.
    ///
    /// `name` is a path that ends in `.toml`, or the name of a file in `profiles` in the [data folder](data_folder), or
    /// the built-in `claude_cli`, which sends every role to the `claude` command with the model `sonnet`.
    pub fn load(name: impl AsRef<Path>, roles: &[&str]) -> Result<Self, SetupError> {
        let name = name.as_ref();
        if name.as_os_str().eq_ignore_ascii_case(CLAUDE_CLI) {
            return Ok(Self {
                origin: Some(CLAUDE_CLI.into()),
                ..Self::parse("default = 'claude-cli/sonnet'", roles)?
            });
        }
        let path = match name.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("toml") => name.to_owned(),
            _ => data_folder().unwrap_or_default().join("profiles").join(name).with_added_extension("toml"),
        };
        let in_file = |problem: String| SetupError::Profile(format!("{}: {problem}", path.display()));
        let roles = read_within(&path, MAX_FILE_BYTES)
            .map_err(|error| error.to_string())
            .and_then(|toml| parse(&toml, roles))
            .map_err(in_file)?;
        Ok(Self { origin: Some(std::path::absolute(&path).unwrap_or(path)), roles })
    }

    /// Loads the profile that `GRUMP_PROFILE` names, if it is set.
    pub fn from_env(roles: &[&str]) -> Result<Option<Self>, SetupError> {
        environment::path(variables::PROFILE).map(|name| Self::load(name, roles)).transpose()
    }

    /// Reads a profile that must serve each of `roles` from its text.
    pub fn parse(toml: &str, roles: &[&str]) -> Result<Self, SetupError> {
        Ok(Self { origin: None, roles: parse(toml, roles).map_err(SetupError::Profile)? })
    }

    /// The model for a role, in any letter case, ready for more settings.
    pub fn role(&self, role: &str) -> Result<ProviderBuilder, SetupError> {
        find(&self.roles, role).cloned().map_err(SetupError::Profile)
    }

    /// What [`load`](Self::load) takes to load this again from any folder, unless it was parsed from text.
    #[doc(hidden)]
    pub fn origin(&self) -> Option<&Path> {
        self.origin.as_deref()
    }
}

fn parse(toml: &str, needed: &[&str]) -> Result<BTreeMap<String, ProviderBuilder>, String> {
    if toml.len() > MAX_FILE_BYTES {
        return Err("it is over 1 MiB".to_owned());
    }
    // The parser's own message quotes the line, which may hold a key that was put there by mistake.
    let table: toml::Table = toml::from_str(toml).map_err(|error| {
        let line =
            toml.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count() + 1;
        format!("line {line} is not valid TOML: {}", error.message())
    })?;
    let mut roles = BTreeMap::new();
    for (role, value) in lower_case(table)? {
        match (role.as_str(), value) {
            ("version", toml::Value::Integer(..=VERSION)) => {}
            ("version", newer) => {
                return Err(format!("it has format version {newer}, and this grump reads {VERSION}; upgrade grump"));
            }
            ("provider" | "model", _) => return Err(format!("`{role}` must be under a role, such as [default]")),
            (_, value) => {
                let builder = builder(value).map_err(|problem| format!("the role `{role}`: {problem}"))?;
                roles.insert(role, builder);
            }
        }
    }
    for role in needed {
        find(&roles, role)?;
    }
    Ok(roles)
}

fn builder(value: toml::Value) -> Result<ProviderBuilder, String> {
    let entry = match value {
        toml::Value::String(model) => Entry { model, ..Entry::default() },
        toml::Value::Table(fields) => {
            Entry::deserialize(lower_case(fields)?).map_err(|error| error.message().to_owned())?
        }
        _ => return Err("give a model as \"PROVIDER/ID\", or a table with `provider` and `model`".to_owned()),
    };
    let vendor = entry
        .provider
        .map(|name| Vendor::named(&name.trim().replace('_', "-")))
        .transpose()
        .map_err(|error| error.to_string())?;
    let prefix = vendor.map(|vendor| format!("{}/", vendor.name())).unwrap_or_default();
    let mut builder = ProviderBuilder::new(prefix + entry.model.trim());
    if let Some(url) = &entry.base_url {
        builder = builder.base_url(url);
    }
    builder = builder.endpoint(|endpoint| endpoint.one_hour_cache(entry.one_hour_cache));
    builder.info().map_err(|error| error.to_string())?;
    builder.key_variable = entry.key_variable;
    builder.cloud = Cloud { region: entry.region, project: entry.project, based_on: entry.based_on };
    match entry.quirks {
        #[cfg(feature = "openai")]
        Some(name) => {
            grump_openai::Quirks::preset(&name.to_lowercase()).map(|quirks| builder.quirks(quirks)).ok_or_else(|| {
                format!("`quirks` must be one of {}", Vec::from_iter(grump_openai::Quirks::preset_names()).join(", "))
            })
        }
        _ => Ok(builder),
    }
}

fn lower_case(table: toml::Table) -> Result<toml::Table, String> {
    let mut lowered = toml::Table::new();
    for (name, value) in table {
        if lowered.insert(name.to_lowercase(), value).is_some() {
            return Err(format!("`{name}` is given twice"));
        }
    }
    Ok(lowered)
}

fn find<'a>(roles: &'a BTreeMap<String, ProviderBuilder>, role: &str) -> Result<&'a ProviderBuilder, String> {
    let found = roles.get(&role.to_lowercase()).or(roles.get(DEFAULT_ROLE));
    found.ok_or_else(|| format!("nothing serves the role `{role}`; add it, or a `{DEFAULT_ROLE}`"))
}
