//! The sandbox on Landlock.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{io, thread};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::{Blocked, Support, logins, seccomp};
use crate::ShellError;
use crate::shell::access::{Access as CommandAccess, Level};
use crate::shell::folders::Places;

const NEWEST: ABI = ABI::V10;

/// With these, root could read our environment or get round the rules.
const DROPPED: CapabilitySet = CapabilitySet::SYS_ADMIN
    .union(CapabilitySet::PERFMON)
    .union(CapabilitySet::BPF)
    .union(CapabilitySet::SYS_MODULE)
    .union(CapabilitySet::SYS_RAWIO)
    .union(CapabilitySet::SYS_BOOT)
    .union(CapabilitySet::NET_ADMIN)
    .union(CapabilitySet::NET_RAW);

pub(super) const MISSING: &str = "this system has no Landlock, or too old a one";

pub(super) static SUPPORT: LazyLock<Support> = LazyLock::new(|| {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    Support {
        writes: strict().handle_access(AccessFs::WriteFile).is_ok(),
        moves: strict().handle_access(AccessFs::Refer).is_ok(),
        filters: seccomp::is_supported(),
        truncation: strict().handle_access(AccessFs::Truncate).is_ok(),
        tcp: strict().handle_access(AccessNet::ConnectTcp).is_ok(),
        udp: strict().handle_access(AccessNet::ConnectSendUdp).is_ok(),
        signals: strict().scope(Scope::Signal).is_ok(),
        sockets: strict().handle_access(AccessFs::ResolveUnix).is_ok(),
    }
});

/// The rules for one command.
pub(in crate::shell) struct Rules {
    ruleset: RulesetCreated,
    /// With no network, what else is blocked.
    offline: Option<Blocked>,
}

impl Rules {
    pub(in crate::shell) fn new(places: &Places, access: CommandAccess) -> Result<Self, ShellError> {
        let mut writable = Vec::new();
        for folder in &places.required {
            writable.push(open(folder).map_err(|cause| ShellError::Folder { folder: folder.clone(), cause })?);
        }
        writable.extend(places.optional.iter().filter_map(|path| open(path).ok()));
        let is_isolated = access.level != Level::Usual;
        let hidden = is_isolated.then(logins::find).filter(|logins| !logins.is_empty());
        let readable = hidden.map(|logins| around(Path::new("/"), &logins));
        let ruleset = ruleset(writable, readable, access.network);
        let ruleset = ruleset.map_err(|error| ShellError::Sandbox { cause: io::Error::other(error) })?;
        let blocked = Blocked {
            unix_sockets: is_isolated && !SUPPORT.sockets,
            truncation: is_isolated && !SUPPORT.truncation,
            metadata: access.level == Level::ReadOnly,
        };
        Ok(Self { ruleset, offline: (!access.network && SUPPORT.filters).then_some(blocked) })
    }

    /// No other program is needed.
    pub(in crate::shell) fn wrapper(&self) -> Vec<OsString> {
        Vec::new()
    }

    /// Runs `spawn` on a short-lived thread that is under the rules, so that its child is too and we are not.
    pub(in crate::shell) fn confine<T: Send>(self, spawn: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let runtime = tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
        let confined = || {
            let _runtime = runtime.enter();
            let mut held = capabilities(None)?;
            if held.permitted.intersects(DROPPED) {
                held.effective -= DROPPED;
                held.permitted -= DROPPED;
                set_capabilities(None, held)?;
            }
            if let Some(blocked) = self.offline {
                seccomp::go_offline(blocked)?;
            }
            match self.ruleset.restrict_self().map_err(io::Error::other)?.ruleset {
                RulesetStatus::NotEnforced => Err(io::Error::other("the kernel did not enforce the sandbox")),
                _ => spawn(),
            }
        };
        thread::scope(|scope| {
            let ended = thread::Builder::new().spawn_scoped(scope, confined)?.join();
            ended.map_err(|_| io::Error::other("the thread that starts commands panicked"))?
        })
    }
}

fn open(path: &Path) -> io::Result<File> {
    Ok(openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into())
}

/// What the kernel lacks is left out, and `SUPPORT` says what that is.
fn ruleset(writable: Vec<File>, readable: Option<Vec<PathBuf>>, network: bool) -> Result<RulesetCreated, RulesetError> {
    let mut handled = AccessFs::from_write(NEWEST);
    handled.set(AccessFs::ReadFile, readable.is_some());
    let mut ruleset = Ruleset::default().handle_access(handled)?.scope(Scope::from_all(NEWEST))?;
    if !network {
        ruleset = ruleset.handle_access(AccessNet::from_all(NEWEST))?;
    }
    // A new device file in an allowed folder would be a way to write to a whole disk.
    let allowed = handled & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut ruleset = ruleset.create()?;
    for place in writable {
        ruleset = ruleset.add_rule(PathBeneath::new(place, allowed))?;
    }
    // Links are left out. What they lead to has a rule of its own.
    for place in readable.iter().flatten().filter_map(|path| open(path).ok()) {
        ruleset = ruleset.add_rule(PathBeneath::new(place, AccessFs::ReadFile))?;
    }
    Ok(ruleset)
}

/// Files and folders that together hold all of `path` but the logins, since Landlock can only allow.
fn around(path: &Path, logins: &[PathBuf]) -> Vec<PathBuf> {
    if logins.iter().any(|login| login == path) {
        return Vec::new();
    }
    // A folder on the way may be one that can be passed through, but not listed.
    let on_the_way = logins.iter().filter_map(|login| login.ancestors().find(|part| part.parent() == Some(path)));
    let mut children: Vec<_> = on_the_way.map(Path::to_owned).collect();
    if children.is_empty() {
        return vec![path.to_owned()];
    }
    children.extend(std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
    children.sort();
    children.dedup();
    children.iter().flat_map(|child| around(child, logins)).collect()
}
