//! Where a server starts, how long it may take, and how it ends.

use super::*;

#[tokio::test]
async fn a_command_starts_in_the_workspace_and_still_finds_its_files() {
    let (origin, workspace) = (StandIn::new(), StandIn::new());
    let script = origin.0.path().join("server.sh");
    std::fs::copy(SCRIPT, script).unwrap();
    std::fs::create_dir(origin.0.path().join("data")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", origin.0.path().join("shell")).unwrap();
    for (command, folder) in [
        (format!("sh '{SCRIPT}'"), &workspace),
        (format!("./shell '{SCRIPT}'"), &workspace),
        ("sh server.sh --out=./new ''".into(), &workspace),
        ("sh server.sh data".into(), &origin),
        ("sh -c 'exec sh server.sh'".into(), &origin),
    ] {
        let server = McpServer::parse(&command).unwrap().start_in(workspace.0.path(), origin.0.path());
        let server = server.env("LIST", format!("reply '{}'", page(&["t"], None))).env("CALL", r#"say "$(pwd -P)""#);
        let said = call(&tools_of(server).await[0], json!({})).await.unwrap().text;
        assert_eq!(said, folder.0.path().canonicalize().unwrap().to_str().unwrap(), "{command}");
    }
}

#[tokio::test]
async fn progress_keeps_a_call_alive() {
    let report = r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1}}\n"#;
    let stand_in = StandIn::new();
    let script = format!(
        "for step in 1 2 3; do printf '{report}' $token; until [ -e go$step ]; do sleep 0.01; done; done; say ok"
    );
    let model = ScriptedProvider::new().call("stand-in__t", json!({})).text("Done.");
    let agent = Agent::builder(model).tool(stand_in.tool(&script).await).approver(AllowAll).build().unwrap();
    let mut events = std::pin::pin!(agent.run("Go.").stream());
    let mut step = 0;
    while let Some(event) = events.next().await {
        if let Event::ToolProgress { .. } = event {
            // Three of these are more than the timeout.
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(12)).await;
            tokio::time::resume();
            step += 1;
            std::fs::write(stand_in.0.path().join(format!("go{step}")), "").unwrap();
        }
    }
    assert_eq!((step, stand_in.count("notifications/cancelled")), (3, 0));
}

#[test]
fn a_server_gets_sigterm_before_sigkill() {
    for drops_runtime in [false, true] {
        let (stand_in, runtime) = (StandIn::new(), tokio::runtime::Runtime::new().unwrap());
        let server = stand_in.server("").env("START", "trap 'echo stopping >&2; echo term >>end; exit' TERM");
        let tools = runtime.block_on(server.env("END", "echo input >>end; while :; do sleep 0.05; done").connect());
        if drops_runtime {
            drop(runtime);
        } else {
            drop(tools);
        }
        crate::support::RUNTIME.block_on(eventually("its end", || stand_in.running() == 0));
        assert_eq!(stand_in.read("end"), "input\nterm\n");
    }
}

#[tokio::test]
async fn a_server_behind_a_launcher_gets_to_finish() {
    let stand_in = StandIn::new();
    let inner = "(trap 'sleep 0.1; echo tidy >end; exit' TERM; : >ready; while :; do sleep 0.05; done) &";
    let tools = stand_in.server("").env("START", inner).connect().await.unwrap();
    eventually("its start", || stand_in.0.path().join("ready").exists()).await;
    drop(tools);
    eventually("a tidy end", || stand_in.read("end") == "tidy\n").await;
}
