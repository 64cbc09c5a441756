//! What is summarised, and what stays.

use std::sync::Arc;

use super::clip::{clip, clip_result, drop_pictures};
use crate::prompts::{self, SUMMARY_HEADING};
use crate::provider::files::{left_out, replace_files};
use crate::session::{History, State};
use crate::tokens::{tokens_in, tokens_of};
use crate::wording::Excerpt;
use crate::{Attachment, Content, Message, Mode, Origin, Part, Role, todo};

const MIN_SUMMARY_TOKENS: u64 = 60;
const MAX_SUMMARY_TOKENS: u64 = 4000;
const MAX_REFUSED_BYTES: usize = 2000;
const MIN_RESULT_BYTES: usize = 200;

/// A history in three: what is summarised, the messages of the current request among that, and the latest rounds.
pub(crate) struct Cut {
    pub(crate) old: Vec<Arc<Message>>,
    /// The most estimated tokens in the summary.
    pub(crate) summary_tokens: u64,
    request: Vec<Arc<Message>>,
    recent: Vec<Arc<Message>>,
    /// Where the current request's other messages stand in `recent`.
    recent_request: Vec<usize>,
    /// What the model was told in the old part that still holds.
    standing: Vec<Part>,
}

impl Cut {
    /// Cuts so that the result takes about half of `room`, or gives nothing if it would not be smaller.
    pub(crate) fn new(state: &State, room: u64) -> Option<Self> {
        let messages = &state.messages;
        let is_request = |position: &usize| state.request.contains(position);
        let free = room.saturating_sub(state.request_tokens());
        let size = |position: usize| if is_request(&position) { 0 } else { tokens_of(&messages[position]) };
        // A round starts anywhere but at results, which belong to the calls before them.
        let starts_round = |position: &usize| messages[*position].tool_results().next().is_none();

        let mut start = messages.len();
        let mut kept = 0;
        for position in (0..messages.len()).rev() {
            kept += size(position);
            if kept > free / 3 {
                break;
            }
            if starts_round(&position) {
                start = position;
            }
        }
        // The model has not seen the latest results yet, so they are shrunk rather than summarised.
        let unseen = messages.iter().rposition(|message| message.role == Role::Assistant).filter(|reply| {
            let has_results = messages.get(reply + 1).is_some_and(|next| next.tool_results().next().is_some());
            *reply < start && has_results && size(*reply) <= free / 4
        });
        let start = unseen.unwrap_or(start);
        let recent =
            messages[start..].iter().map(|message| Arc::new(shrunk(message.unbound(), share_of(message, free))));

        let (request, old): (Vec<_>, Vec<_>) = (0..start).partition(is_request);
        let standing = standing_parts(state, &old);
        let cut = Self {
            // The request is among what the summariser reads, so that it knows what matters.
            old: if old.is_empty() {
                Vec::new()
            } else {
                (0..start).map(|position| readable(messages, position, room)).collect()
            },
            summary_tokens: (free / 6).clamp(MIN_SUMMARY_TOKENS, MAX_SUMMARY_TOKENS),
            request: request.into_iter().map(|position| messages[position].clone()).collect(),
            recent: recent.collect(),
            recent_request: state.request.iter().filter_map(|position| position.checked_sub(start)).collect(),
            standing,
        };
        let total = |messages: &[Arc<Message>]| messages.iter().map(|message| tokens_of(message)).sum::<u64>();
        let instructions = cut.standing.iter().filter(|part| part.origin() == Origin::Instructions);
        let repeated: u64 = instructions.filter_map(Part::as_text).map(tokens_in).sum();
        let summary = if cut.old.is_empty() { 0 } else { tokens_in(SUMMARY_HEADING) + cut.summary_tokens + repeated };
        (free > 0 && summary + total(&cut.request) + total(&cut.recent) < total(messages)).then_some(cut)
    }

    /// The new history. There is no summary if nothing is old.
    pub(crate) fn join(self, summary: Option<&Excerpt>) -> History {
        let summary = summary.map(|text| {
            let parts = self.standing.into_iter().chain([prompts::summary(text)]);
            Arc::new(Message::new(Role::User, parts))
        });
        let recent_start = self.request.len() + usize::from(summary.is_some());
        History {
            request: (0..self.request.len())
                .chain(self.recent_request.iter().map(|position| recent_start + position))
                .collect(),
            messages: self.request.into_iter().chain(summary).chain(self.recent).collect(),
        }
    }
}

/// A prompt that was too large to send, and so was never answered, is not worth paying to summarise. Its ends will do.
fn readable(messages: &[Arc<Message>], position: usize, room: u64) -> Arc<Message> {
    let message = &messages[position];
    let is_unanswered = messages[position..].iter().take(2).filter(|message| message.role == Role::User).count() == 2;
    if !is_unanswered || tokens_of(message) <= room {
        return message.clone();
    }
    let shortened = |part: &Part| match part.as_text() {
        Some(text) if text.len() > MAX_REFUSED_BYTES => {
            let clipped = clip(text, part.wording(), MAX_REFUSED_BYTES);
            Part::worded(clipped.text, part.origin(), clipped.wording)
        }
        _ => part.clone(),
    };
    Arc::new(Message::new(Role::User, message.parts.iter().map(shortened)))
}

/// The mode, the to-do list, and the instructions that are in force and rode on the messages at the positions `old`.
fn standing_parts(state: &State, old: &[usize]) -> Vec<Part> {
    let mut standing = Vec::new();
    if state.mode != Mode::Build {
        standing.push(prompts::mode_notice(state.mode));
    }
    standing.extend(todo::in_memos(&state.memos).and_then(|todos| todo::reminder(&todos)));
    for part in old.iter().flat_map(|position| &state.messages[*position].parts) {
        if part.origin() != Origin::Instructions {
            continue;
        }
        let in_force = part.wording().and_then(|wording| state.instructions(&wording.name));
        if in_force.is_some_and(|latest| std::ptr::eq(latest, part)) {
            standing.push(part.clone());
        }
    }
    standing
}

/// A file cannot be cut down, so one that fits may take most of what is free.
fn share_of(message: &Message, free: u64) -> u64 {
    let files: u64 = message.tool_results().flat_map(|result| &result.attachments).map(Attachment::tokens).sum();
    if files <= free / 4 * 3 { (files + free / 12).max(free / 2) } else { free / 2 }
}

/// With its results cut down until it has at most `tokens`, as far as they can be.
fn shrunk(message: Message, tokens: u64) -> Message {
    let with_limit = |max_bytes: usize, has_images: bool| {
        let mut smaller = message.clone();
        for part in &mut smaller.parts {
            if !has_images && matches!(part.content, Content::ToolResult(_)) {
                replace_files(part, |file| Some(left_out(file, "it does not fit the window")));
            }
            let Content::ToolResult(result) = &mut part.content else { continue };
            clip_result(result, max_bytes);
            if !has_images {
                drop_pictures(result);
            }
        }
        smaller
    };
    let longest = usize::try_from(tokens.saturating_mul(4)).unwrap_or(usize::MAX);
    let limits = std::iter::successors(Some(longest), |bytes| Some(bytes / 2).filter(|half| *half >= MIN_RESULT_BYTES));
    let mut tries =
        [true, false].into_iter().flat_map(|has_images| limits.clone().map(move |bytes| (bytes, has_images)));
    let fitting = tries.find_map(|(bytes, has_images)| {
        Some(with_limit(bytes, has_images)).filter(|smaller| tokens_of(smaller) <= tokens)
    });
    fitting.unwrap_or_else(|| with_limit(MIN_RESULT_BYTES, false))
}
