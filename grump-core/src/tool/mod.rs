//! What the loop needs from a tool.

mod arguments;
mod context;
mod question;
mod typed;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use arguments::parse_arguments;
pub(crate) use arguments::schema_of;
pub(crate) use context::CallerState;
pub use context::ToolContext;
pub use question::{Question, ask_user};
pub use typed::{FnTool, tool};

use crate::{Image, Preview};

/// Something that a model can call. For most tools, [`tool()`] is shorter than implementing this.
///
/// ```
/// # use grump_core as grump;
/// use grump::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};
/// use serde_json::Value;
///
/// struct Uptime(ToolSpec, std::time::Instant);
///
/// #[async_trait]
/// impl Tool for Uptime {
///     fn spec(&self) -> &ToolSpec {
///         &self.0
///     }
///
///     fn effect(&self, _args: &Value) -> Effect {
///         Effect::ReadOnly
///     }
///
///     async fn call(&self, _args: Value, _cx: &ToolContext) -> Result<ToolOutput, ToolError> {
///         Ok(format!("{} s", self.1.elapsed().as_secs()).into())
///     }
/// }
/// ```
#[async_trait]
pub trait Tool: Send + Sync {
    /// What the model is told about the tool.
    fn spec(&self) -> &ToolSpec;

    /// Whether this call changes anything. It does, unless the tool says otherwise.
    fn effect(&self, _args: &Value) -> Effect {
        Effect::Mutating
    }

    /// Checks a call and describes it for the approver, changing nothing. An error goes back to the model, and
    /// nobody is asked to approve the call.
    ///
    /// By default this checks that the schema's required fields are there and that top-level fields have its types.
    async fn prepare(&self, args: &Value, _cx: &ToolContext) -> Result<Preview, ToolError> {
        arguments::check_fields(&self.spec().parameters, args).map(|()| Preview::None)
    }

    /// Does the work. `args` is a JSON object. The future is dropped if the run is cancelled.
    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError>;
}

macro_rules! forward_tool {
    ($($pointer:ident),*) => {$(
        #[async_trait]
        impl<T: Tool + ?Sized> Tool for $pointer<T> {
            fn spec(&self) -> &ToolSpec {
                (**self).spec()
            }

            fn effect(&self, args: &Value) -> Effect {
                (**self).effect(args)
            }

            async fn prepare(&self, args: &Value, cx: &ToolContext) -> Result<Preview, ToolError> {
                (**self).prepare(args, cx).await
            }

            async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
                (**self).call(args, cx).await
            }
        }
    )*};
}
forward_tool!(Arc, Box);

impl fmt::Debug for dyn Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tool({})", self.spec().name)
    }
}

/// Whether a call changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// It only looks. It needs no approval, runs at once with its read-only neighbours, and may run again after a crash.
    ReadOnly,
    /// It may change something. It needs approval, runs alone and in order, and never runs twice.
    Mutating,
    /// It only looks, but at something like a file of secrets, so it needs approval. It runs in any [`Mode`](crate::Mode).
    ProtectedRead,
    /// It is mutating, and what it changes is something like a file of secrets or the repository's settings.
    ProtectedWrite,
}

impl Effect {
    /// Whether the call may change something.
    pub fn mutates(self) -> bool {
        matches!(self, Self::Mutating | Self::ProtectedWrite)
    }

    /// Whether the call needs an approval of its own, which a rule about the whole tool does not give.
    pub fn is_protected(self) -> bool {
        matches!(self, Self::ProtectedRead | Self::ProtectedWrite)
    }
}

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Up to 64 of `A-Z a-z 0-9 _ -`, starting with a letter or `_`: what every provider accepts.
    pub name: String,
    /// What it does and when to use it.
    pub description: String,
    /// The JSON Schema of its arguments, which are an object.
    pub parameters: Value,
}

impl ToolSpec {
    /// A spec with a schema that you write.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }

    /// A spec whose schema comes from the struct `A`. Doc comments on its fields become their descriptions.
    pub fn of<A: JsonSchema>(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self::new(name, description, arguments::schema_of::<A>())
    }
}

/// What a tool gives back. Text and JSON values convert into it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// What the model reads.
    pub text: String,
    /// Pictures that it sees with the text.
    pub images: Vec<Image>,
}

impl ToolOutput {
    /// Any serialisable value, as JSON text.
    pub fn json(value: &impl Serialize) -> Result<Self, ToolError> {
        Ok(serde_json::to_string(value)?.into())
    }

    /// Adds a picture.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, images: Vec::new() }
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
/// it is not itself an [`Error`](std::error::Error), though it converts into a `Box<dyn Error>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolError {
    message: String,
    is_refusal: bool,
}

impl ToolError {
    /// An error with this text, which should say what to do instead.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), is_refusal: false }
    }

    /// An error for a call that is out of bounds rather than mistaken. It is also an
    /// [`Event::CallRefused`](crate::Event::CallRefused).
    pub fn refusal(message: impl fmt::Display) -> Self {
        Self { is_refusal: true, ..Self::new(message) }
    }

    /// Whether this is a [`refusal`](Self::refusal).
    pub fn is_refusal(&self) -> bool {
        self.is_refusal
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new(message)
    }
}

impl From<ToolError> for Box<dyn std::error::Error> {
    fn from(error: ToolError) -> Self {
        error.message.into()
    }
}
