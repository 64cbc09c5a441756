//! Describing a server.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use grump_core::{Question, mask_secrets};

use super::launch::{self, Move};
use super::questions::User;
use super::{McpError, OAuth, names, url};

/// Shorter values of variables are settings like `1` or `debug`, and hiding them would garble messages.
const SHORTEST_SECRET_VARIABLE: usize = 8;

#[derive(Clone)]
pub(super) enum Target {
    Command { program: OsString, args: Vec<OsString> },
    Http(String),
}

/// How to start or reach an MCP server. See the [module](super) for an example.
///
/// `Debug` shows only the label, the program or the host. Errors hide the values of headers, those of variables
/// (from 8 bytes up), and a URL's password and query.
#[derive(Clone)]
#[must_use]
pub struct McpServer {
    pub(super) target: Target,
    pub(super) name: Option<String>,
    pub(super) env: BTreeMap<OsString, OsString>,
    pub(super) current_dir: Option<PathBuf>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) timeout: Duration,
    pub(super) read_only: BTreeSet<String>,
    pub(super) attaches_files: bool,
    pub(super) moved: Option<Move>,
    pub(super) user: Option<Arc<User>>,
    pub(super) oauth: Option<OAuth>,
}

// The first release had these, so programs may rely on them.
impl std::panic::UnwindSafe for McpServer {}
impl std::panic::RefUnwindSafe for McpServer {}

impl McpServer {
    /// A program that speaks MCP on its standard input and output. It inherits no provider's key.
    pub fn command(program: impl Into<OsString>, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::new(Target::Command { program: program.into(), args: args.into_iter().map(Into::into).collect() })
    }

    /// A server that speaks streamable HTTP. Redirects are not followed.
    pub fn http(url: impl Into<String>) -> Self {
        Self::new(Target::Http(url.into()))
    }

    /// An `http` or `https` URL, or else a command line. That is split into words as a POSIX shell would, but no
    /// shell runs, so `$HOME`, `~` and `|` are plain text. On Windows, so is a backslash.
    ///
    /// ```
    /// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
    /// use grump::tools::mcp::McpServer;
    ///
    /// assert!(McpServer::parse("notes-server --folder 'My Notes'").is_ok());
    /// assert!(McpServer::parse("notes-server --folder 'My Notes").is_err());
    /// ```
    pub fn parse(text: &str) -> Result<Self, McpError> {
        let text = text.trim();
        let invalid = |reason: &str| McpError::Invalid(reason.to_owned());
        if text.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic())) {
            return url::parse(text).map(|_| Self::http(text));
        }
        let words = launch::split(text, cfg!(windows))
            .ok_or_else(|| invalid("its command has an open quote or ends in a backslash"))?;
        let (program, args) = words.split_first().ok_or_else(|| invalid("give a command or a URL"))?;
        if program.split_once('=').is_some_and(|(name, _)| !name.contains(['/', '\\'])) {
            return Err(invalid("no shell runs its command; to set a variable, write `env NAME=value program`"));
        }
        Ok(Self::command(program, args))
    }

    /// Its URL, unless it is a command.
    pub fn url(&self) -> Option<&str> {
        match &self.target {
            Target::Http(url) => Some(url),
            Target::Command { .. } => None,
        }
    }

    fn new(target: Target) -> Self {
        Self {
            target,
            name: None,
            env: BTreeMap::new(),
            current_dir: None,
            headers: Vec::new(),
            timeout: Duration::from_secs(120),
            read_only: BTreeSet::new(),
            attaches_files: false,
            moved: None,
            user: None,
            oauth: None,
        }
    }

    /// The label that starts its tools' names: a letter, then up to 31 letters, digits, `-` and single inner `_`.
    /// The default is the name that the server reports, shortened.
    pub fn name(mut self, label: impl Into<String>) -> Self {
        self.name = Some(label.into());
        self
    }

    /// Gives the model the PDFs and audio in the server's results. Otherwise it is told that they were left out.
    pub fn attach_files(mut self) -> Self {
        self.attaches_files = true;
        self
    }

    /// Sets a variable for a command.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// The folder in which a command runs.
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.current_dir = Some(folder.into());
        self
    }

    /// Starts a command in `workspace`, though it was written in another folder. It does nothing for a URL.
    ///
    /// Paths in the command, such as `./server` or `server.py`, still name what they name in `written_in`. The command
    /// starts there instead if a plain word of it names something there, or if it ends at once in `workspace`, as
    /// `npm run server` would.
    pub fn start_in(mut self, workspace: impl Into<PathBuf>, written_in: impl Into<PathBuf>) -> Self {
        self.moved = Some(Move { to: workspace.into(), from: written_in.into() });
        self
    }

    /// Sets a header on every request to an HTTP server.
    pub fn header(mut self, name: impl Into<String>, value: impl AsRef<str>) -> Self {
        self.headers.push((name.into(), value.as_ref().trim().to_owned()));
        self
    }

    /// Sets the header `Authorization: Bearer {token}`.
    pub fn bearer_token(self, token: impl AsRef<str>) -> Self {
        self.header("authorization", format!("Bearer {}", token.as_ref().trim()))
    }

    /// Signs in when an HTTP server asks for that. The URL must be `https`, or on this machine.
    pub fn oauth(mut self, oauth: OAuth) -> Self {
        self.oauth = Some(oauth);
        self
    }

    /// Lets the server ask the user things during a call. `answer` gets one question at a time, and gives nothing for
    /// an empty answer or if nobody is there.
    ///
    /// The first question names the server and asks whether to go on. One follows for each field of its form. They
    /// hold the server's text, so escape them before you display them.
    pub fn ask_user<F, Fut>(mut self, answer: F) -> Self
    where
        F: Fn(Question) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Option<String>> + Send + 'static,
    {
        self.user = Some(Arc::new(User::new(move |question| answer(question).boxed())));
        self
    }

    /// The time allowed for starting, for listing the tools, and for each call. The default is two minutes.
    ///
    /// In a call's first hour, each report of progress starts the time again. Waiting for the user does not count.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Declares that these tools change nothing, so they need no approval. Use the server's own names for them.
    pub fn read_only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.read_only.extend(tools.into_iter().map(Into::into));
        self
    }

    pub(super) fn check(&self) -> Result<(), McpError> {
        let fault = match (&self.name, &self.target) {
            (Some(name), _) if !names::is_label(name) => format!(
                "the name {name:?} is not allowed; use a letter, then up to 31 letters, digits, - and single inner _"
            ),
            (_, Target::Command { .. }) if !self.headers.is_empty() => "a command takes no headers; use `env`".into(),
            (_, Target::Command { .. }) if self.oauth.is_some() => "a command takes no OAuth; use `env`".into(),
            _ if self.oauth.is_some()
                && self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) =>
            {
                "give it a token or OAuth, not both".into()
            }
            (_, Target::Http(_)) if !self.env.is_empty() || self.current_dir.is_some() => {
                "a URL takes no variables or folder; use `header`".into()
            }
            _ => return Ok(()),
        };
        Err(McpError::Invalid(fault))
    }

    pub(super) fn identity(&self) -> String {
        match &self.target {
            Target::Command { program, args } => {
                let folder = self.current_dir.iter().map(|folder| folder.as_os_str());
                let words = [program].into_iter().chain(args).map(OsString::as_os_str).chain(folder);
                words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join("\0")
            }
            Target::Http(url) => url.clone(),
        }
    }

    /// What messages call the server. Arguments and a URL's path may hold secrets too.
    pub(super) fn shown(&self) -> String {
        match (&self.name, &self.target) {
            (Some(name), _) => name.clone(),
            (None, Target::Command { program, .. }) => program.to_string_lossy().into_owned(),
            (None, Target::Http(url)) => {
                url::parse(url).map_or_else(|_| "invalid URL".into(), |url| url.origin().ascii_serialization())
            }
        }
    }

    /// What must not be shown, longest first, in each form that an error may quote.
    fn secrets(&self) -> Vec<String> {
        let variables = self.env.values().filter(|value| value.len() >= SHORTEST_SECRET_VARIABLE);
        let mut secrets: Vec<String> = variables.map(|value| value.to_string_lossy().into_owned()).collect();
        for (_, value) in &self.headers {
            secrets.push(value.clone());
            if let Some((_, token)) = value.split_once(' ') {
                secrets.push(token.to_owned());
            }
        }
        if let Target::Http(url) = &self.target
            && let Ok(url) = url::parse(url)
        {
            secrets.extend(url::secrets(&url));
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }

    /// Text from the server or the network, without this server's secrets or a terminal's control characters.
    pub(super) fn scrub(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self.secrets() {
            text = text.replace(&secret, "[hidden]");
        }
        text.retain(|c| !c.is_control() || matches!(c, '\n' | '\t'));
        text
    }

    pub(super) fn failure(&self, reason: &str) -> McpError {
        McpError::Connect { server: self.shown(), reason: self.explain(reason) }
    }

    /// A reason for a failure, fit to be shown.
    pub(super) fn explain(&self, reason: &str) -> String {
        mask_secrets(&crate::clip::clip(self.scrub(reason).as_bytes(), 3000)).to_string()
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("McpServer").field(&self.shown()).finish_non_exhaustive()
    }
}
