//! A cassette's state and settings, as its providers and embedders use them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use grump_core::{ModelInfo, ProviderError};

use crate::error::local;
use crate::index::Index;
use crate::key::Keys;
use crate::mode::CassetteMode;
use crate::scrub::Rules;
use crate::session::RecordedSession;
use crate::tape::{Lookup, Tape};

#[derive(Clone)]
pub(crate) struct Engine {
    pub(crate) tape: Arc<Tape>,
    pub(crate) rules: Rules,
    /// It depends on the user's own rules, so only clones that have the same share it.
    pub(crate) index: Arc<OnceLock<Index>>,
    /// So does this, and on the workspace.
    pub(crate) session: Arc<OnceLock<Result<Option<RecordedSession>, ProviderError>>>,
    pub(crate) mode: CassetteMode,
    pub(crate) is_claude_only: bool,
}

impl Engine {
    /// How to look up a call. Blocks.
    ///
    /// An API key that was in the environment while recording is not there in a replay, but may still be in a file
    /// that the agent reads. It is then known by standing where the recording has a mask.
    pub(crate) fn identify(&self, keys: impl Fn(&Rules) -> Keys) -> Lookup<'_> {
        let masking = |secrets: Vec<String>| {
            let mut rules = self.rules.clone();
            rules.secrets.extend(self.tape.learnt_secrets().into_iter().chain(secrets));
            Lookup { keys: keys(&rules), index: &self.index }
        };
        let plain = masking(Vec::new());
        if self.mode == CassetteMode::Record || self.tape.has(&plain) {
            return plain;
        }
        for secrets in self.tape.possible_secrets(&plain.keys) {
            let masked = masking(secrets.clone());
            if self.tape.has(&masked) {
                self.tape.learn_secrets(secrets);
                return masked;
            }
        }
        plain
    }

    /// The session that was written to the folder, if one was. Blocks.
    pub(crate) fn session(&self) -> Result<Option<&RecordedSession>, ProviderError> {
        let read = self.session.get_or_init(|| RecordedSession::read(&self.tape.folder, &self.rules));
        read.as_ref().map(Option::as_ref).map_err(Clone::clone)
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
        let engine = self.clone();
        let result = runtime.spawn_blocking(move || work(&engine)).await;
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

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cassette").field("folder", &self.tape.folder).field("mode", &self.mode).finish_non_exhaustive()
    }
}
