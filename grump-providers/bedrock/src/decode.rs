//! Reads a reply.

use std::collections::BTreeMap;

use grump_core::{ModelInfo, ProviderError, ProviderErrorKind, Response, StopReason, Usage};
use grump_http::{Decoder, Frames, Sink, parse, stop};
use serde::Deserialize;

use crate::blocks::{Block, Piece};
use crate::frames::EventStream;
use crate::request::portable_tool_name;

pub(crate) struct ConverseDecoder {
    model: ModelInfo,
    /// Each with the name of the tool that Bedrock itself had last called.
    blocks: Vec<(Block, &'static str)>,
    /// Where the block that is open under each index stands in `blocks`.
    open: BTreeMap<u64, usize>,
    servers_tool: &'static str,
    stop_reason: Option<String>,
    counts: Counts,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(borrow, alias = "contentBlockStart")]
    content_block_delta: Option<BlockEvent<'a>>,
    #[serde(borrow)]
    content_block_stop: Option<Box<BlockEvent<'a>>>,
    #[serde(borrow)]
    message_stop: Option<Box<Ending<'a>>>,
    #[serde(borrow)]
    metadata: Option<Box<Ending<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BlockEvent<'a> {
    #[serde(default)]
    content_block_index: u64,
    #[serde(borrow, default, alias = "start")]
    delta: Piece<'a>,
}

/// A whole reply, or one of the two events that end a stream.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ending<'a> {
    #[serde(borrow)]
    output: Option<Output<'a>>,
    stop_reason: Option<String>,
    #[serde(default)]
    usage: Counts,
}

#[derive(Deserialize)]
struct Output<'a> {
    #[serde(borrow)]
    message: Option<Said<'a>>,
}

#[derive(Deserialize)]
struct Said<'a> {
    #[serde(borrow, default)]
    content: Vec<Piece<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    cache_details: Option<Vec<CacheWrite>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CacheWrite {
    ttl: String,
    input_tokens: u64,
}

impl Counts {
    fn usage(&self) -> Usage {
        let cached = self.cache_read_input_tokens.unwrap_or(0);
        let written = self.cache_write_input_tokens.unwrap_or(0);
        let input = self.input_tokens.saturating_add(cached).saturating_add(written);
        let mut usage = Usage::new(input, self.output_tokens).with_cache(cached, written);
        let for_an_hour = self.cache_details.iter().flatten().find(|write| write.ttl == "1h");
        usage.cache_written_1h = for_an_hour.map_or(0, |write| write.input_tokens);
        usage
    }
}

impl ConverseDecoder {
    pub(crate) fn new(model: ModelInfo) -> Self {
        Self {
            model,
            blocks: Vec::new(),
            open: BTreeMap::new(),
            servers_tool: "other",
            stop_reason: None,
            counts: Counts::default(),
        }
    }

    fn take(&mut self, index: u64, piece: Piece<'_>, event_bytes: usize, sink: &mut Sink) -> Result<(), ProviderError> {
        let open = self.open.get(&index).and_then(|position| self.blocks.get_mut(*position));
        if let Some((block, _)) = open.filter(|(block, _)| block.goes_on_with(&piece)) {
            return block.extend(piece, sink);
        }
        let Some(mut block) = Block::begun_by(&piece)? else { return Ok(()) };
        sink.kept(event_bytes + size_of::<Block>());
        block.extend(piece, sink)?;
        if let Block::Call { call, is_servers: true } = &block {
            self.servers_tool = portable_tool_name(&call.name);
        }
        self.open.insert(index, self.blocks.len());
        self.blocks.push((block, self.servers_tool));
        Ok(())
    }

    fn close(&mut self, index: u64, sink: &mut Sink) {
        let closed = self.open.remove(&index).and_then(|position| self.blocks.get(position));
        if let Some(work) = closed.and_then(|(block, tool)| block.work(tool)) {
            sink.work(&work);
        }
    }
}

impl Decoder for ConverseDecoder {
    fn event(&mut self, data: &str, sink: &mut Sink) -> Result<(), ProviderError> {
        let event: Event<'_> = parse(data)?;
        if let Some(BlockEvent { content_block_index, delta }) = event.content_block_delta {
            self.take(content_block_index, delta, data.len(), sink)?;
        } else if let Some(stop) = event.content_block_stop {
            self.close(stop.content_block_index, sink);
        } else if let Some(ending) = event.message_stop {
            self.stop_reason = ending.stop_reason;
        } else if let Some(ending) = event.metadata {
            self.counts = ending.usage;
            if self.stop_reason.is_some() {
                sink.end();
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Response, ProviderError> {
        let reason = self.stop_reason.take().ok_or_else(ProviderError::unfinished)?;
        let stop = match reason.as_str() {
            "end_turn" | "stop_sequence" | "tool_use" => StopReason::End,
            "max_tokens" => StopReason::Length,
            "malformed_tool_use" | "malformed_model_output" => {
                let message = format!("the server could not read what the model wrote ({reason})");
                return Err(ProviderError::new(ProviderErrorKind::InvalidResponse, message).with_retryable(true));
            }
            "model_context_window_exceeded" => {
                let message = "the reply filled the model's window";
                return Err(ProviderError::new(ProviderErrorKind::ContextOverflow, message));
            }
            other => stop::unusual(other),
        };
        let parts = self.blocks.drain(..).filter_map(|(block, tool)| block.into_part(&self.model, tool));
        let mut response = Response::new(parts, stop).with_usage(self.counts.usage());
        response.stop_detail = matches!(stop, StopReason::Refusal | StopReason::Other).then_some(reason);
        Ok(response.answered_by(&self.model))
    }

    fn whole(&mut self, body: &str) -> Result<Response, ProviderError> {
        let reply: Ending<'_> = parse(body)?;
        let content = reply.output.and_then(|output| output.message).map(|said| said.content);
        for (piece, index) in content.into_iter().flatten().zip(0..) {
            self.take(index, piece, 0, &mut Sink::default())?;
        }
        self.stop_reason = reply.stop_reason;
        self.counts = reply.usage;
        self.finish()
    }

    fn frames(&self, limit: usize) -> Box<dyn Frames> {
        Box::new(EventStream::new(limit))
    }
}
