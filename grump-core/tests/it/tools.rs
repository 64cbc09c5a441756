use std::sync::Arc;

use grump_core::*;
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn reads_overlap_and_mutations_run_alone_in_order() {
    let log = Log::default();
    let slow = |name| {
        let log = log.clone();
        tool(name, "Waits.", move |args: Args, _| {
            let log = log.clone();
            async move {
                log.push(format!("+{}", args.n));
                tokio::time::sleep(std::time::Duration::from_secs(10 - args.n as u64)).await;
                log.push(format!("-{}", args.n));
                Ok(format!("did {}", args.n))
            }
        })
    };
    let calls = [("read", 1), ("nope", 0), ("read", 2), ("write", 3), ("write", 4), ("read", 5)];
    let model = ScriptedProvider::new().calls(calls.map(|(name, number)| (name, n(number)))).text("Done.");
    let agent = Agent::builder(model).tools([slow("read").read_only(), slow("write")]).approver(AllowAll);
    let (told, report) = events_of(agent.build().unwrap().run("Go."), "tool_result").await;
    assert_eq!(log.lines().join(" "), "+1 +2 -2 -1 +3 -3 +4 -4 +5 -5");
    assert_results(&report, &["did 1", "no tool named", "did 2", "did 3", "did 4", "did 5"]);
    assert!(told.iter().zip(results(&report)).all(|(event, result)| event["call_id"] == result.call_id));
}

#[tokio::test]
async fn a_reply_may_make_a_thousand_calls() {
    let log = Log::default();
    let model = ScriptedProvider::new().calls((0..1002).map(|_| ("read", n(1)))).text("Done.");
    let report = log.agent(&model).build().unwrap().run("Go.").await.unwrap();
    assert_results(&report, &[["did 1"; 1000].as_slice(), &["may make 1,000 calls"; 2]].concat());
    assert_eq!(log.lines().len(), 1000);
}

struct Untyped(ToolSpec);

#[async_trait]
impl Tool for Untyped {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, _args: Value, _cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        Ok("ran".into())
    }
}

#[tokio::test]
async fn argument_mistakes_name_the_field_and_nobody_is_asked() {
    let calls = ["write", "untyped"].into_iter().flat_map(|name| [(name, json!({})), (name, json!({"n": "one"}))]);
    let model = ScriptedProvider::new().calls(calls).text("Sorry.");
    let agent = Log::default().agent(&model).tool(Untyped(ToolSpec::of::<Args>("untyped", ""))).approver(AllowAll);
    let (asked, report) = events_of(agent.build().unwrap().run("Go."), "approval_requested").await;
    assert!(asked.is_empty());
    assert_results(&report, &["`n`"; 4]);
}

#[tokio::test]
async fn bad_calls_become_errors_and_the_run_goes_on() {
    let deep = format!(r#"{{"n":1,"x":{}{}}}"#, "[".repeat(125), "]".repeat(125));
    let calls = [
        ("write", "{\"n\":"),
        ("write", "[1]"),
        ("write", &deep),
        ("nope", ""),
        ("odd", "{\"n\":0}"),
        ("odd", "{\"n\":1}"),
    ];
    let reply = Response::new(calls.map(|(name, args)| ToolCall::new("", name, args)), StopReason::ToolCalls);
    let odd = tool("odd", "", |args: Args, _| async move {
        assert!(args.n > 0, "boom");
        Ok("x".parse::<u8>()?.to_string())
    });
    let model = ScriptedProvider::new().reply(reply).text("Sorry.");
    let report = Log::default().agent(&model).tool(odd).approver(AllowAll).build().unwrap().run("Go.").await.unwrap();
    assert_results(
        &report,
        &["not valid JSON", "JSON object", "nested", "write, hang", "panicked: boom", "invalid digit"],
    );
    assert!(results(&report).iter().all(|result| result.is_error));
    assert_eq!(report.outcome, Outcome::Completed);
}

#[tokio::test]
async fn a_cut_off_call_never_runs_even_if_it_parses() {
    let log = Log::default();
    let calls = [1, 2].map(|number| ToolCall::new("", "write", n(number).to_string()));
    let model = ScriptedProvider::new().reply(Response::new(calls, StopReason::Length)).text("Done.");
    let report = log.agent(&model).approver(AllowAll).build().unwrap().run("Go.").await.unwrap();
    assert_results(&report, &["did 1", "output limit"]);
    assert_eq!((log.lines().join(","), report.outcome), ("write 1".into(), Outcome::Completed));
}

#[tokio::test]
async fn given_ids_are_kept_and_the_rest_are_unique_and_repeatable() {
    let play = || async {
        let turn = |ids: [&str; 3], first: usize| {
            let calls = ids.iter().zip(first..).map(|(id, number)| ToolCall::new(*id, "read", n(number).to_string()));
            Response::new(calls, StopReason::ToolCalls)
        };
        let model = ScriptedProvider::new().reply(turn(["", "call_1", "x"], 1)).reply(turn(["", "", "x"], 4)).text(".");
        let report = Log::default().agent(&model).build().unwrap().run("Go.").await.unwrap();
        assert_results(&report, &["did 1", "did 2", "did 3", "did 4", "did 5", "did 6"]);
        results(&report).into_iter().map(|result| result.call_id).collect::<Vec<_>>()
    };
    let ids = play().await;
    assert_eq!(ids[1..3], ["call_1", "x"]);
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), 6);
    assert_eq!(ids, play().await);
}

#[tokio::test]
async fn a_tool_sees_the_runs_state_over_the_agents() {
    let peek = tool("peek", "", |_: Args, cx| async move {
        Ok(format!("{:?} {:?} {:?}", cx.state::<u8>(), cx.state::<char>(), cx.state::<bool>()))
    });
    let model = ScriptedProvider::new().call("peek", n(0)).text("Done.");
    let agent = Agent::builder(model).tool(peek.read_only()).state(1_u8).state('a').build().unwrap();
    assert_results(&agent.run("Go.").state(2_u8).await.unwrap(), &["Some(2) Some('a') None"]);
}

#[tokio::test]
async fn another_thread_reports_progress_and_learns_that_the_run_was_dropped() {
    let stopped = Arc::new(tokio::sync::Notify::new());
    let work = tool("work", "", |_: Args, cx| async move {
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(10));
            cx.progress("half");
            futures::executor::block_on(cx.cancel_token().cancelled());
            cx.state::<Arc<tokio::sync::Notify>>().unwrap().notify_one();
        });
        std::future::pending::<Result<(), _>>().await
    });
    let agent = Agent::builder(ScriptedProvider::new().call("work", n(0))).tool(work.read_only()).build().unwrap();
    let token = CancelToken::new();
    let watch = async {
        drop(until_progress(agent.run("Go.").state(stopped.clone()).cancel_on(&token)).await);
        stopped.notified().await;
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), watch).await.unwrap();
    assert!(!token.is_cancelled(), "the caller's token may serve other runs");
}

#[test]
fn tools_that_a_provider_would_refuse_fail_the_build() {
    let log = Log::default();
    let build = |tool: Arc<dyn Tool>| log.agent(&ScriptedProvider::new()).tool(tool).build().unwrap_err();
    assert_eq!(build(Arc::new(log.tool("read"))), BuildError::DuplicateTool("read".into()));
    assert_eq!(build(Arc::new(log.tool("a b"))), BuildError::InvalidToolName("a b".into()));
    assert_eq!(build(Arc::new(Untyped(ToolSpec::of::<u8>("u", "")))), BuildError::InvalidToolSchema("u".into()));
}
