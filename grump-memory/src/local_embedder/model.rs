//! Reading a model from its files. All of this blocks.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use grump_core::{ModelInfo, ProviderError, ProviderErrorKind};
use sha2::{Digest, Sha256};
use tokenizers::{Tokenizer, TruncationParams};

use super::bert::{Bert, Config};

pub(super) const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
/// Where each of [`FILES`] is.
pub(super) type Paths = [PathBuf; 3];

const MAX_TOKENS: usize = 512;
const E5_SMALL_V2_SHA256: &str = "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1";

pub(super) struct Model {
    pub(super) info: ModelInfo,
    pub(super) tokenizer: Tokenizer,
    pub(super) bert: Bert,
}

impl Model {
    pub(super) fn load([config_path, tokenizer_path, weights_path]: &Paths) -> Result<Self, ProviderError> {
        let config: Config = serde_json::from_str(&read_json(config_path)?).map_err(unusable(config_path))?;
        if !config.is_plain_bert() {
            return Err(unusable(config_path)("it does not describe a BERT model with GELU and absolute positions"));
        }
        let max_length = MAX_TOKENS.min(config.max_position_embeddings);

        let mut tokenizer: Tokenizer = read_json(tokenizer_path)?.parse().map_err(unusable(tokenizer_path))?;
        // A `[SEP]` in a text is only text.
        tokenizer.set_encode_special_tokens(true);
        tokenizer
            .with_padding(None)
            .with_truncation(Some(TruncationParams { max_length, ..TruncationParams::default() }))
            .map_err(unusable(tokenizer_path))?;

        let weights = fs::read(weights_path).map_err(unusable(weights_path))?;
        let bert = Bert::load(&config, &weights).map_err(unusable(weights_path))?;

        let mut info = ModelInfo::new("local", name(&weights));
        info.dimensions = u32::try_from(config.hidden_size).ok();
        info.max_input = u32::try_from(max_length).ok();
        Ok(Self { info, tokenizer, bert })
    }
}

/// Names a model by its weights, because stores tell by the name whether vectors can be compared.
fn name(weights: &[u8]) -> String {
    let digest = format!("{:x}", Sha256::digest(weights));
    if digest == E5_SMALL_V2_SHA256 { "e5-small-v2".to_owned() } else { format!("bert-{digest:.12}") }
}

fn read_json(path: &Path) -> Result<String, ProviderError> {
    Ok(fs::read_to_string(path).map_err(unusable(path))?.trim_start_matches('\u{feff}').to_owned())
}

fn unusable<E: Display>(path: &Path) -> impl FnOnce(E) -> ProviderError {
    move |cause| {
        // candle puts a backtrace after the first line when RUST_BACKTRACE is set.
        let cause = cause.to_string();
        let message = format!(
            "cannot load {}: {}; download {} again from https://huggingface.co/intfloat/e5-small-v2",
            path.display(),
            cause.lines().next().unwrap_or_default(),
            FILES.join(", "),
        );
        ProviderError::new(ProviderErrorKind::Local, message)
    }
}
