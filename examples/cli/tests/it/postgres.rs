//! `--store` and `GRUMP_STORE`.

use crate::harness::{Ended, Harness};

#[test]
fn a_store_that_cannot_be_used_stops_the_command_and_shows_no_password() {
    let harness = Harness::new([]);
    let advice = if cfg!(feature = "postgres") { "postgres://USER" } else { "--features postgres" };
    for store in ["postgres://me:a@hunter2@127.0.0.1/db", "password=hunter2", ""] {
        let commands = [
            harness.bare(&["memory", "add", "A fact."]),
            harness.bare(&["sessions", "list"]),
            harness.command(&["run", "Go."]),
            harness.command(&["resume", "chat"]),
        ];
        for mut command in commands {
            let ended = Ended::from(command.env("GRUMP_STORE", store).output().unwrap()).with_status(2).saying(advice);
            assert!(!ended.stderr.contains("hunter2"), "{ended:?}");
        }
    }
    assert!(!harness.home.path().join("memory.db").exists() && !harness.home.path().join("sessions.db").exists());
}

#[test]
fn help_names_the_variable_and_not_its_value() {
    let help = Harness::new([]).bare(&["run", "--help"]).env("GRUMP_STORE", "hunter2").output().unwrap();
    let help = Ended::from(help).with_status(0).stdout;
    assert!(help.contains("GRUMP_STORE") && !help.contains("hunter2"), "{help}");
}

#[cfg(feature = "postgres")]
mod on_a_server {
    use serde_json::json;
    use tempfile::TempDir;

    use super::*;
    use crate::harness::{NOTES, overwrite_notes};
    use crate::server::text;

    /// The URL of an empty database, which replaces the one from the same test's last run.
    async fn database(test: &str) -> String {
        let server = std::env::var("GRUMP_TEST_POSTGRES").expect("set GRUMP_TEST_POSTGRES with tests/servers.sh");
        let (client, connection) = tokio_postgres::connect(&server, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        let name = format!("grump_test_cli_{test}");
        client.batch_execute(&format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)")).await.unwrap();
        client.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        format!("{}/{name}", server.rsplit_once('/').unwrap().0)
    }

    #[tokio::test]
    #[ignore = "needs Postgres"]
    async fn a_paused_run_is_approved_and_finished_from_another_home() {
        let (url, harness) = (database("paused").await, Harness::new([overwrite_notes(), text("Done.")]).with_memory());
        let paused = harness.grump(&["run", "--store", &url, "--approve", "defer", "--json", "Change it."]);
        let finished = paused.with_status(3).last_json();
        assert_eq!(harness.notes(), NOTES);

        let (elsewhere, session) = (TempDir::new().unwrap(), finished["session"].as_str().unwrap());
        let mut resume = harness.command(&["resume", session, "--approve", "all"]);
        let resumed = resume.env("GRUMP_HOME", elsewhere.path()).env("GRUMP_STORE", &url).output().unwrap();
        assert_eq!(Ended::from(resumed).with_status(0).stdout, "Done.\n");
        assert_eq!((harness.notes().as_str(), harness.server.requests().len()), ("The code is 0000.\n", 2));
        harness.grump(&["resume", session]).with_status(1).saying("there is no session");
    }

    #[tokio::test]
    #[ignore = "needs Postgres"]
    async fn export_and_import_move_a_store_to_postgres_and_back() {
        let (url, first, last) = (database("moved").await, Harness::new([]), Harness::new([]));
        let memory = |harness: &Harness, args: &[&str]| {
            Ended::from(harness.bare(&["memory"]).args(args).output().unwrap()).with_status(0).stdout
        };
        let file = first.home.path().join("lines.jsonl").display().to_string();
        let lines = [
            json!({"id": "new", "text": "We deploy on Thursdays.", "session": "one", "pinned": true}),
            json!({"id": "old", "text": "We deploy on Mondays.", "session": "one", "status": {"superseded": "new"}}),
            json!({"text": "nul \0 and 東京", "scope": {"user": "a\0b"}, "status": "archived", "salience": 0.9}),
        ];
        std::fs::write(&file, lines.map(|line| format!("{line}\n")).concat()).unwrap();
        memory(&first, &["import", &file]);
        memory(&first, &["add", "--global", "The API listens on 8443."]);
        memory(&first, &["recall", "deploy"]);
        let exported = memory(&first, &["export", "--all"]);
        assert!(exported.lines().count() == 4 && exported.contains("\"uses\":1"), "{exported}");

        std::fs::write(&file, &exported).unwrap();
        memory(&last, &["import", &file, "--store", &url]);
        assert_eq!(memory(&last, &["export", "--all"]), "");
        assert!(memory(&first, &["recall", "deploy", "--peek", "--store", &url]).contains("Thursdays"));
        std::fs::write(&file, memory(&last, &["export", "--all", "--store", &url])).unwrap();
        memory(&last, &["import", &file]);
        assert_eq!([std::fs::read_to_string(&file).unwrap(), memory(&last, &["export", "--all"])], [&*exported; 2]);
    }
}
