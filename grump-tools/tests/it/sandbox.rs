mod auto;
mod caches;
mod git;
mod read_only;

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use grump_tools::{Shell, ShellError};
use serde_json::json;

use crate::shell::{call, host, hosted_shell};
use crate::support::{Project, RUNTIME, assert_refused};

/// The project's outer folder is then outside, though it is in the system's temporary folder.
fn shell(project: &Project) -> Shell {
    let temporary = project.outer.path().join("tmp");
    fs::create_dir_all(&temporary).unwrap();
    Shell::new(&project.workspace).temp_folder(temporary).env("LC_ALL", "C")
}

/// A test that cannot run here must not pass.
fn needs(is_enforced: bool, shell: &Shell) {
    assert!(is_enforced, "this test cannot run here: {}", shell.sandbox_status());
}

fn run(shell: &Shell, command: &str) -> Result<String, String> {
    call(shell, json!({"command": command}))
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn a_write_outside_the_allowed_folders_fails() {
    let project = Project::with("mine", "mine");
    let (shell, outer) = (shell(&project), project.outer.path());
    needs(shell.sandbox_status().confines_writes(), &shell);
    fs::write(outer.join("theirs"), "theirs").unwrap();
    for command in [
        "echo x > ../new",
        "echo x > ../theirs",
        "echo x >> ../theirs",
        "rm ../theirs",
        "mkdir ../new",
        "mkfifo ../new",
        "ln -s ws ../new",
        "mv mine ../new",
        "mv ../theirs taken",
        "ln -s ../theirs link && echo x > link",
        "ln ../theirs hard && echo x > hard",
        "sh -c 'setsid -w touch ../new'",
    ] {
        assert!(run(&shell, command).is_err(), "{command}");
        assert_eq!(fs::read_to_string(outer.join("theirs")).unwrap(), "theirs", "{command}");
        assert!(fs::symlink_metadata(outer.join("new")).is_err(), "{command}");
    }
    assert_refused(run(&shell, "touch ../new"), "The sandbox blocks writes");
    assert_eq!(run(&shell, "cat ../theirs").unwrap(), "theirs");
    fs::write(outer.join("new"), "the host is not confined").unwrap();
}

#[test]
fn the_workspace_temporary_folders_devices_and_added_folders_are_writable() {
    let project = Project::new();
    let added = project.outer.path().join("added");
    fs::create_dir(&added).unwrap();
    symlink(&added, project.outer.path().join("alias")).unwrap();
    let shell = shell(&project).writable(project.outer.path().join("alias"));
    run(&shell, "set -e; mkdir a; echo x > a/f; ln a/f g; mv g $(mktemp); mv a/f ../added; ls >/dev/null").unwrap();
    assert!(added.join("f").exists());
    run(&Shell::new(&project.workspace), "touch ../in-the-temporary-folder").unwrap();
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn an_added_folder_that_is_missing_or_swapped_for_a_link_is_an_error() {
    let project = Project::new();
    let shell = shell(&project).writable(project.path("out"));
    needs(shell.sandbox_status().confines_writes(), &shell);
    assert!(matches!(RUNTIME.block_on(shell.run("true")), Err(ShellError::Folder { .. })));
    fs::create_dir(project.path("out")).unwrap();
    run(&shell, "rmdir out && ln -s .. out").unwrap();
    assert_refused(run(&shell, "touch ../new"), "replaced by a link");
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn package_caches_are_writable_but_not_programs_or_settings() {
    if let Some(shell) = hosted_shell() {
        let shell = shell.temp_folder(std::env::var_os("HOSTED_IN").unwrap());
        run(&shell, "touch ~/.cargo/registry/a ~/.cargo/git/a ~/.npm/_cacache/a").unwrap();
        for path in [".cargo/bin/a", ".cargo/config.toml", ".npm/_npx", ".npmrc", ".bashrc"] {
            assert_refused(run(&shell, &format!("touch ~/{path}")), "The sandbox blocks");
        }
        return;
    }
    let project = Project::new();
    let (shell, home) = (shell(&project), project.outer.path());
    needs(shell.sandbox_status().confines_writes(), &shell);
    fs::create_dir_all(home.join(".cargo/bin")).unwrap();
    fs::create_dir(home.join(".npm")).unwrap();
    let mut host = host("sandbox::package_caches_are_writable_but_not_programs_or_settings", &project);
    let output = host.env_clear().env("HOSTED_IN", project.workspace.root()).env("HOME", home);
    let output = output.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success() && home.join(".cargo/git/a").exists(), "{output:?}");
}

#[test]
fn with_no_sandbox_the_status_and_the_result_say_so() {
    let project = Project::new();
    let shell = shell(&project).sandbox(false);
    assert!(shell.sandbox_status().to_string().starts_with("There is no sandbox, because it is turned off."));
    assert_eq!(run(&shell, "touch ../new && echo ok").unwrap(), "ok\n[This ran with no sandbox.]");
}

#[test]
fn nothing_runs_if_the_network_cannot_be_turned_off() {
    let project = Project::new();
    let shell = shell(&project).sandbox(false).network(false);
    assert!(matches!(RUNTIME.block_on(shell.run("touch ran")), Err(ShellError::CannotBlockNetwork)));
    assert_refused(run(&shell, "touch ran"), "cannot turn the network off");
    assert!(!project.path("ran").exists());
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn the_network_switch_blocks_tcp() {
    let (project, listener) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let command = format!("echo hi > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    run(&shell(&project), &command).unwrap();
    let offline = shell(&project).network(false);
    needs(offline.sandbox_status().blocks_tcp(), &offline);
    assert_refused(run(&offline, &command), "Permission denied");
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn the_network_switch_blocks_udp() {
    let (project, socket) = (Project::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let command = format!("echo hi > /dev/udp/127.0.0.1/{}", socket.local_addr().unwrap().port());
    run(&shell(&project), &command).unwrap();
    let offline = shell(&project).network(false);
    needs(offline.sandbox_status().blocks_udp(), &offline);
    assert_refused(run(&offline, &command), "Permission denied");
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn outside_processes_and_their_sockets_are_out_of_reach() {
    let project = Project::new();
    let shell = shell(&project);
    needs(shell.sandbox_status().isolates_processes(), &shell);
    assert_refused(run(&shell, "kill -0 $PPID"), "not permitted");
    let socket = project.outer.path().join("socket");
    let _listener = UnixListener::bind(&socket).unwrap();
    let connect = "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(\"../socket\") or die $!'";
    assert_refused(run(&shell, connect), "Permission denied");
    run(&shell.writable(socket), connect).unwrap();
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn the_network_switch_refuses_sockets_of_every_protocol() {
    let project = Project::new();
    let offline = shell(&project).network(false);
    needs(offline.sandbox_status().blocks_udp(), &offline);
    let open = |kind: &str| run(&offline, &format!("perl -e 'socket(my $s, {kind}) or die $!'"));
    // TCP, Multipath TCP over both versions of IP, SCTP, UDP-Lite, ping, and the socket to a hypervisor.
    for kind in ["2, 1, 0", "2, 1, 262", "10, 1, 262", "2, 1, 132", "2, 2, 136", "2, 2, 1", "40, 1, 0"] {
        assert_refused(open(kind), "Permission denied");
    }
    open("1, 1, 0").unwrap();
    let ring = "perl -e 'my $settings = chr(0) x 120; syscall(425, 1, $settings) >= 0 or die $!'";
    assert_refused(run(&offline, ring), "not implemented");
    UdpSocket::bind("127.0.0.1:0").expect("the host is not filtered");
}
