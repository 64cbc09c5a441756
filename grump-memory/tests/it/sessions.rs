//! What any session store does.

use grump_core::conformance::check_sessions;
use grump_core::{Agent, Entry, ScriptedProvider, SessionError, SessionStore, Sessions, Timestamp};
use grump_memory::{InMemorySessions, SqliteSessions};
use tokio::sync::OnceCell;

on_both_stores!(InMemorySessions::new(), SqliteSessions::open, [passes_the_checks_for_session_stores]);

async fn passes_the_checks_for_session_stores(store: impl SessionStore + 'static) {
    assert_eq!(check_sessions(store).await, []);
}

#[tokio::test]
async fn a_damaged_session_hides_no_other_and_can_be_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sessions.db");
    let store = SqliteSessions::open(&path).await.unwrap();
    for id in ["damaged", "whole"] {
        store.claim(id).await.unwrap().append(&entry(1).await).await.unwrap();
    }
    let file = rusqlite::Connection::open(&path).unwrap();
    file.execute("UPDATE entries SET entry = '{' WHERE position = 1", []).unwrap();

    let sessions = Sessions::new(store);
    assert_eq!(sessions.ids().await.unwrap(), ["whole", "damaged"]);
    assert!(sessions.waiting().await.unwrap().is_empty());
    assert!(matches!(sessions.get("damaged").await, Err(SessionError::Damaged(_))));
    sessions.delete("damaged").await.unwrap();
    assert_eq!(sessions.ids().await.unwrap(), ["whole"]);
}

/// An entry that differs from others by its time.
pub async fn entry(millis: i64) -> Entry {
    static WRITTEN: OnceCell<Entry> = OnceCell::const_new();
    let written = WRITTEN.get_or_init(async || {
        let store = InMemorySessions::new();
        let agent = Agent::builder(ScriptedProvider::new().text("Hello.")).sessions(store.clone()).build().unwrap();
        agent.run("Hello.").session("chat").await.unwrap();
        store.load("chat").await.unwrap().remove(0)
    });
    let mut json = serde_json::to_value(written.await).unwrap();
    json["at"] = Timestamp::from_unix_millis(millis).to_string().into();
    Entry::decode(&json.to_string()).unwrap()
}
