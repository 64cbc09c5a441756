#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, missing_docs)]

mod chains;
mod files;
mod matching;
mod playback;
mod secrets;
mod synth;
mod version_1;
mod wording;

use std::path::{Path, PathBuf};

use futures::{StreamExt, stream};
use grump_core::*;
use grump_replay::{Cassette, CassetteMode};

type Events = Vec<Result<StreamEvent, ProviderError>>;

fn claude() -> ModelInfo {
    ModelInfo::new("anthropic", "claude-test")
}

fn scripted() -> ScriptedProvider {
    ScriptedProvider::new().with_info(claude())
}

fn recorder(folder: impl AsRef<Path>) -> Cassette {
    Cassette::new(folder.as_ref(), CassetteMode::Record)
}

fn replayer(folder: impl AsRef<Path>) -> Cassette {
    Cassette::new(folder.as_ref(), CassetteMode::Replay)
}

async fn record(cassette: &Cassette, request: &Request, text: &str) {
    cassette.wrap(scripted().text(text)).complete(request).await.unwrap();
}

async fn play(cassette: &Cassette, request: &Request) -> Result<String, ProviderError> {
    Ok(cassette.player(claude()).complete(request).await?.message.text())
}

async fn events(provider: impl Provider, request: &Request) -> Events {
    provider.stream(request).await.unwrap().collect().await
}

fn only_file(folder: impl AsRef<Path>) -> PathBuf {
    let mut files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files.remove(0)
}

fn saved(folder: impl AsRef<Path>) -> String {
    std::fs::read_to_string(only_file(folder)).unwrap()
}

fn delta(text: &str) -> Result<StreamEvent, ProviderError> {
    Ok(StreamEvent::Text(text.into()))
}

fn busy() -> ProviderError {
    ProviderError::new(ProviderErrorKind::Overloaded, "busy").with_status(529)
}

struct Streams(ModelInfo, Events);

#[async_trait]
impl Provider for Streams {
    fn info(&self) -> &ModelInfo {
        &self.0
    }

    async fn stream(&self, _: &Request) -> Result<ResponseStream, ProviderError> {
        Ok(stream::iter(self.1.clone()).boxed())
    }
}
