//! Replies that no model gave. The same request always gets the same one.

use grump_core::{Embeddings, ProviderError, Request, Response, Source, StopReason, ToolCall, ToolChoice};
use sha2::{Digest, Sha256};

use crate::key::Key;
use crate::schema::example;

const PROSE: &str =
    "This is a synthetic reply: no model wrote it.\n\n```rust\nfn main() {\n    println!(\"Hello.\");\n}\n```\n";
const DEFAULT_DIMENSIONS: u32 = 256;

pub(crate) fn response(request: &Request, key: &Key) -> Result<Response, ProviderError> {
    let forced = match &request.tool_choice {
        ToolChoice::Named(name) => request.tools.iter().find(|tool| tool.name == *name),
        choice => request.tools.first().filter(|_| choice.is_forced()),
    };
    let mut response = match (forced, &request.output_schema) {
        (Some(tool), _) => {
            let call = ToolCall::new(format!("call_{}", key.content), &tool.name, example(&tool.parameters)?);
            Response::new([call], StopReason::ToolCalls)
        }
        (None, Some(schema)) => Response::from_text(example(schema)?),
        (None, None) => Response::from_text(PROSE),
    };
    response.source = Source::Synthetic;
    Ok(response)
}

/// Texts that share words lie close together, so a search still finds something sensible.
pub(crate) fn embeddings(texts: &[String], dimensions: Option<u32>) -> Embeddings {
    let length = dimensions.unwrap_or(DEFAULT_DIMENSIONS).max(1);
    let vector = |text: &String| {
        let mut vector = vec![0.0; length as usize];
        let text = text.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        for word in words {
            let hash = Sha256::digest(word);
            vector[(u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]) % length) as usize] += 1.0;
        }
        // A vector of zeros has no direction.
        vector[0] += 0.01;
        vector
    };
    let mut embeddings = Embeddings::new(texts.iter().map(vector).collect());
    embeddings.source = Source::Synthetic;
    embeddings
}
