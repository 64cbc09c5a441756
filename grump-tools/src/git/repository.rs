//! Looking at the part of a repository that a workspace covers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use grump_core::{ToolContext, ToolError};

use super::runner::{Git, os_string, pathspec, records, with_paths};
use crate::Workspace;
use crate::text::{printable, printable_path};

const MAX_REVISION_BYTES: usize = 1024;

/// These override the configuration. Looking inside a submodule would run the filters of its own.
#[rustfmt::skip]
const DIFF: [&str; 8] = [
    "diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative", "--ignore-submodules=dirty",
    "--submodule=short", "-O/dev/null",
];

pub(super) struct Repository<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) cx: ToolContext,
    pub(super) git: Git,
    /// Where git runs, from the workspace's top. It is empty, except for a repository inside the workspace.
    pub(super) folder: PathBuf,
    /// That folder's path from the top of the repository.
    pub(super) prefix: PathBuf,
}

/// A line of `git status`.
pub(super) struct Entry {
    /// The staged state, then the unstaged one.
    pub(super) code: [u8; 2],
    pub(super) path: PathBuf,
    pub(super) is_folder: bool,
}

impl Entry {
    pub(super) fn is_untracked(&self) -> bool {
        self.code == *b"??"
    }

    pub(super) fn is_unmerged(&self) -> bool {
        matches!(&self.code, [b'U', _] | [_, b'U'] | b"AA" | b"DD")
    }
}

impl<'a> Repository<'a> {
    pub(super) async fn open(workspace: &'a Workspace, cx: &ToolContext) -> Result<Self, ToolError> {
        Self::open_in(workspace, cx, PathBuf::new()).await
    }

    pub(super) async fn open_in(
        workspace: &'a Workspace,
        cx: &ToolContext,
        folder: PathBuf,
    ) -> Result<Self, ToolError> {
        let git = Git::reader(&workspace.root().join(&folder), cx.cancel_token()).await?;
        let answer = git.output(["rev-parse", "--is-inside-work-tree", "--show-prefix"]).await?;
        match answer.strip_prefix(b"true\n").and_then(|rest| rest.strip_suffix(b"\n")) {
            Some(prefix) => Ok(Self { workspace, cx: cx.clone(), git, folder, prefix: os_string(prefix).into() }),
            None => Err(ToolError::new("The workspace is not in the working tree of a git repository.")),
        }
    }

    pub(super) async fn head(&self) -> Result<Option<String>, ToolError> {
        self.commit_at("HEAD").await
    }

    pub(super) async fn commit_at(&self, reference: &str) -> Result<Option<String>, ToolError> {
        let id = self.git.value(["rev-list", "--ignore-missing", "--max-count=1", reference, "--"]).await?;
        Ok((!id.is_empty()).then(|| id.to_string_lossy().into_owned()))
    }

    /// What uncommitted changes are compared with: the last commit, or before the first one, the empty tree.
    pub(super) async fn base(&self) -> Result<String, ToolError> {
        match self.head().await? {
            Some(head) => Ok(head),
            None => Ok(self.git.value(["hash-object", "-t", "tree", "--stdin"]).await?.to_string_lossy().into_owned()),
        }
    }

    /// A commit or a range, as ids. So the model's text never reaches a command that could take it for more.
    pub(super) async fn resolve(&self, revision: &str) -> Result<String, ToolError> {
        if revision.len() > MAX_REVISION_BYTES || revision.contains([':', '\0']) {
            return Err(not_a_revision(revision));
        }
        let range = ["...", ".."].into_iter().find_map(|dots| Some((dots, revision.split_once(dots)?)));
        match range {
            Some((dots, (from, to))) => Ok(self.commit_id(from).await? + dots + &self.commit_id(to).await?),
            None => self.commit_id(revision).await,
        }
    }

    async fn commit_id(&self, name: &str) -> Result<String, ToolError> {
        let commit = format!("{}^{{commit}}", if name.is_empty() { "HEAD" } else { name });
        let id = self.git.value(["rev-parse", "--verify", "--end-of-options", &commit]).await;
        let id = id.ok().and_then(|id| id.into_string().ok());
        id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())).ok_or_else(|| not_a_revision(name))
    }

    /// The branch's line, and what has changed under `paths`. `untracked` is `all`, or `normal` for whole folders.
    pub(super) async fn status(&self, paths: &[PathBuf], untracked: &str) -> Result<(String, Vec<Entry>), ToolError> {
        let untracked = format!("--untracked-files={untracked}");
        let words =
            ["status", "--porcelain=v1", "-z", "--branch", "--no-renames", "--ignore-submodules=dirty", &untracked];
        let output = self.git.output(with_paths(&words, paths)).await?;
        let mut branch = String::new();
        let mut entries = Vec::new();
        for record in records(&output) {
            match record {
                [b'#', b'#', b' ', rest @ ..] => branch = String::from_utf8_lossy(rest).into_owned(),
                [staged, unstaged, b' ', name @ ..] => {
                    if let Ok(path) = Path::new(&os_string(name)).strip_prefix(&self.prefix) {
                        let is_folder = name.ends_with(b"/");
                        entries.push(Entry { code: [*staged, *unstaged], path: path.to_owned(), is_folder });
                    }
                }
                _ => return Err(ToolError::new("Git's status is in an unknown format.")),
            }
        }
        Ok((branch, entries))
    }

    /// Hands `sink` a patch of `paths` that leaves out protected files, and gives those.
    pub(super) async fn patch(
        &self,
        sides: &[&str],
        paths: &[PathBuf],
        is_approved: bool,
        sink: impl FnMut(&[u8]),
    ) -> Result<BTreeSet<PathBuf>, ToolError> {
        self.patch_without(sides, paths, &[], is_approved, sink).await
    }

    /// The same, leaving out the files `left_out` too.
    pub(super) async fn patch_without(
        &self,
        sides: &[&str],
        paths: &[PathBuf],
        left_out: &[PathBuf],
        is_approved: bool,
        sink: impl FnMut(&[u8]),
    ) -> Result<BTreeSet<PathBuf>, ToolError> {
        let command = |options: &[&str]| with_paths(&[&DIFF, options, sides].concat(), paths);
        let mut protected = BTreeSet::new();
        if !is_approved {
            let changed = self.git.output(command(&["--name-only", "-z", "--no-renames"])).await?;
            let changed = records(&changed).map(|name| PathBuf::from(os_string(name)));
            protected.extend(changed.filter(|path| self.workspace.is_protected_relative(&self.folder.join(path))));
        }
        let folder: String = self.folder.iter().map(|name| printable(name) + "/").collect();
        let (source, target) = (format!("--src-prefix=a/{folder}"), format!("--dst-prefix=b/{folder}"));
        let mut args = command(&["--patch", "--unified=3", "--find-renames", &source, &target]);
        args.extend(protected.iter().chain(left_out).map(|path| pathspec(":(exclude,literal)", path)));
        self.git.stream(args, sink).await?;
        Ok(protected.iter().map(|path| self.folder.join(path)).collect())
    }
}

/// The first few of some paths, for a sentence.
pub(super) fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let mut paths = paths.into_iter();
    let names = paths.by_ref().take(10).map(|path| printable_path(path)).collect::<Vec<_>>().join(", ");
    match paths.count() {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

fn not_a_revision(text: &str) -> ToolError {
    ToolError::new(format!("`{text:.100}` names no commit. Use a branch, tag or id, like `HEAD~1` or `main..HEAD`."))
}
