//! A folder of recordings, and its settings.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use grump_core::{Embedder, FileSupport, ModelInfo, Provider, ProviderError};
use sha2::{Digest, Sha256};

use crate::embedder::TapedEmbedder;
use crate::engine::Engine;
use crate::file;
use crate::mode::CassetteMode;
use crate::provider::TapedProvider;
use crate::scrub::Rules;
use crate::tape::Tape;

const MAX_NAME_BYTES: usize = 48;

/// A folder of recorded replies, with one JSON file for each request.
///
/// Identical requests get their replies and failures in the recorded order, and then the last one again. Clones share
/// that position. A successful recording replaces the file of an earlier cassette, and a failed one leaves it as it is.
#[derive(Clone)]
pub struct Cassette {
    pub(crate) engine: Engine,
}

impl Cassette {
    /// The most bytes in one file: 32 MiB. A larger one is neither written nor read.
    pub const MAX_FILE_BYTES: u64 = file::MAX_BYTES;

    /// The cassette in `folder`, which is made when the first reply is saved.
    pub fn new(folder: impl Into<PathBuf>, mode: CassetteMode) -> Self {
        let tape = Arc::new(Tape::new(folder.into()));
        let (index, session) = Default::default();
        Self { engine: Engine { tape, rules: Rules::default(), index, session, mode, is_claude_only: false } }
    }

    /// What it does with a request.
    pub fn mode(&self) -> CassetteMode {
        self.engine.mode
    }

    /// Where its files are.
    pub fn folder(&self) -> &Path {
        &self.engine.tape.folder
    }

    /// A cassette with the same mode and rules, in the folder `name` inside this one's. A name that is not made of
    /// lower-case letters, digits, `-` and `_` gets a folder that is, and that no other name gets.
    #[must_use]
    #[doc(hidden)]
    pub fn part(&self, name: &str) -> Self {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
        let mut folder = name.to_ascii_lowercase().replace(|c| !is_plain(c), "-");
        if folder != name || name.is_empty() || name.len() > MAX_NAME_BYTES {
            folder.truncate(MAX_NAME_BYTES);
            folder = format!("{folder}.{:.8}", format!("{:x}", Sha256::digest(name)));
        }
        let tape = Arc::new(Tape::new(self.folder().join(folder)));
        Self { engine: Engine { tape, index: Arc::default(), session: Arc::default(), ..self.engine.clone() } }
    }

    /// Sets the folder that the agent works in. Keys ignore its path, and replies are played with this one.
    #[must_use]
    pub fn workspace(mut self, path: impl AsRef<Path>) -> Self {
        self.engine.rules.workspace = Some(path.as_ref().to_owned());
        self.engine.session = Arc::default();
        self
    }

    /// Masks `value` wherever it turns up, besides all that [`grump_core::mask_secrets`] finds.
    #[must_use]
    pub fn secret(mut self, value: impl Into<String>) -> Self {
        self.engine.rules.secrets.push(value.into());
        self
    }

    /// Rewrites each text of a request before it is matched or saved. The model still gets the original. A
    /// [session](Self::record_session) is saved without it, and matched with it.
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
        self.engine.rules.custom.push(Arc::new(rule));
        self.engine.rules.histories = Arc::default();
        self.engine.index = Arc::default();
        self.engine.session = Arc::default();
        self
    }

    /// Sets whether recording through any model but Claude, embedding models too, is refused.
    #[must_use]
    pub fn claude_only(mut self, is_claude_only: bool) -> Self {
        self.engine.is_claude_only = is_claude_only;
        self
    }

    /// Puts the cassette in front of `provider`, which is called only to record.
    pub fn wrap<P: Provider + 'static>(&self, provider: P) -> impl Provider + fmt::Debug + use<P> {
        TapedProvider { engine: self.engine.clone(), info: provider.info().clone(), live: Some(Box::new(provider)) }
    }

    /// A provider that answers as `model` from the cassette alone, and so cannot record.
    pub fn player(&self, model: ModelInfo) -> impl Provider + fmt::Debug + use<> {
        TapedProvider { engine: self.engine.clone(), info: model.with_file_support(FileSupport::ALL), live: None }
    }

    /// Puts the cassette in front of `embedder`, which is called only to record.
    pub fn wrap_embedder<E: Embedder + 'static>(&self, embedder: E) -> impl Embedder + fmt::Debug + use<E> {
        TapedEmbedder { engine: self.engine.clone(), info: embedder.info().clone(), live: Some(Box::new(embedder)) }
    }

    /// An embedder that answers as `model` from the cassette alone. Borrowed vectors are cut or padded to its length.
    pub fn embedder_player(&self, model: ModelInfo) -> impl Embedder + fmt::Debug + use<> {
        TapedEmbedder { engine: self.engine.clone(), info: model, live: None }
    }

    /// The files that neither this cassette nor a clone has played or recorded, sorted.
    pub async fn unused(&self) -> Result<Vec<PathBuf>, ProviderError> {
        self.engine.off_runtime(|engine| engine.tape.unused()).await
    }
}

impl fmt::Debug for Cassette {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine.fmt(f)
    }
}
