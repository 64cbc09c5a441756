use grump_core::*;
use serde_json::json;

use crate::support::*;

fn texts(request: &Request) -> Vec<String> {
    request.messages.iter().map(|message| message.text()).collect()
}

async fn chat(model: &ScriptedProvider, journals: &Journals, prompts: &[&str]) {
    let agent = Agent::builder(model.clone()).system("Be brief.").sessions(journals.clone()).build().unwrap();
    for prompt in prompts {
        agent.run(*prompt).session("s").await.unwrap();
    }
}

#[tokio::test]
async fn the_model_never_hears_of_what_was_rewound_and_its_cost_still_counts() {
    let model = ScriptedProvider::new().text("1").text("2").text("3").text("4").text("5");
    let journals = Journals::default();
    let sessions = Sessions::new(journals.clone());
    chat(&model, &journals, &["a", "b", "c"]).await;

    assert_eq!(sessions.rewind("s", Some(2)).await.unwrap(), ["b", "c"]);
    let session = sessions.get("s").await.unwrap();
    assert_eq!((session.prompts, session.text, session.steps), (vec!["a".to_owned()], "1".to_owned(), 3));
    assert_eq!(session.status, SessionStatus::Ended(Outcome::Completed));
    chat(&model, &journals, &["d"]).await;
    assert_eq!(texts(&model.requests()[3]), ["a", "1", "d"]);

    assert_eq!(sessions.rewind("s", Some(1)).await.unwrap(), ["a", "d"]);
    chat(&model, &journals, &["e"]).await;
    assert_eq!(texts(&model.requests()[4]), ["e"]);
    assert_eq!(model.requests()[4].system_text(), "Be brief.");

    let events = sessions.follow("s").poll().await.unwrap().unwrap();
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Rewound { .. })).count(), 2);
    assert!(matches!(events.last(), Some(Event::Finished(report)) if report.text == "5"));
    assert_eq!(
        events.iter().filter(|event| matches!(event, Event::UserMessage { .. } | Event::Finished(_))).count(),
        2
    );
}

#[tokio::test]
async fn a_session_rewound_to_its_start_keeps_its_owner_and_its_settings() {
    let journals = Journals::default();
    let model = ScriptedProvider::new().text("1");
    let agent = Agent::builder(model).sessions(journals.clone()).session_setting("deny", json!("rm")).build().unwrap();
    let owner = Scope::global().for_user("1");
    agent.run("a").session("s").scope(owner.clone()).await.unwrap();
    let sessions = Sessions::new(journals);
    sessions.rewind("s", None).await.unwrap();

    let session = sessions.get("s").await.unwrap();
    assert_eq!((&session.scope, &session.settings["deny"]), (&owner, &json!("rm")));
    let stranger = agent.run("b").session("s").scope(Scope::global().for_user("2")).await;
    assert!(stranger.unwrap_err().to_string().contains("another scope"));
    assert!(agent.resume("s").scope(owner).await.unwrap_err().to_string().contains("give it a prompt"));
    assert!(matches!(sessions.rewind("s", None).await, Err(SessionError::Invalid(_))));
}

#[tokio::test]
async fn a_call_that_waited_then_and_has_run_since_cannot_run_again() {
    let log = Log::default();
    let model = ScriptedProvider::new().call("write", n(1)).text("Waiting.").text("Written.").text("I see.");
    let builder = log.agent(&model).approver(Decision::Defer).keep_waiting_calls(true);
    let agent = builder.sessions(Journals::default()).build().unwrap();
    let sessions = agent.sessions().unwrap();
    agent.run("a").session("s").await.unwrap();
    let waiting = agent.run("b").session("s").await.unwrap();
    sessions.decide(&waiting.pending[0], Decision::Allow).await.unwrap();
    agent.resume("s").await.unwrap();

    sessions.rewind("s", Some(2)).await.unwrap();
    assert!(sessions.get("s").await.unwrap().pending.is_empty());
    agent.resume("s").approver(AllowAll).await.unwrap();
    assert_eq!(log.count("write 1"), 1);
    assert!(last_heard(&model).contains("may have run"));
}

#[tokio::test]
async fn a_prompt_that_is_not_there_or_a_running_session_is_refused() {
    let log = Log::default();
    let model = ScriptedProvider::new().call("hang_read", n(1));
    let agent = log.agent(&model).sessions(Journals::default()).build().unwrap();
    let sessions = agent.sessions().unwrap();
    let running = until_progress(agent.run("a").session("s")).await;
    assert!(matches!(sessions.rewind("s", None).await, Err(SessionError::Busy(_))));
    drop(running);
    for prompt in [0, 2] {
        assert!(sessions.rewind("s", Some(prompt)).await.unwrap_err().to_string().contains("from 1 to 1"));
    }
    assert!(matches!(sessions.rewind("other", None).await, Err(SessionError::NotFound(_))));
}

#[tokio::test]
async fn a_compaction_on_request_leaves_the_session_as_it_stood_and_can_be_rewound() {
    let long = "word ".repeat(4000);
    let model = ScriptedProvider::new().text(&long).text(&long).text("3").text("The summary.").text("4").text("5");
    let journals = Journals::default();
    chat(&model, &journals, &["a", "b", "c"]).await;
    let agent = Agent::builder(model.clone()).sessions(journals.clone()).build().unwrap();
    let (compactions, report) = events_of(agent.compact("s"), "compacted").await;
    assert_eq!((compactions.len(), report.outcome), (1, Outcome::Completed));
    let sessions = agent.sessions().unwrap();
    assert_eq!(sessions.get("s").await.unwrap().status, SessionStatus::Ended(Outcome::Completed));
    let (warnings, _) = events_of(agent.compact("s"), "warning").await;
    assert!(warnings[0]["message"].as_str().unwrap().contains("too short"));

    chat(&model, &journals, &["d"]).await;
    let sent = texts(&model.requests()[4]).concat();
    assert!(sent.contains("The summary.") && !sent.contains("word word"));
    sessions.rewind("s", Some(2)).await.unwrap();
    chat(&model, &journals, &["e"]).await;
    assert_eq!(texts(&model.requests()[5]), ["a", &long, "e"]);
}
