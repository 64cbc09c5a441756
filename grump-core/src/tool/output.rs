//! What a tool gives back.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::failure::with_causes;
use crate::wording::Wording;
use crate::{Attachment, Image, Part, RefusedBy, ResultKind, prompts};

/// What a tool gives back. Text and JSON values convert into it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ToolOutput {
    /// What the model reads.
    pub text: String,
    /// Pictures that it sees with the text.
    pub images: Vec<Image>,
    /// Files that it reads with the text.
    pub attachments: Vec<Attachment>,
    pub(crate) data: Option<Box<Value>>,
    pub(crate) wording: Option<Box<Wording>>,
    pub(crate) comes_later: bool,
    pub(crate) instructions: Vec<Part>,
}

impl PartialEq for ToolOutput {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
            && self.images == other.images
            && self.attachments == other.attachments
            && self.comes_later == other.comes_later
    }
}

impl ToolOutput {
    /// Any serialisable value, as JSON text.
    pub fn json(value: &impl Serialize) -> Result<Self, ToolError> {
        Ok(serde_json::to_string(value)?.into())
    }

    /// The result comes from outside, such as a browser or a job that the tool has started.
    ///
    /// The run ends as [`Outcome::Paused`](crate::Outcome::Paused), with the call in
    /// [`RunReport::awaited`](crate::RunReport::awaited), and the tool is not called again. Any process can then
    /// [supply](crate::Sessions::supply) the result. With no session store, the call gets an error.
    ///
    /// ```
    /// # use grump_core as grump;
    /// use grump::ToolOutput;
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Nothing {}
    ///
    /// let locate = grump::tool("locate", "Asks the browser where the user is.", |_: Nothing, _cx| async {
    ///     Ok(ToolOutput::later())
    /// })
    /// .read_only();
    /// ```
    pub fn later() -> Self {
        Self { comes_later: true, ..Self::default() }
    }

    /// Adds a picture.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Adds a file. A model that cannot take it is told so, and the run gives a warning.
    #[must_use]
    pub fn with_attachment(mut self, file: Attachment) -> Self {
        self.attachments.push(file);
        self
    }

    /// Adds [data for programs](crate::ToolResult::data), which the model does not see.
    #[must_use]
    pub fn with_data(mut self, data: Value) -> Self {
        self.data = Some(Box::new(data));
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn worded(mut self, wording: Wording) -> Self {
        self.wording = Some(Box::new(wording));
        self
    }

    /// Gives the model instructions after the round's results, unless it has the same under this name. They last
    /// through compaction, and recordings leave them out.
    #[doc(hidden)]
    #[must_use]
    pub fn instructing(mut self, name: &str, heading: &str, text: &str) -> Self {
        self.instructions.push(prompts::instructions_from_tool(name, heading, text));
        self
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Value> for ToolOutput {
    fn from(value: Value) -> Self {
        value.to_string().into()
    }
}

impl From<()> for ToolOutput {
    fn from((): ()) -> Self {
        "Done.".into()
    }
}

/// A failure that the model is told about, so that it can try something else. The run goes on.
///
/// Text, `anyhow::Error` and any error that is `Send + Sync` convert into it, so `?` works inside a tool. That is why
/// it is not itself an [`Error`](std::error::Error), though it converts into `anyhow::Error` and `Box<dyn Error>`.
#[derive(Clone, Debug, Eq)]
pub struct ToolError {
    pub(crate) message: String,
    pub(crate) kind: ResultKind,
    pub(crate) data: Option<Box<Value>>,
    pub(crate) wording: Option<Box<Wording>>,
}

impl PartialEq for ToolError {
    fn eq(&self, other: &Self) -> bool {
        self.message == other.message && self.is_refusal() == other.is_refusal()
    }
}

impl ToolError {
    /// An error with this text, which should say what to do instead.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), kind: ResultKind::Failed, data: None, wording: None }
    }

    /// An error for a call that is out of bounds rather than mistaken. It is also an
    /// [`Event::CallRefused`](crate::Event::CallRefused).
    pub fn refusal(message: impl fmt::Display) -> Self {
        Self { kind: ResultKind::Refused(RefusedBy::Tool), ..Self::new(message) }
    }

    pub(crate) fn malformed(message: String) -> Self {
        Self { kind: ResultKind::Malformed, ..Self::new(message) }.worded(Wording::default())
    }

    /// Whether this is a [`refusal`](Self::refusal).
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, ResultKind::Refused(_))
    }

    /// Adds [data for programs](crate::ToolResult::data), which the model does not see.
    #[must_use]
    pub fn with_data(mut self, data: Value) -> Self {
        self.data = Some(Box::new(data));
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn worded(mut self, wording: Wording) -> Self {
        self.wording = Some(Box::new(wording));
        self
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(with_causes(&*error.into()))
    }
}

impl From<ToolError> for Box<dyn std::error::Error> {
    fn from(error: ToolError) -> Self {
        error.message.into()
    }
}

impl From<ToolError> for anyhow::Error {
    fn from(error: ToolError) -> Self {
        Self::new(Carried(error))
    }
}

/// A [`ToolError`] inside an `anyhow::Error`, so that a refusal is still one when it comes back out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Carried(ToolError);

impl ToolError {
    pub(super) fn from_anyhow(error: &anyhow::Error) -> Self {
        let carried = error.downcast_ref::<Carried>().map_or_else(|| Self::new(""), |carried| carried.0.clone());
        Self { message: with_causes(error.as_ref()), ..carried }
    }
}
