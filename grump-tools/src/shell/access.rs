//! What one command may do.

use grump_core::{Effect, ToolContext};

use super::Shell;
use crate::policy::{self, CheckoutChange};

/// Besides git, programs that are known to use it.
const GIT_USERS: [&str; 4] = ["git", "pre-commit", "lint-staged", "lefthook"];

#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub(super) network: bool,
    pub(super) level: Level,
    /// Whether it needs git's folder, wherever that is.
    pub(super) runs_git: bool,
    /// Whether git may change files in the whole checkout. It would otherwise switch or merge only a part.
    pub(super) changes_checkout: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Usual,
    /// It may run with nobody asked.
    Guarded,
    ReadOnly,
}

impl Shell {
    /// For the host's own command.
    pub(super) fn usual_access(&self, command: &str) -> Access {
        let words = command.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c));
        let mut programs = words.filter_map(|word| word.rsplit("bin/").next());
        let runs_git = programs.any(|program| GIT_USERS.contains(&program));
        let changes_checkout = self.checkout_change(command) == Some(CheckoutChange::OnlyGit);
        Access { network: self.network, level: Level::Usual, runs_git, changes_checkout }
    }

    /// Nothing, unless the sandbox would keep it from some of the files that it changes.
    pub(super) fn checkout_change(&self, command: &str) -> Option<CheckoutChange> {
        let is_confined = self.folders.is_part_of_checkout() && self.sandbox_status().confines_writes();
        is_confined.then(|| policy::checkout_change(command))?
    }

    /// For a model's command. It goes by the text alone, so that it cannot change between the approval and the call.
    pub(super) fn access(&self, command: &str, wants_network: bool, cx: &ToolContext) -> Access {
        let usual = self.usual_access(command);
        if self.offers_read_only() && cx.is_read_only() {
            Access { network: false, level: Level::ReadOnly, runs_git: false, changes_checkout: false }
        } else if !self.sandbox_status().is_guarded() || wants_network {
            usual
        } else if policy::uses_protected(command, &self.workspace) {
            Access { network: false, ..usual }
        } else {
            Access { network: false, level: Level::Guarded, ..usual }
        }
    }

    pub(super) fn effect_of(&self, command: &str) -> Effect {
        let is_protected = if self.sandbox_status().is_guarded() {
            policy::may_reach_protected(command, &self.workspace)
        } else {
            policy::names_protected(command, &self.workspace)
        };
        if is_protected { Effect::ProtectedWrite } else { Effect::Mutating }
    }

    pub(super) fn offers_read_only(&self) -> bool {
        self.has_read_only_commands && self.sandbox_status().can_isolate()
    }

    /// Whether a command has the network only if it asks.
    pub(super) fn offers_network(&self) -> bool {
        self.network && self.sandbox_status().is_guarded()
    }
}
