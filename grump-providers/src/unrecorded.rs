//! Stands in for the cassette in a build without the `replay` feature.

use std::sync::Arc;

use grump_core::{Embedder, ModelInfo, Provider};

use crate::environment::{path, variables};
use crate::{ProviderBuilder, SetupError, Vendor};

impl ProviderBuilder {
    pub(crate) fn is_replaying(&self) -> bool {
        false
    }

    pub(crate) fn provider_with_cassette(
        &self,
        vendor: &Vendor,
        model: ModelInfo,
    ) -> Result<Arc<dyn Provider>, SetupError> {
        refuse_cassette().and_then(|()| {
            vendor.provider(model, self.endpoint.clone(), self.quirks.iter().next().cloned(), &self.cloud)
        })
    }

    pub(crate) fn embedder_with_cassette(
        &self,
        vendor: &Vendor,
        model: ModelInfo,
    ) -> Result<Arc<dyn Embedder>, SetupError> {
        refuse_cassette().and_then(|()| vendor.embedder(model, self.endpoint.clone()))
    }
}

/// A program that was meant to replay must not call a model instead.
fn refuse_cassette() -> Result<(), SetupError> {
    match [variables::CASSETTE_DIR, variables::CASSETTE_MODE].into_iter().find(|variable| path(variable).is_some()) {
        Some(what) => Err(SetupError::FeatureOff { what, feature: "replay" }),
        None => Ok(()),
    }
}
