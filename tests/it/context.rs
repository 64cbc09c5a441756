//! What the full coding preset tells the model about where it is, and its skills.

use futures::StreamExt;
use grump::memory::InMemorySessions;
use grump::tools::Skills;
use grump::{Clock, Coding, Event, Request, Run, ScriptedProvider, SystemClock};
use serde_json::json;

use crate::support::folder::Folder;
use crate::support::results;

async fn warnings_of(run: Run) -> Vec<String> {
    let events: Vec<_> = run.stream().collect().await;
    let warning = |event| if let Event::Warning { message, .. } = event { Some(message) } else { None };
    events.into_iter().filter_map(warning).collect()
}

/// Without calls and results.
fn words_of(request: &Request) -> String {
    request.system_text() + &request.messages.iter().map(|message| message.text()).collect::<String>()
}

fn last_words(model: &ScriptedProvider) -> String {
    words_of(model.requests().last().unwrap())
}

fn skill(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: Use it for {name}.\n---\n{body}\n")
}

#[tokio::test]
async fn the_model_knows_the_day_the_folder_and_the_state_of_git_and_hears_of_changes() {
    let folder = Folder::repository(&[("a.txt", "a")]);
    let model = ScriptedProvider::new().text("One.").text("Two.").text("Three.");
    let coding = Coding::full(folder.workspace("."));
    let agent = coding.agent(model.clone()).sessions(InMemorySessions::new()).build().unwrap();
    let today = || SystemClock.now().date_at(SystemClock.utc_offset(SystemClock.now()));
    let began = today();
    agent.run("One.").session("s").await.unwrap();
    let system = model.requests()[0].system_text();
    assert!(system.contains(&began) || system.contains(&today()), "{system}");
    for known in [std::env::consts::OS, "trunk", "The first commit", folder.workspace(".").root().to_str().unwrap()] {
        assert!(system.contains(known), "no {known} in {system}");
    }

    folder.write("a.txt", "changed");
    agent.run("Two.").session("s").await.unwrap();
    agent.run("Three.").session("s").await.unwrap();
    assert_eq!(model.requests()[2].system_text(), system);
    assert_eq!(last_words(&model).matches(" M a.txt").count(), 1);
}

#[tokio::test]
async fn instructions_come_from_the_top_of_the_repository_down_to_each_file_and_only_once() {
    let folder = Folder::repository(&[
        ("AGENTS.md", "RULE-TOP"),
        ("CLAUDE.md", "RULE-HIDDEN"),
        ("packages/claude.md", "RULE-PACKAGES"),
        ("packages/web/AGENTS.md", "RULE-WEB"),
        ("packages/web/src/AGENTS.md", "RULE-SRC"),
        ("packages/web/src/ui/CLAUDE.md", "RULE-UI"),
        ("packages/web/src/ui/a.ts", "a"),
        ("packages/web/src/ui/b.ts", "b"),
        ("packages/web/test/AGENTS.md", "RULE-HIDDEN"),
        ("packages/web/node_modules/x/AGENTS.md", "RULE-HIDDEN"),
        ("packages/web/node_modules/x/index.js", "x"),
    ]);
    let read = |path: &str| ("read_file", json!({"path": path}));
    let model = ScriptedProvider::new()
        .calls([read("src/ui/a.ts"), read("src/ui/b.ts")])
        .calls([read("src/ui/a.ts"), read("node_modules/x/index.js")])
        .text("Done.");
    let agent = Coding::full(folder.workspace("packages/web")).agent(model.clone()).build().unwrap();
    assert_eq!(warnings_of(agent.run("Go.")).await, Vec::<String>::new());

    assert!(!words_of(&model.requests()[0]).contains("RULE-SRC"));
    let words = last_words(&model);
    let rules: Vec<_> = words.split("RULE-").skip(1).map(|rest| rest.split(['\n', '<']).next().unwrap()).collect();
    assert_eq!(rules, ["TOP", "PACKAGES", "WEB", "SRC", "UI"]);
}

#[tokio::test]
async fn instructions_that_cannot_be_read_are_a_warning_wherever_they_are() {
    for path in ["AGENTS.md", "web/AGENTS.md", "web/CLAUDE.md", "web/src/AGENTS.md"] {
        let folder = Folder::repository(&[("web/src/a.ts", "a")]);
        folder.write(path, b"caf\xe9");
        let read = json!({"path": "src/a.ts"});
        let model = ScriptedProvider::new().call("read_file", read.clone()).call("read_file", read).text("Done.");
        let agent = Coding::full(folder.workspace("web")).agent(model.clone()).build().unwrap();
        let warnings = warnings_of(agent.run("Go.")).await;
        assert!(warnings.len() == 1 && warnings[0].contains("UTF-8") && warnings[0].contains(".md"), "{warnings:?}");
        assert_eq!(model.requests().len(), 3);
    }
}

#[tokio::test]
async fn a_recording_of_the_basic_preset_replays_with_the_full_one_on_any_day() {
    use grump::providers::replay::{Cassette, CassetteMode};

    let folder = Folder::repository(&[("CLAUDE.md", "Top."), ("src/AGENTS.md", "Below."), ("src/a.ts", "a")]);
    folder.write(".agents/skills/pdf/SKILL.md", skill("pdf", "Steps."));
    let tapes = Folder::with(&[]);
    let model = ScriptedProvider::new().call("read_file", json!({"path": "src/a.ts"})).text("Done.");
    let basic = Coding::new(folder.workspace(".")).await.unwrap();
    let recording = Cassette::new(tapes.root(), CassetteMode::Record).wrap(model);
    basic.agent(recording).build().unwrap().run("Go.").await.unwrap();

    let skills = Skills::find(&folder.workspace("."), [tapes.path("none")]).await;
    let full = Coding::full(folder.workspace(".")).skills(skills);
    let replaying = Cassette::new(tapes.root(), CassetteMode::Replay).wrap(ScriptedProvider::new());
    assert_eq!(full.agent(replaying).build().unwrap().run("Go.").await.unwrap().text, "Done.");
}

#[tokio::test]
async fn a_skill_is_listed_then_loaded_once_and_grants_nothing() {
    let granting = "---\nname: deploy\ndescription: Ships it.\nallowed-tools: run_command\n---\nSTEPS-PROJECT";
    let folder = Folder::repository(&[(".agents/skills/deploy/SKILL.md", granting), ("web/a", "a")]);
    let own = Folder::with(&[
        ("deploy/SKILL.md", &skill("deploy", "STEPS-OWN")),
        ("office/pdf/SKILL.md", &skill("pdf", "STEPS-PDF")),
        ("office/pdf/forms/fill.md", "How to fill."),
        ("office/pdf/.env", "TOKEN=1"),
        ("manual/SKILL.md", "---\ndescription: For people.\ndisable-model-invocation: true\n---\n"),
    ]);
    let skills = Skills::find(&folder.workspace("web"), [own.root()]).await;
    assert_eq!(Vec::from_iter(skills.names()), ["deploy", "pdf"]);

    let pdf_file = |file: &str| ("load_skill", json!({"name": "pdf", "file": file}));
    let model = ScriptedProvider::new()
        .call("load_skill", json!({"name": "deploy"}))
        .calls([("load_skill", json!({"name": "Deploy"})), ("run_command", json!({"command": "touch shipped"}))])
        .calls([pdf_file("forms/fill.md"), pdf_file(".env"), pdf_file("../../deploy/SKILL.md")])
        .text("Done.");
    let agent = Coding::full(folder.workspace("web")).skills(skills).agent(model.clone()).build().unwrap();
    let report = agent.run("Ship it.").await.unwrap();

    let first = words_of(&model.requests()[0]);
    assert!(first.contains("deploy: Ships it.") && !first.contains("STEPS"), "{first}");
    let last = last_words(&model);
    assert!(last.matches("STEPS").count() == 1 && last.contains("STEPS-PROJECT"), "{last}");
    let results = results(&report);
    assert_eq!(Vec::from_iter(results.iter().map(|result| result.is_error)), [false, false, true, false, true, true]);
    assert_eq!(results[3].text, "How to fill.");
    assert_eq!(folder.read("web/shipped"), None);
}

#[tokio::test]
async fn a_skill_is_read_as_people_write_it_or_is_named_in_a_warning() {
    let found = async |file: &str, text: &str| {
        let folder = Folder::with(&[(&format!(".claude/skills/pdf/{file}"), text)]);
        Skills::find(&folder.workspace("."), [folder.path("none")]).await
    };
    for (file, text) in [
        ("SKILL.md", "---\nname: pdf\ndescription: 'Use when: forms'\n---\nSteps."),
        ("skill.md", "\u{feff}\r\n---  \r\nName: pdf\r\n\r\ndescription: Use when: forms\r\n---"),
        ("SKILL.md", "---\ndescription: >\n  Use when:\n  forms\nmetadata:\n  a: b\n---\nSteps.\n---\n"),
    ] {
        let skills = found(file, text).await;
        assert_eq!((skills.listing().as_str(), skills.warnings()), ("- pdf: Use when: forms", &[][..]), "{text}");
    }
    for (text, cause) in [
        ("Steps.", "---"),
        ("---\nname: pdf\n---\n", "no description"),
        ("---\ndescription: \"open\n---\n", "YAML"),
        (&format!("---\ndescription: a\nb:\n  {}\n---\n", "- ".repeat(5000)), "nested"),
    ] {
        let skills = found("SKILL.md", text).await;
        assert!(skills.tool().is_none() && skills.warnings()[0].contains(cause), "{skills:?}");
    }
}

#[tokio::test]
async fn a_repositorys_skill_cannot_be_a_link_out_of_it() {
    let outside = Folder::with(&[("SKILL.md", &skill("pdf", "Steps."))]);
    let folder = Folder::repository(&[(".agents/skills/keep", "")]);
    std::os::unix::fs::symlink(outside.root(), folder.path(".agents/skills/pdf")).unwrap();
    let skills = Skills::find(&folder.workspace("."), [folder.path("none")]).await;
    assert!(skills.tool().is_none() && skills.warnings()[0].contains("outside"), "{skills:?}");
}
