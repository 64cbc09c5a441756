//! What runs unasked because the workspace or the sandbox confines it.

use std::path::Path;

use grump_core::{ApprovalRequest, Effect, Preview};

use super::script::{Script, listed};
use super::{destructive, git_use};
use crate::protected_names::runs_by_itself;
use crate::shell::{RUN_COMMAND, STOP_PROCESS, checkout_above};
use crate::{SandboxStatus, lenient};

pub(super) const EDITS: [&str; 2] = ["write_file", "edit_file"];
const SIGNALLERS: &str = "kill pkill killall fuser";

/// Only a shell's read-only commands have this effect.
pub(super) fn is_read_only_command(request: &ApprovalRequest) -> bool {
    request.tool == RUN_COMMAND && request.effect == Effect::ProtectedRead
}

/// Why a request that is not protected must still be asked about.
pub(super) fn concern(
    request: &ApprovalRequest,
    script: Option<&Script>,
    sandbox: SandboxStatus,
    root: &Path,
) -> Option<String> {
    match (request.tool.as_str(), &request.preview, script) {
        (RUN_COMMAND, Preview::Command(text), Some(script)) => {
            command_concern(request, script, sandbox, root).map(str::to_owned).or_else(|| destructive(text, root))
        }
        (STOP_PROCESS, ..) => None,
        (tool, ..) if EDITS.contains(&tool) => edit_concern(request, root),
        (tool, ..) => Some(format!("no rule allows `{tool}`")),
    }
}

pub(super) fn edit_concern(request: &ApprovalRequest, root: &Path) -> Option<String> {
    let path = request.arguments["path"].as_str().unwrap_or_default();
    let inside = Path::new(path).strip_prefix(root).unwrap_or(Path::new(path));
    runs_by_itself(inside).then(|| format!("other programs run what `{path}` says, outside the sandbox"))
}

fn command_concern(
    request: &ApprovalRequest,
    script: &Script,
    sandbox: SandboxStatus,
    root: &Path,
) -> Option<&'static str> {
    let signals = || script.commands.iter().any(|command| listed(SIGNALLERS, &command.program()));
    if !sandbox.is_guarded() {
        Some("there is no guarded sandbox to run it in")
    } else if lenient::flag(&request.arguments["network"]).unwrap_or(true) {
        Some("it uses the network")
    } else if !sandbox.confines_signals() && signals() {
        Some("this kernel would let it stop any of the user's programs")
    } else if git_use::discards_work(script) {
        Some("it discards a branch, a tag or a stash, which no rewind brings back")
    } else if git_use::changes_checkout(script) && checkout_above(root).is_some() {
        Some("it may change the repository's files outside the workspace")
    } else {
        None
    }
}
