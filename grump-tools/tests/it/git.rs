mod commits;
mod hidden;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::time::{Duration, SystemTime};

use grump_tools::{Workspace, Worktree};
use serde_json::json;

use crate::support::{Project, RUNTIME, assert_refused};

const CONFIG: &str = "[user]\nname = Tester\nemail = tester@example.com\n[commit]\ngpgSign = false\n\
                      [core]\nhooksPath = .git/hooks\nautocrlf = false\nexcludesFile = /dev/null\n";

fn git(project: &Project, args: &str) -> String {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.current_dir(project.outer.path().join("ws")).args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn configure(project: &Project, settings: &str) {
    project.put(".git/config", project.get(".git/config") + settings);
}

/// Each file is committed as `old`, and then changed to `new`.
fn repository(files: &[&str]) -> Project {
    let project = Project::new();
    git(&project, "init -q -b main");
    configure(&project, CONFIG);
    files.iter().for_each(|name| project.put(name, "old\n"));
    if !files.is_empty() {
        git(&project, "add -A");
        git(&project, "commit -q -m First");
    }
    files.iter().for_each(|name| project.put(name, "new\n"));
    project
}

fn script(project: &Project, name: &str, body: &str) {
    project.put(name, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

fn show(project: &Project, tool: &str) -> String {
    project.run(tool, json!({})).unwrap()
}

fn commit(project: &Project, paths: &[&str]) -> Result<String, String> {
    project.run("git_commit", json!({"message": "--amend", "paths": paths}))
}

#[test]
fn output_is_the_same_whatever_the_configuration() {
    let project = repository(&["naïve notes.txt"]);
    project.put("two\nlines", "");
    let all = || ["git_status", "git_diff", "git_log"].map(|tool| show(&project, tool));
    let plain = all();
    assert_eq!(plain[0], "## main\n M naïve notes.txt\n?? two\\nlines");
    assert!(plain[1].contains("+++ b/naïve notes.txt") && plain[1].contains("-old\n+new\n[New"), "{}", plain[1]);
    assert!(plain[2].ends_with(" Tester: First\n"), "{}", plain[2]);
    configure(&project, "[color]\nui = always\ndiff = always\n[status]\nshowUntrackedFiles = no\n");
    configure(&project, "[diff]\nnoprefix = true\n[format]\npretty = raw\n[i18n]\nlogOutputEncoding = UTF-16\n");
    assert_eq!(all(), plain);
}

#[test]
fn reading_runs_no_configured_program_and_leaves_the_index_alone() {
    let project = repository(&["a", "b", "touched"]);
    project.put("touched", "old\n");
    let touched = fs::File::options().write(true).open(project.path("touched")).unwrap();
    touched.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    project.put(".gitattributes", "* diff=x filter=x=y\nb filter=z\n");
    script(&project, ".git/hooks/post-index-change", "touch ran");
    let run = project.path(".git/hooks/post-index-change").display().to_string();
    configure(&project, &format!("[core]\nfsmonitor = {run}\npager = {run}\n[diff]\nexternal = {run}\n"));
    configure(&project, &format!("[diff \"x\"]\ntextconv = {run}\n[filter \"x=y\"]\nclean = {run}\nrequired\n"));
    configure(&project, &format!("[filter \"z\"]\nprocess = {run}\n[log]\nshowSignature\n[gpg]\nprogram = {run}\n"));
    let index = fs::read(project.path(".git/index")).unwrap();
    let status = show(&project, "git_status");
    assert!(status.starts_with("## main\n M a\n M b\n?? .gitattributes\n[These pass through a git filter"), "{status}");
    assert_eq!(show(&project, "git_diff").matches("diff --git").count(), 2);
    assert!(show(&project, "git_log").contains("First"));
    project.prepare("git_commit", &json!({"message": "m", "paths": ["."]})).unwrap();
    assert!(!project.path("ran").exists());
    assert_eq!(fs::read(project.path(".git/index")).unwrap(), index);
}

#[test]
fn another_process_keeps_its_lock() {
    let project = repository(&["a"]);
    project.put(".git/index.lock", "theirs");
    assert_eq!(show(&project, "git_status"), "## main\n M a");
    assert_refused(commit(&project, &["a"]), "index.lock");
    assert_eq!(project.get(".git/index.lock"), "theirs");
}

#[test]
fn a_subfolder_sees_and_commits_only_itself() {
    let mut project = repository(&["outside", "sub/a"]);
    git(&project, "commit -q -m Elsewhere outside");
    project.put("outside", "newer\n");
    project.workspace = Workspace::open(project.path("sub")).unwrap();
    assert_eq!(show(&project, "git_status"), "## main\n M a");
    assert!(!show(&project, "git_log").contains("Elsewhere"));
    let diff = project.run("git_diff", json!({"revision": "HEAD~1"})).unwrap();
    assert!(diff.contains("+++ b/a") && !diff.contains("outside"), "{diff}");
    let blob = git(&project, "rev-parse HEAD:outside");
    for revision in ["HEAD:outside", "HEAD~1:outside..HEAD:outside", "--output=made", "^HEAD", &blob] {
        for tool in ["git_diff", "git_log"] {
            assert_refused(project.run(tool, json!({"revision": revision})), "names no commit");
        }
    }
    for path in [":/outside", ":(top)outside", "*", "--output=made"] {
        assert!(project.run("git_diff", json!({"path": path})).unwrap().contains("does not exist"), "{path}");
    }
    assert_refused(commit(&project, &["../outside"]), "outside the workspace");
    commit(&project, &["."]).unwrap();
    assert_eq!(git(&project, "status --porcelain"), " M outside\n");
}

#[test]
fn protected_content_is_shown_and_committed_only_when_named() {
    let project = repository(&["a", "sub/.env"]);
    project.put("sub/.env", "SECRET\n");
    let diff = show(&project, "git_diff");
    assert!(diff.contains("+new") && !diff.contains("SECRET") && diff.ends_with("sub/.env.]"), "{diff}");
    assert!(project.run("git_diff", json!({"path": "sub/.env"})).unwrap().contains("+SECRET"));
    assert_refused(commit(&project, &["."]), "sub/.env, which is protected");
    let args = json!({"message": "m", "paths": [".", "sub/.env"]});
    assert!(!project.prepare("git_commit", &args).unwrap().contains("SECRET"));
    project.call("git_commit", &args).unwrap();
    let diff = project.run("git_diff", json!({"revision": "HEAD~1..HEAD"})).unwrap();
    assert!(diff.contains("+new") && !diff.contains("SECRET"), "{diff}");
}

#[test]
fn a_commit_holds_only_its_paths_and_other_work_stays_staged() {
    let project = repository(&["*", "gone", "staged", "unstaged"]);
    git(&project, "add staged");
    project.put("staged", "newer\n");
    project.put("dir/-n", "fresh\n");
    symlink("../nowhere", project.path("link")).unwrap();
    fs::remove_file(project.path("gone")).unwrap();
    let paths = ["*", "gone", "dir", "link"];
    let preview = project.prepare("git_commit", &json!({"message": "m", "paths": paths})).unwrap();
    assert!(["+new", "+fresh"].iter().all(|part| preview.contains(part)), "{preview}");
    commit(&project, &paths).unwrap();
    assert_eq!(git(&project, "show --format=%s --name-status"), "--amend\n\nM\t*\nA\tdir/-n\nD\tgone\nA\tlink\n");
    assert_eq!(git(&project, "status --porcelain"), "MM staged\n M unstaged\n");
    let staged = project.run("git_diff", json!({"staged": true})).unwrap();
    assert!(staged.ends_with("+new\n") && !staged.contains("unstaged"), "{staged}");
}

#[test]
fn a_failed_commit_leaves_the_index_as_it_was() {
    let project = repository(&["a"]);
    project.put("b", "");
    script(&project, ".git/hooks/pre-commit", "echo lint failed; exit 1");
    let index = fs::read(project.path(".git/index")).unwrap();
    assert_refused(commit(&project, &["a", "b"]), "lint failed");
    assert_refused(commit(&project, &["a", "typo"]), "typo has nothing to commit");
    assert_refused(commit(&project, &[]), "Name 1 to");
    assert_eq!(fs::read(project.path(".git/index")).unwrap(), index);
    assert_eq!(git(&project, "log --format=%s"), "First\n");
}

#[test]
fn the_preview_shows_what_a_commit_would_run_and_a_later_hook_stops_it() {
    let project = repository(&["a"]);
    let args = json!({"message": "m", "paths": ["a"]});
    assert!(!project.prepare("git_commit", &args).unwrap().contains("sandbox"));
    script(&project, ".git/hooks/post-commit", "touch ran");
    assert_refused(project.call("git_commit", &args), "changed after the preview");
    assert!(!project.path("ran").exists());

    script(&project, "elsewhere/pre-commit", "echo moved");
    assert!(project.prepare("git_commit", &args).unwrap().contains("touch ran"));
    configure(&project, "[core]\nhooksPath = elsewhere\n[filter \"x\"]\nclean = tidy\n");
    let preview = project.prepare("git_commit", &args).unwrap();
    assert!(["sandbox", "echo moved", "filter.x.clean = tidy"].iter().all(|part| preview.contains(part)), "{preview}");
}

#[test]
fn a_preview_that_is_cut_says_so_and_names_every_file() {
    let names: Vec<_> = (0..30).map(|number| format!("f{number:02}")).collect();
    let project = repository(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let preview = |path| project.prepare("git_commit", &json!({"message": "m", "paths": [path]})).unwrap();
    assert!(!preview(".").contains("incomplete"));
    names.iter().for_each(|name| project.put(name, "line\n".repeat(3000)));
    project.put("long", "line\n".repeat(50_000));
    for shown in [preview("long"), preview(".")] {
        let ends = [shown.lines().next(), shown.lines().last()];
        assert!(ends.iter().all(|line| line.unwrap().starts_with("This preview is incomplete")), "{ends:?}");
    }
    fs::remove_file(project.path("long")).unwrap();
    let shown = preview(".");
    assert!(shown.starts_with("This preview is incomplete"));
    assert!(names.iter().all(|name| shown.contains(&format!("\n    {name}\n"))));
}

#[test]
fn a_hook_that_is_cut_says_so_and_its_hidden_part_cannot_change() {
    let (project, args) = (repository(&["a"]), json!({"message": "m", "paths": ["a"]}));
    let hook = |middle| script(&project, ".git/hooks/pre-commit", &format!("{0}{middle}\n{0}", "#\n".repeat(1000)));
    hook("echo a");
    assert!(project.prepare("git_commit", &args).unwrap().contains("hook, which is too long to show in full"));
    hook("echo b");
    assert_refused(project.call("git_commit", &args), "changed after the preview");
}

#[test]
fn a_change_after_the_preview_stops_the_commit() {
    let project = repository(&["a"]);
    let args = json!({"message": "m", "paths": ["."]});
    for name in ["a", "b", "b"] {
        project.prepare("git_commit", &args).unwrap();
        project.put(name, fs::read_to_string(project.path(name)).unwrap_or_default() + "more\n");
        assert_refused(project.call("git_commit", &args), "changed after the preview");
    }
}

#[test]
fn a_new_repository_works_and_long_output_is_cut() {
    let project = repository(&[]);
    assert_eq!(show(&project, "git_log"), "[No commits.]");
    assert!(show(&project, "git_diff").starts_with("[No differences"));
    project.put("a", "");
    commit(&project, &["a"]).unwrap();
    assert_eq!(show(&project, "git_status"), "## main\n[No changes.]");
    project.put("a", "€".repeat(500_000));
    let diff = show(&project, "git_diff");
    assert!(diff.len() < 51_000 && diff.contains("bytes left out"));
    assert_refused(Project::new().run("git_status", json!({})), "git repository");
}

#[test]
fn a_worktrees_record_is_read_only_if_it_is_a_small_file() {
    let project = repository(&["a"]);
    let (root, base) = (project.workspace.root(), git(&project, "rev-parse HEAD"));
    let open = || {
        let opening = Worktree::open(root, project.path("../tree"), "grump/tree", base.trim());
        RUNTIME.block_on(opening).map_err(|error| error.to_string())
    };
    open().unwrap();
    project.put_pipe(".git/worktrees/tree/locked");
    assert!(open().unwrap().workspace().join("a").exists());
    project.put(".git/worktrees/tree/gitdir", "a".repeat(8193));
    assert_refused(open(), "gitdir is not a regular file of at most 8 KiB");
    project.put_pipe(".git/worktrees/tree/gitdir");
    assert_refused(open(), "gitdir is not a regular file");
}

#[test]
fn inherited_variables_do_not_redirect_git() {
    let other = repository(&["other"]);
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["--exact", "git::a_commit_holds_only_its_paths_and_other_work_stays_staged"]);
    test.env("GIT_DIR", other.path(".git")).env("GIT_WORK_TREE", other.path("."));
    test.env("GIT_INDEX_FILE", other.path(".git/index")).env("GIT_LITERAL_PATHSPECS", "1");
    let output = String::from_utf8(test.output().unwrap().stdout).unwrap();
    assert!(output.contains("1 passed"), "{output}");
    assert_eq!(git(&other, "status --porcelain"), " M other\n");
}
