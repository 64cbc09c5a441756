//! One thing that the user has said "always" to.

use std::fmt;

use crate::Policy;

/// What an answer of "always" allows. It is displayed as its line in a file of [`KeptRules`](crate::terminal::KeptRules).
///
/// Like any allow rule of a [`Policy`], it never covers a protected file or a path outside the workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AlwaysRule {
    /// Commands that start with these words.
    Command(String),
    /// This command, with no further words.
    Exactly(String),
    /// Every call of the tool with this name.
    Tool(String),
}

impl AlwaysRule {
    /// Reads a line of a file, or says what is wrong with it.
    pub(crate) fn parse(line: &str) -> Result<Self, String> {
        let mut words = line.split_whitespace();
        let kind = words.next().unwrap_or_default().to_lowercase();
        let rest = words.collect::<Vec<_>>().join(" ");
        let (checked, rule) = match kind.as_str() {
            "command" => (Policy::new().allow_command(&rest), Self::Command(rest)),
            "exactly" => (Policy::new().allow_command(&rest), Self::Exactly(rest)),
            "tool" => (Policy::new().allow_tool(&rest), Self::Tool(rest)),
            _ => return Err("a rule starts with `command`, `exactly` or `tool`, as in `command cargo test`".into()),
        };
        checked.map(|_| rule).map_err(|error| error.to_string())
    }

    /// As it reads after "always allow".
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Command(words) => format!("`{words}`"),
            Self::Exactly(words) => format!("exactly `{words}`"),
            Self::Tool(name) => format!("every {name} call"),
        }
    }
}

impl fmt::Display for AlwaysRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(words) => write!(f, "command {words}"),
            Self::Exactly(words) => write!(f, "exactly {words}"),
            Self::Tool(name) => write!(f, "tool {name}"),
        }
    }
}
