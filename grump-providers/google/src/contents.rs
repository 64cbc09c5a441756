//! Writes the conversation, borrowing its text.

use std::borrow::Cow;
use std::sync::Arc;

use grump_core::{Attachment, AttachmentSource, Content, Image, Message, ModelInfo, Part, Role, Sendable};
use grump_http::shaping;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::models::{generation, is_third_generation_or_later};

/// The keys of a part's opaque data.
pub(crate) const SIGNATURE: &str = "thoughtSignature";
pub(crate) const CALL_ID: &str = "id";
pub(crate) const CONTINUATION: &str = "continuationToken";

/// `skip_thought_signature_validator` in base64: what Google documents for a call that the model did not make.
const PLACEHOLDER_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";
/// Stands first where a history opens with the model, which the server refuses.
const OPENING: &str = "(The conversation starts here.)";

#[derive(Serialize)]
pub(crate) struct Turn<'a> {
    role: &'static str,
    parts: Vec<WirePart<'a>>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum WirePart<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        thought: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        thought_signature: Option<&'a str>,
    },
    Inline {
        inline_data: Blob<'a>,
    },
    Remote {
        file_data: Remote<'a>,
    },
    Call {
        function_call: Call<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        thought_signature: Option<&'a str>,
    },
    Response {
        function_response: FunctionResponse<'a>,
    },
    /// A part that the model issued, which goes back as it came.
    Own(&'a Value),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob<'a> {
    mime_type: &'a str,
    data: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Remote<'a> {
    mime_type: &'a str,
    file_uri: &'a str,
}

#[derive(Serialize)]
struct Call<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    name: &'a str,
    args: Cow<'a, RawValue>,
}

#[derive(Serialize)]
struct FunctionResponse<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    name: &'a str,
    response: Outcome<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<WirePart<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome<'a> {
    Output(&'a str),
    Error(&'a str),
}

/// An unfinished reply goes on when the request that began it is repeated with the latest token. So this gives the
/// history without the unfinished replies at its end, and that token.
pub(crate) fn split_continuation<'a>(
    history: &'a [Arc<Message>],
    model: &ModelInfo,
) -> (&'a [Arc<Message>], Option<&'a str>) {
    let token = |message: &'a Arc<Message>| attached(message.parts.last()?, model, CONTINUATION);
    let unfinished = history.iter().rev().map_while(token).count();
    (&history[..history.len() - unfinished], history.last().and_then(token))
}

/// `history` must be fitted, so that each message with calls is followed by their results, in order.
pub(crate) fn turns<'a>(history: &'a [Arc<Message>], model: &ModelInfo) -> Vec<Turn<'a>> {
    let mut turns: Vec<Turn<'a>> = Vec::with_capacity(history.len());
    for (position, message) in history.iter().enumerate() {
        if let (Some(_), Some(reply)) = (message.tool_results().next(), history[..position].last()) {
            turns.extend(responses(reply, message, model));
            continue;
        }
        let mut parts: Vec<_> = message.parts.iter().filter_map(|part| wire_part(part, model)).collect();
        sign_first_call(&mut parts, model);
        match (message.role, turns.last_mut()) {
            _ if parts.is_empty() => {}
            // Calls must directly follow a user's turn, so the pieces of a continued reply are one turn.
            (Role::Assistant, Some(last)) if last.role == "model" => last.parts.append(&mut parts),
            (Role::Assistant, Some(_)) => turns.push(Turn { role: "model", parts }),
            (Role::Assistant, None) => {
                turns.extend([Turn { role: "user", parts: vec![plain(OPENING)] }, Turn { role: "model", parts }]);
            }
            _ => turns.push(Turn { role: "user", parts }),
        }
    }
    turns
}

/// Vertex refuses them.
pub(crate) fn remove_call_ids(turns: &mut [Turn<'_>]) {
    for part in turns.iter_mut().flat_map(|turn| &mut turn.parts) {
        match part {
            WirePart::Call { function_call, .. } => function_call.id = None,
            WirePart::Response { function_response } => function_response.id = None,
            _ => {}
        }
    }
}

fn wire_part<'a>(part: &'a Part, model: &ModelInfo) -> Option<WirePart<'a>> {
    let thought_signature = attached(part, model, SIGNATURE);
    Some(match part.sendable() {
        Sendable::Text(text) => WirePart::Text { text, thought: false, thought_signature },
        Sendable::Reasoning(text) => WirePart::Text { text, thought: true, thought_signature },
        Sendable::Image(picture) => image(picture),
        Sendable::Attachment(attached) => file(attached),
        Sendable::ToolCall(call) => {
            let id = attached(part, model, CALL_ID);
            let args = shaping::object_arguments(call);
            WirePart::Call { function_call: Call { id, name: &call.name, args }, thought_signature }
        }
        // In a fitted history, results stand in a message of their own.
        Sendable::ToolResult(_) => return None,
        Sendable::Opaque => WirePart::Own(part.opaque_for(model).filter(|data| data.get(CONTINUATION).is_none())?),
    })
}

fn sign_first_call(parts: &mut [WirePart<'_>], model: &ModelInfo) {
    // The ids of 2.5 are answered by later models, which demand a signature, so only older ones go without.
    let predates_signatures = generation(model).is_some_and(|generation| generation < 3) && !model.id.contains("2.5");
    if let Some(WirePart::Call { thought_signature, .. }) =
        parts.iter_mut().find(|part| matches!(part, WirePart::Call { .. }))
        && !predates_signatures
    {
        thought_signature.get_or_insert(PLACEHOLDER_SIGNATURE);
    }
}

/// One turn with all of a round's responses, and then one with the images and files that cannot go inside them.
fn responses<'a>(
    reply: &'a Message,
    results: &'a Message,
    model: &ModelInfo,
) -> impl Iterator<Item = Turn<'a>> + use<'a> {
    let calls = reply.parts.iter().filter(|part| matches!(part.content, Content::ToolCall(_)));
    let mut loose = Vec::new();
    let answered = calls.zip(results.tool_results()).map(|(call, result)| {
        let (inside, outside): (Vec<_>, Vec<_>) = (result.images.iter())
            .partition(|picture| is_third_generation_or_later(model) && picture.media_type() != "image/gif");
        if !outside.is_empty() {
            loose.extend([plain("Images from the tool "), plain(&result.name)]);
            loose.extend(outside.into_iter().map(image));
        }
        let (pdfs, others): (Vec<_>, Vec<_>) = result.attachments.iter().partition(|attached| {
            let is_inline = matches!(attached.source(), AttachmentSource::Base64(_));
            is_third_generation_or_later(model) && is_inline && attached.media_type() == "application/pdf"
        });
        if !others.is_empty() {
            loose.extend([plain("Files from the tool "), plain(&result.name)]);
            loose.extend(others.into_iter().map(file));
        }
        let function_response = FunctionResponse {
            id: attached(call, model, CALL_ID),
            name: &result.name,
            response: if result.is_error { Outcome::Error(&result.text) } else { Outcome::Output(&result.text) },
            parts: inside.into_iter().map(image).chain(pdfs.into_iter().map(file)).collect(),
        };
        WirePart::Response { function_response }
    });
    [answered.collect(), loose].into_iter().filter(|parts| !parts.is_empty()).map(|parts| Turn { role: "user", parts })
}

fn attached<'a>(part: &'a Part, model: &ModelInfo, key: &str) -> Option<&'a str> {
    part.opaque_for(model)?.get(key)?.as_str()
}

fn plain(text: &str) -> WirePart<'_> {
    WirePart::Text { text, thought: false, thought_signature: None }
}

fn image(image: &Image) -> WirePart<'_> {
    WirePart::Inline { inline_data: Blob { mime_type: image.media_type(), data: image.base64() } }
}

fn file(file: &Attachment) -> WirePart<'_> {
    let mime_type = file.media_type();
    match file.source() {
        AttachmentSource::Base64(data) => WirePart::Inline { inline_data: Blob { mime_type, data } },
        AttachmentSource::Text(text) => plain(text),
        AttachmentSource::Url(file_uri) => WirePart::Remote { file_data: Remote { mime_type, file_uri } },
    }
}
