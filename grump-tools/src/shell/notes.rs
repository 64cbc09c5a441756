//! What a result says besides the command's output.

use std::process::ExitStatus;
use std::time::Duration;

use grump_core::{ToolError, ToolOutput, WordedText};
use serde_json::{Value, json};

use super::Shell;
use super::access::{Access, Level};
use crate::process::Ending;

const DENIALS: [&str; 3] = ["permission denied", "operation not permitted", "eacces"];
const NETWORK_FAILURES: [&str; 8] =
    ["connect", "resol", "network", "socket", "dns", "getaddrinfo", "download", "eai_again"];
const FAILED_MOVES: [&str; 2] = ["cross-device", "exdev"];

impl Shell {
    /// The result of a command that has ended.
    pub(super) fn conclude(
        &self,
        command: &str,
        access: Access,
        mut text: WordedText,
        ending: Ending,
        limit: Duration,
    ) -> Result<ToolOutput, ToolError> {
        let failure = self.describe_failure(ending, limit);
        let sandbox = self.sandbox_note(command, access, text.as_str(), failure.is_some());
        let withheld = failure.as_ref().and_then(|_| self.withheld_note(&[command, text.as_str()]));
        let silence = (text.as_str().is_empty() && failure.is_none()).then_some("Exit code 0, with no output.");
        for note in [silence, failure.as_deref(), sandbox, withheld.as_deref()].into_iter().flatten() {
            add_note(&mut text, note);
        }
        let data = ending_data(ending);
        if failure.is_none() {
            return Ok(ToolOutput::from(text).with_data(data));
        }
        if let Some(code) = data.get("exit_code") {
            text.quote(code.to_string());
        }
        Err(if ending == Ending::Cancelled { text.into_error() } else { text.into_error().with_data(data) })
    }

    fn describe_failure(&self, ending: Ending, limit: Duration) -> Option<String> {
        let server = if self.has_background { " For a server, set `background`." } else { "" };
        Some(match ending {
            Ending::Exited(status) if status.success() => return None,
            Ending::Exited(status) => describe_exit(status),
            Ending::TimedOut if limit < self.max_timeout => {
                format!(
                    "Timed out after {limit:?}. `timeout_secs` can be up to {}.{server}",
                    self.max_timeout.as_secs()
                )
            }
            Ending::TimedOut => format!("Timed out after {limit:?}, which is the most allowed.{server}"),
            Ending::Cancelled => "Cancelled before it finished.".to_owned(),
        })
    }

    fn sandbox_note(&self, command: &str, access: Access, output: &str, failed: bool) -> Option<&'static str> {
        let status = self.sandbox_status();
        let output = output.to_ascii_lowercase();
        let failed_with = |signs: &[&str]| failed && signs.iter().any(|sign| output.contains(sign));
        // `curl -s` says nothing, and a pipe hides its exit code.
        let missed_an_address =
            names_an_address(command) && (failed || output.is_empty() || output.contains("connect"));
        let is_blocked =
            failed_with(&DENIALS) || !access.network && (failed_with(&NETWORK_FAILURES) || missed_an_address);
        Some(if !status.confines_writes() {
            "This ran with no sandbox."
        } else if !status.can_move_files() && failed_with(&FAILED_MOVES) {
            "On this kernel, the sandbox blocks renaming a file into another folder. The user can turn it off."
        } else if !is_blocked {
            return None;
        } else if access.level == Level::ReadOnly {
            "Nothing may change now, so the sandbox blocks the network, and writes outside $TMPDIR."
        } else if access.network {
            "The sandbox blocks writes outside the workspace and temporary folders. The user can allow more."
        } else if self.network {
            "The sandbox blocks writes outside the workspace and $TMPDIR, and the network, localhost included. \
            If this needs the network, run it again with `network: true`."
        } else {
            "The sandbox blocks the network, and writes outside the workspace and $TMPDIR."
        })
    }

    /// Names the withheld variables that these texts mention.
    fn withheld_note(&self, texts: &[&str]) -> Option<String> {
        let words = || texts.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
        let mut names = self.withheld();
        names.retain(|name| words().any(|word| word == name));
        let names = Some(names.join(", ")).filter(|names| !names.is_empty())?;
        Some(format!("Set, but withheld from commands as a likely secret: {names}. The user can pass a variable on."))
    }
}

fn names_an_address(command: &str) -> bool {
    let fetches = ["curl", "wget", "fetch", "urlopen", "requests."].iter().any(|program| command.contains(program));
    fetches && ["://", "localhost", "127.0.0.1"].iter().any(|address| command.contains(address))
}

/// On a line of its own, in brackets.
pub(super) fn add_note(text: &mut WordedText, note: &str) {
    if !text.as_str().is_empty() && !text.as_str().ends_with('\n') {
        text.content("\n");
    }
    text.note(format!("[{note}]"));
}

pub(super) fn describe_exit(status: ExitStatus) -> String {
    status.code().map_or_else(|| format!("Ended by {status}."), |code| format!("Exit code {code}."))
}

/// How a command ended, for programs.
pub(super) fn ending_data(ending: Ending) -> Value {
    match ending {
        Ending::Exited(status) => match status.code() {
            Some(code) => json!({"exit_code": code}),
            None => json!({"signal": signal(status)}),
        },
        Ending::TimedOut => json!({"timed_out": true}),
        Ending::Cancelled => json!({}),
    }
}

#[cfg(unix)]
fn signal(status: ExitStatus) -> Option<i32> {
    std::os::unix::process::ExitStatusExt::signal(&status)
}

#[cfg(not(unix))]
fn signal(_status: ExitStatus) -> Option<i32> {
    None
}
