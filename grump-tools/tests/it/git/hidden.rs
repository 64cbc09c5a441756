//! Changes and files that git or an ignore file would keep quiet about.

use grump_tools::Workspace;
use serde_json::json;

use super::{commit, configure, git, repository, script, show};
use crate::support::{Project, assert_refused};

/// Clean, with the submodule `engine`, which tracks `lib.c` and `gen/made.c` although it ignores `gen`.
fn with_submodule() -> Project {
    let project = repository(&["a"]);
    git(&project, "init -q -b main ../library");
    for (name, text) in [("lib.c", "one\n"), ("gen/made.c", "needle\n"), (".gitignore", "gen\n"), (".env", "A=1\n")] {
        project.put(&format!("../library/{name}"), text);
    }
    git(&project, "-C ../library add -f .");
    git(&project, "-C ../library -c user.name=T -c user.email=t@example.com commit -q -m Library");
    git(&project, "-c protocol.file.allow=always submodule add -q ../library engine");
    git(&project, "commit -q -a -m Second");
    project
}

fn at(project: &Project, tool: &str, path: &str) -> String {
    project.run(tool, json!({"path": path})).unwrap()
}

#[test]
fn a_tracked_file_is_searched_whatever_gitignore_says() {
    let mut project = with_submodule();
    for name in ["src/lib/money.ts", "src/lib/gone.ts", "src/lib/vendored.ts"] {
        project.put(name, "needle\n");
    }
    git(&project, "add src");
    std::fs::remove_file(project.path("src/lib/gone.ts")).unwrap();
    for (name, text) in [("src/lib/built.js", "needle\n"), (".gitignore", "lib/\n"), (".ignore", "vendored.ts\n")] {
        project.put(name, text);
    }
    let grep =
        |project: &Project, path| project.run("grep_search", json!({"pattern": "needle", "path": path})).unwrap();
    assert!(grep(&project, "").starts_with("engine/gen/made.c:1:needle\nsrc/lib/money.ts:1:needle\n[Protected"));
    assert_eq!(grep(&project, "src/lib"), "src/lib/built.js:1:needle\nsrc/lib/money.ts:1:needle");
    assert_eq!(project.run("find_files", json!({"pattern": "*.ts"})).unwrap(), "src/lib/money.ts");
    project.workspace = Workspace::open(project.path("src")).unwrap();
    assert_eq!(grep(&project, ""), "lib/money.ts:1:needle");
}

#[test]
fn a_change_in_a_submodule_is_shown_and_its_filters_do_not_run() {
    let project = with_submodule();
    assert_eq!(show(&project, "git_status"), "## main\n[No changes.]");
    script(&project, "../filter", "touch ../../ran; cat");
    git(&project, &format!("-C engine config filter.x.clean {}", project.path("../filter").display()));
    project.put(".git/modules/engine/info/attributes", "* filter=x\n");
    configure(&project, "[submodule \"engine\"]\nignore = all\n");
    project.put("engine/lib.c", "two\n");
    project.put("engine/.env", "SECRET\n");
    for path in ["", "engine", "engine/lib.c"] {
        assert!(at(&project, "git_status", path).contains("\n M engine/lib.c\n"), "{path}");
        let diff = at(&project, "git_diff", path);
        assert!(diff.contains("+++ b/engine/lib.c") && diff.contains("+two") && !diff.contains("SECRET"), "{diff}");
    }
    assert!(at(&project, "git_log", "engine/lib.c").contains("Library"));
    for path in ["engine", "engine/lib.c"] {
        assert_refused(commit(&project, &[path]), "engine is a repository of its own");
    }
    assert!(!project.path("../ran").exists());
}

#[test]
fn a_change_that_git_is_told_to_overlook_is_named() {
    let project = repository(&["assumed", "skipped", "same"]);
    project.put("same", "old\n");
    git(&project, "update-index --assume-unchanged assumed same");
    git(&project, "update-index --skip-worktree skipped");
    for tool in ["git_status", "git_diff"] {
        let text = show(&project, tool);
        assert!(text.ends_with("skip-worktree: assumed, skipped.]") && !text.contains("[No "), "{text}");
    }
    assert_refused(commit(&project, &["assumed"]), "assume-unchanged");
}

#[test]
fn a_path_that_git_does_not_know_is_not_called_unchanged() {
    let project = repository(&["src/parser.rs", "same"]);
    for (name, text) in [("same", "old\n"), (".gitignore", "out\n"), ("out/deep/a", ""), ("fresh", "")] {
        project.put(name, text);
    }
    let reasons = [("src/praser.rs", "mean src/parser.rs?"), ("*.rs", "not a glob"), ("out", "Git ignores out")];
    for (path, reason) in reasons.into_iter().chain([("out/deep/a", "Git ignores out/deep/a")]) {
        for tool in ["git_status", "git_diff", "git_log"] {
            assert!(at(&project, tool, path).contains(reason), "{tool}: {}", at(&project, tool, path));
        }
        assert_refused(commit(&project, &[path]), reason);
    }
    assert!(at(&project, "git_diff", "fresh").contains("does not track fresh"));
    assert_eq!(at(&project, "git_status", "same"), "## main\n[No changes at same.]");
    assert_eq!(project.run("git_diff", json!({"staged": true})).unwrap(), "[No differences are staged.]");
}
