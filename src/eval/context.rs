//! What an eval's function is given.

use std::sync::Arc;

use grump_core::Provider;
use grump_providers::replay::Cassette;
use grump_providers::{ProviderBuilder, SetupError};

use super::Case;
use super::meter::{Meter, Metered};

/// What an eval's function is given for one attempt at one case.
#[derive(Debug)]
#[non_exhaustive]
pub struct CaseContext<'a> {
    /// The case.
    pub case: &'a Case,
    /// Which attempt at it this is, from 1.
    pub repeat: u32,
    pub(super) cassette: Option<Cassette>,
    pub(super) meter: Arc<Meter>,
}

impl CaseContext<'_> {
    /// A model through this attempt's own cassette, if the eval has any, and under its cost limit. Build the agent on this.
    /// A replay needs no key.
    pub fn model(&self, model: &ProviderBuilder) -> Result<Arc<dyn Provider>, SetupError> {
        let mut model = model.clone();
        if let Some(cassette) = &self.cassette {
            model = model.cassette(cassette.clone());
        }
        Ok(Arc::new(Metered { provider: model.build()?, meter: self.meter.clone() }))
    }

    /// The same as [`model`](Self::model), for a provider of your own.
    pub fn model_on(&self, provider: impl Provider + 'static) -> Arc<dyn Provider> {
        let provider: Arc<dyn Provider> = match &self.cassette {
            Some(cassette) => Arc::new(cassette.wrap(provider)),
            None => Arc::new(provider),
        };
        Arc::new(Metered { provider, meter: self.meter.clone() })
    }

    /// The same attempt for a judge, whose calls are not the agent's.
    pub(super) fn for_judge(&self) -> Self {
        Self { cassette: self.cassette.clone(), meter: Meter::new(self.meter.purse.clone()), ..*self }
    }
}
