//! Trying a failed call again.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::Stream;
use futures::future::BoxFuture;
use grump_core::{
    Embedder, Embeddings, ModelInfo, Provider, ProviderError, ProviderErrorKind, Request, ResponseStream, RetryNotice,
    StreamEvent, TextKind, async_trait,
};

use crate::RetryPolicy;
use crate::retry_policy::{Tries, Wait};

/// So that one failure late in a long job does not pay for all of it again.
const TEXTS_PER_TRY: usize = 2048;
/// About one request's worth, so that a job gets on under a rate limit that a whole group would always meet.
const TEXTS_AFTER_FAILURE: usize = 32;

/// Retries a provider's or an embedder's failed calls, including those that fail in mid-stream.
///
/// Each retry is announced by a [`StreamEvent::Retry`] before its wait. Dropping the stream ends the wait.
#[derive(Debug)]
pub struct Retry<P> {
    inner: Arc<P>,
    policy: RetryPolicy,
}

impl<P> Retry<P> {
    /// Wraps `inner`.
    pub fn new(inner: P, policy: RetryPolicy) -> Self {
        Self { inner: Arc::new(inner), policy }
    }
}

#[async_trait]
impl<P: Provider + 'static> Provider for Retry<P> {
    fn info(&self) -> &ModelInfo {
        self.inner.info()
    }

    async fn stream(&self, request: &Request) -> Result<ResponseStream, ProviderError> {
        let inner = self.inner.clone();
        let mut tries = Tries::new(&self.policy);
        Ok(attempts(request.clone(), inner.clone(), move |error| Some((inner.clone() as _, tries.fail(error)?))))
    }
}

#[async_trait]
impl<E: Embedder> Embedder for Retry<E> {
    fn info(&self) -> &ModelInfo {
        self.inner.info()
    }

    async fn embed(&self, texts: &[String], kind: TextKind) -> Result<Embeddings, ProviderError> {
        let mut all = Embeddings::default();
        let mut done = 0;
        let mut size = TEXTS_PER_TRY;
        let mut tries = Tries::new(&self.policy);
        while done < texts.len() {
            let group = &texts[done..texts.len().min(done + size)];
            match self.inner.embed(group, kind).await {
                Ok(embeddings) => {
                    all.vectors.extend(embeddings.vectors);
                    all.usage += embeddings.usage;
                    all.source = all.source.max(embeddings.source);
                    done += group.len();
                    size = TEXTS_PER_TRY.min(size * 2);
                    tries = Tries::new(&self.policy);
                }
                Err(error) => {
                    let wait = tries.fail(&error).ok_or_else(|| counted_from(done, error))?;
                    tokio::time::sleep(wait.delay).await;
                    size = TEXTS_AFTER_FAILURE;
                }
            }
        }
        if all.vectors.windows(2).any(|pair| pair[0].len() != pair[1].len()) {
            return Err(ProviderError::new(ProviderErrorKind::InvalidResponse, "the vectors are of different lengths"));
        }
        Ok(all)
    }
}

/// An embedder numbers texts within the group that it was given.
fn counted_from(skipped: usize, error: ProviderError) -> ProviderError {
    if skipped == 0 {
        return error;
    }
    let message = format!("after the first {skipped} texts: {}", error.message());
    error.with_message(message)
}

/// Streams `request` from `provider`. After each failure, `next` may name whom to ask next, and after what wait.
pub(crate) fn attempts(
    request: Request,
    provider: Arc<dyn Provider>,
    next: impl FnMut(&ProviderError) -> Option<(Arc<dyn Provider>, Wait)> + Send + 'static,
) -> ResponseStream {
    let request = Arc::new(request);
    let stage = Stage::asking(provider.clone(), request.clone(), Duration::ZERO);
    Box::pin(Attempts { request, provider, next: Box::new(next), number: 1, stage })
}

type NextAttempt = dyn FnMut(&ProviderError) -> Option<(Arc<dyn Provider>, Wait)> + Send;

/// It is polled by hand, since an async block would copy every delta several times.
struct Attempts {
    request: Arc<Request>,
    provider: Arc<dyn Provider>,
    next: Box<NextAttempt>,
    number: u32,
    stage: Stage,
}

enum Stage {
    Asking(BoxFuture<'static, Result<ResponseStream, ProviderError>>),
    Reading(ResponseStream),
    Ended,
}

impl Stage {
    fn asking(provider: Arc<dyn Provider>, request: Arc<Request>, wait: Duration) -> Self {
        Self::Asking(Box::pin(async move {
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            provider.stream(&request).await
        }))
    }
}

impl Stream for Attempts {
    type Item = Result<StreamEvent, ProviderError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let error = loop {
            match &mut self.stage {
                Stage::Asking(asking) => match ready!(asking.as_mut().poll(cx)) {
                    Ok(reply) => self.stage = Stage::Reading(reply),
                    Err(error) => break error,
                },
                Stage::Reading(reply) => match reply.as_mut().poll_next(cx) {
                    Poll::Ready(Some(Ok(StreamEvent::Done(response)))) => {
                        self.stage = Stage::Ended;
                        return Poll::Ready(Some(Ok(StreamEvent::Done(response.answered_by(self.provider.info())))));
                    }
                    Poll::Ready(Some(Err(error))) => break error,
                    Poll::Ready(None) => break ProviderError::unfinished(),
                    other => return other,
                },
                Stage::Ended => return Poll::Ready(None),
            }
        };
        Poll::Ready(Some(self.retry(error)))
    }
}

impl Attempts {
    fn retry(&mut self, error: ProviderError) -> Result<StreamEvent, ProviderError> {
        self.stage = Stage::Ended;
        let Some((provider, wait)) = (self.next)(&error) else { return Err(error) };
        let mut notice = RetryNotice::new(self.number, wait.delay, error);
        notice.is_last_resort = wait.is_last_resort;
        self.stage = Stage::asking(provider.clone(), self.request.clone(), wait.delay);
        self.provider = provider;
        self.number = self.number.saturating_add(1);
        Ok(StreamEvent::Retry(Box::new(notice)))
    }
}
