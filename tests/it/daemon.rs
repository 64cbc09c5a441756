//! The daemon's queue, approvals, checks and spending.

mod setup;
mod worktrees;

use std::time::Duration;

use grump::daemon::{DaemonError, GoalState};
use grump::*;
use serde_json::json;

use crate::daemon_support::{Project, planned, report, states, writes};

fn minute(number: i64) -> Timestamp {
    Timestamp::from_unix_millis(number * 60_000)
}

fn costing(usd: Option<f64>, tokens: u64) -> Response {
    let mut response = Response::from_text("Fine.");
    (response.cost, response.usage) = (usd, Usage::new(tokens, 0));
    response
}

#[tokio::test]
async fn a_waiting_goal_frees_its_slot_and_an_approval_covers_only_what_was_seen() {
    let project = Project::new();
    project.add(project.goal("Later").await).await;
    project.add(project.goal("Urgent").await.priority(1)).await;
    let model = writes(writes(planned(), "one").text("1. Nothing.").text("Nothing to do."), "two").text("Done.");
    let (daemon, worker) = (project.daemon(), project.worker(&model));
    let first = project.run(&worker).await;
    assert_eq!((states(&first), first[0].goal.text.as_str()), (vec!["waiting".into(), "done".into()], "Urgent"));
    let GoalState::Waiting { pending, .. } = &first[0].state else { panic!() };
    assert!(matches!(&pending[0].preview, Preview::Diff(diff) if diff.contains("+new")));

    daemon.approve(&first[0]).await.unwrap();
    let second = project.run(&worker).await;
    assert!(matches!(daemon.approve(&first[0]).await, Err(DaemonError::WrongState(_))));
    daemon.deny(&second[0], "one is enough").await.unwrap();
    let last = project.run(&worker).await;
    assert!(matches!(&report(&last[0]).changes[..], [only] if only.path == "one"));
    assert!(format!("{:?}", model.requests().last()).contains("one is enough"));
}

#[tokio::test]
async fn planning_changes_nothing_whatever_the_approver_says_and_the_model_is_told_to_try_again() {
    let project = Project::new();
    project.add(project.goal("Rush").await).await;
    let model = writes(ScriptedProvider::new(), "early").text("1. Nothing.").text("Done.");
    assert_eq!(report(&project.run(&project.worker(&model).approver(AllowAll)).await[0]).changes, []);
    assert!(model.requests()[2].messages.last().unwrap().text().contains("none is made yet"));
}

#[tokio::test]
async fn a_model_that_will_not_stop_writing_while_it_plans_goes_on_to_the_gate() {
    let project = Project::new();
    project.add(project.goal("Rush").await).await;
    let model = (0..10).fold(ScriptedProvider::new(), |model, _| writes(model, "early"));
    assert_eq!(states(&project.run(&project.worker(&model)).await), ["waiting"]);
}

#[tokio::test]
async fn a_decision_in_the_session_wakes_a_running_daemon() {
    let project = Project::new();
    let id = project.add(project.goal("Write").await).await;
    let (sender, mut changes) = tokio::sync::mpsc::unbounded_channel();
    let daemon = project.daemon().on_change(move |status| sender.send(status.state.clone()).unwrap());
    let (worker, stop) = (project.worker(&writes(planned(), "one").text("Done.")), CancelToken::new());
    let user = async {
        changes.recv().await;
        let Some(GoalState::Waiting { pending, .. }) = changes.recv().await else { panic!() };
        Sessions::new(project.sessions.clone()).decide(&pending[0], Decision::Allow).await.unwrap();
        assert_ne!(daemon.get(&id).await.unwrap().state.to_string(), "waiting");
        tokio::time::timeout(Duration::from_secs(60), changes.recv()).await.unwrap();
        changes.recv().await;
        stop.cancel();
    };
    tokio::join!(daemon.run(&worker, &stop), user).0.unwrap();
    assert_eq!(report(&daemon.get(&id).await.unwrap()).changes[0].path, "one");
}

#[tokio::test]
async fn a_failed_check_goes_back_a_bounded_number_of_times_even_across_pauses() {
    let project = Project::new();
    let id = project.add(project.goal("Fix").await.check("cat fixed")).await;
    let model = writes(writes(planned().text("Done."), "wrong").text("Now it is."), "fixed").text("Really.");
    let (daemon, worker) = (project.daemon(), project.worker(&model).max_repairs(1));
    daemon.approve(&project.run(&worker).await[0]).await.unwrap();
    let repair = model.requests()[2].messages.last().unwrap().text();
    assert!(repair.contains("> cat: fixed") && repair.contains("The goal is still:\n\nFix"), "{repair}");
    let parked = project.run(&worker).await;
    let GoalState::Parked { report: Some(failed), .. } = &parked[0].state else { panic!("{parked:#?}") };
    assert!(failed.commit.is_some() && !failed.check.as_ref().unwrap().passed);
    assert_eq!((project.run(&worker).await.len(), model.remaining()), (0, 2));

    daemon.retry(&id).await.unwrap();
    assert!(report(&project.run(&worker.approver(AllowAll)).await[0]).check.as_ref().unwrap().passed);
}

#[tokio::test]
async fn a_refusal_parks_the_goal_and_a_retry_asks_again() {
    let project = Project::new();
    let id = project.add(project.goal("Try").await).await;
    let model = planned().reply(Response::new(["No."], StopReason::Refusal)).text("Done.");
    assert_eq!(states(&project.run(&project.worker(&model)).await), ["parked"]);
    project.daemon().retry(&id).await.unwrap();
    assert_eq!(states(&project.run(&project.worker(&model)).await), ["done"]);
}

#[tokio::test]
async fn errors_back_off_and_then_park_the_goal() {
    let project = Project::new();
    project.add(project.goal("Fail").await).await;
    let model = ScriptedProvider::new();
    for (now, calls) in [(0, 1), (0, 1), (1, 2), (5, 2), (6, 3), (30, 3), (31, 4), (9999, 4)] {
        project.run(&project.worker(&model).clock(minute(now))).await;
        assert_eq!(model.requests().len(), calls, "at minute {now}");
    }
    assert_eq!(states(&project.daemon().list().await.unwrap()), ["parked"]);
}

#[tokio::test]
async fn the_default_caps_hold_every_goal_across_restarts_until_a_day_has_passed() {
    for dear in [costing(Some(10.0), 1), costing(None, 20_000_000)] {
        let project = Project::new();
        project.add(project.goal("One").await.priority(1)).await;
        project.add(project.goal("Two").await).await;
        let model = ScriptedProvider::new().reply(dear).text("Done.").text("1.").text("Done.");
        for now in [0, 24 * 60 - 1] {
            assert_eq!(states(&project.run(&project.worker(&model).clock(minute(now))).await), ["held", "held"]);
            assert_eq!(model.requests().len(), 1);
        }
        assert_eq!(states(&project.run(&project.worker(&model).clock(minute(24 * 60))).await), ["done", "done"]);
    }
}

#[tokio::test]
async fn spending_that_an_earlier_release_saved_still_counts() {
    let project = Project::new();
    project.add(project.goal("One").await).await;
    std::fs::copy(crate::formats::sample("daemon/spending.json"), project.root.path().join("daemon/spending.json"))
        .unwrap();
    assert_eq!(states(&project.run(&project.worker(&planned()).clock(minute(1))).await), ["held"]);
}

#[tokio::test]
async fn a_damaged_goal_is_named_and_holds_up_no_other() {
    let project = Project::new();
    let id = project.add(project.goal("One").await).await;
    let file = |name: &str| project.root.path().join("daemon/goals").join(name).with_extension("json");
    std::fs::write(file("cut"), "{").unwrap();
    std::fs::copy(file(&id), file("copy")).unwrap();
    assert_eq!(states(&project.run(&project.worker(&planned().text("Done."))).await), ["done"]);
    assert!(matches!(project.daemon().list().await, Err(DaemonError::Storage { path, .. }) if path != file(&id)));
}

#[tokio::test]
async fn a_running_daemon_takes_up_new_goals_obeys_cancel_and_calls_no_model_when_idle() {
    let project = Project::new();
    let model = planned().call("run_command", json!({"command": "sleep 600"}));
    let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
    let changes = sender.clone();
    let daemon = project.daemon().on_change(move |status| changes.send(status.state.to_string()).unwrap());
    let worker = project.worker(&model).approver(AllowAll).on_event(move |_, event| {
        if matches!(event, grump::Event::ToolCall(_)) {
            sender.send("call".into()).unwrap();
        }
    });
    let stop = CancelToken::new();
    let user = async {
        let id = project.add(project.goal("Sleep").await).await;
        assert_eq!([events.recv().await.unwrap(), events.recv().await.unwrap()], ["running", "call"]);
        daemon.cancel(&id).await.unwrap();
        assert_eq!(events.recv().await.unwrap(), "cancelled");
        tokio::time::sleep(Duration::from_millis(700)).await;
        stop.cancel();
    };
    tokio::join!(daemon.run(&worker, &stop), user).0.unwrap();
    assert_eq!(model.requests().len(), 2);
    assert!(events.is_empty());
}

#[tokio::test]
async fn two_daemons_work_several_goals_at_once_and_each_goal_once() {
    let project = Project::new();
    let mut model = ScriptedProvider::new();
    for number in 0..8 {
        project.add(project.goal(&format!("Goal {number}")).await).await;
        model = model.text("Fine.").text("Fine.");
    }
    let (one, two, worker, stop) = (project.daemon(), project.daemon(), project.worker(&model), CancelToken::new());
    let (first, second) = tokio::try_join!(one.run_once(&worker, &stop), two.run_once(&worker, &stop)).unwrap();
    let goals = [first, second].concat();
    assert_eq!(states(&goals), ["done"; 8], "{goals:#?}");
    assert_eq!(model.requests().len(), 16);
}

#[tokio::test]
async fn a_newer_queue_and_a_bad_goal_are_refused_by_name() {
    let project = Project::new();
    let blank = project.daemon().add(project.goal("Fine").await.check(" ")).await;
    assert_eq!(blank.unwrap_err().to_string(), "the check command is empty");
    let id = project.add(project.goal("Fine").await).await;
    std::fs::write(project.root.path().join(format!("daemon/goals/{id}.json")), r#"{"version": 2}"#).unwrap();
    assert!(project.daemon().list().await.unwrap_err().to_string().contains("found version 2"));
}

#[tokio::test]
async fn a_memory_store_that_fails_does_not_fail_a_finished_goal() {
    struct Down;
    #[async_trait]
    impl MemoryStore for Down {
        async fn remember(&self, _: NewMemory) -> Result<String, MemoryError> {
            Err(MemoryError::new(MemoryErrorKind::Storage, "the store is down"))
        }

        async fn recall(&self, _: &RecallQuery) -> Result<Vec<Recalled>, MemoryError> {
            Ok(Vec::new())
        }

        async fn forget(&self, _: &Scope, _: &str) -> Result<bool, MemoryError> {
            Ok(false)
        }
    }
    let (project, (warn, warnings)) = (Project::new(), std::sync::mpsc::channel());
    project.add(project.goal("Write").await).await;
    let worker = project.worker(&writes(planned(), "one").text("Done.")).approver(AllowAll).memory(Down);
    let worker = worker.on_event(move |_, event| {
        if let Event::Warning { message, .. } = event {
            warn.send(message.clone()).unwrap();
        }
    });
    assert_eq!(states(&project.run(&worker).await), ["done"]);
    assert!(warnings.try_recv().unwrap().contains("the store is down"));
}

#[tokio::test]
async fn a_goal_waits_for_a_result_from_outside() {
    let project = Project::new();
    let goal = project.goal("Build").await;
    let session = format!("goal-{}", project.add(goal).await);
    let ci = tool("ci", "Starts a build.", |_: crate::support::Echo, _| async { Ok(ToolOutput::later()) });
    let model = planned().call("ci", json!({"text": "all"})).text("Done.");
    let worker = project.worker(&model).approver(AllowAll).agent(move |agent| agent.tool(ci.clone()));
    project.run(&worker).await;
    assert_eq!(states(&project.daemon().list().await.unwrap()), ["waiting"]);
    Sessions::new(project.sessions.clone()).supply(&session, "call_1", Ok("green".into())).await.unwrap();
    assert_eq!(states(&project.daemon().list().await.unwrap()), ["queued"]);
    assert_eq!(states(&project.run(&worker).await), ["done"]);
}

#[tokio::test]
async fn a_damaged_goal_hides_no_other_and_one_that_vanishes_stops_no_other() {
    let project = Project::new();
    let goals = project.root.path().join("daemon/goals");
    let damaged = project.add(project.goal("Damaged").await).await;
    std::fs::write(goals.join(format!("{damaged}.json")), "{").unwrap();
    let vanishing = goals.join(format!("{}.json", project.add(project.goal("Gone").await.priority(1)).await));
    project.add(project.goal("Sound").await).await;
    let listed = project.daemon().list_each().await.unwrap();
    assert_eq!((listed.len(), listed.iter().flatten().count()), (3, 2));

    let model = (0..4).fold(ScriptedProvider::new(), |model, _| model.text("1. Nothing."));
    let worker = project.worker(&model).on_event(move |_, _| drop(std::fs::remove_file(&vanishing)));
    assert_eq!(states(&project.run(&worker).await), ["done"]);
    assert_eq!(project.daemon().delete(&damaged[..6]).await.unwrap(), damaged);
    assert_eq!(project.daemon().list().await.unwrap().len(), 1);
}

#[tokio::test]
async fn what_a_fast_clock_dated_holds_goals_for_a_day_at_most() {
    let project = Project::new();
    project.add(project.goal("Costly").await).await;
    let model = ScriptedProvider::new().reply(costing(Some(11.0), 1)).text("Done.");
    for (minutes, state) in [(600_000, "held"), (0, "held"), (1441, "done")] {
        assert_eq!(states(&project.run(&project.worker(&model).clock(minute(minutes))).await), [state]);
    }
}
