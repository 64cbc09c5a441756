//! A folder of recordings, and its settings.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use grump_core::{Embedder, ModelInfo, Provider, ProviderError, Request};

use crate::embedder::TapedEmbedder;
use crate::key::Key;
use crate::provider::TapedProvider;
use crate::scrub::{Rules, Scrubber};
use crate::tape::Tape;
use crate::{CassetteMode, local};

/// A folder of recorded replies, with one JSON file for each request.
///
/// Identical requests get their replies and failures in the recorded order, and then the last one again. Clones share
/// that position. A successful recording replaces the file of an earlier cassette, and a failed one leaves it as it is.
#[derive(Clone)]
pub struct Cassette {
    pub(crate) tape: Arc<Tape>,
    pub(crate) rules: Rules,
    mode: CassetteMode,
    is_claude_only: bool,
}

impl Cassette {
    /// The most bytes in one file: 32 MiB. A larger one is neither written nor read.
    pub const MAX_FILE_BYTES: u64 = 32 * 1024 * 1024;

    /// The cassette in `folder`, which is made when the first reply is saved.
    pub fn new(folder: impl Into<PathBuf>, mode: CassetteMode) -> Self {
        Self { tape: Arc::new(Tape::new(folder.into())), rules: Rules::default(), mode, is_claude_only: false }
    }

    /// What it does with a request.
    pub fn mode(&self) -> CassetteMode {
        self.mode
    }

    /// Where its files are.
    pub fn folder(&self) -> &Path {
        &self.tape.folder
    }

    /// Sets the folder that the agent works in. Keys ignore its path, and replies are played with this one.
    #[must_use]
    pub fn workspace(mut self, path: impl AsRef<Path>) -> Self {
        self.rules.workspace = Some(path.as_ref().to_owned());
        self
    }

    /// Masks `value` wherever it turns up, besides all that [`grump_core::mask_secrets`] finds.
    #[must_use]
    pub fn secret(mut self, value: impl Into<String>) -> Self {
        self.rules.secrets.push(value.into());
        self
    }

    /// Rewrites each text of a request before it is matched or saved. The model still gets the original.
    ///
    /// ```
    /// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_replay as replay; } }
    /// use grump::providers::replay::{Cassette, CassetteMode};
    ///
    /// let cassette = Cassette::new("tests/cassettes", CassetteMode::Replay)
    ///     .normalize(|text| text.replace(&std::process::id().to_string(), "PID"));
    /// ```
    #[must_use]
    pub fn normalize(mut self, rule: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.rules.custom.push(Arc::new(rule));
        self
    }

    /// Sets whether recording through any model but Claude, embedding models too, is refused.
    #[must_use]
    pub fn claude_only(self, is_claude_only: bool) -> Self {
        Self { is_claude_only, ..self }
    }

    /// Puts the cassette in front of `provider`, which is called only to record.
    pub fn wrap<P: Provider + 'static>(&self, provider: P) -> impl Provider + fmt::Debug + use<P> {
        TapedProvider { cassette: self.clone(), info: provider.info().clone(), live: Some(Box::new(provider)) }
    }

    /// A provider that answers as `model` from the cassette alone, and so cannot record.
    pub fn player(&self, model: ModelInfo) -> impl Provider + fmt::Debug + use<> {
        TapedProvider { cassette: self.clone(), info: model, live: None }
    }

    /// Puts the cassette in front of `embedder`, which is called only to record.
    pub fn wrap_embedder<E: Embedder + 'static>(&self, embedder: E) -> impl Embedder + fmt::Debug + use<E> {
        TapedEmbedder { cassette: self.clone(), info: embedder.info().clone(), live: Some(Box::new(embedder)) }
    }

    /// An embedder that answers as `model` from the cassette alone. Borrowed vectors are cut or padded to its length.
    pub fn embedder_player(&self, model: ModelInfo) -> impl Embedder + fmt::Debug + use<> {
        TapedEmbedder { cassette: self.clone(), info: model, live: None }
    }

    /// The files that neither this cassette nor a clone has played or recorded, sorted.
    pub async fn unused(&self) -> Result<Vec<PathBuf>, ProviderError> {
        self.off_runtime(|cassette| cassette.tape.unused()).await
    }

    /// A call's key, and the scrubber that gave it. Blocks.
    ///
    /// An API key that was in the environment while recording is not there in a replay, but may still be in a file
    /// that the agent reads. It is then known by standing where the recording has a mask.
    pub(crate) fn identify(&self, request: Option<&Request>, key: impl Fn(&Scrubber) -> Key) -> (Key, Scrubber) {
        let masking = |secrets: Vec<String>| {
            let mut rules = self.rules.clone();
            rules.secrets.extend(self.tape.learnt_secrets().into_iter().chain(secrets));
            let scrubber = Scrubber::new(&rules, request);
            (key(&scrubber), scrubber)
        };
        let plain = masking(Vec::new());
        if self.mode == CassetteMode::Record || self.tape.has(&plain.0) {
            return plain;
        }
        for secrets in self.tape.possible_secrets(&plain.0) {
            let masked = masking(secrets.clone());
            if self.tape.has(&masked.0) {
                self.tape.learn_secrets(secrets);
                return masked;
            }
        }
        plain
    }

    /// What to record through, if that is allowed.
    pub(crate) fn recorder<T>(&self, live: Option<T>, model: &ModelInfo) -> Result<T, ProviderError> {
        let name = model.name();
        if self.is_claude_only && !is_claude(model) {
            return Err(local(format!(
                "this cassette records only Claude, not {name}; use Claude, or call `claude_only(false)` on the test's set-up or cassette"
            )));
        }
        live.ok_or_else(|| local(format!("a player has no {name} behind it to record; wrap the model instead")))
    }

    pub(crate) async fn off_runtime<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, ProviderError> + Send + 'static,
    ) -> Result<T, ProviderError> {
        let runtime = tokio::runtime::Handle::try_current().map_err(|_| local("a cassette needs a Tokio runtime"))?;
        let cassette = self.clone();
        let result = runtime.spawn_blocking(move || work(&cassette)).await;
        result.map_err(|error| local(format!("the cassette stopped: {error}")))?
    }
}

/// Gateways put the maker before the id. Other makers' models may have the word further on in theirs.
fn is_claude(model: &ModelInfo) -> bool {
    let id = model.id.to_ascii_lowercase();
    model.provider == "claude-cli"
        || id.starts_with("claude")
        || ["anthropic/claude", "anthropic.claude"].iter().any(|name| id.contains(name))
}

impl fmt::Debug for Cassette {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cassette").field("folder", &self.folder()).field("mode", &self.mode).finish_non_exhaustive()
    }
}
