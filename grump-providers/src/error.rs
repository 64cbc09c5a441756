//! How setting up a provider fails.

use grump_core::ProviderError;

use crate::Vendor;

/// Why a provider cannot be made.
#[derive(Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// This string names no provider and no known model.
    #[error("unknown model {0:?}; write it as PROVIDER/ID, where PROVIDER is one of: {names}", names = Vendor::names())]
    UnknownModel(String),
    /// No provider has this name.
    #[error("unknown provider {0:?}; the providers are: {names}", names = Vendor::names())]
    UnknownProvider(String),
    /// A router has no provider with a model to pick.
    #[error("no model to pick; set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY")]
    NoRoute,
    /// The server was asked about the account, and that failed.
    #[error(transparent)]
    Server(ProviderError),
    /// The provider needs a key, and there is none.
    #[error("no API key for {provider}: set the environment variable {variable}")]
    #[non_exhaustive]
    MissingKey {
        /// The provider's name.
        provider: String,
        /// Where its key is looked for.
        variable: String,
    },
    /// Something is not in this build.
    #[error("{what} needs the Cargo feature {feature:?}, which is off in this build")]
    #[non_exhaustive]
    FeatureOff {
        /// The provider's or the environment variable's name.
        what: &'static str,
        /// The feature that it needs.
        feature: &'static str,
    },
    /// A profile cannot be used, for this reason.
    #[error("the profile cannot be used: {0}")]
    Profile(String),
    /// A setting cannot be used, for this reason.
    #[error("{0}")]
    InvalidSetting(String),
}

// A `main` that returns this prints its `Debug` form, which should say what to do.
impl std::fmt::Debug for SetupError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// For a provider that refuses its settings.
pub(crate) fn refused(error: ProviderError) -> SetupError {
    SetupError::InvalidSetting(error.message().to_owned())
}
