//! Reaching a model through a cloud: its address, its credentials, and which model a deployment is.

#[cfg(feature = "openai")]
pub(crate) mod azure;
#[cfg(feature = "bedrock")]
pub(crate) mod bedrock;
#[cfg(feature = "gcp")]
mod gcp_tokens;
pub(crate) mod vertex;

#[cfg(feature = "gcp")]
use gcp_tokens::GcpTokens;
use grump_http::Endpoint;

use crate::{SetupError, environment};

/// The user's settings. What is not set may come from the environment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cloud {
    pub(crate) region: Option<String>,
    pub(crate) project: Option<String>,
    pub(crate) based_on: Option<String>,
}

/// The maker's provider and id for a model that a cloud serves, where its id there shows them.
pub(crate) fn original<'a>(provider: &str, id: &'a str) -> Option<(&'static str, &'a str)> {
    match provider {
        #[cfg(feature = "bedrock")]
        "bedrock" => Some(("anthropic", grump_bedrock::anthropics_id(id)?)),
        "vertex" if id.starts_with("claude") => Some(("anthropic", id.split('@').next()?)),
        "vertex" => Some(("google", id)),
        "azure" | "azure-chat" => Some(("openai", id)),
        _ => None,
    }
}

/// Google's and Anthropic's models on Vertex go by their bare ids, which its console and other clients put more before.
pub(crate) fn plain_id<'a>(provider: &str, id: &'a str) -> &'a str {
    let starts = ["publishers/google/models/", "publishers/anthropic/models/", "models/"];
    let of_maker =
        || id.strip_prefix("anthropic/").or(id.strip_prefix("google/").filter(|id| id.starts_with("gemini")));
    let bare = starts.iter().find_map(|start| id.strip_prefix(start)).or_else(of_maker);
    bare.filter(|_| provider == "vertex").unwrap_or(id)
}

/// A part of an address: the one that was set, or else that in the first of `variables` that has one.
fn name(set: Option<&str>, variables: &[&str]) -> Result<Option<String>, SetupError> {
    let in_environment = || variables.iter().filter_map(|name| environment::text(name)).find(|text| !text.is_empty());
    let Some(name) = set.map(|name| name.trim().to_owned()).or_else(in_environment) else { return Ok(None) };
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c)) {
        let variable = variables.first().unwrap_or(&"a cloud's address");
        return Err(SetupError::InvalidSetting(format!("{name:?} is not a valid value for {variable}")));
    }
    Ok(Some(name))
}

/// Whether nothing authorises it yet. A gateway may take its key in a header of the user's.
fn needs_credentials(endpoint: &Endpoint) -> bool {
    !endpoint.has_credentials() && !endpoint.has_key_header()
}

/// A URL without its final slash, and its query with the `?`.
fn split_query(url: &str) -> (&str, &str) {
    let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    (address.trim_end_matches('/'), query)
}
