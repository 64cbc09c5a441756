//! Memory and sessions on a real Postgres: `eval "$(tests/servers.sh start)"`, then run with `--ignored`.

use futures::future::{join_all, try_join_all};
use grump_core::conformance::{check_memory, check_sessions, check_tenants};
use grump_core::{
    Embedder, Embeddings, MemoryStore, ModelInfo, ProviderError, Scope, SessionError, SessionStore, Sessions, TextKind,
    async_trait,
};
use grump_memory::backend::conformance;
use grump_memory::{Memory, Postgres, PostgresError};
use serde_json::json;
use tokio_postgres::{Client, NoTls};

use crate::sessions::entry;
use crate::support::{ask, best, day, fact, recall, store, tidy};
use crate::{keeping, rules};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `eval \"$(tests/servers.sh start)\"`"))
}

async fn client(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// An empty database, which replaces the one from the same test's last run.
struct Database {
    name: String,
    url: String,
    admin: Client,
}

impl Database {
    async fn new(test: &str) -> Self {
        let (server, name) = (variable("GRUMP_TEST_POSTGRES"), format!("grump_test_{test}"));
        let admin = client(&server).await;
        admin.batch_execute(&format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)")).await.unwrap();
        admin.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        Self { name, admin: client(&url).await, url }
    }

    async fn connect(&self) -> Postgres {
        Postgres::connect(&self.url).await.unwrap()
    }

    async fn run(&self, sql: &str) {
        self.admin.batch_execute(sql).await.unwrap();
    }
}

/// Puts texts about pets along one axis, and all others along another.
struct Pets(ModelInfo, usize);

fn pets(dimensions: usize) -> Pets {
    Pets(ModelInfo::new("fake", "pets"), dimensions)
}

#[async_trait]
impl Embedder for Pets {
    fn info(&self) -> &ModelInfo {
        &self.0
    }

    async fn embed(&self, texts: &[String], _: TextKind) -> Result<Embeddings, ProviderError> {
        let vector = |text: &String| {
            let axis = usize::from(text.contains("dog") || text.contains("puppy"));
            Vec::from_iter((0..self.1).map(|position| f32::from(position == axis)))
        };
        Ok(Embeddings::new(texts.iter().map(vector).collect()))
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn passes_the_checks_for_backends() {
    assert_eq!(conformance::check_backend(Database::new("backend").await.connect().await.backend()).await, []);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn passes_the_checks_for_memory_stores() {
    assert_eq!(check_tenants(Database::new("tenants").await.connect().await.memory()).await, []);
    assert_eq!(check_memory(Database::new("memory").await.connect().await.memory()).await, []);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_fact_can_become_a_rule() {
    let memory = Database::new("rules").await.connect().await.memory();
    rules::a_fact_that_is_told_again_as_a_rule_is_recalled_as_one(memory).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn passes_the_checks_for_session_stores() {
    assert_eq!(check_sessions(Database::new("sessions").await.connect().await.sessions()).await, []);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn many_may_set_up_an_empty_database_at_once() {
    let database = Database::new("start").await;
    let start = async |number| {
        database.connect().await.memory().embedder(pets(3)).remember(fact(&format!("Fact {number}."))).await
    };
    try_join_all((0..12).map(start)).await.unwrap();
    assert_eq!(database.connect().await.memory().list(&Scope::default()).await.unwrap().len(), 12);
    let outside = database.admin.query("SELECT FROM pg_tables WHERE schemaname = 'public'", &[]).await.unwrap();
    assert_eq!(outside.len(), 0);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_database_that_an_earlier_release_wrote_opens_whole() {
    sample_opens_whole(1).await;
    let postgres = sample_opens_whole(2).await;
    let of_tenant = ask("ferry").scope(Scope::project("shop").for_tenant("7").for_user("42"));
    assert_eq!(best(&postgres.memory(), of_tenant).await, "The ferry leaves at seven.");
}

async fn sample_opens_whole(version: u32) -> Postgres {
    let database = Database::new(&format!("saved_{version}")).await;
    let dump = format!("{}/../tests/formats/{version}/postgres.sql", env!("CARGO_MANIFEST_DIR"));
    database.run(&std::fs::read_to_string(dump).unwrap()).await;
    let (postgres, scope) = (database.connect().await, Scope::default());
    assert_eq!(postgres.memory().list(&scope).await.unwrap().len(), 4);
    assert_eq!(best(&postgres.memory(), ask("Thursdays")).await, "We deploy on Thursdays.");
    assert_eq!(best(&postgres.memory().embedder(pets(3)), ask("puppy")).await, "The dog sleeps.");
    assert!(postgres.memory().forget(&scope, "day").await.unwrap());
    assert_eq!(postgres.memory().list(&scope).await.unwrap().len(), 2);
    let session = Sessions::new(postgres.sessions()).get("s").await.unwrap();
    assert_eq!((session.steps, session.pending.len()), (5, 1));
    let query = grump_core::SessionQuery::default().scope(session.scope).status(session.status);
    assert_eq!(Sessions::new(postgres.sessions()).page(&query).await.unwrap()[0].id, "s");

    postgres.memory().move_project(&scope, "moved").await.unwrap();
    let moved = ask("puppy").scope(Scope::project("moved"));
    assert_eq!(best(&postgres.memory().embedder(pets(3)), moved).await, "The dog sleeps.");
    postgres
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn nothing_is_stranded_or_left_behind() {
    keeping::consolidations_are_undone_one_at_a_time(Database::new("undo").await.connect().await.memory()).await;
    keeping::a_project_moves_whole_and_joins_another(Database::new("move").await.connect().await.memory()).await;

    let database = Database::new("erase").await;
    let postgres = database.connect().await;
    keeping::erase_a_user_and_then_the_tenant(&postgres.memory(), postgres.sessions()).await;
    for table in ["scopes", "records", "sessions", "entries"] {
        let naming = format!("SELECT FROM grump.{table} AS held WHERE held::text ~ 'okapi|zebra'");
        assert_eq!(database.admin.query(&naming, &[]).await.unwrap().len(), 0, "{table}");
    }

    let database = Database::new("damage").await;
    let damage = async || database.run("UPDATE grump.records SET record = replace(record, 'broken', '\"')").await;
    keeping::damaged_memories_hide_no_other(&database.connect().await.memory(), damage).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_pooler_is_refused_in_transaction_mode_and_used_in_session_mode() {
    let pooler = variable("GRUMP_TEST_PGBOUNCER");
    let shared = format!("{pooler}/by_transaction");
    // The second time, the pooler has several of the server's connections to lend.
    for _ in 0..2 {
        for refusal in join_all((0..6).map(|_| Postgres::connect(&shared))).await {
            assert_eq!(refusal.unwrap_err(), PostgresError::TransactionPooler);
        }
    }
    let settings = client(&shared).await.simple_query("SELECT 1 WHERE current_setting('enable_seqscan') = 'off'").await;
    assert!(!settings.unwrap().iter().any(|message| matches!(message, tokio_postgres::SimpleQueryMessage::Row(_))));

    let _database = Database::new("pooled").await;
    let sessions = Postgres::connect(&format!("{pooler}/by_session")).await.unwrap().sessions();
    let mut claim = sessions.claim("s").await.unwrap();
    claim.append(&entry(1).await).await.unwrap();
    assert!(matches!(sessions.claim("s").await, Err(SessionError::Busy(_))));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_self_signed_certificate_can_be_its_own_root() {
    // The pooler's names only localhost, and only as its common name.
    let url = format!("{}/by_transaction", variable("GRUMP_TEST_PGBOUNCER"));
    let own = variable("GRUMP_TEST_PGBOUNCER_CERT");
    let other = variable("GRUMP_TEST_POSTGRES_ROOT_CERT");
    for (host, mode, root, is_trusted) in [
        ("localhost", "verify-full", &own, true),
        ("127.0.0.1", "verify-ca", &own, true),
        ("127.0.0.1", "verify-full", &own, false),
        ("localhost", "verify-ca", &other, false),
    ] {
        let url = format!("{}?sslmode={mode}&sslrootcert={root}", url.replace("127.0.0.1", host));
        let error = Postgres::connect(&url).await.unwrap_err();
        assert_eq!(error == PostgresError::TransactionPooler, is_trusted, "{host} {mode}: {error}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_newer_schema_is_refused_by_name() {
    let database = Database::new("newer").await;
    database.connect().await;
    database.run("INSERT INTO grump.migrations VALUES (99)").await;
    let error = Postgres::connect(&database.url).await.unwrap_err();
    assert_eq!(error, PostgresError::NewerVersion(99));
    assert!(error.to_string().contains("version 99"), "{error}");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_plain_role_needs_only_a_schema_and_pgvector_only_for_an_embedder() {
    let (database, password) = (Database::new("role").await, fastrand::u128(..));
    let role = format!(
        "DROP ROLE IF EXISTS grump_test_role; CREATE ROLE grump_test_role LOGIN PASSWORD '{password}@/';
         CREATE SCHEMA grump AUTHORIZATION grump_test_role"
    );
    database.run(&role).await;
    let url = format!("postgres://grump_test_role:{password}%40%2F@{}", database.url.split_once('@').unwrap().1);
    let memory = Postgres::connect(&url).await.unwrap().memory();
    store(&memory, [fact("We deploy on Thursdays.")]).await;
    assert_eq!(best(&memory, ask("deploy")).await, "We deploy on Thursdays.");

    // Too many dimensions for one of pgvector's indexes, and pgvector off the search path.
    let memory = memory.embedder(pets(4096));
    let error = memory.remember(fact("Rex is a dog.")).await.unwrap_err().to_string();
    assert!(error.contains("CREATE EXTENSION vector"), "{error}");
    database.run(r#"CREATE SCHEMA "Add Ons"; GRANT USAGE ON SCHEMA "Add Ons" TO PUBLIC; CREATE EXTENSION vector SCHEMA "Add Ons""#).await;
    store(&memory, [fact("Rex is a dog."), fact("Lunch is at noon.")]).await;
    assert_eq!(best(&memory, ask("puppy")).await, "Rex is a dog.");
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn claims_leave_the_pool_free_and_can_be_taken_again_at_once() {
    let database = Database::new("claims").await;
    let sessions = Postgres::connect(&format!("{}?pool_size=1", database.url)).await.unwrap().sessions();
    let other = database.connect().await.sessions();
    let ids = Vec::from_iter((0..50).map(|number| format!("goal {number}")));
    let mut claims = Vec::new();
    for id in &ids {
        claims.push(sessions.claim(id).await.unwrap());
        claims.last_mut().unwrap().append(&entry(0).await).await.unwrap();
    }
    assert_eq!(sessions.list().await.unwrap().len(), 50);
    assert!(matches!(other.claim(&ids[0]).await, Err(SessionError::Busy(_))));
    let elsewhere = Database::new("claims_elsewhere").await.connect().await.sessions();
    assert_eq!((other.is_claimed(&ids[0]).await, elsewhere.is_claimed(&ids[0]).await), (Ok(true), Ok(false)));
    for (id, claim) in ids.iter().zip(claims).take(10) {
        drop(claim);
        assert_eq!(other.is_claimed(id).await, Ok(false));
        drop(other.claim(id).await.unwrap());
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn when_connections_are_cut_the_pool_recovers_and_a_claim_never_writes_again() {
    let database = Database::new("cut").await;
    let postgres = database.connect().await;
    let (memory, sessions) = (postgres.memory(), postgres.sessions());
    store(&memory, [fact("We deploy on Thursdays.")]).await;
    let mut lost = sessions.claim("chat").await.unwrap();
    lost.append(&entry(1).await).await.unwrap();

    let ours = format!("datname = '{}' AND application_name = 'grump'", database.name);
    database.run(&format!("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {ours}")).await;
    assert_eq!(best(&memory, ask("deploy")).await, "We deploy on Thursdays.");
    sessions.claim("chat").await.unwrap().append(&entry(2).await).await.unwrap();
    for _ in 0..2 {
        let error = lost.append(&entry(3).await).await.unwrap_err().to_string();
        assert!(error.contains("resume the session"), "{error}");
    }
    assert_eq!(sessions.load("chat").await.unwrap(), [entry(1).await, entry(2).await]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn recalls_what_the_store_in_memory_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text =
        |words| Vec::from_iter((0..words).map(|_| format!("w{}", random.u32(..20) * random.u32(..20)))).join(" ");
    let line = |number: i64| format!("{}\n", json!({"text": text(8), "session": number / 10, "at": day(-number / 9)}));
    let lines: String = (0..1500).map(line).collect();
    let stores = [Memory::in_memory(), Database::new("same").await.connect().await.memory()];
    for memory in &stores {
        assert_eq!(memory.import(&Scope::default(), &lines).await.unwrap(), 1500);
    }
    for query in (0..10).map(|_| text(3)).chain(["w0 in December 2023".into(), "w0 & !( ':* \0 \\".into()]) {
        let ids = async |memory| Vec::from_iter(recall(memory, ask(&query)).await.into_iter().map(|found| found.id));
        let found = join_all(stores.iter().map(ids)).await;
        assert!(!found[0].is_empty() && found[0] == found[1], "{query:?} recalls {found:?}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_longest_texts_and_names_are_kept() {
    let memory = Database::new("long").await.connect().await.memory();
    let mut random = fastrand::Rng::with_seed(1);
    let name: String = (0..20_000).map(|_| random.alphanumeric()).chain(['\0']).collect();
    let many_keys: String =
        (0..Memory::MAX_TEXT_BYTES).map(|at| if at % 4 == 3 { '_' } else { random.lowercase() }).collect();
    let scope = Scope::project(&name).for_user(&name);
    for text in [many_keys, name[..16_000].to_lowercase(), "nul\0inside".to_owned()] {
        store(&memory, [fact(&text).scope(scope.clone()).session(&name)]).await;
        let found = recall(&memory, ask(&text).scope(scope.clone()).budget(100_000)).await;
        assert!(found.iter().any(|found| found.text == text), "{text:.20}");
    }
    assert_eq!(tidy(&memory, 1).await.merged, []);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn tls_checks_what_sslmode_asks_for() {
    let database = Database::new("tls").await;
    let root = variable("GRUMP_TEST_POSTGRES_ROOT_CERT");
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let saved =
        file("saved.pem", &format!("\u{feff}{}", std::fs::read_to_string(&root).unwrap().replace('\n', "\r\n")));
    let (stranger, empty) = (file("stranger.pem", STRANGER), file("empty.pem", ""));
    // The certificate names 127.0.0.1 alone.
    let misnamed = database.url.replace("127.0.0.1", "localhost");
    for (number, (url, parameters, wanted)) in [
        (&database.url, "sslmode=disable".to_owned(), Ok(false)),
        (&database.url, String::new(), Ok(true)),
        (&database.url, "target_session_attrs=primary".to_owned(), Ok(true)),
        (&database.url, format!("sslmode=prefer&sslrootcert={stranger}"), Err("UnknownIssuer")),
        (&misnamed, "sslmode=require".to_owned(), Ok(true)),
        (&database.url, format!("sslmode=verify-full&sslrootcert={root}"), Ok(true)),
        (&database.url, format!("sslmode=verify-full&sslrootcert={saved}"), Ok(true)),
        (&misnamed, format!("sslmode=verify-ca&sslrootcert={root}"), Ok(true)),
        (&misnamed, format!("sslmode=verify-full&sslrootcert={root}"), Err("not valid for name")),
        (&database.url, format!("sslmode=verify-full&sslrootcert={stranger}"), Err("UnknownIssuer")),
        (&database.url, format!("sslmode=verify-ca&sslrootcert={stranger}"), Err("UnknownIssuer")),
        (&database.url, format!("sslmode=require&sslrootcert={stranger}"), Err("UnknownIssuer")),
        (&database.url, "sslmode=verify-full".to_owned(), Err("invalid peer certificate")),
        (&database.url, "sslrootcert=system".to_owned(), Err("invalid peer certificate")),
        (&database.url, format!("sslmode=verify-full&sslrootcert={empty}"), Err("no PEM certificate")),
    ]
    .into_iter()
    .enumerate()
    {
        let name = format!("tls{number}");
        match (Postgres::connect(&format!("{url}?application_name={name}&{parameters}")).await, wanted) {
            (Ok(_open), Ok(is_encrypted)) => {
                let ssl = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1";
                assert_eq!(database.admin.query_one(ssl, &[&name]).await.unwrap().get::<_, bool>(0), is_encrypted);
            }
            (Err(error), Err(cause)) => assert!(error.to_string().contains(cause), "{parameters}: {error}"),
            (outcome, _) => panic!("{parameters}: {outcome:?}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_password_is_not_in_a_refusal_or_in_debug_output() {
    let database = Database::new("password").await;
    let (login, place) = database.url.split_once('@').unwrap();
    let (user, password) = login.rsplit_once(':').unwrap();
    let postgres = Postgres::connect(&format!("{user}@{place}?password={password}")).await.unwrap();
    assert!(!format!("{postgres:?} {:?} {:?}", postgres.backend(), postgres.sessions()).contains(password));
    for url in [format!("{user}:hunter2@{place}"), format!("{user}@{place}?password=hunter2")] {
        let error = Postgres::connect(&url).await.unwrap_err();
        assert!(error.to_string().contains("authentication failed") && !format!("{error:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn a_faulty_url_is_refused_and_not_quoted() {
    for url in [
        "",
        "host=127.0.0.1 password=hunter2",
        "mysql://me:hunter2@127.0.0.1/db",
        "postgres:/me:hunter2@127.0.0.1",
        "postgres://me:hunter2",
        "postgres://me:hunter2@",
        "postgres://me:a@hunter2@127.0.0.1/db",
        "postgres://me:a/hunter2@127.0.0.1/db",
        "postgres://me:hunter2@127.0.0.1:port/db",
        "postgres://me:hunter2@[::1/db",
        "postgres://127.0.0.1/db?password=a@hunter2",
        "postgres://127.0.0.1/db?password=a&hunter2",
        "postgres://127.0.0.1/db?password=a&hunter2=b",
        "postgres://127.0.0.1/db&password=hunter2",
        "postgres://127.0.0.1/db?sslmode=require?password=hunter2",
        "postgres://127.0.0.1/db?sslrootcert=missing?password=hunter2",
        "postgres://me:hunter2@127.0.0.1/db?pool_size=0",
        "postgres://me:hunter2@127.0.0.1/db?sslmode=verify-ca",
    ] {
        let error = Postgres::connect(url).await.unwrap_err();
        assert!(matches!(error, PostgresError::InvalidUrl(_)), "{url}: {error}");
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_server_that_has_no_tls_is_refused_when_tls_is_required() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let place = listener.local_addr().unwrap().to_string();
    let decline = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_u64().await.unwrap();
        socket.write_all(b"N").await.unwrap();
        socket.read_to_end(&mut Vec::new()).await.unwrap()
    };
    let url = format!("postgres://me:hunter2@{place}/db?sslmode=require");
    let (heard_after, outcome) = tokio::join!(decline, Postgres::connect(&url));
    let error = outcome.unwrap_err().to_string();
    assert!(
        heard_after == 0 && error.contains(&place) && error.contains("TLS") && !error.contains("hunter2"),
        "{error}"
    );
}

#[tokio::test]
async fn prefer_does_without_tls_when_the_handshake_fails() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    const PROTOCOL_3: u32 = 3 << 16;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://me@{}/db", listener.local_addr().unwrap());
    let serve = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_u64().await.unwrap();
        socket.write_all(b"S and no TLS").await.unwrap();
        listener.accept().await.unwrap().0.read_u64().await.unwrap() as u32
    };
    assert_eq!(tokio::join!(serve, Postgres::connect(&url)).0, PROTOCOL_3);
}

/// A root that has signed nothing.
const STRANGER: &str = "-----BEGIN CERTIFICATE-----
MIIBPDCB76ADAgECAhRaS0g4a/q7OxZh+HsPrsSfZx+UQTAFBgMrZXAwEzERMA8G
A1UEAwwIc3RyYW5nZXIwIBcNMjYxMjI1MjE0MDA2WhgPMjEyNjEyMDEyMTQwMDZa
MBMxETAPBgNVBAMMCHN0cmFuZ2VyMCowBQYDK2VwAyEA2anoCgIWfJEltOTjGF3Z
LQIHAoSrsIzsjy+RUPkhsz2jUzBRMB0GA1UdDgQWBBQDLOgclkk1KEzsUzbd7a0z
HSrVqzAfBgNVHSMEGDAWgBQDLOgclkk1KEzsUzbd7a0zHSrVqzAPBgNVHRMBAf8E
BTADAQH/MAUGAytlcANBAA2IpSvkSEU2NN2wg2Mh3uDnjxwo2QrKgQUcPlVvCJ0E
CxmMJvVCOnj2Mcy8hwUKGNImkrswBVr3N3absG7VIgk=
-----END CERTIFICATE-----
";
