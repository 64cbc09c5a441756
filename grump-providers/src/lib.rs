//! Model providers for grump, by name.
//!
//! [`provider`] turns a model string into a provider with its key from the environment and with retries.
//! [`ProviderBuilder`] does the same with settings, and a [`Router`] picks the model for you.

mod builder;
mod catalog;
mod cloud;
mod environment;
mod error;
mod fallback;
mod price_list;
#[cfg(feature = "profiles")]
mod profile;
mod rate_limit;
#[cfg(feature = "replay")]
mod recording;
mod retry;
mod retry_policy;
mod router;
#[cfg(not(feature = "replay"))]
mod unrecorded;
mod vendor;

#[cfg(feature = "anthropic")]
#[doc(inline)]
pub use grump_anthropic as anthropic;
#[cfg(feature = "bedrock")]
#[doc(inline)]
pub use grump_bedrock as bedrock;
#[cfg(feature = "claude-cli")]
#[doc(inline)]
pub use grump_claude_cli as claude_cli;
#[cfg(feature = "google")]
#[doc(inline)]
pub use grump_google as google;
#[doc(inline)]
pub use grump_http as http;
pub use grump_http::Endpoint;
#[cfg(feature = "openai")]
#[doc(inline)]
pub use grump_openai as openai;
#[cfg(feature = "replay")]
#[doc(inline)]
pub use grump_replay as replay;

pub use builder::{DEFAULT_MODEL, ProviderBuilder, provider, provider_from_env};
pub use catalog::{Catalog, CatalogEntry, CatalogError, PriceChange};
#[cfg(feature = "profiles")]
pub use environment::data_folder;
pub use environment::variables;
#[cfg(feature = "replay")]
pub use environment::{cassette_from_env, cassette_mode_from_env};
pub use error::SetupError;
pub use fallback::Fallback;
#[cfg(feature = "profiles")]
pub use profile::Profile;
pub use rate_limit::RateLimit;
pub use retry::Retry;
pub use retry_policy::RetryPolicy;
pub use router::{Router, TaskKind, Tier};
pub use vendor::Vendor;
