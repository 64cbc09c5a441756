//! The words of a command that may be paths, for whoever counts where it points.

use super::operands::possible_paths;
use super::script::{Word, listed};
use super::wrappers::analyse;

/// What a command does with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum PathUse {
    /// It is an argument, or is read.
    Named,
    /// Later paths start there.
    Entered,
    /// Output goes there.
    Written,
}

/// Programs and their arguments in order, and then the redirections.
#[doc(hidden)]
pub fn paths_in_command(command: &str) -> Vec<(String, PathUse)> {
    let script = analyse(command);
    let mut paths = Vec::new();
    let mut add = |word: &Word, usage| paths.extend(word.text.split('=').map(|path| (path.to_owned(), usage)));
    for command in script.commands.iter().filter(|command| !command.is_transparent) {
        let usage = if listed("cd pushd", &command.program()) { PathUse::Entered } else { PathUse::Named };
        command.words.iter().take(1).for_each(|program| add(program, PathUse::Named));
        let delimiter = command.arguments().windows(2).find(|pair| pair[0].text == "-d" && command.program() == "cut");
        let is_path = |word: &&Word| delimiter.is_none_or(|pair| !std::ptr::eq(*word, &pair[1]));
        possible_paths(command).filter(is_path).for_each(|word| add(word, usage));
    }
    script.reads.iter().for_each(|word| add(word, PathUse::Named));
    script.writes.iter().for_each(|word| add(word, PathUse::Written));
    paths
}
