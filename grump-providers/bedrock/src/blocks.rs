//! A reply's content blocks, as they are sent and as they grow.

use grump_core::{Citation, Content, ModelInfo, Part, ProviderError, ProviderWork, ToolCall};
use grump_http::{Sink, Text, parse};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// A whole block, the start of one or more of one. One field is set, or none for a kind that is newer than this code.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Piece<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    #[serde(borrow)]
    reasoning_content: Option<Reasoning<'a>>,
    #[serde(borrow)]
    tool_use: Option<ToolUse<'a>>,
    #[serde(borrow)]
    tool_result: Option<&'a RawValue>,
    citations_content: Option<Box<Value>>,
    #[serde(borrow)]
    citation: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reasoning<'a> {
    /// A whole block has the other fields one level down.
    #[serde(borrow)]
    reasoning_text: Option<Box<Reasoning<'a>>>,
    #[serde(borrow)]
    text: Text<'a>,
    #[serde(borrow)]
    signature: Text<'a>,
    #[serde(borrow)]
    redacted_content: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolUse<'a> {
    tool_use_id: String,
    name: Option<String>,
    r#type: String,
    /// An object in a whole block, and in a stream a string with more of its text.
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

pub(crate) enum Block {
    Text { text: String, citations: Vec<Citation> },
    Reasoning { text: String, signature: String },
    Redacted(String),
    Call { call: ToolCall, is_servers: bool },
    ServersResult { call_id: String, text: String, is_error: bool },
}

impl Block {
    /// The empty block that `piece` starts. Text and reasoning have no start of their own in a stream.
    pub(crate) fn begun_by(piece: &Piece<'_>) -> Result<Option<Self>, ProviderError> {
        if let Some(ToolUse { tool_use_id, name: Some(name), r#type, .. }) = &piece.tool_use {
            let call = ToolCall::new(tool_use_id, name, "");
            return Ok(Some(Self::Call { call, is_servers: r#type == "server_tool_use" }));
        }
        if let Some(result) = piece.tool_result {
            let result: Value = parse(result.get())?;
            let call_id = result["toolUseId"].as_str().unwrap_or_default().to_owned();
            return Ok(Some(Self::ServersResult {
                call_id,
                text: String::new(),
                is_error: result["status"] == "error",
            }));
        }
        let is_text = piece.text.is_some() || piece.citation.is_some() || piece.citations_content.is_some();
        Ok(match &piece.reasoning_content {
            Some(reasoning) if !reasoning.redacted_content.is_empty() => Some(Self::Redacted(String::new())),
            Some(_) => Some(Self::Reasoning { text: String::new(), signature: String::new() }),
            None => is_text.then(|| Self::Text { text: String::new(), citations: Vec::new() }),
        })
    }

    /// Whether `piece` is more of this. Some models' streams use one index for blocks of several kinds.
    pub(crate) fn goes_on_with(&self, piece: &Piece<'_>) -> bool {
        let is_redacted = piece.reasoning_content.as_ref().map(|reasoning| !reasoning.redacted_content.is_empty());
        match self {
            Self::Text { .. } => piece.text.is_some() || piece.citation.is_some(),
            Self::Reasoning { .. } => is_redacted == Some(false),
            // Two pieces of Base64 cannot be joined.
            Self::Redacted(_) => false,
            Self::Call { .. } => piece.tool_use.as_ref().is_some_and(|tool_use| tool_use.name.is_none()),
            Self::ServersResult { .. } => piece.tool_result.is_some_and(|result| result.get().starts_with('[')),
        }
    }

    pub(crate) fn extend(&mut self, piece: Piece<'_>, sink: &mut Sink) -> Result<(), ProviderError> {
        let reasoning = piece.reasoning_content.unwrap_or_default();
        match self {
            Self::Text { text, citations } => {
                sink.text(text, piece.text.unwrap_or_default());
                if let Some(cited) = piece.citations_content {
                    texts(&cited["content"]).for_each(|more| sink.text(text, more));
                    citations.extend(cited["citations"].as_array().into_iter().flatten().map(citation));
                }
                if let Some(sent) = piece.citation {
                    sink.kept(sent.get().len() + size_of::<Citation>());
                    citations.push(citation(&parse(sent.get())?));
                }
            }
            Self::Reasoning { text, signature } => {
                let reasoning = match reasoning.reasoning_text {
                    Some(inner) => *inner,
                    None => reasoning,
                };
                sink.reasoning(text, reasoning.text);
                sink.hidden(signature, &reasoning.signature);
            }
            Self::Redacted(data) => sink.hidden(data, &reasoning.redacted_content),
            Self::Call { call, is_servers } => {
                let input = piece.tool_use.and_then(|tool_use| tool_use.input).map_or("", RawValue::get);
                let more: Text<'_> = if input.starts_with('"') { parse(input)? } else { input.into() };
                if *is_servers {
                    sink.hidden(&mut call.arguments, &more);
                } else {
                    sink.arguments(&mut call.arguments, &more, &call.id, &call.name);
                }
            }
            Self::ServersResult { text, .. } => {
                let result: Value = parse(piece.tool_result.map_or("null", RawValue::get))?;
                for item in result.get("content").unwrap_or(&result).as_array().into_iter().flatten() {
                    let json = item.get("json").map(Value::to_string).unwrap_or_default();
                    sink.hidden(text, item["text"].as_str().unwrap_or(&json));
                }
            }
        }
        Ok(())
    }

    /// What Bedrock did itself, if this is such a block. `tool` is the one that it last called.
    pub(crate) fn work(&self, tool: &str) -> Option<ProviderWork> {
        match self {
            Self::Call { call, is_servers: true } => {
                Some(ProviderWork::call(&call.id, tool, call.parsed_arguments().unwrap_or_default()))
            }
            Self::ServersResult { call_id, text, is_error } => {
                Some(ProviderWork::result(call_id, tool, text, *is_error))
            }
            _ => None,
        }
    }

    /// Bedrock's own work gets no opaque data, so later requests retell it as text.
    pub(crate) fn into_part(self, model: &ModelInfo, tool: &str) -> Option<Part> {
        if let Some(work) = self.work(tool) {
            return Some(work.into());
        }
        match self {
            Self::Text { text, mut citations } => {
                citations.iter_mut().for_each(|citation| citation.span = 0..text.len());
                let mut part = Part::from(text);
                part.citations = citations;
                Some(part)
            }
            Self::Reasoning { text, signature } if signature.is_empty() => Some(Content::Reasoning(text).into()),
            Self::Reasoning { text, signature } => {
                Some(Part::from(Content::Reasoning(text)).with_opaque(model, json!({"signature": signature})))
            }
            Self::Redacted(data) => {
                Some(Part::from(Content::Reasoning(String::new())).with_opaque(model, json!({"redacted": data})))
            }
            Self::Call { mut call, .. } => {
                if call.arguments.is_empty() {
                    call.arguments.push_str("{}");
                }
                Some(call.into())
            }
            Self::ServersResult { .. } => None,
        }
    }
}

fn texts(blocks: &Value) -> impl Iterator<Item = &str> {
    blocks.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str())
}

fn citation(sent: &Value) -> Citation {
    let page = |field: &str| u32::try_from(sent["location"]["documentPage"][field].as_u64()?).ok();
    let mut citation = Citation::default();
    citation.url = sent["location"]["web"]["url"].as_str().map(str::to_owned);
    citation.title = sent["title"].as_str().map(str::to_owned);
    citation.cited_text = Some(texts(&sent["sourceContent"]).collect::<String>()).filter(|text| !text.is_empty());
    // The end is the first page after the passage.
    citation.pages = page("start").zip(page("end")).map(|(start, end)| start..=end.saturating_sub(1).max(start));
    citation
}
