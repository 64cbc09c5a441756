//! Taking the conversation, the files and the memories back together.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use grump::memory::{InMemorySessions, Memory, MemoryStatus};
use grump::rewind::{Rewind, RewindError, RewindPlan};
use grump::tools::{CheckpointError, Checkpoints, FileAction};
use grump::{
    Agent, AllowAll, ApprovalRequest, Approver, Coding, Decision, MemoryStore, NewMemory, ScriptedProvider, Sessions,
    async_trait,
};
use serde_json::{Value, json};

use crate::support::folder::Folder;
use crate::support::results;

struct Site {
    work: Folder,
    data: Folder,
    store: InMemorySessions,
    memory: Option<Memory>,
}

impl Site {
    fn new(work: Folder) -> Self {
        Self { work, data: Folder::with(&[]), store: InMemorySessions::new(), memory: None }
    }

    /// A new one each time, as another process would have.
    fn checkpoints(&self) -> Checkpoints {
        Checkpoints::new(&self.work.workspace("."), self.data.root())
    }

    fn coding(&self) -> Coding {
        let coding = Coding::full(self.work.workspace(".")).checkpoints(self.checkpoints());
        self.memory.iter().fold(coding, |coding, memory| coding.memory(memory.clone()))
    }

    async fn prompt(&self, words: &str, calls: &[(&str, Value)]) {
        self.prompt_under(AllowAll, words, calls).await;
    }

    async fn prompt_under(&self, approver: impl Approver + 'static, words: &str, calls: &[(&str, Value)]) {
        let model = ScriptedProvider::new().calls(calls.to_vec()).text("Done.");
        let agent = self.coding().agent(model).approver(approver).sessions(self.store.clone()).build().unwrap();
        let report = agent.run(words).session("s").await.unwrap();
        assert!(results(&report).iter().all(|result| !result.is_error), "{:?}", results(&report));
    }

    async fn command(&self, command: &str) {
        self.prompt(command, &[("run_command", json!({"command": command}))]).await;
    }

    fn rewind(&self) -> Rewind {
        let rewind = Rewind::new(Sessions::new(self.store.clone()), "s").files(self.checkpoints());
        self.memory.iter().fold(rewind, |rewind, memory| rewind.memory(memory.clone()))
    }

    async fn undo(&self) {
        self.rewind().plan_undo().await.unwrap().apply().await.unwrap();
    }

    fn files(&self) -> BTreeMap<PathBuf, String> {
        let mut files = BTreeMap::new();
        add_files(self.work.root(), &mut files);
        files
    }

    async fn live_memories(&self) -> Vec<String> {
        let all = self.memory.as_ref().unwrap().list(&self.coding().scope()).await.unwrap();
        all.into_iter().filter(|memory| memory.status == MemoryStatus::Live).map(|memory| memory.text).collect()
    }
}

fn add_files(folder: &Path, files: &mut BTreeMap<PathBuf, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let metadata = path.symlink_metadata().unwrap();
        let content = if metadata.is_symlink() {
            format!("-> {:?}", fs::read_link(&path).unwrap())
        } else if metadata.is_dir() {
            add_files(&path, files);
            "/".to_owned()
        } else {
            format!("{:o} {}", metadata.permissions().mode(), String::from_utf8_lossy(&fs::read(&path).unwrap()))
        };
        files.insert(path, content);
    }
}

async fn apply(rewind: Rewind) -> Vec<(String, FileAction)> {
    let plan = rewind.plan().await.unwrap();
    let files = plan.files.iter().map(|file| (file.path.to_str().unwrap().to_owned(), file.action)).collect();
    plan.apply().await.unwrap();
    files
}

fn named(files: &[(&str, FileAction)]) -> Vec<(String, FileAction)> {
    files.iter().map(|(path, action)| ((*path).to_owned(), *action)).collect()
}

fn lasting(plan: &RewindPlan) -> Vec<&str> {
    plan.lasting_calls.iter().map(|call| call.name.as_str()).collect()
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content}))
}

#[tokio::test]
async fn what_commands_did_is_taken_back_and_git_is_not_touched() {
    let files = [("a.txt", "a"), ("run.sh", "x"), ("src/b.txt", "b"), ("lib/kept.ts", "k"), (".gitignore", "lib/\n")];
    let site = Site::new(Folder::repository(&files));
    site.work.write("a.txt", "stashed");
    site.work.git(&["stash", "-q"]);
    site.work.write("a.txt", "staged");
    site.work.git(&["add", "a.txt"]);
    site.work.write("untracked.txt", "mine");
    let before = site.files();

    site.command(
        "echo new > a.txt; chmod +x run.sh; mv src/b.txt c.txt; rmdir src; echo file > src; rm untracked.txt; \
         mkdir -p new/deep; echo n > new/deep/n.txt; ln -s /etc link; echo changed > lib/kept.ts",
    )
    .await;
    let after = site.files();
    let plan = site.rewind().plan().await.unwrap();
    assert_eq!(site.files(), after);
    assert_eq!(lasting(&plan), ["run_command"]);
    plan.apply().await.unwrap();
    assert_eq!(site.files(), before);

    site.undo().await;
    assert_eq!(site.files(), after);
}

#[tokio::test]
async fn the_users_own_edits_stay_unless_they_ask_and_then_can_be_brought_back() {
    let site = Site::new(Folder::with(&[("both.txt", "1"), ("mine.txt", "1"), ("agent.txt", "1")]));
    site.prompt("Go.", &[write("both.txt", "agent"), write("agent.txt", "agent"), write("new.txt", "agent")]).await;
    for path in ["both.txt", "mine.txt", "new.txt"] {
        site.work.write(path, "user");
    }
    let edited = site.files();

    let expected = [
        ("agent.txt", FileAction::Restore),
        ("both.txt", FileAction::KeepEdited),
        ("mine.txt", FileAction::KeepUnrelated),
        ("new.txt", FileAction::KeepEdited),
    ];
    assert_eq!(apply(site.rewind()).await, named(&expected));
    let texts =
        || ["agent.txt", "both.txt", "mine.txt", "new.txt"].map(|path| site.work.read(path).unwrap_or_default());
    assert_eq!(texts(), ["1", "user", "user", "user"]);
    site.undo().await;

    apply(site.rewind().all_changes()).await;
    assert_eq!(texts(), ["1", "1", "1", ""]);
    site.undo().await;
    assert_eq!(site.files(), edited);
}

#[tokio::test]
async fn an_edit_made_during_the_run_or_after_the_plan_is_the_users() {
    struct EditsMeanwhile(PathBuf);

    #[async_trait]
    impl Approver for EditsMeanwhile {
        async fn review(&self, _: &ApprovalRequest) -> Decision {
            fs::write(&self.0, "user").unwrap();
            Decision::Allow
        }
    }

    let site = Site::new(Folder::with(&[("mine.txt", "1")]));
    site.prompt_under(EditsMeanwhile(site.work.path("mine.txt")), "Go.", &[write("a", "1"), write("b", "1")]).await;
    let plan = site.rewind().plan().await.unwrap();
    site.work.write("b", "late");
    let error = plan.apply().await.unwrap_err();
    assert!(matches!(error, RewindError::Files(CheckpointError::Unrestored { .. })), "{error}");
    assert_eq!(["mine.txt", "a", "b"].map(|path| site.work.read(path).unwrap_or_default()), ["user", "", "late"]);
}

#[tokio::test]
async fn ignored_and_protected_files_are_neither_copied_nor_touched_but_are_listed() {
    let site = Site::new(Folder::repository(&[(".gitignore", "data/\n*.log\n")]));
    for path in ["data/precious.db", "old.log", ".env"] {
        site.work.write(path, "NEVER-COPIED");
    }
    site.prompt(
        "Go.",
        &[write("new.log", "x"), write(".env", "A=1"), ("run_command", json!({"command": "rm old.log"}))],
    )
    .await;
    let mut saved = BTreeMap::new();
    add_files(site.data.root(), &mut saved);
    assert!(saved.values().all(|content| !content.contains("NEVER-COPIED")));

    site.prompt("Hide nothing.", &[write(".gitignore", "")]).await;
    let plan = site.rewind().to(1).plan().await.unwrap();
    assert_eq!(lasting(&plan), ["write_file", "run_command"]);
    drop(plan);
    for rewind in [site.rewind().to(1).all_changes(), site.rewind().to(1)] {
        let files = apply(rewind).await;
        for path in [".env", "old.log"] {
            assert!(files.contains(&(path.to_owned(), FileAction::KeepUnsaved)), "{files:?}");
        }
        assert_eq!(site.work.read("data/precious.db").unwrap(), "NEVER-COPIED");
        assert_eq!(site.work.read(".gitignore").unwrap(), "data/\n*.log\n");
        site.undo().await;
    }
}

#[tokio::test]
async fn a_sub_agents_changes_are_taken_back_with_the_call_that_it_worked_on() {
    let site = Site::new(Folder::with(&[]));
    let helper = site.coding().agent(ScriptedProvider::new().calls([write("a", "1")]).text("Done.")).build().unwrap();
    let model = ScriptedProvider::new().call("helper", json!({"task": "Write."})).text("Done.");
    let lead = site.coding().agent(model).agent_tool("helper", "Helps.", helper);
    let lead: Agent<_> = lead.approver(AllowAll).sessions(site.store.clone()).build().unwrap();
    lead.run("Go.").session("s").await.unwrap();
    assert_eq!(apply(site.rewind()).await, named(&[("a", FileAction::Delete)]));
}

#[tokio::test]
async fn memories_go_back_with_their_prompt_and_what_they_replaced_returns() {
    let memory = Memory::in_memory();
    let site = Site { memory: Some(memory.clone()), ..Site::new(Folder::with(&[])) };
    let told = |text: &str| NewMemory::new(text).scope(site.coding().scope());
    let old = memory.remember(told("We deploy on Mondays.")).await.unwrap();
    site.prompt("Note the port of the server.", &[("remember", json!({"text": "The port is 80."}))]).await;
    let mut before = site.live_memories().await;

    let calls = [
        ("remember", json!({"text": "We deploy on Fridays.", "replaces": [old]})),
        ("remember", json!({"text": "The port is 80."})),
        ("remember", json!({"text": "Tabs are wide."})),
        write("deploy.txt", "Fridays"),
    ];
    site.prompt("We deploy on Fridays from now on, so change the file.", &calls).await;
    memory.remember(told("Tabs are wide.")).await.unwrap();
    before.push("Tabs are wide.".to_owned());
    let after = site.live_memories().await;

    let plan = site.rewind().plan().await.unwrap();
    assert!(plan.lasting_calls.is_empty());
    assert!(plan.memories.iter().any(|memory| memory.id == old && memory.comes_back), "{plan:?}");
    plan.apply().await.unwrap();
    assert_eq!(site.live_memories().await, before);
    site.undo().await;
    assert_eq!(site.live_memories().await, after);

    // What is learned again after a rewind goes with the prompt that learned it again.
    apply(site.rewind()).await;
    site.prompt("Again.", &calls[..1]).await;
    apply(site.rewind()).await;
    assert_eq!(site.live_memories().await, before);
}

#[tokio::test]
async fn old_checkpoints_go_and_a_rewind_to_one_changes_nothing() {
    let site = Site::new(Folder::with(&[("a", "FIRST"), ("kept", "KEPT")]));
    site.command("echo second > a").await;
    let mut saved = BTreeMap::new();
    add_files(site.data.root(), &mut saved);
    for path in saved.keys().filter(|path| path.is_file()) {
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(31 * 86_400)).unwrap();
    }
    site.command("echo third > a; rm kept").await;

    let error = site.rewind().to(1).plan().await.unwrap_err();
    assert!(matches!(error, RewindError::Files(CheckpointError::Gone)), "{error}");
    saved.clear();
    add_files(site.data.root(), &mut saved);
    assert!(saved.values().all(|content| !content.contains("FIRST")));
    apply(site.rewind().to(2)).await;
    assert_eq!(["a", "kept"].map(|path| site.work.read(path).unwrap()), ["second\n", "KEPT"]);
}

#[tokio::test]
async fn any_commands_are_taken_back_to_any_prompt_and_brought_back_again() {
    const PATHS: [&str; 5] = ["a", "b", "a/a", "a/b", "b/a/c"];
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let site = Site::new(Folder::with(&[("a/a", "0"), ("b", "0")]));
        let mut states = vec![site.files()];
        for prompt in 0..4 {
            let step = |_| {
                let (path, other) = (random.choice(PATHS).unwrap(), random.choice(PATHS).unwrap());
                match random.u8(..6) {
                    0 => format!("rm -r ./{path}"),
                    1 => format!("mkdir -p {path}"),
                    2 => format!("mv {path} {other}"),
                    3 => format!("ln -s {other} {path}"),
                    4 => format!("test -f {path} && chmod 700 {path}"),
                    _ => format!("echo {prompt} > {path}"),
                }
            };
            site.command(&(0..4).map(step).chain(["true".to_owned()]).collect::<Vec<_>>().join("; ")).await;
            states.push(site.files());
        }
        let (first, second) = (random.usize(3..=4), random.usize(1..=2));
        apply(site.rewind().to(first)).await;
        assert_eq!(site.files(), states[first - 1], "seed {seed}");
        apply(site.rewind().to(second)).await;
        assert_eq!(site.files(), states[second - 1], "seed {seed}");
        site.undo().await;
        assert_eq!(site.files(), states[first - 1], "seed {seed}");
        site.undo().await;
        assert_eq!(site.files(), states[4], "seed {seed}");
    }
}

#[tokio::test]
async fn the_only_copy_of_a_moved_ignored_file_is_not_deleted() {
    let site = Site::new(Folder::with(&[(".gitignore", "data\n"), ("data/results.csv", "1"), ("notes.log", "mine")]));
    site.command("mv data datasets && echo '*.log' >> .gitignore && echo > notes.log").await;
    let listed = [
        (".gitignore", FileAction::Restore),
        ("data", FileAction::KeepUnsaved),
        ("datasets/results.csv", FileAction::KeepOnlyCopy),
        ("notes.log", FileAction::KeepUnsaved),
    ];
    assert_eq!(apply(site.rewind()).await, named(&listed));
    assert!(site.work.root().join("datasets/results.csv").exists());
}
