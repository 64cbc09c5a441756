//! The same agent on every protocol, streamed and whole, against the strict server.

use std::collections::HashSet;

use grump::memory::SqliteSessions;
use grump::{
    CancelToken, Image, Message, Outcome, Role, ToolCall, ToolChoice, ToolError, ToolOutput, ToolResult, ToolSpec,
    Usage, tool,
};
use serde_json::{Value, json};

use crate::strict::{Block, Strict, setups};
use crate::support::{Echo, Protocol, Shaped, Turn, echoing, results};

fn done() -> Turn {
    Turn::text("Done.")
}

fn png(width: u8) -> Image {
    let bytes =
        [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0"[..], &[width], b"\0\0\0\x01\x08\0\0\0\0crc.\0\0\0\0IEND\xaeB`\x82"];
    Image::from_bytes(&bytes.concat()).unwrap()
}

#[tokio::test]
async fn parallel_calls_go_back_in_one_message_and_each_result_reaches_its_call() {
    for setup in setups() {
        let strict =
            Strict::start(setup, [Turn { text: "All three.".into(), ..Turn::echoes(["a", "b", "c"]) }, done()]).await;
        let report = echoing(strict.provider()).build().unwrap().run("Go.").await.unwrap();
        assert_eq!(
            (report.outcome, report.text.as_str(), report.usage),
            (Outcome::Completed, "Done.", Usage::new(20, 10))
        );
        let seen = strict.last();
        assert_eq!((seen.system.as_str(), seen.messages.len(), seen.results()), ("Be brief.", 3, vec!["a", "b", "c"]));
        assert_eq!(seen.messages[1].blocks[0], Block::Text("All three.".into()));
        assert_echoes_match(&strict);
    }
}

fn assert_echoes_match(strict: &Strict) {
    let seen = strict.last();
    let calls = seen.blocks().filter_map(|block| match block {
        Block::Call { id, arguments, .. } => Some((id.as_str(), arguments["text"].as_str().unwrap())),
        _ => None,
    });
    let results = seen.blocks().filter_map(|block| match block {
        Block::Result { id, text, .. } => Some((id.as_str(), text.as_str())),
        _ => None,
    });
    assert_eq!(calls.collect::<Vec<_>>(), results.collect::<Vec<_>>());
}

#[tokio::test]
async fn signed_reasoning_goes_back_intact_after_a_save_and_reload() {
    for setup in setups() {
        let script = [
            Turn::echoes([1, 2]).thinking("Two at once. "),
            Turn::echoes([3]).thinking(""),
            done().thinking("Enough."),
            done(),
        ];
        let strict = Strict::start(setup, script).await;
        let folder = tempfile::tempdir().unwrap();
        for prompt in ["Go.", "Again."] {
            let sessions = SqliteSessions::open(folder.path().join("sessions")).await.unwrap();
            let agent = echoing(strict.provider()).sessions(sessions).build().unwrap();
            let report = agent.run(prompt).session("s").await.unwrap();
            assert_eq!((report.text.as_str(), report.messages[1].reasoning().as_str()), ("Done.", "Two at once. "));
        }
        assert_eq!(strict.signatures().len(), 3);
        assert_eq!(strict.last().signatures(), strict.signatures());
        assert_cache_held(&strict);
    }
}

#[tokio::test]
async fn images_arrive_from_messages_and_from_results() {
    for setup in setups() {
        let calls = Turn::text("").call("look", r#"{"text":""}"#).call("echo", r#"{"text":"after"}"#);
        let strict = Strict::start(setup, [calls, done()]).await;
        let look =
            tool("look", "Takes a picture.", |_: Echo, _| async { Ok(ToolOutput::default().with_image(png(2))) });
        let agent = echoing(strict.provider()).tool(look.read_only()).build().unwrap();
        agent.run(Message::new(Role::User, [png(1)])).await.unwrap();
        let images: Vec<_> = strict.last().blocks().filter(|block| matches!(block, Block::Image(_))).cloned().collect();
        assert_eq!(images, [1, 2].map(|width| Block::Image(png(width).base64().into())));
    }
}

#[tokio::test]
async fn a_tool_choice_holds_for_the_first_step() {
    let choices = [
        (ToolChoice::Auto, "auto"),
        (ToolChoice::None, "none"),
        (ToolChoice::Required, "required"),
        (ToolChoice::Named("echo".into()), "echo"),
    ];
    for setup in setups() {
        for (choice, word) in choices.clone() {
            let calls = (choice != ToolChoice::None).then(|| Turn::echoes([1]));
            let wanted: Vec<_> = [word].into_iter().chain(calls.as_ref().map(|_| "auto")).collect();
            let strict = Strict::start(setup, calls.into_iter().chain([done()])).await;
            echoing(strict.provider()).build().unwrap().run("Go.").tool_choice(choice).await.unwrap();
            assert_eq!(strict.seen().into_iter().map(|seen| seen.choice).collect::<Vec<_>>(), wanted);
        }
    }
}

#[tokio::test]
async fn a_typed_answer_follows_a_tool_round_and_a_wrong_try() {
    #[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
    struct Forecast {
        celsius: i32,
        warning: Option<String>,
    }
    for setup in setups() {
        let script = [Turn::echoes([7]), Turn::text(r#"{"celsius":"warm"}"#), Turn::text(r#"{"celsius": 7}"#)];
        let strict = Strict::start(setup, script).await;
        let (forecast, report) =
            echoing(strict.provider()).build().unwrap().run("Go.").typed::<Forecast>().await.unwrap();
        assert_eq!((forecast, report.steps), (Forecast { celsius: 7, warning: None }, 3));
        for seen in strict.seen() {
            let is_enforced = seen.output_schema.is_some_and(|schema| schema["properties"]["celsius"].is_object());
            let may_only_ask = matches!(setup.0, Protocol::Chat | Protocol::Bedrock | Protocol::VertexClaude);
            assert!(is_enforced || may_only_ask && seen.system.contains("celsius"));
        }
    }
}

async fn assert_blanks_are_harmless(thought: Option<&str>) {
    for setup in setups() {
        for text in ["", " \n"] {
            let calls = Turn { text: "\n\n".into(), ..Turn::echoes(["", " "]) };
            let blank = Turn { thought: thought.map(Into::into), ..Turn::text(text) };
            let strict = Strict::start(setup, [calls, blank, done(), Turn::echoes([1]), done()]).await;
            let agent = echoing(strict.provider()).system(" ").build().unwrap();
            let first = agent.run("Go.").await.unwrap();
            assert_eq!(agent.run("Well?").history(first.messages).await.unwrap().text, "Done.");
            assert_eq!(strict.last().results().len(), 3);
        }
    }
}

#[tokio::test]
async fn blank_replies_and_results_do_not_spoil_the_history() {
    assert_blanks_are_harmless(None).await;
}

#[tokio::test]
async fn a_blank_reply_after_reasoning_does_not_spoil_the_history() {
    assert_blanks_are_harmless(Some("Hm.")).await;
}

#[tokio::test]
async fn a_session_goes_on_after_broken_and_cut_calls() {
    let broken = Turn::text("").call("echo", r#"{"text": not json}"#);
    let cut = Turn::text("").call("echo", r#"{"text":"the first half"#).cut();
    for setup in setups() {
        for bad in [broken.clone(), cut.clone(), cut.clone().thinking("A long one.")] {
            let strict = Strict::start(setup, [bad, done(), done()]).await;
            let agent = echoing(strict.provider()).build().unwrap();
            let first = agent.run("Go.").await.unwrap();
            let report = agent.run("Go on.").history(first.messages).await.unwrap();
            assert_eq!(report.text, "Done.");
            let errors: Vec<_> = results(&report).iter().map(|result| result.is_error).collect();
            // Gemini never hands over such a call.
            assert_eq!(errors, if setup.0.spoken() == Protocol::Gemini { vec![] } else { vec![true] });
        }
    }
}

#[tokio::test]
async fn awkward_schemas_are_accepted_and_keep_their_fields() {
    let object = |field: Value| json!({"type": "object", "properties": {"const": field}});
    let node = object(json!({"type": "array", "items": {"$ref": "#/$defs/Node"}}));
    let schemas = [
        json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "$ref": "#/$defs/Node", "$defs": {"Node": node}}),
        object(json!({"$ref": "#"})),
        object(json!({"$ref": "#/$defs/Gone"})),
        object(json!({"type": ["string", "null"], "examples": ["a"]})),
        object(json!({"type": ["array", "null"]})),
        object(json!({"anyOf": [{"const": 1}, {"type": "number", "exclusiveMinimum": 1}, {"type": "array"}]})),
        json!({"oneOf": [object(json!({"const": "a"})), object(json!({"const": "b"}))]}),
    ];
    for setup in setups() {
        let strict = Strict::start(setup, [Turn::text("").call("t0", r#"{"const":[{"const":[]}]}"#), done()]).await;
        let specs =
            schemas.iter().enumerate().map(|(n, schema)| ToolSpec::new(format!("t{n}"), "Odd.", schema.clone()));
        let agent = grump::Agent::builder(strict.provider()).tools(specs.map(Shaped)).build().unwrap();
        agent.run("Go.").await.unwrap();
        let seen = strict.last();
        assert_eq!((seen.tools.len(), seen.results()), (schemas.len(), vec![r#"{"const":[{"const":[]}]}"#]));
        assert!(seen.tools.iter().all(|tool| tool.schema["properties"]["const"].is_object()), "{:?}", seen.tools);
    }
}

#[tokio::test]
async fn missing_and_repeated_ids_become_unique_and_are_the_same_on_replay() {
    for setup in setups() {
        for id in ["", "same"] {
            let mut replays = Vec::new();
            for _ in 0..2 {
                let script = [Turn::echoes([1, 2]).ids(&[id, id]), Turn::echoes([3]).ids(&[id]), done()];
                let strict = Strict::start(setup, script).await;
                let report = echoing(strict.provider()).build().unwrap().run("Go.").await.unwrap();
                let ids: HashSet<_> = results(&report).iter().map(|result| result.call_id.as_str()).collect();
                assert_eq!((ids.len(), ids.contains(id)), (3, !id.is_empty()));
                assert_eq!(strict.last().results(), ["1", "2", "3"]);
                assert_echoes_match(&strict);
                replays.push(strict.server.received().pop().unwrap().body);
            }
            assert_eq!(replays[0], replays[1]);
        }
    }
}

/// Each request starts with all of the one before, and reads all of that from the cache.
fn assert_cache_held(strict: &Strict) {
    for (number, pair) in strict.seen().windows(2).enumerate() {
        assert!(pair[1].prefix.starts_with(&pair[0].prefix), "request {number} was rewritten");
        assert_eq!(pair[1].cached, pair[0].prefix.len(), "the cache of request {number} was missed");
    }
}

#[tokio::test]
async fn the_cache_holds_through_long_and_wide_rounds() {
    for setup in setups() {
        let long = (0..12).map(|step| Turn::echoes([step]).thinking("Next."));
        let script =
            long.chain([Turn::echoes(100..130), Turn::echoes(200..225), done(), Turn::echoes(300..325), done()]);
        let strict = Strict::start(setup, script).await;
        let agent = echoing(strict.provider()).system("Be kind.").system("Be right.").build().unwrap();
        let first = agent.run("Go.").await.unwrap();
        agent.run("More.").history(first.messages).await.unwrap();
        assert_eq!(strict.seen().len(), 17);
        assert_cache_held(&strict);
    }
}

#[tokio::test]
async fn a_session_goes_on_after_a_cancel_in_mid_round() {
    for setup in setups() {
        let calls = Turn::echoes(["before"]).call("hang", r#"{"text":""}"#).call("echo", r#"{"text":"after"}"#);
        let strict = Strict::start(setup, [calls.thinking("Three."), done()]).await;
        let token = CancelToken::new();
        let trigger = token.clone();
        let hang = tool("hang", "Never ends.", move |_: Echo, _| {
            trigger.cancel();
            std::future::pending::<Result<(), ToolError>>()
        });
        let agent = echoing(strict.provider()).tool(hang).approver(grump::AllowAll).build().unwrap();
        let first = agent.run("Go.").cancel_on(&token).await.unwrap();
        assert_eq!(first.outcome, Outcome::Cancelled);
        assert_eq!(agent.run("Never mind.").history(first.messages).await.unwrap().text, "Done.");
        let seen = strict.last();
        let [before, during, after] = seen.results()[..] else { panic!("{seen:?}") };
        assert!(before == "before" && during.contains("may have had effects") && after.contains("Not started"));
    }
}

#[tokio::test]
async fn a_session_moves_to_any_other_provider_and_back() {
    let pairs = setups().flat_map(|from| setups().filter(move |to| to.1 == from.1).map(move |to| (from, to)));
    for (from, to) in pairs.filter(|(from, to)| from != to) {
        let round = |words: [u8; 2], thought| [Turn::echoes(words).thinking(thought), done().thinking(thought)];
        let home = Strict::start(from, round([1, 2], "At home.").into_iter().chain([done()])).await;
        let away = Strict::start(to, round([3, 4], "Abroad.")).await;
        let [at_home, abroad] = [&home, &away].map(|strict| echoing(strict.provider()).build().unwrap());

        let first = at_home.run("Go.").await.unwrap();
        let second = abroad.run("Go on.").history(first.messages.clone()).await.unwrap();
        assert!(second.messages.starts_with(&first.messages), "the stored history is untouched");
        at_home.run("And back.").history(second.messages).await.unwrap();

        assert_eq!(home.last().signatures(), home.signatures());
        for (strict, foreign_thought) in [(&home, "Abroad"), (&away, "At home")] {
            assert_eq!(strict.last().results(), ["1", "2", "3", "4"]);
            assert!(!strict.server.received().pop().unwrap().body.to_string().contains(foreign_thought));
            assert_echoes_match(strict);
        }
    }
}

#[tokio::test]
async fn one_stored_session_moves_from_anthropic_to_bedrock_to_vertex() {
    let sessions = grump::memory::InMemorySessions::new();
    let route = [Protocol::Anthropic, Protocol::Bedrock, Protocol::VertexClaude, Protocol::VertexGemini];
    for (protocol, step) in route.into_iter().zip(1..) {
        let strict = Strict::start((protocol, true), [Turn::echoes([step]).thinking("Next."), done()]).await;
        let agent = echoing(strict.provider()).sessions(sessions.clone()).build().unwrap();
        assert_eq!(agent.run("Go on.").session("s").await.unwrap().text, "Done.");
        assert_eq!(strict.last().results(), Vec::from_iter((1..=step).map(|step| step.to_string())));
        assert_eq!(strict.last().signatures(), strict.signatures());
    }
}

#[tokio::test]
async fn foreign_ids_of_any_shape_are_mapped_on_call_and_result() {
    let long = "x".repeat(80);
    let ids = ["fn.read:3", "fn_read_3", "fn:read.3", "é", &long, &format!("{long}y")];
    let calls = ids.map(|id| ToolCall::new(id, "echo", json!({"text": id}).to_string()));
    let answers = calls.iter().rev().map(|call| ToolResult::success(call, call.id.as_str()));
    let history =
        [Message::user("Go."), Message::new(Role::Assistant, calls.clone()), Message::new(Role::User, answers)];
    for setup in setups() {
        let strict = Strict::start(setup, [done()]).await;
        echoing(strict.provider()).build().unwrap().run("Go on.").history(history.clone()).await.unwrap();
        assert_eq!(strict.last().results(), ids);
        assert_echoes_match(&strict);
    }
}
