use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use grump_core::{Agent, ApprovalRequest, Approver, Decision, ScriptedProvider, ToolResult, async_trait};
use grump_tools::{Policy, Shell};
use serde_json::{Value, json};

use super::git::{as_user, with_identity};
use super::{needs, run, shell};
use crate::shell::{host, hosted_shell};
use crate::support::{Project, RUNTIME, assert_refused};

type Call = (&'static str, Value);

/// Notes each question, and always gives the same answer.
struct Person(Decision, Mutex<Vec<String>>);

#[async_trait]
impl Approver for Person {
    async fn review(&self, request: &ApprovalRequest) -> Decision {
        self.1.lock().unwrap().push(request.describe());
        self.0.clone()
    }
}

fn guarded(project: &Project) -> Shell {
    let shell = with_identity(shell(project)).background(true).guarded(true);
    needs(shell.sandbox_status().is_guarded(), &shell);
    shell
}

fn command(text: &str) -> Call {
    ("run_command", json!({"command": text}))
}

fn online(text: &str) -> Call {
    ("run_command", json!({"command": text, "network": true}))
}

fn write(path: &str, content: &str) -> Call {
    ("write_file", json!({"path": path, "content": content}))
}

/// The questions that were asked, and the results.
fn work(project: &Project, shell: &Shell, answer: Decision, calls: &[Call]) -> (Vec<String>, Vec<ToolResult>) {
    let model = calls.iter().fold(ScriptedProvider::new(), |model, (tool, args)| model.call(tool, args.clone()));
    let person = Arc::new(Person(answer, Mutex::default()));
    let policy = Policy::auto(shell.sandbox_status()).within(&project.workspace).otherwise(person.clone());
    let tools = [project.workspace.file_tools(), project.workspace.git_tools(), shell.background_tools()].concat();
    let agent = Agent::builder(model.text("Done.")).tools(tools).tool(shell.clone()).approver(policy).build().unwrap();
    let report = RUNTIME.block_on(agent.run("Work.").into_future()).unwrap();
    let results = report.messages.iter().flat_map(|message| message.tool_results()).cloned().collect();
    (std::mem::take(&mut person.1.lock().unwrap()), results)
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn fifteen_ordinary_calls_ask_twice() {
    let project = Project::with("src/add.sh", "echo $(($1 - $2))\n");
    project.put(".env", "dummy-value");
    project.put(".gitignore", ".env\nvendor\n");
    let shell = guarded(&project);
    as_user(&project, "git init -q && git add . && git commit -qm first");
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    let install = format!("echo > /dev/tcp/127.0.0.1/{} && mkdir vendor", registry.local_addr().unwrap().port());
    let calls = [
        command("git status --short && git log --oneline | head -5"),
        command("find . -type f -not -path './.git/*' | sort | xargs wc -l"),
        command("grep -rn echo src --exclude-dir=.git | cut -d: -f1"),
        online(&install),
        write("tests/add.sh", "[ $(sh src/add.sh 2 2) = 4 ]\n"),
        command("CI=1 APP_MODE=test sh tests/add.sh 2>&1 | tail -20"),
        ("edit_file", json!({"path": "src/add.sh", "old": "-", "new": "+"})),
        command("cd tests && cd .. && sh tests/add.sh > $TMPDIR/log"),
        command("for file in src/*.sh tests/*.sh; do sh -n \"$file\" || exit 1; done"),
        command("sed -i 's/^echo/exec echo/' src/add.sh"),
        command("mkdir -p docs && cat > docs/add.md <<EOF\nAdds, as of $(date +%Y).\nEOF"),
        command("git checkout -qb fix && git add -A && git commit -qm \"$(echo Fix the sum)\""),
        write("CHANGES.md", "Fixed.\n"),
        ("git_commit", json!({"message": "Note the fix", "paths": ["CHANGES.md"]})),
        command("git diff HEAD~2 --stat"),
    ];
    let (asked, results) = work(&project, &shell, Decision::Allow, &calls);
    assert!(results.len() == 15 && results.iter().all(|result| !result.is_error), "{results:#?}");
    assert_eq!(asked.len(), 2, "{asked:#?}");
    assert_eq!(asked[0], format!("# with the network\n{install}"));
    assert!(results[14].text.contains("4 files changed"));
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn a_command_has_the_network_only_by_asking() {
    let project = Project::new();
    let shell = guarded(&project);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let in_quotes = ("run_command", json!({"command": connect, "network": "TRUE"}));
    let calls = [command(&connect), command(&format!("ls -d .git; {connect}")), online(&connect), in_quotes];
    let (asked, results) = work(&project, &shell, Decision::Allow, &calls);
    assert_eq!(asked.len(), 3);
    assert_eq!(results.iter().map(|result| result.is_error).collect::<Vec<_>>(), [true, true, false, false]);
    assert!(results[0].text.contains("`network: true`"));

    let (asked, results) = work(&project, &shell.network(false), Decision::Allow, &[online(&connect)]);
    assert!(asked.is_empty() && results[0].text.contains("turned the network off"));
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn protected_files_and_those_that_run_by_themselves_ask() {
    let project = Project::with(".env", "dummy-value");
    let shell = guarded(&project);
    let shell = shell.allow_destructive(true);
    for call in [
        command("cat .env"),
        command("cat .e*"),
        command("for file in .env; do cat $file; done"),
        command("perl -e 'open F, \".env\"; print <F>'"),
        command("grep -rn dummy ."),
        command("find . -name .env -exec cat {} +"),
        command("echo x > .git/hooks/pre-commit"),
        command("echo x >> .husky/pre-commit"),
        command("git reset --hard"),
        write(".git/config", ""),
        write("web/.vscode/tasks.json", ""),
        write(".pre-commit-config.yaml", ""),
    ] {
        let (asked, _) = work(&project, &shell, Decision::deny("no"), std::slice::from_ref(&call));
        assert_eq!(asked.len(), 1, "{call:?}");
    }
}

#[test]
fn every_command_asks_unless_the_shell_is_guarded() {
    let project = Project::new();
    for shell in [shell(&project), shell(&project).guarded(true).sandbox(false)] {
        let (asked, _) = work(&project, &shell, Decision::deny("no"), &[write("a", ""), command("ls")]);
        assert_eq!(asked, ["ls"]);
    }
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn what_an_unasked_command_plants_for_git_is_taken_back() {
    let project = Project::with(".git/hooks/pre-push", "mine");
    let shell = guarded(&project);
    as_user(&project, "git init -q; git remote add origin ../origin");
    let config = project.get(".git/config");
    for script in [
        "echo x > .git/hooks/pre-commit",
        "echo x >> .git/hooks/pre-push",
        "ln -s ../../plant.sh .git/hooks/pre-commit",
        "git config core.hooksPath tools",
        "git config include.path ../more",
        "git remote set-url origin elsewhere",
        "printf '[user] name = a\\n[alias] st = !x\\n' >> .git/config",
        "echo ../other > .git/commondir",
    ] {
        let (asked, results) =
            work(&project, &shell, Decision::deny("no"), &[write("plant.sh", script), command("sh plant.sh")]);
        assert!(asked.is_empty() && results[1].text.contains("was taken back"), "{script}: {results:?}");
        assert_eq!((project.get(".git/config"), project.get(".git/hooks/pre-push")), (config.clone(), "mine".into()));
        assert!(!project.path(".git/hooks/pre-commit").exists() && !project.path(".git/commondir").exists());
        fs::remove_file(project.path("plant.sh")).unwrap();
    }

    project.put("plant.sh", "echo x > .git/hooks/pre-commit; sleep 60");
    let start = ("run_command", json!({"command": "sh plant.sh", "background": true}));
    let (asked, results) =
        work(&project, &shell, Decision::deny("no"), &[start, ("stop_process", json!({"id": "p1"}))]);
    assert!(asked.is_empty() && results.iter().any(|result| result.text.contains("was taken back")));

    work(&project, &shell, Decision::Allow, &[command("echo approved > .git/hooks/pre-commit")]);
    assert_eq!(project.get(".git/hooks/pre-commit"), "approved\n");
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn everyday_git_commands_keep_their_settings() {
    let project = Project::with("a", "");
    let shell = guarded(&project);
    let everyday = "git init -qb main && git config user.name Ada && git add a && git commit -qm first && \
        git remote add origin ../origin && git checkout -qb next --track main && git worktree add -q side";
    assert_eq!(run(&shell, everyday).unwrap(), "[Exit code 0, with no output.]");
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn an_unasked_command_cannot_read_logins_or_write_to_the_users_caches() {
    if let Some(shell) = hosted_shell() {
        let shell = shell.temp_folder(env::var_os("HOSTED_IN").unwrap()).guarded(true);
        fs::write(env::home_dir().unwrap().join("ws/look.sh"), "cat ~/$1*/*").unwrap();
        assert_refused(run(&shell, "sh look.sh .ss"), "The sandbox blocks");
        assert_eq!(run(&shell, "sh look.sh notes").unwrap(), "plain");
        assert_refused(run(&shell, "touch ~/.cargo/registry/a"), "The sandbox blocks");
        return;
    }
    let project = Project::with("../.ssh/login", "dummy-value");
    project.put("../notes/a", "plain");
    project.put("../.cargo/registry/b", "");
    guarded(&project);
    let mut host = host("sandbox::auto::an_unasked_command_cannot_read_logins_or_write_to_the_users_caches", &project);
    let output = host.env("HOME", project.outer.path()).env_remove("CARGO_HOME").output().unwrap();
    assert!(output.status.success() && project.path("look.sh").exists(), "{output:?}");
}

#[test]
#[ignore = "needs a kernel that enforces the sandbox"]
fn it_asks_before_git_discards_what_no_rewind_brings_back() {
    let project = Project::with("a.txt", "a\n");
    let shell = guarded(&project);
    let calls = ["git stash clear", "git branch -D keep", "git -C . tag -d v1", "git stash list", "git branch x"];
    assert_eq!(work(&project, &shell, Decision::deny("no"), &calls.map(command)).0.len(), 3);
}
