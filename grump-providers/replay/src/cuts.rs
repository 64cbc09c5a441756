//! Where a reply was cut into chunks, as one short line: `r12 t5 t3` is 12 characters of reasoning, then 5 and 3 of text.

use grump_core::Message;

use crate::file::Chunk;

/// Nothing, unless `chunks` can be had back from it and `reply`.
pub(crate) fn of(chunks: &[Chunk], reply: &Message) -> Option<String> {
    let word = |chunk: &Chunk| match chunk {
        Chunk::Text(text) => format!("t{}", text.chars().count()),
        Chunk::Reasoning(text) => format!("r{}", text.chars().count()),
        Chunk::ProviderWork => "w".to_owned(),
    };
    let cuts = chunks.iter().map(word).collect::<Vec<_>>().join(" ");
    (apply(&cuts, reply) == chunks).then_some(cuts)
}

/// The last chunk of each kind takes all that is left, so a reply can be edited by hand.
pub(crate) fn apply(cuts: &str, reply: &Message) -> Vec<Chunk> {
    let (text, reasoning) = (reply.text(), reply.reasoning());
    let (mut text, mut reasoning) = (text.chars(), reasoning.chars());
    let mut chunks = Vec::new();
    for word in cuts.split_whitespace() {
        let length = word.get(1..).and_then(|digits| digits.parse().ok()).unwrap_or(0);
        chunks.push(match word.get(..1) {
            Some("t") => Chunk::Text(text.by_ref().take(length).collect()),
            Some("r") => Chunk::Reasoning(reasoning.by_ref().take(length).collect()),
            _ => Chunk::ProviderWork,
        });
    }
    for chunk in chunks.iter_mut().rev() {
        match chunk {
            Chunk::Text(last) => last.extend(text.by_ref()),
            Chunk::Reasoning(last) => last.extend(reasoning.by_ref()),
            Chunk::ProviderWork => {}
        }
    }
    chunks
}
