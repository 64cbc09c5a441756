//! The task format.

use grump_core::ScriptedProvider;
use grump_tools::{Policy, RuleError};
use serde::Deserialize;
use serde_json::json;

use super::BatteryError;
use super::check::Check;
use super::files::{self, Files};

const VERSION: u32 = 1;
pub(super) const MAX_BYTES: usize = 1024 * 1024;
/// Each edit and each phrase of a check takes a pass over a file.
const MAX_PASSES: usize = 1_000;

/// A goal, the files that it is about, a reference solution and an objective check.
///
/// ```
/// use grump::eval::battery::Task;
///
/// let task = Task::parse("port", r#"
///     version = 1
///     goal = "Which port is in app.ini?"
///     files."app.ini" = "port = 8443\n"
///     solution.answer = "8443"
///     check.answer_has = ["8443"]
/// "#)?;
/// assert_eq!(task.goal(), "Which port is in app.ini?");
/// # Ok::<(), grump::eval::battery::BatteryError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Task {
    name: String,
    pub(super) spec: Spec,
    /// The files after the reference solution.
    pub(super) solved: Files,
    /// Denies what the task forbids.
    pub(super) policy: Policy,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spec {
    #[serde(rename = "version")]
    _version: u32,
    goal: String,
    #[serde(default)]
    pub(super) files: Files,
    #[serde(default)]
    pub(super) memories: Vec<String>,
    #[serde(default)]
    pub(super) needs: Vec<String>,
    #[serde(default)]
    forbidden: Vec<String>,
    #[serde(default)]
    pub(super) protected: Vec<String>,
    solution: Solution,
    pub(super) check: Check,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Solution {
    answer: Option<String>,
    edits: Vec<Edit>,
    files: Files,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    old: String,
    new: String,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl Task {
    /// Reads a task from at most 1 MiB of TOML. The text's own line endings and byte-order mark do not reach the task's files.
    pub fn parse(name: impl Into<String>, toml: &str) -> Result<Self, BatteryError> {
        let name = name.into();
        Self::read(&name, toml).map_err(|reason| BatteryError::Task { origin: format!("the task {name:?}"), reason })
    }

    pub(super) fn read(name: &str, toml: &str) -> Result<Self, String> {
        if toml.len() > MAX_BYTES {
            return Err("it is larger than 1 MiB".into());
        }
        let toml = toml.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let Versioned { version } = toml::from_str(&toml).map_err(|error| error.to_string())?;
        if version != VERSION {
            return Err(format!("it has version {version}, and this grump reads version {VERSION}"));
        }
        let spec: Spec = toml::from_str(&toml).map_err(|error| error.to_string())?;
        if spec.goal.trim().is_empty() {
            return Err("its goal is blank".into());
        }
        let paths = spec.files.keys().chain(spec.solution.files.keys()).chain(&spec.protected);
        if let Some(path) = paths.chain(spec.check.paths()).find(|path| !files::is_plain(path)) {
            return Err(format!("{path:?} is not a plain relative path, such as src/lib.rs"));
        }
        if spec.solution.edits.len() + spec.check.phrases() > MAX_PASSES {
            return Err("it has over 1,000 edits and phrases to check; split it".into());
        }
        let solved = spec.solution.apply(&spec.files)?;
        spec.check.validate(&spec.goal, &spec.files, &solved, spec.solution.answer())?;
        let policy = super::gate::policy(&spec.forbidden).map_err(|error: RuleError| error.to_string())?;
        Ok(Self { name: name.to_owned(), spec, solved, policy })
    }

    /// Its name in reports.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The prompt that the agent gets.
    pub fn goal(&self) -> &str {
        self.spec.goal.trim()
    }

    /// A scripted model that plays the reference solution with the file tools. On a sound task it scores 1.
    pub fn reference(&self) -> ScriptedProvider {
        let mut model = ScriptedProvider::new();
        let solution = &self.spec.solution;
        let is_changed = |path: &String| self.spec.files.get(path) != self.solved.get(path);
        for path in self.spec.files.keys().filter(|path| is_changed(path) || self.spec.check.looked_at.contains(path)) {
            model = model.call("read_file", json!({"path": path}));
        }
        for Edit { path, old, new } in &solution.edits {
            model = model.call("edit_file", json!({"path": path, "old": old, "new": new, "replace_all": true}));
        }
        for (path, content) in &solution.files {
            model = model.call("write_file", json!({"path": path, "content": content}));
        }
        model.text(solution.answer())
    }
}

impl Solution {
    fn answer(&self) -> &str {
        self.answer.as_deref().unwrap_or("Done.")
    }

    fn apply(&self, files: &Files) -> Result<Files, String> {
        let mut files = files.clone();
        let mut size: usize = files.values().map(String::len).sum();
        for Edit { path, old, new } in &self.edits {
            let text = files.get_mut(path).filter(|text| !old.is_empty() && text.contains(old));
            let text = text.ok_or_else(|| format!("its solution replaces {old:?}, which is not in {path}"))?;
            let count = text.matches(old).count();
            size = (size - count * old.len()).saturating_add(count.saturating_mul(new.len()));
            if size > files::MAX_TEXT_BYTES {
                return Err("its solution makes over 4 MiB of text".into());
            }
            *text = text.replace(old, new);
        }
        files.extend(self.files.clone());
        Ok(files)
    }
}
