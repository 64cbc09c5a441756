//! Counts `o200k_base` tokens exactly, with nothing to load.
//!
//! Tokenizer libraries first build a hash table of the vocabulary, which takes 50 MiB and many times the CPU of a
//! short run. Here the table is read where it lies in the program.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::LazyLock;

use grump_core::MemoryError;
use regex::Regex;

use crate::work::failure;

/// The encoding's pattern for the pieces that no token crosses, without its one look-ahead.
const PIECE: &str = concat!(
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+",
);

static VOCABULARY: &[u8] = include_bytes!("../data/o200k_base.fst");

struct Counter {
    piece: Regex,
    ranks: fst::Map<&'static [u8]>,
}

pub(crate) fn count(text: &str) -> Result<usize, MemoryError> {
    static COUNTER: LazyLock<Result<Counter, MemoryError>> = LazyLock::new(|| {
        Ok(Counter { piece: Regex::new(PIECE).map_err(failure)?, ranks: fst::Map::new(VOCABULARY).map_err(failure)? })
    });
    let counter = COUNTER.as_ref().map_err(Clone::clone)?;
    let mut rest = text;
    let mut tokens = 0;
    while let Some(piece) = counter.first_piece(rest) {
        tokens += counter.tokens_in(piece.as_bytes());
        rest = &rest[piece.len()..];
    }
    Ok(tokens)
}

impl Counter {
    fn first_piece<'a>(&self, text: &'a str) -> Option<&'a str> {
        let piece = &text[..self.piece.find(text)?.end()];
        // The last of several spaces goes with what follows it.
        let is_gap = piece.trim().is_empty() && !piece.ends_with(['\r', '\n']) && piece.len() < text.len();
        match piece.char_indices().next_back() {
            Some((last @ 1.., _)) if is_gap => Some(&piece[..last]),
            _ => Some(piece),
        }
    }

    /// Starts from single bytes, and keeps joining the two neighbours that make the token of the lowest rank.
    fn tokens_in(&self, piece: &[u8]) -> usize {
        if self.ranks.contains_key(piece) {
            return 1;
        }
        // For each place where a token starts, where it ends; and the other way round.
        let mut ends: Vec<Option<usize>> = (1..=piece.len()).map(Some).chain([None]).collect();
        let mut starts: Vec<Option<usize>> = (0..=piece.len()).map(|end| end.checked_sub(1)).collect();
        let join_at = |start: usize, ends: &[Option<usize>]| {
            let end = ends[ends[start]?]?;
            Some(Reverse((self.ranks.get(&piece[start..end])?, start, end)))
        };
        let mut joins: BinaryHeap<_> = (0..piece.len()).filter_map(|start| join_at(start, &ends)).collect();
        while let Some(Reverse((_, start, end))) = joins.pop() {
            // One of the two may have been joined to another since.
            let Some(middle) = ends[start].filter(|middle| ends[*middle] == Some(end)) else { continue };
            ends[middle] = None;
            ends[start] = Some(end);
            starts[end] = Some(start);
            joins.extend(starts[start].into_iter().chain([start]).filter_map(|start| join_at(start, &ends)));
        }
        ends.iter().flatten().count()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_agree_with_tiktoken() {
        let pieces = [
            " ",
            "  ",
            "\n",
            "\r\n",
            "\t",
            "\u{a0}",
            "\u{3000}",
            "a",
            "aaaa",
            "The",
            "HTTP",
            "camelCase",
            "'s",
            "'LL",
            "’",
            "1",
            "2026",
            "/",
            "//",
            "==",
            "-",
            ".",
            "é",
            "e\u{301}",
            "ß",
            "日本語",
            "ภาษา",
            "привет",
            "🦀",
            "\u{0}",
            "ſ",
            "<|endoftext|>",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut texts = vec![include_str!("tokens.rs").to_owned(), "ab".repeat(8000), " ".repeat(4000) + "x"];
        for length in (0..3000).map(|number| number % 24) {
            texts.push((0..length).map(|_| random.choice(pieces).unwrap()).collect());
        }
        for text in texts {
            let expected = tiktoken_rs::o200k_base_singleton().count_ordinary(&text);
            assert_eq!(super::count(&text).unwrap(), expected, "{text:?}");
        }
    }

    #[test]
    fn the_table_is_the_vocabulary() {
        // The tokens from this rank on are special ones, which no text has.
        const ORDINARY_TOKENS: u32 = 199_998;
        let tokenizer = tiktoken_rs::o200k_base_singleton();
        let token = |rank| (tokenizer.decode_bytes(&[rank]).unwrap(), u64::from(rank));
        let mut ranks = Vec::from_iter((0..ORDINARY_TOKENS).map(token));
        ranks.sort_unstable();
        assert!(fst::Map::from_iter(ranks).unwrap().as_fst().as_bytes() == super::VOCABULARY);
    }
}
