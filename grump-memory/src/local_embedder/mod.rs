//! An embedder that runs on this machine.

mod bert;
mod hub;
mod model;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use grump_core::{Embedder, Embeddings, ModelInfo, ProviderError, ProviderErrorKind, TextKind, async_trait};

use model::{FILES, Model, Paths};

/// Enough for the matrix products to be efficient, and little enough that a dropped call soon stops.
const TOKENS_PER_BATCH: usize = 1024;
/// Far more than 512 tokens cover, so the rest of a text need not be tokenized.
const BYTES_READ: usize = 32 * 1024;

/// Embeds English text on this machine's CPU with [e5-small-v2](https://huggingface.co/intfloat/e5-small-v2).
///
/// It needs the `local-embedder` feature. Vectors have 384 dimensions and unit length, and only a text's first 512
/// tokens count. Even unrelated texts have a cosine of about 0.7, so compare cosines with each other rather than with
/// zero. Clones share the model.
///
/// ```no_run
/// # mod grump { pub use {grump_core::*, grump_memory as memory}; }
/// use grump::{Embedder, TextKind};
/// use grump::memory::LocalEmbedder;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let embedder = LocalEmbedder::from_hub().await?;
/// let embeddings = embedder.embed(&["When do we release?".to_owned()], TextKind::Query).await?;
/// assert_eq!(embeddings.vectors[0].len(), 384);
/// # Ok(()) }
/// ```
///
/// It is very slow unoptimised. For debug builds, put this in your workspace's `Cargo.toml`:
///
/// ```toml
/// [profile.dev.package."*"]
/// opt-level = 3
/// ```
#[derive(Clone)]
pub struct LocalEmbedder(Arc<Model>);

impl LocalEmbedder {
    /// Loads the model from the Hugging Face cache, and first downloads it (134 MB) if it is not there.
    ///
    /// `HF_HOME` moves the cache and `HF_ENDPOINT` names a mirror. Once the model is cached, no request is made.
    pub async fn from_hub() -> Result<Self, ProviderError> {
        Self::load(hub::fetch().await?).await
    }

    /// Loads the model from a folder that holds `config.json`, `tokenizer.json` and `model.safetensors`.
    ///
    /// Another BERT model works too, with the same `query: ` and `passage: ` prefixes and mean pooling. It is named
    /// `local/bert-` and a hash of its weights, so that a store does not mix its vectors with another model's.
    pub async fn from_folder(folder: impl AsRef<Path>) -> Result<Self, ProviderError> {
        Self::load(FILES.map(|file| folder.as_ref().join(file))).await
    }

    async fn load(paths: Paths) -> Result<Self, ProviderError> {
        off_runtime(move || Model::load(&paths)).await.map(|model| Self(Arc::new(model)))
    }

    async fn tokenize(&self, texts: &[String], kind: TextKind) -> Result<Vec<Vec<u32>>, ProviderError> {
        let prefix = if kind == TextKind::Query { "query: " } else { "passage: " };
        let texts: Vec<_> =
            texts.iter().map(|text| [prefix, &text[..text.floor_char_boundary(BYTES_READ)]].concat()).collect();
        let model = Arc::clone(&self.0);
        off_runtime(move || {
            let tokens = |text| Ok(model.tokenizer.encode_fast(text, true).map_err(failed)?.get_ids().to_vec());
            texts.into_iter().map(tokens).collect()
        })
        .await
    }
}

#[async_trait]
impl Embedder for LocalEmbedder {
    fn info(&self) -> &ModelInfo {
        &self.0.info
    }

    async fn embed(&self, texts: &[String], kind: TextKind) -> Result<Embeddings, ProviderError> {
        let mut tokenized: Vec<_> = self.tokenize(texts, kind).await?.into_iter().enumerate().collect();
        tokenized.sort_by_key(|(_, tokens)| tokens.len());

        let mut embeddings = Embeddings::new(vec![Vec::new(); texts.len()]);
        embeddings.usage.input = tokenized.iter().map(|(_, tokens)| tokens.len() as u64).sum();
        // Texts of one length need no padding and no attention mask.
        for equally_long in tokenized.chunk_by(|(_, one), (_, other)| one.len() == other.len()) {
            for batch in equally_long.chunks(TOKENS_PER_BATCH / equally_long[0].1.len().max(1)) {
                let (places, tokens): (Vec<usize>, Vec<_>) = batch.iter().cloned().unzip();
                let model = Arc::clone(&self.0);
                let vectors = off_runtime(move || model.bert.embed(tokens).map_err(failed)).await?;
                for (place, vector) in places.into_iter().zip(vectors) {
                    embeddings.vectors[place] = vector;
                }
            }
        }
        Ok(embeddings)
    }
}

impl fmt::Debug for LocalEmbedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LocalEmbedder({})", self.0.info.name())
    }
}

async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ProviderError> + Send + 'static,
) -> Result<T, ProviderError> {
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

fn failed(cause: impl fmt::Display) -> ProviderError {
    let message = format!("the local embedder stopped: {cause}; check that the model's files belong together");
    ProviderError::new(ProviderErrorKind::Local, message)
}
