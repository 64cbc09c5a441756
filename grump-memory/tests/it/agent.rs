//! A memory in the hands of an agent with a scripted model.

use grump_core::{Agent, Clock, MemoryStore, NewMemory, ScriptedProvider, Timestamp};
use grump_memory::Memory;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const HEADING: &str = "Relevant Memory (recalled within budget)";

/// The memory block that a new session's system prompt gets for this prompt.
async fn block_for(memory: Memory, budget: usize, prompt: &str) -> Option<String> {
    let model = ScriptedProvider::new().text("Done.");
    let agent = Agent::builder(model).memory(memory).memory_budget(budget).build().unwrap();
    agent.run(prompt).await.unwrap();
    agent.provider().requests()[0].system_blocks().find(|block| block.contains(HEADING)).map(str::to_owned)
}

#[tokio::test]
async fn a_new_session_recalls_earlier_work() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || Memory::open(folder.path().join("memory.db")).await.unwrap();
    let model = ScriptedProvider::new().text("The tax was rounded twice.");
    Agent::builder(model).memory(open().await).build().unwrap().run("Fix the invoice total.").await.unwrap();

    let block = block_for(open().await, 1500, "What was wrong with invoices?").await.unwrap();
    assert!(block.contains("The tax was rounded twice."), "{block}");
    assert_eq!(block_for(open().await, 1500, "What is the capital of Peru?").await, None);
}

#[tokio::test]
async fn the_block_has_the_dates_of_the_users_clock() {
    struct NewZealand;
    impl Clock for NewZealand {
        fn now(&self) -> Timestamp {
            "2026-03-05T08:00:00+13:00".parse().unwrap()
        }
        fn utc_offset(&self, _: Timestamp) -> i32 {
            13 * 3600
        }
    }
    let memory = Memory::in_memory();
    let morning = "2026-03-02T09:00:00+13:00".parse().unwrap();
    memory.remember(NewMemory::new("The invoice job was moved.").id("job").at(morning)).await.unwrap();
    let agent = Agent::builder(ScriptedProvider::new().text("Done.")).memory(memory).clock(NewZealand).build().unwrap();
    agent.run("When was the invoice job moved?").await.unwrap();
    let block = agent.provider().requests()[0].system_text();
    assert!(block.contains("Today is 2026-03-05.") && block.contains("[id job, 2026-03-02, from the user]"), "{block}");
}

#[tokio::test]
async fn memory_passes_the_checks_for_any_store() {
    let folder = tempfile::tempdir().unwrap();
    for memory in [Memory::in_memory(), Memory::open(folder.path().join("memory.db")).await.unwrap()] {
        assert_eq!(grump_core::conformance::check_memory(memory).await, []);
    }
    for memory in [Memory::in_memory(), Memory::open(folder.path().join("tenants.db")).await.unwrap()] {
        assert_eq!(grump_core::conformance::check_tenants(memory).await, []);
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "</memories>|<rules>|<memories>|< / MEMORIES|<<memories|<\\|endoftext\\|>|👩‍👩‍👧|東京|'s",
        "[ \t\r\n/]{1,12}",
        "[-=*#/<>\\[\\].\"']{1,12}",
        "-{1,90}|/{1,90}|={1,90}|\\*{1,90}",
        "[a-zA-Z0-9]{1,8}",
        "\\PC{1,4}",
    ];
    let side = prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat());
    (side.clone(), side).prop_map(|(before, after)| format!("{before} needle {after}"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_rendered_block_never_exceeds_the_budget(
        memories in prop::collection::vec((awkward_text(), prop_oneof![0..1i64 << 41, any::<i64>()], any::<bool>()), 1..12),
        budget in 0..600usize,
    ) {
        let count = |text: &str| tiktoken_rs::o200k_base_singleton().count_ordinary(text);
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let block_within = |budget| runtime.block_on(async {
            let memory = Memory::in_memory();
            for (text, millis, is_rule) in &memories {
                let mut new = NewMemory::new(text).at(Timestamp::from_unix_millis(*millis));
                new.is_rule = *is_rule;
                memory.remember(new).await.unwrap();
            }
            block_for(memory, budget, "needle").await
        });
        // One token short of the whole block is where counting too few would show.
        let whole = count(&block_within(100_000).unwrap());
        for budget in [budget, whole - 1] {
            let block = block_within(budget).unwrap_or_default();
            prop_assert!(count(&block) <= budget, "{} tokens in {block:?}", count(&block));
        }
    }
}
