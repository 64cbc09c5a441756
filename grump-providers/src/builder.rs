//! A provider from a model string.

use std::sync::Arc;
use std::time::Duration;

use grump_core::{Embedder, ModelInfo, Provider, Timestamp};
use grump_http::Endpoint;
use secrecy::{ExposeSecret, SecretString};

use crate::cloud::{self, Cloud};
use crate::environment;
use crate::vendor::Quirks;
use crate::{Catalog, Retry, RetryPolicy, Router, SetupError, TaskKind, Vendor};

/// The model that is used when none is named. A later release may name another.
pub const DEFAULT_MODEL: &str = "claude-opus-4-8";

/// The provider for `[PROVIDER/]ID`, with its key from the environment and with retries.
///
/// ```no_run
/// # mod grump { pub use {grump_core::*, grump_providers::{self as providers, provider}}; }
/// let claude = grump::provider("claude-opus-4-8")?;
/// # Ok::<(), grump::providers::SetupError>(())
/// ```
pub fn provider(model: &str) -> Result<Arc<dyn Provider>, SetupError> {
    ProviderBuilder::new(model).build()
}

/// The role `main` of the profile that `GRUMP_PROFILE` names, or else a capable model of the first provider whose key
/// is in the environment, or else nothing.
pub fn provider_from_env() -> Result<Option<Arc<dyn Provider>>, SetupError> {
    #[cfg(feature = "profiles")]
    if let Some(profile) = crate::Profile::from_env(&["main"])? {
        return profile.role("main")?.build().map(Some);
    }
    #[cfg(not(feature = "profiles"))]
    if environment::path(environment::variables::PROFILE).is_some() {
        return Err(SetupError::FeatureOff { what: environment::variables::PROFILE, feature: "profiles" });
    }
    match Router::from_env().models(TaskKind::Code).first() {
        Some(model) => provider(&model.name()).map(Some),
        // Replaying needs no key.
        None if environment::path(environment::variables::CASSETTE_DIR).is_some() => provider(DEFAULT_MODEL).map(Some),
        None => Ok(None),
    }
}

/// [`provider`], with settings. What is not set here may come from the [environment](crate::variables).
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_providers::{self as providers, provider}}; }
/// let local = grump::providers::ProviderBuilder::new("openai-chat/qwen3").base_url("http://localhost:8080").build()?;
/// # Ok::<(), grump::providers::SetupError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ProviderBuilder {
    model: String,
    pub(crate) endpoint: Endpoint,
    retry: RetryPolicy,
    has_backoff: bool,
    catalog: Catalog,
    pub(crate) quirks: Quirks,
    pub(crate) cloud: Cloud,
    pub(crate) key: Option<SecretString>,
    /// Where the key is, in place of the vendor's own variable.
    pub(crate) key_variable: Option<String>,
    #[cfg(feature = "replay")]
    pub(crate) cassette: Option<grump_replay::Cassette>,
}

impl ProviderBuilder {
    /// Starts from `[PROVIDER/]ID`.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            endpoint: Endpoint::new(),
            retry: RetryPolicy::default(),
            catalog: Catalog::default(),
            has_backoff: false,
            quirks: None,
            cloud: Cloud::default(),
            key: None,
            key_variable: None,
            #[cfg(feature = "replay")]
            cassette: None,
        }
    }

    /// Sets the server, with or without its version segment, in place of any that the vendor's variable names, such as
    /// `ANTHROPIC_BASE_URL`. With either, a key is optional.
    pub fn base_url(self, url: impl AsRef<str>) -> Self {
        self.endpoint(|endpoint| endpoint.base_url(url))
    }

    /// Sets the key, in place of the one in the environment.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        Self { key: Some(key.as_ref().trim().into()), ..self }
    }

    /// Sets the region on Bedrock, or the location on Vertex, in place of the environment's.
    pub fn region(mut self, region: impl Into<String>) -> Self {
        self.cloud.region = Some(region.into());
        self
    }

    /// Sets the project on Vertex, in place of the environment's.
    pub fn project(mut self, project: impl Into<String>) -> Self {
        self.cloud.project = Some(project.into());
        self
    }

    /// Names the model that stands behind a deployment, an ARN or a gateway's alias, as `[PROVIDER/]ID`. Its limits,
    /// abilities and prices then hold. It must be in the catalog.
    pub fn based_on(mut self, model: impl AsRef<str>) -> Self {
        self.cloud.based_on = Some(model.as_ref().trim().to_owned());
        self
    }

    /// See [`Endpoint::idle_timeout`].
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.endpoint(|endpoint| endpoint.idle_timeout(timeout))
    }

    /// See [`Endpoint::streaming`].
    pub fn streaming(self, streaming: bool) -> Self {
        self.endpoint(|endpoint| endpoint.streaming(streaming))
    }

    /// Changes any other setting of the connection, such as extra headers and body fields.
    pub fn endpoint(self, change: impl FnOnce(Endpoint) -> Endpoint) -> Self {
        Self { endpoint: change(self.endpoint), ..self }
    }

    /// See [`RetryPolicy::max_retries`].
    pub fn max_retries(self, retries: u32) -> Self {
        Self { retry: self.retry.max_retries(retries), ..self }
    }

    /// Sets how failed calls are retried.
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, has_backoff: true, ..self }
    }

    /// Sets where the model's limits and prices come from, in place of the built-in catalog.
    pub fn catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// Sets how a server on the Chat Completions protocol departs from the common ground.
    #[cfg(feature = "openai")]
    pub fn quirks(self, quirks: grump_openai::Quirks) -> Self {
        Self { quirks: Some(quirks), ..self }
    }

    /// Makes the provider. It does no I/O.
    pub fn build(self) -> Result<Arc<dyn Provider>, SetupError> {
        let (vendor, model) = self.resolve()?;
        let builder = self.with_environment()?;
        Ok(Arc::new(Retry::new(builder.provider_with_cassette(vendor, model)?, builder.retry)))
    }

    /// Makes an embedder, for an embedding model. It does no I/O.
    pub fn build_embedder(self) -> Result<Arc<dyn Embedder>, SetupError> {
        let (vendor, model) = self.resolve()?;
        let builder = self.with_environment()?;
        Ok(Arc::new(Retry::new(builder.embedder_with_cassette(vendor, model)?, builder.retry)))
    }

    /// What is known of the model, with no need for a key. Of one that is not in the catalog, that is only its name.
    pub fn info(&self) -> Result<ModelInfo, SetupError> {
        self.resolve().map(|(_, model)| model)
    }

    /// The base URL that was set, or else the one in the vendor's variable. With none, the vendor's own server is used.
    ///
    /// It may hold a key. Given to [`base_url`](Self::base_url), it names the same server.
    #[doc(hidden)]
    pub fn resolved_base_url(&self) -> Result<Option<String>, SetupError> {
        let (vendor, _) = self.resolve()?;
        Ok(vendor.with_server(self.endpoint.clone())?.chosen_base_url().map(str::to_owned))
    }

    pub(crate) fn model(self, model: String) -> Self {
        Self { model, cloud: Cloud { based_on: None, ..self.cloud }, ..self }
    }

    /// Fills in what was left to the environment.
    fn with_environment(mut self) -> Result<Self, SetupError> {
        // A recording gains nothing from a wait.
        let backoff = environment::retry_backoff()?.or_else(|| self.is_replaying().then_some(Duration::ZERO));
        if let Some(backoff) = backoff
            && !self.has_backoff
        {
            self.retry = self.retry.backoff(backoff);
        }
        if let Some(variable) = &self.key_variable {
            self.key = self.key.or_else(|| environment::text(variable).map(Into::into));
            self.endpoint = self.endpoint.key_source(variable);
        }
        if let Some(key) = &self.key {
            self.endpoint = self.endpoint.api_key(key.expose_secret());
        }
        Ok(self)
    }

    fn resolve(&self) -> Result<(&'static Vendor, ModelInfo), SetupError> {
        let (vendor, id) = self.split(self.model.trim())?;
        let id = cloud::plain_id(vendor.name(), id);
        let facts = match &self.cloud.based_on {
            Some(base) => Some(self.facts_of_base(vendor, base)?),
            None => self.facts(vendor.name(), id),
        };
        let mut model = facts.unwrap_or_else(|| ModelInfo::new("", ""));
        model.provider = vendor.name().to_owned();
        model.id = id.to_owned();
        Ok((vendor, model))
    }

    fn split<'a>(&self, text: &'a str) -> Result<(&'static Vendor, &'a str), SetupError> {
        let named = text.split_once('/').and_then(|(provider, id)| Some((Vendor::named(provider).ok()?, id)));
        let listed = self.catalog.entries().iter().find(|entry| entry.info.id == text);
        let listed = listed.and_then(|entry| Some((Vendor::named(&entry.info.provider).ok()?, text)));
        let found = (named.filter(|(vendor, _)| vendor.comes_first()))
            .or(listed.filter(|(vendor, _)| named.is_none() || vendor.comes_first()))
            .or(named)
            .or_else(|| Some((Vendor::owning(text)?, text)));
        found.filter(|(_, id)| !id.is_empty()).ok_or_else(|| SetupError::UnknownModel(text.to_owned()))
    }

    fn facts(&self, provider: &str, id: &str) -> Option<ModelInfo> {
        let now = Timestamp::now();
        // A vendor's models are the same on either of its protocols.
        let names = [provider, provider.trim_end_matches("-chat")];
        if let Some(entry) = names.iter().find_map(|provider| self.catalog.find_own(provider, id)) {
            return Some(entry.info_at(now));
        }
        // An ARN ends in the id of its model or inference profile.
        let id = if id.starts_with("arn:") { id.rsplit('/').next()? } else { id };
        let listed = names.iter().find_map(|provider| self.catalog.find(provider, id)).map(|entry| entry.info_at(now));
        let original = cloud::original(provider, id).and_then(|(maker, id)| self.catalog.find(maker, id));
        let Some(mut facts) = original.map(|entry| entry.info_at(now)) else { return listed };
        // A cloud has prices of its own.
        facts.pricing = listed.and_then(|listed| listed.pricing).or(facts.pricing);
        Some(facts)
    }

    fn facts_of_base(&self, vendor: &Vendor, base: &str) -> Result<ModelInfo, SetupError> {
        let base = base.strip_prefix(vendor.name()).and_then(|rest| rest.strip_prefix('/')).unwrap_or(base);
        let elsewhere = || self.split(base).ok().and_then(|(maker, id)| self.facts(maker.name(), id));
        self.facts(vendor.name(), base).or_else(elsewhere).ok_or_else(|| {
            SetupError::InvalidSetting(format!(
                "no model can be based on {base:?}, which is not in the catalog; add it to models.json"
            ))
        })
    }
}
