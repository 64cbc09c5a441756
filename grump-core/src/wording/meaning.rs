//! What a text says once grump's words are taken out of it.

use super::{Excerpt, Wording};
use crate::memory::entry::{MARGIN, lines_of};

/// Where a text is cut depends on the size of grump's own prompts. This much lies before the cut in any case.
const OPENING_BYTES: usize = 80;

/// Masks and rewrites a text for a recording.
pub type Normalize<'a> = &'a dyn Fn(&str) -> String;

impl Wording {
    /// What a recording keeps of `text`, which this describes.
    ///
    /// Hooks and `normalize` may have hidden things in the text, so nothing is kept that the text does not show.
    pub fn meaning(&self, text: &str, normalize: Normalize<'_>) -> String {
        if let Some(repeat) = &self.repeat {
            return self.counted(&normalize(&repeat.after(text))).to_owned();
        }
        let text = normalize(&without(text, self.stamps.iter().cloned()));
        let shown = unescaped(&text);
        let is_shown = |piece: &str| shown.contains(&unescaped(piece));
        let mut quoted: Vec<String> = self.quoted.iter().map(|piece| normalize(piece)).collect();

        let mut pieces = Vec::new();
        if let Some(notes) = &self.notes {
            let content = without(&text, notes.iter().map(|note| normalize(note)));
            pieces.push(content.trim().to_owned());
            quoted.retain(|piece| !self.is_cut && is_shown(piece));
        } else if !quoted.iter().all(|piece| is_shown(piece))
            || !self.excerpts.iter().all(|excerpt| is_shown(normalize(&excerpt.text).trim()))
        {
            return self.counted(&text).to_owned();
        }
        if self.is_unordered {
            quoted.sort();
        }
        pieces.extend(quoted);
        pieces.extend(self.excerpts.iter().map(|excerpt| excerpt.meaning(normalize)));

        let label = self.label();
        let mut lines = vec![label.as_str()];
        lines.extend(pieces.iter().map(|piece| self.counted(piece)));
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }

    /// What stands for grump's words.
    pub(crate) fn label(&self) -> String {
        if self.name.is_empty() { String::new() } else { format!("<grump:{}>", self.name) }
    }

    fn counted<'a>(&self, piece: &'a str) -> &'a str {
        if self.is_cut { &piece[..piece.floor_char_boundary(OPENING_BYTES)] } else { piece }
    }
}

impl Excerpt {
    fn meaning(&self, normalize: Normalize<'_>) -> String {
        self.wording.meaning(&self.text, normalize)
    }
}

/// `pieces` are in the order of the text. Any that it lacks is passed over.
fn without(text: &str, pieces: impl Iterator<Item = String>) -> String {
    let mut kept = String::new();
    let mut rest = text;
    for piece in pieces {
        if let Some((before, after)) = rest.split_once(&piece) {
            kept.push_str(before);
            rest = after;
        }
    }
    kept + rest
}

/// A fence escapes its own tag in what it quotes, and may give each line a margin.
fn unescaped(text: &str) -> String {
    let lines: Vec<&str> = lines_of(text).map(|line| line.trim_start_matches(MARGIN)).collect();
    lines.join("\n").replace("&lt;", "<")
}
