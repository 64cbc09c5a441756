use grump_core::ToolContext;
use serde_json::json;

use crate::support::{Project, RUNTIME, assert_refused};

fn find(project: &Project, pattern: &str) -> String {
    project.run("find_files", json!({"pattern": pattern})).unwrap()
}

fn grep(project: &Project, pattern: &str) -> String {
    project.run("grep_search", json!({"pattern": pattern})).unwrap()
}

fn tree(names: &[&str]) -> Project {
    let project = Project::new();
    names.iter().for_each(|name| project.put(name, "needle\n"));
    project
}

#[test]
fn a_bare_name_matches_at_any_depth_and_a_path_from_the_top() {
    let project = tree(&["a.rs", "src/a.rs", "src/deep/b.rs", "src/[id].tsx"]);
    assert_eq!(find(&project, "a.rs"), "a.rs\nsrc/a.rs");
    assert_eq!(find(&project, "./a.rs"), "a.rs");
    assert_eq!(find(&project, "src/*.rs"), "src/a.rs");
    assert_eq!(find(&project, "src/**/*.{rs,py}"), "src/a.rs\nsrc/deep/b.rs");
    assert_eq!(find(&project, "deep/"), "src/deep/b.rs");
    assert_eq!(find(&project, "[id].tsx"), "src/[id].tsx");
    assert_eq!(find(&project, project.path("*.rs").to_str().unwrap()), "a.rs");
    assert_eq!(find(&project, "*.py"), "[No files match.]");
    assert_refused(project.run("find_files", json!({"pattern": "a["})), "not valid");
    assert_refused(project.run("find_files", json!({"pattern": "../*"})), "outside the workspace");
}

#[test]
fn ignore_files_count_in_and_out_of_a_repository_and_hidden_files_are_searched() {
    for git in ["src/.git/a", ".git/a"] {
        let project = tree(&[".hidden/a", "out/a", "src/a.log", "src/b", "src/c", git]);
        project.put(".gitignore", "\u{feff}out/\r\n\r\n*.log\r\n");
        project.put("src/.ignore", "c\n");
        assert_eq!(grep(&project, "needle"), ".hidden/a:1:needle\nsrc/b:1:needle");
        assert_eq!(find(&project, "[a-c]*"), ".hidden/a\nsrc/b");
        for (path, found) in [("src", "src/b:1:needle"), ("out", "out/a:1:needle"), ("src/c", "src/c:1:needle")] {
            assert_eq!(project.run("grep_search", json!({"pattern": "needle", "path": path})).unwrap(), found);
        }
    }
}

#[test]
fn a_glob_and_letter_case_narrow_and_widen_a_search() {
    let project = tree(&["a.rs", "b.py"]);
    let args = json!({"pattern": "NEEDLE", "glob": "*.rs", "ignore_case": true});
    assert_eq!(project.run("grep_search", args).unwrap(), "a.rs:1:needle");
    assert_eq!(grep(&project, "NEEDLE"), "[No matches.]");
}

#[test]
fn text_matches_however_it_was_saved_and_binary_files_are_skipped() {
    let project = Project::with("bom", "\u{feff}café\n");
    project.put("crlf", "a\r\ncafé\r\n");
    project.put("invalid", b"\xE9\xFF\ncaf\xC3\xA9");
    project.put("utf16", "\u{feff}café\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    project.put("binary", format!("café\n{}\0", "x\n".repeat(50_000)));
    let note = "[These match, but are binary, so no line is shown: binary.]";
    assert_eq!(grep(&project, "^café$"), format!("bom:1:café\ncrlf:2:café\ninvalid:2:café\nutf16:1:café\n{note}"));
    assert!(
        project.run("grep_search", json!({"pattern": "c", "path": "binary"})).unwrap().contains("is a binary file")
    );
}

#[test]
fn a_long_line_is_cut_around_its_match_between_characters() {
    let half = "€".repeat(850_000);
    let found = grep(&Project::with("f", format!("{half}needle{half}")), "needle");
    assert!(found.len() < 500 && found.contains("€needle€") && !found.contains('\u{fffd}'), "{found}");
    assert_eq!(found.matches("bytes left out").count(), 2);
}

#[test]
fn a_result_that_is_cut_holds_the_first_in_order_and_counts_the_rest() {
    let names: Vec<_> = (0..1005).map(|number| format!("{:02}/{number:04}", number / 50)).collect();
    let project = tree(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let first: String = names[..200].iter().map(|name| format!("{name}:1:needle\n")).collect();
    assert_eq!(grep(&project, "needle"), first + "[805 more left out. Use a narrower pattern or path.]");
    assert_eq!(find(&project, "*"), names[..1000].join("\n") + "\n[5 more left out. Use a narrower pattern.]");
}

#[test]
fn protected_content_is_searched_only_when_named() {
    let project = tree(&[".env", ".ssh/config", "a"]);
    let note = "[Protected, and searched only when given as `path`: .env, .ssh/config.]";
    assert_eq!(grep(&project, "needle"), format!("a:1:needle\n{note}"));
    assert_eq!(grep(&project, "absent"), format!("[No matches.]\n{note}"));
    assert!(!project.run("grep_search", json!({"pattern": "n", "glob": ".env"})).unwrap().contains("needle"));
    for (path, found) in [(".env", ".env:1:needle"), (".ssh", ".ssh/config:1:needle")] {
        assert_eq!(project.run("grep_search", json!({"pattern": "n", "path": path})).unwrap(), found);
    }
}

#[cfg(unix)]
#[test]
fn links_and_pipes_are_not_opened() {
    let project = tree(&["a", "../outside/b", "odd/c"]);
    std::os::unix::fs::symlink("../outside", project.path("folder")).unwrap();
    std::os::unix::fs::symlink("../outside/b", project.path("file")).unwrap();
    let pipes = [project.path("pipe"), project.path("odd/.gitignore")];
    assert!(std::process::Command::new("mkfifo").args(pipes).status().unwrap().success());
    assert_eq!(grep(&project, "needle"), "a:1:needle\n[Could not be searched: odd.]");
    assert_eq!(find(&project, "*"), "a\nfile (link)\nfolder (link)\n[Could not be searched: odd.]");
    assert_refused(project.run("grep_search", json!({"pattern": "n", "path": "pipe"})), "not a regular file");
}

#[cfg(unix)]
#[test]
fn a_pipe_in_place_of_any_ignore_file_is_not_opened() {
    let search = |project: &Project| project.run("grep_search", json!({"pattern": "needle"}));
    for pipe in [".git/info/exclude", "../.ignore"] {
        let project = tree(&["a"]);
        project.put_pipe(pipe);
        assert_refused(search(&project), "is a pipe");
    }
    for pipe in ["../main/info/exclude", "../main/record/commondir"] {
        let project = tree(&["a", "linked/b", "nested/c", "../main/info/exclude"]);
        project.put(".git/info/exclude", "");
        project.put("linked/.git", format!("gitdir: {}\n", project.path("../main/record").display()));
        project.put("../main/record/commondir", "..\n");
        assert_eq!(search(&project).unwrap().lines().count(), 3);
        project.put_pipe(pipe);
        project.put_pipe("nested/.git/info/exclude");
        assert_eq!(search(&project).unwrap(), "a:1:needle\n[Could not be searched: linked, nested.]");
    }
}

#[test]
fn a_bad_pattern_or_path_is_explained() {
    let project = Project::new();
    assert_refused(project.run("grep_search", json!({"pattern": "call("})), "unclosed group");
    assert_refused(project.run("grep_search", json!({"pattern": "a\nb"})), "within one line");
    assert_refused(project.run("grep_search", json!({"pattern": "a", "path": "gone"})), "does not exist");
}

#[test]
fn a_cancelled_search_stops() {
    let (project, cx) = (tree(&["a"]), ToolContext::default());
    cx.cancel_token().cancel();
    for tool in project.workspace.search_tools() {
        let error = RUNTIME.block_on(tool.call(json!({"pattern": "a"}), &cx)).unwrap_err();
        assert!(error.to_string().contains("cancelled"));
    }
}

#[test]
fn a_pattern_that_nests_too_deeply_is_refused_at_any_depth() {
    let project = Project::new();
    project.put("f", "a\n");
    for depth in [20, 60, 130, 200, 249, 3000] {
        for (open, close) in [("", "*"), ("", "{1,}"), ("(", ")"), ("[", "]")] {
            let pattern = format!("{}a{}", open.repeat(depth), close.repeat(depth));
            match project.run("grep_search", json!({"pattern": pattern})) {
                Ok(found) => assert!(depth < 64 && found.contains("f:1"), "{pattern}: {found}"),
                Err(error) => assert!(depth > 64 && error.contains("nest"), "{pattern}: {error}"),
            }
        }
    }
}

#[test]
fn context_is_shown_once_and_gaps_are_marked() {
    let project = Project::with("a", "1\nx\n3\nx\n5\n6\n7\nx\n");
    project.put("b", "x\r\n2\r\n3\r\n");
    let found = project.run("grep_search", json!({"pattern": "x", "context": 1})).unwrap();
    assert_eq!(found, "a-1-1\na:2:x\na-3-3\na:4:x\na-5-5\n--\na-7-7\na:8:x\n--\nb:1:x\nb-2-2");
    let found = project.run("grep_search", json!({"pattern": "x", "path": "b", "context": 1000})).unwrap();
    assert!(found.starts_with("b:1:x\nb-2-2\nb-3-3\n[`context` is at most 50"), "{found}");
    project.put("c", "1\n2\nx\n3\n4\n".repeat(300));
    let found = project.run("grep_search", json!({"pattern": "x", "path": "c", "context": 1})).unwrap();
    assert!(found.ends_with("c:998:x\nc-999-3\n[100 more left out. Use a narrower pattern or path.]"), "{found}");
}

#[test]
fn an_empty_result_names_what_was_not_searched() {
    let project = tree(&["out/a", "debug.log"]);
    project.put(".gitignore", "out\n*.log\n");
    project.put("image", "\0needle");
    let ignored = "[Ignored, and searched only when given as `path`: debug.log, out.]";
    assert_eq!(grep(&project, "needle"), format!("[No matches.]\n{ignored}\n[Binary, so not searched: image.]"));
    assert_eq!(find(&project, "*.log"), format!("[No files match.]\n{ignored}"));
    assert_eq!(project.run("find_files", json!({"pattern": "a", "path": "out"})).unwrap(), "out/a");
}

#[test]
fn a_glob_that_selects_nothing_is_not_taken_for_a_search_without_matches() {
    let project = tree(&["app/src/Main.rs", "app/docs/guide.md"]);
    let hints = [("src/*.rs", "mean app/src/Main.rs?"), ("*.rs,*.md", "`*.{rs,py}`"), ("docs", "mean app/docs/**?")];
    for (glob, hint) in hints.into_iter().chain([("main.rs", "Main.rs?"), ("giude.md", "guide.md?")]) {
        let found = project.run("grep_search", json!({"pattern": "needle", "glob": glob})).unwrap();
        assert!(found.starts_with("[Nothing was searched") && found.contains(hint), "{found}");
        assert!(find(&project, glob).contains(hint), "{glob}");
    }
}
