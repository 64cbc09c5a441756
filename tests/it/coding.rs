//! The coding preset.

use std::fs;

use futures::StreamExt;
use grump::memory::InMemorySessions;
use grump::tools::{Policy, Workspace, WorkspaceError};
use grump::{Agent, AllowAll, Coding, Decision, Event, ScriptedProvider, Sessions};
use serde_json::json;
use tempfile::TempDir;

use crate::support::results;

async fn system_with(name: &str, content: impl AsRef<[u8]>) -> Result<String, WorkspaceError> {
    let (folder, model) = (TempDir::new().unwrap(), ScriptedProvider::new().text("Hi."));
    fs::write(folder.path().join(name), content).unwrap();
    Coding::new(Workspace::open(&folder)?).await?.agent(model.clone()).build().unwrap().run("Hi.").await.unwrap();
    Ok(model.requests()[0].system_text())
}

#[tokio::test]
async fn the_projects_instructions_are_in_the_prompt_however_they_were_saved() {
    let clean = system_with("AGENTS.md", "Use tabs.\nBe kind.\n").await.unwrap();
    assert!(clean.ends_with("Use tabs.\nBe kind."));
    assert_eq!(system_with("Agents.MD", "\u{feff}\r\nUse tabs.\r\nBe kind.").await.unwrap(), clean);
    let utf16: Vec<u8> = "\u{feff}Use tabs.\r\nBe kind.".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(system_with("AGENTS.md", utf16).await.unwrap(), clean);
    assert!(!system_with("README.md", "Use tabs.").await.unwrap().contains("AGENTS.md"));

    for (content, named) in [(vec![b'U', 0xff], "UTF-8"), (vec![b'x'; 200_000], "128 KiB")] {
        let error = system_with("AGENTS.md", content).await.unwrap_err().to_string();
        assert!(error.contains("AGENTS.md") && error.contains(named), "{error}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn instructions_cannot_be_a_link_to_a_secret() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(".env"), "TOKEN=1").unwrap();
    std::os::unix::fs::symlink(".env", folder.path().join("AGENTS.md")).unwrap();
    assert!(Coding::new(Workspace::open(&folder).unwrap()).await.is_err());
}

#[cfg(unix)]
#[tokio::test]
async fn a_policy_lets_it_search_edit_and_check_but_not_touch_secrets() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("port.txt"), "port = 80\n").unwrap();
    fs::write(folder.path().join(".env"), "port = SECRET\n").unwrap();
    let model = ScriptedProvider::new()
        .calls([("grep_search", json!({"pattern": "port"})), ("read_file", json!({"path": ".env"}))])
        .calls(["port.txt", ".env"].map(|path| ("edit_file", json!({"path": path, "old": "port", "new": "host"}))))
        .calls(["cat port.txt", "cat .env"].map(|command| ("run_command", json!({"command": command}))))
        .text("Done.");
    let policy = Policy::new().allow_tool("edit_file").unwrap().allow_command("cat").unwrap();
    let coding = Coding::new(Workspace::open(&folder).unwrap()).await.unwrap();
    let report = coding.agent(model).approver(policy).build().unwrap().run("Go.").await.unwrap();

    let results = results(&report);
    assert_eq!(
        results.iter().map(|result| result.is_error).collect::<Vec<_>>(),
        [false, true, false, true, false, true]
    );
    assert!(results[4].text.contains("host = 80") && results.iter().all(|result| !result.text.contains("SECRET")));
}

#[tokio::test]
async fn changed_instructions_reach_the_next_prompt_and_unreadable_ones_are_a_warning() {
    let folder = TempDir::new().unwrap();
    let model = ScriptedProvider::new().text("1").text("2").text("3").text("4");
    let coding = Coding::new(Workspace::open(&folder).unwrap()).await.unwrap();
    let agent = coding.agent(model.clone()).sessions(InMemorySessions::new()).build().unwrap();
    let mut heard = Vec::new();
    for content in [&b"Use tabs."[..], b"Use spaces.", b"U\xff", b"Use spaces."] {
        fs::write(folder.path().join("AGENTS.md"), content).unwrap();
        let events: Vec<_> = agent.run("Go.").session("s").stream().collect().await;
        let is_warned =
            events.iter().any(|event| matches!(event, Event::Warning { message, .. } if message.contains("AGENTS.md")));
        let request = model.requests().pop().unwrap();
        assert!(request.system_text().ends_with("Use tabs."));
        heard.push((request.messages.last().unwrap().text().contains("Use spaces."), is_warned));
    }
    assert_eq!(heard, [(false, false), (true, false), (false, true), (false, false)]);
}

/// A new workspace each time, as in a new process.
async fn agent_in(folder: &TempDir, store: &InMemorySessions, model: ScriptedProvider) -> Agent<ScriptedProvider> {
    let coding = Coding::new(Workspace::open(folder).unwrap()).await.unwrap();
    let policy = Policy::new().deny_command("touch").unwrap().otherwise(Decision::Defer);
    coding.agent(model.text("Done.")).approver(policy).sessions(store.clone()).build().unwrap()
}

#[tokio::test]
async fn the_next_process_knows_what_was_read_and_spares_the_users_edit() {
    let (folder, store) = (TempDir::new().unwrap(), InMemorySessions::new());
    let names = ["a", "b"];
    names.iter().for_each(|name| fs::write(folder.path().join(name), "one\n").unwrap());
    let reads = ScriptedProvider::new().calls(names.map(|path| ("read_file", json!({"path": path}))));
    agent_in(&folder, &store, reads).await.run("Read.").session("s").await.unwrap();
    fs::write(folder.path().join("b"), "mine\n").unwrap();

    let writes =
        ScriptedProvider::new().calls(names.map(|path| ("write_file", json!({"path": path, "content": "two"}))));
    agent_in(&folder, &store, writes).await.run("Write.").session("s").approver(AllowAll).await.unwrap();
    assert_eq!(names.map(|name| fs::read_to_string(folder.path().join(name)).unwrap()), ["two", "mine\n"]);
}

#[tokio::test]
async fn a_new_file_and_edits_that_build_on_each_other_need_one_approval() {
    let (folder, store) = (TempDir::new().unwrap(), InMemorySessions::new());
    let edit = |path: &str, old: &str, new: &str| ("edit_file", json!({"path": path, "old": old, "new": new}));
    let create = ("write_file", json!({"path": "src/a", "content": "1\n2\n"}));
    let calls = [create, edit("src/a", "1", "0\n1"), edit("./src/a", "0", "zero"), edit("src/a", "2", "two")];
    let agent = agent_in(&folder, &store, ScriptedProvider::new().calls(calls)).await;
    let pending = agent.run("Go.").session("s").await.unwrap().pending;
    assert!(pending[3].describe().contains(" zero\n 1\n-2\n+two") && !folder.path().join("src").exists());
    for request in &pending {
        Sessions::new(store.clone()).decide(request, Decision::Allow).await.unwrap();
    }
    assert_eq!(agent_in(&folder, &store, ScriptedProvider::new()).await.resume("s").await.unwrap().text, "Done.");
    assert_eq!(fs::read_to_string(folder.path().join("src/a")).unwrap(), "zero\n1\ntwo\n");
}

#[cfg(unix)]
#[tokio::test]
async fn an_edited_command_is_held_to_the_deny_rules() {
    let (folder, store) = (TempDir::new().unwrap(), InMemorySessions::new());
    let agent = agent_in(&folder, &store, ScriptedProvider::new().call("run_command", json!({"command": "ls"}))).await;
    let mut report = agent.run("Go.").session("s").await.unwrap();
    for (command, problem) in [("true && touch x", Some("a rule forbids `touch`")), ("echo hi", None)] {
        let edit = Decision::Edit(json!({"command": command}));
        Sessions::new(store.clone()).decide(&report.pending[0], edit).await.unwrap();
        report = agent.resume("s").await.unwrap();
        assert_eq!(report.pending.first().and_then(|request| request.problem.as_deref()), problem);
    }
    assert!(results(&report)[0].text.contains("\nhi") && !folder.path().join("x").exists());
}
