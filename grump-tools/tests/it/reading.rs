use serde_json::json;

use crate::support::{Project, assert_refused, utf16};

#[test]
fn lines_are_numbered_however_the_file_was_saved() {
    for content in ["a\n\nb\n", "a\r\n\r\nb\r\n", "\u{FEFF}a\n\r\nb"] {
        assert_eq!(Project::with("f", content).read("f").unwrap(), "1\ta\n2\t\n3\tb");
    }
    assert_eq!(Project::with("f", b"caf\xE9 au lait").read("f").unwrap(), "1\tcaf\u{FFFD} au lait");
    assert_eq!(Project::with("f", "").read("f").unwrap(), "[The file is empty.]");
}

#[test]
fn pages_say_where_to_continue_and_take_sloppy_numbers() {
    let project = Project::with("f", "a\nb\nc\n");
    let read = |offset, limit| project.run("read_file", json!({"path": "f", "offset": offset, "limit": limit}));
    assert_eq!(read(json!("2"), json!(1.0)).unwrap(), "2\tb\n[More lines follow. Continue with offset 3.]");
    assert_eq!(read(json!(3), json!(1)).unwrap(), "3\tc");
    assert_eq!(read(json!(0), json!(0)), project.read("f"));
    assert_eq!(read(json!(null), json!(null)), project.read("f"));
    assert_refused(read(json!(u64::MAX), json!(u64::MAX)), "f has 3 lines");
    assert_refused(read(json!(1), json!(-1)), "`limit`");
}

#[test]
fn pages_are_bounded_in_lines_and_bytes() {
    assert!(Project::with("f", "x\n".repeat(3000)).read("f").unwrap().ends_with("offset 2001.]"));
    let page = Project::with("f", format!("{}\n", "x".repeat(1000)).repeat(100)).read("f").unwrap();
    assert!(page.ends_with("offset 51.]"));
}

#[test]
fn a_huge_line_keeps_its_ends_and_is_cut_between_characters() {
    let page = Project::with("f", format!("<<{}>>\r\nnext", "€".repeat(1_700_000))).read("f").unwrap();
    let kept = "€".repeat(332);
    let (page, note) = page.rsplit_once('\n').unwrap();
    assert!(note.contains("offset 1, column 1"), "{note}");
    assert_eq!(page, format!("1\t<<{kept}[... {} bytes left out ...]{kept}>>\n2\tnext", (1_700_000 - 664) * 3));
}

#[test]
fn images_are_images_and_other_content_is_named() {
    let gif = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    let output = Project::with("f", gif).call("read_file", &json!({"path": "f"})).unwrap();
    assert_eq!(output.images[0].media_type(), "image/gif");
    let cases: [(&[u8], _); 5] = [
        (b"%PDF-1.4 and no end", "f is damaged or cut short"),
        (&gif[..20], "cut short"),
        (b"\x7fELF\0\0", "a binary file (6 bytes)"),
        (b"\xFF\xFE\0\0a\0\0\0", "a binary file"),
        (b"GIF89a is a picture format", "1\tGIF89a is"),
    ];
    for (content, expected) in cases {
        let text = Project::with("f", content).read("f").unwrap();
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn the_wrong_kind_of_path_is_named() {
    let project = Project::with("d/f", "x");
    assert_refused(project.read("d"), "d is a folder");
    assert_refused(project.read("d/g"), "d/g does not exist");
    assert_refused(project.list("d/f"), "d/f is not a folder");
}

#[test]
fn listings_are_sorted_and_bounded() {
    let project = Project::new();
    assert_eq!(project.list(".").unwrap(), "[The folder is empty.]");
    project.put("b", "");
    (0..1002).for_each(|number| project.put(&format!("a/{number:04}"), ""));
    for args in [json!({}), json!({"path": null}), json!({"path": ""}), json!({"path": project.workspace.root()})] {
        assert_eq!(project.run("list_directory", args).unwrap(), "a/\nb");
    }
    assert!(project.list("a/").unwrap().ends_with("0998\n0999\n[2 more left out.]"));
}

#[test]
fn a_database_that_is_in_use_is_never_opened() {
    let project = Project::with("shop.db", "needle");
    project.put("notes-shm", "needle");
    assert!(project.read("shop.db").is_ok() && project.read("notes-shm").is_ok());
    for name in ["shop.db-shm", "shop.db-wal", "shop.db"] {
        project.put(name, "needle");
        assert_refused(project.read(name), "database that is in use");
        assert!(project.write(name, "").is_err());
    }
    let found = project.run("grep_search", serde_json::json!({"pattern": "needle"})).unwrap();
    assert!(found.contains("notes-shm:1") && !found.contains("shop.db:1"), "{found}");
}

#[test]
fn utf_16_is_read_as_text_however_long_it_is() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let project = Project::with("f", utf16(&"a🦀\r\n".repeat(50_000), order));
        assert!(project.read("f").unwrap().starts_with("1\ta🦀\n2\ta🦀\n"));
        assert_eq!(project.run("read_file", json!({"path": "f", "offset": 50_000})).unwrap(), "50000\ta🦀");
        assert_eq!(Project::with("f", utf16("", order)).read("f").unwrap(), "[The file is empty.]");
    }
}

#[test]
fn following_the_columns_gives_all_of_a_long_line() {
    let line: String = (0..30_000).map(|number| format!("€{number}🦀")).collect();
    let project = Project::with("f", format!("first\r\n{line}\r\nlast"));
    let read = |column: usize| project.run("read_file", json!({"path": "f", "offset": 2, "column": column}));
    let (mut seen, mut column) = (String::new(), 1);
    loop {
        let page = read(column).unwrap();
        let (part, rest) = page.strip_prefix("2\t").unwrap().split_once('\n').unwrap();
        assert!(part.len() < 50_004);
        seen += part;
        let Some((_, next)) = rest.split_once("offset 2 and column ") else { break assert_eq!(rest, "3\tlast") };
        column = next.trim_end_matches(".]").parse().unwrap();
    }
    assert!(seen == line);
    assert!(read(2).unwrap().starts_with("2\t0🦀"));
    assert_refused(read(line.len() + 1), "Use a lower column");
}

#[test]
fn a_near_miss_in_a_name_is_pointed_out() {
    let project = Project::with(".gitignore", "build\n");
    for name in ["README.md", "src/parser.rs", "src/ui/Button.tsx", "build/report.txt"] {
        project.put(name, "");
    }
    let misses = [
        ("readme.md", "README.md"),
        ("src/praser.rs", "src/parser.rs"),
        ("parser.rs", "src/parser.rs"),
        ("ws/src/parser.rs", "src/parser.rs"),
        ("src/ui/Button.js", "src/ui/Button.tsx"),
        ("biuld/reports.txt", "build/report.txt"),
    ];
    for (written, meant) in misses {
        assert_refused(project.read(written), &format!("{written} does not exist. Did you mean {meant}?"));
    }
    assert_refused(project.edit("src/Parser.rs", "a", "b"), "Did you mean src/parser.rs?");
    assert_refused(project.list("ui"), "Did you mean src/ui?");
    assert_refused(project.run("grep_search", json!({"pattern": "a", "path": "scr"})), "Did you mean src?");
    assert_refused(project.read("src/lexer.rs"), "Use list_directory");
}
