//! Turning text into vectors.

use async_trait::async_trait;
use auto_impl::auto_impl;
use serde::{Deserialize, Serialize};

use crate::{ModelInfo, ProviderError, Source, Usage};

/// A model that turns texts into vectors, so that those with like meanings lie close together.
///
/// ```
/// # use grump_core as grump;
/// use grump::{Embedder, Embeddings, ModelInfo, ProviderError, TextKind, async_trait};
///
/// struct Lengths(ModelInfo);
///
/// #[async_trait]
/// impl Embedder for Lengths {
///     fn info(&self) -> &ModelInfo {
///         &self.0
///     }
///
///     async fn embed(&self, texts: &[String], _kind: TextKind) -> Result<Embeddings, ProviderError> {
///         Ok(Embeddings::new(texts.iter().map(|text| vec![1.0, text.len() as f32]).collect()))
///     }
/// }
/// ```
#[async_trait]
#[auto_impl(Arc, Box)]
pub trait Embedder: Send + Sync {
    /// The model, with its [`dimensions`](ModelInfo::dimensions) if they are known. Vectors from different
    /// [names](ModelInfo::name) cannot be compared.
    fn info(&self) -> &ModelInfo;

    /// One vector for each text, in order. There may be any number of texts: the embedder does its own batching.
    async fn embed(&self, texts: &[String], kind: TextKind) -> Result<Embeddings, ProviderError>;
}

impl std::fmt::Debug for dyn Embedder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Embedder({})", self.info().name())
    }
}

/// Which side of a search a text is on. Many models embed the two differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TextKind {
    /// It is what is asked.
    Query,
    /// It is what is stored and found.
    Document,
}

/// What an [`Embedder`] gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Embeddings {
    /// One vector for each text, as the model gave it, so not always of unit length.
    pub vectors: Vec<Vec<f32>>,
    /// The tokens that they took.
    pub usage: Usage,
    /// Whether a model gave them just now.
    #[serde(default)]
    pub source: Source,
}

impl Embeddings {
    /// These vectors, with no usage.
    pub fn new(vectors: Vec<Vec<f32>>) -> Self {
        Self { vectors, ..Self::default() }
    }
}
