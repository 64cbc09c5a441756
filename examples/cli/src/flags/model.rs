//! The flags of every command that calls a model.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Args, FromArgMatches};
use grump::providers::openai::Quirks;
use grump::providers::replay::{Cassette, CassetteMode};
use grump::providers::{Catalog, DEFAULT_MODEL, Profile, ProviderBuilder, Router, TaskKind, Tier, cassette_from_env};
use grump::{AgentBuilder, Effort, Embedder, ModelInfo, Provider, Timestamp};

use crate::flags::extras::ExtraFlags;
use crate::flags::remembered::{Address, RememberedModel};
use crate::home;
use crate::status::UsageError;
use crate::terminal::output;

const MAIN: &str = "main";
const LIGHT: &str = "light";

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The model, such as `ollama/qwen3`. By default it is the profile's, or else `claude-opus-4-8`
    #[arg(long, value_name = "[PROVIDER/]ID")]
    pub model: Option<String>,
    /// A file that maps roles to models: a path, a name in $GRUMP_HOME/profiles, or `claude_cli`. Also GRUMP_PROFILE
    #[arg(long, value_name = "NAME")]
    pub profile: Option<PathBuf>,
    /// The server to call instead of the provider's own. With it, a key is optional
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The model that stands behind a deployment or an ARN, for its limits and prices
    #[arg(long, value_name = "[PROVIDER/]ID")]
    based_on: Option<String>,
    #[command(flatten)]
    extras: ExtraFlags,
    /// Have Claude keep its prompt cache for an hour, not five minutes. Writing to it costs more
    #[arg(long)]
    one_hour_cache: bool,
    /// Retries after the first try. By default 4, and a busy server is waited for up to five minutes
    #[arg(long, value_name = "N")]
    max_retries: Option<u32>,
    /// How long a reply may make no progress
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    idle_timeout: Option<Duration>,
    /// Ask the server for one whole reply
    #[arg(long)]
    pub no_stream: bool,
    /// How hard the model thinks: none, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL", value_parser = effort)]
    pub effort: Option<Effort>,
    /// The most tokens in one reply
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_output_tokens: Option<u32>,
    /// Which kind of server `openai-chat` is talking to
    #[arg(long, value_name = "SERVER", value_parser = PossibleValuesParser::new(Quirks::preset_names()))]
    quirks: Option<String>,
    /// A folder of recordings to use in place of the model. Also GRUMP_CASSETTE_DIR
    #[arg(long, value_name = "DIR")]
    cassette: Option<PathBuf>,
    /// Call the model and save, replay (the default), or replay and make up what is missing. Also GRUMP_CASSETTE_MODE
    #[arg(long, value_name = "record|replay|synth")]
    cassette_mode: Option<CassetteMode>,
}

impl ModelFlags {
    /// The cassette, if there is one, for a run in `workspace`.
    pub fn cassette(&self, workspace: &Path) -> Result<Option<Cassette>> {
        Ok(cassette_from_env(self.cassette.clone(), self.cassette_mode)?.map(|cassette| cassette.workspace(workspace)))
    }

    pub fn to_remember(&self) -> Result<RememberedModel> {
        let profile = self.profile()?.and_then(|profile| Some(profile.origin()?.to_string_lossy().into_owned()));
        Ok(RememberedModel {
            name: self.info()?.name(),
            profile,
            base_url: self.base_url.as_deref().map(Address::of_url),
            has_own_server: self.has_own_server()?,
            based_on: self.based_on.clone(),
            quirks: self.quirks.clone(),
            effort: self.effort,
            max_output_tokens: self.max_output_tokens,
            no_stream: self.no_stream,
            one_hour_cache: self.one_hour_cache,
            extras: self.extras.to_remember(),
        })
    }

    /// Fills in what no flag says. The server is kept for any model of the same provider.
    pub fn fill_from(&mut self, earlier: RememberedModel) -> Result<()> {
        let is_model_named = self.names_a_model();
        if !is_model_named {
            match earlier.profile {
                Some(profile) => self.profile = Some(profile.into()),
                None => self.model = Some(earlier.name.clone()),
            }
            self.effort = self.effort.or(earlier.effort);
            self.max_output_tokens = self.max_output_tokens.or(earlier.max_output_tokens);
        }
        if self.info()?.name() == earlier.name {
            self.based_on = self.based_on.take().or(earlier.based_on);
        }
        if self.info()?.provider != provider_of(&earlier.name) {
            if is_model_named {
                return Ok(());
            }
            let problem = format!(
                "this session ran on {:?}, and its profile now names another provider; give --model or --profile",
                earlier.name
            );
            return Err(UsageError(problem).into());
        }
        self.extras.check_given_again(earlier.extras)?;
        self.no_stream |= earlier.no_stream;
        self.one_hour_cache |= earlier.one_hour_cache;
        self.quirks = self.quirks.take().or(earlier.quirks);
        let names_a_server = self.base_url.is_some() || is_model_named && self.has_own_server()?;
        if names_a_server {
            return Ok(());
        }
        let is_withheld = matches!(earlier.base_url, Some(Address::Withheld));
        if let Some(Address::Kept(url)) = earlier.base_url {
            check_variable_agrees(&earlier.name, &url)?;
            self.base_url = Some(url);
        }
        if is_withheld || earlier.has_own_server && !self.has_own_server()? {
            let problem = "this session ran on a server whose URL it did not store, since that may hold a key; \
                give --base-url again, or --forget-flags to use the provider's own";
            return Err(UsageError(problem.to_owned()).into());
        }
        Ok(())
    }

    /// These flags for the model `name`, in place of `present`. Their server and headers go only with a model of the
    /// same provider.
    pub fn switched_to(&self, name: &str, present: &Self) -> Result<Self> {
        if name.contains(char::is_whitespace) {
            return Err(UsageError("a model's name is one word, such as ollama/qwen3".to_owned()).into());
        }
        // A server of one's own has models that no catalog knows, and may have any vendor's.
        let is_at_present_server = present.base_url.is_some() && !name.contains('/');
        let name = if is_at_present_server { format!("{}/{name}", present.info()?.provider) } else { name.to_owned() };
        let next = Self { model: Some(name), profile: None, based_on: None, ..self.clone() };
        if next.info()?.provider != self.info()?.provider {
            return Ok(Self { base_url: None, quirks: None, extras: no_extras()?, ..next });
        }
        if self.has_own_server()? && !next.has_own_server()? {
            let problem = "the profile names this provider's server, which a model's name alone would leave; \
                start again with --model and --base-url, or with another --profile";
            return Err(UsageError(problem.to_owned()).into());
        }
        Ok(next)
    }

    /// For a session that kept no flags, and so no server: its history must not go to another provider unasked.
    pub fn stay_with_provider_of(&mut self, model: &str) -> Result<()> {
        let is_recorded = cassette_from_env(self.cassette.clone(), self.cassette_mode)?.is_some();
        if self.names_a_model() || is_recorded || self.info()?.provider == provider_of(model) {
            return Ok(());
        }
        if self.base_url.is_none() {
            let problem = format!("this session ran on {model:?}; give --model, and --base-url if it had one");
            return Err(UsageError(problem).into());
        }
        self.model = Some(model.to_owned());
        Ok(())
    }

    /// Whether the main model is called anywhere but at its provider's own server.
    fn has_own_server(&self) -> Result<bool> {
        Ok(self.main(&home::catalog()?)?.resolved_base_url()?.is_some())
    }

    fn names_a_model(&self) -> bool {
        self.model.is_some() || self.profile.is_some()
    }

    fn info(&self) -> Result<ModelInfo> {
        Ok(self.main(&home::catalog()?)?.info()?)
    }

    /// `--model` comes before any profile.
    fn profile(&self) -> Result<Option<Profile>> {
        Ok(match (&self.model, &self.profile) {
            (Some(_), _) => None,
            (None, Some(name)) => Some(Profile::load(name, &[MAIN])?),
            (None, None) => Profile::from_env(&[MAIN])?,
        })
    }

    fn main(&self, catalog: &Catalog) -> Result<ProviderBuilder> {
        let mut builder = match self.profile()? {
            Some(profile) => profile.role(MAIN)?,
            None => ProviderBuilder::new(self.model.as_deref().unwrap_or(DEFAULT_MODEL)),
        };
        if let Some(base) = &self.based_on {
            builder = builder.based_on(base);
        }
        self.with_extras(self.at_server(builder).catalog(catalog.clone()))
    }

    pub fn provider(&self, cassette: Option<Cassette>) -> Result<Arc<dyn Provider>> {
        if self.model.is_some() && self.profile.is_some() {
            output::warning(format_args!("--model is given, so nothing in --profile is used"));
        }
        let catalog = home::catalog()?;
        let builder = self.main(&catalog)?;
        let model = builder.info()?;
        if let Some(entry) = catalog.find(&model.provider, &model.id).filter(|entry| entry.is_retired(Timestamp::now()))
        {
            let advice = entry.replacement.as_deref().unwrap_or("one from `grump models`");
            output::warning(format_args!("{} is retired; use {advice}", model.id));
        }
        Ok(self.tuned(builder, cassette).build()?)
    }

    /// The model for summaries, unless that is left to the main one.
    pub fn summarizer(&self, cassette: Option<Cassette>) -> Result<Option<Arc<dyn Provider>>> {
        let catalog = home::catalog()?;
        let main = self.main(&catalog)?;
        let vendor = main.info()?.provider;
        if let Some(light) = self.profile()?.and_then(|profile| profile.role(LIGHT).ok()) {
            let light = light.catalog(catalog);
            // Another provider's key must not go to the main model's server.
            let light = if light.info()?.provider == vendor { self.at_server(light) } else { light };
            let light = self.with_extras_if_beside(&main, light)?;
            return Ok(Some(self.tuned(light, cassette).build()?));
        }
        let is_elsewhere = self.has_own_server()?;
        let router = Router::new().catalog(catalog.clone()).account(&vendor, |_| self.tuned(main, cassette))?;
        let is_light = |id: &str| catalog.find(&vendor, id).is_some_and(|entry| entry.tier == Some(Tier::Light));
        let has_light = router.models(TaskKind::Summarize).iter().any(|model| is_light(&model.id));
        Ok((has_light && !is_elsewhere).then(|| router.provider(TaskKind::Summarize)).transpose()?)
    }

    /// An embedding model at the same server.
    pub fn embedder(&self, model: String, cassette: Option<Cassette>) -> Result<Arc<dyn Embedder>> {
        let catalog = home::catalog()?;
        let main = self.main(&catalog)?;
        let builder =
            self.with_extras_if_beside(&main, self.at_server(ProviderBuilder::new(model).catalog(catalog)))?;
        Ok(self.tuned(builder, cassette).build_embedder()?)
    }

    /// Passes on the flags that shape each request.
    pub fn shape<P: Provider>(&self, mut agent: AgentBuilder<P>) -> AgentBuilder<P> {
        if let Some(effort) = self.effort {
            agent = agent.effort(effort);
        }
        if let Some(tokens) = self.max_output_tokens {
            agent = agent.max_output_tokens(tokens);
        }
        agent
    }

    /// With the flags that say which server is called.
    fn at_server(&self, mut builder: ProviderBuilder) -> ProviderBuilder {
        if let Some(quirks) = self.quirks.as_deref().and_then(Quirks::preset) {
            builder = builder.quirks(quirks);
        }
        if let Some(url) = &self.base_url {
            builder = builder.base_url(url);
        }
        builder
    }

    fn with_extras(&self, builder: ProviderBuilder) -> Result<ProviderBuilder> {
        let extras = self.extras.parse()?;
        Ok(builder.endpoint(|endpoint| extras.apply(endpoint)))
    }

    /// A header may be a key, so it goes only to the main model's server.
    fn with_extras_if_beside(&self, main: &ProviderBuilder, other: ProviderBuilder) -> Result<ProviderBuilder> {
        let is_same_server = match (main.resolved_base_url()?, other.resolved_base_url()?) {
            (None, None) => main.info()?.provider == other.info()?.provider,
            (main_url, other_url) => main_url == other_url,
        };
        if is_same_server { self.with_extras(other) } else { Ok(other) }
    }

    /// With the flags that hold for every model.
    fn tuned(&self, builder: ProviderBuilder, cassette: Option<Cassette>) -> ProviderBuilder {
        let mut builder = through(cassette, builder);
        if let Some(retries) = self.max_retries {
            builder = builder.max_retries(retries);
        }
        if let Some(timeout) = self.idle_timeout {
            builder = builder.idle_timeout(timeout);
        }
        if self.one_hour_cache {
            builder = builder.endpoint(|endpoint| endpoint.one_hour_cache(true));
        }
        builder.streaming(!self.no_stream)
    }
}

pub fn through(cassette: Option<Cassette>, builder: ProviderBuilder) -> ProviderBuilder {
    match cassette {
        Some(cassette) => builder.cassette(cassette),
        None => builder,
    }
}

fn no_extras() -> Result<ExtraFlags, clap::Error> {
    let parser = ExtraFlags::augment_args(clap::Command::new("grump"));
    ExtraFlags::from_arg_matches(&parser.try_get_matches_from(["grump"])?)
}

/// Refuses a remembered server while the vendor's variable names another, since the environment's key is then that one's.
fn check_variable_agrees(model: &str, remembered: &str) -> Result<()> {
    let named = ProviderBuilder::new(model).resolved_base_url()?;
    if named.is_none_or(|named| origin(&named) == origin(remembered)) {
        return Ok(());
    }
    // The other address is not quoted, since it may hold a key.
    let problem = format!(
        "this session ran on {remembered:?}, and the environment now names another server, whose key would go there; \
        give --base-url, or --forget-flags to use the environment's"
    );
    Err(UsageError(problem).into())
}

/// A URL's scheme, host and port.
fn origin(url: &str) -> String {
    let parts: Vec<_> = url.trim().split(['/', '?', '#']).take(3).collect();
    parts.join("/").to_ascii_lowercase()
}

fn provider_of(model: &str) -> &str {
    model.split_once('/').map_or(model, |(provider, _)| provider)
}

fn effort(text: &str) -> Result<Effort, serde_json::Error> {
    serde_json::from_value(text.to_lowercase().into())
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above zero")
}
