//! What all built-in tools share: no argument is dropped in silence, and their descriptions and errors are marked as
//! grump's own words, which a recording does not depend on.

use std::sync::Arc;

use grump_core::{Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait};
use serde_json::Value;

struct BuiltIn<T> {
    spec: ToolSpec,
    tool: T,
}

/// The tool marks its own output, by writing it as a [`WordedText`](grump_core::WordedText).
pub(crate) fn built_in(tool: impl Tool + 'static) -> Arc<dyn Tool> {
    Arc::new(BuiltIn { spec: tool.spec().clone().built_in(), tool })
}

#[async_trait]
impl<T: Tool> Tool for BuiltIn<T> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        self.tool.effect(args)
    }

    async fn prepare(&self, args: &Value, cx: &ToolContext) -> Result<Preview, ToolError> {
        let ignored = self.spec.check_names(args, self.effect(args))?;
        self.tool.prepare(args, cx).await.map_err(|error| ignored.add_to_error(error.built_in()))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let ignored = self.spec.check_names(&args, self.effect(&args))?;
        ignored.add_to(self.tool.call(args, cx).await.map_err(ToolError::built_in))
    }
}
