//! An embedder behind a cassette.

use grump_core::{Embedder, Embeddings, ModelInfo, ProviderError, Source, TextKind, async_trait};

use crate::engine::Engine;
use crate::error::local;
use crate::file::{End, Take};
use crate::key::Keys;
use crate::mode::CassetteMode;
use crate::tape::Lookup;
use crate::{failure, synth};

const MAX_DIMENSIONS: u32 = 65_536;

#[derive(Debug)]
pub(crate) struct TapedEmbedder {
    pub(crate) engine: Engine,
    pub(crate) info: ModelInfo,
    pub(crate) live: Option<Box<dyn Embedder>>,
}

#[async_trait]
impl Embedder for TapedEmbedder {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn embed(&self, texts: &[String], kind: TextKind) -> Result<Embeddings, ProviderError> {
        let live = match self.engine.mode {
            CassetteMode::Record => {
                Some(self.engine.recorder(self.live.as_ref(), &self.info)?.embed(texts, kind).await)
            }
            _ => None,
        };
        let texts = texts.to_vec();
        let model = self.info.clone();
        let answer = move |engine: &Engine| {
            let lookup = engine.identify(|rules| Keys::of_texts(&texts, kind, &model, rules));
            let Some(result) = live else { return play(engine, &lookup, &texts, &model) };
            let scrubber = &lookup.keys.meaning.scrubber;
            let end = result.as_ref().map_or_else(|error| End::Failed(failure::scrub(error, scrubber)), End::Reply);
            engine.tape.record(lookup, Take::new(Vec::new(), end))?;
            result
        };
        self.engine.off_runtime(answer).await
    }
}

fn play(
    engine: &Engine,
    lookup: &Lookup<'_>,
    texts: &[String],
    model: &ModelInfo,
) -> Result<Embeddings, ProviderError> {
    let played = engine.tape.play::<Embeddings>(lookup)?;
    if let Some((copy, played)) = engine.tape.copy.as_ref().zip(played.as_ref()) {
        copy.keep::<Embeddings>(&played.file_name, &lookup.keys.meaning, Ok)?;
    }
    match played.map(|played| (played.take.end, played.source)) {
        Some((End::Reply(mut embeddings), source)) => {
            if source == Source::Borrowed
                && let Some(length) = dimensions(model)?
            {
                // A damaged file may hold any number of vectors.
                for vector in embeddings.vectors.iter_mut().take(texts.len()) {
                    vector.resize(length as usize, 0.0);
                }
            }
            embeddings.source = embeddings.source.max(source);
            Ok(embeddings)
        }
        Some((End::Failed(error) | End::Broke(error), _)) => Err(error),
        None if engine.mode == CassetteMode::Synth => Ok(synth::embeddings(texts, dimensions(model)?)),
        None => Err(engine.tape.miss(&lookup.keys)),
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
