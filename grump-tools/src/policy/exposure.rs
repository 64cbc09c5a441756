//! Whether a command that would otherwise run unasked could touch a protected file.
//!
//! No rule has to cover such a command, so this looks further than at the paths that it names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use globset::Glob;

use super::arguments::READERS;
use super::operands::possible_paths;
use super::reach::script_names_protected;
use super::script::{Command, Script, Word, listed};
use super::wrappers::analyse;
use crate::Workspace;
use crate::protected_names::runs_by_itself;

/// For all the patterns of one command.
const MAX_ENTRIES: usize = 5_000;
const EXCLUDING_FLAGS: &str = "--exclude --exclude-dir --ignore --ignore-dir";
const FIND_TESTS: &str = "-name -iname -path -ipath -wholename";

/// Whether it names a protected path other than to leave it out, as `find -not -path './.git/*'` does.
pub(crate) fn uses_protected(command: &str, workspace: &Workspace) -> bool {
    script_names_protected(command, &without_exclusions(command).0, workspace)
}

/// The same, or it could get at one that is there now, or it could change what other programs run by themselves.
pub(crate) fn may_reach_protected(command: &str, workspace: &Workspace) -> bool {
    let (script, excluded) = without_exclusions(command);
    let holds_home = env::home_dir().is_some_and(|home| home.starts_with(workspace.root()));
    holds_home
        || script_names_protected(command, &script, workspace)
        || changes_what_runs(&script, workspace)
        || mentions_one(command, &excluded, workspace)
        || a_pattern_matches_one(command, workspace)
        || script.commands.iter().any(|command| searches_one(command, workspace))
}

/// The script, and the words that were taken from it.
fn without_exclusions(text: &str) -> (Script, Vec<Word>) {
    let mut script = analyse(text);
    let mut excluded = Vec::new();
    for command in &mut script.commands {
        let places: Vec<_> = (1..command.words.len()).filter(|at| is_exclusion(command, *at)).collect();
        excluded.extend(places.into_iter().rev().map(|at| command.words.remove(at)));
    }
    (script, excluded)
}

fn is_exclusion(command: &Command, at: usize) -> bool {
    let word = |at: Option<usize>| at.and_then(|at| command.words.get(at)).map_or("", |word| word.text.as_str());
    let (text, flag) = (word(Some(at)), word(at.checked_sub(1)));
    let is_negated = || listed("-not !", word(at.checked_sub(2))) || word(Some(at + 1)) == "-prune";
    match command.program().as_str() {
        "find" => listed(FIND_TESTS, flag) && is_negated(),
        "rg" => listed("-g --glob", flag) && text.starts_with('!') || text.starts_with("--glob=!"),
        "tree" | "ls" if flag == "-I" => true,
        _ => {
            listed(EXCLUDING_FLAGS, flag) || text.split_once('=').is_some_and(|(flag, _)| listed(EXCLUDING_FLAGS, flag))
        }
    }
}

fn changes_what_runs(script: &Script, workspace: &Workspace) -> bool {
    let writers = script.commands.iter().filter(|command| !listed(READERS, &command.program()));
    let words = writers.flat_map(possible_paths).chain(&script.writes);
    words.filter_map(|word| workspace.relative(Path::new(&word.text))).any(|path| runs_by_itself(&path))
}

/// Anywhere in the text, as in a loop or a line of Python. It must exist, since `process.env` is usually no file.
fn mentions_one(command: &str, excluded: &[Word], workspace: &Workspace) -> bool {
    let excluded: BTreeSet<_> = excluded.iter().flat_map(|word| names_in(&word.text)).collect();
    let names: BTreeSet<_> = names_in(command).collect();
    names.difference(&excluded).any(|name| workspace.is_protected(name) && workspace.root().join(name).exists())
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"./_-".contains(c))
}

fn a_pattern_matches_one(command: &str, workspace: &Workspace) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || ";&|()<>".contains(c));
    let patterns: BTreeSet<_> = words.filter(|word| is_pattern(word) && !word.contains(['\'', '"'])).collect();
    let mut room = MAX_ENTRIES;
    let mut matches = patterns.into_iter().flat_map(|pattern| expand(pattern, workspace.root(), &mut room));
    matches.any(|path| workspace.is_protected(path))
}

fn is_pattern(word: &str) -> bool {
    word.contains(['*', '?', '['])
}

/// What a shell would make of `pattern`, as far as there is `room` to look.
fn expand(pattern: &str, root: &Path, room: &mut usize) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::from(if pattern.starts_with('/') { "/" } else { "" })];
    for part in pattern.split('/') {
        if !is_pattern(part) {
            paths.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let Ok(glob) = Glob::new(part).map(|glob| glob.compile_matcher()) else { return Vec::new() };
        let entries = paths.iter().flat_map(|folder| children(root, folder));
        let entries: Vec<_> = entries.take(*room).collect();
        *room -= entries.len();
        let is_match = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default();
            glob.is_match(name) && (part.starts_with('.') || !name.as_encoded_bytes().starts_with(b"."))
        };
        paths = entries.into_iter().filter(is_match).collect();
    }
    paths
}

/// `grep -r` prints from hidden and ignored files. Only the top of each folder is looked at.
fn searches_one(command: &Command, workspace: &Workspace) -> bool {
    let reads_all = match command.program().as_str() {
        "grep" | "egrep" | "fgrep" => command.has("-r -R --recursive") && !command.has("--include -l -L -c"),
        "rg" => command.has("-u --hidden --no-ignore") && !command.has("--files -l"),
        _ => false,
    };
    if !reads_all {
        return false;
    }
    let operands: Vec<_> = command.operands().skip(1).collect();
    let folders = if operands.is_empty() { vec![""] } else { operands };
    let entries = folders.into_iter().flat_map(|folder| children(workspace.root(), Path::new(folder)));
    entries.take(MAX_ENTRIES).any(|path| !path.ends_with(".git") && workspace.is_protected(path))
}

fn children<'a>(root: &Path, folder: &'a Path) -> impl Iterator<Item = PathBuf> + use<'a> {
    fs::read_dir(root.join(folder)).into_iter().flatten().flatten().map(|entry| folder.join(entry.file_name()))
}
