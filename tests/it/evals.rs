//! Evals of any agent, on scripted models.

use std::sync::{Arc, Mutex};

use grump::eval::{Case, CaseContext, Eval, EvalError, Report, Scorer};
use grump::testing::{Cassette, CassetteMode, TestSetup};
use grump::*;
use serde_json::{Value, json};

use crate::recorded_sessions::Shop;

type Answered<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn numbers(count: u32) -> Vec<Case> {
    (0..count).map(|number| Case::new(number.to_string(), number).expecting(number)).collect()
}

/// Says its prompt back, for a cent.
fn echo() -> ScriptedProvider {
    ScriptedProvider::new().always(|request| {
        let mut reply = Response::from_text(request.messages[0].text());
        reply.cost = Some(0.01);
        Ok(reply)
    })
}

async fn ask(cx: &CaseContext<'_>, model: impl Provider + 'static) -> Answered<RunReport> {
    Ok(Agent::builder(cx.model_on(model)).build()?.run(cx.case.prompt()).await?)
}

async fn graded(scorer: Scorer, case: Case, output: Value) -> Option<f64> {
    Eval::new([case]).scorer(scorer).run("run", async |_| Ok(output.clone())).await.unwrap().score()
}

#[tokio::test]
async fn each_rule_passes_fails_and_errs() {
    let case = |expected: Value| Case::new("a", "b").expecting(expected);
    let schema = || Scorer::schema(json!({"type": "object", "required": ["n"]}));
    for (scorer, case, output, score) in [
        (Scorer::equals(), case(json!("Oslo")), json!(" Oslo\n"), Some(1.0)),
        (Scorer::equals(), case(json!("Oslo")), json!("In Oslo"), Some(0.0)),
        (Scorer::equals(), case(json!({"n": 7})), json!(r#"{"n": 7.0}"#), Some(1.0)),
        (Scorer::equals(), case(json!({"n": 7})), json!({"n": 7, "m": 1}), Some(0.0)),
        (Scorer::equals(), Case::new("a", "b"), json!(null), None),
        (Scorer::contains(), case(json!(["oslo", "Lima"])), json!("In Oslo."), Some(0.5)),
        (Scorer::contains(), case(json!({"n": 7, "m": 2})), json!({"n": 7, "m": 20, "k": 0}), Some(0.5)),
        (Scorer::contains(), case(json!(["oslo", "total"])), json!({"total": ["Oslo, Norway"]}), Some(0.5)),
        (Scorer::contains(), case(json!("")), json!("Anything."), None),
        (schema(), case(json!(1)), json!(r#"{"n": 1}"#), Some(1.0)),
        (schema(), case(json!(1)), json!("prose"), Some(0.0)),
        (Scorer::max_cost(1.0), case(json!(1)), json!(1), None),
        (Scorer::tools(), case(json!(1)), json!(1), None),
        (Scorer::new("own", |_, _| Ok(0.25)), case(json!(1)), json!(1), Some(0.25)),
        (Scorer::new("own", |_, _| Ok(f64::NAN)), case(json!(1)), json!(1), None),
    ] {
        let what = format!("{scorer:?} on {output}");
        assert_eq!(graded(scorer, case, output).await, score, "{what}");
    }
}

#[tokio::test]
async fn tools_and_cost_are_graded_from_the_run() {
    let cases = [Case::new("right", "Go.").calling(["status"]), Case::new("wrong", "Go.").calling(["refund"])];
    let report = Eval::new(cases).scorer(Scorer::tools());
    let report = report.run("run", async |cx| {
        let model = ScriptedProvider::new().call("status", json!({"id": 1})).text("Here.");
        Ok(Shop::default().agent(cx.model_on(model)).build()?.run(cx.case.prompt()).await?)
    });
    assert_eq!(report.await.unwrap().attempts.iter().map(|it| it.score().unwrap()).collect::<Vec<_>>(), [1.0, 0.0]);

    let eval = Eval::new(numbers(1)).scorer(Scorer::max_cost(0.02)).scorer(Scorer::max_cost(0.001).named("cheap"));
    assert_eq!(eval.run("run", async |cx| ask(cx, echo()).await).await.unwrap().score(), Some(0.5));
}

#[tokio::test]
async fn a_judge_sees_the_rubric_and_a_verdict_that_cannot_be_read_is_an_error() {
    let judge = ScriptedProvider::new().always(|request| {
        assert!(request.system_text().contains("It is polite."));
        let shown: Value = serde_json::from_str(&request.messages[0].text()).unwrap();
        let verdict = json!({"reason": "So it is.", "meets_rubric": shown["output"] == "Please."});
        Ok(Response::from_text(if shown["output"] == "?" { "Hard to say.".into() } else { verdict.to_string() }))
    });
    for (output, score) in [("Please.", Some(1.0)), ("Now!", Some(0.0)), ("?", None)] {
        assert_eq!(
            graded(Scorer::judge_on(judge.clone(), "It is polite."), Case::new("a", "b"), output.into()).await,
            score
        );
    }
}

#[tokio::test]
async fn an_error_or_a_panic_is_never_a_zero_or_a_pass() {
    let eval = Eval::new(numbers(4)).scorer(Scorer::equals());
    let good = eval.run("good", async |cx| ask(cx, echo()).await).await.unwrap();
    let bad = eval.run("<bad>", async |cx| match cx.case.id.as_str() {
        "0" => ask(cx, ScriptedProvider::new()).await,
        "1" => panic!("<b>boom\u{1b}[2J"),
        _ => ask(cx, echo()).await,
    });
    let bad = bad.await.unwrap();
    assert_eq!((good.score(), bad.score()), (Some(1.0), None));
    good.require(1.0).unwrap();
    assert!(bad.require(0.0).unwrap_err().to_string().starts_with("2 of 4 attempts are errors"));

    let comparison = good.compare(&bad);
    assert_eq!((comparison.difference, comparison.cases[1].after), (Some(0.0), None));
    assert!(
        comparison.to_string().contains("2 of 4 cases; that proves nothing")
            && comparison.to_string().contains(" error\n")
    );
    assert_eq!(serde_json::from_str::<Value>(&comparison.to_json()).unwrap()["cases"][0]["after"], Value::Null);
    assert!(!bad.to_string().contains('\u{1b}'));
    for page in [comparison.to_html(), bad.to_html()] {
        assert!(
            page.contains("<svg") && page.contains("&lt;b&gt;boom") && !page.contains("<b>") && !page.contains("<bad>")
        );
    }
}

#[tokio::test]
async fn the_cost_limit_stops_attempts_as_errors() {
    let eval = Eval::new(numbers(10)).scorer(Scorer::equals()).jobs(1).max_cost(0.025);
    let report = eval.run("run", async |cx| ask(cx, echo()).await).await.unwrap();
    assert_eq!(report.attempts.iter().filter(|attempt| attempt.score() == Some(1.0)).count(), 3);
    assert!(report.attempts[3..].iter().all(|attempt| attempt.error.as_ref().unwrap().contains("cost limit")));

    let unpriced = eval.run("run", async |cx| ask(cx, ScriptedProvider::new().text("0")).await).await.unwrap();
    assert!(unpriced.attempts[1].error.as_ref().unwrap().contains("cost is unknown"));
}

#[tokio::test(start_paused = true)]
async fn repeats_run_at_once_and_replay_from_their_own_cassettes() {
    let folder = tempfile::tempdir().unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let eval = |mode| {
        let seen = seen.clone();
        let eval =
            Eval::new(numbers(3)).scorer(Scorer::equals()).repeats(2).cassettes(Cassette::new(folder.path(), mode));
        eval.progress(move |progress| seen.lock().unwrap().push((progress.done, progress.total)))
    };
    let (recording, start) = (eval(CassetteMode::Record).jobs(6), tokio::time::Instant::now());
    let recorded = recording.run("A run", async |cx| {
        tokio::time::sleep(std::time::Duration::from_secs(100)).await;
        ask(cx, if cx.repeat == 1 { echo() } else { ScriptedProvider::new().text("wrong") }).await
    });
    assert_eq!((recorded.await.unwrap().score(), start.elapsed().as_secs()), (Some(0.5), 100));
    assert_eq!(*seen.lock().unwrap(), (1..=6).map(|done| (done, 6)).collect::<Vec<_>>());

    let replaying = eval(CassetteMode::Replay).max_cost(0.001);
    let replayed = replaying.run("A run", async |cx| ask(cx, ScriptedProvider::new()).await).await.unwrap();
    assert_eq!(replayed.attempts.iter().map(|it| it.score().unwrap()).collect::<Vec<_>>(), [1.0, 0.0].repeat(3));
    assert!(replayed.to_string().contains("0.50 [replayed]"));

    let made_up = eval(CassetteMode::Synth).run("other", async |cx| ask(cx, ScriptedProvider::new()).await).await;
    assert!(made_up.unwrap().require(0.0).unwrap_err().to_string().contains("synthetic"));
}

async fn by_chance(cases: u32, rate: f64, rng: &Mutex<fastrand::Rng>) -> Report {
    let eval = Eval::new(numbers(cases)).scorer(Scorer::new("luck", |_, answer| Ok(answer.output == true)));
    eval.run("run", async |_| Ok(Value::from(rng.lock().unwrap().f64() < rate))).await.unwrap()
}

#[tokio::test]
async fn the_interval_holds_the_true_difference_19_times_in_20() {
    let rng = Mutex::new(fastrand::Rng::with_seed(3));
    for (cases, before, after) in [(5, 0.5, 0.5), (20, 0.9, 0.95), (20, 0.4, 0.7), (60, 0.5, 0.8)] {
        let (mut held, mut found) = (0, 0);
        for _ in 0..300 {
            let comparison = by_chance(cases, before, &rng).await.compare(&by_chance(cases, after, &rng).await);
            let (low, high) = comparison.interval.unwrap();
            held += u32::from((low..=high).contains(&(after - before)));
            found += u32::from(low > 0.0);
        }
        assert!(held >= 276, "{held} of 300, with {cases} cases");
        assert!(cases < 60 || found >= 255, "a real gain was found in {found} of 300");
    }
}

#[test]
fn a_data_set_reads_as_people_save_it_and_names_a_bad_line() {
    let cases = Case::parse_jsonl(
        "\u{feff}{\"id\": 7, \"input\": \"a\", \"expected\": null}\r\n\r\n{\"input\": {}, \"x\": 1}\r\n",
    )
    .unwrap();
    assert_eq!(
        (&cases[0], cases[1].id.as_str(), &cases[1].other["x"]),
        (&Case::new("7", "a").expecting(()), "3", &json!(1))
    );
    let error = Case::parse_jsonl("{\"input\": 1}\n{\"prompt\": 1}").unwrap_err().to_string();
    assert!(error.starts_with("line 2") && error.contains("`input`"), "{error}");
    assert!(
        Case::parse_jsonl(&" ".repeat(Case::MAX_FILE_BYTES as usize + 1)).unwrap_err().to_string().contains("64 MiB")
    );
}

#[tokio::test]
async fn a_wrong_set_up_runs_nothing_and_a_saved_report_opens() {
    let twice = Eval::new([Case::new("a", 1), Case::new("a", 2)]).scorer(Scorer::equals());
    for eval in [twice, Eval::new(numbers(1)), Eval::new([]).scorer(Scorer::equals())] {
        assert!(matches!(eval.run("run", async |_| Ok(String::new())).await, Err(EvalError::Setting(_))));
    }
    let saved = std::fs::read_to_string(crate::formats::sample("../2/eval-report.json")).unwrap();
    let report = Report::from_json(&saved).unwrap();
    assert_eq!((report.attempts[0].score(), report.attempts[1].score()), (Some(0.5), None));
    assert_eq!(Report::from_json(&report.to_json()).unwrap(), report);
    assert!(Report::from_json(r#"{"version": 2}"#).unwrap_err().to_string().contains("update grump"));
}

#[tokio::test]
async fn cases_of_a_test_share_no_memory_and_replay_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    for (mode, order) in [(CassetteMode::Record, [0, 1, 2, 3]), (CassetteMode::Replay, [3, 2, 1, 0])] {
        let test = TestSetup::new(folder.path(), mode).unwrap().claude_only(false);
        for number in order {
            let case = test.case(&format!("Case {number}")).unwrap();
            assert!(case.memory().recall(&RecallQuery::new("invoice")).await.unwrap().is_empty());
            case.memory().remember(NewMemory::new(format!("The invoice is number {number}."))).await.unwrap();
            case.agent_on(echo()).build().unwrap().run("Which invoice?").await.unwrap();
        }
    }
    let test = TestSetup::new(folder.path(), CassetteMode::Replay).unwrap();
    assert!(test.agent_without_memory().unwrap().build().unwrap().memory().is_none());
}
