//! What a store is told of a completed run.

use std::collections::HashSet;

use super::job::effect_of;
use super::toolbox::Toolbox;
use crate::memory::{MemoryAccess, shown_in};
use crate::message::parts_of;
use crate::session::State;
use crate::wording::RECALL;
use crate::{FinishedRun, MadeCall, MemoryOrigin, ResultKind, Role, ToolCall, ToolResult};

const EARLIER_PROMPTS: usize = 4;
/// A sentence is an echo when this share of its words, beyond those of the question, were recalled.
const ECHO_SHARE: f64 = 0.6;
/// The last is what is left of "n't".
const NEGATIONS: [&str; 4] = ["never", "no", "not", "t"];

pub(super) fn finished_run(state: &State, tools: &Toolbox, memory: &MemoryAccess) -> Option<FinishedRun> {
    let run = state.since_prompt();
    let prompt = run.first()?.own_words();
    let earlier = state.messages[..state.messages.len() - run.len()].iter().rev();
    let earlier = earlier.filter(|message| message.role == Role::User).map(|message| message.own_words());
    let calls = run.windows(2).flat_map(|pair| pair[0].tool_calls().zip(pair[1].tool_results()));
    let calls = calls.filter(|(_, result)| result.kind() == ResultKind::Ran);
    Some(FinishedRun {
        scope: memory.scope.clone(),
        session: memory.session.clone(),
        prompt_number: memory.prompt_number,
        at: memory.clock.now(),
        earlier_prompts: earlier.filter(|words| !words.is_empty()).take(EARLIER_PROMPTS).collect(),
        calls: calls.map(|(call, result)| made_call(call, result, tools)).collect(),
        answer: without_echoes(&state.answer(), &prompt, &recalled_words(state)),
        had_documents: memory.has_given_documents()
            || state.recalled.iter().any(|memory| memory.origin == Some(MemoryOrigin::Document)),
        prompt,
    })
}

fn made_call(call: &ToolCall, result: &ToolResult, tools: &Toolbox) -> MadeCall {
    let edited = result.edited_arguments.as_deref().cloned();
    let arguments = edited.unwrap_or_else(|| call.parsed_arguments().unwrap_or_default());
    let effect = tools.get(&call.name).and_then(|slot| effect_of(slot, &arguments).ok());
    MadeCall { name: call.name.clone(), is_mutating: effect.is_none_or(|effect| effect.mutates()), arguments }
}

fn recalled_words(state: &State) -> HashSet<String> {
    let looked_up =
        state.messages.iter().flat_map(|message| message.tool_results()).filter(|result| result.name == RECALL);
    let shown = state.recalled.iter().map(|memory| &memory.text).chain(looked_up.map(|result| &result.text));
    shown.map(String::as_str).chain(shown_in(parts_of(&state.messages))).flat_map(words).collect()
}

fn without_echoes(answer: &str, asked: &str, recalled: &HashSet<String>) -> String {
    let asked: HashSet<_> = words(asked).collect();
    let is_echo = |sentence: &str| {
        let mut told: Vec<_> = words(sentence).collect();
        if told.iter().any(|word| !asked.contains(word)) {
            told.retain(|word| !asked.contains(word));
        }
        let is_new =
            |word: &String| (has_digit(word) || NEGATIONS.contains(&word.as_str())) && !recalled.contains(word);
        if told.iter().any(is_new) {
            return false;
        }
        let known = told.iter().filter(|word| recalled.contains(*word)).count();
        known > 0 && known as f64 >= ECHO_SHARE * told.len() as f64
    };
    let sentences = answer.lines().flat_map(|line| line.split_inclusive(". "));
    sentences.filter(|sentence| !is_echo(sentence)).map(str::trim).collect::<Vec<_>>().join(" ").trim().to_owned()
}

/// Words that carry a fact: long ones, negations, and any with a digit.
fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .map(str::to_lowercase)
        .filter(|word| word.len() >= 4 || has_digit(word) || NEGATIONS.contains(&word.as_str()))
}

fn has_digit(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}
