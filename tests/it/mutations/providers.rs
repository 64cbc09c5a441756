//! What servers send, and the schemas that are sent to them.

use grump::providers::{Endpoint, Vendor};
use grump::testing::{Cassette, CassetteMode};
use grump::*;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{bytes, json_value, survives, text};
use crate::support::{Protocol, Reply, Server, Turn, converse, read};

fn protocols() -> impl Strategy<Value = Protocol> {
    select([&Protocol::ALL[..], &[Protocol::Bedrock]].concat())
}

/// Reads a reply, and sends what came of it back as history.
fn replies(is_streamed: bool) {
    let turn = Turn::text("It costs 5 €.").thinking("Let me see.").call("echo", r#"{"text":"a"}"#).call("echo", "{}");
    let turn = Turn { signature: Some("c2lnbmVk".into()), ..turn };
    let inputs = protocols().prop_flat_map(move |it| (Just(it), bytes(it.reply(&turn, is_streamed).body())));
    survives(inputs, async |(protocol, body)| {
        let server = Server::replying([Reply::ok(body)]).await;
        let provider = protocol.builder(&server).max_retries(0).build().unwrap();
        let Ok(reply) = provider.complete(&Request::new("hi")).await else { return false };
        let _ = provider.complete(&Request::from_messages([Message::user("hi"), reply.message])).await;
        true
    });
}

#[test]
fn streams() {
    replies(true);
}

#[test]
fn whole_replies() {
    replies(false);
}

/// A changed byte fails a frame's checksum, so here what is inside is changed before the frame is made.
#[test]
fn binary_frames() {
    let headers = converse::headers(&[(":event-type", "contentBlockDelta"), (":message-type", "event")]);
    let delta =
        json!({"text": "a", "toolUse": {"input": "1"}, "reasoningContent": {"text": "b"}, "citation": {"title": "c"}});
    let payload = json!({"contentBlockIndex": 1, "delta": delta}).to_string();
    let inputs =
        prop_oneof![(bytes(headers.clone()), Just(payload.clone().into_bytes())), (Just(headers), bytes(payload)),];
    survives(inputs, async |(headers, payload)| {
        let wire = converse::wire(&Turn::text("5 €").call("echo", r#"{"text":"a"}"#));
        let [opening, closing] = [wire.opening, wire.closing].map(converse::frames);
        let body = [opening, converse::frame(&headers, &payload), closing].concat();
        read(Protocol::Bedrock, Reply::ok(body)).await.is_ok()
    });
}

#[test]
fn error_bodies() {
    let message = "prompt is too long: 250000 tokens > 200000 maximum. Please try again in 1.5s.";
    let inputs = (protocols(), select(&[400, 429, 529][..])).prop_flat_map(move |(protocol, status)| {
        (Just(protocol), Just(status), bytes(protocol.error(status, message).body()), "[0-9.e-]{1,22}")
    });
    survives(inputs, async |(protocol, status, body, wait)| {
        let error = read(protocol, Reply::status(status, body).header("retry-after", &wait)).await.unwrap_err();
        error.message().contains("too long")
    });
}

#[test]
fn embeddings() {
    let openai = json!({"data": [{"index": 1, "embedding": [0.5, 1]}, {"index": 0, "embedding": "AAAAPwAAgD8="}], "usage": {"prompt_tokens": 2}});
    let google = json!({"embeddings": [{"values": [0.5, 1]}, {"values": [1, 0]}]});
    let inputs = prop_oneof![
        (Just(Protocol::Chat), bytes(openai.to_string())),
        (Just(Protocol::Gemini), bytes(google.to_string()))
    ];
    survives(inputs, async |(protocol, body)| {
        let server = Server::replying([Reply::ok(body)]).await;
        let embedder = protocol.builder(&server).max_retries(0).build_embedder().unwrap();
        embedder.embed(&["a".into(), "b".into()], TextKind::Document).await.is_ok()
    });
}

#[test]
fn model_lists() {
    let list = json!({
        "data": [{"id": "a", "max_input_tokens": 9, "max_tokens": 5, "context_length": 9, "meta": {"n_ctx": 2}}], "has_more": false,
        "models": [{"name": "models/a", "inputTokenLimit": 8, "supportedGenerationMethods": ["generateContent"]}], "nextPageToken": "",
    });
    survives((select(&["anthropic", "google", "openai"][..]), bytes(list.to_string())), async |(vendor, body)| {
        let server = Server::start(move |_| Reply::ok(body.clone())).await;
        let endpoint = Endpoint::new().base_url(&server.url).api_key("test-key");
        Vendor::named(vendor).unwrap().list_models(endpoint).await.is_ok()
    });
}

fn schema() -> Value {
    let tree = json!({"$ref": "#/$defs/Tree"});
    json!({
        "type": "object",
        "required": ["tree", "count"],
        "anyOf": [tree, {"properties": {"name": {"type": ["string", "null"], "minLength": 2}}}],
        "properties": {
            "tree": tree,
            "count": {"allOf": [{"type": "integer", "minimum": 7, "multipleOf": 5}, {"exclusiveMaximum": 90}]},
            "tags": {"type": "array", "minItems": 2, "uniqueItems": true, "prefixItems": [{"const": 3}], "items": {"enum": [4, 5]}},
        },
        "$defs": {"Tree": {"oneOf": [{"type": "object", "required": ["left"], "properties": {"left": tree}}, {"enum": ["leaf"]}]}},
    })
}

#[test]
fn schemas() {
    survives((protocols(), json_value(schema())), async |(protocol, schema)| {
        let mut request = Request::new("hi").with_tools([ToolSpec::new("plant", "", schema.clone())]);
        request.output_schema = Some(schema.into());
        let (folder, server) =
            (tempfile::tempdir().unwrap(), Server::replying([Reply::ok(protocol.stream("{}", &[]))]).await);
        let provider = protocol.builder(&server).build().unwrap();
        let _ = provider.complete(&request).await;
        Cassette::new(folder.path(), CassetteMode::Synth).wrap(provider).complete(&request).await.is_ok()
    });
}

#[test]
fn base_urls() {
    survives(text("https://user:secret@example.com:8443/proxy/v1/?api-version=1#top"), async |url| {
        // Building a provider sends nothing.
        Protocol::Chat.builder_at(&url).build().is_ok()
    });
}

/// The program is a script that prints a file, in place of the `claude` command.
#[cfg(unix)]
#[test]
fn command_output() {
    let delta = |text| json!({"type": "stream_event", "event": {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}});
    let result = json!({"type": "result", "subtype": "success", "is_error": false, "stop_reason": "end_turn", "usage": {"input_tokens": 3, "output_tokens": 4}});
    let lines = [delta("5 €. <TAG:call name=\"echo\">{\"text\""), delta(":\"a\"}</TAG:call>"), result];
    survives(bytes(lines.map(|line| format!("{line}\n")).concat()), async |output| {
        let reply = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&reply, output).unwrap();
        let cli = providers::claude_cli::ClaudeCli::new(ModelInfo::new("claude-cli", "any"))
            .program(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mutations/stand_in.sh"))
            .env("REPLY", reply.path());
        cli.complete(&Request::new("hi").with_tools([ToolSpec::new("echo", "", json!({}))])).await.is_ok()
    });
}
