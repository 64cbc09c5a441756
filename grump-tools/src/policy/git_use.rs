//! Git commands whose effects reach past a workspace or past a rewind.

use std::path::{Component, Path};

use super::arguments::READERS;
use super::script::{Command, Script, listed};
use super::wrappers;

/// How a script that may change files anywhere in a checkout is made up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckoutChange {
    /// Nothing else in it writes outside its folder.
    OnlyGit,
    Mixed,
}

/// Nothing, unless it switches, merges or stashes the whole checkout.
pub(crate) fn checkout_change(text: &str) -> Option<CheckoutChange> {
    let script = text.contains("git").then(|| wrappers::analyse(text)).filter(changes_checkout)?;
    let is_harmless = |command: &Command| command.program() == "git" || listed(READERS, &command.program());
    let stays_inside = |path: &str| {
        path == "/dev/null"
            || Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    let writes_inside = script.writes.iter().all(|word| !word.is_dynamic && stays_inside(&word.text));
    let is_only_git = !script.is_broken && writes_inside && script.commands.iter().all(is_harmless);
    Some(if is_only_git { CheckoutChange::OnlyGit } else { CheckoutChange::Mixed })
}

pub(super) fn changes_checkout(script: &Script) -> bool {
    subcommands(script).any(|(name, rest)| {
        let operands: Vec<_> = rest.operands().collect();
        let names_paths = rest.words.iter().any(|word| word.text == "--") || operands == ["."];
        let only_branches = rest.has("-b -B -c -C --create") && operands.len() == 1;
        match name {
            "checkout" | "switch" => !names_paths && !only_branches,
            "stash" => !names_paths && !operands.first().is_some_and(|action| listed("list show drop clear", action)),
            "reset" => rest.has("--hard --merge --keep"),
            _ => listed("merge rebase pull cherry-pick revert am bisect", name),
        }
    })
}

/// Checkpoints hold no stash and no branch.
pub(super) fn discards_work(script: &Script) -> bool {
    subcommands(script).any(|(name, rest)| {
        let action = rest.operands().next().unwrap_or_default();
        match name {
            "stash" => listed("drop clear", action),
            "reflog" => listed("expire delete", action),
            "branch" => rest.has("-D -M -f --force"),
            "tag" | "update-ref" => rest.has("-d --delete"),
            "worktree" => action == "remove" && rest.has("-f --force"),
            _ => false,
        }
    })
}

/// Each with its words, from its name on.
fn subcommands(script: &Script) -> impl Iterator<Item = (&str, Command)> {
    script.commands.iter().filter(|command| command.program() == "git").filter_map(|command| {
        let (at, name) = command.git_subcommand()?;
        Some((name, Command::new(command.words[at..].to_vec())))
    })
}
