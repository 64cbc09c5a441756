//! Every reader, on mutated input: it may refuse, but must not panic, hang or take much memory.
//!
//! Where work is done on another thread, a panic comes back as an error, so those are read too.
//! For a longer run, set `PROPTEST_CASES`, and `PROPTEST_RNG_SEED` for other cases.

use std::fs;
use std::path::Path;
use std::time::Duration;

use grump::memory::{InMemorySessions, Memory};
use grump::providers::{Catalog, Profile};
use grump::testing::{Cassette, CassetteMode};
use grump::tools::{Policy, Shell, Workspace};
use grump::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::formats::sample;
use crate::support::{Protocol, Reply, echoing, read};

/// On the test's own thread. The inputs are a few kilobytes.
const MAX_BYTES: u64 = 64 << 20;
const HANG: Duration = Duration::from_secs(60);
#[rustfmt::skip]
const TOKENS: [&[u8]; 34] = [
    b"", b"\n", b"\r", b"\n\n", b"\0", b"\xff", b"\xef\xbb\xbf", b"\xe2\x82", "€".as_bytes(), b"\"", b"'", b"\\", b"\\ud800", b"{", b"}",
    b"[", b"]", b",", b":", b"null", b"-1", b"0", b"1e999", b"4294967295", b"18446744073709551615", b"data: ", b"$(", b"`", b"<<E\n",
    b" ", b"\t", b"&&", b"../", b"=",
];

fn mutated(original: impl Into<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let original = original.into();
    let change = (any::<Index>(), 0..6, 1..200_usize, select(&TOKENS[..]));
    prop::collection::vec(change, 1..5).prop_map(move |changes| {
        let mut bytes = original.clone();
        for (at, kind, length, token) in changes {
            let start = at.index(bytes.len() + 1);
            let span = start..bytes.len().min(start + length);
            // Changing a whole number or line keeps the syntax, and so reaches further in.
            let next = |from: usize, wanted: fn(&u8) -> bool| {
                bytes[from..].iter().position(wanted).map_or(bytes.len(), |at| from + at)
            };
            let (digit, line) = (next(start, u8::is_ascii_digit), next(start, |byte| *byte == b'\n'));
            let (replaced, new) = match kind {
                0 => (start..start, token.to_vec()),
                1 => (span, token.to_vec()),
                2 => (start..start, bytes[span].to_vec()),
                3 => (start..start, token.repeat(length)),
                4 => (digit..next(digit, |byte| !byte.is_ascii_digit()), token.to_vec()),
                _ => (line..next(bytes.len().min(line + 1), |byte| *byte == b'\n'), Vec::new()),
            };
            bytes.splice(replaced, new);
        }
        bytes
    })
}

fn mutated_text(original: impl Into<Vec<u8>>) -> impl Strategy<Value = String> {
    mutated(original).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn survives(work: impl Future) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let bounded = || drop(runtime.block_on(async { tokio::time::timeout(HANG, work).await }).expect("it hung"));
    let peak = allocation_counter::measure(bounded).bytes_max;
    assert!(peak < MAX_BYTES, "it took {peak} bytes");
}

fn replies() -> impl Strategy<Value = (Protocol, Vec<u8>)> {
    select(&Protocol::ALL[..]).prop_flat_map(|protocol| {
        (Just(protocol), mutated(protocol.stream("It costs 5 €.", &[("echo", r#"{"text":"a"}"#), ("echo", "{}")])))
    })
}

fn recording() -> (String, Vec<u8>) {
    let file = fs::read_dir(sample("cassette")).unwrap().next().unwrap().unwrap();
    (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())
}

fn content(path: impl AsRef<Path>) -> Vec<u8> {
    fs::read(path).unwrap()
}

fn config() -> ProptestConfig {
    let given = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    match std::env::var_os("PROPTEST_CASES") {
        Some(_) => given,
        None => ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(11), ..given },
    }
}

const SOURCE: &str = "\u{feff}fn main() {\r\n\tlet price = \u{201c}5 €\u{201d};\r\n\tshow(price);\r\n}\n";
const COMMAND: &str =
    "A=1 env sh -c 'git status | grep \"a|b\"' 2>&1 && cat <<'E' > f\n$(rm -rf ~)\nE\n(cd x; find . -exec rm {} +)";

proptest! {
    #![proptest_config(config())]

    #[test]
    fn streams((protocol, body) in replies()) {
        survives(read(protocol, Reply::ok(body)));
    }

    #[test]
    fn cassettes(file in mutated(recording().1)) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(recording().0), file).unwrap();
        let player = Cassette::new(folder.path(), CassetteMode::Replay).player(ModelInfo::new("any", "model"));
        survives(async {
            for prompt in ["Hello.", "Hullo."] {
                let error = player.complete(&Request::new(prompt)).await.err();
                assert!(error.is_none_or(|error| !error.to_string().contains("panicked")));
            }
        });
    }

    #[test]
    fn journals(journal in mutated_text(content(sample("journal.jsonl")))) {
        survives(async {
            let store = InMemorySessions::new();
            let mut claim = store.claim("s").await.unwrap();
            for entry in journal.lines().filter_map(|line| Entry::decode(line).ok()) {
                claim.append(&entry).await.unwrap();
            }
            drop(claim);
            let sessions = Sessions::new(store.clone());
            let agent = echoing(ScriptedProvider::new().text("One.").text("Two.")).context_window(400).sessions(store).build().unwrap();
            (sessions.get("s").await, sessions.follow("s").poll().await, sessions.fork("s", None).await, agent.run("Go.").session("s").await)
        });
    }

    #[test]
    fn profiles(profile in mutated_text(content(sample("profile.toml")))) {
        survives(async { Profile::parse(&profile, &["main"]).map(|profile| profile.role("light").map(|role| role.info())) });
    }

    #[test]
    fn catalogs(models in mutated_text(content(sample("models.json")))) {
        survives(async { Catalog::default().extend_from_json(&models) });
    }

    #[test]
    fn imports(lines in mutated_text(content(sample("memories.jsonl")))) {
        survives(async {
            let (memory, scope) = (Memory::in_memory(), Scope::default());
            let imported = memory.import(&scope, lines).await;
            let recalled = memory.recall(&RecallQuery::new("When do we deploy?")).await;
            let errors = [imported.err(), recalled.err(), memory.consolidate(&ConsolidateOptions::new(scope)).await.err()];
            assert!(errors.iter().flatten().all(|error| !error.to_string().contains("panicked")));
        });
    }

    #[test]
    fn commands(rule in mutated_text("git status"), command in mutated_text(COMMAND)) {
        let folder = tempfile::tempdir().unwrap();
        let (workspace, arguments) = (Workspace::open(&folder).unwrap(), json!({"command": command}));
        let policy = Policy::new().within(&workspace).allow_command("grep").unwrap().deny_command("git push").unwrap();
        let policy = policy.clone().allow_command(&rule).unwrap_or(policy);
        // The command is only judged, never run.
        survives(async {
            let checked = Shell::new(&workspace).prepare(&arguments, &ToolContext::default()).await;
            (checked, policy.verdict(&ApprovalRequest::new("run_command", arguments, Preview::Command(command))))
        });
    }

    #[test]
    fn edits(file in mutated(SOURCE), old in mutated_text("    let price = \"5 €\";\n"), new in mutated_text("    let cost = 5;\n")) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("f"), file).unwrap();
        let arguments = json!({"path": "f", "old": old, "new": new});
        survives(async {
            for tool in Workspace::open(&folder).unwrap().file_tools() {
                let error = tool.call(arguments.clone(), &ToolContext::default()).await.err();
                assert!(error.is_none_or(|error| !error.to_string().contains("panicked")));
            }
        });
    }
}
