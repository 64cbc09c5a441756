//! Whether a task was completed.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;

use serde::Deserialize;

use super::files::Files;
use super::scratch::Scratch;

/// Stands for a random word that the command must print, so that code which exits early does not pass.
const PROOF: &str = "{{proof}}";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Check {
    answer_has: Vec<String>,
    answer_lacks: Vec<String>,
    unchanged: Vec<String>,
    pub(super) looked_at: Vec<String>,
    files: BTreeMap<String, FileCheck>,
    command: Option<String>,
    output_has: Vec<String>,
    hidden: Files,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FileCheck {
    has: Vec<String>,
    lacks: Vec<String>,
}

impl Check {
    pub(super) fn paths(&self) -> impl Iterator<Item = &String> {
        self.unchanged.iter().chain(self.files.keys()).chain(self.hidden.keys())
    }

    /// How many texts it looks for.
    pub(super) fn phrases(&self) -> usize {
        let of_files = self.files.values().flat_map(|file| [&file.has, &file.lacks]);
        [&self.answer_has, &self.answer_lacks, &self.output_has].into_iter().chain(of_files).map(Vec::len).sum()
    }

    /// Refuses a check that the reference solution fails or that doing nothing passes, as far as no command is needed.
    pub(super) fn validate(&self, goal: &str, before: &Files, solved: &Files, answer: &str) -> Result<(), String> {
        if let Some(path) = self.unchanged.iter().find(|path| !before.contains_key(*path)) {
            return Err(format!("`unchanged` names {path}, which is not one of its files"));
        }
        if let Some(path) = self.looked_at.iter().find(|path| !before.contains_key(*path)) {
            return Err(format!("`looked_at` names {path}, which is not one of its files"));
        }
        if let Some(failure) = self.inspect(goal, before, solved, answer).first() {
            return Err(format!("its own solution fails its check: {failure}"));
        }
        match &self.command {
            None if !self.hidden.is_empty() || !self.output_has.is_empty() => {
                Err("`hidden` and `output_has` need a `command`".into())
            }
            None if self.inspect(goal, before, before, "").is_empty() => {
                Err("doing nothing passes its check; add `answer_has`, `files` or a `command`".into())
            }
            _ => Ok(()),
        }
    }

    /// What is wrong with the answer and the files.
    pub(super) fn inspect(&self, goal: &str, before: &Files, after: &Files, answer: &str) -> Vec<String> {
        let answer = words(answer);
        let says = |phrase: &&String| answer.contains(&words(phrase));
        let mut failures = Vec::new();
        if !self.answer_has.is_empty() && answer.contains(&words(goal)) {
            failures.push("the answer repeats the prompt".to_owned());
        }
        failures.extend(self.answer_has.iter().filter(|it| !says(it)).map(|it| format!("the answer lacks {it:?}")));
        failures.extend(self.answer_lacks.iter().filter(says).map(|it| format!("the answer holds {it:?}")));
        let changed = self.unchanged.iter().filter(|path| before.get(*path) != after.get(*path));
        failures.extend(changed.map(|path| format!("{path} was changed, and must not be")));
        for (path, FileCheck { has, lacks }) in &self.files {
            let Some(text) = after.get(path) else {
                failures.push(format!("{path} is missing"));
                continue;
            };
            failures.extend(has.iter().filter(|it| !text.contains(*it)).map(|it| format!("{path} lacks {it:?}")));
            failures.extend(lacks.iter().filter(|it| text.contains(*it)).map(|it| format!("{path} holds {it:?}")));
        }
        failures
    }

    /// Which files the agent had to look at, and of which no result has `shown` it a line.
    pub(super) fn unseen(&self, files: &Files, shown: &[String]) -> Vec<String> {
        let is_shown =
            |line: &str| line.contains(char::is_alphabetic) && shown.iter().any(|text| text.contains(line.trim()));
        let is_seen = |path: &&String| files.get(*path).is_some_and(|text| text.lines().any(is_shown));
        self.looked_at.iter().filter(|path| !is_seen(path)).map(|path| format!("it never looked into {path}")).collect()
    }

    /// Runs the command on a copy of `files`, with the hidden files laid over them, and says why it failed.
    pub(super) async fn run(&self, mut files: Files, is_sandboxed: bool) -> io::Result<Option<String>> {
        let Some(command) = &self.command else { return Ok(None) };
        let proof = format!("proof{:016x}", RandomState::new().hash_one(command));
        let needs_proof = self.hidden.values().chain([command]).any(|text| text.contains(PROOF));
        for (hidden, text) in &self.hidden {
            files.retain(|path, _| !Path::new(path).starts_with(hidden) && !Path::new(hidden).starts_with(path));
            files.insert(hidden.clone(), text.replace(PROOF, &proof));
        }
        let copy = Scratch::new(files).await?;
        let output = copy.shell(is_sandboxed).run(&command.replace(PROOF, &proof)).await.map_err(io::Error::other)?;
        copy.remove().await;
        let problem = match self.output_has.iter().find(|wanted| !output.text.contains(*wanted)) {
            _ if output.timed_out => "timed out".to_owned(),
            _ if !output.success() => "failed".to_owned(),
            _ if needs_proof && !output.text.lines().any(|line| line == proof) => "ended early".to_owned(),
            Some(wanted) => format!("did not print {wanted:?}"),
            None => return Ok(None),
        };
        Ok(Some(format!("the check's command {problem}\n{:.2000}", output.text).trim_end().to_owned()))
    }
}

/// Lower-case words between single spaces, so that one such text holds another only as whole words.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    format!(" {} ", words.collect::<Vec<_>>().join(" ").to_lowercase())
}
