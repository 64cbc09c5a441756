//! What the operating system stops a command from doing.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod logins;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod seatbelt;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod seccomp;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;

#[cfg(all(target_os = "linux", not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod seccomp {
    pub(super) fn is_supported() -> bool {
        false
    }

    pub(super) fn go_offline(_blocked: super::Blocked) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

use std::fmt;

use super::Shell;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(target_os = "macos")]
use macos as system;
pub(super) use system::Rules;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
use unsupported as system;

/// What the kernel can restrict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Support {
    writes: bool,
    /// Whether a file can be moved or linked to another folder under the rules.
    moves: bool,
    /// Whether sockets of every protocol can be blocked.
    filters: bool,
    truncation: bool,
    tcp: bool,
    udp: bool,
    signals: bool,
    sockets: bool,
}

/// What a command with no network is also kept from.
#[cfg(target_os = "linux")]
#[derive(Clone, Copy, Default)]
struct Blocked {
    unix_sockets: bool,
    truncation: bool,
    /// The mode, owner, times and attributes of files.
    metadata: bool,
}

/// What the sandbox enforces for a [`Shell`] on this machine. It displays as plain sentences.
///
/// The sandbox is Landlock and seccomp, on Linux 5.19 or later, or 5.13 with [`Shell::older_kernels`]. On macOS it is
/// `sandbox-exec`, if a probe shows that it holds. Unless it is
/// [guarded](Shell::guarded), it does not limit reading, and all of the workspace is writable, `.git` included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SandboxStatus {
    is_wanted: bool,
    network: bool,
    wants_guard: bool,
    support: Support,
}

impl SandboxStatus {
    pub(super) fn new(shell: &Shell) -> Self {
        let kernel = *system::SUPPORT;
        // With the network off, the other choice is to run nothing.
        let is_usable = kernel.writes && (kernel.moves || shell.allows_older_kernels || !shell.network);
        let support = if shell.sandbox && is_usable { kernel } else { Support::default() };
        Self { is_wanted: shell.sandbox, network: shell.network, wants_guard: shell.wants_guard, support }
    }

    /// Whether writes are kept to the allowed folders. If not, there is no sandbox at all.
    pub fn confines_writes(&self) -> bool {
        self.support.writes
    }

    /// Whether the network is off, and TCP is blocked.
    pub fn blocks_tcp(&self) -> bool {
        !self.network && (self.support.filters || self.support.tcp)
    }

    /// Whether the network is off, and UDP is blocked.
    pub fn blocks_udp(&self) -> bool {
        !self.network && (self.support.filters || self.support.udp)
    }

    /// Whether signals to outside processes, and connections to their Unix sockets, are blocked.
    pub fn isolates_processes(&self) -> bool {
        self.support.signals && self.support.sockets
    }

    /// Whether the shell is [guarded](Shell::guarded), and this machine enforces that.
    pub fn is_guarded(&self) -> bool {
        self.wants_guard && self.can_isolate()
    }

    /// Whether programs can rename and link files between folders. In the sandbox, that takes Linux 5.19.
    #[doc(hidden)]
    pub fn can_move_files(&self) -> bool {
        self.support.moves || !self.support.writes
    }

    pub(crate) fn confines_signals(&self) -> bool {
        self.support.signals
    }

    pub(super) fn can_isolate(&self) -> bool {
        self.support.writes && self.support.filters
    }
}

impl fmt::Display for SandboxStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.confines_writes() {
            let why = if self.is_wanted { system::MISSING } else { "it is turned off" };
            let result = if self.network { "can do all that you can" } else { "will not run while the network is off" };
            return write!(f, "There is no sandbox, because {why}. Commands {result}.");
        }
        f.write_str("Commands can write only in the workspace, temporary folders, package caches and added folders.")?;
        let but = if self.is_guarded() { ", except for most logins in your home folder" } else { "" };
        write!(f, " They can read all that you can{but}.")?;
        let Support { moves, filters, truncation, tcp, udp, signals, sockets, .. } = self.support;
        let network = match (self.network, tcp, udp) {
            (true, ..) if self.is_guarded() => "The network is blocked, unless a command asks for it.",
            (true, ..) => "The network is open.",
            (false, ..) if filters => "The network is blocked, for every protocol.",
            (false, true, true) => "TCP and UDP are blocked, but without seccomp other protocols are not.",
            (false, true, false) => "TCP is blocked, but without seccomp UDP and other protocols are not.",
            (false, false, _) => "This kernel cannot block the network, so no command will run while it is off.",
        };
        write!(f, " {network}")?;
        if !moves {
            f.write_str(" Before Linux 5.19, programs in the sandbox cannot rename files between folders.")?;
        }
        let gaps = [
            (truncation, "emptying other files"),
            (signals, "signalling other processes"),
            (sockets, "using other programs' Unix sockets"),
        ];
        let gaps: Vec<_> = gaps.into_iter().filter(|(is_stopped, _)| !is_stopped).map(|(_, gap)| gap).collect();
        if gaps.is_empty() { Ok(()) } else { write!(f, " This kernel does not stop {}.", gaps.join(" or ")) }
    }
}
