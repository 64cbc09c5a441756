//! Telling the model what its commands cannot do.

use super::Shell;
use crate::process::secret_variables;
use crate::text::printable;

const MAX_NAMES: usize = 30;

impl Shell {
    /// A few sentences for a model on what the sandbox blocks, and which variables are withheld. It holds no values.
    pub fn describe(&self) -> String {
        let mut sentences = self.describe_sandbox();
        let withheld = self.describe_withheld();
        sentences.extend(withheld.as_deref());
        sentences.join(" ")
    }

    /// The names of our variables that commands do not get, in order.
    pub(super) fn withheld(&self) -> Vec<String> {
        let names = secret_variables().filter(|name| !self.env.contains_key(name));
        let mut names: Vec<_> = names.map(|name| printable(&name).to_string()).collect();
        names.sort();
        names
    }

    /// It leaves out what the kernel cannot stop, which a model has no use for.
    fn describe_sandbox(&self) -> Vec<&str> {
        let status = self.sandbox_status();
        if !status.confines_writes() {
            return vec![if self.network { "Commands run with no sandbox." } else { "Commands cannot run here." }];
        }
        let sentences = [
            (true, "Commands run in a sandbox: they can write only in the workspace, temporary folders and caches."),
            (!self.network, "They have no network, not even localhost."),
            (self.offers_network(), "They have no network, not even localhost, unless you set `network`."),
            (self.folders.git().is_some(), "Git works. To switch, merge or stash, run git alone in its call."),
            (status.is_guarded(), "New git hooks and git settings that name programs are taken back."),
            (!status.can_move_files(), "Moving a file to another folder fails with EXDEV, though `mv` works."),
            (self.offers_read_only(), "In plan and spec mode commands do run, but read-only and with no network."),
        ];
        sentences.into_iter().filter(|(is_so, _)| *is_so).map(|(_, sentence)| sentence).collect()
    }

    fn describe_withheld(&self) -> Option<String> {
        let names = self.withheld();
        let shown = names.chunks(MAX_NAMES).next()?.join(", ");
        let more = if names.len() > MAX_NAMES { " and more" } else { "" };
        Some(format!(
            "These variables look like secrets and are withheld, unless the user passes one on: {shown}{more}."
        ))
    }
}
