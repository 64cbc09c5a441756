//! A reply on its way into a file, and out again.

use grump_core::{Content, ModelInfo, Part, ProviderError, Response, Source, StreamEvent};

use crate::error::local;
use crate::file::{Chunk, End, Take, to_json};
use crate::scrub::Scrubber;
use crate::{cuts, failure};

pub(crate) fn scrub(take: Take<Response>, scrubber: &Scrubber) -> Result<Take<Response>, ProviderError> {
    let end = match take.end {
        End::Reply(mut response) => {
            let parts = scrubber.join_split_texts(&response.message.parts);
            response.message.parts =
                parts.into_iter().map(|part| scrub_part(part, scrubber)).collect::<Result<_, _>>()?;
            response.stop_detail = response.stop_detail.map(|detail| scrubber.scrub(&detail));
            End::Reply(response)
        }
        End::Failed(error) => End::Failed(failure::scrub(&error, scrubber)),
        End::Broke(error) => End::Broke(failure::scrub(&error, scrubber)),
    };
    let mut take = Take::new(scrub_chunks(take.chunks, scrubber), end);
    if let End::Reply(response) = &take.end
        && let Some(cuts) = cuts::of(&take.chunks, &response.message)
    {
        take.cuts = cuts;
        take.chunks.clear();
    }
    Ok(take)
}

/// A saved take, with this run's paths and ids.
pub(crate) fn restore(mut take: Take<Response>, scrubber: &Scrubber) -> Take<Response> {
    if let End::Reply(response) = &mut take.end {
        if !take.cuts.is_empty() {
            take.chunks = cuts::apply(&std::mem::take(&mut take.cuts), &response.message);
        }
        for part in &mut response.message.parts {
            match &mut part.content {
                Content::Text(text) | Content::Reasoning(text) => *text = scrubber.restore(text),
                Content::ToolCall(call) => call.arguments = scrubber.restore(&call.arguments),
                _ => {}
            }
        }
    }
    for chunk in &mut take.chunks {
        if let Chunk::Text(text) | Chunk::Reasoning(text) = chunk {
            *text = scrubber.restore(text);
        }
    }
    take
}

/// A secret or a path may be split over chunks, so those of a kind become one if there is anything to hide in them.
fn scrub_chunks(mut chunks: Vec<Chunk>, scrubber: &Scrubber) -> Vec<Chunk> {
    for is_text in [true, false] {
        let of_kind = |chunk: &Chunk| text_of(chunk, is_text).is_some();
        let whole: String = chunks.iter().filter_map(|chunk| text_of(chunk, is_text)).collect();
        let clean = scrubber.scrub(&whole);
        if clean != whole {
            let first = chunks.iter().position(of_kind).unwrap_or(0);
            chunks.retain(|chunk| !of_kind(chunk));
            chunks.insert(first, if is_text { Chunk::Text(clean) } else { Chunk::Reasoning(clean) });
        }
    }
    chunks
}

fn text_of(chunk: &Chunk, is_text: bool) -> Option<&str> {
    match (chunk, is_text) {
        (Chunk::Text(text), true) | (Chunk::Reasoning(text), false) => Some(text),
        _ => None,
    }
}

fn scrub_part(mut part: Part, scrubber: &Scrubber) -> Result<Part, ProviderError> {
    match &mut part.content {
        Content::Text(text) | Content::Reasoning(text) => *text = scrubber.scrub(text),
        Content::ToolResult(result) => result.text = scrubber.scrub(&result.text),
        Content::ToolCall(call) => match call.parsed_arguments() {
            Ok(arguments) => {
                let clean = scrubber.scrub_json(&scrubber.ids.steady_arguments(call, arguments.clone()));
                if clean != arguments {
                    call.arguments = clean.to_string();
                }
            }
            Err(_) => call.arguments = scrubber.scrub(&call.arguments),
        },
        _ => {}
    }
    // A part shows its opaque data to the issuer alone, and that need not be the model that was wrapped.
    let mut stored = to_json(&part)?;
    for pointer in ["/opaque/data", "/citations", "/provider_work"] {
        if let Some(data) = stored.pointer_mut(pointer) {
            *data = scrubber.scrub_json(data);
        }
    }
    serde_json::from_value(stored).map_err(|error| local(format!("the reply cannot be saved: {error}")))
}

/// A reply that comes with each of its parts as one chunk.
pub(crate) fn as_take(response: Response) -> Take<Response> {
    let chunks = response.message.parts.iter().filter_map(|part| match &part.content {
        Content::Text(text) if !text.is_empty() => Some(Chunk::Text(text.clone())),
        Content::Reasoning(text) if !text.is_empty() => Some(Chunk::Reasoning(text.clone())),
        _ => part.provider_work.as_ref().map(|_| Chunk::ProviderWork),
    });
    Take::new(chunks.collect(), End::Reply(response))
}

/// The stream that `model` gives for a restored take.
pub(crate) fn play(
    take: Take<Response>,
    source: Source,
    model: &ModelInfo,
    streams_arguments: bool,
) -> Result<Vec<Result<StreamEvent, ProviderError>>, ProviderError> {
    let last = match take.end {
        End::Failed(error) => return Err(error),
        End::Broke(error) => Err(error),
        End::Reply(mut response) => {
            if source == Source::Borrowed {
                disown(&mut response);
            }
            response.source = response.source.max(source);
            Ok(StreamEvent::Done(response.answered_by(model)))
        }
    };
    let parts = match &last {
        Ok(StreamEvent::Done(response)) => response.message.parts.as_slice(),
        _ => &[],
    };
    let mut work = parts.iter().filter_map(|part| part.provider_work.clone());
    let chunks = take.chunks.into_iter().filter_map(|chunk| match chunk {
        Chunk::Text(text) => Some(StreamEvent::Text(text)),
        Chunk::Reasoning(text) => Some(StreamEvent::Reasoning(text)),
        Chunk::ProviderWork => work.next().map(StreamEvent::ProviderWork),
    });
    // A secret may be split over the pieces of arguments, so each call is played as one.
    let arguments = parts.iter().filter_map(|part| match &part.content {
        Content::ToolCall(call) if streams_arguments => Some(StreamEvent::ToolArguments(call.clone())),
        _ => None,
    });
    let mut events: Vec<_> = chunks.chain(arguments).map(Ok).collect();
    events.push(last);
    Ok(events)
}

/// Takes away all that ties a reply to the model that gave it.
fn disown(response: &mut Response) {
    let says_something = |part: &&Part| match &part.content {
        Content::Text(text) | Content::Reasoning(text) => !text.is_empty(),
        other => *other != Content::Opaque || part.provider_work.is_some(),
    };
    response.message.parts = response.message.parts.iter().filter(says_something).map(Part::without_opaque).collect();
    response.message.model = None;
    response.cost = None;
}
