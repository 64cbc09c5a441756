//! When a goal's worktree goes away.

use grump::AllowAll;
use grump::daemon::{DaemonError, GoalState};
use serde_json::json;

use crate::daemon_support::{Project, parked, paths, planned, report, states, writes};

fn worktrees(project: &Project) -> usize {
    project.git(&["worktree", "list"]).lines().count() - 1
}

#[tokio::test]
async fn only_an_ignored_file_that_the_model_wrote_keeps_a_finished_goals_worktree() {
    let project = Project::new();
    let litter = "mkdir -p .cache target && echo '*' > .cache/.gitignore && touch target/x run.log";
    project.add(project.goal("Litter").await.check(litter)).await;
    let model = writes(planned(), "one").call("run_command", json!({"command": "touch other.log"})).text("Done.");
    let goals = project.run(&project.worker(&model).approver(AllowAll)).await;
    assert_eq!((&report(&goals[0]).worktree, worktrees(&project)), (&None, 0));

    let id = project.add(project.goal("Write").await).await;
    let goals = project.run(&project.worker(&writes(planned(), "notes.log").text("Done.")).approver(AllowAll)).await;
    assert!(report(&goals[0]).worktree.as_ref().unwrap().join("notes.log").exists());
    assert_eq!(project.daemon().clean(Some(&id[..6])).await.unwrap()[0].kept, None);
    assert_eq!((&report(&project.daemon().get(&id).await.unwrap()).worktree, worktrees(&project)), (&None, 0));
}

#[tokio::test]
async fn cleaning_saves_the_work_of_ended_goals_and_leaves_the_others_alone() {
    let project = Project::new();
    let (daemon, mut goals) = (project.daemon(), Vec::new());
    for name in ["cancelled", "deleted", "waiting", "locked"] {
        let goal = project.goal(name).await;
        project.add(goal.clone()).await;
        project.run(&project.worker(&writes(planned(), "one"))).await;
        std::fs::write(project.root.path().join(format!("daemon/worktrees/{}/draft", goal.id)), name).unwrap();
        goals.push(goal);
    }
    daemon.cancel(&goals[0].id).await.unwrap();
    daemon.delete(&goals[1].id).await.unwrap();
    daemon.cancel(&goals[3].id).await.unwrap();
    project.git(&["worktree", "lock", &goals[3].id]);
    std::fs::create_dir(project.root.path().join("daemon/worktrees/stray")).unwrap();
    assert!(matches!(daemon.clean(Some(&goals[2].id)).await, Err(DaemonError::WrongState(_))));

    let cleaned = daemon.clean(None).await.unwrap();
    let kept: Vec<_> = cleaned.iter().filter(|cleaned| cleaned.kept.is_some()).map(|cleaned| &cleaned.id).collect();
    assert_eq!((cleaned.len(), worktrees(&project)), (4, 2));
    assert_eq!(kept, [&goals[3].id, "stray"]);
    for goal in &goals[..2] {
        assert_eq!(project.git(&["show", &format!("{}:draft", goal.branch)]), goal.text);
    }
    assert!(matches!(daemon.get(&goals[2].id).await.unwrap().state, GoalState::Waiting { .. }));
}

#[tokio::test]
async fn a_cleaned_goal_that_is_retried_is_set_up_again_and_keeps_its_first_check() {
    let project = Project::new();
    let id = project.add(project.goal("Fix").await.setup("touch tool").check("ls tool one two")).await;
    let model = writes(writes(planned(), "one").text("Done.").text("It is."), "two").text("Now it is.");
    let worker = project.worker(&model).approver(AllowAll).max_repairs(1);
    let first = parked(&project.run(&worker).await[0]).1.unwrap().check_before.clone();
    project.daemon().clean(None).await.unwrap();
    assert_eq!(worktrees(&project), 0);

    project.daemon().retry(&id).await.unwrap();
    let goals = project.run(&worker).await;
    assert_eq!(states(&goals), ["done"]);
    assert_eq!((paths(report(&goals[0])), &report(&goals[0]).check_before), (vec!["one", "two"], &first));
}
