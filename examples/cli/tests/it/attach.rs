use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::json;

use crate::harness::{Ended, Harness, NOTES};
use crate::server::{Reply, text};

#[test]
fn files_and_standard_input_go_with_the_prompt() {
    for command in ["ask", "run"] {
        let harness = Harness::new([text("Read.")]);
        let mut command = harness.command(&[command, "--attach", "notes.txt", "--attach", "-", "Compare."]);
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(b"%PDF-1.4\n%%EOF").unwrap();
        Ended::from(child.wait_with_output().unwrap()).with_status(0);
        let heard = harness.server.last_heard();
        for piece in ["notes.txt", NOTES.trim(), "data:application/pdf;base64,JVBERi0x", "Compare."] {
            assert!(heard.contains(piece), "{heard}");
        }
    }
}

#[test]
fn what_cannot_be_sent_is_a_mistake_in_the_command() {
    let harness = Harness::new([]);
    harness.grump(&["ask", "--attach", "gone.pdf", "hi"]).with_status(2).saying("cannot read gone.pdf");
    harness.grump(&["run", "--attach", "-"]).with_status(2).saying("give the prompt as an argument");
    harness.grump(&["ask", "--attach", "-", "hi"]).with_status(2).saying("stdin is empty");
    harness.grump(&["ask", "--provider-tool", "search", "hi"]).with_status(2).saying("web_search, web_fetch");
}

#[test]
fn sources_are_listed_and_kept() {
    let place = json!({"url": "https://example.org/a", "title": "A", "start_index": 0, "end_index": 5});
    let delta = json!({"content": "Rain.", "annotations": [{"type": "url_citation", "url_citation": place}]});
    let harness = Harness::new([Reply::Stream(delta.clone(), "stop"), Reply::Stream(delta, "stop")]);
    let source = "Source: A, https://example.org/a";
    harness.grump(&["run", "--session", "s", "--provider-tool", "web_search", "hi"]).with_status(0).saying(source);
    assert_eq!(harness.server.requests()[0]["web_search_options"], json!({}));
    assert!(Ended::from(harness.bare(&["sessions", "show", "s"]).output().unwrap()).stdout.contains(source));
    let reply = harness.grump(&["ask", "--json", "hi"]).last_json();
    assert_eq!(reply["citations"][0]["url"], "https://example.org/a");
}

#[cfg(unix)]
#[test]
fn piped_text_beside_a_prompt_is_mentioned_and_left_for_the_next_reader() {
    let cases = [("next line\n", false, "is not sent"), ("", true, "is not read"), ("", false, "")];
    for ((piped, stays_open, said), command) in cases.into_iter().flat_map(|case| [(case, "ask"), (case, "run")]) {
        let harness = Harness::new([text("Hi.")]);
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(piped.as_bytes()).unwrap();
        let writer = stays_open.then_some(writer);
        let stdin = if said.is_empty() { Stdio::null() } else { reader.try_clone().unwrap().into() };
        let ended = Ended::from(harness.command(&[command, "Explain."]).stdin(stdin).output().unwrap());
        assert_eq!(ended.with_status(0).saying(said).stderr.contains("--attach -"), !said.is_empty());
        drop(writer);
        let mut left = String::new();
        reader.read_to_string(&mut left).unwrap();
        assert_eq!(left, piped);
    }
}
