//! The set-up, the check before the work, and borrowed environments.

use std::fs;
use std::os::unix::fs::symlink;

use grump::daemon::{CheckVerdict, GoalStatus};
use grump::{AllowAll, CancelToken};
use serde_json::json;

use crate::daemon_support::{Project, parked, paths, planned, report, states, writes};

#[tokio::test]
async fn the_report_compares_the_check_before_and_after_the_work() {
    let checks = [
        ("grep new a.txt", CheckVerdict::Fixed, "done"),
        ("true", CheckVerdict::StillPasses, "done"),
        ("grep new a.txt || no-such-program", CheckVerdict::NowRuns, "done"),
        ("grep a a.txt", CheckVerdict::Broken, "parked"),
        ("false", CheckVerdict::StillFails, "parked"),
        ("no-such-program", CheckVerdict::NeverRan, "parked"),
    ];
    for (check, verdict, state) in checks {
        let project = Project::new();
        project.add(project.goal("Fix").await.check(check)).await;
        let model = writes(planned(), "a.txt").text("Done.");
        let goals = project.run(&project.worker(&model).approver(AllowAll).max_repairs(0)).await;
        assert_eq!(states(&goals), [state]);
        let report = if state == "done" { report(&goals[0]) } else { parked(&goals[0]).1.unwrap() };
        assert_eq!(report.verdict, Some(verdict), "{check}");
    }
}

#[tokio::test]
async fn the_setup_and_the_first_check_run_once_however_often_the_goal_pauses() {
    let project = Project::new();
    let goal = project.goal("Fix").await.setup("echo setup >> runs.log").check("echo check >> runs.log; cat runs.log");
    project.add(goal).await;
    let model = writes(writes(planned(), "one"), "two").text("Done.");
    for _ in 0..2 {
        project.daemon().approve(&project.run(&project.worker(&model)).await[0]).await.unwrap();
    }
    let goals = project.run(&project.worker(&model)).await;
    assert_eq!(report(&goals[0]).check_before.as_ref().unwrap().output, "setup\ncheck\n");
    assert_eq!(report(&goals[0]).check.as_ref().unwrap().output, "setup\ncheck\ncheck\n");
    assert!(model.requests()[0].messages[0].text().contains("echo setup"));
}

#[tokio::test]
async fn what_the_setup_leaves_is_committed_only_if_the_work_changes_it() {
    let project = Project::new();
    let setup = "mkdir env tools && touch env/pyvenv.cfg tools/x lock made && ln -s env link && echo more >> sub/b.txt && rm a.txt";
    project.add(project.goal("Fix").await.setup(setup).check("touch env/cache")).await;
    let model = writes(planned(), "made").call("write_file", json!({"path": ".gitignore", "content": "tools\n"}));
    let goals = project.run(&project.worker(&model.text("Done.")).approver(AllowAll)).await;
    assert_eq!((paths(report(&goals[0])), &report(&goals[0]).worktree), (vec![".gitignore", "made"], &None));
}

#[tokio::test]
async fn work_in_a_folder_that_the_setup_made_is_committed() {
    let project = Project::new();
    project.add(project.goal("Fix").await.setup("mkdir gen && echo 1 > gen/old.py").check("test -f gen/new.py")).await;
    let model = planned().call("run_command", json!({"command": "echo 2 > gen/new.py"})).text("Done.");
    let goals = project.run(&project.worker(&model).approver(AllowAll)).await;
    assert_eq!(paths(report(&goals[0])), ["gen/new.py"]);
}

#[tokio::test]
async fn a_failed_setup_is_tried_again_on_what_the_user_has_mended() {
    let project = Project::new();
    project.add(project.goal("Fix").await.setup("pwd; touch debris; test -f local.cfg")).await;
    let worker = project.worker(&writes(planned(), "a.txt").text("Done.")).approver(AllowAll);
    let goals = project.run(&worker).await;
    let tree = parked(&goals[0]).0.lines().last().unwrap();
    fs::write(format!("{tree}/local.cfg"), "").unwrap();
    project.daemon().retry(&goals[0].goal.id).await.unwrap();
    assert_eq!(paths(report(&project.run(&worker).await[0])), ["a.txt"]);
}

#[tokio::test]
async fn the_first_check_leaves_nothing_that_could_make_the_second_pass() {
    let project = Project::new();
    let build = "mkdir -p target; test -f target/built || cp a.txt target/built; test -d empty && grep a target/built";
    let check = format!("echo x >> sub/b.txt; echo x >> '*'; {build}");
    project.add(project.goal("Break").await.setup("mkdir empty").check(check)).await;
    let model = writes(planned(), "a.txt").text("Done.");
    let goals = project.run(&project.worker(&model).approver(AllowAll).max_repairs(0)).await;
    let report = parked(&goals[0]).1.unwrap();
    assert_eq!(report.verdict, Some(CheckVerdict::Broken));
    assert!(report.changes.iter().all(|change| change.added == Some(1)), "{report:#?}");
}

#[tokio::test]
async fn a_failed_setup_parks_the_goal_before_any_model_call_and_after_a_clean_starts_afresh() {
    let project = Project::new();
    let wanted = project.root.path().join("registry");
    let id = project
        .add(project.goal("Fix").await.setup(format!("mkdir half && touch half/x && ls '{}'", wanted.display())))
        .await;
    let model = planned().text("Done.");
    let goals = project.run(&project.worker(&model)).await;
    let (reason, _) = parked(&goals[0]);
    assert!(reason.starts_with("the setup command exited with") && reason.contains("registry"), "{reason}");
    assert!(model.requests().is_empty());
    fs::write(wanted, "").unwrap();
    project.daemon().clean(None).await.unwrap();
    project.daemon().retry(&id).await.unwrap();
    assert_eq!(states(&project.run(&project.worker(&model)).await), ["done"]);
}

#[tokio::test]
async fn a_daemon_that_stops_during_the_setup_leaves_the_goal_queued() {
    let project = Project::new();
    let id = project.add(project.goal("Fix").await.setup("touch started; sleep 600")).await;
    let (daemon, worker, stop) = (project.daemon(), project.worker(&planned()), CancelToken::new());
    let user = async {
        while !project.root.path().join(format!("daemon/worktrees/{id}/started")).exists() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        stop.cancel();
    };
    assert_eq!(states(&tokio::join!(daemon.run_once(&worker, &stop), user).0.unwrap()), ["queued"]);
}

#[tokio::test]
async fn a_pass_with_an_environment_that_leads_to_the_users_copy_of_a_change_does_not_count() {
    let project = Project::new();
    let repo = project.repo.display();
    let origin = json!({"url": format!("file://{repo}/%73ub")}).to_string();
    for (path, text) in [
        ("editable/lib/python3/site-packages/shop.pth", format!("import os\n\n{repo}/sub\n")),
        ("copied/lib/python3/site-packages/shop-1.dist-info/direct_url.json", origin),
        ("plain/lib/python3/site-packages/other.pth", "\n.\n".into()),
        ("node_modules/@shop/keep", String::new()),
    ] {
        project.write(path, &text);
        project.write(&format!("{}/pyvenv.cfg", path.split('/').next().unwrap()), "");
    }
    symlink("../../sub", project.repo.join("node_modules/@shop/sub")).unwrap();
    let cases = [
        ("true".into(), format!("true '{repo}/editable/bin/pytest'"), "sub/b.txt", true),
        (format!("cp -r '{repo}/copied' .venv"), "true".into(), "sub/b.txt", true),
        (format!("ln -s '{repo}/node_modules' ."), "true".into(), "sub/b.txt", true),
        (format!("ln -s '{repo}/node_modules' ."), "true".into(), "a.txt", false),
        (format!("cp -RP '{repo}/node_modules' ."), "true".into(), "sub/b.txt", false),
        ("true".to_owned(), format!("true '{repo}/plain/bin/pytest'"), "sub/b.txt", false),
    ];
    for (setup, check, changed, is_borrowed) in cases {
        project.add(project.goal("Break").await.setup(&setup).check(&check)).await;
        let goals = project.run(&project.worker(&writes(planned(), changed).text("Done.")).approver(AllowAll)).await;
        assert_eq!(states(&goals), [if is_borrowed { "parked" } else { "done" }], "{setup}; {check}");
        if is_borrowed {
            assert_eq!(parked(&goals[0]).1.unwrap().verdict, Some(CheckVerdict::Borrowed));
        }
    }
}

#[tokio::test]
async fn only_a_goal_with_a_setup_is_stored_as_version_2() {
    let goal = Project::new().goal("Fix").await;
    assert_eq!(json!(goal)["version"], 1);
    assert_eq!(json!(goal.setup("make"))["version"], 2);
    let stored = fs::read(crate::formats::sample("../2/daemon/7c1e5a90b3d2.json")).unwrap();
    let status: GoalStatus = serde_json::from_slice(&stored).unwrap();
    assert_eq!((status.goal.setup.as_deref(), report(&status).verdict), (Some("npm ci"), Some(CheckVerdict::Fixed)));
}
