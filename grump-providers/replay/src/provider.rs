//! A provider behind a cassette.

use futures::{StreamExt, stream};
use grump_core::{ModelInfo, Provider, ProviderError, Request, Response, ResponseStream, StreamEvent, async_trait};

use crate::file::{Chunk, End, Take};
use crate::key::Key;
use crate::scrub::Scrubber;
use crate::{Cassette, CassetteMode, reply, synth};

#[derive(Debug)]
pub(crate) struct TapedProvider {
    pub(crate) cassette: Cassette,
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
        if self.cassette.mode() != CassetteMode::Record {
            return self.cassette.off_runtime(move |cassette| call.play(cassette)).await;
        }
        match self.cassette.recorder(self.live.as_ref(), &self.info)?.stream(request).await {
            Ok(live) => Ok(call.record(self.cassette.clone(), live)),
            Err(error) => {
                call.save(&self.cassette, Take { chunks: Vec::new(), end: End::Failed(error.clone()) }).await?;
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
    fn prepare(&self, cassette: &Cassette) -> (Key, Scrubber) {
        cassette.identify(Some(&self.request), |scrubber| Key::of_request(&self.request, &self.model, scrubber))
    }

    fn play(&self, cassette: &Cassette) -> Result<ResponseStream, ProviderError> {
        let (key, scrubber) = self.prepare(cassette);
        match cassette.tape.play(&key)? {
            Some((take, source)) => Ok(stream::iter(reply::play(take, source, &self.model, &scrubber)?).boxed()),
            None if cassette.mode() == CassetteMode::Synth => {
                Ok(synth::response(&self.request, &key)?.answered_by(&self.model).into_stream())
            }
            None => Err(cassette.tape.miss(&key)),
        }
    }

    /// Passes `live` on as it is. The take is saved before the last event, after which a reader may stop.
    fn record(self, cassette: Cassette, mut live: ResponseStream) -> ResponseStream {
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
                    StreamEvent::Retry(_) => chunks.clear(),
                    _ => {}
                }
                yield Ok(event);
            };
            let end = last.clone().map_or_else(End::Broke, End::Reply);
            yield self.save(&cassette, Take { chunks, end }).await.and(last).map(StreamEvent::Done);
        };
        events.boxed()
    }

    async fn save(self, cassette: &Cassette, take: Take<Response>) -> Result<(), ProviderError> {
        let save = move |cassette: &Cassette| {
            let (key, scrubber) = self.prepare(cassette);
            cassette.tape.record(key, reply::scrub(take, &scrubber)?)
        };
        cassette.off_runtime(save).await
    }
}
