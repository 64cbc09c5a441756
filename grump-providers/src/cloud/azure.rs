//! Azure OpenAI, where a model's id is the name of its deployment.

use std::sync::Arc;

use grump_core::{Embedder, ModelInfo, Provider};
use grump_http::Endpoint;
use grump_openai::{OpenAiChat, OpenAiEmbedder, OpenAiResponses, Quirks};

use super::{name, split_query};
use crate::SetupError;
use crate::error::refused;

const FIRST_WITH_RESPONSES: &str = "2025-03-01";

/// The target URI that the portal shows for a deployment says which protocol it has.
pub(crate) fn provider(
    model: ModelInfo,
    endpoint: Endpoint,
    is_chat: bool,
    quirks: Option<Quirks>,
) -> Result<Arc<dyn Provider>, SetupError> {
    let is_chats_url = endpoint.chosen_base_url().is_some_and(|url| split_query(url).0.ends_with("/chat/completions"));
    if is_chat || is_chats_url {
        let endpoint = at_resource(endpoint, Some(&model.id))?;
        let quirks = quirks.or_else(|| Quirks::preset("openai")).unwrap_or_default();
        return Ok(Arc::new(OpenAiChat::new(model, endpoint).map_err(refused)?.quirks(quirks)));
    }
    if quirks.is_some() {
        return Err(SetupError::InvalidSetting("quirks are for Chat Completions; use azure-chat/DEPLOYMENT".into()));
    }
    Ok(Arc::new(OpenAiResponses::new(model, at_resource(endpoint, None)?).map_err(refused)?.with_openais_quirks()))
}

pub(crate) fn embedder(model: ModelInfo, endpoint: Endpoint) -> Result<Arc<dyn Embedder>, SetupError> {
    let endpoint = at_resource(endpoint, Some(&model.id))?;
    Ok(Arc::new(OpenAiEmbedder::new(model, endpoint).map_err(refused)?))
}

/// The address is `/openai/v1`, unless a dated `api-version` asks for the older form. There, every call but those of
/// Responses has its `deployment` in the path.
fn at_resource(endpoint: Endpoint, deployment: Option<&str>) -> Result<Endpoint, SetupError> {
    let given = match endpoint.chosen_base_url() {
        Some(url) => url.to_owned(),
        None => format!("https://{}.openai.azure.com", resource()?),
    };
    let (address, query) = split_query(&given);
    let root = root(address);
    if address.contains("/anthropic/") || address.ends_with("/anthropic") {
        let advice = "Claude on Azure speaks Anthropic's protocol; use anthropic/DEPLOYMENT with this base URL";
        return Err(SetupError::InvalidSetting(advice.into()));
    }
    // Foundry's other makers have an address of their own, with no `/openai`.
    if let Some(base) = root.strip_suffix("/chat/completions") {
        return Ok(endpoint.exact_base_url(format!("{base}{query}")).key_header("api-key"));
    }
    let mut query = query.to_owned();
    let is_v1 = address[root.len()..].starts_with("/openai/v1");
    if !is_v1
        && !query.contains("api-version=")
        && let Some(version) = name(None, &["OPENAI_API_VERSION"])?
        && (deployment.is_some() || version.as_str() >= FIRST_WITH_RESPONSES)
    {
        query = format!("{query}{}api-version={version}", if query.is_empty() { '?' } else { '&' });
    }
    let path = match deployment {
        _ if is_v1 || !query.contains("api-version=20") => "/v1".to_owned(),
        Some(deployment) => format!("/deployments/{}", name(Some(deployment), &["a deployment"])?.unwrap_or_default()),
        None => String::new(),
    };
    Ok(endpoint.exact_base_url(format!("{root}/openai{path}{query}")).key_header("api-key"))
}

/// What stands before the path's last `/openai`. A host may start with that word too.
fn root(address: &str) -> &str {
    let path_start = address.find("://").map_or(0, |at| at + "://".len());
    let is_segment =
        |at: &usize| *at > path_start && matches!(address.as_bytes().get(at + "/openai".len()), None | Some(b'/'));
    let before_deployment = address.find("/openai/deployments/");
    let end = before_deployment.or_else(|| address.rmatch_indices("/openai").map(|(at, _)| at).find(is_segment));
    &address[..end.unwrap_or(address.len())]
}

fn resource() -> Result<String, SetupError> {
    let advice = "no address for azure: set AZURE_OPENAI_ENDPOINT, as in https://NAME.openai.azure.com";
    name(None, &["AZURE_RESOURCE_NAME"])?.ok_or_else(|| SetupError::InvalidSetting(advice.into()))
}
