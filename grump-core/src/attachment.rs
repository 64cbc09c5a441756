//! Documents and audio in messages and tool results.

use std::fmt;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::tokens::tokens_in;

const PDF: &str = "application/pdf";
const TEXT: &str = "text/plain";
const MAX_NAME_CHARS: usize = 200;
const MAX_URL_BYTES: usize = 8192;
/// Claude, which takes the most, reads a page both as text and as a picture.
const PAGE_TOKENS: u64 = 1500;
const AUDIO_BYTES_PER_TOKEN: usize = 500;
const URL_TOKENS: u64 = 10_000;

/// A PDF, a text document or an audio recording, for a prompt or a tool's result. Clones share the bytes.
///
/// ```
/// # use grump_core as grump;
/// use grump::{Attachment, Message};
///
/// let terms = Attachment::from_bytes("terms.md", b"Payment is due in 30 days.")?;
/// let prompt = Message::user("When is payment due?").with(terms);
/// # Ok::<(), grump::AttachmentError>(())
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    name: String,
    media_type: String,
    /// An estimate.
    tokens: u64,
    /// Of the body, which a journal holds only the first time.
    fingerprint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) body: Option<Body>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Body {
    Base64(Arc<str>),
    Text(Arc<str>),
    Url(Arc<str>),
}

/// What an [`Attachment`] holds.
///
/// This is exhaustive, so that a provider cannot overlook a case and drop a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttachmentSource<'a> {
    /// The bytes of a PDF or a recording, in standard Base64.
    Base64(&'a str),
    /// A text document.
    Text(&'a str),
    /// An address that the provider fetches.
    Url(&'a str),
}

impl Attachment {
    /// The most bytes in a file: 20 MiB once encoded, which every provider takes.
    pub const MAX_BYTES: usize = 15 * 1024 * 1024;

    /// A PDF; UTF-8 text; or MP3, WAV, FLAC, Ogg, AAC, M4A or AIFF audio. The bytes say which, and the model is told the `name`.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Result<Self, AttachmentError> {
        let name = name.into();
        if bytes.len() > Self::MAX_BYTES {
            return Err(AttachmentError::TooLarge(name));
        }
        let encoded = || Body::Base64(BASE64_STANDARD.encode(bytes).into());
        if bytes.starts_with(b"%PDF-") {
            return match memmem::rfind(bytes, b"%%EOF") {
                Some(_) => Ok(Self::new(&name, PDF, pages_in(bytes) * PAGE_TOKENS, encoded())),
                None => Err(AttachmentError::Damaged(name)),
            };
        }
        if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) {
            let text = text.trim_start_matches('\u{feff}');
            if text.trim().is_empty() {
                return Err(AttachmentError::Empty(name));
            }
            return Ok(Self::new(&name, TEXT, tokens_in(text), Body::Text(text.into())));
        }
        match audio_type(bytes) {
            Some(media_type) => {
                Ok(Self::new(&name, media_type, (bytes.len() / AUDIO_BYTES_PER_TOKEN) as u64, encoded()))
            }
            None => Err(AttachmentError::UnknownFormat(name)),
        }
    }

    /// As [`from_bytes`](Self::from_bytes), under the file's own name. It blocks while it reads, as [`std::fs::read`] does.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, AttachmentError> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        (File::open(path).and_then(|file| file.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)))
            .map_err(|error| AttachmentError::Unreadable(path.display().to_string(), error))?;
        Self::from_bytes(path.file_name().unwrap_or_default().to_string_lossy(), &bytes)
    }

    /// A file that the provider fetches; grump never does. `media_type` is `application/pdf`, `text/…` or `audio/…`.
    pub fn from_url(url: &str, media_type: &str) -> Result<Self, AttachmentError> {
        let url = url.trim();
        let has_scheme = ["http://", "https://", "gs://"].iter().any(|scheme| url.starts_with(scheme));
        if !has_scheme || url.len() > MAX_URL_BYTES || url.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(AttachmentError::InvalidUrl);
        }
        let path = url.split(['?', '#']).next().unwrap_or(url);
        let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let given = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let media_type = match given.split_once('/') {
            Some(("application", "pdf")) => PDF,
            Some(("text", _)) => TEXT,
            Some(("audio", _)) => &given,
            _ => return Err(AttachmentError::UnknownFormat(name.to_owned())),
        };
        Ok(Self::new(name, media_type, URL_TOKENS, Body::Url(url.into())))
    }

    fn new(name: &str, media_type: &str, tokens: u64, body: Body) -> Self {
        let name: String = name.trim().chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
        let mut hasher = DefaultHasher::new();
        body.hash(&mut hasher);
        Self {
            name: if name.is_empty() { "file".to_owned() } else { name },
            media_type: media_type.to_owned(),
            tokens,
            fingerprint: format!("{:016x}", hasher.finish()),
            body: Some(body),
        }
    }

    /// The name that the model is told.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `application/pdf`, `text/plain`, or one that starts with `audio/`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// What it holds.
    pub fn source(&self) -> AttachmentSource<'_> {
        match &self.body {
            Some(Body::Base64(data)) => AttachmentSource::Base64(data),
            Some(Body::Text(text)) => AttachmentSource::Text(text),
            Some(Body::Url(url)) => AttachmentSource::Url(url),
            None => AttachmentSource::Text("[The content of this file was lost with a damaged part of the session.]"),
        }
    }

    pub(crate) fn is_pdf(&self) -> bool {
        self.media_type == PDF
    }

    pub(crate) fn is_audio(&self) -> bool {
        self.media_type.starts_with("audio/")
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }

    pub(crate) fn fingerprint(&self) -> &str {
        &self.fingerprint
    }
}

/// Pages in compressed objects cannot be seen, but each has a stream, as fonts and pictures do.
fn pages_in(pdf: &[u8]) -> u64 {
    let is_page = |at: &usize| {
        let name = pdf[at + "/Type".len()..].trim_ascii_start();
        name.starts_with(b"/Page") && !name.starts_with(b"/Pages")
    };
    match memmem::find_iter(pdf, b"/Type").filter(is_page).count() {
        0 => memmem::find_iter(pdf, b"endstream").count().min(pdf.len() / 6000).clamp(1, 100) as u64,
        pages => pages as u64,
    }
}

/// By the names that providers use.
fn audio_type(bytes: &[u8]) -> Option<&'static str> {
    // UTF-16's byte-order mark looks like the start of an MP3 frame.
    let kind = infer::get(bytes).filter(|_| !bytes.starts_with(b"\xff\xfe"))?;
    Some(match kind.extension() {
        "mp3" => "audio/mpeg",
        "wav" => "audio/wav",
        "flac" => "audio/flac",
        "ogg" | "opus" => "audio/ogg",
        "aac" => "audio/aac",
        "m4a" => "audio/mp4",
        "aiff" => "audio/aiff",
        _ => return None,
    })
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Attachment({:?}, {})", self.name, self.media_type)
    }
}

/// Why something cannot be an [`Attachment`]. Each but the last holds the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AttachmentError {
    /// It is in no format that models read.
    #[error("{0} is not a PDF, UTF-8 text or audio; convert it to one of those, or give a picture as an image")]
    UnknownFormat(String),
    /// It passes [`Attachment::MAX_BYTES`].
    #[error("{0} is over {max} MiB; split or compress it, or give its URL", max = Attachment::MAX_BYTES >> 20)]
    TooLarge(String),
    /// A PDF has no end.
    #[error("{0} is damaged or cut short")]
    Damaged(String),
    /// It holds nothing.
    #[error("{0} is empty")]
    Empty(String),
    /// The file cannot be read.
    #[error("cannot read {0}: {1}")]
    Unreadable(String, std::io::Error),
    /// The address is not one that a provider can fetch. It is not quoted, since it may hold a key.
    #[error("a file's URL must start with https://, http:// or gs://, and have no spaces and at most 8 KiB")]
    InvalidUrl,
}
