use grump_core::*;

use crate::support::*;

/// Three calls of a dollar each, the first two to a tool.
fn priced() -> ScriptedProvider {
    let mut info = ModelInfo::new("scripted", "priced");
    info.pricing = Some(Pricing::new(1.0, 1.0));
    let call = |number| Response::new([ToolCall::new("", "read", n(number).to_string())], StopReason::ToolCalls);
    let replies =
        [call(1), call(2), Response::from_text("Done.")].map(|reply| reply.with_usage(Usage::new(600_000, 400_000)));
    replies.into_iter().fold(ScriptedProvider::new().with_info(info), ScriptedProvider::reply)
}

#[tokio::test]
async fn each_call_and_the_run_have_a_cost() {
    let (calls, report) = events_of(Log::default().agent(&priced()).build().unwrap().run("Go."), "usage").await;
    assert_eq!(calls.iter().map(|call| call["cost"].as_f64()).collect::<Vec<_>>(), [Some(1.0); 3]);
    assert_eq!(report.cost, Some(3.0));
}

#[tokio::test]
async fn the_limit_is_checked_before_each_call() {
    for (limit, steps, outcome) in
        [(0.0, 0, Outcome::CostLimit), (1.5, 2, Outcome::CostLimit), (2.5, 3, Outcome::Completed)]
    {
        let model = priced();
        let report = Log::default().agent(&model).max_cost(limit).build().unwrap().run("Go.").await.unwrap();
        assert_eq!((report.outcome, model.requests().len()), (outcome, steps));
    }
}

#[tokio::test]
async fn an_unknown_cost_is_not_zero_and_cannot_slip_under_a_limit() {
    let unpriced =
        || Agent::builder(ScriptedProvider::new().reply(Response::from_text("Hi.").with_usage(Usage::new(1, 1))));
    assert_eq!(unpriced().build().unwrap().run("Go.").await.unwrap().cost, None);
    let error = unpriced().max_cost(1.0).build().unwrap().run("Go.").await.unwrap_err();
    assert!(error.to_string().contains("price of scripted/scripted is unknown"));

    let silent = ScriptedProvider::new().with_info(priced().info().clone()).call("read", n(1));
    let run = Log::default().agent(&silent).max_cost(9.0).build().unwrap().run("Go.");
    let (warnings, report) = events_of(run, "warning").await;
    assert!(warnings[0]["message"].as_str().unwrap().contains("reported no usage"));
    assert_eq!((report.outcome, report.cost), (Outcome::CostLimit, None));
}
