//! Data that an earlier release wrote still opens whole. Never change a sample: add a folder for a new version.

use std::fs;
use std::path::{Path, PathBuf};

use grump::daemon::{Daemon, GoalState};
use grump::memory::backend::Record;
use grump::memory::{InMemorySessions, Memory, MemoryStatus, SqliteSessions};
use grump::providers::{Catalog, Profile};
use grump::testing::{Cassette, CassetteMode};
use grump::*;
use serde_json::json;
use tempfile::TempDir;

use crate::support::Echo;

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1").join(name)
}

fn text(name: &str) -> String {
    fs::read_to_string(sample(name)).unwrap()
}

/// Opening may write, so it is done on a copy.
fn copy(name: &str, folder: &TempDir) -> PathBuf {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(sample(name), &path).unwrap();
    path
}

#[tokio::test]
async fn memories_open_from_their_database_and_from_an_export() {
    let folder = TempDir::new().unwrap();
    let imported = Memory::in_memory();
    imported.import(&Scope::default(), text("memories.jsonl")).await.unwrap();
    for memory in [Memory::open(copy("memory.db", &folder)).await.unwrap(), imported] {
        let stored = memory.list(&Scope::default()).await.unwrap();
        let states: Vec<_> = stored.iter().take(3).map(|memory| (memory.status.clone(), memory.pinned)).collect();
        assert_eq!(
            states,
            [(MemoryStatus::Live, true), (MemoryStatus::Merged("day".into()), false), (MemoryStatus::Archived, false)]
        );
        let recalled = memory.recall(&RecallQuery::new("Thursdays")).await.unwrap();
        assert_eq!((recalled[0].id.as_str(), recalled[0].session.as_deref()), ("day", Some("planning")));
    }
}

#[tokio::test]
async fn rules_origins_and_replacements_open_from_version_2() {
    let folder = TempDir::new().unwrap();
    fs::copy(sample("../2/memory.db"), folder.path().join("memory.db")).unwrap();
    let imported = Memory::in_memory();
    imported.import(&Scope::default(), text("../2/memories.jsonl")).await.unwrap();
    for memory in [Memory::open(folder.path().join("memory.db")).await.unwrap(), imported] {
        let recalled = memory.recall(&RecallQuery::new("Where is the API hosted?")).await.unwrap();
        let found = Vec::from_iter(recalled.iter().map(|found| (found.id.as_str(), found.is_rule, found.origin)));
        assert_eq!(found, [("rule", true, Some(MemoryOrigin::User)), ("new", false, Some(MemoryOrigin::Model))]);
    }
}

#[tokio::test]
async fn a_paused_session_opens_and_finishes() {
    let folder = TempDir::new().unwrap();
    let store = SqliteSessions::open(copy("sessions.db", &folder)).await.unwrap();
    let exported: Vec<_> = text("journal.jsonl").lines().map(|line| Entry::decode(line).unwrap()).collect();
    assert_eq!(store.load("s").await.unwrap(), exported);

    let sessions = Sessions::new(store.clone());
    assert_eq!(sessions.get("copy").await.unwrap().prompts, ["Say two."]);
    let session = sessions.get("s").await.unwrap();
    let query = grump::SessionQuery::default().scope(session.scope.clone()).status(session.status);
    assert_eq!(Vec::from_iter(sessions.page(&query).await.unwrap().into_iter().map(|listed| listed.id)), ["s"]);
    assert_eq!((session.steps, session.messages[1].reasoning().as_str()), (6, "Hm."));
    sessions.decide(&session.pending[0], Decision::Allow).await.unwrap();
    let echo = tool("echo", "Gives its text back.", |args: Echo, _| async move { Ok(args.text) });
    let agent = Agent::builder(ScriptedProvider::new().text("Done.")).tool(echo).sessions(store).build().unwrap();
    assert_eq!(crate::support::results(&agent.resume("s").await.unwrap()).pop().unwrap().text, "two");
}

async fn stored(journals: &[(&str, &str)]) -> InMemorySessions {
    let store = InMemorySessions::new();
    for (id, name) in journals {
        let mut claim = store.claim(id).await.unwrap();
        for line in text(name).lines() {
            claim.append(&Entry::decode(line).unwrap()).await.unwrap();
        }
    }
    store
}

#[tokio::test]
async fn the_words_of_version_1_become_origins() {
    let session = Sessions::new(stored(&[("s", "journal.jsonl")]).await).get("s").await.unwrap();
    let origins = |index: usize| Vec::from_iter(session.messages[index].parts.iter().map(Part::origin));
    assert_eq!(origins(0), [Origin::Mode(Mode::Plan), Origin::Author]);
    assert_eq!(origins(2), [Origin::Mode(Mode::Build), Origin::Host]);
    assert_eq!(session.conversation()[0].text(), "When do we deploy?");
    assert_eq!(session.model.as_deref(), Some("scripted/scripted"));
}

fn desk(first: ScriptedProvider, second: ScriptedProvider, store: InMemorySessions) -> Agent<ScriptedProvider> {
    let echo = tool("echo", "Gives its text back.", |args: Echo, _| async move { Ok(args.text) });
    let export = tool("export", "Starts a job.", |_: Echo, _| async { Ok(ToolOutput::later()) });
    let billing = Agent::builder(second).system("You do billing.").tool(echo).tool(export).build().unwrap();
    let desk = Agent::builder(first).hand_off("billing", "For money.", billing).session_setting("region", "eu");
    desk.approver(Decision::Defer).keep_waiting_calls(true).sessions(store).build().unwrap()
}

#[tokio::test]
async fn a_session_of_version_2_opens_and_finishes() {
    let store = stored(&[("s", "../2/journal.jsonl"), ("copy", "../2/fork.jsonl")]).await;
    let sessions = Sessions::new(store.clone());
    let (session, copy) = (sessions.get("s").await.unwrap(), sessions.get("copy").await.unwrap());
    assert!(session.is_ready && copy.pending.is_empty());
    assert_eq!((copy.agent.as_deref(), &copy.settings["region"]), (Some("billing"), &json!("eu")));
    sessions.decide(&session.pending[0], Decision::Allow).await.unwrap();
    desk(ScriptedProvider::new(), ScriptedProvider::new().text("Done."), store).resume("s").await.unwrap();

    let conversation = sessions.get("s").await.unwrap().conversation();
    let results: Vec<_> = conversation.iter().flat_map(Message::tool_results).skip(1).collect();
    assert_eq!(results[0].edited_arguments.as_deref(), Some(&json!({"text": "uno"})));
    assert_eq!((results[1].data.as_deref(), results[2].kind()), (Some(&json!(9)), ResultKind::Malformed));
    assert_eq!(results[3].text, "two");
}

#[tokio::test]
async fn goals_open() {
    let folder = TempDir::new().unwrap();
    for file in fs::read_dir(sample("daemon/goals")).unwrap() {
        copy(&format!("daemon/goals/{}", file.unwrap().file_name().display()), &folder);
    }
    let goals = Daemon::new(folder.path().join("daemon"), InMemorySessions::new()).list().await.unwrap();
    assert!(matches!(&goals[0].state, GoalState::Done { report, .. } if report.changes[0].path == "CHANGELOG.md"));
    assert_eq!((goals[0].goal.priority, &goals[1].state), (2, &GoalState::Queued));
}

#[tokio::test]
async fn a_cassette_a_profile_and_a_catalog_open() {
    let player = Cassette::new(sample("cassette"), CassetteMode::Replay).player(ModelInfo::new("any", "model"));
    assert_eq!(player.complete(&Request::new("Hello.")).await.unwrap().text(), "Hello to you.");
    let profile = Profile::load(sample("profile.toml"), &["main"]).unwrap();
    assert_eq!(profile.role("light").unwrap().info().unwrap().name(), "openai-chat/qwen3");
    let catalog = Catalog::default().extend_from_json(&text("models.json")).unwrap();
    assert_eq!(catalog.find("ollama", "qwen3").unwrap().info.context_window, Some(32768));
}

#[cfg(feature = "eval")]
#[test]
fn a_task_opens() {
    assert!(grump::eval::battery::Task::parse("edit", &text("task.toml")).unwrap().goal().contains("retries"));
}

#[test]
fn a_newer_entry_or_record_is_refused_by_name_however_it_is_read() {
    let entry = text("journal.jsonl").lines().next().unwrap().replace(r#""version":1"#, r#""version":3"#);
    assert_eq!(Entry::decode(&entry), Err(SessionError::NewerVersion(3)));
    assert!(serde_json::from_str::<Entry>(&entry).unwrap_err().to_string().contains("version 3"));

    assert_eq!(Record::decode(&text("record.json")).unwrap().memory().id, "day");
    let record = text("record.json").replace(r#""version":1"#, r#""version":3"#);
    assert_eq!(Record::decode(&record).unwrap_err().kind(), MemoryErrorKind::NewerVersion);
    assert!(serde_json::from_str::<Record>(&record).is_err());
}

#[tokio::test]
async fn files_citations_and_a_providers_work_open_from_version_2() {
    let session = Sessions::new(stored(&[("s", "../2/files.jsonl")]).await).get("s").await.unwrap();
    let files = session.messages.iter().flat_map(|message| message.attachments()).map(Attachment::source);
    assert_eq!(Vec::from_iter(files), [AttachmentSource::Text("Pack a coat."); 2]);

    let player = Cassette::new(sample("../2/cassette-files"), CassetteMode::Replay).player(ModelInfo::new("a", "b"));
    let agent = Agent::builder(player).provider_tool(ProviderTool::WebSearch).build().unwrap();
    let prompt = Message::user("How is Oslo?").with(Attachment::from_bytes("notes.md", b"Pack a coat.").unwrap());
    for reply in [&session.messages[1], &agent.run(prompt).await.unwrap().messages[1]] {
        assert_eq!(&reply.text()[reply.citations()[0].span.clone()], "it rains.");
        assert_eq!(reply.provider_calls().next().unwrap().arguments["query"], "oslo weather");
    }
}

#[cfg(unix)]
fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// The session has a repair, a nudge, a rewind that was undone, and checkpoints around a write of `a.txt`.
#[cfg(unix)]
#[tokio::test]
async fn sessions_and_checkpoints_of_version_2_open_and_rewind() {
    let (work, data) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    fs::write(work.path().join("a.txt"), "new\n").unwrap();
    fs::copy(sample("../2/sessions.db"), data.path().join("sessions.db")).unwrap();
    let store = SqliteSessions::open(data.path().join("sessions.db")).await.unwrap();
    let sessions = Sessions::new(store.clone());
    assert_eq!(
        sessions.page(&SessionQuery::default()).await.unwrap()[0].status,
        SessionStatus::Ended(Outcome::Completed)
    );
    assert_eq!(sessions.get("s").await.unwrap().messages.last().unwrap().text(), "Written.");

    // A workspace's checkpoints are in a folder that is named after its path, which a first one makes.
    let workspace = tools::Workspace::open(&work).unwrap();
    let checkpoints = || tools::Checkpoints::new(&workspace, data.path().join("checkpoints"));
    let agent = Coding::full(workspace.clone()).checkpoints(checkpoints()).agent(ScriptedProvider::new().text("Hi."));
    agent.sessions(store).build().unwrap().run("Hi.").await.unwrap();
    let mut made = fs::read_dir(data.path().join("checkpoints/1")).unwrap().map(|entry| entry.unwrap().path());
    let folder = made.find(|path| path.is_dir()).unwrap();
    copy_folder(&sample("../2/checkpoints"), &folder);

    rewind::Rewind::new(sessions, "s").files(checkpoints()).plan().await.unwrap().apply().await.unwrap();
    assert_eq!(fs::read_to_string(work.path().join("a.txt")).unwrap(), "old\n");
}

#[cfg(feature = "terminal")]
#[tokio::test]
async fn kept_rules_open() {
    assert_eq!(tools::terminal::KeptRules::at(sample("../2/allowed.txt")).list().await.unwrap().len(), 3);
}
