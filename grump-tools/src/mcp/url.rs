//! A server's URL.

use std::net::IpAddr;

use reqwest::Url;

use super::McpError;

/// Shorter values in a query are settings like `v=1`.
const SHORTEST_SECRET_PARAMETER: usize = 6;

pub(super) fn parse(text: &str) -> Result<Url, McpError> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(McpError::Invalid("its URL must start with http:// or https://".into())),
        Err(error) => Err(McpError::Invalid(format!("its URL cannot be read: {error}"))),
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// Whether nobody on the way can read what is sent to it.
pub(super) fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

/// The parts that must not be shown, in each form that an error may quote.
pub(super) fn secrets(url: &Url) -> Vec<String> {
    let mut secrets: Vec<String> = [url.password(), url.query()].into_iter().flatten().map(Into::into).collect();
    let values = url.query_pairs().map(|(_, value)| value.into_owned());
    secrets.extend(values.filter(|value| value.len() >= SHORTEST_SECRET_PARAMETER));
    secrets
}
