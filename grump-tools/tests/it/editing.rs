use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::support::{Project, assert_refused, seeded, utf16};

fn edited(before: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    let project = Project::with("f", before);
    let result = project.edit("f", old, new);
    let after = fs::read(project.path("f")).unwrap();
    assert!(result.is_ok() || after == before);
    result.map(|_| after)
}

#[track_caller]
fn check(before: impl AsRef<[u8]>, old: &str, new: &str, after: impl AsRef<[u8]>) {
    let actual = edited(before.as_ref(), old, new).unwrap();
    assert_eq!(actual.escape_ascii().to_string(), after.as_ref().escape_ascii().to_string());
}

#[test]
fn line_endings_and_the_byte_order_mark_survive() {
    check("a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n");
    check("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    check("a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "b\nX\nd", "b\nX\r\nd\n");
    check("a\r\nb\r\n", "\nb", "", "a\r\n");
    check("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n");
    check("\u{FEFF}a\n", "a", "b", "\u{FEFF}b\n");
    check("\u{FEFF}a\n", "\u{FEFF}a", "b", "\u{FEFF}b\n");
    check("a\r\nb", "a\nb\n", "a\nc\n", "a\r\nc");
    check("a", "a", "a\n", "a\n");
}

#[test]
fn other_encodings_are_kept_or_refused() {
    check(b"caf\xE9 = 1\n", "= 1", "= 2", b"caf\xE9 = 2\n");
    check(b"caf\xE9 = 1\n", "caf\u{FFFD} = 1", "caf\u{FFFD} = 2", b"caf\xE9 = 2\n");
    assert_refused(edited(b"caf\xE9 = 1\n", "1", "é"), "not UTF-8");
    assert_refused(edited(b"caf\xE9 = 1\n", "caf\u{FFFD}", "caf\u{FFFD}\u{FFFD}"), "not UTF-8");
    for damaged in [&b"\xFF\xFEa\0b"[..], b"\xFF\xFEa\0\0\xD8"] {
        assert_refused(edited(damaged, "a", "b"), "damaged UTF-16");
    }
    assert_refused(edited(b"\xFF\xFE\0\0a\0\0\0", "a", "b"), "binary");
    assert_refused(edited(b"a\0", "a", "b"), "binary");
}

#[test]
fn utf_16_stays_utf_16_through_an_edit_and_a_rewrite() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        check(utf16("a 🦀\r\nb\r\n", order), "🦀\nb", "é\nc", utf16("a é\r\nc\r\n", order));
        let project = Project::with("f", utf16("old\n", order));
        let preview = project.prepare("write_file", &json!({"path": "f", "content": "new\n"})).unwrap();
        assert!(preview.ends_with("-old\n+new\n"), "{preview}");
        assert!(project.write("f", "new\n").unwrap().contains("still UTF-16"));
        assert_eq!(fs::read(project.path("f")).unwrap(), utf16("new\n", order));
    }
}

#[test]
fn a_rewrite_that_drops_a_byte_order_mark_says_so() {
    let project = Project::with("f", "\u{FEFF}a");
    let preview = project.prepare("write_file", &json!({"path": "f", "content": "b"})).unwrap();
    assert!(preview.starts_with("f loses its byte-order mark"), "{preview}");
    assert!(project.write("f", "b").unwrap().contains("had a byte-order mark"));
}

#[test]
fn an_exact_match_wins_over_a_loose_one() {
    check("a  b\na b\n", "a b", "c", "a  b\nc\n");
}

#[test]
fn a_loose_match_keeps_the_style_of_the_file() {
    check(
        "\tif a {\r\n\t\tb \r\n\t}\r\n",
        "    if a {\n        b\n    }",
        "    if a {\n        c\n            d\n    }",
        "\tif a {\r\n\t\tc \r\n\t\t\td\r\n\t}\r\n",
    );
    check("    if a:\n        b\n", "if a:\n    b\n", "if a:\n    b\nc\n", "    if a:\n        b\n    c\n");
    check("\tx\n", "    x", "    if y:\n        x", "\tif y:\n\t\tx\n");
    check("say(“it’s”, 1);\n", "\"it's\", 1", "\"it's\", 2", "say(“it’s”, 2);\n");
    check("a(“x”)b\n", "a(\"x\")b", "c(\"x\")d", "c(“x”)d\n");
    check("key\t1\n", "key 1", "key 2", "key\t2\n");
    check("a\n\tb\nc\n", "  b\n", "", "a\nc\n");
}

#[test]
fn doubtful_matches_are_refused_with_their_lines() {
    assert_refused(edited(b"a\r\nb\na\nb\n", "a\nb", "c"), "more than once, at lines 1, 3");
    assert_refused(edited(b"aaa", "aa", "b"), "more than once");
    assert_refused(edited(b"a\tb\nx\na  b\n", "a b", "c"), "nearly matches at lines 1, 3");
    assert_refused(edited(b"max = 1\n", " x = 1", " x = 2"), "not found");
    assert_refused(edited(b"a\n\tb\n", "a\nb", "a\nb\n  c"), "indented differently");
    assert_refused(edited(b"fn f() {\n\tlet total = 1;\n}\n", "let totals = 2;", ""), "are:\n2\t\tlet total = 1;");
    assert_refused(edited(b"a", "", "b"), "empty");
    assert_refused(edited(b"a", "a", "a"), "change nothing");
}

#[test]
fn replacing_all_is_exact_and_bounded() {
    let project = Project::with("f", "a b\r\na\tb\na b\n");
    let all = |old: &str, new: &str| {
        project.run("edit_file", json!({"path": "f", "old": old, "new": new, "replace_all": "true"}))
    };
    assert_refused(all("a  b", "x"), "nearly matches");
    assert_eq!(all("a b", "x\ny").unwrap(), "Edited f: 2 changes from line 1.");
    assert_eq!(project.get("f"), "x\r\ny\r\na\tb\nx\ny\n");
    project.write("f", &"a".repeat(100_000)).unwrap();
    assert_refused(all("a", &"b".repeat(100_000)), "32 MiB");
}

#[test]
fn a_loose_match_is_bounded_however_many_lines_it_adds() {
    let (wide, lines) = (" ".repeat(1 << 20), "x\n".repeat(100_000));
    assert_refused(edited(format!("{wide}a\tb\n").as_bytes(), "a b", &lines), "would pass the limit of 32 MiB");
    let long = "a".repeat(100_000);
    assert_refused(edited(format!("{long}\tb\n").as_bytes(), &format!("{long} b"), &lines), "adds too much");
    let deep = format!("a\tb\n{wide}c\n");
    assert_refused(edited(deep.as_bytes(), &deep.replace('\t', " "), &lines.replace('x', " x")), "adds too much");
    check("\ta\tb\n", "a b", &"x\n".repeat(5000), "\tx\n".repeat(5000) + "\n");
}

fn noise() -> impl Strategy<Value = Vec<u8>> {
    let pieces: Vec<&[u8]> = vec![b"a", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\xE9", b"\xEF\xBB\xBF", "“".as_bytes()];
    vec(select(pieces), 0..20).prop_map(|pieces| pieces.concat())
}

fn scraps() -> impl Strategy<Value = String> {
    vec(select(vec!["a", "b", " ", "\t", "\n", "\r\n", "\"", "“"]), 0..6).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn an_edit_leaves_all_other_bytes_alone(
        head in noise(),
        tail in noise(),
        ending in select(vec!["\n", "\r\n"]),
        gap in select(vec![" ", "\t", "  "]),
        indent in select(vec!["", "\t", "    "]),
        word in "[a-z0-9]{1,6}",
    ) {
        let file = |word: &str| [&head, format!("(X{gap}Y{ending}{indent}{word} Z)").as_bytes(), &tail].concat();
        prop_assert_eq!(edited(&file("W"), "X Y\nW Z", &format!("X Y\n{word} Z")), Ok(file(&word)));
    }

    #[test]
    fn any_edit_is_refused_or_stays_between_its_neighbours(middle in noise(), old in scraps(), new in scraps()) {
        match edited(&[b"<\r\n<", &middle[..], b">"].concat(), &format!("<{old}"), &format!("<{new}")) {
            Ok(after) => prop_assert!(after.starts_with(b"<") && after.ends_with(b">"), "{}", after.escape_ascii()),
            Err(error) => prop_assert!(error.starts_with("Cannot edit f: "), "{error}"),
        }
    }
}
