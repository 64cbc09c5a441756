//! The system calls that Landlock does not cover, or does not on older kernels.

use std::collections::BTreeMap;
use std::{io, thread};

use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
    apply_filter,
};

/// On x86-64, each call has a second number with this bit set.
const X32: i64 = 0x4000_0000;
/// `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`, which have these numbers on every processor.
const NEWER_METADATA_CALLS: [i64; 4] = [452, 463, 466, 469];
const METADATA_CALLS: [i64; 10] = [
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];
#[cfg(target_arch = "x86_64")]
const OLDER_METADATA_CALLS: [i64; 6] =
    [libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown, libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_METADATA_CALLS: [i64; 0] = [];

/// A call with no rules is always refused.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

pub(super) fn is_supported() -> bool {
    let trial = thread::Builder::new().spawn(|| go_offline(super::Blocked::default()));
    trial.is_ok_and(|trial| matches!(trial.join(), Ok(Ok(()))))
}

/// Takes the network from this thread and its children, and whatever else is `blocked`.
pub(super) fn go_offline(blocked: super::Blocked) -> io::Result<()> {
    let refused = refused(blocked).map_err(io::Error::other)?;
    // A ring can open sockets with no system call. Told that these calls do not exist, programs use the usual ones.
    let mut absent = Calls::from([(libc::SYS_io_uring_setup, Vec::new())]);
    if blocked.truncation {
        absent.insert(libc::SYS_openat2, Vec::new());
    }
    for (calls, error) in [(refused, libc::EACCES), (absent, libc::ENOSYS)] {
        apply_filter(&compile(calls, error).map_err(io::Error::other)?).map_err(io::Error::other)?;
    }
    Ok(())
}

fn refused(blocked: super::Blocked) -> Result<Calls, BackendError> {
    let int = |index, test, value: i32| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64);
    // Netlink only asks the kernel about this machine, as programs do to list its addresses.
    let mut is_outward = vec![int(0, Ne, libc::AF_NETLINK)?];
    if !blocked.unix_sockets {
        is_outward.push(int(0, Ne, libc::AF_UNIX)?);
    }
    let mut calls = Calls::from([
        (libc::SYS_socket, vec![SeccompRule::new(is_outward)?]),
        (libc::SYS_socketpair, vec![SeccompRule::new(vec![int(0, Ne, libc::AF_UNIX)?])?]),
    ]);
    if blocked.truncation {
        // Landlock takes opening with these flags for reading.
        let empties = |flags| {
            let mask = MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
            SeccompRule::new(vec![int(flags, mask, libc::O_RDONLY | libc::O_TRUNC)?])
        };
        calls.insert(libc::SYS_truncate, Vec::new());
        calls.insert(libc::SYS_openat, vec![empties(2)?]);
        #[cfg(target_arch = "x86_64")]
        calls.insert(libc::SYS_open, vec![empties(1)?]);
    }
    if blocked.metadata {
        let all = METADATA_CALLS.into_iter().chain(OLDER_METADATA_CALLS).chain(NEWER_METADATA_CALLS);
        calls.extend(all.map(|call| (call, Vec::new())));
        // With no path, it is `touch` on a file that it has just made.
        let has_path = SeccompCondition::new(1, SeccompCmpArgLen::Qword, Ne, 0)?;
        calls.insert(libc::SYS_utimensat, vec![SeccompRule::new(vec![has_path])?]);
    }
    Ok(calls)
}

fn compile(mut calls: Calls, error: i32) -> Result<BpfProgram, BackendError> {
    if cfg!(target_arch = "x86_64") {
        calls.extend(calls.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let processor = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(calls, SeccompAction::Allow, SeccompAction::Errno(error as u32), processor)?.try_into()
}
