//! Telling text from other content, and showing names and counts.

use std::borrow::Cow;
use std::ffi::OsStr;

pub(crate) const BOM: &[u8] = b"\xEF\xBB\xBF";
/// How much of a file's start decides whether it is text.
pub(crate) const SNIFF_BYTES: usize = 8192;

/// UTF-8, or what a byte-order mark says. The mark is left out.
pub(crate) fn decode(content: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(content).0
}

/// What the content is, if it is not text that the tools can show.
pub(crate) fn non_text_kind(content: &[u8]) -> Option<&'static str> {
    decode(&content[..content.len().min(SNIFF_BYTES)]).contains('\0').then_some("a binary file")
}

/// A file name that cannot forge a line of a listing or a diff.
pub(crate) fn printable(name: &OsStr) -> String {
    let mut shown = String::new();
    for character in name.to_string_lossy().chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A relative path with `/`, whatever the system.
pub(crate) fn printable_path(path: &std::path::Path) -> String {
    path.iter().map(printable).collect::<Vec<_>>().join("/")
}
