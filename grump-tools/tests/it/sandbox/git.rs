use std::fs;

use grump_tools::{Shell, Workspace};

use super::{needs, run, shell};
use crate::support::{Project, assert_refused};

pub fn with_identity(mut shell: Shell) -> Shell {
    for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
        shell = shell.env(name, "a@example.com");
    }
    shell.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
}

/// Runs a command as the user would, with no sandbox.
pub fn as_user(project: &Project, command: &str) -> String {
    run(&with_identity(shell(project)).sandbox(false), command).unwrap()
}

/// A repository with the subfolder `ws/web`, the linked worktree `side` and the submodule `ws/lib`.
fn repository() -> Project {
    let project = Project::with("web/a.txt", "a\n");
    let set_up = "git init -qb main && git add . && git commit -qm first && git worktree add -q ../side && \
        git clone -q . ../origin && git -c protocol.file.allow=always submodule add -q ../origin lib";
    as_user(&project, set_up);
    project
}

fn shell_in(project: &Project, folder: &str) -> Shell {
    let workspace = Workspace::open(project.outer.path().join(folder)).unwrap();
    with_identity(Shell::new(&workspace)).temp_folder(project.outer.path().join("tmp")).env("LC_ALL", "C")
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn git_works_where_its_folder_is_outside_the_workspace_if_that_is_allowed() {
    let project = repository();
    needs(shell(&project).sandbox_status().confines_writes(), &shell(&project));
    for folder in ["side", "ws/web", "side/web", "ws/lib"] {
        let work = "echo b > b.txt && git add b.txt && git commit -qm second b.txt && git branch x && git branch -qD x";
        assert_refused(run(&shell_in(&project, folder), work), "Permission denied");
        let shell = shell_in(&project, folder).writable_git_folder(true);
        assert_eq!(run(&shell, &format!("{work} && git log -1 --format=%s")).unwrap(), "second\n", "{folder}");
    }
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn from_a_subfolder_git_switches_the_whole_checkout_or_nothing() {
    let project = repository();
    let shell = shell_in(&project, "side/web").writable_git_folder(true);
    needs(shell.sandbox_status().confines_writes(), &shell);
    as_user(
        &project,
        "git checkout -qb other && echo new > top.txt && git add top.txt && git commit -qm top top.txt && git checkout -q main",
    );
    let top = project.outer.path().join("side/top.txt");
    assert_refused(run(&shell, "git checkout -q other && touch ../x"), "by itself");
    assert_refused(run(&shell, "git status && touch ../x"), "Permission denied");
    assert!(!top.exists());
    assert_eq!(run(&shell, "git checkout -q other && git status --short && echo clean").unwrap(), "clean\n");
    assert!(top.exists());
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn hooks_and_settings_outside_the_workspace_cannot_be_planted() {
    let project = repository();
    let shell = shell_in(&project, "side").writable_git_folder(true);
    needs(shell.sandbox_status().confines_writes(), &shell);
    let config = project.get(".git/config");
    assert_refused(run(&shell, "echo x > ../ws/.git/hooks/pre-commit"), "Permission denied");
    assert_refused(run(&shell, "git status; echo x > ../ws/web/a.txt"), "Permission denied");
    let plant = "echo x > $(git rev-parse --git-path hooks)/pre-commit; git config core.fsmonitor x; \
        git config -f ../ws/.git/modules/lib/config core.pager x";
    assert_eq!(run(&shell, plant).unwrap().matches("was taken back").count(), 3);
    assert_eq!(project.get(".git/config"), config);
    assert!(!project.path(".git/hooks/pre-commit").exists() && project.get(".git/hooks/pre-commit.held") == "x\n");

    run(&shell, "git config user.name Ada && git checkout -qb next --track main").unwrap();
    assert!(project.get(".git/config").contains("Ada") && project.get(".git/config").contains("next"));
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn a_git_file_that_a_command_wrote_opens_no_other_repository() {
    let project = repository();
    needs(shell(&project).sandbox_status().confines_writes(), &shell(&project));
    let other = project.outer.path().join("other");
    fs::create_dir(&other).unwrap();
    for target in [".git", ".git/worktrees/side", ".git/modules/lib"] {
        fs::write(other.join(".git"), format!("gitdir: ../ws/{target}\n")).unwrap();
        assert_refused(
            run(&shell_in(&project, "other").writable_git_folder(true), "git branch x"),
            "Permission denied",
        );
    }
}
