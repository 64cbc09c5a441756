//! Reading event streams, in every protocol.

use std::time::Duration;

use futures::StreamExt;
use grump::{Agent, Event, Outcome, ProviderErrorKind, Request, StopReason, StreamEvent, Usage};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{Ending, Protocol, Reply, Server, events, read};

const CALL: [(&str, &str); 1] = [("price", r#"{"of":"thé 🍵"}"#)];

#[tokio::test]
async fn a_stream_split_at_every_byte_gives_the_same_events() {
    for protocol in Protocol::ALL {
        let body = format!("\u{feff}{}", protocol.stream("€5 for 二", &CALL).replace('\n', "\r\n"));
        // Each is read a byte at a time. They share the code that finds events, so one is also cut in two at each byte.
        let cuts = if protocol == Protocol::Anthropic { body.len() } else { 1 };
        let splits = (0..cuts).map(|offset| Reply::ok(body.clone()).split_at([offset]));
        let server = Server::replying(splits.chain([Reply::ok(body.clone()).split_at(0..body.len())])).await;
        let provider = protocol.builder(&server).max_retries(0).build().unwrap();

        let whole = events(&provider).await;
        assert_eq!(whole[0], Ok(StreamEvent::Text("€5 ".into())));
        let Some(Ok(StreamEvent::Done(response))) = whole.last() else { panic!("{whole:?}") };
        assert_eq!(response.message.text(), "€5 for 二");
        assert_eq!(response.message.tool_calls().next().unwrap().arguments, CALL[0].1);
        assert_eq!((response.stop, response.usage), (StopReason::ToolCalls, Usage::new(10, 5)));
        for offset in 1..=cuts {
            assert_eq!(events(&provider).await, whole, "{protocol:?} split at {offset}");
        }
        assert_eq!(server.connections(), 1, "the connection is used again");
    }
}

#[test]
fn any_text_split_anywhere_with_any_line_ending_reads_the_same() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let config = Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let cases = (
        prop::sample::select(Protocol::ALL.to_vec()),
        prop::collection::vec(any::<char>(), 1..40),
        prop::sample::select(vec!["\n", "\r\n", "\r"]),
        prop::collection::vec(any::<prop::sample::Index>(), 0..30),
    );
    let outcome = TestRunner::new(config).run(&cases, |(protocol, text, line_ending, cuts)| {
        let text = String::from_iter(text);
        let body = format!(": hello\n\n{}", protocol.stream(&text, &CALL)).replace('\n', line_ending);
        let offsets: Vec<_> = cuts.iter().map(|cut| cut.index(body.len())).collect();
        let split = runtime.block_on(read(protocol, Reply::ok(body).split_at(offsets))).unwrap();
        prop_assert_eq!(split.message.text(), text.as_str());
        prop_assert_eq!(split, runtime.block_on(read(protocol, Reply::ok(protocol.stream(&text, &CALL)))).unwrap());
        Ok(())
    });
    outcome.unwrap();
}

#[tokio::test]
async fn what_cannot_be_read_is_an_error_and_is_never_skipped() {
    for protocol in Protocol::ALL {
        for garbage in [&b"data: {\"cut\": \n\n"[..], b"data: not json\n\n", b"data: \xff\xfe\n\n"] {
            let body = [protocol.opening("a", &[]).as_bytes(), garbage, protocol.closing("a", &[]).as_bytes()].concat();
            let error = read(protocol, Reply::ok(body)).await.unwrap_err();
            assert_eq!(error.kind(), ProviderErrorKind::InvalidResponse, "{protocol:?}: {error}");
        }
        for body in ["", "{}", "<html>Sign in</html>", "data: [DONE]\n\n"] {
            let error = read(protocol, Reply::ok(body)).await.unwrap_err();
            assert_eq!(error.kind(), ProviderErrorKind::InvalidResponse, "{protocol:?} on {body:?}: {error}");
        }
    }
}

#[tokio::test]
async fn unknown_events_and_a_missing_last_blank_line_are_accepted() {
    for protocol in Protocol::ALL {
        let novelty = "event: novelty\ndata: {\"type\":\"novelty\",\"tier\":7}\n\ndata:\n\n";
        let body = protocol.opening("fine", &[]) + novelty + protocol.closing("fine", &[]).trim_end();
        assert_eq!(read(protocol, Reply::ok(body)).await.unwrap().message.text(), "fine", "{protocol:?}");
    }
}

fn unfinished_replies(protocol: Protocol) -> [(Reply, ProviderErrorKind); 5] {
    let partial = || Reply::ok(protocol.opening("The answer ", &[]));
    let keep_alive = ": busy\n\nevent: ping\ndata: {\"type\":\"ping\"}\n\n";
    [
        (Reply::ok(protocol.opening("The answer ", &[]) + &protocol.overload_event()), ProviderErrorKind::Overloaded),
        (partial(), ProviderErrorKind::InvalidResponse),
        (partial().ending(Ending::Cut), ProviderErrorKind::Network),
        (partial().ending(Ending::Stall), ProviderErrorKind::Timeout),
        (partial().ending(Ending::Repeat(keep_alive.into())), ProviderErrorKind::Timeout),
    ]
}

#[tokio::test]
async fn an_unfinished_stream_is_retried_and_nothing_of_it_is_kept() {
    let cases =
        Protocol::ALL.into_iter().flat_map(|protocol| unfinished_replies(protocol).map(|case| (protocol, case)));
    let runs = cases.map(async |(protocol, (broken, kind))| {
        let server = Server::replying([broken, Reply::ok(protocol.stream("It is 4.", &[]))]).await;
        let provider = protocol.builder(&server).idle_timeout(Duration::from_secs(1));
        let events: Vec<_> =
            Agent::builder(provider.build().unwrap()).build().unwrap().run("2+2?").stream().collect().await;

        let retry =
            events.iter().position(|event| matches!(event, Event::Retry(notice) if notice.error.kind() == kind));
        let (before, after) = events.split_at(retry.unwrap_or_else(|| panic!("{protocol:?} {kind:?}: {events:?}")));
        assert_eq!((shown(before), shown(after)), ("The answer ".into(), "It is 4.".into()));
        let Some(Event::Finished(report)) = events.last() else { panic!() };
        assert_eq!((report.outcome, report.messages.len(), report.text.as_str()), (Outcome::Completed, 2, "It is 4."));
    });
    futures::future::join_all(runs).await;
}

fn shown(events: &[Event]) -> String {
    events
        .iter()
        .filter_map(|event| if let Event::Text { text, .. } = event { Some(text.as_str()) } else { None })
        .collect()
}

#[tokio::test]
async fn an_endless_event_or_reply_is_refused_at_its_limit() {
    for protocol in Protocol::ALL {
        let start = protocol.opening("", &[]);
        let more = protocol.opening(&"x".repeat(900), &[]).replacen(&start, "", 1);
        for (opening, repeated) in [(format!("{start}data: "), "x".repeat(900)), (start.clone(), more)] {
            let server = Server::replying([Reply::ok(opening).ending(Ending::Repeat(repeated))]).await;
            let provider =
                protocol.builder(&server).endpoint(|limits| limits.max_event_bytes(4000).max_reply_bytes(9000));
            let error = provider.build().unwrap().complete(&Request::new("hi")).await.unwrap_err();
            assert_eq!(error.kind(), ProviderErrorKind::TooLarge, "{protocol:?}: {error}");
        }
    }
}
