//! The flags of every command that calls a model.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use grump::providers::openai::Quirks;
use grump::providers::replay::{Cassette, CassetteMode};
use grump::providers::{Catalog, DEFAULT_MODEL, Profile, ProviderBuilder, Router, TaskKind, Tier, cassette_from_env};
use grump::{AgentBuilder, Effort, Embedder, Provider, Timestamp};

use crate::home;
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
    /// Retries after the first try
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

    /// `--model` comes before any profile.
    fn profile(&self) -> Result<Option<Profile>> {
        Ok(match (&self.model, &self.profile) {
            (Some(_), _) => None,
            (None, Some(name)) => Some(Profile::load(name, &[MAIN])?),
            (None, None) => Profile::from_env(&[MAIN])?,
        })
    }

    fn main(&self, catalog: &Catalog) -> Result<ProviderBuilder> {
        let builder = match self.profile()? {
            Some(profile) => profile.role(MAIN)?,
            None => ProviderBuilder::new(self.model.as_deref().unwrap_or(DEFAULT_MODEL)),
        };
        Ok(self.at_server(builder).catalog(catalog.clone()))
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
            return Ok(Some(self.tuned(light, cassette).build()?));
        }
        let mut is_elsewhere = false;
        let main = main.endpoint(|endpoint| {
            is_elsewhere = endpoint.has_base_url();
            endpoint
        });
        let router = Router::new().catalog(catalog.clone()).account(&vendor, |_| self.tuned(main, cassette))?;
        let is_light = |id: &str| catalog.find(&vendor, id).is_some_and(|entry| entry.tier == Some(Tier::Light));
        let has_light = router.models(TaskKind::Summarize).iter().any(|model| is_light(&model.id));
        Ok((has_light && !is_elsewhere).then(|| router.provider(TaskKind::Summarize)).transpose()?)
    }

    /// An embedding model at the same server.
    pub fn embedder(&self, model: String, cassette: Option<Cassette>) -> Result<Arc<dyn Embedder>> {
        let builder = self.at_server(ProviderBuilder::new(model).catalog(home::catalog()?));
        Ok(self.tuned(builder, cassette).build_embedder()?)
    }

    /// Passes on the flags that shape each request.
    pub fn shape<P: Provider>(&self, agent: AgentBuilder<P>) -> AgentBuilder<P> {
        let agent = self.effort.into_iter().fold(agent, AgentBuilder::effort);
        self.max_output_tokens.into_iter().fold(agent, AgentBuilder::max_output_tokens)
    }

    /// With the flags that say which server is called.
    fn at_server(&self, builder: ProviderBuilder) -> ProviderBuilder {
        let builder =
            self.quirks.as_deref().and_then(Quirks::preset).into_iter().fold(builder, ProviderBuilder::quirks);
        self.base_url.iter().fold(builder, ProviderBuilder::base_url)
    }

    /// With the flags that hold for every model.
    fn tuned(&self, mut builder: ProviderBuilder, cassette: Option<Cassette>) -> ProviderBuilder {
        builder = cassette.into_iter().fold(builder, ProviderBuilder::cassette);
        builder = self.max_retries.into_iter().fold(builder, ProviderBuilder::max_retries);
        builder = self.idle_timeout.into_iter().fold(builder, ProviderBuilder::idle_timeout);
        builder.streaming(!self.no_stream)
    }
}

fn effort(text: &str) -> Result<Effort, serde_json::Error> {
    serde_json::from_value(text.to_lowercase().into())
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above zero")
}
