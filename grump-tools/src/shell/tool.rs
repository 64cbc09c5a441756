//! `run_command`.

use std::time::Duration;

use grump_core::{Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, parse_arguments};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shell;
use super::capture::Captured;
use super::notes::add_note;
use super::process_tools::cut_note;
use crate::{lenient, policy};

#[derive(Deserialize)]
struct Arguments {
    command: String,
    #[serde(default, deserialize_with = "lenient::count")]
    timeout_secs: Option<usize>,
    #[serde(default, deserialize_with = "lenient::flag")]
    background: bool,
}

pub(super) fn spec(has_background: bool) -> ToolSpec {
    let mut parameters = json!({
        "type": "object",
        "properties": {
            "command": {"type": "string"},
            "timeout_secs": {"type": "integer", "description": "Time limit, for a slow command."},
        },
        "required": ["command"],
    });
    let mut jobs = "background jobs end with it";
    if has_background {
        jobs = "all that it starts ends with it, unless you set `background`";
        parameters["properties"]["background"] = json!({"type": "boolean", "description": "Leave it running, with no time limit: for a server or a watcher."});
    }
    let description =
        format!("Run a shell command in the workspace. Each call is a new shell with no input, and {jobs}.");
    ToolSpec::new("run_command", description, parameters).built_in()
}

#[async_trait]
impl Tool for Shell {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        let command = args["command"].as_str().unwrap_or_default();
        if policy::names_protected(command, &self.workspace) { Effect::ProtectedWrite } else { Effect::Mutating }
    }

    async fn prepare(&self, args: &Value, _cx: &ToolContext) -> Result<Preview, ToolError> {
        Ok(Preview::Command(self.admit(args).map_err(ToolError::built_in)?.command))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        self.run_call(&args, cx).await.map_err(ToolError::built_in)
    }
}

impl Shell {
    async fn run_call(&self, args: &Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Arguments { command, timeout_secs, background } = self.admit(args)?;
        if background {
            return self.start(&command, cx).await;
        }
        let limit = timeout_secs.map_or(self.timeout, |secs| Duration::from_secs(secs as u64).min(self.max_timeout));
        let (ending, capture) = self.execute(&command, limit, cx).await?;
        let Captured { mut text, whole, redraws } = capture.finish();
        if let Some(log) = whole {
            let process = self.processes.of(cx).add(&command);
            process.state().log = log;
            process.end(ending);
            add_note(&mut text, &cut_note(&process, 0));
        }
        if redraws > 0 {
            add_note(&mut text, "Lines that were drawn over are left out.");
        }
        self.conclude(&command, text, ending, limit)
    }

    fn admit(&self, args: &Value) -> Result<Arguments, ToolError> {
        let args: Arguments = parse_arguments(args)?;
        self.check(&args.command)?;
        if args.background && !self.has_background {
            return Err(ToolError::new("There is no `background` here. Use `&` and `kill` within one command."));
        }
        if !self.allows_destructive
            && let Some(reason) = policy::destructive(&args.command, self.workspace.root())
        {
            let reason = reason.trim_end_matches('.');
            return Err(ToolError::refusal(format!("Refused as destructive: {reason}. Leave this to the user.")));
        }
        Ok(args)
    }
}
