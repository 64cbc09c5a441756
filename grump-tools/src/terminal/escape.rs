//! Keeps text that others wrote from driving the terminal.

/// Whether a terminal might act on `c`, or reorder text around it, rather than show it.
fn is_active(c: char) -> bool {
    let is_bidi = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_separator = matches!(c, '\u{2028}' | '\u{2029}');
    c.is_control() && c != '\n' && c != '\t' || is_bidi || is_separator
}

fn replace_active(text: &str, replacement: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { safe.push_str(&replacement(c)) } else { safe.push(c) }
    }
    safe
}

/// `text` with each character that a terminal might act on spelled out. Newlines and tabs stay.
/// It goes by single characters, so a stream may be cut anywhere.
///
/// ```
/// # mod grump { pub use {grump_core::*, grump_tools as tools}; }
/// assert_eq!(grump::tools::terminal::escape("a\x1b[2J\r"), r"a\u{1b}[2J\r");
/// ```
pub fn escape(text: &str) -> String {
    replace_active(text, |c| c.escape_default().to_string())
}

/// Compact JSON with the same value and no character that a terminal might act on.
#[doc(hidden)]
pub fn escape_json(json: &str) -> String {
    replace_active(json, |c| format!("\\u{:04x}", u32::from(c)))
}
