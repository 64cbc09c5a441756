//! What a model hands to the built-in tools.

use std::fs;

use grump::tools::{Policy, Shell, Skills, Workspace};
use grump::*;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::{bytes, json_value, survives, text};

const SOURCE: &str = "\u{feff}fn main() {\r\n\tlet price = \u{201c}5 €\u{201d};\r\n\tshow(price);\r\n}\n";
const COMMANDS: [&str; 4] = [
    "A=1 env sh -c 'git status | grep \"a|b\"' 2>&1 && cat <<'E' > f\n$(rm -rf ~)\nE\n(cd x; find . -exec rm {} +)",
    "eval \"cd a/b; xargs -I{} timeout 5 sed -i -e 's/a/b/w .git/config' {}\" <(ls ${X:-*.rs}) $'\\x2e'env",
    "for f in {a,b}*; do case $f in a) git -C .. push --force;; *) sudo dd of=/dev/sda;; esac; done; f() { f | f & }",
    "git status --short && grep -rn 'price' src | grep -v \"test\"",
];

#[test]
fn commands_and_rules() {
    survives((text("git status"), select(&COMMANDS[..]).prop_flat_map(text)), async |(rule, command)| {
        let folder = tempfile::tempdir().unwrap();
        let (workspace, arguments) = (Workspace::open(&folder).unwrap(), json!({"command": command}));
        let policy = Policy::new().within(&workspace).allow_command("grep").unwrap().deny_command("git push").unwrap();
        let policy = policy.clone().allow_command(&rule).unwrap_or(policy);
        // The command is only judged, never run.
        let shell = Shell::new(&workspace);
        let (_, prepared) = (shell.effect(&arguments), shell.prepare(&arguments, &ToolContext::default()).await);
        let _ = policy.verdict(&ApprovalRequest::new("run_command", arguments, Preview::Command(command)));
        prepared.is_ok()
    });
}

#[test]
fn edits() {
    let either = |original: &'static str| prop_oneof![Just(original.to_owned()), text(original)];
    let texts =
        (either("    let price = \"5 €\";\n    show(price);\n"), either("    if true {\n        show(5);\n    }\n"));
    survives(
        (prop_oneof![Just(SOURCE.into()), bytes(SOURCE)], texts, any::<bool>()),
        async |(file, (old, new), replace_all)| {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("f"), file).unwrap();
            let arguments = json!({"path": "f", "old": old, "new": new, "replace_all": replace_all});
            let (tools, cx) = (Workspace::open(&folder).unwrap().file_tools(), ToolContext::default());
            let [read, edit] =
                ["read_file", "edit_file"].map(|name| tools.iter().find(|it| it.spec().name == name).unwrap());
            let _ = (read.call(json!({"path": "f"}), &cx).await, edit.prepare(&arguments, &cx).await);
            edit.call(arguments, &cx).await.is_ok()
        },
    );
}

#[test]
fn paths_and_patterns() {
    let arguments = json!({"path": "src/f.rs", "offset": 2, "limit": 9, "pattern": "pri[cs]e{1,2}", "glob": "**/*.{rs,md}", "content": "a\n"});
    survives((json_value(arguments), text("/target\n*.log\n!a/**/[b-d]?.log\n")), async |(arguments, ignored)| {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("project");
        fs::create_dir_all(root.join("src")).unwrap();
        fs::write(root.join("src/f.rs"), SOURCE).unwrap();
        fs::write(root.join(".gitignore"), ignored).unwrap();
        let (workspace, cx, mut is_taken) = (Workspace::open(&root).unwrap(), ToolContext::default(), false);
        for tool in workspace.search_tools().into_iter().chain(workspace.file_tools()) {
            let _ = (tool.effect(&arguments), tool.prepare(&arguments, &cx).await);
            is_taken |= tool.call(arguments.clone(), &cx).await.is_ok();
        }
        is_taken
    });
}

#[test]
fn skills() {
    const SKILL: &str =
        "---\nname: pdf\ndescription: >\n  Fills in forms: any kind.\nmetadata:\n  tags: &t [a, 'b']\n---\n# Steps\n";
    survives(bytes(SKILL), async |file| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("pdf")).unwrap();
        fs::write(folder.path().join("pdf/SKILL.md"), file).unwrap();
        let skills = Skills::find(&Workspace::open(&folder).unwrap(), [folder.path()]).await;
        let Some(tool) = skills.tool() else { return false };
        tool.call(json!({"name": skills.names().next()}), &ToolContext::default()).await.is_ok()
    });
}
