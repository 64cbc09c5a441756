//! Tools that the provider runs, and the citations that they lead to.

use futures::StreamExt;
use grump::memory::InMemorySessions;
use grump::providers::ProviderBuilder;
use grump::testing::{Cassette, CassetteMode};
use grump::{Agent, Event, ModelInfo, Provider, ProviderTool, Request, RunReport, Sessions};
use serde_json::{Value, json};

use crate::support::{Protocol, Reply, Server, sse};

const URL: &str = "https://example.org/oslo";
const LEAD: &str = "Så: ";
const CLAIM: &str = "it rains.";
/// In each protocol, what must go back to the model as it came.
const SEALED: &str = "sealed-by-the-server";

fn claude(blocks: Vec<(Value, Vec<Value>)>, stop: &str, searches: u32) -> Reply {
    let mut events = vec![json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000}}})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"output_tokens": 0, "server_tool_use": {"web_search_requests": searches}});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    Reply::ok(sse(events))
}

fn claudes_call() -> (Value, Vec<Value>) {
    let piece = |json| json!({"type": "input_json_delta", "partial_json": json});
    let block = json!({"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}});
    (block, vec![piece(r#"{"query":"#), piece(r#""oslo weather"}"#)])
}

fn claudes_answer() -> Vec<(Value, Vec<Value>)> {
    let found = json!([{"type": "web_search_result", "url": URL, "title": "Oslo", "encrypted_content": "x"}]);
    let citation = json!({"type": "web_search_result_location", "url": URL, "title": "Oslo", "cited_text": "Rain.", "encrypted_index": SEALED});
    let deltas =
        vec![json!({"type": "citations_delta", "citation": citation}), json!({"type": "text_delta", "text": CLAIM})];
    vec![
        (json!({"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": found}), vec![]),
        (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": LEAD})]),
        (json!({"type": "text", "text": "", "citations": []}), deltas),
    ]
}

/// One search, and an answer whose claim cites what it found. OpenAI counts characters, and Google bytes.
fn searching(protocol: Protocol) -> Reply {
    let text = format!("{LEAD}{CLAIM}");
    let place = json!({"type": "url_citation", "url": URL, "title": "Oslo", "start_index": 4, "end_index": 13});
    Reply::ok(sse(match protocol {
        Protocol::Anthropic => return claude([vec![claudes_call()], claudes_answer()].concat(), "end_turn", 1),
        Protocol::Chat => {
            let delta = json!({"content": text, "annotations": [{"type": "url_citation", "url_citation": place}]});
            vec![json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]}), json!("[DONE]")]
        }
        Protocol::Gemini => {
            let call = json!({"toolCall": {"id": "s1", "toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["oslo weather"]}}, "thoughtSignature": SEALED});
            let result = json!({"toolResponse": {"id": "s1", "toolType": "GOOGLE_SEARCH_WEB", "response": {}}});
            let grounding = json!({
                "webSearchQueries": ["oslo weather"],
                "groundingChunks": [{"web": {"uri": "https://example.org/uncited"}}, {"web": {"uri": URL, "title": "Oslo"}}],
                "groundingSupports": [{"segment": {"startIndex": 5, "endIndex": 14, "text": CLAIM}, "groundingChunkIndices": [1]}],
            });
            vec![
                json!({"candidates": [{"content": {"parts": [call, result, {"text": LEAD}]}}]}),
                json!({"candidates": [{"content": {"parts": [{"text": CLAIM}]}, "groundingMetadata": grounding, "finishReason": "STOP"}]}),
            ]
        }
        _ => {
            let search = json!({"type": "web_search_call", "id": SEALED, "status": "completed", "action": {"type": "search", "query": "oslo weather"}});
            let content = json!([{"type": "output_text", "text": text, "annotations": [place]}]);
            let message = json!({"type": "message", "id": "msg_1", "role": "assistant", "content": content});
            let thought = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"});
            vec![
                json!({"type": "response.output_item.done", "output_index": 0, "item": thought}),
                json!({"type": "response.output_item.done", "output_index": 1, "item": search}),
                json!({"type": "response.output_item.added", "output_index": 2, "item": {"type": "message", "id": "msg_1"}}),
                json!({"type": "response.output_text.delta", "output_index": 2, "delta": text}),
                json!({"type": "response.output_item.done", "output_index": 2, "item": message}),
                json!({"type": "response.completed", "response": {"status": "completed", "output": [thought, search, message]}}),
            ]
        }
    }))
}

fn searcher<P: Provider + 'static>(model: P, store: &InMemorySessions) -> Agent<P> {
    Agent::builder(model).provider_tool(ProviderTool::WebSearch).sessions(store.clone()).build().unwrap()
}

/// The kinds of the new events, with the report.
async fn ask<P: Provider + 'static>(agent: &Agent<P>) -> (Vec<&'static str>, RunReport) {
    let mut stream = agent.run("How is Oslo?").session("s").stream();
    let events: Vec<_> = stream.by_ref().collect().await;
    let mut kinds = Vec::from_iter(events.iter().filter_map(|event| match event {
        Event::ProviderCall(call) if call.tool == "web_search" => Some("call"),
        Event::ProviderResult(_) => Some("result"),
        Event::Citation(_) => Some("citation"),
        Event::Text { .. } => Some("text"),
        _ => None,
    }));
    kinds.dedup_by(|a, b| [*a, *b] == ["text"; 2]);
    (kinds, stream.finish().await.unwrap())
}

#[track_caller]
fn assert_cites_the_claim(report: &RunReport) {
    let [citation] = &report.citations[..] else { panic!("{:?}", report.citations) };
    assert_eq!(&report.text[citation.span.clone()], CLAIM);
    assert_eq!((citation.url.as_deref(), citation.title.as_deref()), (Some(URL), Some("Oslo")));
}

#[tokio::test]
async fn a_search_is_told_of_cited_stored_and_sent_back() {
    for protocol in Protocol::ALL {
        let server = Server::replying([searching(protocol), Reply::ok(protocol.stream("Yes.", &[]))]).await;
        let store = InMemorySessions::new();
        let agent = searcher(protocol.builder(&server).build().unwrap(), &store);
        let (kinds, report) = ask(&agent).await;
        assert_cites_the_claim(&report);
        let session = Sessions::new(store).get("s").await.unwrap();
        assert_eq!(session.messages[1].citations(), report.citations);
        if protocol == Protocol::Chat {
            assert_eq!(kinds, ["text", "citation"]);
            continue;
        }
        assert_eq!((kinds, report.usage.web_searches), (vec!["call", "result", "text", "citation"], 1), "{protocol:?}");
        agent.run("Sure?").session("s").await.unwrap();
        let sent = server.received()[1].body.to_string();
        assert!(sent.contains(SEALED) && !sent.contains("<provider_call"), "{sent}");
    }
}

#[tokio::test]
async fn another_provider_gets_the_work_as_text() {
    for from in [Protocol::Anthropic, Protocol::Gemini, Protocol::Responses] {
        for to in Protocol::ALL.into_iter().filter(|to| *to != from) {
            let server = Server::replying([searching(from), Reply::ok(to.stream("Yes.", &[]))]).await;
            let store = InMemorySessions::new();
            ask(&searcher(from.builder(&server).build().unwrap(), &store)).await;
            let other = Agent::builder(to.builder(&server).build().unwrap()).sessions(store).build().unwrap();
            other.run("Sure?").session("s").await.unwrap();
            let sent = server.received()[1].body.to_string();
            assert!(sent.contains("<provider_call") && sent.contains("oslo weather") && sent.contains(CLAIM), "{sent}");
            assert!(!sent.contains(SEALED), "{sent}");
        }
    }
}

#[tokio::test]
async fn a_paused_turn_goes_on_and_its_search_is_priced() {
    let replies = [claude(vec![claudes_call()], "pause_turn", 0), claude(claudes_answer(), "end_turn", 1)];
    let server = Server::replying(replies).await;
    let model = ProviderBuilder::new("claude-opus-4-8").base_url(&server.url).api_key("test-key").build().unwrap();
    let (kinds, report) = ask(&searcher(model, &InMemorySessions::new())).await;
    assert_cites_the_claim(&report);
    assert_eq!((kinds, report.cost), (vec!["call", "result", "text", "citation"], Some(2.0 * 0.005 + 0.01)));
    let messages = server.received()[1].body["messages"].clone();
    assert_eq!((messages[1]["content"][0]["input"]["query"].as_str(), messages.get(2)), (Some("oslo weather"), None));
}

#[tokio::test]
async fn a_streamed_block_of_an_unknown_kind_goes_back_whole() {
    let piece = |text| json!({"type": "compaction_delta", "content": text});
    let block = (json!({"type": "compaction", "content": null}), vec![piece("So far, "), piece("rain.")]);
    let text = (json!({"type": "text", "text": "Hello."}), vec![]);
    let server = Server::replying(vec![claude(vec![block, text], "end_turn", 0); 2]).await;
    let agent = searcher(Protocol::Anthropic.builder(&server).build().unwrap(), &InMemorySessions::new());
    ask(&agent).await;
    ask(&agent).await;
    let sent = &server.received()[1].body["messages"][1]["content"][0];
    assert_eq!(*sent, json!({"type": "compaction", "content": "So far, rain."}));
}

#[tokio::test]
async fn each_tool_is_asked_for_in_the_protocols_own_words_and_only_when_wanted() {
    let own = json!({"type": "own"});
    let all = [ProviderTool::WebSearch, ProviderTool::WebFetch, ProviderTool::CodeExecution];
    let sent = async |protocol: Protocol, tools: &[ProviderTool]| {
        let server = Server::replying([Reply::ok(protocol.stream("Hi.", &[]))]).await;
        let mut request = Request::new("Hi.");
        request.provider_tools = tools.to_vec();
        let reply = protocol.builder(&server).build().unwrap().complete(&request).await;
        reply.map(|_| server.received().remove(0).body)
    };
    for protocol in Protocol::ALL {
        assert_eq!(sent(protocol, &[]).await.unwrap().get("tools"), None);
        assert_eq!(sent(protocol, &[ProviderTool::Other(own.clone())]).await.unwrap()["tools"], json!([own]));
    }
    let types = |body: Value| json!(Vec::from_iter(body["tools"].as_array().unwrap().iter().map(|tool| &tool["type"])));
    let claude = types(sent(Protocol::Anthropic, &all).await.unwrap());
    assert_eq!(claude, json!(["web_search_20250305", "web_fetch_20250910", "code_execution_20250825"]));
    assert_eq!(types(sent(Protocol::Responses, &all).await.unwrap()), json!(["web_search", "code_interpreter"]));
    let gemini = sent(Protocol::Gemini, &all).await.unwrap();
    assert_eq!(gemini["tools"], json!([{"googleSearch": {}}, {"urlContext": {}}, {"codeExecution": {}}]));
    assert_eq!(sent(Protocol::Chat, &all[..1]).await.unwrap()["web_search_options"], json!({}));
    assert!(sent(Protocol::Chat, &all).await.unwrap_err().message().contains("cannot run web_fetch"));
}

#[tokio::test]
async fn a_replay_has_the_same_work_and_citations_for_any_model() {
    for protocol in Protocol::ALL {
        let folder = tempfile::tempdir().unwrap();
        let server = Server::replying([searching(protocol), Reply::ok(protocol.stream("Yes.", &[]))]).await;
        let live =
            protocol.builder(&server).cassette(Cassette::new(folder.path(), CassetteMode::Record)).build().unwrap();
        let agent = searcher(live.clone(), &InMemorySessions::new());
        let (recorded, _) = ask(&agent).await;
        ask(&agent).await;
        for model in [live.info().clone(), ModelInfo::new("any", "model")] {
            let cassette = Cassette::new(folder.path(), CassetteMode::Replay);
            let agent = searcher(cassette.player(model.clone()), &InMemorySessions::new());
            let (kinds, report) = ask(&agent).await;
            assert_cites_the_claim(&report);
            assert_eq!(kinds, recorded, "{protocol:?}");
            assert_eq!(ask(&agent).await.1.text, "Yes.");
            cassette.player(model).complete(&Request::new("How is Oslo?")).await.unwrap_err();
        }
    }
}
