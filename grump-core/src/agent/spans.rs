//! `tracing` spans, named as OpenTelemetry's conventions for generative AI have it.

use std::time::Instant;

use serde_json::{Value, json};
use tracing::field::Empty;
use tracing::{Span, info_span};

use crate::{
    AttachmentSource, Content, Message, ModelInfo, ProviderWork, Request, Response, RunReport, StopReason, StreamEvent,
    ToolCall, ToolResult, Usage,
};

/// Whether prompts, replies, arguments and results go into spans.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spans {
    pub(super) has_content: bool,
}

impl Spans {
    pub(super) fn run(self, session: &str, name: Option<&str>, model: &ModelInfo) -> Span {
        info_span!(
            target: "grump", "invoke_agent",
            otel.name = name.map(|name| format!("invoke_agent {name}")),
            gen_ai.agent.name = name,
            gen_ai.operation.name = "invoke_agent",
            gen_ai.provider.name = provider_name(model),
            gen_ai.request.model = model.id,
            gen_ai.conversation.id = session,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            grump.cost = Empty,
            grump.outcome = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        )
    }

    pub(super) fn end_run(self, span: &Span, report: &RunReport) {
        if !span.is_disabled() {
            record_usage(span, report.usage);
            span.record("grump.cost", report.cost);
            span.record("grump.outcome", json!(report.outcome).as_str());
            if let Some(error) = &report.error {
                self.fail(span, error);
            }
        }
    }

    pub(super) fn chat(self, session: &str, model: &ModelInfo, request: &Request) -> Span {
        let span = info_span!(
            target: "grump", "chat",
            otel.name = format!("chat {}", model.id),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = provider_name(model),
            gen_ai.request.model = model.id,
            gen_ai.request.max_tokens = request.max_output_tokens.map(i64::from),
            gen_ai.request.temperature = request.temperature,
            gen_ai.request.top_p = request.top_p,
            gen_ai.request.seed = request.seed.map(i64::from),
            gen_ai.response.time_to_first_chunk = Empty,
            gen_ai.conversation.id = session,
            gen_ai.response.model = Empty,
            gen_ai.response.finish_reasons = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_write.input_tokens = Empty,
            // The conventions' earlier name, which dashboards may still use.
            gen_ai.usage.cache_creation.input_tokens = Empty,
            gen_ai.usage.reasoning.output_tokens = Empty,
            grump.cost = Empty,
            grump.retries = Empty,
            gen_ai.tool.definitions = Empty,
            gen_ai.system_instructions = Empty,
            gen_ai.input.messages = Empty,
            gen_ai.output.messages = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        );
        if self.shows_content(&span) {
            let system = request.system_blocks().map(|block| json!({"type": "text", "content": block}));
            span.record("gen_ai.system_instructions", Value::from_iter(system).to_string());
            let tools = request.tools.iter().map(|tool| {
                json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters})
            });
            span.record("gen_ai.tool.definitions", Value::from_iter(tools).to_string());
            span.record(
                "gen_ai.input.messages",
                Value::from_iter(request.messages.iter().map(|sent| message(sent))).to_string(),
            );
        }
        span
    }

    pub(super) fn end_chat(self, span: &Span, response: &Response) {
        if span.is_disabled() {
            return;
        }
        record_usage(span, response.usage);
        span.record("grump.cost", response.cost);
        let model = response.message.model.as_deref().and_then(|name| Some(name.split_once('/')?.1));
        span.record("gen_ai.response.model", model);
        span.record("gen_ai.response.finish_reasons", json!([finish_reason(response.stop)]).to_string());
        if self.has_content {
            let mut output = message(&response.message);
            output["finish_reason"] = finish_reason(response.stop);
            span.record("gen_ai.output.messages", json!([output]).to_string());
        }
    }

    pub(super) fn tool(self, call: &ToolCall) -> Span {
        info_span!(
            target: "grump", "execute_tool",
            otel.name = format!("execute_tool {}", call.name),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.name,
            "gen_ai.tool.type" = "function",
            gen_ai.tool.call.id = call.id,
            gen_ai.tool.call.arguments = self.has_content.then_some(call.arguments.as_str()),
            gen_ai.tool.call.result = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        )
    }

    pub(super) fn end_tool(self, span: &Span, result: &ToolResult) {
        span.record("gen_ai.tool.call.result", self.has_content.then_some(result.text.as_str()));
        if result.is_error {
            span.record("error.type", "tool_error").record("otel.status_code", "ERROR");
        }
    }

    /// Only the kind is recorded, since a message may quote the prompt.
    pub(super) fn fail(self, span: &Span, error: &impl serde::Serialize) {
        span.record("error.type", json!(error)["kind"].as_str()).record("otel.status_code", "ERROR");
    }

    fn shows_content(self, span: &Span) -> bool {
        self.has_content && !span.is_disabled()
    }
}

/// Notes on a model call's span how its stream goes.
pub(super) struct StreamWatch<'a> {
    span: &'a Span,
    /// Until the first chunk, and only if the span is wanted.
    started: Option<Instant>,
    retries: i64,
}

impl<'a> StreamWatch<'a> {
    pub(super) fn new(span: &'a Span) -> Self {
        Self { span, started: (!span.is_disabled()).then(Instant::now), retries: 0 }
    }

    pub(super) fn see(&mut self, event: &StreamEvent) {
        if let StreamEvent::Retry(_) = event {
            self.retries += 1;
        } else if let Some(started) = self.started.take() {
            self.span.record("gen_ai.response.time_to_first_chunk", started.elapsed().as_secs_f64());
        }
    }
}

impl Drop for StreamWatch<'_> {
    fn drop(&mut self) {
        self.span.record("grump.retries", self.retries);
    }
}

/// Signed, because OpenTelemetry has no unsigned numbers and would get text.
fn record_usage(span: &Span, usage: Usage) {
    span.record("gen_ai.usage.input_tokens", usage.input.cast_signed())
        .record("gen_ai.usage.output_tokens", usage.output.cast_signed())
        .record("gen_ai.usage.cache_read.input_tokens", usage.cached.cast_signed())
        .record("gen_ai.usage.reasoning.output_tokens", usage.reasoning.cast_signed())
        .record("gen_ai.usage.cache_write.input_tokens", usage.cache_written.cast_signed())
        .record("gen_ai.usage.cache_creation.input_tokens", usage.cache_written.cast_signed());
}

fn finish_reason(stop: StopReason) -> Value {
    match stop {
        StopReason::End => json!("stop"),
        StopReason::ToolCalls => json!("tool_call"),
        StopReason::Refusal => json!("content_filter"),
        stop => json!(stop),
    }
}

fn provider_name(model: &ModelInfo) -> &str {
    match model.provider.as_str() {
        "azure" | "azure-chat" => "azure.ai.openai",
        "bedrock" => "aws.bedrock",
        "google" => "gcp.gemini",
        "vertex" => "gcp.vertex_ai",
        "openai-chat" => "openai",
        name => name,
    }
}

fn message(message: &Message) -> Value {
    let parts = message.parts.iter().filter_map(|part| {
        Some(match &part.content {
            Content::Text(text) => json!({"type": "text", "content": text}),
            Content::Reasoning(text) => json!({"type": "reasoning", "content": text}),
            Content::ToolCall(call) => {
                json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments})
            }
            Content::ToolResult(result) => {
                json!({"type": "tool_call_response", "id": result.call_id, "response": result.text})
            }
            // Bytes would swamp a trace, and a URL may hold a key.
            Content::Attachment(file) => match file.source() {
                AttachmentSource::Text(text) => json!({"type": "text", "content": text}),
                _ => json!({"type": "file", "mime_type": file.media_type(), "file_id": file.name()}),
            },
            Content::Image(image) => json!({"type": "blob", "modality": "image", "mime_type": image.media_type(), "content": ""}),
            Content::Opaque => match part.provider_work.as_deref()? {
                ProviderWork::Call(call) => {
                    json!({"type": "server_tool_call", "id": call.id, "name": call.tool, "server_tool_call": call.arguments})
                }
                ProviderWork::Result(result) => {
                    json!({"type": "server_tool_call_response", "id": result.call_id, "server_tool_call_response": result.text})
                }
            },
        })
    });
    let role = if message.tool_results().next().is_some() { json!("tool") } else { json!(message.role) };
    json!({"role": role, "parts": Value::from_iter(parts)})
}
