//! The prompt, and the keyboard and the screen during a run.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, test_kill_process};
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::json;

use super::{PROMPT, QUESTION, Terminal};
use crate::harness::{Harness, NOTES, overwrite_notes};
use crate::server::{Reply, call, failure, held, text};

const STEERED: &str = "goes with the next step";

#[test]
fn a_paste_is_one_prompt_and_is_there_to_edit_in_the_next_conversation() {
    let harness = Harness::new([text("One."), text("Two.")]);
    let mut terminal = Terminal::converse(&harness, &[]);
    terminal.say("\x1b[200~Explain:\r\n\tline two\rline three\x1b[201~");
    assert!(harness.server.last_heard().contains(r"Explain:\n\tline two\nline three"));
    assert_eq!(terminal.leave(), Some(0));
    let history = std::fs::metadata(harness.home.path().join("history")).unwrap();
    assert_eq!(history.permissions().mode() & 0o077, 0);

    Terminal::converse(&harness, &[]).say("discarded\x03\x1b[A\x17four");
    let heard = harness.server.last_heard();
    assert!(heard.contains(r"line two\nline four") && !heard.contains("discarded"), "{heard}");
}

#[test]
fn an_interrupt_returns_to_the_prompt_from_a_reply_or_a_question() {
    for (reply, sign) in [(Reply::Stall("Thinking"), "Thinking"), (overwrite_notes(), QUESTION)] {
        let harness = Harness::new([reply, text("Back.")]);
        let mut terminal = Terminal::converse(&harness, &[]);
        terminal.press("First\r");
        terminal.wait_for(sign);
        terminal.signal(Signal::INT);
        terminal.wait_for(PROMPT);
        assert!(terminal.say("y").contains("Back."));
        assert!(harness.server.requests()[1].to_string().contains("First"));
        assert_eq!((terminal.leave(), harness.notes().as_str()), (Some(0), NOTES));
    }
}

#[test]
fn a_signal_that_ends_the_conversation_leaves_the_terminal_as_it_was() {
    for (signal, is_running) in [(Signal::INT, false), (Signal::TERM, false), (Signal::TERM, true)] {
        let harness = Harness::new([Reply::Stall("Thinking")]);
        let mut terminal = Terminal::converse(&harness, &[]);
        if is_running {
            terminal.press("Go\r");
            terminal.wait_for("Thinking");
        }
        terminal.signal(signal);
        assert_eq!(terminal.status(), Some(130));
        assert!(tcgetattr(&terminal.keyboard).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));
    }
}

#[test]
fn a_line_typed_during_a_run_steers_it_and_answers_no_question() {
    let typings = [
        ("y\r", "y"),
        ("junk\x15use spaces\x17tabx\x7fs \x1b[D\x1bOPé\r", "use tabs é"),
        ("\x1b[200~y\r\ny\x1b[201~\r", r"y\ny"),
        ("one\rtwo\r", r"one\ntwo"),
    ];
    for (keys, message) in typings {
        let (hold, reply) = held("Thinking", overwrite_notes());
        let harness = Harness::new([reply, text("Very well.")]);
        let mut terminal = Terminal::converse(&harness, &[]);
        terminal.press("Go\r");
        terminal.answer("Thinking", keys);
        terminal.wait_for(STEERED);
        drop(hold);
        terminal.answer(QUESTION, "\n");
        terminal.wait_for("Very well.");
        assert_eq!((harness.server.last_heard(), harness.notes().as_str()), (format!("\"{message}\""), NOTES));
    }
}

#[test]
fn an_unfinished_line_outlasts_a_question_and_the_run() {
    let (hold, reply) = held("Thinking", overwrite_notes());
    let harness = Harness::new([reply, text("Very well."), text("Later.")]);
    let mut terminal = Terminal::converse(&harness, &[]);
    terminal.press("Go\r");
    terminal.answer("Thinking", "y");
    terminal.wait_for("steer: y");
    drop(hold);
    terminal.answer(QUESTION, "what about the docs\n");
    terminal.answer(QUESTION, "\n");
    terminal.wait_for("> y");
    assert_eq!((harness.server.last_heard().as_str(), harness.notes().as_str()), ("\"what about the docs\"", NOTES));
    let shown = terminal.say("ou go on");
    assert!(harness.server.last_heard().contains("you go on"), "{} {shown:?}", harness.server.last_heard());
}

#[test]
fn a_command_typed_during_a_run_waits_for_its_end() {
    let (hold, reply) = held("Thinking", text(" done."));
    let harness = Harness::new([reply]);
    let mut terminal = Terminal::converse(&harness, &[]);
    terminal.press("Go\r");
    terminal.answer("Thinking", "/plan\r");
    terminal.wait_for("waits for the run's end");
    drop(hold);
    terminal.wait_for("plan> ");
    assert_eq!((terminal.leave(), harness.server.requests().len()), (Some(0), 1));
}

#[test]
fn a_failed_run_returns_to_the_prompt_and_can_go_on() {
    let harness = Harness::new([failure(429, "slow down"), text("Here now.")]);
    let mut terminal = Terminal::converse(&harness, &["--max-retries", "0"]);
    assert!(terminal.say("Go on then").contains("slow down"));
    assert!(terminal.say("/resume").contains("Here now."));
    assert!(harness.server.last_heard().contains("Go on then"));
    assert_eq!(terminal.leave(), Some(0));
}

#[test]
fn the_screen_has_the_diff_the_end_of_the_output_the_list_and_the_cost() {
    let todos = json!({"todos": [{"text": "Edit", "status": "completed"}, {"text": "Count"}]});
    let count =
        call("run_command", json!({"command": "i=0; while [ $i -lt 50 ]; do i=$((i+1)); echo n$i; done; exit 3"}));
    let harness = Harness::new([call("write_todos", todos), overwrite_notes(), count, text("Done."), text("Hi.")]);
    let price = json!({"input": 100.0, "output": 1000.0});
    let models = json!({"models": [{"provider": "openai-chat", "id": "scripted", "pricing": price}]});
    std::fs::write(harness.home.path().join("models.json"), models.to_string()).unwrap();
    let mut terminal = Terminal::converse(&harness, &["--approve", "all"]);
    let screen = terminal.say("Go");
    for piece in ["[x] Edit", "[ ] Count", "│ +The code is 0000.", "│ n50", "exit code 3", "$0.0324 in all"] {
        assert!(screen.contains(piece), "no {piece:?} in {screen}");
    }
    assert!(!screen.contains("│ n20"));
    assert!(terminal.say("Again").contains("$0.0081 · $0.0405 in all"));
}

#[test]
fn a_diff_that_was_asked_about_is_not_shown_again() {
    let harness = Harness::new([overwrite_notes(), text("Done.")]);
    let mut terminal = Terminal::converse(&harness, &[]);
    terminal.press("Go\r");
    assert!(terminal.answer(QUESTION, "y\n").contains("+The code"));
    assert!(!terminal.wait_for(PROMPT).contains("+The code"));
}

#[test]
fn a_background_process_lives_until_the_conversation_ends() {
    for signal in [None, Some(Signal::HUP)] {
        let start =
            call("run_command", json!({"command": "echo $$ > notes.txt; exec /bin/sleep 600", "background": true}));
        let harness = Harness::new([start, text("Up."), Reply::Stall("Thinking")]);
        let mut terminal = Terminal::converse(&harness, &["--approve", "all"]);
        terminal.press("Go\r");
        terminal.wait_for("Up.");
        terminal.wait_for(PROMPT);
        terminal.say("/model other");
        terminal.press("More\r");
        terminal.wait_for("Thinking");
        terminal.signal(Signal::INT);
        terminal.wait_for(PROMPT);
        let process = Pid::from_raw(harness.notes().trim().parse().unwrap()).unwrap();
        assert!(test_kill_process(process).is_ok());
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.press("\x04"),
        }
        terminal.status();
        assert!(test_kill_process(process).is_err());
    }
}

#[test]
fn a_terminal_with_no_cursor_gets_plain_lines() {
    let (hold, reply) = held("Thinking", text(" done."));
    let harness = Harness::new([reply, text("Steered.")]);
    let mut command = harness.command(&["run"]);
    command.env("TERM", "dumb");
    let mut terminal = Terminal::start(command, "");
    let mut screen = terminal.answer(PROMPT, "Go\n");
    screen += &terminal.answer("Thinking", "shorter\n");
    screen += &terminal.wait_for(STEERED);
    drop(hold);
    screen += &terminal.wait_for(PROMPT);
    assert!(screen.contains("Steered.") && !screen.contains('\x1b'), "{screen:?}");
    assert_eq!(terminal.leave(), Some(0));
}
