//! `read_file`. It streams, so a file of any size is read in bounded memory.

use std::io::{self, BufReader, Read};

use blake3::Hasher;
use grump_core::{
    Attachment, CancelToken, Effect, Image, ImageError, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
    WordedText, async_trait, parse_arguments,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::encoding::Decoded;
use super::page::{Page, Window, page};
use crate::text::{SNIFF_BYTES, counted, non_text_kind};
use crate::workspace::MAX_FILE_BYTES;
use crate::{Workspace, lenient};

pub(crate) struct ReadFile {
    workspace: Workspace,
    spec: ToolSpec,
}

#[derive(Deserialize)]
struct Arguments {
    path: String,
    #[serde(default, deserialize_with = "lenient::count")]
    offset: Option<usize>,
    #[serde(default, deserialize_with = "lenient::count")]
    limit: Option<usize>,
    #[serde(default, deserialize_with = "lenient::count")]
    column: Option<usize>,
}

impl ReadFile {
    pub(crate) fn new(workspace: &Workspace) -> Self {
        let parameters = json!({
            "type": "object",
            "properties": {
                "path": {"type": "string", "description": "Relative path of the file."},
                "offset": {"type": "integer", "description": "Optional first line, from 1."},
                "limit": {"type": "integer", "description": "Optional number of lines."},
                "column": {"type": "integer", "description": "Only to page a long first line: its first byte, from 1."},
            },
            "required": ["path"],
        });
        let spec = ToolSpec::new("read_file", "Read a text file, with numbered lines, an image or a PDF.", parameters)
            .field_order(["path", "offset", "limit", "column"]);
        Self { workspace: workspace.clone(), spec }
    }
}

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        self.workspace.read_effect(args)
    }

    async fn prepare(&self, args: &Value, _cx: &ToolContext) -> Result<Preview, ToolError> {
        parse_arguments::<Arguments>(args).map(|_| Preview::None)
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args = parse_arguments(&args)?;
        self.workspace.unblock(cx, move |workspace, cx| read(workspace, cx, &args)).await
    }
}

fn read(workspace: &Workspace, cx: &ToolContext, args: &Arguments) -> Result<ToolOutput, ToolError> {
    let location = workspace.locate_existing(&args.path)?;
    let failure = |error| location.failure(error);
    let (file, metadata) = location.open()?;
    let mut source = Source { file, hasher: Hasher::new(), cancel: cx.cancel_token() };
    let mut start = Vec::new();
    (&mut source).take(SNIFF_BYTES as u64).read_to_end(&mut start).map_err(failure)?;
    // Text can begin with the same letters as a GIF.
    let is_plain = non_text_kind(&start).is_none() && start.utf8_chunks().nth(1).is_none();
    let output = if start.starts_with(b"%PDF-") {
        (&mut source).take(Attachment::MAX_BYTES as u64).read_to_end(&mut start).map_err(failure)?;
        match Attachment::from_bytes(location.to_string(), &start) {
            Ok(file) => note(format!("{location} is a PDF.")).with_attachment(file),
            Err(error) => note(format!("The PDF cannot be shown: {error}.")),
        }
    } else if !is_plain && Image::from_bytes(&start) != Err(ImageError::UnknownFormat) {
        (&mut source).take(Image::MAX_BYTES as u64).read_to_end(&mut start).map_err(failure)?;
        match Image::from_bytes(&start) {
            Ok(image) => note(format!("{location} is an image.")).with_image(image),
            Err(error) => note(format!("{location} cannot be shown: {error}.")),
        }
    } else if let Some(kind) = non_text_kind(&start) {
        note(format!("{location} is {kind} ({} bytes), so it cannot be shown.", metadata.len()))
    } else {
        let text = Decoded::new(BufReader::with_capacity(1 << 16, start.chain(&mut source)));
        let window = Window { line: args.offset.unwrap_or(1), column: args.column, limit: args.limit };
        match page(text, &window).map_err(failure)? {
            Page::PastLineEnd { bytes } => {
                let length = counted(bytes, "byte");
                return Err(ToolError::new(format!("Line {} has {length}. Use a lower column.", window.line)));
            }
            Page::Lines(lines) => lines.into(),
            Page::PastEnd { lines: 0 } => note("[The file is empty.]"),
            Page::PastEnd { lines } => {
                return Err(ToolError::new(format!("{location} has {}. Use a lower offset.", counted(lines, "line"))));
            }
        }
    };
    // A larger file cannot be changed, so the rest of it need not be hashed.
    if metadata.len() <= MAX_FILE_BYTES as u64 {
        io::copy(&mut (&mut source).take(MAX_FILE_BYTES as u64), &mut io::sink()).map_err(failure)?;
    }
    workspace.ledger().note_content(cx, &location, source.hasher.finalize());
    Ok(output)
}

fn note(text: impl AsRef<str>) -> ToolOutput {
    WordedText::from_note(text).into()
}

/// Hashes the very bytes that are shown, and stops when the run does.
struct Source<'a> {
    file: cap_std::fs::File,
    hasher: Hasher,
    cancel: &'a CancelToken,
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        let count = self.file.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}
