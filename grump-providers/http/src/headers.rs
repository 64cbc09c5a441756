//! The headers of every request to one server, and the secrets among them.

use grump_core::ProviderError;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use crate::shaping::refusal;
use crate::{Endpoint, Service};

pub(crate) fn fixed(endpoint: &Endpoint, service: &Service) -> Result<HeaderMap, ProviderError> {
    let mut headers = HeaderMap::new();
    insert(&mut headers, "user-agent", concat!("grump/", env!("CARGO_PKG_VERSION")))?;
    for (name, value) in &service.headers {
        insert(&mut headers, name, value)?;
    }
    let key_header = endpoint.key_header.or(service.key_header).filter(|_| !endpoint.is_bearer);
    match (endpoint.api_key.as_ref().map(ExposeSecret::expose_secret), key_header) {
        (Some(key), Some(name)) => insert(&mut headers, name, key)?,
        (Some(key), None) => insert(&mut headers, "authorization", &format!("Bearer {key}"))?,
        (None, _) => {}
    }
    for (name, value) in &endpoint.headers {
        insert(&mut headers, name, value.expose_secret())?;
    }
    Ok(headers)
}

/// All that looks like a key, wherever it is set.
pub(crate) fn keys(endpoint: &Endpoint, base: &Url) -> Vec<SecretString> {
    let in_headers = endpoint.headers.iter().filter(|(name, _)| is_secret(name));
    (endpoint.api_key.iter().cloned())
        .chain(in_headers.map(|(_, value)| last_word(value.expose_secret()).into()))
        .chain(base.query_pairs().filter(|(name, _)| is_secret(name)).map(|(_, value)| value.as_ref().into()))
        .chain(base.password().map(Into::into))
        .collect()
}

pub(crate) fn is_secret(name: &str) -> bool {
    ["auth", "key", "token", "secret"].iter().any(|word| name.to_lowercase().contains(word))
}

/// A header's value without its scheme, such as `Bearer`.
pub(crate) fn last_word(value: &str) -> &str {
    value.rsplit_once(' ').map_or(value, |(_, word)| word)
}

pub(crate) fn insert(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), ProviderError> {
    let key = HeaderName::try_from(name).map_err(|_| refusal(format!("{name:?} is not a valid header name")))?;
    let mut value = HeaderValue::try_from(value).map_err(|_| {
        refusal(format!("the key or value for the header {name} holds a line break or control character"))
    })?;
    value.set_sensitive(true);
    headers.insert(key, value);
    Ok(())
}
