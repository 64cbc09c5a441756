//! What the loop needs from a tool.

mod arguments;
mod context;
mod edits;
#[doc(hidden)]
pub mod macro_support;
mod output;
mod overlay;
mod question;
mod result;
mod returned;
mod search;
mod set;
mod text;
mod typed;

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use async_trait::async_trait;
use auto_impl::auto_impl;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use arguments::parse_arguments;
pub(crate) use arguments::{MAX_DEPTH, check_fields, check_shape, depth, schema_of};
pub(crate) use context::CallerState;
pub use context::ToolContext;
pub(crate) use edits::check_edit;
pub use output::{ToolError, ToolOutput};
pub(crate) use overlay::Overlay;
pub use question::{Question, ask_user};
pub use result::{ResultKind, ToolResult};
pub use search::ToolSearch;
pub use set::{Toolset, toolset};
pub use text::WordedText;
pub use typed::{FnTool, tool, tool_fn};

use crate::Preview;
use crate::field_order::FieldOrder;
use crate::schema::Written;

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
#[auto_impl(Arc, Box)]
pub trait Tool: Send + Sync {
    /// What the model is told about the tool.
    fn spec(&self) -> &ToolSpec;

    /// Whether this call changes anything. It does, unless the tool says otherwise.
    fn effect(&self, _args: &Value) -> Effect {
        Effect::Mutating
    }

    /// The effect where nothing may change, for a tool that then holds itself to looking.
    #[doc(hidden)]
    fn read_only_effect(&self, args: &Value) -> Effect {
        self.effect(args)
    }

    /// Checks a call and describes it for the approver, changing nothing. An error goes back to the model, and
    /// nobody is asked to approve the call.
    ///
    /// A call behind others that wait for approval can preview from their [drafts](ToolContext::draft).
    ///
    /// By default this checks that the schema's required fields are there and that top-level fields have its types.
    /// Whatever it does, an agent then holds the arguments to the whole schema.
    async fn prepare(&self, args: &Value, _cx: &ToolContext) -> Result<Preview, ToolError> {
        arguments::check_fields(&self.spec().parameters, args).map(|()| Preview::None)
    }

    /// Does the work. `args` is a JSON object. The future is dropped if the run is cancelled.
    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError>;
}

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
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Up to 64 of `A-Z a-z 0-9 _ -`, starting with a letter or `_`: what every provider accepts.
    pub name: String,
    /// What it does and when to use it.
    pub description: String,
    /// The JSON Schema of its arguments, which are an object.
    pub parameters: Value,
    /// Its fingerprint as grump made it. A spec that a user has changed since is theirs.
    #[serde(skip)]
    built_in: Option<u64>,
    #[serde(skip)]
    pub(crate) written: Written,
    #[doc(hidden)]
    #[serde(skip)]
    pub order: FieldOrder,
    /// Recordings leave it out, though it is not grump's.
    #[doc(hidden)]
    #[serde(skip)]
    pub is_unrecorded: bool,
}

impl PartialEq for ToolSpec {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.description == other.description && self.parameters == other.parameters
    }
}

impl ToolSpec {
    /// A spec with a schema that you write. Its fields are sent in the order of `required`, and then the rest by name,
    /// unless you give a [`field_order`](Self::field_order).
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
            built_in: None,
            written: Written::ByHand,
            order: FieldOrder::default(),
            is_unrecorded: false,
        }
    }

    /// A spec whose schema comes from the struct `A`. Doc comments on its fields become their descriptions, and the fields
    /// are sent in the order in which they are declared.
    pub fn of<A: JsonSchema>(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { order: FieldOrder::of::<A>(), ..Self::new(name, description, arguments::schema_of::<A>()) }
    }

    /// Sends the fields of the object that has all these names in this order, which is the order in which a model
    /// writes them. It must agree with the object's `required` list.
    #[must_use]
    pub fn field_order(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.order = self.order.with(names.into_iter().map(Into::into).collect());
        self
    }

    /// Marks it as one of grump's own, which a recording does not depend on.
    #[doc(hidden)]
    #[must_use]
    pub fn built_in(mut self) -> Self {
        self.built_in = Some(self.fingerprint());
        self
    }

    #[doc(hidden)]
    pub fn is_built_in(&self) -> bool {
        self.built_in.is_some_and(|made| made == self.fingerprint())
    }

    /// The same in every process that one version of Rust built.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.name, &self.description, &self.parameters).hash(&mut hasher);
        hasher.finish()
    }
}
