//! Telling the model what its commands cannot do.

use super::Shell;
use crate::process::secret_variables;
use crate::text::printable;

const MAX_NAMES: usize = 30;

impl Shell {
    /// A few sentences for a model on what the sandbox blocks, and which variables are withheld. It holds no values.
    pub fn describe(&self) -> String {
        let mut sentences = vec![self.sandbox_status().to_string()];
        sentences.extend(self.describe_withheld());
        sentences.join(" ")
    }

    /// The names of our variables that commands do not get, in order.
    pub(super) fn withheld(&self) -> Vec<String> {
        let names = secret_variables().filter(|name| !self.env.contains_key(name));
        let mut names: Vec<_> = names.map(|name| printable(&name).to_string()).collect();
        names.sort();
        names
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
