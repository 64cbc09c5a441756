//! A command's output, kept for reading later.

use grump_core::WordedText;

use super::MAX_OUTPUT_BYTES;

const MAX_LOG_BYTES: usize = 8 << 20;
const MAX_MATCH_BYTES: usize = 500;

/// The end of an output. Offsets count bytes from its very start.
#[derive(Clone, Default)]
pub(super) struct Log {
    text: String,
    dropped: usize,
}

impl Log {
    pub(super) fn push(&mut self, text: &str) {
        self.text.push_str(text);
        // Dropping a quarter at a time keeps the copying rare.
        if self.text.len() > MAX_LOG_BYTES + MAX_LOG_BYTES / 4 {
            let excess = self.text.floor_char_boundary(self.text.len() - MAX_LOG_BYTES);
            self.text.drain(..excess);
            self.dropped += excess;
        }
    }

    pub(super) fn end(&self) -> usize {
        self.dropped + self.text.len()
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.text.len()
    }

    /// The text from about `offset` on, and where it really starts.
    pub(super) fn since(&self, offset: usize) -> (usize, &str) {
        let at = self.text.floor_char_boundary(offset.saturating_sub(self.dropped));
        (self.dropped + at, &self.text[at..])
    }

    /// Says so, if the text at `offset` is gone.
    pub(super) fn loss_note(&self, offset: usize) -> WordedText {
        if offset >= self.dropped {
            return WordedText::default();
        }
        WordedText::from_note(format!("[What came before offset {} is no longer kept.]\n", self.dropped))
    }

    /// As much as fits from `offset` on, and the offset of the rest.
    pub(super) fn page(&self, offset: usize) -> (&str, Option<usize>) {
        let (start, text) = self.since(offset);
        if text.len() <= MAX_OUTPUT_BYTES {
            return (text, None);
        }
        let page = &text[..text.floor_char_boundary(MAX_OUTPUT_BYTES)];
        let end = page.rfind('\n').map_or(page.len(), |at| at + 1);
        (&page[..end], Some(start + end))
    }

    /// The lines from `offset` on that hold `wanted`, each after its offset, and the offset of those that did not fit.
    pub(super) fn search(&self, offset: usize, wanted: &str) -> (String, Option<usize>) {
        let (mut start, text) = self.since(offset);
        let mut found = String::new();
        for line in text.split_inclusive('\n') {
            if let Some(at) = find(line, wanted) {
                if found.len() + MAX_MATCH_BYTES > MAX_OUTPUT_BYTES {
                    return (found, Some(start));
                }
                let from = line.floor_char_boundary(at.saturating_sub(MAX_MATCH_BYTES / 2));
                let shown = &line[from..line.floor_char_boundary(from + MAX_MATCH_BYTES)];
                found += &format!("{}: {}\n", start + from, shown.trim_end());
            }
            start += line.len();
        }
        (found, None)
    }
}

/// Where `wanted` is in `text`, whatever the case of its ASCII letters.
pub(super) fn find(text: &str, wanted: &str) -> Option<usize> {
    text.to_ascii_lowercase().find(&wanted.to_ascii_lowercase())
}
