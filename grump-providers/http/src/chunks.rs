//! The bytes of a response's body, one chunk at a time or many at once.

use std::pin::pin;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::{Either, select};
use grump_core::{ProviderError, ProviderErrorKind};
use reqwest::Response;
use tokio::task::yield_now;

use crate::errors::network;

/// With one more chunk it still fits in 16 KiB. Longer bursts take more memory and save no time.
const MAX_BURST_BYTES: usize = 15 * 1024;
/// On a busy runtime another chunk may arrive during every turn, and the first must not wait for them all.
const MAX_BURST_TIME: Duration = Duration::from_millis(1);

pub(crate) enum Chunks {
    Open(Response),
    /// With any failure that has yet to be told.
    Ended(Option<ProviderError>),
}

impl Chunks {
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, ProviderError> {
        match self {
            Self::Open(response) => response.chunk().await.map_err(|error| network("the reply broke off", error)),
            Self::Ended(failure) => failure.take().map_or(Ok(None), Err),
        }
    }

    /// The bytes that have already arrived. An end or a failure behind them is left for [`next`](Self::next).
    ///
    /// The connection hands over one chunk at each wake-up, and each would poll the whole run. So a small task of its
    /// own takes them, which ends by itself as soon as there is no more to take.
    pub(crate) async fn burst(&mut self) -> Vec<u8> {
        let stopped = ProviderError::new(ProviderErrorKind::Network, "the runtime stopped while the reply was read");
        let chunks = std::mem::replace(self, Self::Ended(Some(stopped)));
        let Ok((chunks, bytes)) = tokio::spawn(chunks.gather()).await else { return Vec::new() };
        *self = chunks;
        bytes
    }

    async fn gather(mut self) -> (Self, Vec<u8>) {
        let mut bytes = Vec::new();
        let start = Instant::now();
        while bytes.len() < MAX_BURST_BYTES && start.elapsed() < MAX_BURST_TIME {
            // The yield ends once the connection has had its turn.
            let arrived = match select(pin!(self.next()), pin!(yield_now())).await {
                Either::Left((arrived, _)) => arrived,
                Either::Right(_) => break,
            };
            match arrived {
                Ok(Some(chunk)) if chunk.is_empty() => break,
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
                ending => return (Self::Ended(ending.err()), bytes),
            }
        }
        (self, bytes)
    }
}
