//! The sandbox on `sandbox-exec`.

use std::ffi::OsString;
use std::io;
use std::sync::LazyLock;

use super::seatbelt::{self, Profile};
use super::{Support, logins};
use crate::ShellError;
use crate::shell::access::{Access, Level};
use crate::shell::folders::Places;

/// Never one that `PATH` leads to.
const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub(super) const MISSING: &str = "sandbox-exec did not confine a trial command, as happens inside another sandbox";

pub(super) static SUPPORT: LazyLock<Support> = LazyLock::new(|| {
    let holds = seatbelt::probe(PROGRAM.as_ref()).unwrap_or(false);
    Support {
        writes: holds,
        moves: holds,
        filters: holds,
        truncation: holds,
        tcp: holds,
        udp: holds,
        signals: holds,
        sockets: holds,
    }
});

/// The rules for one command.
pub(in crate::shell) struct Rules(Profile);

impl Rules {
    pub(in crate::shell) fn new(places: &Places, access: Access) -> Result<Self, ShellError> {
        for folder in &places.required {
            folder.metadata().map_err(|cause| ShellError::Folder { folder: folder.clone(), cause })?;
        }
        let writable = [&places.required[..], &places.optional].concat();
        let hidden = (access.level != Level::Usual).then(logins::find);
        Ok(Self(Profile { writable, hidden, network: access.network }))
    }

    /// The program that puts a command under these rules, with its arguments.
    pub(in crate::shell) fn wrapper(&self) -> Vec<OsString> {
        [PROGRAM.into()].into_iter().chain(self.0.arguments()).collect()
    }

    pub(in crate::shell) fn confine<T>(self, spawn: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        spawn()
    }
}
