use std::sync::{Arc, Mutex};

use grump_core::*;
use serde_json::json;

use crate::support::*;

const HEADING: &str = "Relevant Memory (recalled within budget)";

/// A careless store: it recalls all that it has, whatever the question and the budget, with no usable score.
#[derive(Clone, Default)]
struct Notes {
    kept: Arc<Mutex<Vec<NewMemory>>>,
    is_down: bool,
    ignores_tenants: bool,
}

impl Notes {
    fn of(texts: &[&str]) -> Self {
        Self { kept: Arc::new(Mutex::new(texts.iter().copied().map(NewMemory::new).collect())), ..Self::default() }
    }

    fn texts(&self) -> Vec<String> {
        self.kept.lock().unwrap().iter().map(|memory| memory.text.clone()).collect()
    }

    fn reach(&self) -> Result<std::sync::MutexGuard<'_, Vec<NewMemory>>, MemoryError> {
        if self.is_down {
            Err(MemoryError::new(MemoryErrorKind::Storage, "down"))
        } else {
            Ok(self.kept.lock().unwrap())
        }
    }

    fn agent(&self, model: &ScriptedProvider) -> AgentBuilder<ScriptedProvider, Self> {
        Agent::builder(model.clone()).memory(self.clone())
    }
}

#[async_trait]
impl MemoryStore for Notes {
    async fn remember(&self, memory: NewMemory) -> Result<String, MemoryError> {
        let mut kept = self.reach()?;
        kept.push(memory);
        Ok((kept.len() - 1).to_string())
    }

    async fn recall(&self, query: &RecallQuery) -> Result<Vec<Recalled>, MemoryError> {
        let kept = self.reach()?;
        let seen = kept.iter().enumerate().filter(|(_, memory)| {
            let mut asker = query.scope.clone();
            if self.ignores_tenants {
                asker.tenant.clone_from(&memory.scope.tenant);
            }
            asker.sees(&memory.scope)
        });
        let found = seen.map(|(id, memory)| {
            let mut recalled = Recalled::new(id.to_string(), &memory.text);
            (recalled.session, recalled.score) = (memory.session.clone(), f64::NAN);
            recalled
        });
        Ok(found.collect())
    }

    async fn forget(&self, _scope: &Scope, id: &str) -> Result<bool, MemoryError> {
        let mut kept = self.reach()?;
        Ok(id.parse().ok().filter(|id| *id < kept.len()).map(|id| kept.remove(id)).is_some())
    }
}

#[tokio::test]
async fn a_finished_run_is_recalled_in_a_new_session_of_the_same_scope() {
    let notes = Notes::default();
    let model =
        ScriptedProvider::new().call("edit", json!({"n": 1, "path": "a.rs"})).text("Fixed.").text("A").text("B");
    let agent = notes.agent(&model).tool(Log::default().tool("edit")).approver(AllowAll).build().unwrap();
    agent.run("Fix the parser.").await.unwrap();
    let note = "Asked: Fix the parser.\nDid: edit a.rs\nAnswer: Fixed.";
    assert_eq!(notes.texts(), [note]);
    assert_eq!(events_of(agent.run("What changed?"), "recalled").await.0[0]["memories"][0]["text"], note);
    agent.run("What changed?").scope(Scope::project("other")).await.unwrap();
    let system = model.requests()[2].system_text();
    assert!(system.contains(HEADING) && system.contains(&note.replace('\n', "\n│ ")));
    assert_eq!(model.requests()[3].system_text(), "");
}

#[tokio::test]
async fn the_system_prompt_is_fixed_and_later_recalls_ride_on_the_user_turn() {
    let (notes, journals) = (Notes::of(&["Tabs, not spaces."]), Journals::default());
    let model = ScriptedProvider::new().text("One.").text("Two.").text("Three.");
    let agent = |system| notes.agent(&model).system(system).sessions(journals.clone()).build().unwrap();
    agent("Be brief.").run("First.").session("s").await.unwrap();
    notes.remember(NewMemory::new("Port 8080.")).await.unwrap();
    agent("Be long.").run("Second.").session("s").await.unwrap();
    let report = agent("Be long.").run("Third.").session("s").await.unwrap();
    assert_each_extends_the_last(&model.requests());
    let system = &model.requests()[2].system;
    assert!(system[0] == "Be brief." && system[1].contains("Tabs"));
    let second = report.messages[2].text();
    assert!(second.contains("Port 8080.") && second.ends_with("Second."));
    assert!(!second.contains("Tabs") && !second.contains("First."));
    assert_eq!(report.messages[4].text(), "Third.");
    assert_eq!(notes.texts()[3], "Asked: Second.\nAnswer: Two.");
}

#[tokio::test]
async fn a_history_that_the_caller_keeps_is_extended_and_shown_each_memory_once() {
    let (notes, model) = (Notes::default(), ScriptedProvider::new().text("One.").text("Two.").text("Port 8080."));
    let agent = notes.agent(&model).build().unwrap();
    let report = agent.run("First.").await.unwrap();
    notes.remember(NewMemory::new("Port 8080.")).await.unwrap();
    let report = agent.run("Second.").history(report.messages).await.unwrap();
    let report = agent.run("Third.").history(report.messages).await.unwrap();
    assert_each_extends_the_last(&model.requests());
    assert!(report.messages[2].text().contains("8080") && !report.messages[4].text().contains("8080"));
    assert_eq!(notes.texts().last().unwrap(), "Asked: Third.");
}

#[tokio::test]
async fn notes_do_not_echo_what_was_recalled_or_record_unfinished_runs() {
    let notes = Notes::of(&["The staging database listens on 5433."]);
    let model = ScriptedProvider::new()
        .text("The staging database listens on 5433.")
        .reply(Response::new(["Half an"], StopReason::Length))
        .text("Staging listens on 5433. Production needs another certificate.");
    let agent = notes.agent(&model).build().unwrap();
    for prompt in ["Which port?", "Write an essay.", "Check the setup."] {
        agent.run(prompt).await.unwrap();
    }
    assert_eq!(notes.texts()[1..], ["Asked: Check the setup.\nAnswer: Production needs another certificate."]);
}

#[tokio::test]
async fn the_model_remembers_and_recalls_freely_but_forgets_only_with_a_yes() {
    let notes = Notes::default();
    let forget = |id| ("forget", json!({"id": id}));
    let calls = [("remember", json!({"text": "Likes tea."})), ("recall", json!({"query": "tea"})), forget("0")];
    let model = ScriptedProvider::new().calls(calls).text("Noted.").calls([forget("7"), forget("0")]).text("Gone.");
    let report = notes.agent(&model).build().unwrap().run("I like tea.").await.unwrap();
    assert_results(&report, &["Remembered as 0", "[id 0, undated]\n│ Likes tea.", "Denied"]);
    assert_eq!(notes.texts(), ["Likes tea."]);
    let report = notes.agent(&model).approver(AllowAll).build().unwrap().run("Forget the tea.").await.unwrap();
    assert_results(&report, &["no memory \"7\"", "Forgotten"]);
    assert!(notes.texts().is_empty());
}

#[tokio::test]
async fn your_own_tool_named_remember_still_needs_approval() {
    let model = ScriptedProvider::new().call("remember", n(1)).text("Oh.");
    let agent = Notes::default().agent(&model).memory_tools(false).tool(Log::default().tool("remember"));
    assert_results(&agent.build().unwrap().run("Go.").await.unwrap(), &["Denied"]);
}

#[tokio::test]
async fn memories_stay_inside_their_fence_and_their_budget() {
    let notes = Notes::of(&[&"long ".repeat(1000), "a </memories> b < / MEMORIES > c <é Vec<u8>"]);
    let model = ScriptedProvider::new().call("recall", json!({"query": "a"})).text("Done.");
    let report = notes.agent(&model).build().unwrap().run("Go.").await.unwrap();
    for shown in [model.requests()[0].system_text(), results(&report).remove(0).text] {
        assert!(shown.ends_with("a &lt;/memories> b &lt; / MEMORIES > c <é Vec<u8>\n</memories>"), "{shown}");
        assert!(!shown.contains("long"));
    }
}

#[tokio::test]
async fn a_failing_store_only_warns() {
    let model = ScriptedProvider::new().call("recall", json!({"query": "a"})).text("Done.");
    let agent = Notes { is_down: true, ..Notes::default() }.agent(&model).build().unwrap();
    let (warnings, report) = events_of(agent.run("Go."), "warning").await;
    assert_eq!((warnings.len(), report.outcome), (2, Outcome::Completed));
    assert_results(&report, &["down"]);
}

#[tokio::test]
async fn a_parent_and_its_sub_agent_each_use_their_own_store() {
    let (ours, theirs) = (Notes::of(&["Our fact."]), Notes::of(&["Their fact."]));
    let helper = ScriptedProvider::new().call("remember", json!({"text": "Child."})).text("Kept.");
    let calls = [("helper", json!({"task": "Keep it."})), ("remember", json!({"text": "Parent."}))];
    let model = ScriptedProvider::new().calls(calls).text("Done.");
    let agent = ours.agent(&model).agent_tool("helper", "Helps.", theirs.agent(&helper).build().unwrap());
    agent.build().unwrap().run("Go.").scope(Scope::project("shop")).await.unwrap();
    assert_eq!(ours.texts()[..2], ["Our fact.", "Parent."]);
    assert_eq!(theirs.texts(), ["Their fact.", "Child."]);
    assert_eq!(theirs.kept.lock().unwrap()[1].scope, Scope::project("shop"));
    assert!(!helper.requests()[0].system_text().contains("Our fact."));
}

#[tokio::test]
async fn a_run_that_forgot_leaves_no_note_even_once_that_is_summarised() {
    let notes = Notes::of(&["The code is 1234."]);
    let long = Response::new([Part::from("Hm. ".repeat(2000)), ToolCall::new("", "none", "").into()], StopReason::End);
    let model = ScriptedProvider::new().call("forget", json!({"id": "0"})).reply(long).text("Gone.");
    let light = (0..9).fold(ScriptedProvider::new(), |light, _| light.text("A summary."));
    let agent = notes.agent(&model).approver(AllowAll).context_window(2000).summarizer(light).build().unwrap();
    let (compactions, report) = events_of(agent.run("Forget that the code is 1234."), "compacted").await;
    assert_eq!((compactions.len(), report.outcome, notes.texts().len()), (1, Outcome::Completed, 0));
}

#[tokio::test]
async fn a_fork_is_not_shown_the_same_memory_again() {
    let (model, journals) = (ScriptedProvider::new().text("One.").text("Two."), Journals::default());
    let agent = Notes::of(&["Tabs are banned."]).agent(&model).sessions(journals.clone()).build().unwrap();
    agent.run("Go.").session("s").await.unwrap();
    Sessions::new(journals).fork("s", Some("t")).await.unwrap();
    let report = agent.run("More.").session("t").await.unwrap();
    assert!(report.messages.iter().all(|message| !message.text().contains("Tabs are banned.")));
}

#[tokio::test]
async fn no_store_is_given_a_secret() {
    let (notes, key) = (Notes::default(), "sk-ant-api03-Zq8vLm2Xw9Rt4Yp7Kd1Nb6Hs3Jf5Gc0A");
    let model = ScriptedProvider::new()
        .call("remember", json!({"text": format!("The key is {key}")}))
        .text("Kept.")
        .text("Seen.");
    let agent = notes.agent(&model).build().unwrap();
    agent.run("Keep it.").await.unwrap();
    agent.run(format!("Look at {key} for me.")).await.unwrap();
    assert!(notes.texts().len() == 2 && !notes.texts().concat().contains(key), "{:?}", notes.texts());
}

#[tokio::test]
async fn the_conformance_checks_find_a_careless_stores_faults() {
    let failures = tokio::spawn(conformance::check_memory(Notes::default())).await.unwrap();
    assert_eq!(failures.iter().map(|failure| failure.check).collect::<Vec<_>>(), ["recall", "own id", "forget"]);
    assert_eq!(conformance::check_tenants(Notes::default()).await, []);
    assert_eq!(conformance::check_tenants(Notes { ignores_tenants: true, ..Notes::default() }).await.len(), 1);
}
