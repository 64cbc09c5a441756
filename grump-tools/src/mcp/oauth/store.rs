//! Where one server's tokens are kept: in a private file, or in memory.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use grump_core::async_trait;
use reqwest::Url;
use rmcp::transport::auth::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};

use super::Client;

const VERSION: u32 = 1;
const LONGEST_FILE: u64 = 1 << 20;
const HASH_DIGITS: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
struct Kept {
    version: u32,
    /// That of a client which was registered for this sign-in. One that the program gave is not kept.
    client_secret: Option<String>,
    credentials: StoredCredentials,
}

#[derive(Clone)]
pub(super) struct Store {
    /// It is read for each use, since another process may have renewed the tokens.
    file: Option<PathBuf>,
    memory: Arc<Mutex<Memory>>,
    renewing: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Memory {
    /// If there is no file.
    kept: Option<Kept>,
    registered: Option<Client>,
}

impl Store {
    /// The file's name starts with the host, so that the user can find it.
    pub(super) fn new(folder: Option<&Path>, url: &Url) -> Self {
        let host = url.host_str().unwrap_or_default().replace([':', '[', ']'], "_");
        let hash = blake3::hash(url.as_str().as_bytes()).to_hex();
        let file = folder.map(|folder| folder.join(format!("{host}-{}.json", &hash[..HASH_DIGITS])));
        Self { file, memory: Arc::default(), renewing: Arc::default() }
    }

    pub(super) async fn access_token(&self) -> Option<String> {
        let response = serde_json::to_value(self.read().await.ok()??.credentials.token_response).ok()?;
        response["access_token"].as_str().map(str::to_owned)
    }

    pub(super) async fn client(&self) -> Result<Option<Client>, AuthError> {
        Ok(self.read().await?.map(|kept| Client { id: kept.credentials.client_id, secret: kept.client_secret }))
    }

    /// Its secret is saved with its first tokens.
    pub(super) fn expect_client(&self, registered: Option<Client>) {
        self.memory().registered = registered;
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read(&self) -> Result<Option<Kept>, AuthError> {
        match &self.file {
            Some(file) => on_disk(file, read).await,
            None => Ok(self.memory().kept.clone()),
        }
    }
}

#[async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().await?.map(|kept| kept.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let registered = self.memory().registered.clone();
        let mut clients = registered.into_iter().chain(self.client().await?);
        let client_secret = clients.find(|client| client.id == credentials.client_id).and_then(|client| client.secret);
        let kept = Kept { version: VERSION, client_secret, credentials };
        let Some(file) = &self.file else {
            self.memory().kept = Some(kept);
            return Ok(());
        };
        on_disk(file, move |file| write(file, &kept)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.memory().kept = None;
        let Some(file) = &self.file else { return Ok(()) };
        on_disk(file, |file| unless_missing(fs::remove_file(file)).map(drop)).await
    }

    /// A refresh token that is used twice can cost the whole sign-in.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let in_process = self.renewing.clone().lock_owned().await;
        let across_processes = match &self.file {
            Some(file) => Some(on_disk(file, lock).await?),
            None => None,
        };
        Ok(Some(CredentialRefreshGuard::new((in_process, across_processes))))
    }
}

async fn on_disk<T: Send + 'static>(
    file: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, AuthError> {
    let path = file.to_owned();
    let done = tokio::task::spawn_blocking(move || work(&path)).await.unwrap_or_else(|error| Err(error.into()));
    done.map_err(|error| AuthError::CredentialStoreError(format!("{}: {error}", file.display())))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn read(file: &Path) -> io::Result<Option<Kept>> {
    let Some(file) = unless_missing(File::open(file))? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.take(LONGEST_FILE).read_to_end(&mut bytes)?;
    // The parser's own error could quote a token.
    match serde_json::from_slice::<Kept>(&bytes) {
        Ok(kept) if kept.version == VERSION => Ok(Some(kept)),
        _ => Err(io::Error::other("it is damaged or from a later version; delete it and sign in again")),
    }
}

fn write(file: &Path, kept: &Kept) -> io::Result<()> {
    // A temporary file is its owner's alone from the start.
    let mut temporary = tempfile::NamedTempFile::new_in(private_folder_of(file)?)?;
    temporary.write_all(&serde_json::to_vec_pretty(kept)?)?;
    temporary.as_file().sync_all()?;
    temporary.persist(file)?;
    Ok(())
}

fn lock(file: &Path) -> io::Result<File> {
    private_folder_of(file)?;
    let lock = File::create(file.with_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}

fn private_folder_of(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().ok_or(io::ErrorKind::NotFound)?;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    Ok(folder)
}
