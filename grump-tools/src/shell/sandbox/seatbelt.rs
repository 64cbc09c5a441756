//! A profile for macOS's `sandbox-exec`, and a trial of whether that enforces it. The last rule that matches holds.

use std::ffi::OsString;
use std::io;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Opening an application, sending it events and starting a job would each run something outside the sandbox.
const BASE: &str = r#"(version 1)
(allow default)
(deny appleevent-send job-creation lsopen user-preference-write)
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write-data (subpath "/dev/fd") (literal "/dev/dtracehelper"))
"#;
/// Names are looked up through that socket.
const ONLINE: &str = r#"(deny network-outbound (remote unix-socket))
(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))
"#;
/// Those services would use the network for it.
const OFFLINE: &str = r#"(deny network*)
(deny mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.nsurlsessiond"))
"#;
const NO_KEYCHAIN: &str = r#"(deny mach-lookup (global-name "com.apple.SecurityServer"))
"#;

/// It gets a folder that it may write in, one that it may not, a hidden file, a port and a process.
const TRIAL: &str = r#"
(: >"$0/file") && echo inside
(: >"$1/file") && echo outside
(: <"$2") && echo login
(: <>"/dev/tcp/127.0.0.1/$3") && echo network
kill -0 "$4" && echo signal
echo end"#;

pub(super) struct Profile {
    /// Links in these must have been followed.
    pub(super) writable: Vec<PathBuf>,
    /// The logins that it cannot read, if it runs unasked.
    pub(super) hidden: Option<Vec<PathBuf>>,
    pub(super) network: bool,
}

impl Profile {
    /// Paths are parameters, so that none can be read as a rule.
    pub(super) fn arguments(&self) -> Vec<OsString> {
        let mut arguments = vec!["-p".into(), self.text().into()];
        for (name, paths) in [("WRITABLE", &self.writable[..]), ("HIDDEN", self.hidden.as_deref().unwrap_or_default())]
        {
            for (number, path) in paths.iter().enumerate() {
                let mut definition = OsString::from(format!("-D{name}_{number}="));
                definition.push(path);
                arguments.push(definition);
            }
        }
        arguments.push("--".into());
        arguments
    }

    fn text(&self) -> String {
        let mut text = [BASE, if self.network { ONLINE } else { OFFLINE }].concat();
        for number in 0..self.writable.len() {
            let within = format!(r#"(subpath (param "WRITABLE_{number}"))"#);
            text += &format!("(allow file-write* {within})\n");
            text += &format!("(allow network* (local unix-socket {within}) (remote unix-socket {within}))\n");
        }
        if let Some(hidden) = &self.hidden {
            text += NO_KEYCHAIN;
            for number in 0..hidden.len() {
                text += &format!("(deny file-read-data (subpath (param \"HIDDEN_{number}\")))\n");
            }
        }
        text
    }
}

/// Whether `program` runs a command, and stops all that it should and no more.
pub(super) fn probe(program: &Path) -> io::Result<bool> {
    let (inside, outside) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (writable, other) = (inside.path().canonicalize()?, outside.path().canonicalize()?);
    let login = other.join("login");
    std::fs::write(&login, "")?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let numbers = [listener.local_addr()?.port().into(), std::process::id()].map(|number| number.to_string());
    let succeeded = |network: bool, hidden: Option<Vec<PathBuf>>| {
        let profile = Profile { writable: vec![writable.clone()], hidden, network };
        let mut trial = Command::new(program);
        trial
            .args(profile.arguments())
            .args(["/bin/bash", "-c", TRIAL])
            .args([&writable, &other, &login])
            .args(&numbers);
        trial.env_clear().stdin(Stdio::null()).output().map(|output| output.stdout)
    };
    Ok(succeeded(true, None)? == b"inside\nlogin\nnetwork\nend\n"
        && succeeded(false, Some(vec![login.clone()]))? == b"inside\nend\n")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_guarded_profile_denies_first_and_holds_no_path() {
        let odd = r#"/Users/a/") (allow default) (""#;
        let profile =
            Profile { writable: vec![odd.into()], hidden: Some(vec!["/Users/a/.ssh".into()]), network: false };
        let expected = r#"(version 1)
(allow default)
(deny appleevent-send job-creation lsopen user-preference-write)
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write-data (subpath "/dev/fd") (literal "/dev/dtracehelper"))
(deny network*)
(deny mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.nsurlsessiond"))
(allow file-write* (subpath (param "WRITABLE_0")))
(allow network* (local unix-socket (subpath (param "WRITABLE_0"))) (remote unix-socket (subpath (param "WRITABLE_0"))))
(deny mach-lookup (global-name "com.apple.SecurityServer"))
(deny file-read-data (subpath (param "HIDDEN_0")))
"#;
        assert_eq!(
            profile.arguments(),
            ["-p", expected, &format!("-DWRITABLE_0={odd}"), "-DHIDDEN_0=/Users/a/.ssh", "--"]
        );
    }

    #[test]
    fn with_the_network_only_other_programs_sockets_are_denied() {
        let text = Profile { writable: Vec::new(), hidden: None, network: true }.text();
        assert!(text.contains("(deny network-outbound (remote unix-socket))") && !text.contains("(deny network*)"));
        assert!(!text.contains("SecurityServer"));
    }

    #[test]
    fn a_program_that_confines_nothing_or_runs_nothing_fails_the_probe() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let (program, log) = (folder.path().join("stand-in"), folder.path().join("log"));
        let unconfined =
            format!(r#"until [ "$1" = -- ]; do shift; done; shift; "$@" | /usr/bin/tee '{}'"#, log.display());
        for script in [&unconfined, "exit 71"] {
            std::fs::write(&program, format!("#!/bin/sh\n{script}\n"))?;
            std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755))?;
            assert!(!probe(&program)?);
        }
        assert_eq!(std::fs::read_to_string(log)?, "inside\noutside\nlogin\nnetwork\nsignal\nend\n");
        Ok(())
    }
}
