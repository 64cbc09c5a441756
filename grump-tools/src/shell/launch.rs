//! Starting a command under its rules.

use std::ffi::OsString;
use std::io;

use grump_core::CancelToken;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::runtime::Handle;

use super::access::{Access, Level};
use super::git_watch::GitWatch;
use super::sandbox::Rules;
use super::{Shell, ShellError, caches, interpreter};
use crate::process::Group;

/// The group is first, so that it has ended when the rest is dropped.
pub(super) struct Launched {
    pub(super) group: Group,
    pub(super) aftercare: Aftercare,
}

/// What must be checked or removed once a command has ended. Dropping it does that too.
#[derive(Default)]
pub(super) struct Aftercare {
    watches: Vec<GitWatch>,
    /// The only folder that a read-only command can write in.
    scratch: Option<TempDir>,
}

impl Aftercare {
    /// Gives notes on what was taken back. A cancelled call gets no time to wait for another thread.
    pub(super) async fn finish(mut self, cancel: &CancelToken) -> Vec<String> {
        if cancel.is_cancelled() || self.watches.is_empty() && self.scratch.is_none() {
            return self.take_back();
        }
        tokio::task::spawn_blocking(move || self.take_back()).await.unwrap_or_default()
    }

    pub(super) fn is_watching(&self) -> bool {
        !self.watches.is_empty()
    }

    pub(super) fn take_back(&mut self) -> Vec<String> {
        self.watches.iter_mut().flat_map(GitWatch::take_back).collect()
    }
}

impl Shell {
    /// Setting up reads folders and files, so it is done off the runtime's threads.
    pub(super) async fn launch(&self, script: &str, access: Access) -> Result<Launched, ShellError> {
        let runtime = Handle::try_current().map_err(|error| self.failure(io::Error::other(error)))?;
        let (shell, script) = (self.clone(), script.to_owned());
        let launched = runtime.spawn_blocking(move || shell.spawn(&script, access)).await;
        launched.map_err(|error| self.failure(error.into()))?
    }

    fn spawn(&self, script: &str, access: Access) -> Result<Launched, ShellError> {
        let aftercare = self.aftercare(access).map_err(|cause| ShellError::Sandbox { cause })?;
        let group = if self.sandbox_status().confines_writes() {
            let scratch = aftercare.scratch.as_ref().map(TempDir::path);
            let rules = Rules::new(&self.folders.places(access, scratch), access)?;
            let command = self.command(script, rules.wrapper(), access, &aftercare);
            command.and_then(|command| Group::spawn_with(command, |mut command| rules.confine(|| command.spawn())))
        } else {
            self.command(script, Vec::new(), access, &aftercare).and_then(Group::spawn)
        };
        Ok(Launched { group: group.map_err(|source| self.failure(source))?, aftercare })
    }

    fn aftercare(&self, access: Access) -> io::Result<Aftercare> {
        let mut aftercare = Aftercare::default();
        match access.level {
            Level::Usual => {}
            Level::Guarded => aftercare.watches.push(GitWatch::new(self.workspace.root(), ".git")?),
            Level::ReadOnly => aftercare.scratch = Some(tempfile::tempdir()?),
        }
        if let Some(folder) = self.folders.git_for(access).filter(|_| self.sandbox_status().confines_writes()) {
            aftercare.watches.push(GitWatch::new(folder, ".")?);
        }
        Ok(aftercare)
    }

    fn command(
        &self,
        script: &str,
        wrapper: Vec<OsString>,
        access: Access,
        aftercare: &Aftercare,
    ) -> io::Result<Command> {
        let mut command = interpreter::command(script, wrapper)?;
        command.current_dir(self.workspace.root());
        // These would make a command do something other than what was approved.
        command.env_remove("BASH_ENV").env_remove("CDPATH");
        command.env("PWD", self.workspace.root()).env("NO_COLOR", "1");
        if self.has_background {
            // Python would keep a server's output to itself, since it goes to a pipe.
            command.env("PYTHONUNBUFFERED", "1");
        }
        if let Some(cache) = self.folders.own_cache().filter(|_| self.sandbox_status().confines_writes()) {
            command.envs(caches::variables(cache, access.network));
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(scratch) = aftercare.scratch.as_ref().map(TempDir::path) {
            command.env("TMPDIR", scratch).env("GIT_OPTIONAL_LOCKS", "0").envs(caches::build_variables(scratch));
        }
        Ok(command)
    }

    pub(super) fn failure(&self, cause: io::Error) -> ShellError {
        ShellError::Io { folder: self.workspace.root().to_owned(), cause }
    }
}
