//! Writing long text into a request quickly. A history is mostly tool results, and is written again at each step.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

const BLOCK: usize = 16;

/// A string in the history that is given to [`Transport::body`](crate::Transport::body). It works nowhere else.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct LongText<'a>(pub &'a str);

impl Serialize for LongText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // serde_json looks at a string byte by byte, and hands only bytes to its formatter whole.
        serializer.serialize_bytes(self.0.as_bytes())
    }
}

pub(crate) struct BytesAsText;

impl Formatter for BytesAsText {
    fn write_byte_array<W: ?Sized + Write>(&mut self, writer: &mut W, text: &[u8]) -> io::Result<()> {
        let is_special = |byte: u8| byte < b' ' || byte == b'"' || byte == b'\\';
        // With no early exit, this compiles to vector instructions.
        let is_plain = |block: &[u8; BLOCK]| !block.iter().fold(false, |any, byte| any | is_special(*byte));
        writer.write_all(b"\"")?;
        let mut rest = text;
        loop {
            let skipped = BLOCK * rest.as_chunks().0.iter().take_while(|block| is_plain(block)).count();
            let Some(offset) = rest[skipped..].iter().position(|byte| is_special(*byte)) else { break };
            let at = skipped + offset;
            writer.write_all(&rest[..at])?;
            match rest[at] {
                b'\n' => writer.write_all(b"\\n")?,
                b'\t' => writer.write_all(b"\\t")?,
                b'\r' => writer.write_all(b"\\r")?,
                byte @ (b'"' | b'\\') => writer.write_all(&[b'\\', byte])?,
                control => write!(writer, "\\u{control:04x}")?,
            }
            rest = &rest[at + 1..];
        }
        writer.write_all(rest)?;
        writer.write_all(b"\"")
    }
}
