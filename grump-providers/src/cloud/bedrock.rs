//! Amazon Bedrock.

use std::sync::Arc;

use grump_bedrock::Bedrock;
use grump_core::{ModelInfo, Provider};
use grump_http::Endpoint;

use super::{Cloud, name, needs_credentials};
use crate::SetupError;
use crate::error::refused;

/// For an address that shows none.
const ANY_REGION: &str = "us-east-1";

pub(crate) fn provider(model: ModelInfo, endpoint: Endpoint, cloud: &Cloud) -> Result<Arc<dyn Provider>, SetupError> {
    let region = region(&model, &endpoint, cloud)?;
    let endpoint = match &region {
        _ if needs_credentials(&endpoint) => with_credentials(endpoint, region.clone())?,
        None => return Err(SetupError::InvalidSetting("no region for bedrock: set AWS_REGION".into())),
        Some(_) => endpoint,
    };
    let mut bedrock = Bedrock::new(model, region.as_deref().unwrap_or(ANY_REGION), endpoint).map_err(refused)?;
    if let Some(id) = &cloud.based_on {
        bedrock = bedrock.based_on(id.rsplit('/').next().unwrap_or(id));
    }
    Ok(Arc::new(bedrock))
}

/// An ARN, or a server of AWS's, works only in the region that it names, so those come before the environment.
fn region(model: &ModelInfo, endpoint: &Endpoint, cloud: &Cloud) -> Result<Option<String>, SetupError> {
    let after_service = endpoint.chosen_base_url().and_then(|url| url.split_once("bedrock-runtime"));
    let in_host =
        after_service.filter(|(_, rest)| rest.contains(".amazonaws.")).and_then(|(_, rest)| rest.split('.').nth(1));
    let in_arn = model.id.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2)).filter(|name| !name.is_empty());
    let region = name(cloud.region.as_deref().or(in_host).or(in_arn), &["AWS_REGION", "AWS_DEFAULT_REGION"])?;
    Ok(region.or_else(|| endpoint.has_base_url().then(|| ANY_REGION.to_owned())))
}

#[cfg(feature = "aws")]
fn with_credentials(endpoint: Endpoint, region: Option<String>) -> Result<Endpoint, SetupError> {
    Ok(endpoint.signer(grump_bedrock::AwsSigner::from_environment(region)))
}

#[cfg(not(feature = "aws"))]
fn with_credentials(endpoint: Endpoint, _region: Option<String>) -> Result<Endpoint, SetupError> {
    const ADVICE: &str = "AWS_BEARER_TOKEN_BEDROCK, or turn on the Cargo feature \"aws\" to use AWS credentials";
    if endpoint.has_base_url() {
        return Ok(endpoint.key_source(ADVICE));
    }
    Err(SetupError::InvalidSetting(format!("no API key for bedrock: set {ADVICE}")))
}
