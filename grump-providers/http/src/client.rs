//! The HTTP client for one server.

use grump_core::{ProviderError, ProviderErrorKind};
use reqwest::{Client, Url};

use crate::Endpoint;

pub(crate) async fn of(endpoint: &Endpoint, base: &Url) -> Result<Client, ProviderError> {
    if let Some(own) = &endpoint.client {
        return Ok(Client::clone(&own.0));
    }
    build(endpoint, base).await.map_err(|error| {
        let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
        ProviderError::new(ProviderErrorKind::Network, format!("no HTTP client: {error}{cause}")).with_retryable(false)
    })
}

async fn build(endpoint: &Endpoint, base: &Url) -> Result<Client, Box<dyn std::error::Error + Send + Sync>> {
    // A redirect would carry the key's header to another host.
    let mut builder = Client::builder().redirect(reqwest::redirect::Policy::none());
    builder = builder.connect_timeout(endpoint.connect_timeout);
    let host = base.host_str().unwrap_or_default();
    let is_local = host == "localhost"
        || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback());
    if is_local {
        builder = builder.no_proxy();
    }
    if is_local && base.scheme() == "http" {
        return Ok(builder.tls_certs_only([]).build()?);
    }
    // This reads the system's certificates from disk.
    Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
}
