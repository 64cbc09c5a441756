//! Rules that allow, ask about or deny calls.

#[cfg(feature = "terminal")]
mod always;
mod arguments;
mod auto;
mod destructive;
mod exposure;
mod git_use;
mod operands;
mod paths;
mod reach;
mod rule;
mod script;
mod syntax;
#[cfg(feature = "terminal")]
mod widen;
mod words;
mod wrappers;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use grump_core::{ApprovalRequest, Approver, Decision, Preview, async_trait};

use crate::{SandboxStatus, Workspace};
#[cfg(feature = "terminal")]
pub use always::AlwaysRule;
pub(crate) use destructive::destructive;
pub(crate) use exposure::{may_reach_protected, uses_protected};
pub(crate) use git_use::{CheckoutChange, checkout_change};
pub use paths::{PathUse, paths_in_command};
pub(crate) use reach::names_protected;
use rule::CommandRule;
pub use rule::RuleError;
use script::{Command, Script};

/// An approver that goes by rules. The strictest rule wins, whatever their order.
///
/// A command is parsed as bash and allowed only if every command in it is. No allow rule covers a protected request,
/// a redirection into a file, a path that is protected or outside the workspace, or a command that cannot be parsed
/// (which includes one over 64 KiB, 100 levels deep or behind more than 8 wrappers).
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// use grump::{ApprovalRequest, Preview};
/// use grump::tools::{Policy, Verdict};
///
/// let policy = Policy::new().allow_command("git status")?.deny_command("git push")?;
/// let judge = |command: &str| {
///     policy.verdict(&ApprovalRequest::new("run_command", Default::default(), Preview::Command(command.into())))
/// };
/// assert_eq!(judge("git status --short"), Verdict::Allow);
/// assert!(matches!(judge("git status > notes"), Verdict::Ask(_)));
/// assert!(matches!(judge("git status && git -C docs push"), Verdict::Deny(_)));
/// # Ok::<(), grump::tools::RuleError>(())
/// ```
#[derive(Clone, Default)]
pub struct Policy {
    tools: Vec<(Strictness, String)>,
    commands: Vec<(Strictness, CommandRule)>,
    otherwise: Option<Arc<dyn Approver>>,
    workspace: Option<Workspace>,
    /// The sandbox, if what it and the workspace confine runs unasked.
    auto: Option<SandboxStatus>,
    allows_read_only_commands: bool,
}

/// What the rules say of a request. Reasons may quote the model's text, so escape them before you display them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It runs.
    Allow,
    /// It goes to the approver given to [`Policy::otherwise`], for this reason.
    Ask(String),
    /// It is refused, for this reason.
    Deny(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Strictness {
    Allow,
    Ask,
    Deny,
}

impl Policy {
    /// A policy with no rules, which refuses everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// A policy that allows edits in the workspace, and the commands of a [guarded](crate::Shell::guarded) shell.
    ///
    /// It still asks about the network, protected files, files that other programs run by themselves (such as
    /// `.husky` and `.vscode`), and all other tools. With no guarded sandbox, it asks about every command. Rules can be
    /// added as usual. `sandbox` must be the status of the shell that the agent uses.
    ///
    /// ```
    /// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
    /// use grump::tools::{Policy, Shell, Workspace};
    /// use grump::{Agent, Decision, ScriptedProvider};
    ///
    /// let workspace = Workspace::open(".")?;
    /// let shell = Shell::new(&workspace).guarded(true);
    /// let policy = Policy::auto(shell.sandbox_status()).within(&workspace).otherwise(Decision::Defer);
    /// let agent = Agent::builder(ScriptedProvider::new()).tools(workspace.file_tools()).tool(shell).approver(policy);
    /// # Ok::<(), grump::tools::WorkspaceError>(())
    /// ```
    pub fn auto(sandbox: SandboxStatus) -> Self {
        Self { auto: Some(sandbox), ..Self::default() }.allow_read_only_commands()
    }

    /// Allows the commands that a shell runs [read-only](crate::Shell::read_only_commands), as in plan mode.
    #[must_use]
    pub fn allow_read_only_commands(mut self) -> Self {
        self.allows_read_only_commands = true;
        self
    }

    /// Allows commands that start with these whole words. A flag that is known to write or to run another program, as
    /// in `sed -i`, still asks unless it is one of the words.
    pub fn allow_command(self, words: &str) -> Result<Self, RuleError> {
        self.with_command(Strictness::Allow, words)
    }

    /// Asks about these commands even if another rule allows them. It matches as [`deny_command`](Self::deny_command) does.
    pub fn ask_command(self, words: &str) -> Result<Self, RuleError> {
        self.with_command(Strictness::Ask, words)
    }

    /// Refuses these commands, also by another path, behind a wrapper or with options in between. A command that is
    /// not fully understood is refused if these words occur anywhere in it.
    pub fn deny_command(self, words: &str) -> Result<Self, RuleError> {
        self.with_command(Strictness::Deny, words)
    }

    /// Allows a tool's calls. For a tool that runs commands, it is like allowing each program by name.
    pub fn allow_tool(self, name: &str) -> Result<Self, RuleError> {
        self.with_tool(Strictness::Allow, name)
    }

    /// Asks about a tool's calls even if another rule allows them.
    pub fn ask_tool(self, name: &str) -> Result<Self, RuleError> {
        self.with_tool(Strictness::Ask, name)
    }

    /// Refuses a tool's calls. Read-only calls reach no approver, so leave such a tool out of the agent instead.
    pub fn deny_tool(self, name: &str) -> Result<Self, RuleError> {
        self.with_tool(Strictness::Deny, name)
    }

    /// Lets allowed commands name absolute paths inside this workspace. Without it, every absolute path asks.
    #[must_use]
    pub fn within(mut self, workspace: &Workspace) -> Self {
        self.workspace = Some(workspace.clone());
        self
    }

    /// Who is asked about what the rules neither allow nor deny. By default it is refused.
    #[must_use]
    pub fn otherwise(mut self, approver: impl Approver + 'static) -> Self {
        self.otherwise = Some(Arc::new(approver));
        self
    }

    /// What the rules say, without asking anyone or touching any file.
    pub fn verdict(&self, request: &ApprovalRequest) -> Verdict {
        let command = match &request.preview {
            Preview::Command(text) => Some((text.as_str(), wrappers::analyse(text))),
            _ => None,
        };
        let has_tool_rule = |wanted| self.tools.iter().any(|(level, name)| *level == wanted && *name == request.tool);
        let caught = |level| match &command {
            _ if has_tool_rule(level) => Some(format!("`{}`", request.tool)),
            Some((text, script)) => self.catching(level, text, script).map(ToString::to_string),
            None => None,
        };
        if let Some(rule) = caught(Strictness::Deny) {
            return Verdict::Deny(format!("a rule forbids {rule}"));
        }
        let script = command.as_ref().map(|(_, script)| script);
        let concern = match caught(Strictness::Ask) {
            Some(rule) => Some(format!("a rule says to ask about {rule}")),
            None if auto::is_read_only_command(request) => {
                (!self.allows_read_only_commands).then(|| "no rule allows read-only commands".into())
            }
            None if request.effect.is_protected() => Some("it touches a protected path".into()),
            None => {
                let concern = self.concern(request, script, has_tool_rule(Strictness::Allow));
                match self.auto {
                    Some(sandbox) if concern.is_some() => auto::concern(request, script, sandbox, self.root()),
                    _ => concern,
                }
            }
        };
        concern.map_or(Verdict::Allow, Verdict::Ask)
    }

    /// Why the allow rules do not cover a request.
    fn concern(&self, request: &ApprovalRequest, script: Option<&Script>, is_tool_allowed: bool) -> Option<String> {
        let Some(script) = script else {
            return (!is_tool_allowed).then(|| format!("no rule allows `{}`", request.tool));
        };
        (script.doubt.clone())
            .or_else(|| script.commands.is_empty().then(|| "it holds no command".into()))
            .or_else(|| script.commands.iter().find_map(|command| self.uncovered(command, is_tool_allowed)))
            .or_else(|| reach::concern(script, self.workspace.as_ref()))
    }

    fn root(&self) -> &Path {
        self.workspace.as_ref().map_or(Path::new("/"), Workspace::root)
    }

    /// Whether it edits a file that other programs run by themselves, which no "always" covers.
    #[cfg(feature = "terminal")]
    pub(crate) fn edits_what_others_run(&self, request: &ApprovalRequest) -> bool {
        auto::EDITS.contains(&request.tool.as_str()) && auto::edit_concern(request, self.root()).is_some()
    }

    fn allows_some_commands(&self) -> bool {
        self.auto.is_some() || self.rules(Strictness::Allow).next().is_some()
    }

    fn rules(&self, wanted: Strictness) -> impl Iterator<Item = &CommandRule> {
        self.commands.iter().filter(move |(level, _)| *level == wanted).map(|(_, rule)| rule)
    }

    fn catching(&self, level: Strictness, text: &str, script: &Script) -> Option<&CommandRule> {
        self.rules(level).find(|rule| {
            let is_vague =
                |command: &Command| rule.is_about(command) && command.words.iter().any(|word| word.is_dynamic);
            script.commands.iter().any(|command| rule.catches(command))
                || (script.doubt.is_some() || script.commands.iter().any(is_vague)) && rule.occurs_in(text)
        })
    }

    /// Why no allow rule covers one command.
    fn uncovered(&self, command: &Command, is_tool_allowed: bool) -> Option<String> {
        if command.is_transparent {
            return None;
        }
        let lengths = self.rules(Strictness::Allow).filter(|rule| rule.starts(command)).map(|rule| rule.words.len());
        let Some(named) = lengths.max().or(is_tool_allowed.then_some(1)) else {
            let start: Vec<_> = command.words.iter().take(2).map(|word| word.text.as_str()).collect();
            return Some(format!("no rule allows `{}`", start.join(" ")));
        };
        let risky = arguments::first_risky(command, named)?;
        Some(format!("`{}` may make `{}` write or run something", risky.text, command.program()))
    }

    fn with_command(mut self, level: Strictness, words: &str) -> Result<Self, RuleError> {
        self.commands.push((level, CommandRule::parse(words)?));
        Ok(self)
    }

    fn with_tool(mut self, level: Strictness, name: &str) -> Result<Self, RuleError> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
            return Err(RuleError::ToolName { name: name.to_owned() });
        }
        self.tools.push((level, name.to_owned()));
        Ok(self)
    }
}

#[async_trait]
impl Approver for Policy {
    async fn review(&self, request: &ApprovalRequest) -> Decision {
        match (self.verdict(request), &self.otherwise) {
            (Verdict::Allow, _) => Decision::Allow,
            (Verdict::Deny(reason), _) => Decision::Deny(reason),
            (Verdict::Ask(concern), Some(approver)) => match (approver.review(request).await, &request.preview) {
                // With the cause, the model can try a form that the rules do allow.
                (Decision::Deny(reason), Preview::Command(_)) if self.allows_some_commands() => {
                    Decision::Deny(format!("{reason} (it needed approval because {concern})"))
                }
                (decision, _) => decision,
            },
            (Verdict::Ask(reason), None) => {
                Decision::Deny(format!("this needs approval, and nobody can give it: {reason}"))
            }
        }
    }

    async fn review_edit(&self, request: &ApprovalRequest) -> Decision {
        match (self.verdict(request), &self.otherwise) {
            (Verdict::Deny(reason), _) => Decision::Deny(reason),
            (Verdict::Ask(_), Some(approver)) => approver.review_edit(request).await,
            (Verdict::Allow | Verdict::Ask(_), _) => Decision::Allow,
        }
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy").field("tools", &self.tools).field("commands", &self.commands).finish_non_exhaustive()
    }
}
