//! Cassettes, profiles and the test set-up together.

use std::fs;
use std::path::{Path, PathBuf};

use futures::StreamExt;
use grump::providers::ProviderBuilder;
use grump::testing::{Cassette, CassetteMode, TestSetup};
use grump::tools::Workspace;
use grump::{Agent, AllowAll, Request, RunReport, Source, StreamEvent};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Protocol, Reply, Server};

fn profile(folder: &TempDir, model: &str, server: &Server) -> PathBuf {
    let path = folder.path().join("profile.toml");
    fs::write(&path, format!("[default]\nmodel = '{model}'\nbase_url = '{}'\n", server.url)).unwrap();
    path
}

/// Two sessions, of which the second recalls the first.
async fn work(test: &TestSetup) -> [RunReport; 2] {
    fs::write(test.workspace().join("notes.txt"), "launch code 7391\n").unwrap();
    let tools = Workspace::open(test.workspace()).unwrap().file_tools();
    let system = format!("You work in {}", test.workspace().display());
    let agent = test.agent().unwrap().system(system).tools(tools).approver(AllowAll).build().unwrap();
    let first = agent.run("Change the launch code.").await.unwrap();
    assert_eq!(fs::read_to_string(test.workspace().join("notes.txt")).unwrap(), "launch code 1234\n");
    [first, agent.run("What did we do to the launch code?").await.unwrap()]
}

/// The call to read names the workspace, which it takes from the system prompt.
async fn claude() -> Server {
    let mut step = 0;
    Server::start(move |request| {
        step += 1;
        let workspace = request.body["system"][0]["text"].as_str().unwrap().strip_prefix("You work in ").unwrap();
        script(Path::new(workspace)).into_iter().nth(step - 1).unwrap()
    })
    .await
}

fn script(workspace: &Path) -> [Reply; 5] {
    let claude = Protocol::Anthropic;
    let read = json!({"path": workspace.join("notes.txt")}).to_string();
    [
        claude.error(529, "Overloaded"),
        Reply::ok(claude.stream("Looking.", &[("read_file", &read)])),
        Reply::ok(claude.stream("", &[("edit_file", r#"{"path":"notes.txt","old":"7391","new":"1234"}"#)])),
        Reply::ok(claude.stream("The launch code is now 1234.", &[])),
        Reply::ok(claude.stream("We changed it.", &[])),
    ]
}

#[tokio::test]
async fn one_recording_answers_for_every_vendor_in_another_folder() {
    let folder = TempDir::new().unwrap();
    let cassettes = folder.path().join("cassettes");
    let claude = claude().await;
    let recorder = TestSetup::new(&cassettes, CassetteMode::Record)
        .unwrap()
        .profile(profile(&folder, "claude-opus-4-8", &claude))
        .unwrap();
    assert_eq!(work(&recorder).await.map(|report| report.source), [Source::Live; 2]);
    assert!(claude.received()[4].body.to_string().contains("Relevant Memory"));

    let listening = Server::replying([]).await;
    for (model, source) in [
        ("anthropic/claude-opus-4-8", Source::Exact),
        ("anthropic/claude-haiku-4-5", Source::Borrowed),
        ("openai/gpt-5", Source::Borrowed),
        ("openai-chat/qwen3", Source::Borrowed),
        ("google/gemini-2.5-pro", Source::Borrowed),
    ] {
        let test = TestSetup::new(&cassettes, CassetteMode::Replay)
            .unwrap()
            .profile(profile(&folder, model, &listening))
            .unwrap();
        let [first, second] = work(&test).await;
        assert_eq!((first.source, first.steps, second.text.as_str()), (source, 3, "We changed it."), "{model}");
        assert_eq!(second.messages.last().unwrap().model.as_deref(), Some(model));
        assert!(test.cassette().unused().await.unwrap().is_empty());
    }
    assert_eq!(listening.connections(), 0);
}

#[tokio::test]
async fn a_miss_is_an_error_or_made_up_and_never_a_call() {
    let (folder, listening) = (TempDir::new().unwrap(), Server::replying([]).await);
    let profile = profile(&folder, "claude-opus-4-8", &listening);
    let run = |mode| {
        TestSetup::new(folder.path(), mode)
            .unwrap()
            .profile(&profile)
            .unwrap()
            .agent()
            .unwrap()
            .build()
            .unwrap()
            .run("Hi.")
    };

    assert!(run(CassetteMode::Replay).await.unwrap_err().to_string().contains("record"));
    let made_up = run(CassetteMode::Synth).await.unwrap();
    assert_eq!((made_up.source, made_up.text.contains("```")), (Source::Synthetic, true));

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Port {
        #[schemars(range(min = 1024))]
        number: u16,
    }
    assert!(run(CassetteMode::Synth).typed::<Port>().await.unwrap().0.number >= 1024);
    assert_eq!(listening.connections(), 0);
}

#[tokio::test]
async fn made_up_vectors_say_so() {
    let folder = TempDir::new().unwrap();
    let test = TestSetup::new(folder.path(), CassetteMode::Synth).unwrap();
    let embedder = test.pin(ProviderBuilder::new("text-embedding-3-small")).build_embedder().unwrap();
    assert_eq!(embedder.embed(&["Hi.".to_owned()], grump::TextKind::Query).await.unwrap().source, Source::Synthetic);
}

#[tokio::test]
async fn only_claude_is_recorded_unless_the_test_allows_more() {
    let folder = TempDir::new().unwrap();
    let server = Server::replying([Reply::ok(Protocol::Chat.stream("Hello.", &[]))]).await;
    let test = TestSetup::new(folder.path(), CassetteMode::Record)
        .unwrap()
        .profile(profile(&folder, "openai-chat/qwen3", &server))
        .unwrap();

    let refused = test.provider("main").unwrap().complete(&Request::new("Hi.")).await.unwrap_err();
    assert!(refused.to_string().contains("Claude"), "{refused}");
    assert_eq!(server.connections(), 0);

    let allowed = test.claude_only(false).provider("main").unwrap();
    assert_eq!(allowed.complete(&Request::new("Hi.")).await.unwrap().message.text(), "Hello.");
}

#[tokio::test]
async fn a_provider_of_ones_own_is_recorded_and_then_never_called() {
    let folder = TempDir::new().unwrap();
    for (mode, model, source) in [
        (CassetteMode::Record, grump::ScriptedProvider::new().text("Hello."), Source::Live),
        (CassetteMode::Replay, grump::ScriptedProvider::new(), Source::Exact),
    ] {
        let test = TestSetup::new(folder.path(), mode).unwrap().claude_only(false);
        let report = test.agent_on(model).build().unwrap().run("Hi.").await.unwrap();
        assert_eq!((report.text.as_str(), report.source), ("Hello.", source));
    }
}

#[tokio::test]
async fn a_key_that_the_agent_reads_stays_out_of_the_cassette() {
    const KEY: &str = "plainlookingkeyvalue";
    let folder = TempDir::new().unwrap();
    let server = Server::replying([Reply::ok(Protocol::Anthropic.stream(&format!("It is {KEY}."), &[]))]).await;
    let test = TestSetup::new(folder.path(), CassetteMode::Record).unwrap();
    let provider =
        test.pin(ProviderBuilder::new("claude-opus-4-8").base_url(&server.url).api_key(KEY)).build().unwrap();
    Agent::builder(provider).build().unwrap().run(format!("Repeat {KEY}.")).await.unwrap();

    let saved: String =
        fs::read_dir(&folder).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(saved.contains("Repeat") && !saved.contains(KEY), "{saved}");
}

#[tokio::test]
async fn a_recorded_failure_is_retried_without_a_wait() {
    let (folder, request) = (TempDir::new().unwrap(), Request::new("Hi."));
    let server = Server::replying([Protocol::Anthropic.error(529, "Overloaded")]).await;
    let claude = |mode| {
        ProviderBuilder::new("claude-opus-4-8").base_url(&server.url).cassette(Cassette::new(folder.path(), mode))
    };
    claude(CassetteMode::Record).max_retries(0).build().unwrap().complete(&request).await.unwrap_err();

    let first = claude(CassetteMode::Replay).build().unwrap().stream(&request).await.unwrap().next().await;
    assert!(matches!(&first, Some(Ok(StreamEvent::Retry(notice))) if notice.delay.is_zero()), "{first:?}");
}
