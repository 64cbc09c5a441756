//! `run_command`.

use std::time::Duration;

use grump_core::{Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, async_trait, parse_arguments};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shell;
use super::capture::Captured;
use super::notes::add_note;
use super::process_tools::cut_note;
use crate::lenient;
use crate::policy::{self, CheckoutChange};

pub(crate) const RUN_COMMAND: &str = "run_command";

#[derive(Deserialize)]
struct Arguments {
    command: String,
    #[serde(default, deserialize_with = "lenient::count")]
    timeout_secs: Option<usize>,
    #[serde(default, deserialize_with = "lenient::flag")]
    background: bool,
    #[serde(default, deserialize_with = "lenient::flag")]
    network: bool,
}

pub(super) fn spec(has_background: bool, offers_network: bool) -> ToolSpec {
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
    if offers_network {
        let description = "Needed to download, or to serve or reach a port, even on localhost. The user is asked.";
        parameters["properties"]["network"] = json!({"type": "boolean", "description": description});
    }
    let description =
        format!("Run a shell command in the workspace. Each call is a new shell with no input, and {jobs}.");
    ToolSpec::new(RUN_COMMAND, description, parameters).built_in()
}

#[async_trait]
impl Tool for Shell {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        self.effect_of(args["command"].as_str().unwrap_or_default())
    }

    /// Not `ReadOnly`, which would pass by the approver and its deny rules.
    fn read_only_effect(&self, args: &Value) -> Effect {
        let is_plain = parse_arguments::<Arguments>(args).is_ok_and(|args| {
            !args.background && !args.network && !policy::may_reach_protected(&args.command, &self.workspace)
        });
        if self.offers_read_only() && is_plain { Effect::ProtectedRead } else { self.effect(args) }
    }

    async fn prepare(&self, args: &Value, _cx: &ToolContext) -> Result<Preview, ToolError> {
        let ignored = self.spec.check_names(&without_granted(args), Effect::Mutating)?;
        let Arguments { command, background, network, .. } =
            self.admit(args).map_err(|error| ignored.add_to_error(error.built_in()))?;
        // As a comment, it is shown by every host and bound by the approval, and the text is still the command.
        let heading = match (background, network) {
            (false, false) => "",
            (false, true) => "# with the network\n",
            (true, false) => "# in the background\n",
            (true, true) => "# in the background, with the network\n",
        };
        let reach = self.checkout_change(&command).map_or("", |_| "# on the whole repository\n");
        Ok(Preview::Command(format!("{heading}{reach}{command}")))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let ignored = self.spec.check_names(&without_granted(&args), Effect::Mutating)?;
        ignored.add_to(self.run_call(&args, cx).await.map_err(ToolError::built_in))
    }
}

/// A call that asked a guarded shell for the network may be resumed under one that has it anyway.
fn without_granted(args: &Value) -> Value {
    let mut args = args.clone();
    if let Some(fields) = args.as_object_mut() {
        fields.retain(|name, value| name != "network" || *value != true);
    }
    args
}

impl Shell {
    async fn run_call(&self, args: &Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Arguments { command, timeout_secs, background, network } = self.admit(args)?;
        let access = self.access(&command, network, cx);
        if background {
            return self.start(&command, access, cx).await;
        }
        let limit = timeout_secs.map_or(self.timeout, |secs| Duration::from_secs(secs as u64).min(self.max_timeout));
        let (ending, Captured { mut text, whole, redraws, notes }) = self.execute(&command, access, limit, cx).await?;
        if let Some(log) = whole {
            let process = self.processes.of(cx).add(&command);
            process.state().log = log;
            process.end(ending);
            add_note(&mut text, &cut_note(&process, 0));
        }
        if redraws > 0 {
            add_note(&mut text, "Lines that were drawn over are left out.");
        }
        for note in &notes {
            cx.warn(note);
            add_note(&mut text, note);
        }
        self.conclude(&command, access, text, ending, limit)
    }

    fn admit(&self, args: &Value) -> Result<Arguments, ToolError> {
        let args: Arguments = parse_arguments(args)?;
        self.check(&args.command)?;
        if args.background && !self.has_background {
            return Err(ToolError::new("There is no `background` here. Use `&` and `kill` within one command."));
        }
        if args.network && !self.network {
            return Err(ToolError::refusal("The user has turned the network off for all commands."));
        }
        if !self.allows_destructive
            && let Some(reason) = policy::destructive(&args.command, self.workspace.root())
        {
            let reason = reason.trim_end_matches('.');
            return Err(ToolError::refusal(format!("Refused as destructive: {reason}. Leave this to the user.")));
        }
        if self.checkout_change(&args.command) == Some(CheckoutChange::Mixed) {
            return Err(ToolError::new(
                "Not run: git would change files outside the workspace here, which it may only in a call with no other \
                programs. Run the git command by itself, or give it paths, as in `git stash push -- .`.",
            ));
        }
        Ok(args)
    }
}
