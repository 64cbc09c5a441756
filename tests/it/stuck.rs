//! Whatever is in a history, the next prompt gets an answer.

use futures::StreamExt;
use grump::memory::InMemorySessions;
use grump::*;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::strict::Block;
use crate::strict::picky::{Limits, Picky};
use crate::support::{Echo, Protocol, Shaped, Turn, echoing, results};

const NO_PICTURES: [&str; 4] = [
    "This model does not support image input.",
    "Invalid content type. image_url is only supported by certain models.",
    "Failed to deserialize the JSON body: messages[2]: unknown variant `image_url`, expected `text`",
    "Bad request.",
];
const MANY_PICTURES: &str = "At least one of the image dimensions exceed max allowed size for many-image requests";
const TOO_LARGE: [(u16, &str); 7] = [
    (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 31538."),
    (400, "too many total text bytes: 9437184 > 9000000"),
    (413, "Request Entity Too Large"),
    (400, "Request payload size exceeds the limit: 30000 bytes."),
    (400, "Input is too long for requested model."),
    (400, "The input (26533 tokens) is longer than the model's context length (16000 tokens)."),
    (422, "Input validation error: `inputs` must have less than 4096 tokens."),
];
const MOST_BYTES: usize = 30_000;

/// A GIF, made larger by `padding` bytes.
fn picture(padding: usize) -> Image {
    let gif =
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    Image::from_bytes(&[&gif[..], &vec![0; padding], b"\0;"].concat()).unwrap()
}

fn agent(protocol: Protocol, picky: &Picky, store: &InMemorySessions) -> AgentBuilder<impl Provider + use<>> {
    let size = |args: Echo| args.text.parse::<usize>().unwrap();
    let look = tool("look", "Looks.", move |args, _| {
        let padding = size(args);
        async move { Ok(ToolOutput::from(format!("Seen, {padding}.")).with_image(picture(padding))) }
    });
    let dump = tool("dump", "Talks.", move |args, _| std::future::ready(Ok("word ".repeat(size(args) / 5))));
    let provider = protocol.builder(&picky.server).max_retries(0).build().unwrap();
    echoing(provider).tool(look.read_only()).tool(dump.read_only()).sessions(store.clone())
}

fn calling(tool: &str, size: usize) -> Turn {
    Turn::text("").call(tool, &json!({"text": size.to_string()}).to_string())
}

async fn warnings(run: Run) -> (Vec<String>, RunReport) {
    let mut events = run.stream();
    let warning = |event| async { if let Event::Warning { message, .. } = event { Some(message) } else { None } };
    let warnings = events.by_ref().filter_map(warning).collect().await;
    (warnings, events.finish().await.unwrap_or_else(|error| *error.report))
}

fn stored_pictures(session: &Session) -> usize {
    let count = |part: &Part| match &part.content {
        Content::Image(_) => 1,
        Content::ToolResult(result) => result.images.len(),
        _ => 0,
    };
    session.messages.iter().flat_map(|message| &message.parts).map(count).sum()
}

#[derive(Clone, Debug)]
enum Said {
    Words(usize),
    Picture(usize),
}

fn any_turn() -> impl Strategy<Value = Turn> {
    prop_oneof![
        (0..40_000_usize).prop_map(|size| calling("look", size / 4 * (size % 2))),
        (0..50_000_usize).prop_map(|size| calling("dump", size).thinking("Hm.")),
        Just(Turn::text("").thinking("Hm, so").cut()),
        Just(Turn::text("").thinking("Nothing to add.")),
        Just(Turn::text("")),
        Just(Turn::text("").call("echo", "{\"text\": \"unfinis").cut()),
        (1..20_000_usize).prop_map(|size| Turn::text(&"so ".repeat(size))),
    ]
}

fn any_limits() -> impl Strategy<Value = Limits> {
    let pictures = prop_oneof![select(NO_PICTURES.to_vec()).prop_map(|words| (0, words)), Just((2, MANY_PICTURES))];
    let size = select(TOO_LARGE.to_vec()).prop_map(|(status, words)| (MOST_BYTES, status, words));
    (prop::option::of(pictures), prop::option::weighted(0.8, size)).prop_map(|(pictures, size)| Limits {
        pictures,
        size,
        ..Limits::default()
    })
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_is_in_a_history_the_next_prompt_gets_an_answer(
        protocol in select(Protocol::ALL.to_vec()),
        limits in any_limits(),
        prompts in prop::collection::vec(prop_oneof![(1..20_000_usize).prop_map(Said::Words), (0..40_000_usize).prop_map(Said::Picture)], 1..4),
        script in prop::collection::vec(any_turn(), 0..8),
    ) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let (picky, store) = (Picky::start(protocol, limits, script).await, InMemorySessions::new());
            let (agent, sessions) = (agent(protocol, &picky, &store).build().unwrap(), Sessions::new(store.clone()));
            for prompt in prompts {
                let prompt = match prompt {
                    Said::Words(count) => Message::user("say ".repeat(count)),
                    Said::Picture(padding) => Message::user("Look.").with(picture(padding)),
                };
                let _ = agent.run(prompt).session("s").await;
            }
            picky.log.lock().unwrap().script.clear();
            let before = sessions.get("s").await.unwrap().messages;
            assert_eq!(agent.run("Hello?").session("s").await.unwrap().text, "Hello.");
            assert!(sessions.get("s").await.unwrap().messages.starts_with(&before));

            let refused = picky.log.lock().unwrap().refused;
            assert_eq!(agent.run("Hello?").session("s").await.unwrap().text, "Hello.");
            let log = picky.log.lock().unwrap();
            assert_eq!((log.refused, &log.faults), (refused, &Vec::new()), "the repair was not remembered");
        });
    }
}

#[tokio::test]
async fn a_text_only_model_costs_one_failed_call_and_one_warning() {
    for protocol in Protocol::ALL {
        let limits = Limits { pictures: Some((0, NO_PICTURES[0])), ..Limits::default() };
        let (picky, store) =
            (Picky::start(protocol, limits, (1..4).map(|size| calling("look", size))).await, InMemorySessions::new());
        let (told, report) = warnings(agent(protocol, &picky, &store).build().unwrap().run("Go.").session("s")).await;
        assert_eq!((report.outcome, told.len(), picky.log.lock().unwrap().refused), (Outcome::Completed, 1, 1));
        assert!(told[0].contains("a picture is left out") && told[0].contains(NO_PICTURES[0]), "{told:?}");
        assert!(picky.log.lock().unwrap().accepted[1].results()[0].contains("You cannot see it."));
        assert_eq!(stored_pictures(&Sessions::new(store).get("s").await.unwrap()), 3);
    }
}

#[tokio::test]
async fn a_limit_on_pictures_in_any_words_costs_two_failed_calls_at_most() {
    for limit in [(1, "At most 1 image(s) may be provided in one request."), (0, "content must be a string")] {
        let limits = Limits { pictures: Some(limit), ..Limits::default() };
        let picky = Picky::start(Protocol::Chat, limits, (0..12).map(|size| calling("look", size))).await;
        let agent = agent(Protocol::Chat, &picky, &InMemorySessions::new()).build().unwrap();
        assert_eq!(agent.run("Go.").await.unwrap().text, "Hello.");
        assert_eq!(picky.log.lock().unwrap().refused, 2);
    }
}

#[tokio::test]
async fn one_picture_that_the_server_cannot_read_does_not_cost_the_others() {
    for (status, words) in
        [(500, "image: unknown format"), (400, "Unsupported image type: image/gif"), (400, "Provider returned error")]
    {
        let limits = Limits { bad_picture: Some((picture(7).base64().into(), status, words)), ..Limits::default() };
        let picky = Picky::start(Protocol::Chat, limits, (0..9).map(|size| calling("look", size))).await;
        let agent = agent(Protocol::Chat, &picky, &InMemorySessions::new()).context_window(1_000_000);
        assert_eq!(agent.build().unwrap().run("Go.").await.unwrap().text, "Hello.");
        let log = picky.log.lock().unwrap();
        assert_eq!(log.accepted[9].blocks().filter(|block| matches!(block, Block::Image(_))).count(), 8, "{words}");
    }
}

#[tokio::test]
async fn a_server_that_has_learnt_to_see_gets_the_next_runs_pictures() {
    let (limits, store) =
        (Limits { pictures: Some((0, NO_PICTURES[0])), ..Limits::default() }, InMemorySessions::new());
    for (limits, shown) in [(limits, 0), (Limits::default(), 1)] {
        let picky = Picky::start(Protocol::Chat, limits, []).await;
        let agent = agent(Protocol::Chat, &picky, &store).build().unwrap();
        agent.run(Message::user("Look.").with(picture(0))).session("s").await.unwrap();
        let log = picky.log.lock().unwrap();
        assert_eq!(log.accepted[0].blocks().filter(|block| matches!(block, Block::Image(_))).count(), shown);
    }
}

#[tokio::test]
async fn past_20_pictures_the_oldest_go() {
    let limits = Limits { pictures: Some((20, MANY_PICTURES)), ..Limits::default() };
    let picky = Picky::start(Protocol::Anthropic, limits, (0..24).map(|size| calling("look", size))).await;
    let agent = agent(Protocol::Anthropic, &picky, &InMemorySessions::new()).context_window(1_000_000);
    assert_eq!(agent.build().unwrap().run("Go.").await.unwrap().text, "Hello.");
    let log = picky.log.lock().unwrap();
    let shown: Vec<_> = log.accepted[24].blocks().filter(|block| matches!(block, Block::Image(_))).collect();
    assert_eq!((log.refused, shown.len(), shown[12]), (1, 13, &Block::Image(picture(23).base64().into())));
}

#[tokio::test]
async fn a_refusal_that_no_repair_cures_takes_nothing_away() {
    let limits = Limits { schema: Some(("text", "temperature: range: 0..1")), ..Limits::default() };
    let (picky, store) = (Picky::start(Protocol::Chat, limits, []).await, InMemorySessions::new());
    let run = agent(Protocol::Chat, &picky, &store).build().unwrap().run(Message::user("Look.").with(picture(0)));
    assert!(run.session("s").await.unwrap_err().to_string().contains("temperature"));

    let mended = Picky::start(Protocol::Chat, Limits::default(), []).await;
    agent(Protocol::Chat, &mended, &store).build().unwrap().resume("s").await.unwrap();
    assert!(mended.log.lock().unwrap().accepted[0].blocks().any(|block| matches!(block, Block::Image(_))));
}

#[tokio::test]
async fn a_prompt_that_was_refused_for_its_size_is_not_paid_for_later() {
    let limits = Limits { size: Some((MOST_BYTES, 400, "prompt is too long")), ..Limits::default() };
    let picky = Picky::start(Protocol::Anthropic, limits, []).await;
    let agent = agent(Protocol::Anthropic, &picky, &InMemorySessions::new()).build().unwrap();
    agent.run("a line of the log\n".repeat(100_000)).session("s").await.unwrap_err();
    assert_eq!(agent.run("Hello?").session("s").await.unwrap().text, "Hello.");
    assert!(picky.log.lock().unwrap().paid < 6000, "{}", picky.log.lock().unwrap().paid);
}

fn remote(properties: Value) -> Shaped {
    Shaped(ToolSpec::new("remote", "Searches.", json!({"type": "object", "properties": properties})))
}

#[tokio::test]
async fn names_that_claude_refuses_go_out_as_aliases_and_come_back_as_themselves() {
    let inner =
        json!({"type": "object", "properties": {"page[size]": {"type": "integer"}}, "required": ["page[size]"]});
    let tool = remote(json!({"$filter": {"type": "string"}, "_filter": {"type": "string"}, "paging": inner}));
    let probe = Picky::start(Protocol::Anthropic, Limits::default(), []).await;
    let agent = agent(Protocol::Anthropic, &probe, &InMemorySessions::new()).tool(tool).build().unwrap();
    agent.run("Go.").await.unwrap();
    let schema = probe.log.lock().unwrap().accepted[0].tools[3].schema.clone();
    let fields = schema["properties"].as_object().unwrap();
    let (alias, _) = fields.iter().find(|(_, field)| field["description"] == "Stands for `$filter`.").unwrap();
    assert_eq!(fields["paging"]["required"], json!(["page_size_"]));

    let written = json!({alias: "a", "_filter": "b", "paging": {"page_size_": 5}});
    probe.log.lock().unwrap().script.push_back(Turn::text("").call("remote", &written.to_string()));
    let report = agent.run("Go.").await.unwrap();
    let given: Value = serde_json::from_str(&results(&report)[0].text).unwrap();
    assert_eq!(given, json!({"$filter": "a", "_filter": "b", "paging": {"page[size]": 5}}));
    let log = probe.log.lock().unwrap();
    assert!(
        log.accepted[2].blocks().any(|block| matches!(block, Block::Call { arguments, .. } if *arguments == written))
    );
}

#[tokio::test]
async fn a_schema_that_is_refused_is_made_plain_or_its_tool_is_left_out() {
    for (forbidden, words, change, tools) in [
        ("pattern", "Invalid JSON schema: regex lookaround is not supported.", "sent as descriptions", 4),
        ("pattern", "Request contains an invalid argument.", "sent as descriptions", 4),
        ("pattern", "Invalid schema for function '{}': '(?<=a)' is not a 'regex'.", "sent as descriptions", 4),
        ("pattern", "JSON schema conversion failed: Pattern must start with '^'", "sent as descriptions", 4),
        ("odd", "Invalid schema for function '{}': no.", "the tool remote is left out", 3),
        ("odd", "tools.3.custom.input_schema: JSON schema is invalid.", "the tool remote is left out", 3),
    ] {
        let limits = Limits { schema: Some((forbidden, words)), ..Limits::default() };
        let picky = Picky::start(Protocol::Chat, limits, [Turn::echoes([1]), Turn::echoes([2])]).await;
        let tool = remote(json!({"odd": {"type": "string", "pattern": "(?<=a)"}}));
        let (told, report) =
            warnings(agent(Protocol::Chat, &picky, &InMemorySessions::new()).tool(tool).build().unwrap().run("Go."))
                .await;
        assert!(report.outcome == Outcome::Completed && told.len() == 1 && told[0].contains(change), "{told:?}");
        let log = picky.log.lock().unwrap();
        assert_eq!((log.accepted[2].tools.len(), log.refused), (tools, 5 - tools));
        assert!(tools == 3 || log.accepted[2].tools[3].schema.to_string().contains("(?<=a)"));
    }
}

#[tokio::test]
async fn a_tool_that_the_server_does_not_name_is_found() {
    let words = "The specified schema produces a constraint that has too many states for serving.";
    let picky = Picky::start(Protocol::Chat, Limits { schema: Some(("odd", words)), ..Limits::default() }, []).await;
    let agent = agent(Protocol::Chat, &picky, &InMemorySessions::new()).tool(remote(json!({"odd": {}})));
    let (told, report) = warnings(agent.build().unwrap().run("Go.")).await;
    assert!(report.outcome == Outcome::Completed && told[0].contains("the tool remote is left out"), "{told:?}");
    assert_eq!(picky.log.lock().unwrap().accepted[0].tools.len(), 3);
}
