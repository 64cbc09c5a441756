//! Getting the model's files from the Hugging Face hub, or from its cache.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use grump_core::{ProviderError, ProviderErrorKind, mask_secrets};
use hf_hub::{HFClient, HFRepository, RepoTypeModel};

use super::model::{FILES, Paths};

const OWNER: &str = "intfloat";
const NAME: &str = "e5-small-v2";
/// The client has no timeout of its own.
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

pub(super) async fn fetch() -> Result<Paths, ProviderError> {
    // Building the client reads certificates from disk.
    let client = super::off_runtime(|| HFClient::new().map_err(|error| failed(&error))).await?;
    let repository = client.model(OWNER, NAME);
    let [config, tokenizer, weights] = FILES;
    Ok([get(&repository, config).await?, get(&repository, tokenizer).await?, get(&repository, weights).await?])
}

async fn get(repository: &HFRepository<RepoTypeModel>, file: &str) -> Result<PathBuf, ProviderError> {
    let request = || repository.download_file().filename(file);
    if let Ok(cached) = request().local_files_only(true).send().await {
        return Ok(cached);
    }
    let download = tokio::time::timeout(TIME_LIMIT, request().send()).await;
    download.map_err(|error| failed(&error))?.map_err(|error| failed(&error))
}

fn failed(error: &(dyn Error + 'static)) -> ProviderError {
    let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    let message = format!(
        "could not download {OWNER}/{NAME}: {root}; check that huggingface.co (or HF_ENDPOINT) can be reached and that \
         the cache (HF_HOME) can be written, or load the model from a folder"
    );
    ProviderError::new(ProviderErrorKind::Local, mask_secrets(&message))
}
