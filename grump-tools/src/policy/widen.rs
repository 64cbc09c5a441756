//! The rules that "always" stands for.

use grump_core::{ApprovalRequest, Preview};

use super::AlwaysRule;
use super::arguments::READERS;
use super::rule::{CommandRule, is_plain};
use super::script::{Command, listed, program_name};
use super::{Policy, Strictness, Verdict, wrappers};

/// Besides the readers, programs whose risky arguments are known.
const SEARCHERS: &str = "rg find fd sort uniq sed tree cd mkdir touch sleep";
/// Programs with one job, which no argument changes.
const CHECKERS: &str = "pytest unittest mypy pyright ruff black isort flake8 pylint tsc eslint prettier jest vitest \
    mocha rspec rubocop phpunit gofmt rustfmt shellcheck ctest";
const TOOLCHAINS: &str = "git cargo go npm pnpm yarn bun deno dotnet mvn mvnw gradle gradlew swift mix zig playwright";
const ROUTINE: &str = "status diff log show blame add commit test build check clippy fmt doc vet lint bench nextest \
    typecheck compile";
/// The word after these names a task that the project defines.
const TASK_RUNNERS: [&str; 8] = ["npm run", "pnpm run", "yarn run", "bun run", "deno task", "make", "just", "rake"];
/// The words after these are a command.
const LAUNCHERS: [&str; 8] =
    ["uv run", "poetry run", "pdm run", "pipenv run", "bundle exec", "pnpm exec", "npx", "bunx"];
const INTERPRETERS: &str = "python pypy ipython py node nodejs deno bun tsx ts-node perl ruby irb php lua luajit \
    rscript julia pwsh powershell";
const NEVER_BARE: &str = "rm env sudo xargs";

impl Policy {
    /// What must be added to this policy to allow `request` and its like. Nothing if no rule would do.
    pub(crate) fn rules_to_allow(&self, request: &ApprovalRequest) -> Option<Vec<AlwaysRule>> {
        let mut wider = self.clone();
        let mut added = Vec::new();
        if let Preview::Command(text) = &request.preview {
            for command in wrappers::analyse(text).commands {
                if wider.uncovered(&command, false).is_some() {
                    let rule = rule_for(&command)?;
                    wider.add(&rule);
                    added.push(rule);
                }
            }
        } else {
            let rule = AlwaysRule::Tool(request.tool.clone());
            wider.add(&rule);
            added.push(rule);
        }
        (wider.verdict(request) == Verdict::Allow).then_some(added)
    }

    pub(crate) fn add(&mut self, rule: &AlwaysRule) {
        let (words, is_exact) = match rule {
            AlwaysRule::Tool(name) => return self.tools.push((Strictness::Allow, name.clone())),
            AlwaysRule::Command(words) => (words, false),
            AlwaysRule::Exactly(words) => (words, true),
        };
        let words = words.split(' ').map(str::to_owned).collect();
        self.commands.push((Strictness::Allow, CommandRule { words, is_exact }));
    }
}

fn rule_for(command: &Command) -> Option<AlwaysRule> {
    let words: Vec<_> = command.words.iter().map(|word| word.text.as_str()).collect();
    let joined = |words: &[&str]| words.iter().all(|word| is_plain(word)).then(|| words.join(" "));
    if let Some(length) = prefix_length(&words) {
        return joined(&words[..length]).map(AlwaysRule::Command);
    }
    // What it does may depend on input that the rule would not hold.
    let takes_input = command.input.is_some() || command.is_piped || words.contains(&"-");
    if takes_input || is_bare(&words) {
        return None;
    }
    joined(&words).map(AlwaysRule::Exactly)
}

/// How many of the first words say what a command does, whatever follows them.
fn prefix_length(words: &[&str]) -> Option<usize> {
    let (first, rest) = words.split_first()?;
    let program = program_name(first);
    if let Some(length) = starts_with_any(words, &LAUNCHERS) {
        return Some(length + prefix_length(&words[length..])?);
    }
    if let Some(length) = starts_with_any(words, &TASK_RUNNERS) {
        return is_name(words.get(length)?).then_some(length + 1);
    }
    match rest {
        _ if listed(READERS, first) || listed(SEARCHERS, first) || listed(CHECKERS, &program) => Some(1),
        [task, ..] if listed(TOOLCHAINS, &program) && listed(ROUTINE, task) => Some(2),
        _ if !is_interpreter(&program) => None,
        ["-m", module, ..] if program.starts_with("py") => listed(CHECKERS, module).then_some(3),
        [script, task, ..] if is_script(script) && is_name(task) => Some(3),
        [script, ..] if is_script(script) => Some(2),
        _ => None,
    }
}

/// The number of words in the one of `starts` that `words` begin with.
fn starts_with_any(words: &[&str], starts: &[&str]) -> Option<usize> {
    starts.iter().find_map(|start| {
        let start: Vec<_> = start.split(' ').collect();
        words.starts_with(&start).then_some(start.len())
    })
}

/// Whether it would do whatever a later command pipes into it.
fn is_bare(words: &[&str]) -> bool {
    let last_operand = words.iter().rfind(|word| !word.starts_with('-'));
    let ends_with_interpreter = last_operand.is_some_and(|word| is_interpreter(&program_name(word)));
    let asks_for_version = words.last().is_some_and(|word| *word == "--version");
    ends_with_interpreter && !asks_for_version || matches!(words, [name] if listed(NEVER_BARE, &program_name(name)))
}

fn is_interpreter(program: &str) -> bool {
    let without_version = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    listed(INTERPRETERS, without_version) || listed(wrappers::SHELLS, program)
}

fn is_script(word: &str) -> bool {
    let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
    !word.starts_with('-') && listed("py js mjs cjs ts rb pl php lua sh", extension)
}

/// A task's or a subcommand's, and not a flag, a path or an assignment.
fn is_name(word: &str) -> bool {
    word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
}
