//! `git_commit`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use grump_core::wording::Id;
use grump_core::{
    CancelToken, Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait,
    parse_arguments,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::plan::Plan;
use super::repository::{Repository, names};
use super::runner::{Git, os_string, pathspec, records, with_paths};
use super::selection::Selection;
use crate::Workspace;

const MAX_MESSAGE_BYTES: usize = 20_000;
/// A command line has room for this many.
const MAX_RESET_PATHS: usize = 1000;

pub(super) struct GitCommit {
    workspace: Workspace,
    spec: ToolSpec,
}

#[derive(Deserialize)]
struct Arguments {
    message: String,
    paths: Vec<String>,
}

impl Arguments {
    fn parse(args: &Value) -> Result<Self, ToolError> {
        let args: Self = parse_arguments(args)?;
        if args.message.trim().is_empty() || args.message.len() > MAX_MESSAGE_BYTES || args.message.contains('\0') {
            return Err(ToolError::new(format!("Give a message of 1 to {MAX_MESSAGE_BYTES} bytes, with no NUL.")));
        }
        Ok(args)
    }
}

impl GitCommit {
    pub(super) fn new(workspace: &Workspace) -> Self {
        let parameters = json!({
            "type": "object",
            "properties": {
                "message": {"type": "string", "description": "The commit message."},
                "paths": {"type": "array", "items": {"type": "string"}, "description": "Files or folders to commit."},
            },
            "required": ["message", "paths"],
        });
        let description = "Commit the given files as they are now, new and deleted ones too. During a merge it \
            concludes the merge. Nothing is pushed.";
        Self { workspace: workspace.clone(), spec: ToolSpec::new("git_commit", description, parameters) }
    }
}

#[async_trait]
impl Tool for GitCommit {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        let is_protected =
            args["paths"].as_array().into_iter().flatten().any(|path| self.workspace.names_protected(path));
        if is_protected { Effect::ProtectedWrite } else { Effect::Mutating }
    }

    async fn prepare(&self, args: &Value, cx: &ToolContext) -> Result<Preview, ToolError> {
        let Arguments { message, paths } = Arguments::parse(args)?;
        let plan = Plan::new(&Repository::open(&self.workspace, cx).await?, cx, paths).await?;
        self.workspace.ledger().note_preview(cx, request_hash(args), &self.workspace.top(), Some(plan.hash));
        Ok(Preview::Diff(plan.preview(&message)))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let workspace = self.workspace.clone();
        let cx = cx.clone();
        // On a task of its own, so that a cancel cannot fall between the commit and the update of the index.
        tokio::runtime::Handle::try_current()?.spawn(async move { commit(&workspace, &cx, &args).await }).await?
    }
}

fn request_hash(args: &Value) -> blake3::Hash {
    blake3::hash(args.to_string().as_bytes())
}

async fn commit(workspace: &Workspace, cx: &ToolContext, args: &Value) -> Result<ToolOutput, ToolError> {
    let Arguments { message, paths } = Arguments::parse(args)?;
    let repository = Repository::open(workspace, cx).await?;
    let plan = Plan::new(&repository, cx, paths).await?;
    if workspace.ledger().differs_from_preview(cx, request_hash(args), &workspace.top(), Some(plan.hash)) {
        return Err(ToolError::new(
            "A file or hook changed after the preview, so nothing was committed. Check git_diff.",
        ));
    }
    workspace.ledger().forget_preview(cx, request_hash(args));

    // The commit uses a copy of the index, so a failure has nothing to undo.
    let index = workspace.root().join(repository.git.value(["rev-parse", "--git-path", "index"]).await?);
    let (_scratch, copy) = workspace.unblock(cx, move |_, _| copy_index(&index)).await?;
    let git = Git::writer(workspace.root(), cx.cancel_token()).env("GIT_INDEX_FILE", copy);
    let selection = &plan.selection;
    let before = repository.base().await?;
    let planned_tree = stage(&git, selection).await.map_err(not_committed)?;
    if selection.concludes.is_none() && planned_tree == tree_of(&git, &before).await? {
        let files = names(&selection.files);
        return Err(ToolError::new(format!("Nothing was committed: the last commit has {files} as they are now.")));
    }
    let message = format!("--message={message}");
    let outcome = git.stream(["commit", "--quiet", "--cleanup=whitespace", &message], |_| {}).await;

    let git = Git::writer(workspace.root(), &CancelToken::new());
    let after = git.value(["rev-parse", "--verify", "HEAD"]).await.ok().and_then(|id| id.into_string().ok());
    let after = after.unwrap_or_else(|| before.clone());
    let held = changed_between(&git, &before, &after, &repository.prefix).await?;
    let is_as_planned = tree_of(&git, &after).await? == planned_tree;
    // Git can be stopped in a hook that runs after the commit is made. One with none of the files is someone else's.
    let is_made = after != before && (is_as_planned || selection.all().any(|path| held.contains(path)));
    if let (Err(error), false) = (outcome, is_made) {
        return Err(not_committed(error));
    }

    let mut summary = summarize(selection, &after, &held, is_as_planned);
    let mut stale = held;
    stale.extend(selection.files.iter().cloned());
    for paths in Vec::from_iter(stale).chunks(MAX_RESET_PATHS) {
        if let Err(error) = git.output(with_paths(&["reset", "--quiet"], paths)).await {
            summary.content("\n");
            summary.note("The index still has the old content. Ask the user to `git reset` these paths. ");
            summary.append(WordedText::from_error(error));
            break;
        }
    }
    Ok(summary.into())
}

/// Makes the index hold the commit, and gives the id of its tree.
async fn stage(git: &Git, selection: &Selection) -> Result<OsString, ToolError> {
    if selection.concludes.is_none() {
        let kept = selection.files.iter().map(|path| pathspec(":(exclude,literal)", path));
        git.output(Vec::from_iter(["reset", "--quiet", "--", ":/"].map(OsString::from).into_iter().chain(kept)))
            .await?;
    }
    let words = ["update-index", "--add", "--remove", "--replace", "--"].map(OsStr::new);
    let files = selection.files.iter().filter(|path| !selection.untracked.contains(path));
    git.output(Vec::from_iter(words.into_iter().chain(files.map(|path| path.as_os_str())))).await?;
    git.value(["write-tree"]).await
}

async fn tree_of(git: &Git, commit: &str) -> Result<OsString, ToolError> {
    git.value(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).await
}

/// Paths are from the workspace, which is at `prefix`. A hook can add a file from outside it.
async fn changed_between(git: &Git, before: &str, after: &str, prefix: &Path) -> Result<BTreeSet<PathBuf>, ToolError> {
    let words = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", before, after];
    let up: PathBuf = prefix.iter().map(|_| "..").collect();
    let from_workspace = |path: PathBuf| path.strip_prefix(prefix).map_or_else(|_| up.join(&path), Path::to_owned);
    Ok(records(&git.output(words).await?).map(|name| from_workspace(os_string(name).into())).collect())
}

fn summarize(selection: &Selection, commit: &str, held: &BTreeSet<PathBuf>, is_as_planned: bool) -> WordedText {
    let id = format!("{commit:.12}");
    let files = if held.is_empty() { "no file differs from the last commit".into() } else { names(held) };
    let mut summary = WordedText::default();
    summary.stamp(format!("Committed {id}: {files}."), Id::Commit(id));
    if let Some((name, _)) = selection.concludes {
        summary.note(format!(" That concludes the {name}."));
    }
    let untracked: Vec<_> = selection.untracked.iter().filter(|path| held.contains(*path)).collect();
    if !untracked.is_empty() {
        summary.note(format!(" Removed from git, and still on disk: {}.", names(untracked)));
    }
    let unchanged: Vec<_> = selection.files.iter().filter(|path| !held.contains(*path)).collect();
    if !unchanged.is_empty() {
        summary.note(format!(" Left as in the commit before: {}.", names(unchanged)));
    }
    if !is_as_planned {
        summary.note(" A hook changed what was committed. git_diff with `HEAD~1..HEAD` shows the result.");
    }
    summary
}

fn not_committed(error: ToolError) -> ToolError {
    let mut text = WordedText::from_note("Nothing was committed. ");
    text.append(WordedText::from_error(error));
    text.into_error()
}

fn copy_index(index: &Path) -> Result<(tempfile::TempDir, PathBuf), ToolError> {
    if index.with_extension("lock").exists() {
        return Err(ToolError::new("Another git process holds index.lock, so nothing was committed. Try again later."));
    }
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join("index");
    match fs::File::open(index) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        source => {
            let mut source = source?;
            let mut target = fs::File::create(&copy)?;
            io::copy(&mut source, &mut target)?;
            // Git compares this time with those of the files.
            target.set_modified(source.metadata()?.modified()?)?;
        }
    }
    Ok((scratch, copy))
}
