//! What a protocol fixes about its server.

use grump_core::ProviderError;
use reqwest::Url;
use secrecy::ExposeSecret;

use crate::Endpoint;
use crate::shaping::refusal;

/// Paths that people paste as a base URL.
const CALL_PATHS: [&str; 4] = ["/chat/completions", "/messages", "/responses", "/embeddings"];

/// What a provider knows of its server. The user's [`Endpoint`] may change the address and add headers.
#[derive(Clone, Debug)]
#[must_use]
pub struct Service {
    base_url: String,
    version: &'static str,
    pub(crate) key_header: Option<&'static str>,
    pub(crate) headers: Vec<(&'static str, &'static str)>,
    pub(crate) has_keep_alives: bool,
    pub(crate) encodes_colons: bool,
    pub(crate) vendors_domain: Option<&'static str>,
}

impl Service {
    /// A server at `base_url`, whose key is a bearer token.
    ///
    /// `version`, such as `v1`, is added to a base URL that has no version in its path. It may be empty.
    pub fn new(base_url: impl Into<String>, version: &'static str) -> Self {
        Self {
            base_url: base_url.into(),
            version,
            key_header: None,
            headers: Vec::new(),
            has_keep_alives: false,
            encodes_colons: false,
            vendors_domain: None,
        }
    }

    /// Sends the key alone in this header.
    pub fn key_header(self, name: &'static str) -> Self {
        Self { key_header: Some(name), ..self }
    }

    /// Adds a header to every request.
    pub fn header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.push((name, value));
        self
    }

    /// Its streams are never silent for long, so a silent one is given up sooner.
    #[doc(hidden)]
    pub fn with_keep_alives(self) -> Self {
        Self { has_keep_alives: true, ..self }
    }

    /// A colon in a path is sent as `%3A`.
    #[doc(hidden)]
    pub fn encoding_colons(self) -> Self {
        Self { encodes_colons: true, ..self }
    }

    /// A host with this ending is the vendor's own.
    #[doc(hidden)]
    pub fn vendors_domain(self, ending: &'static str) -> Self {
        Self { vendors_domain: Some(ending), ..self }
    }

    pub(crate) fn base_url(&self, endpoint: &Endpoint) -> Result<Url, ProviderError> {
        let text = endpoint.base_url.as_ref().map_or(self.base_url.as_str(), ExposeSecret::expose_secret);
        // The text is not quoted, since it may hold a password.
        let mut url = (Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or_else(|| refusal("the base URL is not valid; write it as in http://localhost:8080".to_owned()))?;
        let path = url.path().trim_end_matches('/');
        let before_call = CALL_PATHS.iter().find_map(|call| path.strip_suffix(call));
        let add_version = endpoint.add_version && before_call.is_none() && !self.version.is_empty();
        let mut path = before_call.unwrap_or(path).to_owned();
        let is_version =
            |segment: &str| segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
        if add_version && !path.split('/').any(is_version) {
            path = format!("{path}/{}", self.version);
        }
        url.set_path(&path);
        Ok(url)
    }
}
