//! Tells the conversation's commands from prompts.

use std::path::Path;

use grump::Mode;

use crate::terminal::output::{self, BOLD, PLAIN};

#[derive(Clone, Copy)]
pub enum Command {
    Help,
    Undo,
    Redo,
    Mode,
    Enter(Mode),
    Model,
    Memory,
    Compact,
    Resume,
    Allowed,
    Exit,
}

/// Each with its name, its arguments and what it does.
const COMMANDS: [(Command, &str, &str, &str); 14] = [
    (Command::Undo, "/undo", "[N]", "Take back the last prompt and its changes, or from the Nth"),
    (Command::Redo, "/redo", "", "Undo the latest /undo"),
    (Command::Mode, "/mode", "[NAME]", "Show the mode, or set it to plan, spec or build"),
    (Command::Enter(Mode::Plan), "/plan", "[PROMPT]", "Only plan, and change nothing"),
    (Command::Enter(Mode::Spec), "/spec", "[PROMPT]", "Only ask questions and specify"),
    (Command::Enter(Mode::Build), "/build", "[PROMPT]", "Do the work"),
    (Command::Model, "/model", "[NAME]", "Show the model, or go on with another"),
    (Command::Memory, "/memory", "[WORDS]", "List or search; or: add TEXT, rule TEXT, forget ID"),
    (Command::Compact, "/compact", "", "Replace the older history with a summary"),
    (Command::Resume, "/resume", "", "Go on with a run that failed or was interrupted"),
    (Command::Allowed, "/allowed", "[forget N]", "List what is kept as allowed here, or forget a rule"),
    (Command::Help, "/help", "", "Show this"),
    (Command::Exit, "/exit", "", "Leave, as Ctrl-D does"),
    (Command::Exit, "/quit", "", ""),
];

const KEYS: &str = "\
Ctrl-C interrupts a run, and a line that you type during one steers it.
Alt-Enter starts a new line. Up and Ctrl-R find earlier prompts.";

pub enum Line<'a> {
    Prompt,
    /// With the rest of the line.
    Command(Command, &'a str),
    /// What to tell the user.
    Mistake(String),
}

pub fn parse(line: &str) -> Line<'_> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let (name, rest) = (word.to_lowercase(), rest.trim());
    let Some(bare) = name.strip_prefix('/') else { return Line::Prompt };
    match COMMANDS.iter().find(|(_, known, ..)| *known == name) {
        Some((_, _, "", _)) if !rest.is_empty() => {
            return Line::Mistake(format!("{name} takes nothing more; start with a space to send that as a prompt"));
        }
        Some((command, ..)) => return Line::Command(*command, rest),
        None if !bare.chars().all(char::is_alphabetic) || !bare.is_empty() && Path::new(word).exists() => {
            return Line::Prompt;
        }
        None => {}
    }
    // A sentence may well start with a route, such as `/models`.
    let is_short = rest.split_whitespace().count() <= 1;
    match names().find(|known| is_short && strsim::osa_distance(known, &name) == 1) {
        Some(meant) => Line::Mistake(format!("there is no command {word}; did you mean {meant}?")),
        None if rest.is_empty() => Line::Mistake(format!("there is no command {word}; /help lists them")),
        None => Line::Prompt,
    }
}

pub fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|(_, name, ..)| *name)
}

pub fn show_help() {
    for (_, name, arguments, purpose) in COMMANDS.iter().filter(|(.., purpose)| !purpose.is_empty()) {
        output::styled(BOLD, format_args!("{:<20}", format!("{name} {arguments}")));
        output::line(PLAIN, purpose);
    }
    output::note(KEYS);
}
