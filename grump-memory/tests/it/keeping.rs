//! Nothing that was stored is lost or stranded, and nothing that was erased stays.

use grump_core::{Agent, MemoryStore, Scope, ScriptedProvider, SessionQuery, SessionStore, Sessions};
use grump_memory::{EraseError, InMemorySessions, Memory, MemoryStatus, SqliteSessions, erase_owner};
use rusqlite::Connection;

use crate::support::{ask, day, fact, statuses, store, texts, tidy};

on_both_stores!(
    Memory::in_memory(),
    Memory::open,
    [
        old_notes_fade_from_their_import,
        one_wrong_clock_archives_nothing_and_puts_off_nothing,
        consolidations_are_undone_one_at_a_time,
        a_project_moves_whole_and_joins_another,
    ]
);

fn faint_notes() -> String {
    (0..5)
        .map(|number| format!("{{\"text\": \"Port {number}\", \"at\": \"2015-01-01T00:00:00Z\", \"salience\": 0.1}}\n"))
        .collect()
}

async fn live(memory: &Memory) -> usize {
    statuses(memory).await.iter().filter(|status| **status == MemoryStatus::Live).count()
}

async fn old_notes_fade_from_their_import(memory: Memory) {
    memory.clone().clock(day(0)).import(&Scope::default(), faint_notes()).await.unwrap();
    assert_eq!(tidy(&memory, 1).await.archived.len(), 0);
    assert_eq!(tidy(&memory, 400).await.archived.len(), 5);
}

async fn one_wrong_clock_archives_nothing_and_puts_off_nothing(memory: Memory) {
    let write_on = async |number, text| store(&memory.clone().clock(day(number)), [fact(text).pinned()]).await;
    memory.clone().clock(day(0)).import(&Scope::default(), faint_notes()).await.unwrap();
    for (number, text) in [(0, "Use tabs"), (3000, "CI is red"), (3000, "use tabs."), (2, "Lint is slow")] {
        write_on(number, text).await;
    }
    assert_eq!((live(&memory).await, texts(&memory, ask("tabs")).await.len()), (8, 1));
    write_on(400, "A year on").await;
    write_on(402, "And two days").await;
    assert_eq!(live(&memory).await, 5);
}

pub async fn consolidations_are_undone_one_at_a_time(memory: Memory) {
    let memory = memory.clock(day(0));
    store(&memory, ["Use tabs", "use tabs."].map(|text| fact(text).salience(0.9))).await;
    assert_eq!(tidy(&memory, 1).await.merged.len(), 1);
    memory.import(&Scope::default(), faint_notes()).await.unwrap();
    assert_eq!(tidy(&memory, 400).await.archived.len(), 5);
    for count in [5, 1, 0] {
        assert_eq!(memory.undo_consolidation(&Scope::default()).await.unwrap(), count);
    }
    assert_eq!(live(&memory).await, 7);
}

pub async fn a_project_moves_whole_and_joins_another(memory: Memory) {
    let (old, new) = (Scope::project("old"), Scope::project("new"));
    let theirs = old.clone().for_user("42");
    let told = [
        (&old, "same", "We deploy on Thursdays"),
        (&new, "same", "We deploy on Thursdays"),
        (&old, "taken", "We deploy with Helm"),
        (&new, "taken", "We deploy from main"),
        (&old.clone().in_session("s"), "narrow", "We deploy today"),
        (&theirs, "theirs", "They deploy never"),
    ];
    store(&memory, told.map(|(scope, id, text)| fact(text).id(id).scope(scope.clone()))).await;
    assert_eq!(memory.move_project(&old, "new").await.unwrap(), 3);
    assert_eq!(texts(&memory, ask("deploy").scope(new.clone())).await.len(), 3);
    assert_eq!(memory.scopes().await.unwrap(), [new.clone(), new.clone().in_session("s"), theirs]);

    let id = memory.remember(fact("Use tabs").scope(new.clone())).await.unwrap();
    memory.move_project(&new, "newer").await.unwrap();
    memory.move_project(&Scope::project("newer"), "newest").await.unwrap();
    let newest = Scope::project("newest");
    assert_eq!(memory.import(&newest, r#"{"text": "Use tabs"}"#).await.unwrap(), 0);
    assert_eq!(memory.remember(fact("Use tabs").scope(newest)).await.unwrap(), id);
}

pub async fn erase_a_user_and_then_the_tenant(memory: &Memory, journals: impl SessionStore + Clone + 'static) {
    let tenant = Scope::global().for_tenant("zebra-corp");
    let user = tenant.clone().for_user("okapi@example.org");
    let mut in_shop = user.clone();
    in_shop.project = Some("shop".into());
    let scopes = [
        (&user, "okapi 1"),
        (&in_shop, "okapi 2"),
        (&tenant.clone().for_user("2"), "zebra"),
        (&Scope::default(), "kept"),
    ];
    for (scope, words) in scopes {
        let agent = Agent::builder(ScriptedProvider::new().text(words)).sessions(journals.clone()).build().unwrap();
        agent.run(words).session(words).scope(scope.clone()).await.unwrap();
        store(memory, [fact(words).scope(scope.clone())]).await;
    }
    drop(journals.claim("okapi wrote nothing").await.unwrap());
    let sessions = Sessions::new(journals);
    assert_eq!(erase_owner(&Scope::global(), &sessions, memory).await, Err(EraseError::NoOwner));
    assert_eq!(erase_owner(&in_shop, &sessions, memory).await, Err(EraseError::TooNarrow));
    for (owner, count) in [(user, 2), (tenant, 1)] {
        let erased = erase_owner(&owner, &sessions, memory).await.unwrap();
        assert_eq!((erased.sessions, erased.memories), (count, count));
    }
    assert_eq!(sessions.ids().await.unwrap(), ["kept"]);
    assert_eq!(memory.scopes().await.unwrap(), [Scope::default()]);
}

#[tokio::test]
async fn a_user_and_a_tenant_are_erased_in_memory() {
    erase_a_user_and_then_the_tenant(&Memory::in_memory(), InMemorySessions::new()).await;
}

/// In another process, since closing a handle here would drop the readers' locks.
fn files_hold(folder: &tempfile::TempDir, word: &str) -> bool {
    std::process::Command::new("grep").args(["-rqa", word]).arg(folder.path()).status().unwrap().success()
}

#[cfg(unix)]
#[tokio::test]
async fn what_is_erased_leaves_the_files_even_if_a_reader_was_in_the_way() {
    for has_reader in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["memory.db", "sessions.db"].map(|name| folder.path().join(name));
        let (memory, journals) =
            (Memory::open(&paths[0]).await.unwrap(), SqliteSessions::open(&paths[1]).await.unwrap());
        let readers = paths.map(|path| Connection::open(path).unwrap());
        for reader in readers.iter().filter(|_| has_reader) {
            reader.execute_batch("BEGIN; SELECT count(*) FROM sqlite_schema").unwrap();
        }
        erase_a_user_and_then_the_tenant(&memory, journals.clone()).await;
        if has_reader {
            assert!(files_hold(&folder, "okapi"));
            drop(readers);
            memory.scopes().await.unwrap();
            journals.list().await.unwrap();
        }
        assert!(files_hold(&folder, "kept") && !files_hold(&folder, "okapi") && !files_hold(&folder, "zebra"));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn rows_that_moved_between_pages_leave_no_copy() {
    let folder = tempfile::tempdir().unwrap();
    let journals = SqliteSessions::open(folder.path().join("sessions.db")).await.unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let name = |number: u32| format!("user{number:02}@example.org");
    for _ in 0..300 {
        let user = name(random.u32(..60));
        let words = format!("{user} {}", "so ".repeat(random.usize(..300)));
        let agent = Agent::builder(ScriptedProvider::new().text(&words)).sessions(journals.clone()).build().unwrap();
        agent.run(words).session(&user).scope(Scope::global().for_user(&user)).await.unwrap();
    }
    let sessions = Sessions::new(journals);
    for user in (0..60).map(name) {
        erase_owner(&Scope::global().for_user(&user), &sessions, &Memory::in_memory()).await.unwrap();
        assert!(!files_hold(&folder, &user), "{user}");
    }
}

/// `damage` spoils each stored record that holds the word "broken".
pub async fn damaged_memories_hide_no_other(memory: &Memory, damage: impl AsyncFn()) {
    let scope = Scope::default();
    let told = ["one", "two", "three", "four"].map(|id| fact(&format!("Shard {id} is broken")).id(id));
    store(memory, told.clone().into_iter().chain([fact("Shard five is sound")])).await;
    let backup = memory.export(&scope).await.unwrap();
    damage().await;
    assert_eq!(texts(memory, ask("shard")).await, ["Shard five is sound"]);
    assert_eq!(memory.export(&scope).await.unwrap().lines().count(), 1);
    let mut damaged = memory.damaged(&scope).await.unwrap();
    damaged.sort();
    assert_eq!(damaged, ["four", "one", "three", "two"]);

    assert!(memory.forget(&scope, "one").await.unwrap());
    store(memory, [told[1].clone()]).await;
    assert_eq!(memory.import(&scope, backup.lines().nth(2).unwrap()).await.unwrap(), 1);
    assert_eq!(texts(memory, ask("shard")).await.len(), 3);
    assert_eq!(memory.damaged(&scope).await.unwrap(), ["four"]);
    assert_eq!(memory.forget_all(&scope).await.unwrap(), 4);
    assert_eq!(memory.scopes().await.unwrap(), []);
}

#[tokio::test]
async fn a_damaged_memory_is_skipped_named_and_can_be_erased_or_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("memory.db");
    let memory = Memory::open(&path).await.unwrap();
    let flip = "UPDATE records SET record = replace(record, 'broken', CAST(x'e2' AS TEXT))";
    damaged_memories_hide_no_other(&memory, async || Connection::open(&path).unwrap().execute_batch(flip).unwrap())
        .await;
}

#[tokio::test]
async fn the_sound_entries_of_a_damaged_journal_are_rescued() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sessions.db");
    let journals = SqliteSessions::open(&path).await.unwrap();
    let agent = Agent::builder(ScriptedProvider::new().text("Hello.")).sessions(journals.clone()).build().unwrap();
    agent.run("Precious words.").session("s").await.unwrap();
    let flip = "UPDATE entries SET entry = replace(entry, 'run_ended', CAST(x'e2' AS TEXT))";
    Connection::open(&path).unwrap().execute(flip, []).unwrap();

    let sessions = Sessions::new(journals);
    let lines = sessions.rescue("s").await.unwrap();
    assert!(lines[0].as_ref().unwrap().contains("Precious words.") && lines[1].is_ok() && lines[2].is_err());
    assert_eq!(sessions.page(&SessionQuery::default()).await.unwrap().len(), 1);
    sessions.delete("s").await.unwrap();
}

#[tokio::test]
async fn an_import_is_a_stream_that_has_an_end_and_names_unknown_keys() {
    let (memory, scope) = (Memory::in_memory(), Scope::default());
    let error = memory.import_from(&scope, std::io::repeat(0)).await.unwrap_err().to_string();
    assert!(error.contains("line 1") && error.contains("over 1048576 bytes"), "{error}");
    let imported = memory.import_from(&scope, &br#"{"text": "Port 1", "Salince": 1, "tags": []}"#[..]).await.unwrap();
    assert_eq!((imported.count, Vec::from_iter(imported.unknown_keys)), (1, vec!["salince".into(), "tags".into()]));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_tool_that_reads_the_live_files_loses_no_entry() {
    const CHILD_DATABASE: &str = "GRUMP_TEST_SESSIONS_DATABASE";
    if let Some(path) = std::env::var_os(CHILD_DATABASE) {
        // The last to close a database deletes its log.
        let other = Connection::open(path).unwrap();
        let count: i64 = other.query_row("SELECT count(*) FROM entries", [], |row| row.get(0)).unwrap();
        return assert_eq!(count.to_string(), std::env::var("GRUMP_TEST_ENTRIES").unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sessions.db");
    let mut claim = SqliteSessions::open(&path).await.unwrap().claim("s").await.unwrap();
    for count in 1..4 {
        claim.append(&crate::sessions::entry(count).await).await.unwrap();
        for file in folder.path().read_dir().unwrap() {
            let _ = std::fs::read(file.unwrap().path());
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.arg("a_tool_that_reads_the_live").env(CHILD_DATABASE, &path).env("GRUMP_TEST_ENTRIES", count.to_string());
        assert!(child.output().unwrap().status.success(), "entry {count} is lost");
    }
}
