//! The command's arguments and environment.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;

use grump_core::{Effort, ProviderError, ProviderErrorKind, Request};
use tempfile::{NamedTempFile, TempPath};
use tokio::process::Command;

use crate::ClaudeCli;

const PLAIN_MODEL_CALL: [&str; 10] = [
    "-p",
    "--output-format=stream-json",
    "--input-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--tools=",
    "--strict-mcp-config",
    "--setting-sources=",
    "--no-session-persistence",
    "--permission-mode=dontAsk",
];

pub(crate) fn build(cli: &ClaudeCli, request: &Request, system_file: &Path) -> Command {
    let program = cli.program.clone();
    // npm installs it as `claude.cmd`, and `Command` looks only for an `.exe`.
    #[cfg(windows)]
    let program = which::which(&program).unwrap_or(program);
    let mut command = Command::new(program);
    let mut system = OsString::from("--system-prompt-file=");
    system.push(system_file);
    command.args(PLAIN_MODEL_CALL).arg(system).arg(format!("--model={}", cli.model.id));
    command.args(request.effort.and_then(|effort| cli.model.nearest_effort(effort)).map(|effort| match effort {
        Effort::None => "--thinking=disabled".to_owned(),
        _ => format!("--effort={}", effort.max(Effort::Low).as_str()),
    }));

    for (name, _) in std::env::vars_os().filter(|(name, _)| is_withheld(name)) {
        command.env_remove(name);
    }
    // With this set, the command takes itself to be nested in another of its sessions.
    command.env_remove("CLAUDECODE");
    command.env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
    command.envs(request.max_output_tokens.map(|limit| ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", limit.to_string())));
    command.envs(&cli.env);
    command
}

fn is_withheld(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    is_key(&name) || replaces_login(&name)
}

fn is_key(name: &str) -> bool {
    name.ends_with("API_KEY")
        || [
            "HF_TOKEN",
            "GRUMP_STORE",
            "AWS_BEARER_TOKEN_BEDROCK",
            "AZURE_OPENAI_AD_TOKEN",
            "CLOUDSDK_AUTH_ACCESS_TOKEN",
            "LM_API_TOKEN",
        ]
        .contains(&name)
        || ["OPENAI_", "OPENROUTER_", "GEMINI_"].iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the command would bill another account for it, or send the user's login to another server.
fn replaces_login(name: &str) -> bool {
    let names_a_model = name.ends_with("_MODEL");
    ["ANTHROPIC_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_API_"].iter().any(|prefix| name.starts_with(prefix))
        && !names_a_model
}

/// A file, since an argument has a size limit and other users can read it.
pub(crate) async fn system_file(text: String) -> Result<TempPath, ProviderError> {
    let write = move || {
        let mut file = NamedTempFile::with_prefix("grump-system-")?;
        file.write_all(text.as_bytes())?;
        Ok(file.into_temp_path())
    };
    tokio::task::spawn_blocking(write).await.map_err(io::Error::other).flatten().map_err(|error| {
        let message =
            format!("cannot write the system prompt for the claude command: {error}; check the temporary folder");
        ProviderError::new(ProviderErrorKind::Local, message)
    })
}
