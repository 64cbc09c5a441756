//! `git_status`, `git_diff` and `git_log`.

use std::path::PathBuf;

use grump_core::wording::Id;
use grump_core::{
    Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait, parse_arguments,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::changes::{diff, status};
use super::repository::Repository;
use super::runner::with_paths;
use crate::clip::Clip;
use crate::{Workspace, lenient};

const MAX_OUTPUT_BYTES: usize = 50_000;
const DEFAULT_COMMITS: usize = 20;
const MAX_COMMITS: usize = 200;

#[derive(Clone, Copy)]
pub(super) enum View {
    Status,
    Diff,
    Log,
}

pub(super) struct GitRead {
    workspace: Workspace,
    spec: ToolSpec,
    view: View,
}

#[derive(Deserialize)]
struct Arguments {
    path: Option<String>,
    revision: Option<String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    staged: bool,
    #[serde(default, deserialize_with = "lenient::count")]
    limit: Option<usize>,
}

impl GitRead {
    pub(super) fn new(workspace: &Workspace, view: View) -> Self {
        let path = json!({"type": "string", "description": "Optional file or folder. Default: all."});
        let revision = json!({"type": "string", "description": "Optional commit or range, like `main..HEAD`."});
        let (name, description, properties) = match view {
            View::Status => ("git_status", "Show the branch, and the changed and new files.", json!({"path": path})),
            View::Diff => (
                "git_diff",
                "Show how tracked files differ from the last commit, or from `revision`.",
                json!({
                    "path": path,
                    "revision": revision,
                    "staged": {"type": "boolean", "description": "Show only what is staged."},
                }),
            ),
            View::Log => (
                "git_log",
                "List commits, newest first.",
                json!({
                    "path": path,
                    "revision": revision,
                    "limit": {"type": "integer", "description": "Optional number of commits."},
                }),
            ),
        };
        let spec = ToolSpec::new(name, description, json!({"type": "object", "properties": properties}))
            .field_order(["path", "revision", "limit"]);
        Self { workspace: workspace.clone(), spec, view }
    }
}

#[async_trait]
impl Tool for GitRead {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        match self.view {
            View::Diff => self.workspace.read_effect(args),
            View::Status | View::Log => Effect::ReadOnly,
        }
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Arguments { path, revision, staged, limit } = parse_arguments(&args)?;
        let path = path.unwrap_or_default();
        let locate = move |workspace: &Workspace, _: &_| Ok(workspace.locate_entry(&path)?.relative().to_owned());
        let path = self.workspace.unblock(cx, locate).await?;
        let (repository, path) = Repository::open(&self.workspace, cx).await?.holder(path).await?;
        let revision = match revision.as_deref().map(str::trim) {
            None | Some("") => None,
            Some(revision) => Some(repository.resolve(revision).await?),
        };
        let text = match self.view {
            View::Status => status(repository, path).await?,
            View::Diff => diff(repository, path, revision, staged).await?,
            View::Log => log(&repository, path, revision, limit.unwrap_or(DEFAULT_COMMITS).min(MAX_COMMITS)).await?,
        };
        Ok(text.into())
    }
}

async fn log(
    repository: &Repository<'_>,
    path: PathBuf,
    revision: Option<String>,
    limit: usize,
) -> Result<WordedText, ToolError> {
    let revision = if revision.is_some() { revision } else { repository.head().await? };
    let mut lines = Clip::new(MAX_OUTPUT_BYTES);
    if let Some(revision) = revision {
        // Any path hides merges and empty commits.
        let is_whole = path.as_os_str().is_empty() && repository.prefix.as_os_str().is_empty();
        let paths = if is_whole { vec![] } else { vec![path.clone()] };
        let count = format!("--max-count={limit}");
        let words =
            ["log", "--format=%h %as %an: %s", "--encoding=UTF-8", "--no-color", "--no-patch", &count, &revision];
        repository.git.stream(with_paths(&words, &paths), |bytes| lines.push(bytes)).await?;
    }
    let mut text = lines.finish_with(stamped_log);
    if text.as_str().is_empty() {
        let reason = repository.why_unknown(&path).await?.map(|reason| format!(" {reason}"));
        text.note(format!("[No commits.{}]", reason.unwrap_or_default()));
    }
    Ok(text)
}

/// All that precedes a subject is different in each run.
fn stamped_log(log: &str) -> WordedText {
    let mut text = WordedText::default();
    for line in log.split_inclusive('\n') {
        let id = line.split(' ').next().filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        if let (Some(id), Some((stamp, subject))) = (id, line.split_once(": ")) {
            text.stamp(format!("{stamp}: "), Id::Commit(id.to_owned()));
            text.content(subject);
        } else {
            text.content(line);
        }
    }
    text
}
