use grump_core::Effect;
use grump_tools::{Workspace, WorkspaceError};
use serde_json::json;

use crate::support::{Project, assert_refused};

#[test]
fn only_writing_and_editing_need_approval() {
    let tools = Project::new().workspace.file_tools();
    let mutates: Vec<_> = tools.iter().map(|t| (&*t.spec().name, t.effect(&json!({})) == Effect::Mutating)).collect();
    assert_eq!(mutates, [("read_file", false), ("write_file", true), ("edit_file", true), ("list_directory", false)]);
}

#[test]
fn a_workspace_is_a_folder_that_exists() {
    let project = Project::with("f", "");
    assert!(matches!(Workspace::open(project.path("f")), Err(WorkspaceError::NotAFolder { .. })));
    assert!(matches!(Workspace::open(project.path("g")), Err(WorkspaceError::NotFound { .. })));
}

#[test]
fn a_preview_creates_nothing_and_the_write_creates_folders() {
    let project = Project::new();
    let args = json!({"path": project.path("a/b/c"), "content": "hi\n"});
    assert_eq!(project.prepare("write_file", &args).unwrap(), "--- a/a/b/c\n+++ b/a/b/c\n@@ -0,0 +1 @@\n+hi\n");
    assert!(!project.path("a").exists());
    assert_eq!(project.call("write_file", &args).unwrap().text, "Created a/b/c (1 line).");
    assert_eq!(project.get("a/b/c"), "hi\n");
    assert_eq!(project.list("a/b").unwrap(), "c");
}

#[test]
fn a_preview_shows_what_an_overwrite_loses() {
    let args = json!({"path": "f", "content": "new"});
    let diff = Project::with("f", "old\n").prepare("write_file", &args).unwrap();
    assert!(diff.ends_with("-old\n+new\n\\ No newline at end of file\n"), "{diff}");
    let diff = Project::with("f", "\0\0").prepare("write_file", &args).unwrap();
    assert!(diff.starts_with("f is a binary file; it loses 2 bytes.\n--- a/f"), "{diff}");
    assert!(Project::with("f", "a\r\n").write("f", "a\n").unwrap().contains("were CRLF"));
}

#[test]
fn writes_that_cannot_work_fail_before_approval() {
    let project = Project::with("d/f", "x");
    assert_refused(project.write("d", ""), "d is a folder");
    assert_refused(project.write("new/", ""), "names the folder");
    assert_refused(project.write("", ""), "names the folder");
    assert_refused(project.write("a\0b", ""), "NUL");
    assert_refused(project.write(&format!("new/{}", "n".repeat(300)), ""), "at most 255");
    assert_refused(project.edit("g", "a", "b"), "g does not exist");
    std::fs::File::create(project.path("d/big")).unwrap().set_len(33 << 20).unwrap();
    assert_refused(project.write("d/big", ""), "32 MiB");
    assert_eq!(project.list(".").unwrap(), "d/");
}

#[test]
fn a_huge_rewrite_gets_a_complete_preview() {
    let lines = |step: usize| (0..100_000).map(|n| format!("{}\n", n * step % 100_003)).collect::<String>();
    let diff =
        Project::with("f", lines(1)).prepare("write_file", &json!({"path": "f", "content": lines(7919)})).unwrap();
    let count = |marks: [char; 2]| diff.lines().skip(2).filter(|line| line.starts_with(marks)).count();
    assert_eq!((count([' ', '-']), count([' ', '+'])), (100_000, 100_000));
}

#[test]
fn a_change_with_an_argument_that_its_tool_lacks_is_refused() {
    let project = Project::with("f", "first\n");
    let append = json!({"path": "f", "content": "second\n", "append": true});
    assert_refused(project.prepare("write_file", &append), "no argument `append`. It takes `content`, `path`.");
    assert_refused(project.call("write_file", &append), "nothing was done");
    let edit = json!({"path": "f", "old_string": "first", "new": "", "replaceAll": true});
    assert_refused(project.call("edit_file", &edit), "`old_string` (did you mean `old`?)");
    assert_refused(project.call("edit_file", &edit), "`replaceAll` (did you mean `replace_all`?)");
    assert_refused(project.call("git_commit", &json!({"message": "m", "paths": ["f"], "amend": true})), "`amend`");
    assert_eq!(project.get("f"), "first\n");
}

#[test]
fn any_other_call_goes_ahead_and_says_what_it_ignored() {
    let project = Project::with("f", "a\n");
    let read = project.run("read_file", json!({"path": "f", "ofset": 2, "encoding": null})).unwrap();
    assert!(read.starts_with("1\ta\n[Ignored: read_file has no argument `ofset` (did you mean `offset`?)."), "{read}");
    assert_refused(project.run("read_file", json!({"file_path": "f"})), "did you mean `path`?");
    let written = project.run("write_file", json!({"path": "f", "content": "b", "description": "Tidy"})).unwrap();
    assert!(written.starts_with("Replaced f") && written.contains("no argument `description`"), "{written}");
}
