//! Google's Vertex AI, where each maker's models keep their own protocol.

use std::sync::Arc;

use grump_core::{ModelInfo, Provider};
use grump_http::Endpoint;

use super::{Cloud, name, needs_credentials, split_query};
use crate::SetupError;

#[derive(Clone, Copy, PartialEq)]
enum Maker {
    Google,
    Anthropic,
    /// One whose id is `maker/model`, on Chat Completions.
    Other,
}

pub(crate) fn provider(model: ModelInfo, endpoint: Endpoint, cloud: &Cloud) -> Result<Arc<dyn Provider>, SetupError> {
    if model.id.starts_with("projects/") {
        return Err(SetupError::InvalidSetting("vertex cannot call a model on an endpoint of your own".into()));
    }
    let maker = Maker::of(&model.id);
    let endpoint = with_credentials(endpoint)?;
    let url = url(maker, &endpoint, cloud)?;
    let made: Result<Arc<dyn Provider>, _> = match (maker, model, endpoint.exact_base_url(url)) {
        #[cfg(feature = "google")]
        (Maker::Google, model, endpoint) => grump_google::Google::on_vertex(model, endpoint).map(shared),
        #[cfg(feature = "anthropic")]
        (Maker::Anthropic, model, endpoint) => grump_anthropic::Anthropic::on_vertex(model, endpoint).map(shared),
        #[cfg(feature = "openai")]
        (Maker::Other, model, endpoint) => grump_openai::OpenAiChat::new(model, endpoint).map(shared),
        #[allow(unreachable_patterns)]
        _ => Ok(Err(SetupError::FeatureOff { what: "that model on vertex", feature: maker.feature() })?),
    };
    made.map_err(crate::error::refused)
}

#[cfg(any(feature = "anthropic", feature = "google", feature = "openai"))]
fn shared(provider: impl Provider + 'static) -> Arc<dyn Provider> {
    Arc::new(provider)
}

pub(crate) fn takes_express_key(id: &str) -> bool {
    Maker::of(id) == Maker::Google
}

impl Maker {
    fn of(id: &str) -> Self {
        match id {
            _ if id.starts_with("claude") => Self::Anthropic,
            _ if id.contains('/') => Self::Other,
            _ => Self::Google,
        }
    }

    /// Anthropic's own variable, which is the last of `variables`, comes first for Claude.
    fn order(self, mut variables: [&str; 3]) -> [&str; 3] {
        variables.rotate_right(usize::from(self == Self::Anthropic));
        variables
    }

    fn feature(self) -> &'static str {
        match self {
            Self::Google => "google",
            Self::Anthropic => "anthropic",
            Self::Other => "openai",
        }
    }
}

/// A base URL may be a host, or go on to a version, or to a project's location.
fn url(maker: Maker, endpoint: &Endpoint, cloud: &Cloud) -> Result<String, SetupError> {
    let (version, publisher) = match maker {
        Maker::Google => ("v1beta1", "publishers/google"),
        Maker::Anthropic => ("v1", "publishers/anthropic"),
        Maker::Other => ("v1", "endpoints/openapi"),
    };
    // An express key stands for a project, but only with Google's own models.
    let is_express = maker == Maker::Google && endpoint.has_plain_key();
    let variables = maker.order(["GOOGLE_CLOUD_LOCATION", "GOOGLE_VERTEX_LOCATION", "CLOUD_ML_REGION"]);
    let location = name(cloud.region.as_deref(), &variables)?.unwrap_or_else(|| "global".to_owned());
    let own_host = host(if is_express { "global" } else { &location });
    let (base, query) = split_query(endpoint.chosen_base_url().unwrap_or(&own_host));
    let end = base.find("/publishers/").or(base.find("/endpoints/openapi"));
    let mut url = base[..end.unwrap_or(base.len())].to_owned();
    if !url.contains("/projects/") {
        if !url.ends_with("/v1") && !url.ends_with("/v1beta1") {
            url = format!("{url}/{}", if is_express { "v1" } else { version });
        }
        if !is_express {
            url = format!("{url}/projects/{}/locations/{location}", project(maker, cloud)?);
        }
    }
    Ok(format!("{url}/{publisher}{query}"))
}

fn host(location: &str) -> String {
    match location {
        "global" => "https://aiplatform.googleapis.com".to_owned(),
        region if region.contains('-') => format!("https://{region}-aiplatform.googleapis.com"),
        several => format!("https://aiplatform.{several}.rep.googleapis.com"),
    }
}

fn project(maker: Maker, cloud: &Cloud) -> Result<String, SetupError> {
    let variables = maker.order(["GOOGLE_CLOUD_PROJECT", "GOOGLE_VERTEX_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"]);
    let missing = || SetupError::InvalidSetting("no project for vertex: set GOOGLE_CLOUD_PROJECT".into());
    name(cloud.project.as_deref(), &variables)?.ok_or_else(missing)
}

fn with_credentials(endpoint: Endpoint) -> Result<Endpoint, SetupError> {
    const ADVICE: &str = "GOOGLE_VERTEX_API_KEY or CLOUDSDK_AUTH_ACCESS_TOKEN, \
        or turn on the Cargo feature \"gcp\" to use Google's default credentials";
    #[cfg(feature = "gcp")]
    if needs_credentials(&endpoint) {
        return Ok(endpoint.token_source(super::GcpTokens::from_environment()));
    }
    match endpoint {
        _ if !needs_credentials(&endpoint) => Ok(endpoint),
        _ if endpoint.has_base_url() => Ok(endpoint.key_source(ADVICE)),
        _ => Err(SetupError::InvalidSetting(format!("no API key for vertex: set {ADVICE}"))),
    }
}
