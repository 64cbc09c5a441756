//! A commit holds what it reports.

use std::process::Command;

use grump_tools::Workspace;
use serde_json::json;

use super::{commit, configure, git, repository, script, show};
use crate::support::{Project, assert_refused};

fn held(project: &Project) -> String {
    git(project, "diff --name-status --no-renames HEAD~1 HEAD")
}

/// `command` has stopped at conflicts in `sub/a` and `sub/b`, and has staged `theirs`.
fn conflicted(command: &str) -> Project {
    let project = repository(&["sub/a", "sub/b", "mine"]);
    git(&project, "checkout -q -b side");
    project.put("theirs", "from the side\n");
    git(&project, "add sub theirs");
    git(&project, "commit -q -m Side");
    git(&project, "checkout -q main");
    ["sub/a", "sub/b"].iter().for_each(|name| project.put(name, "ours\n"));
    git(&project, "commit -q -m Ours sub");
    let mut stopped = Command::new("git");
    stopped.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(project.path(""));
    assert!(!stopped.args([command, "side"]).output().unwrap().status.success());
    project
}

#[test]
fn a_staged_removal_is_committed_and_the_file_stays() {
    let project = repository(&["ignored.log", "plain", "replaced"]);
    project.put(".gitignore", "*.log\n");
    project.put("plain", "old\n");
    git(&project, "rm -q --cached ignored.log plain replaced");
    let told = commit(&project, &[".gitignore", "ignored.log", "plain", "replaced"]).unwrap();
    assert!(told.ends_with("still on disk: ignored.log, plain."), "{told}");
    assert_eq!(held(&project), "A\t.gitignore\nD\tignored.log\nD\tplain\nM\treplaced\n");
    assert_eq!(git(&project, "status --porcelain"), "?? plain\n");
    assert_eq!(project.get("ignored.log"), "new\n");
}

#[test]
fn the_report_names_what_the_commit_holds() {
    let project = repository(&["a", "undone", "by-hook"]);
    git(&project, "add undone");
    project.put("undone", "old\n");
    assert_refused(commit(&project, &["undone"]), "Nothing was committed");
    script(&project, ".git/hooks/pre-commit", "git add by-hook");
    let told = commit(&project, &["a", "undone"]).unwrap();
    assert!(told.contains(": a, by-hook. Left as in the commit before: undone. A hook changed"), "{told}");
    assert_eq!(held(&project), "M\ta\nM\tby-hook\n");
    assert_eq!(git(&project, "status --porcelain"), "");
}

#[test]
fn a_staged_mode_a_forced_file_and_a_file_that_became_a_folder_are_committed() {
    let project = repository(&["run.sh", "thing", "folder/a"]);
    configure(&project, "[core]\nfileMode = false\n");
    git(&project, "update-index --chmod=+x run.sh");
    std::fs::remove_file(project.path("thing")).unwrap();
    std::fs::remove_dir_all(project.path("folder")).unwrap();
    for name in ["thing/inner", "folder", "kept.log"] {
        project.put(name, "text\n");
    }
    project.put(".git/info/exclude", "*.log\n");
    git(&project, "add -f kept.log");
    commit(&project, &["."]).unwrap();
    assert_eq!(held(&project), "A\tfolder\nD\tfolder/a\nA\tkept.log\nM\trun.sh\nD\tthing\nA\tthing/inner\n");
    assert!(git(&project, "ls-tree HEAD run.sh").starts_with("100755"));
    assert_eq!(git(&project, "status --porcelain"), "");
}

#[test]
fn a_commit_concludes_a_merge_or_a_cherry_pick_once_it_is_resolved() {
    for (command, parents) in [("merge", 2), ("cherry-pick", 1)] {
        let project = conflicted(command);
        assert!(show(&project, "git_status").contains(&format!("[A {command} is under way")));
        assert_refused(commit(&project, &["sub"]), "markers remain in sub/a, sub/b");
        project.put("sub/a", "both\n");
        assert_refused(commit(&project, &["sub/a"]), "conflicts in sub/b");
        project.put("sub/b", "ours\n");
        project.put("theirs", "edited later\n");

        let args = json!({"message": "Join", "paths": ["sub/a", "sub/b"]});
        let preview = project.prepare("git_commit", &args).unwrap();
        assert!(preview.contains("+both") && preview.contains("+from the side") && !preview.contains("later"));
        let told = project.call("git_commit", &args).unwrap().text;
        assert!(told.contains(&format!(": sub/a, theirs. That concludes the {command}.")), "{told}");
        assert_eq!(git(&project, "log -1 --format=%p").split(' ').count(), parents);
        assert_eq!(git(&project, "show HEAD:theirs"), "from the side\n");
        assert_eq!(show(&project, "git_status"), "## main\n M mine\n M theirs");
    }
}

#[test]
fn a_merge_that_is_all_staged_needs_no_paths_and_a_failed_one_stays_under_way() {
    let mut project = conflicted("merge");
    git(&project, "checkout -q --ours sub");
    git(&project, "add sub");
    let whole = project.workspace.clone();
    project.workspace = Workspace::open(project.path("sub")).unwrap();
    assert_refused(commit(&project, &["a"]), "files outside the workspace");
    project.workspace = whole;
    script(&project, ".git/hooks/pre-commit", "echo lint failed; exit 1");
    assert_refused(commit(&project, &["sub/a"]), "lint failed");
    script(&project, ".git/hooks/pre-commit", "");
    assert!(commit(&project, &[]).unwrap().contains(": theirs. That concludes the merge."));
}
