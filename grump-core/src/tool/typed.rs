//! Tools from a closure and a struct.

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::returned::Returnable;
use crate::schema::Written;
use crate::{Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, parse_arguments};

type Handler<A> = dyn Fn(A, ToolContext) -> BoxFuture<'static, Result<ToolOutput, ToolError>> + Send + Sync;
type Previewer<A> = dyn Fn(&A) -> Preview + Send + Sync;

/// Makes a tool from an async closure over a struct. It needs approval unless you mark it
/// [`read_only`](FnTool::read_only).
///
/// ```
/// # use grump_core as grump;
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Sum {
///     /// The numbers to add.
///     numbers: Vec<f64>,
/// }
///
/// let sum = grump::tool("sum", "Adds numbers.", |args: Sum, _cx| async move {
///     Ok(args.numbers.iter().sum::<f64>().to_string())
/// })
/// .read_only();
/// ```
pub fn tool<A, F, Fut, O>(name: impl Into<String>, description: impl Into<String>, handler: F) -> FnTool<A>
where
    A: DeserializeOwned + JsonSchema,
    F: Fn(A, ToolContext) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, ToolError>> + Send + 'static,
    O: Into<ToolOutput>,
{
    FnTool {
        spec: ToolSpec { written: Written::ByDerive, ..ToolSpec::of::<A>(name, description) },
        effect: Effect::Mutating,
        handler: Arc::new(move |args, cx| handler(args, cx).map(|output| output.map(Into::into)).boxed()),
        previewer: None,
    }
}

/// As [`tool()`], for an `async` closure that uses what it captures, and returns an `anyhow::Result` of any value
/// that serialises. A string reaches the model as it is, and any other value as JSON.
///
/// Each call works on a clone of the closure, so keep what calls must share in an `Arc`.
///
/// ```
/// # use grump_core as grump;
/// use std::collections::HashMap;
/// use std::sync::Arc;
///
/// use anyhow::Context;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Item {
///     name: String,
/// }
///
/// let stock = Arc::new(HashMap::from([("bolt".to_owned(), 40)]));
/// let count = grump::tool_fn("count", "Counts an item in stock.", async move |item: Item, _cx| {
///     stock.get(&item.name).copied().context("there is no such item")
/// })
/// .read_only();
/// ```
pub fn tool_fn<A, F, Fut, O, How>(name: impl Into<String>, description: impl Into<String>, handler: F) -> FnTool<A>
where
    A: DeserializeOwned + JsonSchema,
    F: FnOnce(A, ToolContext) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = anyhow::Result<O>> + Send + 'static,
    O: Returnable<How>,
{
    tool(name, description, move |args, cx| {
        let work = handler.clone()(args, cx);
        work.map(|result| result.map_err(|error| ToolError::from_anyhow(&error))?.into_output()).boxed()
    })
}

/// A tool made by [`tool()`] or [`tool_fn`].
pub struct FnTool<A> {
    spec: ToolSpec,
    effect: Effect,
    handler: Arc<Handler<A>>,
    previewer: Option<Arc<Previewer<A>>>,
}

impl<A> FnTool<A> {
    /// Declares that the tool changes nothing. See [`Effect::ReadOnly`].
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.effect = Effect::ReadOnly;
        self
    }

    #[must_use]
    pub(crate) fn built_in(mut self) -> Self {
        self.spec = self.spec.built_in();
        self
    }

    /// Describes a call to the approver, who otherwise sees only its arguments.
    #[must_use]
    pub fn preview(mut self, previewer: impl Fn(&A) -> Preview + Send + Sync + 'static) -> Self {
        self.previewer = Some(Arc::new(previewer));
        self
    }
}

impl<A> Clone for FnTool<A> {
    fn clone(&self) -> Self {
        let Self { spec, effect, handler, previewer } = self;
        Self { spec: spec.clone(), effect: *effect, handler: handler.clone(), previewer: previewer.clone() }
    }
}

impl<A> std::fmt::Debug for FnTool<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FnTool").field("name", &self.spec.name).field("effect", &self.effect).finish_non_exhaustive()
    }
}

#[async_trait]
impl<A: DeserializeOwned> Tool for FnTool<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, _args: &Value) -> Effect {
        self.effect
    }

    async fn prepare(&self, args: &Value, _cx: &ToolContext) -> Result<Preview, ToolError> {
        let ignored = self.spec.check_names(args, self.effect)?;
        let args: A = parse_arguments(args).map_err(|error| ignored.add_to_error(error))?;
        Ok(self.previewer.as_ref().map_or(Preview::None, |previewer| previewer(&args)))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let ignored = self.spec.check_names(&args, self.effect)?;
        let work = (self.handler)(parse_arguments(&args).map_err(|error| ignored.add_to_error(error))?, cx.clone());
        drop(args);
        ignored.add_to(work.await)
    }
}
