//! The data folder, and where memory and sessions are kept.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};

use anyhow::{Context, Result};
use grump::memory::{Memory, SqliteSessions};
use grump::providers::{Catalog, Vendor, data_folder};
use grump::tools::{Checkpoints, Workspace};
use grump::{Session, SessionError, SessionStore, Sessions};

use crate::status::UsageError;
use crate::terminal::output;

static STORE: OnceLock<String> = OnceLock::new();

/// The flag of every command that says where memory and sessions are kept.
#[derive(clap::Args)]
pub struct StoreFlag {
    /// Keep memory and sessions in this Postgres database. Other users can see a flag, so put a password in the variable
    #[arg(long, value_name = "URL", env = "GRUMP_STORE", hide_env_values = true, global = true)]
    store: Option<String>,
}

impl StoreFlag {
    /// Makes every [`Home`] of this process use it.
    pub fn apply(self) {
        if let Some(url) = self.store {
            STORE.get_or_init(|| url);
        }
    }
}

/// The data folder, which also keeps memory and sessions unless `--store` is given.
pub struct Home(PathBuf);

impl Home {
    /// Makes the folder if need be.
    pub fn open() -> Result<Self> {
        let path = data_folder().context("this platform has no data folder; set GRUMP_HOME")?;

        let mut builder = std::fs::DirBuilder::new();
        // Journals hold whatever the agent read, so they are for their owner alone.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let made = builder.recursive(true).create(&path);
        made.with_context(|| format!("cannot use {} as the data folder (set GRUMP_HOME to move it)", path.display()))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether `--store` is given.
    #[cfg(feature = "temporal")]
    pub fn is_shared(&self) -> bool {
        STORE.get().is_some()
    }

    pub async fn memory(&self) -> Result<Memory> {
        match STORE.get() {
            Some(url) => Ok(shared(url).await?.0),
            None => Ok(Memory::open(self.0.join("memory.db")).await?),
        }
    }

    pub fn checkpoints(&self, workspace: &Workspace) -> Checkpoints {
        Checkpoints::new(&workspace.clone().protect(&self.0), self.0.join("checkpoints"))
    }

    /// Nothing, if there is no such session.
    pub async fn session(&self, id: &str) -> Result<Option<Session>> {
        match Sessions::new(self.sessions().await?).get(id).await {
            Err(SessionError::NotFound(_)) => Ok(None),
            session => Ok(Some(session?)),
        }
    }

    pub async fn sessions(&self) -> Result<Arc<dyn SessionStore>> {
        match STORE.get() {
            Some(url) => Ok(shared(url).await?.1),
            None => Ok(Arc::new(SqliteSessions::open(self.0.join("sessions.db")).await?)),
        }
    }
}

/// The catalog with the user's `models.json`. A program may list its own providers there, so those are no error.
pub fn catalog() -> Result<Catalog> {
    static WARNED: Once = Once::new();
    let catalog = Catalog::load()?;
    WARNED.call_once(|| {
        let providers: BTreeSet<_> = catalog.entries().iter().map(|entry| &entry.info.provider).collect();
        for problem in providers.into_iter().filter_map(|provider| Vendor::named(provider).err()) {
            output::warning(format_args!("in models.json: {problem}"));
        }
    });
    Ok(catalog)
}

#[cfg(feature = "postgres")]
async fn shared(url: &str) -> Result<(Memory, Arc<dyn SessionStore>)> {
    use grump::memory::{Postgres, PostgresError};

    static POSTGRES: tokio::sync::OnceCell<Postgres> = tokio::sync::OnceCell::const_new();
    match POSTGRES.get_or_try_init(|| Postgres::connect(url)).await {
        Ok(postgres) => Ok((postgres.memory(), Arc::new(postgres.sessions()))),
        Err(error @ PostgresError::InvalidUrl(_)) => Err(UsageError(format!("--store or GRUMP_STORE: {error}")).into()),
        Err(error) => Err(error.into()),
    }
}

#[cfg(not(feature = "postgres"))]
async fn shared(_url: &str) -> Result<(Memory, Arc<dyn SessionStore>)> {
    let problem = "--store and GRUMP_STORE need Postgres support; install grump with `--features postgres`";
    Err(UsageError(problem.to_owned()).into())
}
