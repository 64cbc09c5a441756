//! What users' programs may rely on, and a check of signatures does not see: which futures can be spawned, and which
//! errors `?` takes.

use grump::conformance::{check_memory, check_sessions};
use grump::daemon::{Daemon, Goal};
use grump::memory::backend::{InMemoryBackend, conformance::check_backend};
use grump::memory::{InMemorySessions, Memory};
use grump::testing::{Cassette, CassetteMode};
use grump::tools::{Shell, Workspace};
use grump::*;
use serde_json::json;

use crate::support::{Echo, results};

fn send(_: impl Send) {}
fn share(_: impl Send + Sync + 'static) {}

#[expect(dead_code, reason = "it need only compile")]
fn futures_can_be_spawned(agent: Agent, workspace: Workspace, daemon: Daemon, cancel: &CancelToken) {
    let (memory, sessions, scope) = (Memory::in_memory(), Sessions::new(InMemorySessions::new()), Scope::default());
    let (cassette, worker) = (Cassette::new("", CassetteMode::Replay), daemon.worker(ScriptedProvider::new()));
    send((agent.run("").into_future(), agent.run("").stream().finish(), agent.run("").typed::<Echo>()));
    send((
        sessions.get(""),
        sessions.waiting(),
        sessions.fork("", None),
        sessions.delete(""),
        sessions.follow("").poll(),
    ));
    send((
        Memory::open(""),
        memory.import(&scope, ""),
        memory.export_all(),
        memory.reembed(&scope),
        memory.list(&scope),
    ));
    send((
        check_memory(memory.clone()),
        check_sessions(InMemorySessions::new()),
        check_backend(InMemoryBackend::new()),
    ));
    send((Shell::new(&workspace).run(""), Coding::new(workspace), cassette.unused()));
    send((Goal::new("", ""), daemon.list(), daemon.run(&worker, cancel), daemon.run_once(&worker, cancel)));
    share((cassette.wrap(ScriptedProvider::new()), cassette.player(ModelInfo::new("", "")), agent));
}

#[cfg(feature = "eval")]
#[expect(dead_code, reason = "it need only compile")]
fn evals_can_be_spawned(battery: eval::battery::Battery, memory: eval::memory::MemoryEval, smoke: eval::smoke::Smoke) {
    send((battery.run(|_| {}), memory.run(), smoke.run()));
}

#[cfg(feature = "mcp")]
#[expect(dead_code, reason = "it need only compile")]
fn connecting_can_be_spawned(server: tools::mcp::McpServer) {
    send(server.connect());
}

#[cfg(feature = "temporal")]
#[expect(dead_code, reason = "it need only compile")]
fn a_fleet_can_be_spawned(fleet: temporal::Fleet, cancel: &CancelToken) {
    send((fleet.list(), fleet.run(&fleet.worker(ScriptedProvider::new()), cancel)));
}

#[tokio::test]
async fn a_tool_passes_on_any_kind_of_error_with_its_causes() {
    let failing = tool("fail", "Fails.", |Echo { text }, _| async move {
        match text.as_str() {
            "anyhow" => Err(anyhow::anyhow!("no route").context("the lookup failed"))?,
            "boxed" => Err(Box::<dyn std::error::Error + Send + Sync>::from("boxed"))?,
            "text" => None.ok_or("no such order")?,
            other => Ok(other.parse::<u8>()?.to_string()),
        }
    });
    let calls = ["anyhow", "boxed", "text", "typed"].map(|text| ("fail", json!({"text": text})));
    let agent = Agent::builder(ScriptedProvider::new().calls(calls).text("Done.")).tool(failing.read_only());
    let report = agent.build().unwrap().run("Go.").await.unwrap();
    let told = results(&report).into_iter().map(|result| &result.text);
    assert_eq!(
        Vec::from_iter(told),
        ["the lookup failed: no route", "boxed", "no such order", "invalid digit found in string"]
    );
}
