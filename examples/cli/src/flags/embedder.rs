//! The flags that choose an embedder.

use std::sync::Arc;

use anyhow::Result;
use grump::Embedder;
use grump::providers::ProviderBuilder;

use crate::home;

#[derive(clap::Args)]
pub struct EmbedderFlags {
    /// What adds meaning to recall: none, local, or an embedding model
    #[arg(long, value_name = "none|local|PROVIDER/ID", default_value = "none", env = "GRUMP_EMBEDDER", global = true)]
    embedder: String,
    /// The embedding server to call instead of the provider's own, or for `local` the folder that holds the model
    #[arg(long, value_name = "URL|DIR", global = true)]
    embedder_at: Option<String>,
}

impl EmbedderFlags {
    /// `settings` apply to an embedder that is a provider's.
    pub async fn load(
        &self,
        settings: impl FnOnce(ProviderBuilder) -> ProviderBuilder,
    ) -> Result<Option<Arc<dyn Embedder>>> {
        match self.embedder.to_lowercase().as_str() {
            "none" | "" => Ok(None),
            "local" => self.local_embedder().await.map(Some),
            _ => {
                let builder = settings(ProviderBuilder::new(&self.embedder).catalog(home::catalog()?));
                Ok(Some(self.embedder_at.iter().fold(builder, ProviderBuilder::base_url).build_embedder()?))
            }
        }
    }

    #[cfg(feature = "local-embedder")]
    async fn local_embedder(&self) -> Result<Arc<dyn Embedder>> {
        use grump::memory::LocalEmbedder;
        Ok(Arc::new(match &self.embedder_at {
            Some(folder) => LocalEmbedder::from_folder(folder).await?,
            None => LocalEmbedder::from_hub().await?,
        }))
    }

    #[cfg(not(feature = "local-embedder"))]
    async fn local_embedder(&self) -> Result<Arc<dyn Embedder>> {
        anyhow::bail!("this grump has no local embedder; install it with `--features local-embedder`")
    }
}
