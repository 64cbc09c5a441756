//! How servers on the Chat Completions protocol differ, as data.

use grump_core::FileSupport;
use serde::{Deserialize, Serialize};

use crate::presets::PRESETS;

/// Where a compatible server departs from the common ground. The default suits most servers.
///
/// ```
/// # mod grump { pub use grump_core::*; pub mod providers { pub use grump_openai as openai; } }
/// let mut quirks = grump::providers::openai::Quirks::preset("llama.cpp").unwrap_or_default();
/// quirks.no_images = true;
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Quirks {
    /// The output limit is `max_completion_tokens`, not `max_tokens`.
    pub max_completion_tokens: bool,
    /// It refuses `stream_options`.
    pub no_stream_options: bool,
    /// The effort goes in a `reasoning` object, not in `reasoning_effort`.
    pub reasoning_object: bool,
    /// It takes only the efforts `none`, `low`, `medium` and `high`, and `max` for a model that lists it.
    pub basic_efforts: bool,
    /// Its `reasoning` text should be sent back. (`reasoning_content` and `reasoning_details` always are.)
    pub echo_reasoning: bool,
    /// A turn with calls needs `reasoning_content`, even if empty.
    pub reasoning_content_required: bool,
    /// It shows the model a response schema, so the system prompt need not.
    pub reads_schema: bool,
    /// It has no `json_schema` response format, only `json_object`.
    pub json_object_only: bool,
    /// It ignores a named tool choice, so that tool alone is offered and a call is required.
    pub no_named_tool_choice: bool,
    /// It refuses images, so a note stands in for each.
    pub no_images: bool,
    /// It passes `cache_control` markers on to Claude models.
    pub cache_markers: bool,
    /// Call ids must be nine letters and digits.
    pub nine_character_ids: bool,
    /// A user message cannot directly follow a tool message.
    pub no_user_after_tool: bool,
    /// It takes no PDF and no audio.
    pub no_files: bool,
    /// A PDF is a `document_url` part, which may also be an address. Audio is then not sent.
    pub document_urls: bool,
    /// A `file` part may hold an address in place of the bytes.
    pub file_urls: bool,
    /// It cannot search the web.
    pub no_web_search: bool,
    /// Web search is asked for in `plugins`, not `web_search_options`.
    pub web_search_plugin: bool,
    /// The seed is `random_seed`.
    pub random_seed: bool,
}

impl Quirks {
    pub(crate) fn chat_files(&self) -> FileSupport {
        const PDF: &[&str] = &["application/pdf"];
        const PDF_AND_AUDIO: &[&str] = &["application/pdf", "audio/mpeg", "audio/wav"];
        match self {
            Self { no_files: true, .. } => FileSupport::NONE,
            Self { document_urls: true, .. } => FileSupport { inline: PDF, by_url: PDF },
            Self { file_urls, .. } => FileSupport { inline: PDF_AND_AUDIO, by_url: if *file_urls { PDF } else { &[] } },
        }
    }

    /// The quirks of a known server, by one of the [`preset_names`](Self::preset_names).
    pub fn preset(name: &str) -> Option<Self> {
        PRESETS.get(name).map(|preset| preset.quirks.clone())
    }

    /// Their names, which are those in model strings, such as `deepseek`, `llama.cpp` and `ollama`.
    pub fn preset_names() -> impl Iterator<Item = &'static str> {
        PRESETS.keys().map(String::as_str)
    }
}
