//! The command on a pseudo-terminal, and under signals.

mod commands;
mod conversation;

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::harness::{Harness, NOTES, overwrite_notes};
use crate::server::{Reply, text};

const QUESTION: &str = "Allow edit_file? [y/a/N] ";
const PROMPT: &str = "> ";
/// The line editor has the terminal mark pastes only while it reads.
const LINE_READ: &str = "\x1b[?2004l";

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<u8>,
}

impl Terminal {
    fn start(mut command: Command, typed_ahead: &str) -> Self {
        let controller = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&controller).and_then(|()| unlockpt(&controller)).unwrap();
        let path = ptsname(&controller, Vec::new()).unwrap().into_string().unwrap();
        let device = File::options().read(true).write(true).open(path).unwrap();
        let mut keyboard = File::from(controller);
        keyboard.write_all(typed_ahead.as_bytes()).unwrap();

        if command.get_envs().all(|(name, _)| name != "TERM") {
            command.env("TERM", "xterm");
        }
        command.stdin(device.try_clone().unwrap()).stdout(device.try_clone().unwrap());
        let child = command.stderr(device).spawn().unwrap();
        let (sender, screen) = channel();
        let bytes = std::io::BufReader::new(keyboard.try_clone().unwrap()).bytes();
        std::thread::spawn(move || bytes.map_while(Result::ok).try_for_each(|byte| sender.send(byte)));
        Self { child, keyboard, screen }
    }

    /// All that is shown up to and including `text`.
    #[track_caller]
    fn wait_for(&self, text: &str) -> String {
        let mut shown = Vec::new();
        while !shown.ends_with(text.as_bytes()) {
            match self.screen.recv_timeout(Duration::from_secs(60)) {
                Ok(byte) => shown.push(byte),
                Err(_) => panic!("no {text:?} in {:?}", String::from_utf8_lossy(&shown)),
            }
        }
        String::from_utf8(shown).unwrap()
    }

    #[track_caller]
    fn answer(&mut self, question: &str, keys: &str) -> String {
        let shown = self.wait_for(question);
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        shown
    }

    fn interrupt(&mut self) -> Option<i32> {
        self.signal(Signal::INT);
        self.status()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// A conversation that waits at its first prompt.
    fn converse(harness: &Harness, flags: &[&str]) -> Self {
        let mut command = harness.command(&[&["run"], flags].concat());
        command.env("NO_COLOR", "1");
        let terminal = Self::start(command, "");
        terminal.wait_for(PROMPT);
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.answer("", keys);
    }

    /// Sends a line, and gives all that is shown until the next prompt.
    #[track_caller]
    fn say(&mut self, line: &str) -> String {
        self.press(&format!("{line}\r"));
        self.wait_for(LINE_READ);
        self.wait_for(PROMPT)
    }

    fn leave(&mut self) -> Option<i32> {
        self.press("\x04");
        self.status()
    }

    fn status(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

#[test]
fn a_yes_to_the_coloured_diff_makes_the_change() {
    let harness = Harness::new([overwrite_notes(), text("Done.")]);
    let mut terminal = Terminal::start(harness.command(&["run", "Change it."]), "");
    assert!(terminal.answer(QUESTION, "yes, but later\n").contains("\x1b[32m+The code is 0000."));
    terminal.wait_for(QUESTION);
    assert_eq!(harness.notes(), NOTES);
    terminal.answer("", "Y\n");
    assert_eq!((terminal.status(), harness.notes().as_str()), (Some(0), "The code is 0000.\n"));
}

#[test]
fn only_a_yes_typed_after_the_question_approves() {
    let cases = [("", "n too risky\n", "too risky"), ("", "\x04", "no answer"), ("y\ny\ny", "\n", "said no")];
    for (typed_ahead, keys, reason) in cases {
        let harness = Harness::new([overwrite_notes(), text("Very well.")]);
        let mut command = harness.command(&["run", "Change it."]);
        command.env("NO_COLOR", "1");
        let mut terminal = Terminal::start(command, typed_ahead);
        assert!(!terminal.answer(QUESTION, keys).contains('\x1b'));
        assert_eq!((terminal.status(), harness.notes().as_str()), (Some(0), NOTES));
        assert!(harness.server.last_heard().contains(reason));
    }
}

#[test]
fn a_conversation_is_one_session() {
    let harness = Harness::new([text("First answer."), text("Second answer.")]);
    let mut terminal = Terminal::start(harness.command(&["run", "--no-memory"]), "");
    for keys in ["One\n", "\n", "Two\n", "\x04"] {
        terminal.answer("> ", keys);
    }
    assert_eq!(terminal.status(), Some(0));
    assert!(harness.server.requests()[1].to_string().contains("First answer."));
}

#[test]
fn an_interrupted_run_can_be_resumed() {
    for (reply, sign) in [(Reply::Stall("Thinking"), "Thinking"), (overwrite_notes(), QUESTION)] {
        let harness = Harness::new([reply, text("Back.")]);
        let mut terminal = Terminal::start(harness.command(&["run", "--session", "s", "Go."]), "");
        terminal.wait_for(sign);
        assert_eq!(terminal.interrupt(), Some(130));
        assert_eq!(harness.grump(&["resume", "s", "--approve", "all"]).with_status(0).stdout, "Back.\n");
        assert_eq!(harness.notes(), NOTES);
    }
}

#[test]
fn an_interrupt_ends_a_question_or_an_idle_conversation() {
    for (args, sign) in [(&["ask", "hi"][..], "Thinking"), (&["run"], "> ")] {
        let harness = Harness::new([Reply::Stall("Thinking")]);
        let mut terminal = Terminal::start(harness.command(args), "");
        terminal.wait_for(sign);
        assert_eq!(terminal.interrupt(), Some(130));
    }
}
