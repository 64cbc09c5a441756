//! Testing an agent without calling a model.

mod faults;
mod sweep;
mod watcher;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use grump_core::{Agent, AgentBuilder, Embedder, Provider};
use grump_memory::Memory;
#[doc(no_inline)]
pub use grump_providers::cassette_mode_from_env;
#[doc(no_inline)]
pub use grump_providers::replay::{Cassette, CassetteMode, ReplayError, SessionReplay};
use grump_providers::{Profile, ProviderBuilder, RetryPolicy, SetupError, variables};
pub use sweep::{SweepError, SweepReport, crash_sweep, fault_sweep};
use tempfile::TempDir;

const MAIN: &str = "main";

/// One test's profile, cassette, fresh memory and zero retry backoff.
///
/// It changes nothing global, so tests can run in parallel and nothing needs restoring. Only Claude may be recorded,
/// unless you [say otherwise](Self::claude_only).
///
/// ```
/// use grump::Source;
/// use grump::testing::{CassetteMode, TestSetup};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let test = TestSetup::new("tests/cassettes/greeting", CassetteMode::Synth)?;
/// let report = test.agent()?.build()?.run("Say hello.").await?;
/// assert_eq!(report.source, Source::Synthetic);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TestSetup {
    profile: Profile,
    cassette: Cassette,
    is_claude_only: bool,
    memory: Memory,
    scratch: TempDir,
}

impl TestSetup {
    /// Pins a cassette folder and a mode, with the built-in [profile](Self::profile) `claude_cli`.
    pub fn new(cassettes: impl AsRef<Path>, mode: CassetteMode) -> Result<Self, SetupError> {
        let profile = Profile::load("claude_cli", &[MAIN])?;
        let (cassettes, scratch) = (std::path::absolute(cassettes).map_err(no_folder)?, scratch()?);
        let cassette = Cassette::new(cassettes, mode).workspace(scratch.path().join("workspace")).claude_only(true);
        Ok(Self { profile, cassette, is_claude_only: true, memory: Memory::in_memory(), scratch })
    }

    /// Pins another [profile](Profile::load), which must serve the role `main`.
    pub fn profile(self, name: impl AsRef<Path>) -> Result<Self, SetupError> {
        Ok(Self { profile: Profile::load(name, &[MAIN])?, ..self })
    }

    /// Sets whether recording through any model but Claude is refused. By default it is.
    #[must_use]
    pub fn claude_only(self, is_claude_only: bool) -> Self {
        Self { is_claude_only, ..self.with_cassette(|cassette| cassette.claude_only(is_claude_only)) }
    }

    /// Changes the cassette, to add a rule or a secret of your own. That does not reach a child process.
    #[must_use]
    pub fn with_cassette(self, change: impl FnOnce(Cassette) -> Cassette) -> Self {
        Self { cassette: change(self.cassette), ..self }
    }

    /// The set-up for one case of this test, with a memory, a workspace and a cassette of its own. The cassette is the
    /// folder `name` in this one's, and has the same rules. Cases that run at once then see nothing of each other.
    pub fn case(&self, name: &str) -> Result<Self, SetupError> {
        let scratch = scratch()?;
        let cassette = self.cassette.part(name).workspace(scratch.path().join("workspace"));
        Ok(Self { profile: self.profile.clone(), cassette, memory: Memory::in_memory(), scratch, ..*self })
    }

    /// An agent on the role `main`, with no memory.
    pub fn agent_without_memory(&self) -> Result<AgentBuilder<Arc<dyn Provider>>, SetupError> {
        Ok(Agent::builder(self.provider(MAIN)?))
    }

    /// An agent on the role `main`, with this test's memory. Runs that go on at once need a [`case`](Self::case) each.
    pub fn agent(&self) -> Result<AgentBuilder<Arc<dyn Provider>, Memory>, SetupError> {
        Ok(Agent::builder(self.provider(MAIN)?).memory(self.memory.clone()))
    }

    /// An agent on a provider of your own, through the cassette and with this test's memory.
    pub fn agent_on(&self, provider: impl Provider + 'static) -> AgentBuilder<Arc<dyn Provider>, Memory> {
        let taped: Arc<dyn Provider> = Arc::new(self.cassette.wrap(provider));
        Agent::builder(taped).memory(self.memory.clone())
    }

    /// The profile's model for a role, through the cassette.
    pub fn provider(&self, role: &str) -> Result<Arc<dyn Provider>, SetupError> {
        self.pin(self.profile.role(role)?).build()
    }

    /// The profile's embedding model for a role, through the cassette.
    pub fn embedder(&self, role: &str) -> Result<Arc<dyn Embedder>, SetupError> {
        self.pin(self.profile.role(role)?).build_embedder()
    }

    /// Puts any other model through the cassette, with zero retry backoff.
    pub fn pin(&self, builder: ProviderBuilder) -> ProviderBuilder {
        builder.cassette(self.cassette.clone()).retry(RetryPolicy::default().backoff(Duration::ZERO))
    }

    /// The memory, which starts empty.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The cassette, to wrap an embedder of your own or to list [unused](Cassette::unused) recordings.
    pub fn cassette(&self) -> &Cassette {
        &self.cassette
    }

    /// An empty folder for the agent to work in. Its path is left out of recordings, and it goes when this is dropped.
    pub fn workspace(&self) -> PathBuf {
        self.scratch.path().join("workspace")
    }

    /// The variables that give a child process this set-up and a fresh data folder, for `Command::envs`.
    pub fn env(&self) -> Vec<(&'static str, OsString)> {
        vec![
            (variables::PROFILE, self.profile.origin().unwrap_or(Path::new("")).into()),
            (variables::CASSETTE_DIR, self.cassette.folder().into()),
            (variables::CASSETTE_MODE, self.cassette.mode().to_string().into()),
            (variables::CASSETTE_CLAUDE_ONLY, u8::from(self.is_claude_only).to_string().into()),
            (variables::RETRY_BACKOFF, "0".into()),
            (variables::HOME, self.scratch.path().join("home").into()),
        ]
    }
}

fn scratch() -> Result<TempDir, SetupError> {
    let scratch = TempDir::with_prefix("grump-test-").map_err(no_folder)?;
    std::fs::create_dir(scratch.path().join("workspace")).map_err(no_folder)?;
    Ok(scratch)
}

fn no_folder(error: std::io::Error) -> SetupError {
    SetupError::InvalidSetting(format!("no folder for the test: {error}"))
}
