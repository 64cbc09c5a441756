//! Asking the person at the terminal, and showing them text that others wrote.

mod escape;
mod host;
mod kept;
mod keyboard;
mod screen;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use grump_core::{ApprovalRequest, Approver, Decision, Question, async_trait};

pub use crate::policy::AlwaysRule;
use crate::{Policy, Verdict, Workspace};
pub use escape::{escape, escape_json};
use host::NoHost;
#[doc(hidden)]
pub use host::TerminalHost;
pub use kept::{KeptRules, KeptRulesError};
use keyboard::{Keyboard, converse};
pub use screen::show_preview;
use screen::{BOLD, DIM, PLAIN, WARNING};

/// Shows each call on standard error and takes the answer from standard input: `y`, `a` for always, or `n` with an
/// optional reason. With no terminal, or at the end of input, the call is refused.
///
/// "Always" allows a command's like, such as any `cargo test`, and the prompt says what that is. It lasts as long as
/// this approver and its clones, unless the user has it [kept](Self::keeping).
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::tools::{Policy, terminal::TerminalApprover};
///
/// let approver = Policy::new().allow_command("cargo test")?.otherwise(TerminalApprover::new());
/// # Ok::<(), grump::tools::RuleError>(())
/// ```
#[derive(Clone, Default)]
pub struct TerminalApprover {
    always: Arc<Mutex<Policy>>,
    kept: Option<KeptRules>,
    host: Option<Arc<dyn TerminalHost>>,
}

// The first release had these, so programs may rely on them.
impl std::panic::UnwindSafe for TerminalApprover {}
impl std::panic::RefUnwindSafe for TerminalApprover {}

impl TerminalApprover {
    /// An approver that has been told to allow nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets "always" also cover absolute paths inside `workspace`, as [`Policy::within`] does.
    #[must_use]
    pub fn within(self, workspace: &Workspace) -> Self {
        let rules = self.always().clone();
        Self { always: Arc::new(Mutex::new(rules.within(workspace))), ..self }
    }

    /// Allows what `rules` allow, and offers the answer `p`, which is "always" and adds to them. They are read for
    /// each call, so an edit of the file holds at once. With no terminal they allow nothing.
    #[must_use]
    pub fn keeping(self, rules: KeptRules) -> Self {
        Self { kept: Some(rules), ..self }
    }

    /// Takes turns at the terminal with `host`.
    #[must_use]
    #[doc(hidden)]
    pub fn sharing(self, host: impl TerminalHost + 'static) -> Self {
        Self { host: Some(Arc::new(host)), ..self }
    }

    /// Puts the model's question, for [`ask_user`](grump_core::ask_user). A choice's number stands for the choice.
    /// Gives nothing for an empty line, the end of input or no terminal.
    pub async fn ask(&self, question: &Question) -> Option<String> {
        let Question { question, choices, .. } = question.clone();
        let answer = converse(self.host(), move |keyboard| {
            keyboard.claim()?;
            question.split('\n').try_for_each(|line| screen::quote(BOLD, line))?;
            for (number, choice) in (1..).zip(&choices) {
                screen::quote(PLAIN, &format!("{number}. {}", choice.replace('\n', " ")))?;
            }
            let typed = keyboard.line("Your answer: ")?.unwrap_or_default();
            let chosen = typed.parse::<usize>().ok().and_then(|number| choices.get(number.checked_sub(1)?));
            Ok(chosen.cloned().unwrap_or(typed))
        });
        answer.await.ok().filter(|text| !text.is_empty())
    }

    fn always(&self) -> MutexGuard<'_, Policy> {
        self.always.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn host(&self) -> Arc<dyn TerminalHost> {
        self.host.clone().unwrap_or_else(|| Arc::new(NoHost))
    }

    fn decide(&self, request: &ApprovalRequest, keyboard: &Keyboard) -> io::Result<Decision> {
        // An answer given while this call waited its turn counts too.
        let mut allowed = self.always().clone();
        let kept = self.kept.as_ref().map_or(Ok(Vec::new()), KeptRules::read);
        kept.iter().flatten().for_each(|rule| allowed.add(rule));
        let is_always_asked = allowed.edits_what_others_run(request);
        if !is_always_asked && allowed.verdict(request) == Verdict::Allow {
            return Ok(Decision::Allow);
        }
        keyboard.claim()?;
        if let Err(error) = &kept {
            screen::write(WARNING, &format!("No kept rule holds until this is mended: {error}\n"))?;
        }
        show_preview(request)?;
        self.host().shown(request);
        let offer = allowed.rules_to_allow(request).filter(|_| !is_always_asked);
        let file = self.kept.as_ref().filter(|_| kept.is_ok());
        self.take_answer(request, offer.as_deref(), file, keyboard)
    }

    fn take_answer(
        &self,
        request: &ApprovalRequest,
        offer: Option<&[AlwaysRule]>,
        file: Option<&KeptRules>,
        keyboard: &Keyboard,
    ) -> io::Result<Decision> {
        if let Some(rules) = offer {
            let rules = rules.iter().map(AlwaysRule::describe).collect::<Vec<_>>().join(", ");
            screen::write(DIM, &format!("Answer a to always allow {rules}.\n"))?;
            if file.is_some() {
                screen::write(DIM, "Answer p to also keep that for this project.\n")?;
            }
        }
        let prompt = format!("Allow {}? [{}] ", request.tool, if offer.is_some() { "y/a/N" } else { "y/N" });
        while let Some(answer) = keyboard.line(&prompt)? {
            // A yes must stand alone, since "yes, but…" is not a yes to the call as it is.
            let (word, reason) = answer.split_once([' ', ',', ':']).unwrap_or((&answer, ""));
            match (word.to_lowercase().as_str(), reason.trim(), offer, file) {
                ("y" | "yes", "", ..) => return Ok(Decision::Allow),
                ("a" | "always", "", Some(rules), _) => {
                    self.allow_for_now(rules);
                    return Ok(Decision::Allow);
                }
                ("p" | "project", "", Some(rules), Some(file)) => {
                    self.keep(rules, file)?;
                    return Ok(Decision::Allow);
                }
                ("" | "n" | "no", "", ..) => return Ok(Decision::deny("the user said no")),
                ("n" | "no", reason, ..) => return Ok(Decision::deny(format!("the user said no: {reason}"))),
                _ => self.turn_down(&answer)?,
            }
        }
        Ok(Decision::deny("the user gave no answer"))
    }

    fn allow_for_now(&self, rules: &[AlwaysRule]) {
        rules.iter().for_each(|rule| self.always().add(rule));
    }

    fn keep(&self, rules: &[AlwaysRule], file: &KeptRules) -> io::Result<()> {
        match file.add(rules) {
            Ok(()) => screen::write(DIM, &format!("Kept in {}\n", file.path().display())),
            Err(error) => {
                self.allow_for_now(rules);
                screen::write(WARNING, &format!("That is allowed for now, but was not kept: {error}\n"))
            }
        }
    }

    fn turn_down(&self, line: &str) -> io::Result<()> {
        let is_slip = line.chars().count() == 1;
        if !is_slip && self.host().typed(&format!("{line}\n")) {
            screen::write(DIM, "That is no answer, so it is kept as a message.\n")?;
        }
        screen::write(DIM, "Answer y, or n with a reason for the model if you like: n keep the old name\n")
    }
}

impl fmt::Debug for TerminalApprover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { always, kept, host: _ } = self;
        f.debug_struct("TerminalApprover").field("always", always).field("kept", kept).finish_non_exhaustive()
    }
}

#[async_trait]
impl Approver for TerminalApprover {
    async fn review(&self, request: &ApprovalRequest) -> Decision {
        let this = self.clone();
        let request = request.clone();
        let decision = converse(self.host(), move |keyboard| this.decide(&request, keyboard)).await;
        decision.unwrap_or_else(|error| Decision::deny(format!("the user could not be asked: {error}")))
    }

    async fn review_edit(&self, _request: &ApprovalRequest) -> Decision {
        Decision::Allow
    }
}
