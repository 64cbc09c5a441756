//! The same reply in each protocol's words.

use std::time::Duration;

use grump::providers::{ProviderBuilder, RetryPolicy};
use serde_json::{Value, json};

use super::wire::{self, Wire};
use super::{Reply, Server, Turn, converse};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Anthropic,
    Chat,
    Gemini,
    Responses,
    Bedrock,
    VertexClaude,
    VertexGemini,
    Azure,
    AzureChat,
}

pub fn sse(events: impl IntoIterator<Item = Value>) -> String {
    let line = |event: Value| match (event.as_str(), event["type"].as_str()) {
        (Some(marker), _) => format!("data: {marker}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    events.into_iter().map(line).collect()
}

impl Protocol {
    /// Those at their vendors' own addresses.
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::Chat, Self::Gemini, Self::Responses];
    pub const CLOUDS: [Self; 5] = [Self::Bedrock, Self::VertexClaude, Self::VertexGemini, Self::Azure, Self::AzureChat];

    /// What a cloud's requests and replies are written in.
    pub fn spoken(self) -> Self {
        match self {
            Self::VertexClaude => Self::Anthropic,
            Self::VertexGemini => Self::Gemini,
            Self::Azure => Self::Responses,
            Self::AzureChat => Self::Chat,
            own => own,
        }
    }

    /// A provider for `server` that retries without waiting.
    pub fn builder(self, server: &Server) -> ProviderBuilder {
        self.builder_at(&server.url)
    }

    pub fn builder_at(self, url: &str) -> ProviderBuilder {
        let model = match self {
            Self::Anthropic => "anthropic/test",
            Self::Chat => "openai-chat/test",
            Self::Gemini => "google/gemini-3-test",
            Self::Responses => "openai/test",
            Self::Bedrock => "bedrock/us.anthropic.claude-test-v1:0",
            Self::VertexClaude => "vertex/claude-test@20260101",
            Self::VertexGemini => "vertex/gemini-3-test",
            Self::Azure => "azure/test",
            Self::AzureChat => "azure-chat/test",
        };
        let retry = RetryPolicy::default().backoff(Duration::ZERO);
        ProviderBuilder::new(model).base_url(url).api_key("test-key").region("eu-west-1").project("test").retry(retry)
    }

    /// A whole stream: `text` a word at a time, then each call as its name and arguments. It uses 10 and 5 tokens.
    pub fn stream(self, text: &str, calls: &[(&str, &str)]) -> String {
        self.opening(text, calls) + &self.closing(text, calls)
    }

    /// A stream up to where it would say why it stopped.
    pub fn opening(self, text: &str, calls: &[(&str, &str)]) -> String {
        sse(self.wire(&turn(text, calls)).opening)
    }

    pub fn closing(self, text: &str, calls: &[(&str, &str)]) -> String {
        sse(self.wire(&turn(text, calls)).closing)
    }

    pub fn reply(self, turn: &Turn, is_streamed: bool) -> Reply {
        let Wire { opening, closing, whole } = self.wire(turn);
        let whole = whole.to_string();
        match (is_streamed, turn.breaks_off) {
            (true, false) if self == Self::Bedrock => Reply::ok(converse::frames(opening.into_iter().chain(closing))),
            (true, true) if self == Self::Bedrock => Reply::ok(converse::frames(opening)),
            (true, false) => Reply::ok(sse(opening) + &sse(closing)),
            (true, true) => Reply::ok(sse(opening)),
            (false, false) => Reply::ok(whole),
            (false, true) => Reply::ok(&whole.as_bytes()[..whole.len() / 2]),
        }
    }

    /// A failure in the vendor's envelope.
    pub fn error(self, status: u16, message: &str) -> Reply {
        let [anthropic, google, openai] = match status {
            429 => ["rate_limit_error", "RESOURCE_EXHAUSTED", "rate_limit_exceeded"],
            529 => ["overloaded_error", "UNAVAILABLE", "server_error"],
            500.. => ["api_error", "INTERNAL", "server_error"],
            _ => ["invalid_request_error", "INVALID_ARGUMENT", "invalid_request_error"],
        };
        let body = match self.spoken() {
            Self::Bedrock => json!({"message": message}),
            Self::Anthropic => json!({"type": "error", "error": {"type": anthropic, "message": message}}),
            Self::Gemini => json!({"error": {"code": status, "status": google, "message": message}}),
            _ => json!({"error": {"type": openai, "message": message, "code": null}}),
        };
        Reply::status(status, body.to_string())
    }

    pub fn overload_event(self) -> String {
        sse([match self {
            Self::Anthropic => json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
            Self::Chat => json!({"error": {"type": "overloaded_error", "message": "Overloaded", "code": null}}),
            Self::Gemini => {
                json!({"error": {"code": 503, "status": "UNAVAILABLE", "message": "The model is overloaded."}})
            }
            _ => json!({"type": "error", "code": "server_is_overloaded", "message": "Overloaded"}),
        }])
    }

    fn wire(self, turn: &Turn) -> Wire {
        match self.spoken() {
            Self::Anthropic => wire::anthropic(turn),
            Self::Bedrock => converse::wire(turn),
            Self::Chat => wire::chat(turn),
            Self::Gemini => wire::gemini(turn),
            _ => wire::responses(turn),
        }
    }
}

fn turn(text: &str, calls: &[(&str, &str)]) -> Turn {
    calls.iter().fold(Turn::text(text), |turn, (name, arguments)| turn.call(name, arguments))
}
