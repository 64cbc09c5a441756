//! Puts a cassette between a builder and its vendor. Unless that records, the vendor is never even set up.

use std::sync::Arc;

use grump_core::{Embedder, ModelInfo, Provider};
use grump_replay::{Cassette, CassetteMode};
use secrecy::ExposeSecret;

use crate::{ProviderBuilder, SetupError, Vendor, cassette_from_env};

impl ProviderBuilder {
    /// Records or replays through `cassette`, in place of any that the environment names. Only recording needs a key.
    pub fn cassette(mut self, cassette: Cassette) -> Self {
        self.cassette = Some(cassette);
        self
    }

    pub(crate) fn provider_with_cassette(
        &self,
        vendor: &Vendor,
        model: ModelInfo,
    ) -> Result<Arc<dyn Provider>, SetupError> {
        let live = || vendor.provider(model.clone(), self.endpoint.clone(), self.quirks.clone(), &self.cloud);
        Ok(match self.chosen_cassette()? {
            None => live()?,
            Some(cassette) if cassette.mode() == CassetteMode::Record => Arc::new(cassette.wrap(live()?)),
            Some(cassette) => Arc::new(cassette.player(model)),
        })
    }

    pub(crate) fn embedder_with_cassette(
        &self,
        vendor: &Vendor,
        model: ModelInfo,
    ) -> Result<Arc<dyn Embedder>, SetupError> {
        let live = || vendor.embedder(model.clone(), self.endpoint.clone());
        Ok(match self.chosen_cassette()? {
            None => live()?,
            Some(cassette) if cassette.mode() == CassetteMode::Record => Arc::new(cassette.wrap_embedder(live()?)),
            Some(cassette) => Arc::new(cassette.embedder_player(model)),
        })
    }

    pub(crate) fn is_replaying(&self) -> bool {
        self.chosen_cassette()
            .is_ok_and(|chosen| chosen.is_some_and(|cassette| cassette.mode() != CassetteMode::Record))
    }

    fn chosen_cassette(&self) -> Result<Option<Cassette>, SetupError> {
        let mut cassette = match &self.cassette {
            Some(cassette) => cassette.clone(),
            None => {
                let Some(cassette) = cassette_from_env(None, None)? else { return Ok(None) };
                match std::env::current_dir() {
                    Ok(folder) => cassette.workspace(folder),
                    Err(_) => cassette,
                }
            }
        };
        // A key can turn up in a file that the agent reads. A short one is a placeholder, and may be an ordinary word.
        let in_environment = Vendor::all().flat_map(Vendor::keys).map(|(_, key)| key);
        let keys = in_environment.chain(self.key.iter().map(|key| key.expose_secret().to_owned()));
        for key in keys.filter(|key| key.len() >= 12) {
            cassette = cassette.secret(key);
        }
        Ok(Some(cassette))
    }
}
