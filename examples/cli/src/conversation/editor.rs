//! The prompt: a line editor with a history.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{
    Behavior, Cmd, CompletionType, ConditionalEventHandler, Config, Context, Event, EventContext, EventHandler, Helper,
    KeyCode, KeyEvent, Modifiers, Movement, RepeatCount,
};

use super::slash;
use crate::interrupt::Interrupted;
use crate::terminal::{input, output, tty};

const MAX_HISTORY_ENTRIES: usize = 1000;
const MAX_ENTRY_BYTES: usize = 64 << 10;

type LineEditor = rustyline::Editor<SlashCompleter, FileHistory>;

pub struct Editor {
    /// There is none on a terminal that cannot show one, and while it is reading.
    editor: Option<LineEditor>,
    /// There is none once it has failed.
    history: Option<PathBuf>,
}

impl Editor {
    pub fn new(history: PathBuf) -> Result<Self> {
        let mut this = Self { editor: line_editor()?, history: Some(history) };
        this.use_history(|editor, path| if path.exists() { editor.load_history(path) } else { Ok(()) });
        Ok(this)
    }

    /// Reads a prompt that starts as `unfinished`. Gives nothing at Ctrl-D, and [`Interrupted`] at Ctrl-C.
    pub async fn read(&mut self, prompt: String, unfinished: String) -> Result<Option<String>> {
        let Some(mut editor) = self.editor.take() else {
            let line = input::line(&(prompt + &unfinished)).await.context("cannot read the prompt")?;
            return Ok(line.map(|line| unfinished + &line));
        };
        let read = input::detached(move || (editor.readline_with_initial(&prompt, (&unfinished, "")), editor));
        let (line, editor) = read.await?;
        self.editor = Some(editor);
        match line {
            Ok(line) => Ok(Some(line.trim_end().to_owned())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(ReadlineError::Interrupted) => Err(Interrupted.into()),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                output::warning("that line was not UTF-8, and was not sent; set the terminal's encoding to UTF-8");
                Ok(Some(String::new()))
            }
            Err(error) => Err(error).context("cannot read the prompt"),
        }
    }

    /// The file is made for its owner alone.
    pub fn add_to_history(&mut self, line: &str) {
        let Some(editor) = self.editor.as_mut().filter(|_| line.len() <= MAX_ENTRY_BYTES) else { return };
        if editor.add_history_entry(line).is_ok_and(|is_added| is_added) {
            self.use_history(|editor, path| editor.append_history(path));
        }
    }

    fn use_history(&mut self, action: impl FnOnce(&mut LineEditor, &PathBuf) -> rustyline::Result<()>) {
        if let (Some(editor), Some(path)) = (&mut self.editor, &self.history)
            && let Err(error) = action(editor, path)
        {
            output::warning(format_args!("prompts are not kept, since {} cannot be used: {error}", path.display()));
            self.history = None;
        }
    }
}

fn line_editor() -> Result<Option<LineEditor>> {
    // Standard output is the model's alone when it is redirected.
    let behavior = if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
    let has_screen = behavior == Behavior::Stdio || cfg!(windows) || std::fs::File::open("/dev/tty").is_ok();
    if !has_screen || !tty::is_capable() {
        return Ok(None);
    }
    let config = Config::builder()
        .behavior(behavior)
        .completion_type(CompletionType::List)
        .history_ignore_space(true)
        .max_history_size(MAX_HISTORY_ENTRIES)?;
    let mut editor = LineEditor::with_config(config.build())?;
    editor.set_helper(Some(SlashCompleter));
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    editor.bind_sequence(KeyEvent::ctrl('C'), EventHandler::Conditional(Box::new(ClearFirst)));
    Ok(Some(editor))
}

/// Ctrl-C leaves only from an empty prompt.
struct ClearFirst;

impl ConditionalEventHandler for ClearFirst {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        (!context.line().is_empty()).then_some(Cmd::Kill(Movement::WholeBuffer))
    }
}

struct SlashCompleter;

impl Completer for SlashCompleter {
    type Candidate = String;

    fn complete(&self, line: &str, position: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let start = &line[..position];
        let names = slash::names().filter(|name| !start.is_empty() && name.starts_with(start));
        Ok((0, names.map(str::to_owned).collect()))
    }
}

impl Hinter for SlashCompleter {
    type Hint = String;
}

impl Highlighter for SlashCompleter {}

impl Validator for SlashCompleter {}

impl Helper for SlashCompleter {}
