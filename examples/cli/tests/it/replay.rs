use grump::testing::{CassetteMode, TestSetup};
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Ended, Harness, overwrite_notes};
use crate::server::{call, text};

const RUN: [&str; 5] = ["run", "Change the code.", "--approve", "all", "--json"];

fn recorded() -> TempDir {
    let cassettes = TempDir::new().unwrap();
    let harness = Harness::new([call("read_file", json!({"path": "notes.txt"})), overwrite_notes(), text("Changed.")])
        .with_memory();
    // What the store holds must not reach the recording, nor the run the store.
    harness.bare(&["memory", "add", "The code is in notes.txt."]).output().unwrap();
    let cassette = ["--cassette", cassettes.path().to_str().unwrap(), "--cassette-mode", "record"];
    assert_eq!(harness.grump(&[&RUN[..], &cassette].concat()).with_status(0).last_json()["source"], "live");
    assert_eq!(Ended::from(harness.bare(&["memory", "list", "--json"]).output().unwrap()).json_lines().len(), 1);
    cassettes
}

#[test]
fn a_recorded_run_replays_in_another_folder_as_any_model() {
    let cassettes = recorded();
    for model in ["anthropic/claude-opus-4-8", "openai/gpt-5", "google/gemini-2.5-pro", "claude-cli/sonnet"] {
        let harness = Harness::new([text("Never asked for.")]);
        let mut command = harness.bare(&RUN);
        command.args(["--model", model, "--base-url", &harness.server.url, "--cassette"]).arg(cassettes.path());
        let events = Ended::from(command.output().unwrap()).with_status(0).json_lines();

        let usages = events.iter().filter(|event| event["type"] == "usage");
        let replies: Vec<_> = usages.map(|usage| json!([usage["model"], usage["source"]])).collect();
        assert_eq!(replies, vec![json!([model, "borrowed"]); 3]);
        assert_eq!((harness.notes().as_str(), harness.server.requests().len()), ("The code is 0000.\n", 0));
    }
}

#[test]
fn a_child_process_replays_through_the_set_ups_environment() {
    let (cassettes, harness) = (recorded(), Harness::new([]));
    let test = TestSetup::new(cassettes.path(), CassetteMode::Replay).unwrap();
    let finished = Ended::from(harness.bare(&RUN).envs(test.env()).output().unwrap()).with_status(0).last_json();
    assert_eq!((&finished["text"], &finished["source"]), (&json!("Changed."), &json!("borrowed")));

    let changed = harness.bare(&["run", "Change the key."]).envs(test.env()).output().unwrap();
    let missed = Ended::from(changed).with_status(1).saying("Change the code.").saying("Change the key.");
    assert!(!missed.stderr.contains("grump resume"), "{missed:?}");
}

#[test]
fn a_mode_without_a_folder_calls_no_model() {
    let harness = Harness::new([text("Never asked for.")]);
    harness.grump(&["ask", "Hi.", "--cassette-mode", "replay"]).with_status(2).saying("no folder");
    assert!(harness.server.requests().is_empty());
}

#[test]
fn a_profile_is_found_by_name() {
    let harness = Harness::new([text("Hello.")]);
    let profiles = harness.home.path().join("profiles");
    std::fs::create_dir(&profiles).unwrap();
    let toml = format!("main = {{ provider = 'openai-chat', model = 'mine', base_url = '{}' }}", harness.server.url);
    std::fs::write(profiles.join("local.toml"), toml).unwrap();

    let ended = Ended::from(harness.bare(&["ask", "Hi."]).env("GRUMP_PROFILE", "local").output().unwrap());
    assert_eq!(ended.with_status(0).stdout, "Hello.\n");
    assert_eq!(harness.server.requests()[0]["model"], "mine");
}

#[test]
fn a_profile_that_the_model_flag_overrides_gets_a_warning() {
    let harness = Harness::new([text("Hello.")]);
    harness.grump(&["ask", "Hi.", "--profile", "claude_cli"]).with_status(0).saying("nothing in --profile is used");
    assert_eq!(harness.server.requests()[0]["model"], "scripted");
}

#[test]
fn a_stored_session_replays_in_another_folder_until_a_file_changes() {
    let cassettes = TempDir::new().unwrap();
    let folder = cassettes.path().to_str().unwrap();
    let script = [call("read_file", json!({"path": "notes.txt"})), overwrite_notes(), text("Changed.")];
    let harness = Harness::new(script).with_memory();
    harness.bare(&["memory", "add", "The code is in notes.txt."]).output().unwrap();
    harness.grump(&[&RUN[..], &["--session", "s"]].concat()).with_status(0);
    Ended::from(harness.bare(&["sessions", "record", "s", folder]).output().unwrap()).with_status(0);

    let other = Harness::new([]);
    let replay = [&RUN[..], &["--cassette", folder]].concat();
    assert_eq!(other.grump(&replay).with_status(0).last_json()["text"], "Changed.");
    let error = other.grump(&replay).with_status(1).stdout;
    assert!(error.contains("step 2: the result of read_file has changed") && error.contains("0000"), "{error}");
}

#[test]
fn tidying_converts_what_is_played_and_removes_the_rest() {
    let cassettes = recorded();
    let sample =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats/1/cassette/338514dbb4a957ea-23af56852a296f88.json");
    let old = cassettes.path().join(std::path::Path::new(sample).file_name().unwrap());
    std::fs::copy(sample, &old).unwrap();
    let (harness, folder) = (Harness::new([]), cassettes.path().to_str().unwrap());
    let ask = |prompt| [env!("CARGO_BIN_EXE_grump"), "ask", prompt, "--model", "ollama/any", "--cassette", folder];
    let tidy = |flags: &[&str], prompt| {
        let output = harness.bare(&[&["cassettes", "tidy", folder], flags, &["--"], &ask(prompt)].concat()).output();
        (Ended::from(output.unwrap()), std::fs::read_dir(folder).unwrap().count())
    };
    let (failed, files) = tidy(&[], "Never recorded.");
    failed.with_status(1).saying("nothing was changed");
    assert_eq!((files, tidy(&["--dry-run"], "Hello.").1, tidy(&[], "Hello.").1), (4, 4, 1));
    assert!(std::fs::read_to_string(old).unwrap().contains("\"version\": 2"));
    Ended::from(harness.bare(&ask("Hello.")[1..]).output().unwrap()).with_status(0);
}
