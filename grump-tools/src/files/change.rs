//! What the tools that change a file share: plan, preview, check and save.

use std::marker::PhantomData;
use std::path::is_separator;

use blake3::Hash;
use grump_core::{
    Effect, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait, parse_arguments,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::text::{BOM, counted, non_text_kind};
use crate::workspace::{Location, Snapshot};
use crate::{Workspace, diff};

/// The arguments of a tool that changes one file.
pub(crate) trait Change: DeserializeOwned + Send + 'static {
    fn path(&self) -> &str;

    /// Must depend on nothing but its inputs: it runs for the preview, and again for the write.
    fn apply(self, file: &Location, before: Option<&[u8]>) -> Result<Changed, ToolError>;
}

pub(crate) struct Changed {
    pub(super) content: Vec<u8>,
    /// What the model is told afterwards.
    pub(super) summary: String,
}

pub(crate) struct ChangeTool<C> {
    workspace: Workspace,
    spec: ToolSpec,
    change: PhantomData<fn(C)>,
}

impl<C> ChangeTool<C> {
    pub(super) fn new(workspace: &Workspace, spec: ToolSpec) -> Self {
        Self { workspace: workspace.clone(), spec, change: PhantomData }
    }
}

#[async_trait]
impl<C: Change> Tool for ChangeTool<C> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        if self.workspace.names_protected(&args["path"]) { Effect::ProtectedWrite } else { Effect::Mutating }
    }

    async fn prepare(&self, args: &Value, cx: &ToolContext) -> Result<Preview, ToolError> {
        let args = args.clone();
        self.workspace.unblock(cx, move |workspace, cx| preview::<C>(workspace, cx, &args)).await
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        self.workspace.unblock(cx, move |workspace, cx| write::<C>(workspace, cx, &args)).await
    }
}

/// A file's content once the changes that wait for approval are made.
struct Draft(Vec<u8>);

fn preview<C: Change>(workspace: &Workspace, cx: &ToolContext, args: &Value) -> Result<Preview, ToolError> {
    let change: C = parse_arguments(args)?;
    let target = Target::load(workspace, cx, change.path())?;
    let key = format!("{}/{}", workspace.root().display(), target.file);
    let draft = cx.draft::<Draft>(&key);
    let before = draft.as_ref().map(|draft| &*draft.0).or(target.content());
    let after = target.apply(change, before)?.content;
    let diff = target.diff(before, &after);
    workspace.ledger().note_preview(cx, request_hash(args), &target.file, target.hash());
    cx.set_draft(key, Draft(after));
    Ok(Preview::Diff(diff))
}

fn write<C: Change>(workspace: &Workspace, cx: &ToolContext, args: &Value) -> Result<ToolOutput, ToolError> {
    let change: C = parse_arguments(args)?;
    let ledger = workspace.ledger();
    let request = request_hash(args);
    let _writing = workspace.lock_writes();
    let target = Target::load(workspace, cx, change.path())?;
    if ledger.differs_from_preview(cx, request, &target.file, target.hash()) {
        return Err(target.file.changed_since("this change was prepared"));
    }
    let Changed { content, summary } = target.apply(change, target.content())?;
    if cx.cancel_token().is_cancelled() {
        return Err(ToolError::new("Cancelled, so nothing was written."));
    }
    let hash = blake3::hash(&content);
    if target.hash() != Some(hash) {
        target.file.save(target.before.as_ref(), &content)?;
    }
    ledger.note_content(cx, &target.file, hash);
    ledger.forget_preview(cx, request);
    Ok(WordedText::from_note(summary).into())
}

fn request_hash(args: &Value) -> Hash {
    blake3::hash(args.to_string().as_bytes())
}

/// A file that this session may change.
struct Target<'a> {
    file: Location<'a>,
    before: Option<Snapshot>,
}

impl<'a> Target<'a> {
    fn load(workspace: &'a Workspace, cx: &ToolContext, path: &str) -> Result<Self, ToolError> {
        let file = workspace.locate(path)?;
        if matches!(path.rsplit(is_separator).next(), Some("" | "." | "..")) {
            return Err(ToolError::new(format!("The path names the folder {file}. End it with a file's name.")));
        }
        let before = file.snapshot()?;
        file.check_writable()?;
        if before.as_ref().is_some_and(|before| workspace.ledger().is_stale(cx, &file, before.hash)) {
            return Err(file.changed_since("you read it"));
        }
        Ok(Self { file, before })
    }

    fn hash(&self) -> Option<Hash> {
        self.before.as_ref().map(|before| before.hash)
    }

    fn content(&self) -> Option<&[u8]> {
        self.before.as_ref().map(|before| &*before.bytes)
    }

    fn apply(&self, change: impl Change, before: Option<&[u8]>) -> Result<Changed, ToolError> {
        let changed = change.apply(&self.file, before)?;
        self.file.check_size(changed.content.len() as u64)?;
        Ok(changed)
    }

    /// What a diff cannot show goes in lines before it, where patch programs allow any text.
    fn diff(&self, before: Option<&[u8]>, after: &[u8]) -> String {
        let path = self.file.to_string();
        let mut notes = String::new();
        if let Some(links) = self.before.as_ref().map(|file| file.links).filter(|links| *links > 1) {
            notes += &format!("{path} has {links} hard links, and all of them change.\n");
        }
        let mut shown = before.unwrap_or_default();
        if let Some(kind) = non_text_kind(shown) {
            notes += &format!("{path} is {kind}; it loses {}.\n", counted(shown.len(), "byte"));
            shown = &[];
        }
        match (shown.starts_with(BOM), after.starts_with(BOM)) {
            (true, false) => notes += &format!("{path} loses its byte-order mark.\n"),
            (false, true) => notes += &format!("{path} gains a byte-order mark.\n"),
            _ => {}
        }
        notes + &diff::unified(&path, shown, after)
    }
}
