//! A shell command, reduced to what rules look at.

/// One argument, with its quotes removed and its expansions left as they were written.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    pub text: String,
    /// Its value is known only when it runs.
    pub is_dynamic: bool,
    /// It holds an unquoted wildcard.
    pub is_glob: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub fn is_flag(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    /// Whether this gives `flag`: whole, with a value, abbreviated (`--out`) or in a cluster (`-no`).
    pub fn gives(&self, flag: &str) -> bool {
        let name = self.text.split('=').next().unwrap_or_default();
        if flag.starts_with("--") {
            name.len() > 2 && flag.starts_with(name)
        } else if flag.len() == 2 {
            self.is_flag() && !name.starts_with("--") && name.chars().skip(1).any(|c| flag.ends_with(c))
        } else {
            name == flag || name.strip_prefix('-') == Some(flag)
        }
    }
}

/// A program and its arguments.
#[derive(Clone, Debug, Default)]
pub(super) struct Command {
    pub words: Vec<Word>,
    /// Its here-document or here-string.
    pub input: Option<String>,
    /// It reads from a pipe.
    pub is_piped: bool,
    /// It only hands on to a command that is judged by itself, so it needs no allow rule.
    pub is_transparent: bool,
}

impl Command {
    pub fn new(words: Vec<Word>) -> Self {
        Self { words, ..Self::default() }
    }

    pub fn program(&self) -> String {
        self.words.first().map(|word| program_name(&word.text)).unwrap_or_default()
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.arguments().iter().filter(|word| !word.is_flag()).map(|word| word.text.as_str())
    }

    /// Whether any of the space-separated `flags` is given.
    pub fn has(&self, flags: &str) -> bool {
        self.arguments().iter().any(|word| flags.split_whitespace().any(|flag| word.gives(flag)))
    }

    /// Where git's subcommand stands among the words, past options such as `-C folder`.
    pub fn git_subcommand(&self) -> Option<(usize, &str)> {
        let mut at = 1;
        while self.words.get(at)?.is_flag() {
            at += 1 + usize::from(listed("-C -c --git-dir --work-tree --namespace --config-env", &self.words[at].text));
        }
        Some((at, &self.words[at].text))
    }
}

/// Every command that a text would run, in any position.
#[derive(Debug, Default)]
pub(super) struct Script {
    pub commands: Vec<Command>,
    pub reads: Vec<Word>,
    pub writes: Vec<Word>,
    /// The names of the variables that it sets.
    pub variables: Vec<String>,
    /// Why the fields above may not tell the whole story.
    pub doubt: Option<String>,
    /// Part of it was not parsed at all.
    pub is_broken: bool,
    /// The budget for parsing ran out, so even a plain part may have gone unread.
    pub is_over_budget: bool,
    /// It defines a function that starts copies of itself side by side.
    pub has_fork_bomb: bool,
    /// How much more text may be parsed, with what `eval` or `sh -c` would run.
    pub bytes_left: usize,
    /// How much work the parser has done on all of that text.
    pub progress_reports: usize,
}

impl Script {
    pub fn doubt(&mut self, reason: impl Into<String>) {
        self.doubt.get_or_insert_with(|| reason.into());
    }

    pub fn give_up(&mut self, reason: impl Into<String>) {
        self.is_broken = true;
        self.doubt = Some(reason.into());
    }
}

/// A program's name without its folder, in lower case because some file systems ignore case.
pub(super) fn program_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().to_lowercase()
}

/// Whether `word` is in a space-separated list.
pub(super) fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

/// `text` without quotes, escapes and line continuations, for a rough look at what cannot be parsed.
pub(super) fn unquoted(text: &str) -> String {
    text.replace("\\\n", "").replace("$'", "").replace(['\\', '\'', '"', '\0'], "")
}
