//! A system with no sandbox.

use std::ffi::OsString;
use std::io;
use std::sync::LazyLock;

use super::Support;
use crate::ShellError;
use crate::shell::access::Access;
use crate::shell::folders::Places;

pub(super) const MISSING: &str = "grump has one only for Linux and macOS";

pub(super) static SUPPORT: LazyLock<Support> = LazyLock::new(Support::default);

pub(in crate::shell) enum Rules {}

impl Rules {
    pub(in crate::shell) fn new(_places: &Places, _access: Access) -> Result<Self, ShellError> {
        Err(ShellError::Sandbox { cause: io::ErrorKind::Unsupported.into() })
    }

    pub(in crate::shell) fn wrapper(&self) -> Vec<OsString> {
        match *self {}
    }

    pub(in crate::shell) fn confine<T>(self, _spawn: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match self {}
    }
}
