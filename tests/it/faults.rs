//! Faulty servers and models, on every protocol. Each run recovers or ends in a named outcome.

use std::time::Duration;

use grump::{AgentError, Outcome, ProviderErrorKind, RunError, RunReport};

use crate::strict::{Strict, setups};
use crate::support::{Ending, Protocol, Reply, Server, Turn, echoing, results};

const BAD_GATEWAY: &str = "<html><head><title>502 Bad Gateway</title></head><body><h1>Oh</h1></body></html>";

async fn run(protocol: Protocol, server: &Server) -> Result<RunReport, RunError> {
    let provider = protocol.builder(server).max_retries(1).idle_timeout(Duration::from_secs(1));
    echoing(provider.build().unwrap()).build().unwrap().run("Go.").await
}

async fn run_script(setup: (Protocol, bool), script: impl IntoIterator<Item = Turn>) -> (RunReport, Strict) {
    let strict = Strict::start(setup, script).await;
    (echoing(strict.provider()).build().unwrap().run("Go.").await.unwrap(), strict)
}

fn kind(error: &RunError) -> ProviderErrorKind {
    let AgentError::Provider(cause) = &error.cause else { panic!("{error}") };
    cause.kind()
}

fn server_faults() -> impl Iterator<Item = (Protocol, Reply, ProviderErrorKind)> {
    use ProviderErrorKind::{InvalidResponse, Network, Overloaded, RateLimit, Server, Timeout};
    Protocol::ALL.into_iter().flat_map(|protocol| {
        let partial = protocol.opening("The answer is ", &[]);
        [
            (protocol.error(429, "Slow down").header("retry-after", "1"), RateLimit),
            (protocol.error(529, "Overloaded"), Overloaded),
            (Reply::status(502, BAD_GATEWAY), Server),
            (Reply::ok(partial.clone()).ending(Ending::Cut), Network),
            (Reply::ok(partial.clone()), InvalidResponse),
            (Reply::ok(protocol.opening("", &[("echo", r#"{"text":"a"}"#)])), InvalidResponse),
            (Reply::ok(partial.clone() + &protocol.overload_event()), Overloaded),
            (Reply::ok(partial).ending(Ending::Stall), Timeout),
        ]
        .map(|(reply, kind)| (protocol, reply, kind))
    })
}

#[tokio::test]
async fn a_passing_server_fault_is_survived() {
    let runs = server_faults().map(async |(protocol, fault, kind)| {
        let server = Server::replying([fault, Reply::ok(protocol.stream("done", &[]))]).await;
        let report = run(protocol, &server).await.unwrap();
        let end = (report.outcome, report.text.as_str(), report.messages.len());
        assert_eq!(end, (Outcome::Completed, "done", 2), "{protocol:?} {kind:?}");
        let sent = server.received();
        assert_eq!(sent[0].body, sent[1].body);
    });
    futures::future::join_all(runs).await;
}

#[tokio::test]
async fn a_lasting_server_fault_fails_by_name_and_stores_nothing() {
    let runs = server_faults().map(async |(protocol, fault, wanted)| {
        let server = Server::start(move |_| fault.clone()).await;
        let error = run(protocol, &server).await.unwrap_err();
        assert_eq!((kind(&error), server.received().len()), (wanted, 2), "{protocol:?}: {error}");
        assert_eq!(
            (error.report.outcome, error.report.text.as_str(), error.report.messages.len()),
            (Outcome::Failed, "", 1)
        );
        assert!(!error.to_string().contains('<'), "{error}");
    });
    futures::future::join_all(runs).await;
}

#[tokio::test]
async fn a_failure_after_good_rounds_keeps_them() {
    for protocol in Protocol::ALL {
        let mut rounds = ["a", "b"].into_iter().map(move |text| protocol.reply(&Turn::echoes([text]), true));
        let server = Server::start(move |_| rounds.next().unwrap_or(protocol.error(500, "Internal error"))).await;
        let error = run(protocol, &server).await.unwrap_err();
        assert_eq!((kind(&error), error.report.steps), (ProviderErrorKind::Server, 2), "{protocol:?}");
        assert_eq!(results(&error.report).iter().map(|result| &result.text).collect::<Vec<_>>(), ["a", "b"]);
    }
}

#[tokio::test]
async fn the_model_is_told_of_its_bad_call_and_goes_on() {
    let call = |name, arguments| Turn::text("").call(name, arguments);
    for setup in setups() {
        let mut cases =
            vec![(call("no_such_tool", r#"{"text":"a"}"#), "no_such_tool"), (call("echo", r#"{"text":7}"#), "text")];
        if setup.0.spoken() != Protocol::Gemini {
            cases.push((call("echo", r#"{"text":"the first half of a sent"#).cut(), "limit"));
        }
        // Elsewhere arguments come as an object, so they cannot be broken.
        if matches!(
            (setup.0.spoken(), setup.1),
            (Protocol::Chat | Protocol::Responses, _) | (Protocol::Anthropic | Protocol::Bedrock, true)
        ) {
            cases.push((call("echo", r#"{"text": not json}"#), "JSON"));
        }
        for (bad, told) in cases {
            let (report, strict) = run_script(setup, [bad, Turn::text("done")]).await;
            assert_eq!((report.outcome, report.text.as_str()), (Outcome::Completed, "done"));
            assert!(
                results(&report)[0].is_error && strict.last().results()[0].contains(told),
                "{:?}",
                results(&report)
            );
        }
    }
}

#[tokio::test]
async fn a_malformed_gemini_call_is_a_failure_and_never_an_empty_answer() {
    for is_streamed in [true, false] {
        let reply = Protocol::Gemini.reply(&Turn::text("").call("echo", "{not json}"), is_streamed);
        let server = Server::start(move |_| reply.clone()).await;
        let error = run(Protocol::Gemini, &server).await.unwrap_err();
        assert!(error.to_string().contains("MALFORMED_FUNCTION_CALL"), "{error}");
        assert_eq!((kind(&error), server.received().len()), (ProviderErrorKind::InvalidResponse, 2));
    }
}

#[tokio::test]
async fn a_model_that_repeats_one_call_forever_is_stopped() {
    for setup in setups() {
        let (report, _strict) = run_script(setup, vec![Turn::echoes(["again"]); 20]).await;
        assert_eq!(report.outcome, Outcome::Looping);
    }
}

#[tokio::test]
async fn a_cut_answer_is_named_as_one() {
    for setup in setups() {
        let (report, _strict) = run_script(setup, [Turn::text("The answer is ").cut()]).await;
        assert_eq!((report.outcome, report.text.as_str()), (Outcome::OutputLimit, "The answer is "));
    }
    let cut_call = Turn::text("").call("echo", r#"{"text":"the first"#).cut();
    assert_eq!(run_script((Protocol::Gemini, true), [cut_call]).await.0.outcome, Outcome::OutputLimit);
}
