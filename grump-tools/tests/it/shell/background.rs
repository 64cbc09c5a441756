use grump_core::{Agent, AllowAll, RunReport, ScriptedProvider, ToolContext};
use grump_tools::{Processes, Shell};
use serde_json::{Value, json};

use super::{SLEEPERS, assert_sleepers_end, call, shell};
use crate::support::{Project, RUNTIME, assert_refused};

pub fn use_tool(shell: &Shell, name: &str, args: Value) -> Result<String, String> {
    let tool = shell.background_tools().into_iter().find(|tool| tool.spec().name == name).unwrap();
    let result = RUNTIME.block_on(tool.call(args, &ToolContext::default()));
    result.map(|output| output.text).map_err(|error| error.to_string())
}

fn background(command: &str) -> Value {
    json!({"command": command, "background": true})
}

/// It starts the sleepers, and waits until they have noted their ids.
fn starts_sleepers() -> ScriptedProvider {
    let model = ScriptedProvider::new().call("run_command", background(&format!("{SLEEPERS}; echo noted")));
    model.call("read_output", json!({"id": "p1", "until": "noted"})).text("Started.")
}

fn agent(shell: &Shell, model: ScriptedProvider) -> Agent<ScriptedProvider> {
    Agent::builder(model).tools(shell.background_tools()).tool(shell.clone()).approver(AllowAll).build().unwrap()
}

fn last_result(report: &RunReport) -> &str {
    &report.messages.iter().flat_map(|message| message.tool_results()).last().unwrap().text
}

#[test]
fn a_process_can_be_read_waited_for_and_stopped() {
    let project = Project::new();
    let shell = shell(&project).background(true);
    let server = "trap 'echo goodbye; exit' TERM; echo ready; until [ -e go ]; do sleep 0.02; done; printf served; \
        while :; do sleep 0.02; done";
    assert!(call(&shell, background(server)).unwrap().contains("Process p1 runs in the background"));
    let read = |args| use_tool(&shell, "read_output", args).unwrap();
    assert_eq!(read(json!({"id": "p1", "until": "READY"})), "ready\n[p1 is still running.]");
    assert!(read(json!({"id": "p1"})).starts_with("[No new output.]"));
    assert!(read(json!({"id": "p1", "until": "ready", "wait_secs": 1})).contains("has not appeared"));
    project.put("go", "");
    assert_eq!(read(json!({"id": "p1", "until": "served"})), "served\n[p1 is still running.]");
    let stopped = use_tool(&shell, "stop_process", json!({"id": "p1"})).unwrap();
    assert!(stopped.ends_with("goodbye\n[p1 was stopped.]"), "{stopped}");
    assert_refused(use_tool(&shell, "stop_process", json!({"id": "p2"})), "None is running");
}

#[test]
fn waiting_gives_the_exit_code() {
    let project = Project::new();
    let shell = shell(&project).background(true);
    call(&shell, background("until [ -e go ]; do sleep 0.02; done; echo failed; exit 3")).unwrap();
    project.put("go", "");
    let told = use_tool(&shell, "read_output", json!({"id": "p1", "wait_secs": 20})).unwrap();
    assert_eq!(told, "failed\n[p1 has ended. Exit code 3.]");
}

#[test]
fn processes_end_with_their_run() {
    let project = Project::new();
    let agent = agent(&shell(&project).background(true), starts_sleepers());
    let report = RUNTIME.block_on(agent.run("Start.").into_future()).unwrap();
    assert!(last_result(&report).contains("still running"));
    assert_sleepers_end(&project);
}

#[test]
fn a_host_can_keep_them_across_runs_and_agents_and_others_cannot_see_them() {
    let (project, processes) = (Project::new(), Processes::new());
    let first = shell(&project).background(true);
    RUNTIME.block_on(agent(&first, starts_sleepers()).run("Start.").state(processes.clone()).into_future()).unwrap();
    let reads = || ScriptedProvider::new().call("read_output", json!({"id": "p1", "wait_secs": 1})).text("Read.");

    let stranger = RUNTIME.block_on(agent(&first, reads()).run("Read.").into_future()).unwrap();
    assert!(last_result(&stranger).contains("no process"));
    let later = agent(&shell(&project).background(true), reads()).run("Read.").state(processes.clone());
    assert!(last_result(&RUNTIME.block_on(later.into_future()).unwrap()).contains("still running"));

    RUNTIME.block_on(processes.stop_all());
    assert_eq!(processes.running(), []);
    assert_sleepers_end(&project);
}

#[test]
fn dropping_the_conversation_ends_them() {
    let project = Project::new();
    let agent = agent(&shell(&project).background(true), starts_sleepers());
    RUNTIME.block_on(agent.run("Start.").state(Processes::new()).into_future()).unwrap();
    assert_sleepers_end(&project);
}

#[test]
fn a_session_cannot_read_the_output_of_another() {
    let project = Project::new();
    let shell = Shell::new(&project.workspace).background(true);
    let prints = ScriptedProvider::new().call("run_command", json!({"command": "seq 20000"})).text("Done.");
    let report = RUNTIME.block_on(agent(&shell, prints).run("Print.").into_future()).unwrap();
    assert!(last_result(&report).contains("\"p1\""));
    let reads = ScriptedProvider::new().call("read_output", json!({"id": "p1"})).text("Read.");
    let report = RUNTIME.block_on(agent(&shell, reads).run("Read.").into_future()).unwrap();
    assert!(last_result(&report).contains("no process"));
}
