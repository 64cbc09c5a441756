use futures::{FutureExt, StreamExt};
use grump_core::*;

use crate::support::*;

fn outline(messages: &[std::sync::Arc<Message>]) -> Vec<String> {
    let line = |message: &Message| match (message.tool_calls().count(), message.tool_results().count()) {
        (0, 0) => message.text(),
        (0, _) => "results".to_owned(),
        _ => "calls".to_owned(),
    };
    messages.iter().map(|message| line(message)).collect()
}

/// A mutating tool that uses the run's handle while it runs.
fn meddler(act: fn(&RunHandle)) -> FnTool<Args> {
    tool("meddle", "Meddles.", move |_: Args, cx| {
        act(cx.state::<RunHandle>().unwrap());
        async { Ok("meddled") }
    })
}

fn with_handle(run: Run) -> Run {
    let handle = run.handle();
    run.state(handle)
}

#[tokio::test]
async fn a_message_sent_during_a_tool_comes_after_the_rounds_results() {
    let model = ScriptedProvider::new().calls([("meddle", n(1)), ("write", n(2))]).text("Done.");
    let steer = meddler(|handle| assert!(handle.steer("One.") && !handle.steer(" \n") && handle.steer("Two.")));
    let agent = Log::default().agent(&model).tool(steer).approver(AllowAll).build().unwrap();
    let (told, report) = events_of(with_handle(agent.run("Go.")), "user_message").await;
    assert_results(&report, &["meddled", "did 2"]);
    assert_eq!(outline(&model.requests()[1].messages), ["Go.", "calls", "results", "One.", "Two."]);
    assert_eq!(told.iter().map(|event| &event["text"]).collect::<Vec<_>>(), ["One.", "Two."]);
    assert_each_extends_the_last(&model.requests());
}

#[tokio::test]
async fn a_message_sent_at_any_moment_is_answered_or_refused() {
    let mut seen = Vec::new();
    for polls in 0..60 {
        let answer =
            |request: &Request| Ok(Response::from_text(format!("Re {}", request.messages.last().unwrap().text())));
        let model = ScriptedProvider::new().respond(answer).respond(answer);
        let run = Agent::builder(model).sessions(Journals::default()).build().unwrap().run("Go.");
        let (handle, mut events) = (run.handle(), run.stream());
        (0..polls).for_each(|_| drop(events.next().now_or_never()));
        let is_taken = handle.steer("More.");
        let report = events.finish().await.unwrap();
        assert_eq!(report.text, if is_taken { "Re More." } else { "Re Go." });
        seen.push((is_taken, report.steps));
    }
    seen.dedup();
    assert_eq!(seen, [(true, 1), (true, 2), (false, 1)]);
}

#[tokio::test]
async fn a_message_sent_as_the_run_pauses_waits_for_the_results() {
    let (model, journals) = (ScriptedProvider::new(), Journals::default());
    let model = model.calls([("meddle", n(1)), ("write", n(2))]).text("Done.");
    let agent = Log::default().agent(&model).tool(meddler(|handle| assert!(handle.steer("Later."))));
    let approver = Judge(|n| if n == 1 { Decision::Allow } else { Decision::Defer });
    let agent = agent.approver(approver).sessions(journals.clone()).build().unwrap();
    let run = with_handle(agent.run("Go.").session("s"));
    let (handle, paused) = (run.handle(), run.await.unwrap());
    assert!(paused.outcome == Outcome::Paused && !handle.steer("Too late."));
    Sessions::new(journals).decide(&paused.pending[0], Decision::Allow).await.unwrap();
    assert_eq!(outline(&agent.resume("s").await.unwrap().messages), ["Go.", "calls", "results", "Later.", "Done."]);
}

#[tokio::test]
async fn stopping_lets_the_round_finish_and_keeps_a_message_for_the_next_run() {
    let model = ScriptedProvider::new().calls([("meddle", n(1)), ("write", n(2))]).text("Done.");
    let stop = meddler(|handle| {
        handle.stop();
        assert!(handle.steer("Later."));
    });
    let agent =
        Log::default().agent(&model).tool(stop).approver(AllowAll).sessions(Journals::default()).build().unwrap();
    let report = with_handle(agent.run("Go.").session("s")).await.unwrap();
    assert_results(&report, &["meddled", "did 2"]);
    assert_eq!((report.outcome, model.remaining()), (Outcome::Stopped, 1));
    assert_eq!(outline(&agent.resume("s").await.unwrap().messages), ["Go.", "calls", "results", "Later.", "Done."]);
}

#[test]
fn a_dropped_run_takes_no_message() {
    let handle = Agent::builder(ScriptedProvider::new()).build().unwrap().run("Go.").handle();
    assert!(!handle.steer("Anyone?"));
}
