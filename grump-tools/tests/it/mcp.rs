use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use grump_core::{Agent, AllowAll, Event, Question, ScriptedProvider, Tool, ToolContext, ToolOutput};
use grump_tools::mcp::{McpServer, McpServers};
use serde_json::Value;

#[cfg(unix)]
#[path = "mcp_everything.rs"]
mod everything;
#[path = "mcp_http.rs"]
mod http;
#[cfg(unix)]
#[path = "mcp_stdio.rs"]
mod stdio;

async fn call(tool: &Arc<dyn Tool>, args: Value) -> Result<ToolOutput, String> {
    tool.call(args, &ToolContext::default()).await.map_err(|error| error.to_string())
}

async fn refusal(server: McpServer) -> String {
    server.connect().await.unwrap_err().to_string()
}

async fn progress_of(tool: &Arc<dyn Tool>, args: Value) -> Vec<String> {
    let model = ScriptedProvider::new().call(tool.spec().name.as_str(), args).text("Done.");
    let agent = Agent::builder(model).tools([tool.clone()]).approver(AllowAll).build().unwrap();
    let text = |event| if let Event::ToolProgress { text, .. } = event { Some(text) } else { None };
    let events: Vec<_> = agent.run("Go.").stream().collect().await;
    events.into_iter().filter_map(text).collect()
}

async fn tools_of(server: McpServer) -> Vec<Arc<dyn Tool>> {
    McpServers::connect([server]).await.unwrap().tools().await
}

fn names(tools: &[Arc<dyn Tool>]) -> Vec<String> {
    Agent::builder(ScriptedProvider::new()).tools(tools.to_vec()).build().unwrap();
    tools.iter().map(|tool| tool.spec().name.clone()).collect()
}

async fn until_offered(servers: &McpServers, wanted: &[&str]) {
    for _ in 0..2000 {
        if names(&servers.tools().await) == wanted {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("never offered: {wanted:?}");
}

/// Gives the server a user who types these answers, and the questions that they get.
fn with_user(server: McpServer, answers: &[&str]) -> (McpServer, Arc<Mutex<Vec<Question>>>) {
    let answers: Vec<String> = answers.iter().map(|&answer| answer.into()).collect();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let server = server.ask_user(move |question| {
        let mut log = log.lock().unwrap();
        log.push(question);
        std::future::ready(answers.get(log.len() - 1).cloned())
    });
    (server, asked)
}

async fn eventually(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..2000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("never happened: {what}");
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in: {text}");
}

#[tokio::test]
async fn a_faulty_description_is_refused_with_its_cause() {
    for (text, cause) in
        [(" ", "give a"), ("a 'b", "quote"), ("ws://a", "http://"), ("http://", "URL"), ("A=b c", "env")]
    {
        assert_has(&McpServer::parse(text).unwrap_err().to_string(), cause);
    }
    let command = || McpServer::command("/no/such/program", ["x"]);
    assert_has(&refusal(command()).await, "`/no/such/program`: it did not start");
    assert_has(&refusal(command().bearer_token("x")).await, "no headers");
    for label in ["", "1a", "a.b", "a__b", "a_", &"a".repeat(33)] {
        assert_has(&refusal(command().name(label)).await, "not allowed");
    }
}

#[test]
fn debug_shows_no_secret() {
    let http = McpServer::parse("HTTP://me:hush@127.0.0.1:9/hush?key=hush").unwrap().bearer_token("hush");
    let command = McpServer::parse("server --url postgres://me:hush@db").unwrap().env("KEY", "hush");
    assert_eq!(format!("{http:?} {command:?}"), r#"McpServer("http://127.0.0.1:9", ..) McpServer("server", ..)"#);
}
