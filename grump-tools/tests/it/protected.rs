use grump_core::{Effect, ToolContext};
use serde_json::json;

use crate::support::{Project, RUNTIME};

fn effects(project: &Project, path: &str) -> [Effect; 7] {
    ["read_file", "list_directory", "grep_search", "git_diff", "write_file", "edit_file", "git_commit"]
        .map(|tool| project.tool(tool).effect(&json!({"path": path, "paths": ["a", path]})))
}

#[track_caller]
fn check(project: &Project, path: &str, is_protected: bool) {
    let (read, write) = if is_protected {
        (Effect::ProtectedRead, Effect::ProtectedWrite)
    } else {
        (Effect::ReadOnly, Effect::Mutating)
    };
    assert_eq!(effects(project, path), [read, read, read, read, write, write, write], "{path}");
}

#[test]
fn secrets_and_settings_are_protected_in_any_letter_case() {
    let project = Project::new();
    let paths = ".git .git/hooks/pre-commit .grump/a .env a/.env.local prod.env .env.bak .env/ a/../.env id_rsa k/tls.key \
                 a.pem .npmrc .netrc .pypirc .ssh/config .aws/config credentials gcp-credentials.json secrets.yaml \
                 terraform.tfstate terraform.tfstate.backup .docker/config.json";
    for path in paths.split(' ') {
        check(&project, path, true);
        check(&project, &path.to_uppercase(), true);
        check(&project, project.path(path).to_str().unwrap(), true);
    }
}

#[test]
fn templates_and_code_are_not_protected() {
    let project = Project::new();
    let paths = ". .env.example .env.sample .ENV.local.Template .gitignore .github/ci.yml id_rsa.pub src/env.rs key \
                 src/credentials.rs credentials/mod.rs config.json .environment";
    for path in paths.split(' ') {
        check(&project, path, false);
    }
}

#[test]
fn the_folders_above_the_workspace_do_not_count() {
    let mut project = Project::with(".grump/tree/a", "");
    project.workspace = grump_tools::Workspace::open(project.path(".grump/tree")).unwrap();
    check(&project, project.path("a").to_str().unwrap(), false);
}

#[test]
fn the_caller_can_protect_more() {
    let mut project = Project::with("data/a", "needle");
    let (later, outside) = (project.path("not/yet"), project.outer.path().to_owned());
    project.workspace = project.workspace.clone().protect("data").protect(later).protect(outside);
    for (path, is_protected) in [("data/a", true), ("x/../DATA", true), ("not/yet/a", true), ("data2", false)] {
        check(&project, path, is_protected);
    }
    assert!(!project.run("grep_search", json!({"pattern": "needle"})).unwrap().contains("needle"));
}

#[cfg(unix)]
#[test]
fn a_link_cannot_stand_in_for_a_protected_name() {
    let project = Project::with(".ssh/config", "SECRET");
    std::os::unix::fs::symlink(".ssh/config", project.path("notes")).unwrap();
    std::os::unix::fs::symlink(".ssh", project.path("docs")).unwrap();
    for path in ["notes", "docs/config", "docs/new"] {
        for tool in ["read_file", "list_directory", "grep_search", "write_file", "edit_file"] {
            let args = match tool {
                "write_file" => json!({"path": path, "content": ""}),
                "edit_file" => json!({"path": path, "old": "S", "new": ""}),
                _ => json!({"path": path, "pattern": "S"}),
            };
            crate::support::assert_refused(project.run(tool, args), "real name");
        }
    }
    crate::support::assert_refused(project.run("git_diff", json!({"path": "docs/config"})), "real name");
    assert_eq!(project.read(".ssh/config").unwrap(), "1\tSECRET");
}

#[test]
fn leaving_the_workspace_is_a_refusal_and_a_missing_file_is_not() {
    let tool = Project::new().tool("read_file");
    for (path, is_refusal) in [("../a", true), ("a", false)] {
        let error = RUNTIME.block_on(tool.call(json!({"path": path}), &ToolContext::default())).unwrap_err();
        assert_eq!(error.is_refusal(), is_refusal);
    }
}
