//! The conversation's commands.

use serde_json::json;

use super::{PROMPT, QUESTION, Terminal};
use crate::harness::{Ended, Harness, NOTES, overwrite_notes};
use crate::server::{call, text};

#[test]
fn a_path_is_a_prompt_and_a_slip_is_not() {
    let prompts = ["/usr/bin is missing", "/usr", "/models gives a 404", "/api/plan", " /help"];
    let harness = Harness::new(prompts.map(|_| text("Yes.")));
    let mut terminal = Terminal::converse(&harness, &[]);
    assert!(terminal.say("/HELP").contains("/compact"));
    assert!(terminal.say("/modle other").contains("did you mean"));
    assert!(terminal.say("/nothing").contains("there is no command"));
    assert!(terminal.say("/undo").contains("nothing has been said"));
    assert!(harness.server.requests().is_empty());
    for (count, prompt) in (1..).zip(prompts) {
        terminal.say(prompt);
        assert!(harness.server.requests().len() == count && harness.server.last_heard().contains(prompt));
    }
}

#[test]
fn the_mode_holds_until_it_is_changed() {
    for (plan, build) in [("/plan", "/mode build"), ("/mode spec", "/build")] {
        let harness = Harness::new([overwrite_notes(), text("A plan."), overwrite_notes(), text("Done.")]);
        let mut terminal = Terminal::converse(&harness, &["--approve", "all"]);
        terminal.say(plan);
        assert!(terminal.say("/mode fast").contains("plan, spec or build"));
        terminal.say("Change it");
        assert_eq!(harness.notes(), NOTES);
        terminal.say(build);
        terminal.say("Go ahead");
        assert_ne!(harness.notes(), NOTES);
    }
}

#[test]
fn another_model_keeps_the_history_and_the_answers_and_is_what_the_session_remembers() {
    let back = call("edit_file", json!({"path": "notes.txt", "old": "0000", "new": "4711"}));
    let harness = Harness::new([overwrite_notes(), text("Changed."), back, text("Back."), text("Later.")]);
    let mut terminal = Terminal::converse(&harness, &["--session", "s"]);
    terminal.press("Change it\r");
    terminal.answer(QUESTION, "a\n");
    terminal.wait_for(PROMPT);
    assert!(terminal.say("/model anthropic/claude-opus-4-8").contains("ANTHROPIC_API_KEY"), "the server is left");
    assert!(terminal.say("/model").contains("openai-chat/scripted"));
    terminal.say("/model ollama/qwen3");
    terminal.say("/model openai-chat/second");
    terminal.say("Change it back");
    assert_eq!((terminal.leave(), harness.notes().as_str()), (Some(0), NOTES));
    Ended::from(harness.bare(&["run", "--no-memory", "--session", "s", "More"]).output().unwrap()).with_status(0);
    let requests = harness.server.requests();
    let models: Vec<_> = requests.iter().map(|request| request["model"].clone()).collect();
    assert_eq!(models, ["scripted", "scripted", "second", "second", "second"]);
    assert!(requests[2].to_string().contains("Changed."));
}

#[test]
fn undo_takes_back_the_prompt_and_the_file_and_redo_brings_them_back() {
    let harness = Harness::new([text("Hello."), overwrite_notes(), text("Changed."), text("Fine.")]);
    let mut command = harness.command(&["run", "--approve", "all"]);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    let mut terminal = Terminal::start(command, "");
    terminal.wait_for(PROMPT);
    terminal.say("Hi");
    terminal.say("Change it");
    for (command, answer, is_changed) in
        [("/undo", "n", true), ("/undo", "y", false), ("/redo", "y", true), ("/undo 2", "y", false)]
    {
        terminal.press(&format!("{command}\r"));
        terminal.answer("[y/N] ", &format!("{answer}\n"));
        terminal.wait_for(PROMPT);
        assert_eq!(harness.notes() != NOTES, is_changed, "{command}");
    }
    terminal.say("Something else");
    let request = harness.server.requests()[3].to_string();
    assert!(request.contains("Hello.") && !request.contains("Changed."));
}

#[test]
fn compact_replaces_the_older_history() {
    let long = "A long answer. ".repeat(400);
    let harness = Harness::new([text(&long), text("Two."), text("Three."), text("The summary."), text("Four.")]);
    let mut terminal = Terminal::converse(&harness, &[]);
    for prompt in ["One", "Two", "Three"] {
        terminal.say(prompt);
    }
    assert!(terminal.say("/compact").contains("compacted the history"));
    terminal.say("Four");
    let request = harness.server.requests()[4].to_string();
    assert!(request.contains("The summary.") && !request.contains(&long));
}

#[test]
fn memories_are_added_listed_and_forgotten() {
    let harness = Harness::new([text("Yes.")]).with_memory();
    let mut terminal = Terminal::converse(&harness, &[]);
    terminal.say("/memory rule Indent with tabs.");
    let added = terminal.say("/memory add The launch is on Friday.");
    assert!(terminal.say("/memory launch").contains("Friday"));
    let id = added.split_once("Remembered as ").unwrap().1.split_once('.').unwrap().0;
    terminal.say(&format!("/memory forget {id}"));
    let list = terminal.say("/memory");
    assert!(list.contains("(rule) Indent with tabs.") && !list.contains("Friday"), "{list}");
    terminal.say("Hi");
    assert!(harness.server.requests()[0].to_string().contains("Indent with tabs."));
}

#[test]
fn a_kept_rule_holds_in_the_next_process_until_it_is_forgotten_and_never_beats_deny() {
    const ASKED: &str = "Allow run_command? [y/a/N] ";
    let turns = ["one", "two", "three", "four"].map(|word| {
        let command = json!({"command": format!("echo {word}")});
        [call("run_command", command), text("Done.")]
    });
    let harness = Harness::new(Vec::from_iter(turns.into_iter().flatten()));
    let mut terminal = Terminal::start(harness.command(&["run", "Go"]), "");
    terminal.answer(ASKED, "p\n");
    assert_eq!(terminal.status(), Some(0));
    let listed = Ended::from(harness.bare(&["allowed"]).output().unwrap());
    assert_eq!(listed.saying(harness.home.path().to_str().unwrap()).stdout, "1  command echo\n");

    let mut terminal = Terminal::converse(&harness, &["--deny", "echo three"]);
    assert!(terminal.say("Again").contains("│ two"));
    assert!(terminal.say("Again").contains("a rule forbids"));
    assert!(terminal.say("/allowed forget 2").contains("there is no rule"));
    terminal.say("/allowed forget 1");
    terminal.press("Again\r");
    terminal.wait_for(ASKED);
}
