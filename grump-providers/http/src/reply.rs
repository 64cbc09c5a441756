//! Reading a response's body within the limits on time and size.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::future::{Either, select};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use grump_core::{ProviderError, ProviderErrorKind, Response, ResponseStream, StreamEvent};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, Sleep, sleep, timeout, timeout_at};

use crate::chunks::Chunks;
use crate::endpoint::Limits;
use crate::errors::{Context, not_utf8, too_large};
use crate::think::{self, ThinkSplitter};
use crate::{Decoder, Frames, ReplyLimit, Sink, error_in_reply, parse};

const MAX_EXCERPT_BYTES: usize = 64 * 1024;
/// Well over the length of a message, so that a key is never cut before it is struck.
const MAX_START_BYTES: usize = 2048;
const EXCERPT_WAIT: Duration = Duration::from_secs(5);
/// How long the body's end is awaited after the end marker, so that the connection can be used again.
const DRAIN_WAIT: Duration = Duration::from_millis(250);
/// A chunk that comes sooner than this was already here, and more may lie behind it.
const BURST_GAP: Duration = Duration::from_micros(100);

pub(crate) struct Body {
    chunks: Chunks,
    /// A chunk that was read to see what kind of body this is.
    peeked: Option<Bytes>,
    /// Set again only when it rings early. A timer for each chunk would cost more than decoding it.
    alarm: Pin<Box<Sleep>>,
    limits: Limits,
    context: Context,
}

impl Body {
    pub(crate) fn new(response: reqwest::Response, limits: Limits, context: Context) -> Self {
        Self { chunks: Chunks::Open(response), peeked: None, alarm: Box::pin(sleep(limits.silence)), limits, context }
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, ProviderError> {
        self.chunk_by(Instant::now() + self.limits.silence, self.limits.silence).await
    }

    /// The next chunk, if it comes by `deadline`. Otherwise the error names `limit`.
    async fn chunk_by(&mut self, deadline: Instant, limit: Duration) -> Result<Option<Bytes>, ProviderError> {
        if self.peeked.is_some() {
            return Ok(self.peeked.take());
        }
        let mut next = pin!(self.chunks.next());
        loop {
            if self.alarm.deadline() > deadline || self.alarm.is_elapsed() {
                self.alarm.as_mut().reset(deadline);
            }
            match select(next.as_mut(), self.alarm.as_mut()).await {
                Either::Left((chunk, _)) => return chunk,
                Either::Right(_) if Instant::now() >= deadline => return Err(stalled(limit)),
                Either::Right(_) => {}
            }
        }
    }

    /// As much of a failure's body as comes promptly.
    pub(crate) async fn excerpt(mut self) -> String {
        let mut bytes = Vec::new();
        let deadline = Instant::now() + EXCERPT_WAIT.min(self.limits.progress);
        while let Ok(Ok(Some(chunk))) = timeout_at(deadline, self.chunk()).await
            && bytes.len() < MAX_EXCERPT_BYTES
        {
            bytes.extend_from_slice(&chunk);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub(crate) async fn json<T: DeserializeOwned>(mut self) -> Result<T, ProviderError> {
        let read = async {
            self.first_byte().await?;
            let text = self.text().await?;
            parse(&text).map_err(|error| reported_error(&text).unwrap_or(error))
        };
        read.await.map_err(|error| self.context.finish(error))
    }

    /// Skips white space, which some servers send as a keep-alive, and a byte-order mark.
    async fn first_byte(&mut self) -> Result<Option<u8>, ProviderError> {
        let limit = self.limits.progress;
        let skip = async {
            while let Some(mut chunk) = self.chunk().await? {
                if let Some(start) = chunk.iter().position(|byte| !b" \t\r\n\xef\xbb\xbf".contains(byte)) {
                    chunk.advance(start);
                    return Ok(self.peeked.insert(chunk).first().copied());
                }
            }
            Ok(None)
        };
        timeout(limit, skip).await.map_err(|_| stalled(limit))?
    }

    /// A document is of no use until it is whole, so bytes that trickle in are not progress.
    async fn text(&mut self) -> Result<String, ProviderError> {
        let Limits { progress, reply_bytes, .. } = self.limits;
        let mut bytes = Vec::new();
        let read = async {
            while let Some(chunk) = self.chunk().await? {
                if bytes.len() + chunk.len() > reply_bytes {
                    return Err(too_large("the reply", reply_bytes, "max_reply_bytes"));
                }
                bytes.extend_from_slice(&chunk);
            }
            Ok(())
        };
        timeout(progress, read).await.map_err(|_| overdue(progress))??;
        String::from_utf8(bytes).map_err(|_| not_utf8())
    }
}

/// Servers answer a request to stream with one document, and the other way round, so the body itself decides.
pub(crate) async fn decode(
    mut body: Body,
    mut decoder: Box<dyn Decoder>,
    reads_think_tags: bool,
    shows_arguments: bool,
) -> Result<ResponseStream, ProviderError> {
    let context = body.context.clone();
    let start = async {
        if !matches!(body.first_byte().await?, Some(b'{' | b'[' | b'<')) {
            return Ok(stream(body, decoder, reads_think_tags, shows_arguments));
        }
        let text = body.text().await?;
        let response = decoder
            .whole(&text)
            .map_err(|error| reported_error(&text).unwrap_or_else(|| explain_unrecognised(error, &text)))?;
        Ok(tidy(response, reads_think_tags, &context).into_stream())
    };
    start.await.map_err(|error| context.finish(error))
}

/// What every protocol's finished reply needs.
fn tidy(mut response: Response, reads_think_tags: bool, context: &Context) -> Response {
    if reads_think_tags {
        think::separate(&mut response.message.parts);
    }
    // These words are shown and logged as an error's are, so they are cleaned as one.
    if let Some(detail) = response.stop_detail.take() {
        let cleaned = context.finish(ProviderError::new(ProviderErrorKind::InvalidResponse, detail));
        response.stop_detail = Some(cleaned.message().to_owned());
    }
    response
}

fn stream(body: Body, decoder: Box<dyn Decoder>, reads_think_tags: bool, shows_arguments: bool) -> ResponseStream {
    let splitter = if reads_think_tags { ThinkSplitter::new() } else { ThinkSplitter::default() };
    let start = body.peeked.as_ref().map(|chunk| chunk[..chunk.len().min(MAX_START_BYTES)].to_vec());
    let now = Instant::now();
    let reading = Reading {
        events: decoder.frames(body.limits.event_bytes),
        body,
        decoder,
        sink: Sink { splitter, shows_arguments, ..Sink::default() },
        reads_think_tags,
        failure: None,
        start: start.unwrap_or_default(),
        progressed: (now, 0),
    };
    let next = |reading: Option<Box<Reading>>| async {
        let mut reading = reading?;
        Some(match reading.next_deltas().await {
            Ok(deltas) if deltas.is_empty() => (Box::pin(reading.finish()).await.map(|done| [done].into()), None),
            Ok(deltas) => (Ok(deltas), Some(reading)),
            Err(error) => (Err(reading.body.context.finish(error)), None),
        })
    };
    one_by_one(stream::unfold(Some(Box::new(reading)), next).fuse().boxed())
}

fn one_by_one(mut batches: BoxStream<'static, Result<VecDeque<StreamEvent>, ProviderError>>) -> ResponseStream {
    let mut batch = VecDeque::new();
    Box::pin(stream::poll_fn(move |cx| {
        if batch.is_empty() {
            batch = ready!(batches.poll_next_unpin(cx)?).unwrap_or_default();
        }
        Poll::Ready(batch.pop_front().map(Ok))
    }))
}

/// A streamed reply on its way.
struct Reading {
    body: Body,
    events: Box<dyn Frames>,
    decoder: Box<dyn Decoder>,
    sink: Sink,
    reads_think_tags: bool,
    /// It is told after the deltas that came before it.
    failure: Option<ProviderError>,
    /// How the body began.
    start: Vec<u8>,
    /// When the reply was last seen to have grown, and to what size.
    progressed: (Instant, usize),
}

impl Reading {
    /// None at all once the reply has ended.
    async fn next_deltas(&mut self) -> Result<VecDeque<StreamEvent>, ProviderError> {
        let Limits { silence, progress, .. } = self.body.limits;
        while self.sink.deltas.is_empty() {
            self.failure.take().map_or(Ok(()), Err)?;
            if self.sink.ended {
                self.sink.splitter.flush(&mut self.sink.deltas);
                break;
            }
            // Read after the deltas are taken, so that a slow reader is not blamed on the server.
            let now = Instant::now();
            if self.sink.kept > self.progressed.1 {
                self.progressed = (now, self.sink.kept);
            }
            let left = progress.checked_sub(now - self.progressed.0).ok_or_else(|| stalled(progress))?;
            let (wait, limit) = if left <= silence { (left, progress) } else { (silence, silence) };
            let chunk = self.body.chunk_by(now + wait, limit).await?;
            self.events.push(chunk.as_deref());
            if chunk.is_some() && now.elapsed() < BURST_GAP {
                self.events.push(Some(&self.body.chunks.burst().await));
            }
            self.failure = self.decode().err();
            self.sink.ended |= chunk.is_none();
        }
        Ok(std::mem::take(&mut self.sink.deltas))
    }

    fn decode(&mut self) -> Result<(), ProviderError> {
        let limit = ReplyLimit(self.body.limits.reply_bytes);
        while !self.sink.ended
            && let Some(data) = self.events.next()?
        {
            match data.trim() {
                "" => {}
                data => self.decoder.event(data, &mut self.sink)?,
            }
            limit.check(&self.sink)?;
        }
        Ok(())
    }

    async fn finish(self) -> Result<StreamEvent, ProviderError> {
        let Self { mut body, events, mut decoder, sink, start, reads_think_tags, .. } = self;
        drop(events);
        let _ = timeout(DRAIN_WAIT, async { while let Ok(Some(_)) = body.chunk().await {} }).await;
        let explain =
            |error| if sink.kept == 0 { explain_unrecognised(error, &String::from_utf8_lossy(&start)) } else { error };
        let response = decoder.finish().map_err(|error| body.context.finish(explain(error)))?;
        Ok(StreamEvent::Done(tidy(response, reads_think_tags, &body.context)))
    }
}

/// A reply in which nothing was recognised most likely comes from the wrong server, or in another protocol.
fn explain_unrecognised(error: ProviderError, start: &str) -> ProviderError {
    if error != ProviderError::unfinished() || start.is_empty() {
        return error;
    }
    error.with_message(format!("the reply holds no answer, so check the provider and the base URL. It began: {start}"))
}

/// The failure that a body describes, though its status was 200.
fn reported_error(text: &str) -> Option<ProviderError> {
    let body: serde_json::Value = serde_json::from_str(text).ok()?;
    (!body["error"].is_null()).then(|| error_in_reply(&body))
}

pub(crate) fn stalled(limit: Duration) -> ProviderError {
    ProviderError::new(ProviderErrorKind::Timeout, format!("the reply made no progress for {} s", limit.as_secs_f64()))
}

fn overdue(limit: Duration) -> ProviderError {
    ProviderError::new(ProviderErrorKind::Timeout, format!("the reply was not whole after {} s", limit.as_secs_f64()))
}
