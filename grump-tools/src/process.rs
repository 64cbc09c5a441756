//! Child processes that get no keys, wait for nobody and do not outlive us.

use std::ffi::{OsStr, OsString};
use std::io;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use grump_core::CancelToken;
use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

/// How long a process gets to remove its lock files, and how long one that left the session may hold the pipes.
const GRACE: Duration = Duration::from_millis(250);

const UNATTENDED: [(&str, &[&str]); 7] = [
    ("true", &["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "HGEDITOR", "SVN_EDITOR", "KUBE_EDITOR"]),
    ("cat", &["PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "SYSTEMD_PAGER", "PSQL_PAGER", "AWS_PAGER"]),
    ("false", &["GIT_ASKPASS", "SSH_ASKPASS", "SUDO_ASKPASS"]),
    ("never", &["SSH_ASKPASS_REQUIRE", "GCM_INTERACTIVE"]),
    ("0", &["GIT_TERMINAL_PROMPT"]),
    ("dumb", &["TERM"]),
    ("noninteractive", &["DEBIAN_FRONTEND"]),
];
const SECRET_WORDS: [&str; 8] = ["PASS", "PAT", "AUTH", "DSN", "JWT", "COOKIE", "WEBHOOK", "HEADERS"];
const SECRET_ENDINGS: [&str; 8] = ["KEY", "KEYS", "TOKEN", "BEARER", "PASSWD", "PASSPHRASE", "CREDS", "AUTHORIZATION"];
const SECRET_PARTS: [&str; 5] = ["SECRET", "PASSWORD", "CREDENTIAL", "_PWD", "CONNECTION_STRING"];
const SECRET_VALUES: [&str; 4] = ["PASSWORD=", "AUTHORIZATION:", "PRIVATE KEY-----", "SK-ANT-"];

/// A command with our environment less its secrets, no prompts, empty input and piped output.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in secret_variables() {
        // Git stops if one of the settings that it counts is missing.
        if name.to_string_lossy().to_ascii_uppercase().starts_with("GIT_CONFIG_") {
            command.env_remove("GIT_CONFIG_COUNT");
        }
        command.env_remove(name);
    }
    for (value, names) in UNATTENDED {
        command.envs(names.iter().map(|name| (name, value)));
    }
    command.env_remove("GPG_TTY").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The names of our variables that a child does not get.
pub(crate) fn secret_variables() -> impl Iterator<Item = OsString> {
    let upper = |text: &OsStr| text.to_string_lossy().to_ascii_uppercase();
    let is_secret =
        move |(name, value): &(OsString, OsString)| is_secret_name(&upper(name)) || is_secret_value(&upper(value));
    std::env::vars_os().filter(is_secret).map(|(name, _)| name)
}

fn is_secret_name(name: &str) -> bool {
    let is_secret_word =
        |word: &str| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    if name == "SSH_AUTH_SOCK" || name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    name == "GRUMP_STORE"
        || SECRET_PARTS.iter().any(|part| name.contains(part))
        || name.split(|letter: char| !letter.is_ascii_alphabetic()).any(is_secret_word)
}

fn is_secret_value(value: &str) -> bool {
    let has_login = |(before, after): (&str, &str)| {
        let login = after.split(['/', ' ']).next().and_then(|authority| authority.rsplit_once('@'));
        // Over HTTP, a lone user name is usually a token.
        login.is_some_and(|(login, _)| login.contains(':') || before.ends_with("HTTP") || before.ends_with("HTTPS"))
    };
    SECRET_VALUES.iter().any(|mark| value.contains(mark))
        || value.split("://").zip(value.split("://").skip(1)).any(has_login)
}

/// Which pipe some output came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pipe {
    Stdout,
    Stderr,
}

/// Why [`Group::drain`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
}

/// A child in a session of its own, and all that it starts. Dropping this ends them.
#[derive(Debug)]
pub(crate) struct Group {
    /// Take its pipes from here to talk to it.
    pub(crate) child: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    session: Option<session::Session>,
}

impl Group {
    /// Needs a Tokio runtime with I/O and time enabled.
    pub(crate) fn spawn(command: Command) -> io::Result<Self> {
        Self::spawn_with(command, |mut command| command.spawn())
    }

    /// Leaves the spawning itself to `spawn`, which may confine it.
    pub(crate) fn spawn_with(
        command: Command,
        spawn: impl FnOnce(CommandWrap) -> io::Result<Box<dyn ChildWrapper>>,
    ) -> io::Result<Self> {
        tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
        let mut command = CommandWrap::from(command);
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessSession);
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let child = spawn(command)?;
        Ok(Self {
            #[cfg(unix)]
            session: child.id().and_then(session::Session::watch),
            child,
        })
    }

    /// The pipes that were asked for and are not yet taken.
    pub(crate) fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.child.stdin().take(), self.child.stdout().take(), self.child.stderr().take())
    }

    /// Hands output to `sink` until the child exits, time is up or `cancel` fires, and then ends the group.
    ///
    /// A cancel needs only one poll, which is all that a cancelled tool gets.
    pub(crate) async fn drain(
        self,
        limit: Duration,
        cancel: &CancelToken,
        sink: impl FnMut(Pipe, &[u8]),
    ) -> io::Result<Ending> {
        self.drain_until(sleep(limit), GRACE, cancel, sink).await
    }

    /// The same, where time is up when `time_up` ends, and the group then has `grace` to end by itself.
    pub(crate) async fn drain_until(
        mut self,
        time_up: impl Future<Output = ()>,
        grace: Duration,
        cancel: &CancelToken,
        sink: impl FnMut(Pipe, &[u8]),
    ) -> io::Result<Ending> {
        let (_, stdout, stderr) = self.take_pipes();
        let mut reading = pin!(read_both(stdout, stderr, sink));
        let mut time_up = pin!(time_up);
        let mut is_open = true;
        let ending = loop {
            tokio::select! {
                biased;
                () = cancel.cancelled() => return Ok(Ending::Cancelled),
                // The wrapper's own `wait` would wait for the whole group.
                status = self.child.inner_mut().wait() => break Ending::Exited(status?),
                () = &mut time_up => break Ending::TimedOut,
                () = &mut reading, if is_open => is_open = false,
            }
        };
        match ending {
            #[cfg(unix)]
            Ending::TimedOut => {
                if let Some(session) = &self.session {
                    session.ask_to_end();
                }
            }
            _ => self.end_off_runtime(cancel).await,
        }
        if is_open {
            tokio::select! {
                biased;
                _ = timeout(grace, reading) => {}
                () = cancel.cancelled() => {}
            }
        }
        self.end_off_runtime(cancel).await;
        Ok(ending)
    }

    /// Ending reads all of `/proc`. A cancelled or dropped call does that at once, since our process may be about to exit.
    #[cfg_attr(not(unix), expect(unused_variables))]
    async fn end_off_runtime(&mut self, cancel: &CancelToken) {
        #[cfg(unix)]
        if let Some(session) = self.session.take_if(|_| !cancel.is_cancelled()) {
            let _ = tokio::task::spawn_blocking(move || drop(session)).await;
        }
        self.end();
    }

    fn end(&mut self) {
        #[cfg(unix)]
        drop(self.session.take());
        #[cfg(not(unix))]
        let _ = self.child.start_kill();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}

async fn read_both(mut out: Option<ChildStdout>, mut err: Option<ChildStderr>, mut sink: impl FnMut(Pipe, &[u8])) {
    let mut out_buffer = vec![0; 1 << 16];
    let mut err_buffer = vec![0; 1 << 16];
    while out.is_some() || err.is_some() {
        tokio::select! {
            count = read(&mut out, &mut out_buffer), if out.is_some() => sink(Pipe::Stdout, &out_buffer[..count]),
            count = read(&mut err, &mut err_buffer), if err.is_some() => sink(Pipe::Stderr, &err_buffer[..count]),
        }
    }
}

/// Closes the pipe at its end.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, buffer: &mut [u8]) -> usize {
    let Some(open) = pipe else { return 0 };
    let count = open.read(buffer).await.unwrap_or(0);
    pipe.take_if(|_| count == 0);
    count
}

#[cfg(unix)]
mod session {
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::process::{Child, Command};

    /// Its input ends only when our process does, however that happens.
    const WATCHDOG: &str = r#"read -r line; kill -s KILL -- "-$0"; pkill -KILL -s "$0""#;

    /// Kills the session's processes when it is dropped, or when our process dies.
    #[derive(Debug)]
    pub(super) struct Session {
        leader: Pid,
        _watchdog: Option<Child>,
    }

    impl Session {
        pub(super) fn watch(leader: u32) -> Option<Self> {
            let mut watchdog = Command::new("/bin/sh");
            watchdog.args(["-c", WATCHDOG, &leader.to_string()]).env_clear().process_group(0).kill_on_drop(true);
            watchdog.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            Some(Self { leader: Pid::from_raw(leader.try_into().ok()?)?, _watchdog: watchdog.spawn().ok() })
        }

        pub(super) fn ask_to_end(&self) {
            let _ = kill_process_group(self.leader, Signal::TERM);
        }

        /// `timeout` and `set -m` start further groups in the session. Only Linux lists them this way.
        fn groups(&self) -> impl Iterator<Item = Pid> {
            std::fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| {
                let id: u32 = entry.ok()?.file_name().to_str()?.parse().ok()?;
                let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
                let stat = String::from_utf8_lossy(&stat);
                let mut ids = stat.rsplit_once(") ")?.1.split(' ').skip(2).map(|id| id.parse::<i32>().ok());
                let group = ids.next()??;
                let session = ids.next()??;
                (session == self.leader.as_raw_pid()).then(|| Pid::from_raw(group))?
            })
        }
    }

    impl Drop for Session {
        fn drop(&mut self) {
            for group in std::iter::once(self.leader).chain(self.groups()) {
                let _ = kill_process_group(group, Signal::KILL);
            }
        }
    }
}
