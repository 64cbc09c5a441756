//! An embedder behind a cassette.

use grump_core::{Embedder, Embeddings, ModelInfo, ProviderError, Source, TextKind, async_trait};

use crate::file::{End, Take};
use crate::key::Key;
use crate::{Cassette, CassetteMode, failure, local, synth};

const MAX_DIMENSIONS: u32 = 65_536;

#[derive(Debug)]
pub(crate) struct TapedEmbedder {
    pub(crate) cassette: Cassette,
    pub(crate) info: ModelInfo,
    pub(crate) live: Option<Box<dyn Embedder>>,
}

#[async_trait]
impl Embedder for TapedEmbedder {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn embed(&self, texts: &[String], kind: TextKind) -> Result<Embeddings, ProviderError> {
        let live = match self.cassette.mode() {
            CassetteMode::Record => {
                Some(self.cassette.recorder(self.live.as_ref(), &self.info)?.embed(texts, kind).await)
            }
            _ => None,
        };
        let (texts, model) = (texts.to_vec(), self.info.clone());
        let answer = move |cassette: &Cassette| {
            let (key, scrubber) = cassette.identify(None, |scrubber| Key::of_texts(&texts, kind, &model, scrubber));
            let Some(result) = live else { return play(cassette, &key, &texts, &model) };
            let end = result.as_ref().map_or_else(|error| End::Failed(failure::scrub(error, &scrubber)), End::Reply);
            cassette.tape.record(key, Take { chunks: Vec::new(), end })?;
            result
        };
        self.cassette.off_runtime(answer).await
    }
}

fn play(cassette: &Cassette, key: &Key, texts: &[String], model: &ModelInfo) -> Result<Embeddings, ProviderError> {
    match cassette.tape.play::<Embeddings>(key)?.map(|(take, source)| (take.end, source)) {
        Some((End::Reply(mut embeddings), source)) => {
            if source == Source::Borrowed
                && let Some(length) = dimensions(model)?
            {
                // A damaged file may hold any number of vectors.
                embeddings.vectors.iter_mut().take(texts.len()).for_each(|vector| vector.resize(length as usize, 0.0));
            }
            embeddings.source = embeddings.source.max(source);
            Ok(embeddings)
        }
        Some((End::Failed(error) | End::Broke(error), _)) => Err(error),
        None if cassette.mode() == CassetteMode::Synth => Ok(synth::embeddings(texts, dimensions(model)?)),
        None => Err(cassette.tape.miss(key)),
    }
}

/// The length to make vectors, if the model gives one.
fn dimensions(model: &ModelInfo) -> Result<Option<u32>, ProviderError> {
    match model.dimensions {
        Some(length) if length > MAX_DIMENSIONS => {
            Err(local(format!("{} has {length} dimensions, over the limit of {MAX_DIMENSIONS}", model.name())))
        }
        length => Ok(length),
    }
}
