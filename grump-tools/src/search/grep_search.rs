//! `grep_search`.

use std::fs::FileType;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use grump_core::{
    Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, WordedText, async_trait, parse_arguments,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::first::First;
use super::glob::Glob;
use super::nothing;
use super::scan::{Line, MAX_CONTEXT, MAX_MATCHES, Match, Scanned, Scanner};
use super::walk::Walk;
use crate::text::printable_path;
use crate::{Workspace, lenient};

const MAX_OUTPUT_BYTES: usize = 50_000;
const MAX_NAMED: usize = 5;
const NO_MATCHES: &str = "[No matches.]";

pub(super) struct GrepSearch {
    workspace: Workspace,
    spec: ToolSpec,
}

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    ignore_case: bool,
    #[serde(default, deserialize_with = "lenient::count")]
    context: Option<usize>,
}

impl GrepSearch {
    pub(super) fn new(workspace: &Workspace) -> Self {
        let parameters = json!({
            "type": "object",
            "properties": {
                "pattern": {"type": "string", "description": "A regular expression, as in ripgrep."},
                "path": {"type": "string", "description": "Optional file or folder to search. Default: all."},
                "glob": {"type": "string", "description": "Optional filter for a folder's files, like `*.rs`."},
                "ignore_case": {"type": "boolean", "description": "Match in any letter case."},
                "context": {"type": "integer", "description": "Optional number of lines to show around each match."},
            },
            "required": ["pattern"],
        });
        let description = "Search the text of files. Gives `path:line:text`. Ignored and binary files are skipped.";
        let spec = ToolSpec::new("grep_search", description, parameters).field_order([
            "pattern",
            "path",
            "glob",
            "ignore_case",
            "context",
        ]);
        Self { workspace: workspace.clone(), spec }
    }
}

#[async_trait]
impl Tool for GrepSearch {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self, args: &Value) -> Effect {
        self.workspace.read_effect(args)
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args = parse_arguments(&args)?;
        self.workspace.unblock(cx, move |workspace, cx| search(workspace, cx, &args)).await
    }
}

fn search(workspace: &Workspace, cx: &ToolContext, args: &Arguments) -> Result<ToolOutput, ToolError> {
    let context = args.context.unwrap_or(0);
    let mut scanner = Scanner::new(&args.pattern, args.ignore_case, context.min(MAX_CONTEXT))?;
    let location = workspace.locate_existing(args.path.as_deref().unwrap_or_default())?;
    let start = location.relative();
    let glob = args.glob.as_deref().filter(|glob| !glob.is_empty());
    let glob = glob.map(|glob| Glob::new(workspace, start, glob)).transpose()?;
    let mut lines = if location.metadata()?.is_some_and(|metadata| metadata.is_dir()) {
        search_folder(workspace, cx, start, glob.as_ref(), &scanner)?
    } else {
        let found = First::new(MAX_MATCHES);
        let scanned = scanner.scan(start, location.open()?.0, cx.cancel_token(), &found);
        if scanned.map_err(|error| location.failure(error))? != Scanned::Text {
            return Ok(WordedText::from_note(format!("{location} is a binary file, so it was not searched.")).into());
        }
        show(found, context > 0)
    };
    if lines.is_empty() {
        lines.push(WordedText::from_note(NO_MATCHES));
    } else if context > MAX_CONTEXT {
        lines.push(WordedText::from_note(format!("[`context` is at most {MAX_CONTEXT}. read_file shows more.]")));
    }
    Ok(WordedText::lines(lines).into())
}

/// The files that were not searched, by the reason.
struct Skipped {
    protected: First<PathBuf>,
    unreadable: First<PathBuf>,
    matching_binary: First<PathBuf>,
    binary: First<PathBuf>,
    links: First<PathBuf>,
}

fn search_folder(
    workspace: &Workspace,
    cx: &ToolContext,
    folder: &Path,
    glob: Option<&Glob>,
    scanner: &Scanner,
) -> Result<Vec<WordedText>, ToolError> {
    let cancel = cx.cancel_token();
    let is_approved = workspace.is_protected(folder);
    let found = First::new(MAX_MATCHES);
    let has_searched = AtomicBool::new(false);
    let named = || First::new(MAX_NAMED);
    let skipped =
        Skipped { protected: named(), unreadable: named(), matching_binary: named(), binary: named(), links: named() };
    let walk = Walk::run(workspace, folder, cancel, &skipped.unreadable, || {
        let mut scanner = scanner.clone();
        let (found, skipped, has_searched) = (&found, &skipped, &has_searched);
        move |path: &Path, kind: FileType| {
            if glob.is_some_and(|glob| !glob.selects(path)) {
                return;
            }
            let reason = if kind.is_symlink() {
                &skipped.links
            } else if !kind.is_file() {
                return;
            } else if !is_approved && workspace.is_protected_relative(path) {
                &skipped.protected
            } else {
                match workspace.open_listed(path).and_then(|file| scanner.scan(path, file, cancel, found)) {
                    Ok(Scanned::Text) => return has_searched.store(true, Ordering::Relaxed),
                    Ok(Scanned::Binary) => &skipped.binary,
                    Ok(Scanned::BinaryAfterMatch) => &skipped.matching_binary,
                    Err(_) => &skipped.unreadable,
                }
            };
            reason.add(path.to_owned());
        }
    })?;

    let mut lines = show(found, scanner.has_context());
    if lines.is_empty() {
        lines.push(WordedText::from_note(match glob {
            _ if has_searched.into_inner() => NO_MATCHES.to_owned(),
            Some(glob) if !walk.files.iter().any(|path| glob.selects(path)) => {
                let hint = nothing::near_glob(&walk, glob);
                format!("[Nothing was searched, because `glob` matches no file.{}{hint}]", glob.advice())
            }
            _ => "[Nothing was searched, because there is no text file to search.]".to_owned(),
        }));
        lines.extend(nothing::ignored(workspace, &walk, glob));
        lines.extend(skipped.links.note("Links, and searched only when given as `path`"));
        lines.extend(skipped.binary.note("Binary, so not searched"));
    }
    lines.extend(skipped.matching_binary.note("These match, but are binary, so no line is shown"));
    lines.extend(skipped.protected.note("Protected, and searched only when given as `path`"));
    lines.extend(skipped.unreadable.note("Could not be searched"));
    Ok(lines)
}

/// As ripgrep does: `:` marks a match, `-` a line of context, and `--` a gap.
fn show(found: First<Match>, has_context: bool) -> Vec<WordedText> {
    let (found, total) = found.finish();
    let mut shown: Vec<WordedText> = Vec::new();
    let mut bytes = 0;
    let mut next_line = None;
    for Match { path, line, before, after } in &found {
        let name = printable_path(path);
        let render = |line: &Line, mark: char| {
            let mut text = WordedText::from_content(format!("{name}{mark}{}{mark}", line.number));
            text.append(line.excerpt.worded());
            text
        };
        let start = (path, before.first().unwrap_or(line).number);
        let has_gap = has_context && next_line.is_some_and(|next| next != start);
        next_line = Some((path, after.last().unwrap_or(line).number + 1));

        let mut lines = Vec::from_iter(has_gap.then(|| WordedText::from_content("--")));
        lines.extend(before.iter().map(|line| render(line, '-')));
        lines.push(render(line, ':'));
        lines.extend(after.iter().map(|line| render(line, '-')));
        let text = WordedText::lines(lines);
        bytes += text.as_str().len() + 1;
        if bytes > MAX_OUTPUT_BYTES && !shown.is_empty() {
            break;
        }
        shown.push(text);
    }
    if total > shown.len() {
        let more = total - shown.len();
        shown.push(WordedText::from_note(format!("[{more} more left out. Use a narrower pattern or path.]")));
    }
    shown
}
