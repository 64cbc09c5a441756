use grump_tools::Shell;
use proptest::prelude::*;
use serde_json::json;

use super::background::use_tool;
use super::{call, shell};
use crate::support::{Project, RUNTIME, assert_refused, seeded};

fn plain(bytes: impl AsRef<[u8]>) -> String {
    let project = Project::with("out", bytes);
    RUNTIME.block_on(shell(&project).plain_output(true).run("cat out")).unwrap().text
}

#[test]
fn plain_output_is_what_would_stay_on_a_terminal() {
    for (drawn, kept) in [
        ("1%\r50%\r100%\ndone\n", "100%\ndone\n"),
        ("\r\x1b[K1 of 2\r\x1b[K2 of 2\n", "2 of 2\n"),
        ("1%\r2%\r", "2%"),
        ("a\r\nb\r\r\n\r\n", "a\nb\n\n"),
        ("\x1b[1;31merror\x1b[0m: \x1b]8;;file:///a\x07link\x1b]8;;\x07\n", "error: link\n"),
        ("kept\x1b[K\n", "kept\n"),
        ("| a\x1b[2K\x1b[1G/ a\x1b[2K\x1b[Gok\n", "ok\n"),
        ("work |\x08/\x08-\x08done\n", "work done\n"),
        ("at 10%\x1b[3D20%\n", "at 20%\n"),
        ("top\na 1\nb 1\n\x1b[2Aa 2\nb 2\nend\n", "top\na 2\nb 2\nend\n"),
        ("a 1\nwarning\n\x1b[2A\x1b[2K\ra 2\x1b[2B\rend\n", "a 2\nwarning\nend\n"),
        ("top\none\ntwo\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gdone\n", "top\ndone\n"),
        ("\x1b]0;never closed\nnext\n", "\nnext\n"),
        ("a\0b\t🦀 ABDK[2A\n", "a\0b\t🦀 ABDK[2A\n"),
    ] {
        assert_eq!(plain(drawn), kept, "{drawn:?}");
    }
    assert_eq!(plain(b"a\xffb"), "a\u{FFFD}b");
    let long = format!("a{}\n", "🦀".repeat(7000));
    assert_eq!(plain(&long), long);
}

#[test]
fn output_is_left_as_it_is_by_default() {
    assert_eq!(super::text(r"printf '\033[1ma\rb'"), "\x1b[1ma\rb");
}

#[test]
fn frames_do_not_crowd_out_a_line_between_them() {
    let bar = r"for n in $(seq 2000); do printf '\r\033[Kfetching %s of 2000' $n; done; echo";
    let command = format!("{bar}; echo 'warning: checksum differs'; {bar}");
    let told = call(&shell(&Project::new()).plain_output(true), json!({"command": command})).unwrap();
    let lines = "fetching 2000 of 2000\nwarning: checksum differs\nfetching 2000 of 2000\n";
    assert!(told.starts_with(&format!("{lines}[Lines that were drawn over")), "{told}");
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn text_with_no_controls_is_unchanged(text in "([ -~é🦀\t]{0,20}\n){0,150}[A-K]{0,3}") {
        prop_assert_eq!(plain(&text), text);
    }

    #[test]
    fn no_escape_is_left_whatever_is_drawn(text in "(\x1b\\[[0-9]{0,5}[ABDEFGJKm]|[\x1b\r\n\x08\x07aé]){0,200}") {
        prop_assert!(!plain(text).contains(['\x1b', '\r', '\x08', '\x07']));
    }
}

/// Follows each page's note to the next.
fn read_all(shell: &Shell, id: &str) -> String {
    let mut all = String::new();
    loop {
        let page = use_tool(shell, "read_output", json!({"id": id, "offset": all.len()})).unwrap();
        all += &page[..page.find('[').unwrap()];
        if !page.contains(&format!("Go on from offset {},", all.len())) {
            return all;
        }
    }
}

#[test]
fn what_was_cut_can_be_paged_and_searched() {
    let lines: String = (0..9000).map(|number| format!("línea {number}\n")).collect();
    let project = Project::with("out", &lines);
    let shell = shell(&project).background(true);
    let told = call(&shell, json!({"command": "cat out; exit 2"})).unwrap_err();
    assert!(!told.contains("línea 4500\n") && told.contains("read_output with id \"p1\""));
    assert_eq!(read_all(&shell, "p1"), lines);

    let found = use_tool(&shell, "read_output", json!({"id": "p1", "search": "NEA 4500"})).unwrap();
    assert!(found.starts_with(&format!("{}: línea 4500\n[", lines.find("línea 4500").unwrap())), "{found}");
    assert!(found.contains("Exit code 2"));
    let past_the_end = use_tool(&shell, "read_output", json!({"id": 1, "offset": u64::MAX})).unwrap();
    assert!(past_the_end.contains(&format!("ends at offset {}", lines.len())));
}

#[test]
fn only_the_end_of_a_huge_output_is_kept_and_the_result_says_so() {
    let project = Project::new();
    let shell = shell(&project).background(true);
    call(&shell, json!({"command": "yes $(printf %0999d 0) | head -c 11000000"})).unwrap();
    let page = use_tool(&shell, "read_output", json!({"id": "p1", "offset": 0})).unwrap();
    assert!(page.starts_with("[What came before offset") && page.len() < 31_000);
}

#[test]
fn a_shell_without_the_tools_never_points_to_them() {
    let project = Project::new();
    let shell = shell(&project).plain_output(true);
    assert!(!call(&shell, json!({"command": "seq 20000"})).unwrap().contains("read_output"));
    assert_refused(call(&shell, json!({"command": "touch ran", "background": true})), "background");
    assert!(!project.path("ran").exists());
}
