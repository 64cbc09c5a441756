use grump_core::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn each_list_that_is_accepted_is_an_event_for_the_run_and_for_a_follower() {
    let list = json!([{"text": "Read", "status": "completed"}, {"text": "Fix", "status": "in_progress"}]);
    let model = ScriptedProvider::new()
        .call("write_todos", json!({"todos": list}))
        .call("write_todos", json!({"todos": [{"text": " "}]}))
        .call("write_todos", json!({"todos": [], "merge": true}))
        .text("Done.");
    let agent = Agent::builder(model).tool(todo_list()).sessions(Journals::default()).build().unwrap();
    let (events, report) = events_of(agent.run("Go.").session("s").mode(Mode::Plan), "todos").await;
    assert_eq!(events, [json!({"type": "todos", "todos": list})]);
    assert_results(&report, &["1 of 2", "1 to 500", "merge"]);

    let followed = agent.sessions().unwrap().follow("s").poll().await.unwrap().unwrap();
    let followed = followed.iter().filter(|event| matches!(event, Event::Todos { .. }));
    assert_eq!(Vec::from_iter(followed.map(|event| json!(event))), events);
}

#[tokio::test]
async fn the_list_and_what_a_tool_instructed_last_through_a_compaction() {
    let guide = tool("guide", "Guides.", |_: Args, _| async {
        Ok(ToolOutput::from("Loaded.").instructing("guide", "The guide says:", "Use tabs."))
    });
    let model = ScriptedProvider::new()
        .calls([("write_todos", json!({"todos": [{"text": "Fix the parser"}]})), ("guide", n(1))])
        .text("word ".repeat(4000))
        .text("2")
        .text("The summary.")
        .text("3");
    let builder = Agent::builder(model.clone()).tool(todo_list()).tool(guide.read_only());
    let agent = builder.sessions(Journals::default()).build().unwrap();
    for run in [agent.run("a"), agent.run("b"), agent.compact("s"), agent.run("c")] {
        run.session("s").await.unwrap();
    }
    let sent: String = model.requests()[4].messages.iter().map(|message| message.text()).collect();
    assert!(["The summary.", "Fix the parser", "Use tabs."].iter().all(|kept| sent.contains(kept)), "{sent}");
}
