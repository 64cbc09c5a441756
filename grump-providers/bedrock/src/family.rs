//! Converse is one protocol, but each maker's models take only a part of it.

/// The starts of the ids of Claude models that have no cache and no citations on Bedrock.
const EARLY_CLAUDES: [&str; 6] =
    ["claude-v", "claude-instant", "claude-3-haiku", "claude-3-sonnet", "claude-3-opus", "claude-3-5-sonnet"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    Claude,
    EarlyClaude,
    Nova,
    Other,
}

impl Family {
    pub(crate) fn of(id: &str) -> Self {
        match anthropics_id(id) {
            Some(id) if EARLY_CLAUDES.iter().any(|start| id.starts_with(start)) => Self::EarlyClaude,
            Some(_) => Self::Claude,
            None if id.contains("amazon.nova") => Self::Nova,
            None => Self::Other,
        }
    }

    pub(crate) fn is_claude(self) -> bool {
        matches!(self, Self::Claude | Self::EarlyClaude)
    }

    pub(crate) fn has_cache(self) -> bool {
        matches!(self, Self::Claude | Self::Nova)
    }
}

/// The id by which Anthropic knows a model, such as `claude-opus-4-6` for `eu.anthropic.claude-opus-4-6-v1`.
#[doc(hidden)]
pub fn anthropics_id(id: &str) -> Option<&str> {
    let name = id.split_once("anthropic.").map_or(id, |(_, name)| name);
    let unversioned =
        name.rsplit_once("-v").filter(|(stem, version)| stem.contains('-') && version.starts_with(char::is_numeric));
    name.starts_with("claude-").then(|| unversioned.map_or(name, |(stem, _)| stem))
}
