//! A stored session as a test.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use grump::memory::{InMemorySessions, Memory};
use grump::testing::{Cassette, CassetteMode, ReplayError};
use grump::*;
use serde_json::{Value, json};
use tempfile::TempDir;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    id: u32,
}

/// A shop's back office, which counts the calls that reach it.
#[derive(Clone, Default)]
pub struct Shop {
    status: Arc<Mutex<String>>,
    calls: Arc<AtomicUsize>,
}

impl Shop {
    pub fn with(status: &str) -> Self {
        Self { status: Arc::new(Mutex::new(status.to_owned())), ..Self::default() }
    }

    pub fn agent<P: Provider + 'static>(&self, model: P) -> AgentBuilder<P> {
        Agent::builder(model).system("Help the customer.").tool(self.status().read_only()).tool(self.refund())
    }

    fn status(&self) -> FnTool<Order> {
        let shop = self.clone();
        tool("status", "Says where an order is.", move |order: Order, _| {
            shop.calls.fetch_add(1, Ordering::SeqCst);
            std::future::ready(Ok(format!("Order {}\n{}\nEnd.", order.id, shop.status.lock().unwrap())))
        })
    }

    fn refund(&self) -> FnTool<Order> {
        let shop = self.clone();
        tool("refund", "Refunds an order.", move |order: Order, _| {
            shop.calls.fetch_add(1, Ordering::SeqCst);
            std::future::ready(Ok(format!("Refunded {}.", order.id)))
        })
    }
}

struct Says(fn(&ApprovalRequest) -> Decision);

#[async_trait]
impl Approver for Says {
    async fn review(&self, request: &ApprovalRequest) -> Decision {
        (self.0)(request)
    }
}

fn order(id: u32) -> Value {
    json!({"id": id})
}

fn no_model() -> ScriptedProvider {
    ScriptedProvider::new()
}

async fn recorded(sessions: Sessions) -> (TempDir, Cassette) {
    let folder = TempDir::new().unwrap();
    Cassette::new(folder.path(), CassetteMode::Record).record_session(&sessions, "s").await.unwrap();
    let cassette = Cassette::new(folder.path(), CassetteMode::Replay);
    (folder, cassette)
}

/// Two prompts, a memory, a refund that was allowed and one that was not.
async fn support_session(status: &str) -> Sessions {
    let model = no_model().call("status", order(7)).text("It is lost.");
    let model = model.calls([("refund", order(7)), ("refund", order(8))]).text("One is refunded.");
    let memory = Memory::in_memory();
    memory.remember(NewMemory::new("Order 7 was a gift.")).await.unwrap();
    let only_7 = Says(|request| if request.arguments["id"] == 7 { Decision::Allow } else { Decision::deny("no") });
    let agent = Shop::with(status).agent(model).approver(only_7).memory(memory).sessions(InMemorySessions::new());
    let agent = agent.build().unwrap();
    agent.run("Where is order 7?").session("s").await.unwrap();
    agent.run("Refund it, and order 8.").session("s").await.unwrap();
    agent.sessions().unwrap()
}

fn difference(error: ReplayError) -> (u32, String) {
    let ReplayError::Differs { step, difference, .. } = error else { panic!("{error}") };
    (step, difference)
}

#[tokio::test]
async fn a_session_replays_with_no_model_and_no_tool_running() {
    let (_folder, cassette) = recorded(support_session("Lost.").await).await;
    let (shop, model) = (Shop::with("Anything else."), no_model());
    let reports = cassette.replay_session(&shop.agent(model.clone()).build().unwrap()).await.unwrap();
    assert_eq!(reports.iter().map(|report| &report.text).collect::<Vec<_>>(), ["It is lost.", "One is refunded."]);
    assert_eq!((shop.calls.load(Ordering::SeqCst), model.requests().len(), reports[1].source), (0, 0, Source::Exact));
}

#[tokio::test]
async fn real_tools_run_only_what_ran_and_a_changed_result_gives_a_diff() {
    let (_folder, cassette) = recorded(support_session("Lost.").await).await;
    let shop = Shop::with("Lost.");
    cassette.replay_session(&shop.agent(no_model()).build().unwrap()).real_tools().await.unwrap();
    assert_eq!(shop.calls.load(Ordering::SeqCst), 2);

    let shop = Shop::with("In Rotterdam.");
    let error = cassette.replay_session(&shop.agent(no_model()).build().unwrap()).real_tools().await.unwrap_err();
    let diff = "the result of status has changed\n--- recorded\n+++ now\n@@ -1,3 +1,3 @@\n Order 7\n-Lost.\n+In Rotterdam.\n End.";
    assert_eq!(difference(error), (2, diff.to_owned()));
    assert_eq!(shop.calls.load(Ordering::SeqCst), 1, "nothing runs after a difference");
}

#[tokio::test]
async fn a_change_in_the_agent_names_its_step() {
    let (_folder, cassette) = recorded(support_session("Lost.").await).await;
    let shop = Shop::default();
    let base = || Agent::builder(no_model()).system("Help the customer.");
    let changes = [
        (base().system("Rhyme.").tool(shop.status().read_only()).tool(shop.refund()), 1, "Rhyme."),
        (base().tool(shop.refund()), 2, r#"it fails now: There is no tool named "status""#),
        (base().tool(shop.status()).tool(shop.refund()), 2, "status asks for approval now"),
        (base().tool(shop.status().read_only()).tool(shop.refund().read_only()), 4, "would run unasked now"),
        (base().tool(shop.status().read_only()).tool(shop.refund()).max_steps(1), 2, "at the step limit"),
    ];
    for (agent, step, words) in changes {
        let found = difference(cassette.replay_session(&agent.build().unwrap()).await.unwrap_err());
        assert!(found.0 == step && found.1.contains(words), "{words}: {found:?}");
    }
    cassette
        .replay_session(&shop.agent(no_model()).system("Rhyme.").build().unwrap())
        .any_system_prompt()
        .await
        .unwrap();
}

#[tokio::test]
async fn secrets_are_masked_and_the_session_still_replays() {
    let status = r#"DB_PASSWORD=hunter2hunter2 {"api_key": "0123456789abcdef"} sk-ant-api03-abcdefghijklmnop"#;
    let (folder, cassette) = recorded(support_session(status).await).await;
    let saved = fs::read_to_string(folder.path().join("session.json")).unwrap();
    assert!(["hunter2", "0123456789", "sk-ant"].iter().all(|secret| !saved.contains(secret)), "{saved}");
    cassette.replay_session(&Shop::with(status).agent(no_model()).build().unwrap()).real_tools().await.unwrap();
}

#[tokio::test]
async fn a_masked_id_or_number_is_gone_and_a_waiting_call_must_wait_again() {
    let model = no_model().call("refund", order(987_654_321));
    let agent =
        Shop::default().agent(model).approver(Decision::Defer).sessions(InMemorySessions::new()).build().unwrap();
    let pending = agent.run("Refund it.").session("user-17/chat").await.unwrap().pending;
    let (folder, sessions) = (TempDir::new().unwrap(), agent.sessions().unwrap());
    let cassette = Cassette::new(folder.path(), CassetteMode::Replay).secret("user-17").secret("987654321");
    cassette.record_session(&sessions, "user-17/chat").await.unwrap();
    let saved = fs::read_to_string(folder.path().join("session.json")).unwrap();
    assert!(!saved.contains("user-17") && !saved.contains("987654321"), "{saved}");

    assert_eq!(cassette.replay_session(&agent).await.unwrap()[0].outcome, Outcome::Paused);
    let without_tools = Agent::builder(no_model()).system("Help the customer.").build().unwrap();
    assert!(difference(cassette.replay_session(&without_tools).await.unwrap_err()).1.contains("no tool named"));

    sessions.decide(&pending[0], Decision::Allow).await.unwrap();
    assert_eq!(sessions.try_approver("user-17/chat", &Decision::Defer).await.unwrap(), []);
    assert_eq!(sessions.try_approver("user-17/chat", &AllowAll).await.unwrap()[0].then, Decision::Defer);
    assert!(cassette.secret("2").record_session(&sessions, "user-17/chat").await.is_err());
}

#[tokio::test]
async fn it_also_answers_as_a_plain_cassette() {
    let (_folder, cassette) = recorded(support_session("Lost.").await).await;
    let ask = async |status| {
        let agent = Shop::with(status).agent(cassette.player(ModelInfo::new("any", "model"))).build().unwrap();
        agent.run("Where is order 7?").await
    };
    assert_eq!(ask("Lost.").await.unwrap().text, "It is lost.");
    let error = ask("Found.").await.unwrap_err().to_string();
    assert!(error.contains("step 2") && error.contains("-Lost.\n+Found."), "{error}");
}

#[tokio::test]
async fn waiting_edits_late_results_and_sub_agents_replay() {
    let build = |model: ScriptedProvider, shop: &Shop| {
        let clerk = shop.agent(model.clone()).build().unwrap();
        let slow = tool("ship", "Ships.", async |_: Order, _| Ok(ToolOutput::later())).read_only();
        let agent = shop.agent(model).tool(slow).agent_tool("clerk", "Does paperwork.", clerk).keep_waiting_calls(true);
        agent.approver(Decision::Defer).sessions(InMemorySessions::new()).build().unwrap()
    };
    let model = no_model().call("refund", order(1)).text("Still waiting.").text("Refunded.");
    let model = model.call("ship", order(2)).call("clerk", json!({"task": "Refund 3."}));
    let model = model.call("refund", order(3)).text("Filed.").text("All done.");
    let agent = build(model, &Shop::default());
    let sessions = agent.sessions().unwrap();
    let pending = agent.run("Refund 1.").session("s").await.unwrap().pending;
    agent.run("Any news?").session("s").await.unwrap();
    sessions.decide(&pending[0], Decision::Edit(order(11))).await.unwrap();
    agent.resume("s").await.unwrap();
    let awaited = agent.run("Ship 2.").session("s").await.unwrap().awaited;
    sessions.supply("s", &awaited[0].call_id, Ok("Shipped.".into())).await.unwrap();
    let pending = agent.resume("s").await.unwrap().pending;
    sessions.decide(&pending[0], Decision::Allow).await.unwrap();
    let last = agent.resume("s").await.unwrap();
    assert_eq!(last.text, "All done.");

    let (_folder, cassette) = recorded(sessions).await;
    let shop = Shop::default();
    for replay in [|replay| replay, testing::SessionReplay::real_tools] {
        let reports = replay(cassette.replay_session(&build(no_model(), &shop))).await.unwrap();
        assert_eq!(reports.last().unwrap().messages, last.messages);
    }
    assert_eq!(shop.calls.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn steering_compaction_a_fault_a_correction_and_a_rewind_replay() {
    let handle = Arc::new(Mutex::new(None::<RunHandle>));
    let steering = handle.clone();
    let model = no_model().respond(move |_| {
        assert!(steering.lock().unwrap().take().unwrap().steer("And be quick."));
        Ok(Response::new([ToolCall::new("a", "status", r#"{"id": 1}"#)], StopReason::ToolCalls))
    });
    let model = model.fail(ProviderError::new(ProviderErrorKind::Server, "down")).text("Here it is.");
    let model = model.text("The customer asked.").text("Taken back.").text("Seven.").text("7");
    let long = "A long road. ".repeat(2000);
    let agent = Shop::with(&long).agent(model).sessions(InMemorySessions::new()).build().unwrap();
    let run = agent.run("Where is 1?").session("s");
    *handle.lock().unwrap() = Some(run.handle());
    run.await.unwrap_err();
    agent.resume("s").await.unwrap();
    agent.compact("s").await.unwrap();
    agent.run("A mistake.").session("s").await.unwrap();
    agent.sessions().unwrap().rewind("s", None).await.unwrap();
    let (_, last) = agent.run("How many?").session("s").instructions("Digits.").typed::<u32>().await.unwrap();

    let (folder, cassette) = recorded(agent.sessions().unwrap()).await;
    let saved = fs::read_to_string(folder.path().join("session.json")).unwrap();
    assert!(saved.contains("compacted") && saved.contains("correction") && !saved.contains("A mistake."));
    let replay = |status| cassette.replay_session(&Shop::with(status).agent(no_model()).build().unwrap()).real_tools();
    assert_eq!(replay(&long).await.unwrap().last().unwrap().messages, last.messages);
    assert_eq!(difference(replay("Short.").await.unwrap_err()).0, 2);
}

#[tokio::test]
async fn a_session_that_was_cut_off_at_any_entry_replays() {
    let export = support_session("Lost.").await.export("s").await.unwrap();
    let entries: Vec<Entry> = export.lines().map(|line| Entry::decode(line).unwrap()).collect();
    for kept in 2..=entries.len() {
        let store = InMemorySessions::new();
        let mut claim = store.claim("s").await.unwrap();
        for entry in &entries[..kept] {
            claim.append(entry).await.unwrap();
        }
        drop(claim);
        let agent =
            |model| Shop::with("Lost.").agent(model).approver(AllowAll).sessions(store.clone()).build().unwrap();
        for is_resumed in [false, true] {
            if is_resumed {
                agent(no_model().text("Back.")).resume("s").await.unwrap();
            }
            let (_folder, cassette) = recorded(Sessions::new(store.clone())).await;
            let replayed = cassette.replay_session(&agent(no_model())).real_tools().await;
            assert!(replayed.is_ok(), "{kept} entries, resumed {is_resumed}: {replayed:?}");
        }
    }
}

#[tokio::test]
async fn a_new_approver_is_tried_on_what_was_decided() {
    let sessions = support_session("Lost.").await;
    let changed = sessions.try_approver("s", &DenyAll).await.unwrap();
    assert!(matches!(&changed[..], [only] if only.request.arguments == order(7) && only.then == Decision::Allow));
    let changed = sessions.try_approver("s", &AllowAll).await.unwrap();
    assert!(matches!(&changed[..], [only] if only.request.arguments == order(8) && only.now == Decision::Allow));
    assert!(matches!(sessions.try_approver("other", &AllowAll).await, Err(SessionError::NotFound(_))));
}

#[tokio::test]
async fn the_frozen_sample_replays() {
    let cassette = Cassette::new(crate::formats::sample("../2/cassette-session"), CassetteMode::Replay);
    let agent = Shop::with("Lost.").agent(no_model()).build().unwrap();
    assert_eq!(cassette.replay_session(&agent).real_tools().await.unwrap().len(), 2);

    let cassette = Cassette::new(crate::formats::sample("../2/cassette-chain"), CassetteMode::Replay);
    let agent = Shop::with("Lost.").agent(cassette.player(ModelInfo::new("any", "model"))).build().unwrap();
    assert_eq!(agent.run("Where is order 7?").await.unwrap().text, "It is lost.");
}
