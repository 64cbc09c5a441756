//! A provider behind a cassette.

use futures::{StreamExt, stream};
use grump_core::{
    ModelInfo, Provider, ProviderError, Request, Response, ResponseStream, Source, StreamEvent, async_trait,
};

use crate::engine::Engine;
use crate::file::{Chunk, End, Take};
use crate::key::Keys;
use crate::mode::CassetteMode;
use crate::tape::Lookup;
use crate::{reply, synth};

#[derive(Debug)]
pub(crate) struct TapedProvider {
    pub(crate) engine: Engine,
    pub(crate) info: ModelInfo,
    pub(crate) live: Option<Box<dyn Provider>>,
}

#[async_trait]
impl Provider for TapedProvider {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        let call = Call { request: request.clone(), model: self.info.clone() };
        if self.engine.mode != CassetteMode::Record {
            return self.engine.off_runtime(move |engine| call.play(engine)).await;
        }
        match self.engine.recorder(self.live.as_ref(), &self.info)?.stream(request).await {
            Ok(live) => Ok(call.record(self.engine.clone(), live)),
            Err(error) => {
                call.save(&self.engine, Take::new(Vec::new(), End::Failed(error.clone()))).await?;
                Err(error)
            }
        }
    }
}

struct Call {
    request: Request,
    model: ModelInfo,
}

impl Call {
    fn lookup<'a>(&self, engine: &'a Engine) -> Lookup<'a> {
        engine.identify(|rules| Keys::of_request(&self.request, &self.model, rules))
    }

    fn play(&self, engine: &Engine) -> Result<ResponseStream, ProviderError> {
        let lookup = self.lookup(engine);
        let (take, source) = match engine.tape.play(&lookup)? {
            Some(played) => {
                let restore = |take| reply::restore(take, lookup.keys.scrubber_for(&played.file_name));
                if let Some(copy) = &engine.tape.copy {
                    let key = &lookup.keys.meaning;
                    copy.keep(&played.file_name, key, |take| reply::scrub(restore(take), &key.scrubber))?;
                }
                (restore(played.take), played.source)
            }
            None => match engine.session()?.map(|session| session.answer(&self.request, &engine.rules)) {
                Some(Ok(response)) => {
                    let is_own = response.message.model.as_ref() == Some(&self.model.name());
                    (reply::as_take(response), if is_own { Source::Exact } else { Source::Borrowed })
                }
                _ if engine.mode == CassetteMode::Synth => {
                    let response = synth::response(&self.request, &lookup.keys.meaning)?;
                    return Ok(response.answered_by(&self.model).into_stream());
                }
                Some(Err(error)) => return Err(error),
                None => return Err(engine.tape.miss(&lookup.keys)),
            },
        };
        Ok(stream::iter(reply::play(take, source, &self.model, self.request.streams_arguments)?).boxed())
    }

    /// Passes `live` on as it is. The take is saved before the last event, after which a reader may stop.
    fn record(self, engine: Engine, mut live: ResponseStream) -> ResponseStream {
        let events = async_stream::stream! {
            let mut chunks = Vec::new();
            let last = loop {
                let event = match live.next().await {
                    Some(Ok(StreamEvent::Done(response))) => break Ok(response.answered_by(&self.model)),
                    Some(Ok(event)) => event,
                    Some(Err(error)) => break Err(error),
                    None => break Err(ProviderError::unfinished()),
                };
                match &event {
                    StreamEvent::Text(text) => chunks.push(Chunk::Text(text.clone())),
                    StreamEvent::Reasoning(text) => chunks.push(Chunk::Reasoning(text.clone())),
                    StreamEvent::ProviderWork(_) => chunks.push(Chunk::ProviderWork),
                    StreamEvent::Retry(_) => chunks.clear(),
                    _ => {}
                }
                yield Ok(event);
            };
            let end = last.clone().map_or_else(End::Broke, End::Reply);
            yield self.save(&engine, Take::new(chunks, end)).await.and(last).map(StreamEvent::Done);
        };
        events.boxed()
    }

    async fn save(self, engine: &Engine, take: Take<Response>) -> Result<(), ProviderError> {
        let save = move |engine: &Engine| {
            let lookup = self.lookup(engine);
            let take = reply::scrub(take, &lookup.keys.meaning.scrubber)?;
            engine.tape.record(lookup, take)
        };
        engine.off_runtime(save).await
    }
}
