//! Files that grump or its users wrote, and text on its way into memory.

use std::fs;

use grump::daemon::Daemon;
use grump::memory::backend::{Backend, Candidates, Change, InMemoryBackend, Record, Search, Select};
use grump::memory::{InMemorySessions, Memory};
use grump::providers::{Catalog, Profile};
use grump::testing::{Cassette, CassetteMode};
use grump::*;
use proptest::prelude::*;
use proptest::sample::select;

use super::{bytes, json_value, survives, text};
use crate::formats::sample;
use crate::recorded_sessions::Shop;
use crate::support::echoing;

fn content(name: &str) -> Vec<u8> {
    fs::read(sample(name)).unwrap()
}

#[test]
fn cassettes() {
    const NAME: &str = "338514dbb4a957ea-23af56852a296f88.json";
    survives(bytes(content(&format!("cassette/{NAME}"))), async |file| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(NAME), file).unwrap();
        let player = Cassette::new(folder.path(), CassetteMode::Replay).player(ModelInfo::new("any", "model"));
        let _miss = player.complete(&Request::new("Hullo.")).await;
        player.complete(&Request::new("Hello.")).await.is_ok()
    });
}

#[test]
fn chained_cassettes() {
    let folder = || fs::read_dir(sample("../2/cassette-chain")).unwrap().map(|entry| entry.unwrap().path());
    let file = |path: std::path::PathBuf| (Just(path.file_name().unwrap().to_owned()), bytes(fs::read(path).unwrap()));
    survives(select(folder().collect::<Vec<_>>()).prop_flat_map(file), async move |(name, file)| {
        let copy = tempfile::tempdir().unwrap();
        for path in folder() {
            fs::copy(&path, copy.path().join(path.file_name().unwrap())).unwrap();
        }
        fs::write(copy.path().join(name), file).unwrap();
        let player = || Cassette::new(copy.path(), CassetteMode::Replay).player(ModelInfo::new("any", "model"));
        let _miss = Shop::with("Found.").agent(player()).build().unwrap().run("Where is order 7?").await;
        Shop::with("Lost.").agent(player()).build().unwrap().run("Where is order 7?").await.is_ok()
    });
}

#[test]
fn recorded_sessions() {
    let session = serde_json::from_slice(&content("../2/cassette-session/session.json")).unwrap();
    survives(json_value(session), async |session| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("session.json"), session.to_string()).unwrap();
        let cassette = Cassette::new(folder.path(), CassetteMode::Replay);
        let agent = Shop::default().agent(cassette.player(ModelInfo::new("any", "model"))).build().unwrap();
        let _ = agent.run("Where is order 7?").await;
        cassette.replay_session(&agent).await.is_ok()
    });
}

#[cfg(feature = "eval")]
#[test]
fn data_sets_and_reports() {
    const CASES: &str = "{\"id\": 1, \"input\": \"a\", \"expected\": {\"n\": [1]}, \"tools\": [\"b\"]}\n{\"input\": 2, \"expected\": \"2\"}";
    survives((text(CASES), text(content("../2/eval-report.json"))), async |(cases, report)| {
        let earlier = eval::Report::from_json(&report);
        let Ok(cases) = eval::Case::parse_jsonl(&cases) else { return false };
        let eval = eval::Eval::new(cases).scorer(eval::Scorer::contains()).scorer(eval::Scorer::equals());
        let Ok(now) = eval.run("now", async |trial| Ok(trial.case.input.clone())).await else { return false };
        !earlier.unwrap_or(now.clone()).compare(&now).to_html().is_empty()
    });
}

#[test]
fn journals() {
    let journal = prop_oneof![text(content("journal.jsonl")), text(content("../2/journal.jsonl"))];
    survives((journal, any::<bool>()), async |(journal, resumes)| {
        let store = InMemorySessions::new();
        let mut claim = store.claim("s").await.unwrap();
        for entry in journal.lines().filter_map(|line| Entry::decode(line).ok()) {
            claim.append(&entry).await.unwrap();
        }
        drop(claim);
        let sessions = Sessions::new(store.clone());
        let _ = (sessions.follow("s").poll().await, sessions.fork("s", None).await, sessions.export("s").await);
        for request in sessions.get("s").await.iter().flat_map(|session| &session.pending) {
            let _ = sessions.decide(request, Decision::Allow).await;
        }
        let model = ScriptedProvider::new().text("One.").text("Two.").text("Three.");
        let agent = echoing(model).context_window(2_000).sessions(store).build().unwrap();
        if resumes { agent.resume("s").await } else { agent.run("Go.").session("s").await }.is_ok()
    });
}

#[test]
fn profiles() {
    survives(text(content("profile.toml")), async |profile| {
        Profile::parse(&profile, &["main"]).map(|profile| profile.role("light").map(|role| role.info())).is_ok()
    });
}

#[test]
fn catalogs() {
    survives(text(content("models.json")), async |models| Catalog::default().extend_from_json(&models).is_ok());
}

async fn use_up(memory: &Memory) {
    let scope = Scope::default();
    let _ = memory.recall(&RecallQuery::new("When do we deploy?")).await;
    let _ = memory.remember(NewMemory::new("We deploy on Thursdays!").session("planning")).await;
    let _ = memory.consolidate(&ConsolidateOptions::new(scope.clone())).await;
    let _ = (memory.export(&scope).await, memory.restore(&scope, "again").await, memory.forget(&scope, "day").await);
}

#[test]
fn imports() {
    survives(text(content("memories.jsonl")), async |lines| {
        let memory = Memory::in_memory();
        let imported = memory.import(&Scope::default(), lines).await;
        use_up(&memory).await;
        imported.is_ok()
    });
}

/// Stores its own record in place of the first one called `day`.
struct Swapping(InMemoryBackend, Record);

#[async_trait]
impl Backend for Swapping {
    async fn commit(&self, mut changes: Vec<Change>) -> Result<bool, MemoryError> {
        for change in changes.iter_mut().filter(|change| change.id == "day" && change.expected.is_none()) {
            change.record = Some(self.1.clone());
        }
        self.0.commit(changes).await
    }

    async fn read(&self, scope: &Scope, select: Select) -> Result<Vec<Record>, MemoryError> {
        self.0.read(scope, select).await
    }

    async fn search(&self, search: Search) -> Result<Candidates, MemoryError> {
        self.0.search(search).await
    }

    async fn known_keys(&self, scopes: &[Scope], keys: &[String]) -> Result<Vec<bool>, MemoryError> {
        self.0.known_keys(scopes, keys).await
    }

    async fn scopes(&self) -> Result<Vec<Scope>, MemoryError> {
        self.0.scopes().await
    }
}

#[test]
fn records() {
    survives(text(content("record.json")), async |record| {
        let Ok(record) = Record::decode(&record) else { return false };
        let memory = Memory::new(Swapping(InMemoryBackend::new(), record));
        memory.import(&Scope::default(), String::from_utf8(content("memories.jsonl")).unwrap()).await.unwrap();
        use_up(&memory).await;
        true
    });
}

#[tokio::test]
async fn a_record_at_the_last_possible_turn_is_recalled() {
    let mut record: serde_json::Value = serde_json::from_slice(&content("record.json")).unwrap();
    record["turn"] = u64::MAX.into();
    let memory = Memory::new(Swapping(InMemoryBackend::new(), Record::decode(&record.to_string()).unwrap()));
    memory.remember(NewMemory::new("We deploy on Thursdays.").id("day")).await.unwrap();
    assert_eq!(memory.recall(&RecallQuery::new("Thursdays")).await.unwrap()[0].id, "day");
}

#[test]
fn memories_and_queries() {
    const NOTE: &str = "Deploys: moved from 3 May 2023 to last Friday, 2024-02-29. api_key = \"sk-ant-0123456789abcdefghij\", \
        postgres://app:pw12345@db/shop, Authorization: Bearer abcdef0123456789\n-----BEGIN PRIVATE KEY-----\nMIIE\n-----END PRIVATE KEY-----";
    const QUERY: &str =
        "What did we deploy 12 weeks ago, on May 3rd, 2023, in 2024-02 or the week before 31 December 1999?";
    survives((text(NOTE), text(NOTE), text(QUERY)), async |(note, twin, query)| {
        let memory = Memory::in_memory();
        let _ = (memory.remember(NewMemory::new(note)).await, memory.remember(NewMemory::new(twin)).await);
        let _ = memory.consolidate(&ConsolidateOptions::new(Scope::default())).await;
        memory.recall(&RecallQuery::new(query)).await.is_ok()
    });
}

#[test]
fn goals() {
    let file = |id| (Just(id), bytes(content(&format!("daemon/goals/{id}.json"))));
    survives(select(&["4edc820db3b8", "f56144c02ac0"][..]).prop_flat_map(file), async |(id, file)| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("goals")).unwrap();
        fs::write(folder.path().join(format!("goals/{id}.json")), file).unwrap();
        // No worker runs, since the goal could name any folder.
        let daemon = Daemon::new(folder.path(), InMemorySessions::new());
        let _ = (daemon.list().await, daemon.cancel(id).await, daemon.retry(id).await);
        daemon.get(id).await.is_ok()
    });
}

#[test]
fn pictures() {
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0crc.\0\0\0\0IEND\xaeB`\x82";
    let jpeg = b"\xff\xd8\xff\xe1\0\x06\xff\xd8\xff\xd9\xff\xc0\0\x0b\x08\0\x01\0\x01\x01\x01\x11\0\xff\xda\0\x02pixels\xff\xd9";
    let gif = b"GIF89a\x01\0\x01\0\0\0\0,pixels\0;";
    let webp = [&b"RIFF\x2a\0\0\0WEBPVP8X\x0a\0\0\0"[..], &[0; 30]].concat();
    survives(prop_oneof![bytes(png), bytes(jpeg), bytes(gif), bytes(webp)], async |it| Image::from_bytes(&it).is_ok());
}

#[cfg(feature = "eval")]
#[test]
fn tasks() {
    survives(text(content("task.toml")), async |task| {
        eval::battery::Task::parse("edit", &task).map(|task| task.reference()).is_ok()
    });
}

#[cfg(feature = "eval")]
#[test]
fn conversations() {
    use eval::memory::{Locomo, MemoryEval};
    survives(text(format!("[{}]", crate::memory_eval::sample("conv-1"))), async |file| {
        let Ok(locomo) = Locomo::new().read("own", &file) else { return false };
        MemoryEval::new(Memory::in_memory).locomo(&locomo).await.is_ok()
    });
}
