//! What no allow rule covers: writes, variables that steer programs, and paths that are protected or outside.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::arguments::READERS;
use super::operands::possible_paths;
use super::script::{Command, Script, Word, listed};
use super::syntax::MAX_BYTES;
use super::wrappers::analyse;
use crate::Workspace;
use crate::protected_names::is_protected;

const MAX_FOLDERS: usize = 64;
pub(super) const MAX_FOLDER_BYTES: usize = 4096;
/// Every path is tried from every folder, so their product needs a limit of its own.
const MAX_JOINED_BYTES: usize = 4 << 20;
const DISCARDS: &str = "/dev/null /dev/stdout /dev/stderr";
const HARMLESS_VARIABLES: &str = "CI NO_COLOR FORCE_COLOR CLICOLOR CARGO_TERM_COLOR COLUMNS LANG LC_ALL TZ RUST_LOG \
    RUST_BACKTRACE RUST_TEST_THREADS NODE_ENV PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE";
/// Builtins that set variables or evaluate their arguments.
const STEERING: &str = "alias hash read mapfile readarray let set shopt enable getopts export declare typeset local \
    readonly unset wait";

/// Why a person must look at `script`, whatever the rules say.
pub(super) fn concern(script: &Script, workspace: Option<&Workspace>) -> Option<String> {
    if let Some(target) = script.writes.iter().find(|word| !listed(DISCARDS, &word.text)) {
        return Some(format!("it writes to `{}`", target.text));
    }
    if let Some(name) = script.variables.iter().find(|name| !listed(HARMLESS_VARIABLES, name)) {
        return Some(format!("it sets `{name}`, which may change what runs"));
    }
    let read = script.reads.iter().find_map(|word| word_concern(word, "", workspace));
    let mut commands = script.commands.iter().filter(|command| !command.is_transparent);
    read.or_else(|| commands.find_map(|command| command_concern(command, workspace)))
}

/// Whether `command` names a path that `workspace` protects, from any folder that its `cd`s could lead to.
/// One that is too costly to follow counts as naming one.
pub(crate) fn names_protected(command: &str, workspace: &Workspace) -> bool {
    script_names_protected(command, &analyse(command), workspace)
}

pub(super) fn script_names_protected(command: &str, script: &Script, workspace: &Workspace) -> bool {
    command.len() > MAX_BYTES || script.is_over_budget || find_protected(script, workspace).unwrap_or(true)
}

/// Nothing, past a limit.
fn find_protected(script: &Script, workspace: &Workspace) -> Option<bool> {
    let mut room = MAX_JOINED_BYTES;
    let mut join = |folder: &Path, path: &str| {
        room = room.checked_sub(folder.as_os_str().len() + path.len())?;
        Some(folder.join(path))
    };
    let mut folders = BTreeSet::from([PathBuf::new()]);
    for change in script.commands.iter().filter(|command| listed("cd pushd", &command.program())) {
        let target = change.operands().next().unwrap_or_default();
        let entered: Vec<_> = folders.iter().map(|folder| join(folder, target)).collect::<Option<_>>()?;
        folders.extend(entered.iter().filter_map(|folder| workspace.relative(folder)));
        if folders.len() > MAX_FOLDERS || folders.iter().any(|folder| folder.as_os_str().len() > MAX_FOLDER_BYTES) {
            return None;
        }
    }
    let commands = script.commands.iter().filter(|command| !command.is_transparent);
    let words = commands.flat_map(possible_paths).chain(&script.reads).chain(&script.writes);
    for path in words.flat_map(|word| paths_in(&word.text)) {
        for folder in &folders {
            if workspace.is_protected(join(folder, path)?) {
                return Some(true);
            }
        }
    }
    Some(false)
}

fn command_concern(command: &Command, workspace: Option<&Workspace>) -> Option<String> {
    let program = command.program();
    if listed(STEERING, &program) {
        return Some(format!("`{program}` may change what runs"));
    }
    if listed("cd pushd", &program) && command.operands().next().is_none_or(|folder| folder == "-") {
        return Some(format!("`{program}` may leave the workspace"));
    }
    if let Some(name) = command.words.first().filter(|name| name.text.contains('/') && is_protected(&name.text)) {
        return Some(format!("`{}` is protected", name.text));
    }
    possible_paths(command).find_map(|word| word_concern(word, &program, workspace))
}

fn word_concern(word: &Word, program: &str, workspace: Option<&Workspace>) -> Option<String> {
    let text = &word.text;
    if word.is_dynamic {
        return (program != "echo" || word.is_glob).then(|| format!("`{text}` could turn into any flag or path"));
    }
    if word.is_glob && !is_tame_glob(text, program) {
        return Some(format!("`{text}` could match a flag or a protected file"));
    }
    paths_in(text).find_map(|path| {
        let inside = workspace.filter(|_| path.starts_with('/')).and_then(|root| root.relative(Path::new(path)));
        if is_protected(inside.as_deref().unwrap_or(Path::new(path))) {
            return Some(format!("`{text}` names a protected path"));
        }
        let leaves = path.starts_with(['/', '~']) && inside.is_none() || path.split('/').any(|part| part == "..");
        (leaves && !listed(DISCARDS, path)).then(|| format!("`{text}` may be outside the workspace"))
    })
}

/// A path may be glued to a flag (`-f.env`, `--file=.env`) or to a revision (`HEAD:.env`).
fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let letters = text.strip_prefix('-').map_or(0, |rest| rest.bytes().take_while(u8::is_ascii_alphanumeric).count());
    let glued = (1..=letters).filter(move |&count| count < 32 || count == letters).map(|count| &text[count + 1..]);
    text.split(['=', ':', ',', '@']).chain(glued).chain([text])
}

/// Whether a pattern matches no hidden name and no flag that matters, and keeps to one kind of file.
fn is_tame_glob(pattern: &str, program: &str) -> bool {
    let is_wild = |text: &str| text.contains(['*', '?', '[']);
    let name = pattern.rsplit('/').next().unwrap_or_default();
    !pattern.split('/').any(|part| part.starts_with('.') && is_wild(part))
        && (listed(READERS, program) || !pattern.starts_with(['*', '?', '[', '-']) && !listed("uniq xxd", program))
        && (listed("ls du wc", program) || name.strip_prefix("*.").is_some_and(|extension| !is_wild(extension)))
}
