//! Files on each protocol.

use grump::providers::openai::Quirks;
use grump::testing::{Cassette, CassetteMode};
use grump::tools::Workspace;
use grump::{Agent, Attachment, Message, ModelInfo, Provider, ProviderErrorKind, Request};
use serde_json::{Value, json};

use crate::support::{Protocol, Reply, Server};

const PDF: &[u8] = b"%PDF-1.4\n%%EOF";
const PDF_BASE64: &str = "JVBERi0xLjQKJSVFT0Y=";
const MP3_BASE64: &str = "SUQzBAAAAAAA";
const URL: &str = "https://example.org/a.pdf";

fn pdf() -> Attachment {
    Attachment::from_bytes("a.pdf", PDF).unwrap()
}

/// The file's part of the request, or nothing if the request is refused before it is sent.
async fn part(protocol: Protocol, preset: Option<&str>, file: Attachment) -> Value {
    let server = Server::replying([Reply::ok(protocol.stream("Read.", &[]))]).await;
    let mut builder = protocol.builder(&server);
    if let Some(preset) = preset {
        builder = builder.quirks(Quirks::preset(preset).unwrap());
    }
    let provider = builder.build().unwrap();
    let name = file.name().to_owned();
    if let Err(error) = provider.complete(&Request::new(Message::user("Read.").with(file)).one_off()).await {
        assert!(error.kind() == ProviderErrorKind::InvalidRequest && error.message().contains(&name), "{error}");
        assert!(server.received().is_empty());
        return Value::Null;
    }
    let pointer = match protocol {
        Protocol::Anthropic | Protocol::Chat => "/messages/0/content/1",
        Protocol::Gemini => "/contents/0/parts/1",
        _ => "/input/0/content/1",
    };
    server.received()[0].body.pointer(pointer).unwrap().clone()
}

#[tokio::test]
async fn each_file_is_sent_in_the_protocols_own_form_or_refused() {
    let data_url = format!("data:application/pdf;base64,{PDF_BASE64}");
    let document =
        |source| json!({"type": "document", "source": source, "title": "a.pdf", "citations": {"enabled": true}});
    let inline = |kind, data| json!({"inlineData": {"mimeType": kind, "data": data}});
    let chat_pdf = |data| json!({"type": "file", "file": {"filename": "a.pdf", "file_data": data}});
    let chat_audio = json!({"type": "input_audio", "input_audio": {"data": MP3_BASE64, "format": "mp3"}});
    let mistral = |url| json!({"type": "document_url", "document_url": url, "document_name": "a.pdf"});
    let cases = [
        (
            Protocol::Anthropic,
            None,
            json!([
                document(json!({"type": "base64", "media_type": "application/pdf", "data": PDF_BASE64})),
                document(json!({"type": "url", "url": URL})),
                null
            ]),
        ),
        (
            Protocol::Gemini,
            None,
            json!([
                inline("application/pdf", PDF_BASE64),
                {"fileData": {"mimeType": "application/pdf", "fileUri": URL}},
                inline("audio/mpeg", MP3_BASE64)
            ]),
        ),
        (
            Protocol::Responses,
            None,
            json!([
                {"type": "input_file", "filename": "a.pdf", "file_data": data_url},
                {"type": "input_file", "file_url": URL},
                null
            ]),
        ),
        (Protocol::Chat, None, json!([chat_pdf(&*data_url), null, chat_audio])),
        (Protocol::Chat, Some("openrouter"), json!([chat_pdf(&*data_url), chat_pdf(URL), chat_audio])),
        (Protocol::Chat, Some("mistral"), json!([mistral(&*data_url), mistral(URL), null])),
        (Protocol::Chat, Some("deepseek"), json!([null, null, null])),
    ];
    for (protocol, preset, expected) in cases {
        let remote = Attachment::from_url(URL, "application/pdf").unwrap();
        let audio = Attachment::from_bytes("a.mp3", b"ID3\x04\0\0\0\0\0").unwrap();
        let mut parts = Vec::new();
        for file in [pdf(), remote, audio] {
            parts.push(part(protocol, preset, file).await);
        }
        assert_eq!(json!(parts), expected, "{protocol:?} {preset:?}");
    }
}

#[tokio::test]
async fn a_text_document_and_a_pdf_from_read_file_reach_every_protocol() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.pdf"), PDF).unwrap();
    for protocol in Protocol::ALL {
        let replies = [protocol.stream("", &[("read_file", r#"{"path":"a.pdf"}"#)]), protocol.stream("Read.", &[])];
        let server = Server::replying(replies.map(Reply::ok)).await;
        let agent = Agent::builder(protocol.builder(&server).build().unwrap());
        let agent = agent.tools(Workspace::open(&folder).unwrap().file_tools()).build().unwrap();
        let notes = Attachment::from_bytes("notes.md", b"Due in May.").unwrap();
        agent.run(Message::user("Compare.").with(notes)).await.unwrap();
        let sent = server.received()[1].body.to_string();
        for piece in ["notes.md", "Due in May.", PDF_BASE64] {
            assert_eq!(sent.matches(piece).count(), 1, "{protocol:?} {piece}");
        }
    }
}

#[tokio::test]
async fn a_cassette_tells_files_apart_and_holds_no_copy() {
    let folder = tempfile::tempdir().unwrap();
    let ask = |file| Request::new(Message::user("Read.").with(file));
    let recorder =
        Cassette::new(folder.path(), CassetteMode::Record).wrap(grump::ScriptedProvider::new().text("Read."));
    recorder.complete(&ask(pdf())).await.unwrap();
    let saved = std::fs::read_dir(&folder).unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let saved = String::from_iter(saved);
    assert!(saved.contains("a.pdf") && !saved.contains(PDF_BASE64));

    let player = Cassette::new(folder.path(), CassetteMode::Replay).player(ModelInfo::new("any", "model"));
    assert_eq!(
        Agent::builder(player).build().unwrap().run(Message::user("Read.").with(pdf())).await.unwrap().text,
        "Read."
    );
    let player = Cassette::new(folder.path(), CassetteMode::Replay).player(ModelInfo::new("any", "model"));
    player.complete(&ask(Attachment::from_bytes("a.pdf", b"%PDF-1.5\n%%EOF").unwrap())).await.unwrap_err();
}
